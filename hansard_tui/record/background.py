"""Background responses: the call returns at once, and its reply is fetched later, by its id."""

import re
from collections import OrderedDict
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from hansard_tui.log.events import RESPONSE, Record
from hansard_tui.record.calls import ModelCall
from hansard_tui.record.earlier import records_with
from hansard_tui.record.exchange import Outcome, never_raising
from hansard_tui.record.process import after_fork
from hansard_tui.record.recorder import SessionRecorder
from hansard_tui.record.scope import Scope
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


def id_if_under_way(outcome: Outcome) -> str | None:
    response = response_in(outcome)
    return string(response.get("id")) if response.get("status") in _UNDER_WAY else None


def has_ended(outcome: Outcome) -> bool:
    return response_in(outcome).get("status") in _ENDED


def record_or_await(session: SessionRecorder, call: ModelCall, outcome: Outcome) -> None:
    response_id = id_if_under_way(outcome)
    if not response_id:
        outcome.record(call)
        return
    call.awaiting = response_id
    awaited = _awaited[response_id] = _Awaited(session, [(call, outcome)])
    session.unfinished.add(awaited.stop_waiting)
    if len(_awaited) > _KEPT:
        _awaited.popitem(last=False)[1].stop_waiting()


def id_fetched_by(method: str, path: str) -> str | None:
    """Of the response that a request polls, resumes or cancels."""
    named = re.search(r"/responses/([\w-]+)(/cancel)?/?$", path)
    if named is None:
        return None
    response_id, cancels = named.groups()
    expected = "POST" if cancels else "GET"
    return response_id if method == expected else None


def session_awaiting(response_id: str, scope: Scope | None) -> SessionRecorder | None:
    asker = _awaited.get(response_id) or scope
    return asker.session if asker else None


def record_fetched(session: SessionRecorder, response_id: str, headers: Any, outcome: Outcome) -> None:
    if not has_ended(outcome):
        return
    if awaited := _awaited.pop(response_id, None):
        session.unfinished.discard(awaited.stop_waiting)
        with suppress(IndexError):
            call, _ = awaited.open_call.pop()
            call.awaiting = None
            outcome.record(call)
            return
    if first := unanswered(session.folder, response_id):
        with closing(session.reopened()) as late:
            outcome.record(resumed_call(late, first, headers))


def resumed_call(session: SessionRecorder, first: Record, headers: Any) -> ModelCall:
    """`first` is the call's response so far."""
    turn = Turn(session, first["turn_id"]) if first.get("turn_id") else None
    call = ModelCall(session, turn, RESPONSES, headers)
    call.id = first["call_id"]
    return call


def unanswered(folder: Path, response_id: str) -> Record | None:
    """The response that was written before the reply came, unless another has followed it."""
    for first in records_with(folder, response_id):
        if first["type"] == RESPONSE and first.get("awaiting") == response_id:
            responses = (record for record in records_with(folder, first["call_id"]) if record["type"] == RESPONSE)
            return first if all("awaiting" in response for response in responses) else None
    return None


def response_in(outcome: Outcome) -> Record:
    fields, _ = whole_reply(outcome.body or b"")
    return fields
