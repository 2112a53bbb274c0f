"""Background responses: the call returns at once, and its reply is fetched later, by its id."""

import re
from collections import OrderedDict
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec import Struct

from hansard_tui.log.events import RESPONSE, Record
from hansard_tui.record.calls import ModelCall
from hansard_tui.record.earlier import records_with
from hansard_tui.record.exchange import Exchange, Outcome, never_raising
from hansard_tui.record.files import after_fork
from hansard_tui.record.recorder import SessionRecorder
from hansard_tui.record.scope import current_scope
from hansard_tui.record.turn import Turn
from hansard_tui.wire.content import string
from hansard_tui.wire.model import RESPONSES
from hansard_tui.wire.reply import whole_reply

_UNDER_WAY = ("queued", "in_progress")
_ENDED = ("completed", "incomplete", "failed", "cancelled")
_KEPT = 1024


class _Awaited(Struct, eq=False):
    session: SessionRecorder
    open_call: list[tuple[ModelCall, Outcome]]  # popped by whoever records it, so that only one thread does

    def stop_waiting(self) -> None:
        """Records the call as it stands. Its reply may still come, as a second response."""
        self.session.unfinished.discard(self.stop_waiting)
        with never_raising(self.session), suppress(IndexError):
            call, outcome = self.open_call.pop()
            outcome.record(call)


_awaited: OrderedDict[str, _Awaited] = OrderedDict()
after_fork(_awaited.clear)


def is_background(request: bytes) -> bool:
    return b'"background"' in request and re.search(rb'"background"\s*:\s*true', request) is not None


def record_or_await(session: SessionRecorder, call: ModelCall, outcome: Outcome) -> None:
    response = response_in(outcome)
    response_id = string(response.get("id"))
    if not response_id or response.get("status") not in _UNDER_WAY:
        outcome.record(call)
        return
    call.awaiting = response_id
    awaited = _awaited[response_id] = _Awaited(session, [(call, outcome)])
    session.unfinished.add(awaited.stop_waiting)
    if len(_awaited) > _KEPT:
        _awaited.popitem(last=False)[1].stop_waiting()


def begin_fetch(method: str, path: str, headers: Any) -> Exchange | None:
    """For a request that polls, resumes or cancels a response."""
    named = re.search(r"/responses/([\w-]+)(/cancel)?/?$", path)
    if not named or method != ("POST" if named[2] else "GET"):
        return None
    asker = _awaited.get(named[1]) or current_scope()
    if asker is None:
        return None
    return Exchange(asker.session, partial(_fetched, asker.session, named[1], headers))


def _fetched(session: SessionRecorder, response_id: str, headers: Any, outcome: Outcome) -> None:
    if response_in(outcome).get("status") not in _ENDED:
        return
    if awaited := _awaited.pop(response_id, None):
        session.unfinished.discard(awaited.stop_waiting)
        with suppress(IndexError):
            call, _ = awaited.open_call.pop()
            call.awaiting = None
            outcome.record(call)
            return
    if first := _unanswered(session, response_id):
        late = session.reopened()
        try:
            turn = Turn(late, first["turn_id"]) if first.get("turn_id") else None
            call = ModelCall(late, turn, RESPONSES, headers)
            call.id = first["call_id"]
            outcome.record(call)
        finally:
            late.close()


def _unanswered(session: SessionRecorder, response_id: str) -> Record | None:
    """The response that a writer left when it closed before the reply came, unless another has followed it."""
    for first in records_with(session.folder, response_id):
        if first["type"] == RESPONSE and first.get("awaiting") == response_id:
            responses = (
                record for record in records_with(session.folder, first["call_id"]) if record["type"] == RESPONSE
            )
            return first if all("awaiting" in response for response in responses) else None
    return None


def response_in(outcome: Outcome) -> Record:
    fields, _ = whole_reply(outcome.body or b"")
    return fields
