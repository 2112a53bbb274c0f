"""What is worth knowing beside a verdict. A finding never changes the verdict; `present.flags` words it."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from msgspec import Struct

from hansard_tui.attribution.changes import Changes
from hansard_tui.attribution.rules import cause_of, verdict_of
from hansard_tui.attribution.verdict import CONTESTED, Cause, Verdict
from hansard_tui.attribution.waiting import Waiting
from hansard_tui.evidence.requests import on_wire
from hansard_tui.log.base import Problem
from hansard_tui.log.events import ATTRIBUTED, DAWN, REQUEST, Call, Event
from hansard_tui.log.sequence import CLOCK_STEP_LINES
from hansard_tui.sessions.ordering import Groups
from hansard_tui.sessions.view import Stage, Update, View

STALE_AFTER = timedelta(minutes=5)


class Finding(Struct):
    kind: str
    link: Event | None = None  # the message, call or event that it is about
    seconds: float = 0.0
    earlier: Call | None = None  # for a change of revision or model, the call before
    problem: Problem | None = None


def findings(view: View, event: Event, problems: Sequence[Problem] = ()) -> list[Finding]:
    """All that bears on an event: its own findings, its model call's, and those of `problems` that lie near it."""
    found = own_findings(view, event)
    if event.type in ATTRIBUTED:
        if call := view.call_of(event):
            response = view.response(call)
            found += own_findings(view, call) + (own_findings(view, response) if response else [])
        found += _doubts(view, event, problems)
    return found


def own_findings(view: View, event: Event, cause: Cause | None = None) -> list[Finding]:
    if isinstance(event, Call):
        return list(_changes(view, event))
    if event.type not in ATTRIBUTED:
        return []
    cause = cause or cause_of(view, event)
    start = view.start_of(event)
    found = _not_on_wire(view, event, cause) if REQUEST in view.index.by_type else []
    if start and start.ts:
        for message in Bystanders.of(view).waiting_before(start):
            if message not in cause.messages and message.user_id not in cause.people:
                found.append(Finding("passed_over", message, (start.ts - (message.ts or start.ts)).total_seconds()))
        if not cause.recorded:
            for message in cause.messages:
                if message.ts and start.ts - message.ts > STALE_AFTER:
                    found.append(Finding("stale_cause", message, (start.ts - message.ts).total_seconds()))
            found += _clock_steps(view, [start, event, *cause.messages])
    if event in Changes.of(view.session).by_event and not view.raw and view.cut is None:
        found.append(Finding("revised"))
    return found


def tags_of(view: View, event: Event, verdict: Verdict | None = None) -> list[str]:
    """The names under which an event is counted: its markers and findings, and whether it failed or is contested."""
    if event.type not in ATTRIBUTED:
        tags = [finding.kind for finding in own_findings(view, event)]
        return [*tags, "failed"] if view.corrected(event).failed else tags
    verdict = verdict or verdict_of(view, event)
    kinds = [finding.kind for finding in own_findings(view, event, verdict.cause)]
    tags = [*verdict.markers, *dict.fromkeys(kinds)]
    if verdict.cause.method == CONTESTED:
        tags.append(CONTESTED)
    if "possible_conflict" in tags and Bystanders.of(view).first_rival(event, verdict.cause) is None:
        tags[tags.index("possible_conflict")] = "follow_up"
    return tags


