"""Writes one session: its calls, and the people, turns and actions that the builder finds in them."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from hansard_tui.conversation.agent import RETURNED, TICK
from hansard_tui.conversation.values import present
from hansard_tui.log import events as types
from hansard_tui.log.events import UNNAMED, Event, Record
from hansard_tui.record.background import resumed_call
from hansard_tui.record.bodies import Body, BodyScrubber
from hansard_tui.record.calls import ModelCall
from hansard_tui.record.derived.agents import ParsedRequest, Step, TracedRun
from hansard_tui.record.derived.recall import SessionState, recall
from hansard_tui.record.derived.sent import Sent
from hansard_tui.record.draft import Draft
from hansard_tui.record.exchange import Outcome, never_raising
from hansard_tui.record.recorder import LateRecorder
from hansard_tui.record.stamps import Clock
from hansard_tui.record.turn import Turn, as_args, store_large_output
from hansard_tui.secrets.redaction import Redactor

UNKNOWN = "unknown"  # the author of a message whom nothing names

_CORRECTOR = "trace"
_PREFIXES = {types.MESSAGE: "m", types.TURN_START: "t", types.ACTION: "a", types.RESULT: "r"}
_CONTENT = ("text", "mid_turn", "user_id_from", "kind", "name", "args", "status", "output", "error", "duration_ms")
_CALLS_REMEMBERED = 250  # then the builder starts again from the last few, so that memory stays flat


class OpenCall(Struct):
    call: ModelCall
    state: SessionState
    step: Step | None  # None if nothing could be derived
    unnamed: str | None  # the message that it brought, if its author is unknown


class DerivedSession:
    def __init__(
        self, root: Path, sid: str, agent: str, redactor: Redactor | None, bodies: BodyScrubber, at: datetime
    ) -> None:
        self.open_calls = 0
        self.used = time.monotonic()
        self.latest: int | None = None  # the finder's number for the last call that the state holds
        self._state = None if (root / sid).exists() else SessionState(sid)
        self._clock = clock = Clock(at - 2 * TICK)
        self.recorder = LateRecorder(
            path=root, session_id=sid, agent=agent, redact=redactor, clock=clock.mono, wall_clock=clock.wall
        )
        self.recorder.bodies = bodies  # what is clean in one session is clean in all

    def forget(self) -> None:
        """The log has moved on without the state, which is therefore read from it again."""
        self._state = None

    def begin(self, sent: Sent, parsed: ParsedRequest, body: Body | None, draft: Draft) -> OpenCall:
        if self._state and self._state.calls > _CALLS_REMEMBERED and not self.open_calls:
            self.forget()
        state = SessionState(self.recorder.sid)
        step = unnamed = turn_id = None
        with self._deriving():
            state = self._recalled()
            state.calls += 1
            step = state.agents.ask(parsed)
            written = self._write_derived(state)
            turn_id = state.logged_as.get(step.asking.turn.id)
            messages = [event for event in written if event.type == types.MESSAGE]
            if messages and messages[-1].user_id == UNNAMED:
                unnamed = state.logged_as[messages[-1].id]
        self._clock.at = sent.at
        call = ModelCall(self.recorder, Turn(self.recorder, turn_id) if turn_id else None, sent.api, sent.headers)
        draft.identify(**present(trace_id=sent.trace, subagent=sent.subagent), **sent.fields)
        call.write_request(body, draft, sent.details)
        if step:
            state.logged_as[step.asking.request.id] = call.id
        self.open_calls += 1
        return OpenCall(call, state, step, unnamed)

    def resume(self, first: Record, headers: Mapping[str, str]) -> OpenCall:
        """Opens a background call again for its reply. `first` is its response so far."""
        state, step = SessionState(self.recorder.sid), None
        with self._deriving():
            state = self._recalled()
            step = state.unanswered.pop(first["call_id"], None)
        self.open_calls += 1
        return OpenCall(resumed_call(self.recorder, first, headers), state, step, None)

    def end(self, opened: OpenCall, outcome: Outcome, at: datetime) -> None:
        self.open_calls -= 1
        self._clock.at = at
        call, state = opened.call, opened.state
        outcome.record(call)
        if opened.step is None:
            return
        if call.awaiting:
            state.unanswered[call.id] = opened.step
            return
        with self._deriving():
            failed = call.status != "ok"
            state.agents.answer(opened.step, None if failed else call.reply, at, failed=failed)
            self._write_derived(state)
            opened.step.call.content.load = lambda: (None, None)
        if state is not self._state:
            self.forget()

    def tool_ran(self, ran: TracedRun) -> None:
        """If the wire has shown calls of this tool, a run that cannot be told to be one of them is not added."""
        with self._deriving():
            state = self._recalled()
            action = state.agents.action_for(ran.call.id)
            if action and state.logged_as.get(action) in state.results:
                self._confirm(state, state.logged_as[action], ran.status)
            elif action or not (ran.calls_on_wire and ran.call.name in state.agents.tools):
                state.agents.ran(ran)
                self._write_derived(state)

    def _confirm(self, state: SessionState, action: str, status: str) -> None:
        """A second report of a result adds only that it was a failure."""
        result, logged = state.results[action]
        if types.is_failure(status) and logged == RETURNED:
            self.correct(result, "status", status, "The tool's span reports a failure.")
            state.results[action] = result, status

    def correct(self, target: str, field: str, value: str, reason: str) -> None:
        self._clock.at = None
        self.recorder.write_correction(target, field, value, _CORRECTOR, reason)

    def close(self, *, wait: bool = True) -> None:
        self._clock.at = None
        self.recorder.close(wait=wait)

    def _recalled(self) -> SessionState:
        if self._state is None:
            self._state = recall(self.recorder.folder)
        return self._state

    @contextmanager
    def _deriving(self) -> Iterator[None]:
        """A fault here does not cost the call itself."""
        with never_raising(self.recorder):
            try:
                yield
            except Exception:
                self.forget()
                raise

    def _write_derived(self, state: SessionState) -> list[Event]:
        events = [event for event in state.agents.drain() if event.type not in (types.REQUEST, types.RESPONSE)]
        for event in events:
            action = state.logged_as.get(event.target or "")
            if event.type != types.RESULT or (action and action not in state.results):
                self._clock.at = event.ts
                self._write(state, event)
        return events

    def _write(self, state: SessionState, event: Event) -> None:
        recorder = self.recorder
        logged_as = state.logged_as
        record = event.record()
        event_id = recorder.stamps.new_id(_PREFIXES.get(event.type, "e"))
        if event.type in (types.MESSAGE, types.TURN_START, types.ACTION):
            logged_as[event.id] = event_id
        links = ("turn_id", "action_id", "call_id", "parent_action_id", "continues")
        draft = recorder.draft({name: logged_as[record[name]] for name in links if record.get(name) in logged_as})
        if event.type == types.MESSAGE:
            draft.identify(user_id=UNKNOWN if event.user_id == UNNAMED else event.user_id)
        elif event.type == types.TURN_START:
            is_whole = event.causes is not None and all(cause in logged_as for cause in event.causes)
            draft.fields["context_message_ids"] = [logged_as[id] for id in event.causes or ()] if is_whole else None
        elif event.type == types.ACTION:
            record["args"] = as_args(record.get("args"))
            draft.fields |= present(tool_call_id=state.agents.tool_calls.get(event.id))
        draft.add(**{name: record[name] for name in _CONTENT if name in record}, derived=True)
        if event.type == types.RESULT:
            store_large_output(recorder, draft)
            state.results[draft.fields["action_id"]] = event_id, event.status or ""
        recorder.writer.append(event.type, event_id, draft.fields)
