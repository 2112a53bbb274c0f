"""What is worth knowing beside a verdict. A finding never changes the verdict; `present.flags` words it."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from msgspec import Struct

from hansard_tui.attribution.ordering import Groups
from hansard_tui.attribution.verdict import Cause
from hansard_tui.log.base import Problem
from hansard_tui.log.events import ATTRIBUTED, DAWN, REQUEST, Call, Event
from hansard_tui.timeline import View

STALE_AFTER = timedelta(minutes=5)
_CLOCK_STEP_LINES = 3  # how many lines of a segment still count as near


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
        if call := view.call_of(event)[0]:
            response = view.response(call)
            found += own_findings(view, call) + (own_findings(view, response) if response else [])
        found += _doubts(view, event, problems)
    return found


def own_findings(view: View, event: Event, cause: Cause | None = None) -> list[Finding]:
    if isinstance(event, Call):
        return list(_changes(view, event))
    if event.type not in ATTRIBUTED:
        return []
    cause = cause or view.cause(event)
    start = view.turn_start(view.fixed(event).turn_id)
    found = _not_on_wire(view, event, cause) if REQUEST in view.index.by_type else []
    if start and start.ts:
        for message in waiting_since_previous_turn(view, start):
            if message not in cause.messages and message.user_id not in cause.people:
                found.append(Finding("passed_over", message, (start.ts - (message.ts or start.ts)).total_seconds()))
        if not cause.recorded:
            for message in cause.messages:
                if message.ts and start.ts - message.ts > STALE_AFTER:
                    found.append(Finding("stale_cause", message, (start.ts - message.ts).total_seconds()))
            found += _clock_steps(view, [start, event, *cause.messages])
    if event in view.session.revised and not view.raw and view.cut is None:
        found.append(Finding("revised"))
    return found


def waiting_since_previous_turn(view: View, start: Event) -> list[Event]:
    """Each person's last message that came since the turn before began, and waited when this one did; corrected."""
    remembered: tuple[Event, list[Event]] | None = view.memo.get("waiting")
    if remembered and remembered[0] is start:
        return remembered[1]
    starts, messages, began = view.index.start_times, view.index.message_times, start.ts or DAWN
    place = bisect_left(starts.times, began) - 1
    while place >= 0 and not view.known(starts.events[place]):
        place -= 1
    first = bisect_left(messages.times, starts.times[place]) if place >= 0 else 0
    arrived = messages.events[first : bisect_left(messages.times, began)]
    waiting = list({m.user_id: m for m in map(view.fixed, view.waiting(arrived, view.fixed(start).turn_id))}.values())
    view.memo["waiting"] = start, waiting
    return waiting


def _not_on_wire(view: View, event: Event, cause: Cause) -> list[Finding]:
    from hansard_tui.forensics.evidence import on_wire

    call = view.call_of(event)[0]
    if call is None or view.log.format != "hansard":  # a rebuilt request cannot show that something was absent
        return []
    return [Finding("not_on_wire", message) for message in cause.messages if on_wire(view, call, message) is False]


def _changes(view: View, call: Call) -> Iterator[Finding]:
    index = view.index
    fixed = view.fixed(call)
    assert isinstance(fixed, Call)
    if call.type == REQUEST:
        yield from _first_use(view, call, "rev_changed", index.revisions, fixed.rev)
        yield from _first_use(view, call, "model_changed", index.models_asked, fixed.model)
    # Another version answering under the same name is a change that nobody asked for.
    elif (request := view.call_of(call)[0]) and view.first(index.models_asked, request.model) is not request:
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
        for stepped, seconds in steps[bisect_left(steps, event.seq - _CLOCK_STEP_LINES, key=_step_seq) :][:8]
        if stepped.seq <= event.seq + _CLOCK_STEP_LINES and view.known(stepped)
    }
    return [Finding("clock_step", stepped, seconds) for stepped, seconds in near.items()]


def _step_seq(step: tuple[Event, float]) -> int:
    return step[0].seq


def _doubts(view: View, event: Event, problems: Sequence[Problem]) -> list[Finding]:
    """Problems from the earliest evidence up to the event, or on a line next to any of that evidence."""
    if not problems:
        return []
    start = view.turn_start(view.fixed(event).turn_id)
    evidence = [event, *view.cause(event).messages, *([start] if start else [])]
    cited = [cited for citer in (event, start) if citer for cited in view.fixed(citer).causes or ()]
    evidence += [claim for message_id in cited for claim in filter(view.known, view.index.twins.get(message_id, ()))]
    since: datetime = min(item.at for item in evidence)
    lines = {(item.origin.name, item.line + step) for item in evidence for step in (-1, 0, 1)}
    return [
        Finding(problem.kind, problem=problem)
        for problem in problems
        if (problem.file, problem.line) in lines or (problem.at and since <= problem.at <= event.at)
    ]
