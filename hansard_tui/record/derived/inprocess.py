"""`capture(client, path=...)`: sessions from a client's calls, inside the program's own process."""

import atexit
import os
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from hansard_tui.record.derived.sent import SESSION_HEADER, USER_HEADER, Sent
from hansard_tui.record.derived.switchboard import Switchboard
from hansard_tui.record.exchange import Exchange, Outcome
from hansard_tui.record.recorder import SessionRecorder
from hansard_tui.record.scope import Details
from hansard_tui.secrets.redaction import DEFAULT_REDACTOR, Redactor

_switchboards: dict[tuple[Path, Redactor | None], Switchboard] = {}


def switchboard_for(root: Path, within: SessionRecorder | None) -> Switchboard:
    key = (within.folder.parent, within.redactor) if within else (root, DEFAULT_REDACTOR)
    if switchboard := _switchboards.get(key):
        return switchboard
    root, redactor = key
    agent = Path(sys.argv[0]).name if sys.argv else ""
    return _switchboards.setdefault(key, Switchboard(root, agent or "python", redactor))


def derive(
    root: Path, within: SessionRecorder | None, body: bytes, api: str, headers: Any, details: Details
) -> Exchange:
    """`within` is the session that the program has entered, which then gets the call."""
    sent = Sent.over_http(body, api, headers, details)
    for name in (SESSION_HEADER, USER_HEADER):
        headers.pop(name, None)
    if within:
        sent.sid = within.sid
    switchboard = switchboard_for(root, within)
    pending = switchboard.begin(sent)

    def on_end(outcome: Outcome) -> None:
        switchboard.end(pending, outcome, datetime.now(UTC))

    if within:
        within.unfinished.add(pending.session.close)
    return Exchange(pending.session.recorder, on_end)


@atexit.register
def close_all() -> None:
    while _switchboards:
        _switchboards.popitem()[1].close()


def _before_fork() -> None:
    for switchboard in list(_switchboards.values()):
        switchboard.let_go_of_finder()


if hasattr(os, "register_at_fork"):  # not on Windows
    os.register_at_fork(before=_before_fork, after_in_child=_switchboards.clear)
