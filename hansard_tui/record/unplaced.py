"""Sessions for captured calls that cannot be placed. They are kept, and given to nobody."""

import time
from pathlib import Path

from msgspec import Struct

from hansard_tui.record.activity import Root, sessions
from hansard_tui.record.process import after_fork
from hansard_tui.record.recorder import LateRecorder
from hansard_tui.record.scope import Scope
from hansard_tui.record.stamps import Clock, new_id
from hansard_tui.record.syncing import logger
from hansard_tui.secrets.redaction import DEFAULT_REDACTOR

_NOTE = (
    "These model calls could not be placed in any session. "
    "They may be for different people, and need have nothing to do with each other."
)
# Then another session starts, so that each stays small, and grows old enough for `tier` and `prune`.
_MOST_CALLS = 1000
_LONGEST_S = 24 * 3600


class _Unplaced(Struct):
    sid: str
    until: float
    calls: int = 0


_by_root: dict[Path, _Unplaced] = {}
after_fork(_by_root.clear)


def open_unplaced(scope: Scope | None, clock: Clock | None = None) -> LateRecorder | None:
    """A handle for one call, so that the session is whole whenever the program stops. None without a root."""
    root = Root(scope.session.folder.parent, scope.session.redactor) if scope else sessions.last_root
    if root is None or not root.path.is_dir():
        return None
    current = _by_root.get(root.path)
    is_new = current is None or current.calls >= _MOST_CALLS or time.time() > current.until
    if current is None or is_new:
        current = _by_root[root.path] = _Unplaced(new_id("unplaced"), time.time() + _LONGEST_S)
    current.calls += 1
    # That one session keeps its secrets says nothing about somebody else's call.
    redactor = root.redactor or DEFAULT_REDACTOR
    session = LateRecorder(
        path=root.path,
        session_id=current.sid,
        agent="unplaced calls",
        meta={"unplaced": True},
        redact=redactor,
        clock=clock.mono if clock else None,
        wall_clock=clock.wall if clock else None,
    )
    if is_new:
        session.note(_NOTE)
        logger.warning(
            "hansard-tui: a model call could not be placed, and is kept in %s. "
            "Make such calls inside `with session.attach(turn):`.",
            session.dir,
        )
    return session
