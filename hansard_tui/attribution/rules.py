"""The eight rules, and the markers that go beside their verdict."""

from collections.abc import Sequence
from datetime import datetime

from hansard_tui.attribution import verdict as methods
from hansard_tui.attribution.affected import affected_by
from hansard_tui.attribution.verdict import Cause, Verdict
from hansard_tui.attribution.waiting import Waiting
from hansard_tui.log.events import RESULT, Correction, Event, order_key
from hansard_tui.sessions.view import Stage, Update, View

_NO_CAUSE = Cause(methods.RECORDED_NO_CAUSE, 1.0)
_EMPTY_CONTEXT = Cause(methods.RECORDED_EMPTY_CONTEXT, 0.9)
_UNATTRIBUTED = Cause(methods.UNATTRIBUTED, 0.0)
_CYCLIC = Cause(methods.UNATTRIBUTED, 0.0, markers=("cyclic_retry_chain",))
_UNTIMED = Cause(methods.UNATTRIBUTED, 0.0, markers=("malformed_timestamp",))
_CASCADE_CEILING = 0.85
_TURNS_KEPT = 2048


def cause_of(view: View, event: Event) -> Cause:
    return Rules.of(view).cause(event)


def is_retry(view: View, event: Event, failed: Event) -> bool:
    name = view.corrected(event).name
    return name is not None and name == view.corrected(failed).name


def verdict_of(view: View, event: Event) -> Verdict:
    return Rules.of(view).verdict(event)


