"""The eight rules, and the markers that go beside their answer."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta
from functools import cached_property

from hansard_tui.attribution import verdict as methods
from hansard_tui.attribution.facts import Facts
from hansard_tui.attribution.index import Index
from hansard_tui.attribution.verdict import Cause, Verdict
from hansard_tui.log.events import RESULT, Correction, Event, order_key

DEFAULT_WINDOW_S = 2.0

_NO_CAUSE = Cause(methods.RECORDED_NO_CAUSE, 1.0)
_EMPTY_CONTEXT = Cause(methods.RECORDED_EMPTY_CONTEXT, 0.9)
_UNATTRIBUTED = Cause(methods.UNATTRIBUTED, 0.0)
_CYCLIC = Cause(methods.UNATTRIBUTED, 0.0, markers=("cyclic_retry_chain",))
_UNTIMED = Cause(methods.UNATTRIBUTED, 0.0, markers=("malformed_timestamp",))
_CASCADE_CEILING = 0.85


class Judge(Facts):
    """Gives verdicts on demand. It remembers what is costly, so it must be told what new events reach."""

    def __init__(
        self,
        index: Index,
        window: timedelta,
        *,
        raw: bool = False,
        cut: Event | None = None,
        hidden: Collection[Event] = (),
    ) -> None:
        super().__init__(index, raw=raw, cut=cut, hidden=hidden)
        self.window = window
        self._by_context: dict[str, Cause | None] = {}
        self._by_timing: dict[str, dict[str, Cause]] = {}  # by turn, then by the writer of the action
        self._after_failure: dict[Event, Cause] = {}

    def cause(self, event: Event) -> Cause:
        """For an action or output, as the session holds it. Retries run to thousands, so this does not recurse."""
        retries: dict[Event, Event] = {}
        while True:
            fixed = self.fixed(event) if event.id in self._corrected_ids else event
            turn_id = fixed.turn_id or ""
            if fixed.causes is not None:
                cause = self._listed(fixed.causes, methods.EXPLICIT, 1.0, 0.8) if fixed.causes else _NO_CAUSE
                break
            context = self._by_context[turn_id] if turn_id in self._by_context else self.context(turn_id)
            if known := context or self._after_failure.get(event):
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
        cause = self.cause(event)
        markers = cause.markers
        start = self.turn_start(self.fixed(event).turn_id)
        if start and start.ts and event.ts and self.any_message_between(start.ts, event.ts):
            markers += ("arrived_mid_turn",)
            if any(message.ts and message.ts < start.ts for message in cause.messages):
                markers += ("possible_conflict",)
            if "cross_segment" not in markers and self._other_writer_between(event.w, start.ts, event.ts):
                markers += ("cross_segment",)
        if self._corrected_ids and self._via_correction(event, cause):
            markers += ("via_correction",)
        return Verdict(cause, tuple(sorted(markers)) if len(markers) > 1 else markers)

    def forget(self, events: Iterable[Event], turn_ids: Iterable[str]) -> None:
        for event in events:
            self._after_failure.pop(event, None)
        for turn_id in turn_ids:
            self._by_context.pop(turn_id, None)
            self._by_timing.pop(turn_id, None)

    @cached_property
    def uncorrected(self) -> "Judge":
        return Judge(self.index, self.window, raw=True, cut=self.cut, hidden=self.hidden)

    def _listed(self, ids: Sequence[str], method: str, if_all: float, if_some: float) -> Cause:
        if len(ids) == 1 and (message := self.resolve(ids[0])):  # by far the commonest case
            return Cause(method, if_all, (message,))
        messages = tuple(filter(None, map(self.resolve, ids)))
        if len(messages) == len(ids):
            return Cause(method, if_all, messages)
        return Cause(method, if_some if messages else 0.5, messages, ("unresolved_reference",))

    def context(self, turn_id: str) -> Cause | None:
        """What a turn declared that it could see; None if it declared nothing."""
        if turn_id not in self._by_context:
            start = self.turn_start(turn_id)
            ids = None if start is None else self.fixed(start).causes
            declared = self._listed(ids, methods.TURN_CONTEXT, 0.9, 0.7) if ids else _EMPTY_CONTEXT
            self._by_context[turn_id] = None if ids is None else declared
        return self._by_context[turn_id]

    def failure_before(self, event: Event, turn_id: str) -> Event | None:
        """The action whose failure comes right before an event in its turn, with no message in between."""
        result = self.failed_result_before(event, turn_id)
        if result is None or self.any_message_between(result.ts or result.at, event.ts or event.at):
            return None
        return self.action_of(result)

    def failed_result_before(self, event: Event, turn_id: str) -> Event | None:
        previous = self.previous_in_turn(event, turn_id)
        return previous if previous and previous.type == RESULT and self.fixed(previous).failed else None

    def _inherit(self, event: Event, failed: Event, cause: Cause) -> Cause:
        if cause is _CYCLIC:
            return cause
        if not cause.messages:
            return self._timing(self.fixed(event).turn_id or "", event.w)
        markers = ("after_failed_action", "inherited_contested") if cause.contested else ("after_failed_action",)
        return Cause(methods.CASCADE, min(_CASCADE_CEILING, cause.confidence), cause.messages, markers, failed)

    def _timing(self, turn_id: str, w: str) -> Cause:
        by_writer = self._by_timing.get(turn_id) or self._by_timing.setdefault(turn_id, {})
        if w not in by_writer:
            start = self.turn_start(turn_id)
            by_writer[w] = self._infer(turn_id, start, w) if start else _UNATTRIBUTED
        return by_writer[w]

    def _infer(self, turn_id: str, start: Event, w: str) -> Cause:
        if start.ts is None:
            times = self.index.message_times
            return _UNTIMED if any(self.waiting([*times.events, *times.untimed], turn_id)) else _UNATTRIBUTED
        messages = self.waiting_in_window(turn_id, start.ts, self.window)
        contested = len(messages) > 1
        if not contested:
            last = self.last_waiting(turn_id, start.ts)
            messages = [last] if last else []
        if self.index.message_times.untimed and self._untimed_rival(turn_id, start, messages):
            return _UNTIMED
        if not messages:
            return _UNATTRIBUTED
        method, same_writer, other_writer = (methods.CONTESTED, 0.3, 0.2) if contested else (methods.TEMPORAL, 0.6, 0.4)
        candidates = tuple(map(self.fixed, messages))
        if all(message.w == w for message in messages):
            return Cause(method, same_writer, candidates)
        return Cause(method, other_writer, candidates, ("cross_segment",))

    def _untimed_rival(self, turn_id: str, start: Event, credited: list[Event]) -> bool:
        """Whether a message with an unreadable time could be a candidate. Its writer's other events bound it."""
        for message in self.waiting(self.index.message_times.untimed, turn_id):
            if message.at >= start.at or (message.w == start.w and message.seq > start.seq):
                continue
            bound = self.index.next_timed.get(message)
            if not credited or bound is None or not self.known(bound):
                return True
            if bound.at >= credited[-1].at or start.at - bound.at <= self.window:
                return True
        return False

    def _other_writer_between(self, w: str, after: datetime, before: datetime) -> bool:
        own = self.index.message_times_by_writer.get(w)
        if own and len(own.between(after, before)) == len(self.index.message_times.between(after, before)):
            return False
        return any(message.w != w for message in self.messages_between(after, before))

    def deciding_corrections(self, event: Event, cause: Cause) -> list[Correction]:
        """The latest correction to each of: the event's cause, its turn's context, and a candidate's author."""
        places = [(event, "caused_by"), *[(message, "user_id") for message in cause.messages]]
        if start := self.turn_start(self.fixed(event).turn_id):
            places.append((start, "context_message_ids"))
        latest = (
            next((c for c in reversed(self.corrections(e)) if c.field == f), None)
            for e, f in places
            if e.id in self._corrected_ids
        )
        return sorted(filter(None, latest), key=order_key)

    def _via_correction(self, event: Event, cause: Cause) -> bool:
        return bool(self.deciding_corrections(event, cause)) or not cause.agrees_with(self.uncorrected.cause(event))