class Bystanders(Stage):
    """Other people's messages around a turn. It remembers the last turn asked about, which may hold thousands."""

    _waiting: tuple[Event, list[Event]] | None = None
    _rival: tuple[object, Event | None] | None = None

    def note(self, update: Update) -> None:
        self._waiting = self._rival = None

    def waiting_before(self, start: Event) -> list[Event]:
        """Each person's last message that came since the turn before began, and waited when this one did."""
        if self._waiting and self._waiting[0] is start:
            return self._waiting[1]
        view, began = self.view, start.ts or DAWN
        starts, messages = view.index.start_times, view.index.message_times
        place = bisect_left(starts.times, began) - 1
        while place >= 0 and not view.known(starts.events[place]):
            place -= 1
        first = bisect_left(messages.times, starts.times[place]) if place >= 0 else 0
        arrived = messages.events[first : bisect_left(messages.times, began)]
        waiting = map(view.corrected, Waiting.of(view).among(arrived, view.corrected(start).turn_id))
        self._waiting = start, list({message.user_id: message for message in waiting}.values())
        return self._waiting[1]

    def first_rival(self, event: Event, cause: Cause) -> Event | None:
        """The first mid-turn message from someone who is not credited. One from someone who is, is a follow-up."""
        view = self.view
        turn_id, people = view.corrected(event).turn_id, cause.people
        if self._rival is None or self._rival[0] != (turn_id, people):
            start, last = view.turn_start(turn_id), view.index.turns[turn_id or ""][-1]
            arrived = map(view.corrected, view.messages_between(start.ts, last.at)) if start and start.ts else ()
            self._rival = (turn_id, people), next((each for each in arrived if each.user_id not in people), None)
        rival = self._rival[1]
        return rival if rival and rival.ts and event.ts and rival.ts < event.ts else None


def _not_on_wire(view: View, event: Event, cause: Cause) -> list[Finding]:
    call = view.call_of(event)
    if call is None or not view.log.abilities.whole_requests:
        return []
    return [Finding("not_on_wire", message) for message in cause.messages if on_wire(view, call, message) is False]


def _changes(view: View, call: Call) -> Iterator[Finding]:
    index = view.index
    fixed = view.corrected(call)
    assert isinstance(fixed, Call)
    if call.type == REQUEST:
        yield from _first_use(view, call, "rev_changed", index.revisions, fixed.rev)
        yield from _first_use(view, call, "model_changed", index.models_asked, fixed.model)
    # Another version answering under the same name is a change that nobody asked for.
    elif (request := view.call_of(call)) and view.first(index.models_asked, request.model) is not request:
        yield from _first_use(view, call, "model_changed", index.models_answering, fixed.model)


def _first_use(view: View, call: Call, kind: str, uses: Groups, key: str | None) -> Iterator[Finding]:
    if key is not None and view.first(uses, key) is call:
        earlier = view.previous_call(call)
        while earlier and getattr(earlier, uses.attribute) is None:
            earlier = view.previous_call(earlier)
        if earlier:
            yield Finding(kind, call, earlier=earlier)


def _clock_steps(view: View, evidence: list[Event]) -> list[Finding]:
    near = {
        stepped: seconds
        for event in evidence
        if (steps := view.log.clock_steps(event.w))
        for stepped, seconds in steps[bisect_left(steps, event.seq - CLOCK_STEP_LINES, key=_step_seq) :][:8]
        if stepped.seq <= event.seq + CLOCK_STEP_LINES and view.known(stepped)
    }
    return [Finding("clock_step", stepped, seconds) for stepped, seconds in near.items()]


def _step_seq(step: tuple[Event, float]) -> int:
    return step[0].seq


def _doubts(view: View, event: Event, problems: Sequence[Problem]) -> list[Finding]:
    """Problems from the earliest evidence up to the event, or on a line next to any of that evidence."""
    if not problems:
        return []
    start = view.start_of(event)
    evidence = [event, *cause_of(view, event).messages, *([start] if start else [])]
    cited = [cited for citer in (event, start) if citer for cited in view.corrected(citer).causes or ()]
    evidence += [claim for message_id in cited for claim in filter(view.known, view.index.twins.get(message_id, ()))]
    since: datetime = min(item.at for item in evidence)
    lines = {(item.origin.name, item.line + step) for item in evidence for step in (-1, 0, 1)}
    return [
        Finding(problem.kind, problem=problem)
        for problem in problems
        if (problem.file, problem.line) in lines or (problem.at and since <= problem.at <= event.at)
    ]