class Rules(Stage):
    """Gives verdicts on demand, for actions and outputs as the session holds them."""

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._waiting = Waiting.of(view)
        self._by_context: dict[str, Cause | None] = {}
        self._by_timing: dict[str, dict[str, Cause]] = {}  # by turn, then by the writer of the action
        self._after_failure: dict[Event, Cause] = {}

    def note(self, update: Update) -> None:
        affected = affected_by(self.view.session, update)
        for event in affected.events:
            self._after_failure.pop(event, None)
        for turn_id in affected.turn_ids:
            self._by_context.pop(turn_id, None)
            self._by_timing.pop(turn_id, None)

    def cause(self, event: Event) -> Cause:
        """Retries run to thousands, so this does not recurse."""
        view = self.view
        retries: dict[Event, Event] = {}
        while True:
            corrected = view.corrected(event) if event.id in view.corrected_ids else event
            turn_id = corrected.turn_id or ""
            if corrected.causes is not None:
                cause = self._listed(corrected.causes, methods.EXPLICIT, 1.0, 0.8) if corrected.causes else _NO_CAUSE
                break
            known = self.context(turn_id) or self._after_failure.get(event)
            if known:
                cause = known
                break
            if event in retries:
                cause = _CYCLIC
                break
            failed = self.failure_before(event, turn_id)
            if failed is None:
                cause = self._timing(turn_id, event.w)
                break
            retries[event] = failed
            event = failed
        while retries:
            event, failed = retries.popitem()
            cause = self._after_failure[event] = self._inherit(event, failed, cause)
        return cause

    def verdict(self, event: Event) -> Verdict:
        view, cause = self.view, self.cause(event)
        markers = cause.markers
        start = view.start_of(event)
        if start and start.ts and event.ts and view.any_message_between(start.ts, event.ts):
            markers += ("arrived_mid_turn",)
            if any(message.ts and message.ts < start.ts for message in cause.messages):
                markers += ("possible_conflict",)
            if "cross_segment" not in markers and self._other_writer_between(event.w, start.ts, event.ts):
                markers += ("cross_segment",)
        if view.corrected_ids and self._via_correction(event, cause):
            markers += ("via_correction",)
        if len(markers) > 1:
            markers = tuple(sorted(markers))
        return Verdict(cause, markers)

    def context(self, turn_id: str) -> Cause | None:
        """What a turn declared that it could see; None if it declared nothing."""
        if turn_id in self._by_context:
            return self._by_context[turn_id]
        start = self.view.turn_start(turn_id)
        ids = self.view.corrected(start).causes if start else None
        declared = None
        if ids is not None:
            declared = self._listed(ids, methods.TURN_CONTEXT, 0.9, 0.7) if ids else _EMPTY_CONTEXT
        if len(self._by_context) == _TURNS_KEPT:
            self._by_context.clear()
            self._by_timing.clear()
        self._by_context[turn_id] = declared
        return declared

    def failure_before(self, event: Event, turn_id: str) -> Event | None:
        """The action whose failure comes right before an event in its turn, with no message in between."""
        result = self.failed_result_before(event, turn_id)
        if result is None or self.view.any_message_between(result.ts or result.at, event.ts or event.at):
            return None
        return self.view.action_of(result)

    def failed_result_before(self, event: Event, turn_id: str) -> Event | None:
        previous = self.view.previous_in_turn(event, turn_id)
        if previous and previous.type == RESULT and self.view.corrected(previous).failed:
            return previous
        return None

    def deciding_corrections(self, event: Event, cause: Cause) -> list[Correction]:
        """The latest correction to each of: the event's cause, its turn's context, and a candidate's author."""
        view = self.view
        places = [(event, "caused_by"), *[(message, "user_id") for message in cause.messages]]
        start = view.start_of(event)
        if start:
            places.append((start, "context_message_ids"))
        latest = []
        for target, field in places:
            if target.id in view.corrected_ids:
                latest += [fix for fix in view.corrections(target) if fix.field == field][-1:]
        return sorted(latest, key=order_key)

    def _via_correction(self, event: Event, cause: Cause) -> bool:
        if self.deciding_corrections(event, cause):
            return True
        return not cause.agrees_with(cause_of(self.view.uncorrected, event))

    def _listed(self, ids: Sequence[str], method: str, if_all: float, if_some: float) -> Cause:
        messages = tuple(filter(None, map(self.view.resolve, ids)))
        if len(messages) == len(ids):
            return Cause(method, if_all, messages)
        return Cause(method, if_some if messages else 0.5, messages, ("unresolved_reference",))

    def _inherit(self, event: Event, failed: Event, cause: Cause) -> Cause:
        if cause is _CYCLIC:
            return cause
        if not cause.messages:
            return self._timing(self.view.corrected(event).turn_id or "", event.w)
        markers: tuple[str, ...] = ("after_failed_action",)
        if cause.contested:
            markers += ("inherited_contested",)
        return Cause(methods.CASCADE, min(_CASCADE_CEILING, cause.confidence), cause.messages, markers, failed)

    def _timing(self, turn_id: str, w: str) -> Cause:
        by_writer = self._by_timing.setdefault(turn_id, {})
        if w not in by_writer:
            start = self.view.turn_start(turn_id)
            by_writer[w] = self._infer(turn_id, start, w) if start else _UNATTRIBUTED
        return by_writer[w]

    def _infer(self, turn_id: str, start: Event, w: str) -> Cause:
        times = self.view.index.message_times
        if start.ts is None:
            any_waiting = any(self._waiting.among([*times.events, *times.untimed], turn_id))
            return _UNTIMED if any_waiting else _UNATTRIBUTED
        messages = self._waiting.in_window(turn_id, start.ts)
        method, same_writer, other_writer = methods.CONTESTED, 0.3, 0.2
        if len(messages) < 2:
            method, same_writer, other_writer = methods.TEMPORAL, 0.6, 0.4
            last = self._waiting.last(turn_id, start.ts)
            messages = [last] if last else []
        if times.untimed and self._untimed_rival(turn_id, start, messages):
            return _UNTIMED
        if not messages:
            return _UNATTRIBUTED
        candidates = tuple(map(self.view.corrected, messages))
        if all(message.w == w for message in messages):
            return Cause(method, same_writer, candidates)
        return Cause(method, other_writer, candidates, ("cross_segment",))

    def _untimed_rival(self, turn_id: str, start: Event, credited: list[Event]) -> bool:
        """Whether a message with an unreadable time could be a candidate. Its writer's other events bound it."""
        view = self.view
        for message in self._waiting.among(view.index.message_times.untimed, turn_id):
            if message.at >= start.at or (message.w == start.w and message.seq > start.seq):
                continue
            bound = view.index.next_timed.get(message)
            if not credited or bound is None or not view.known(bound):
                return True
            if bound.at >= credited[-1].at or start.at - bound.at <= view.session.window:
                return True
        return False

    def _other_writer_between(self, w: str, after: datetime, until: datetime) -> bool:
        index = self.view.index
        own = index.message_times_by_writer.get(w)
        if own and len(own.between(after, until)) == len(index.message_times.between(after, until)):
            return False
        return any(message.w != w for message in self.view.messages_between(after, until))
