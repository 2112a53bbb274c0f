"""What is worth knowing beside an answer. A finding never changes a verdict; `present.flags` words it."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import islice
from typing import cast

from msgspec import Struct

from hansard_tui.attribution import reasons
from hansard_tui.attribution.answers import LIKELY, RECORDED, UNCLEAR, Answer, answer_of
from hansard_tui.attribution.bystanders import Bystanders
from hansard_tui.attribution.changes import Changes
from hansard_tui.attribution.influences import lost_messages
from hansard_tui.attribution.passages import Passage
from hansard_tui.attribution.planted import planted_in
from hansard_tui.attribution.rules import cause_of, verdict_of
from hansard_tui.attribution.verdict import CONTESTED, Cause
from hansard_tui.evidence.presence import on_wire
from hansard_tui.evidence.requests import reply_of, request_of
from hansard_tui.log.base import Problem
from hansard_tui.log.events import ACTION, ATTRIBUTED, REQUEST, RESPONSE, Call, Event
from hansard_tui.log.sequence import CLOCK_STEP_LINES
from hansard_tui.sessions.ordering import Groups, count_through
from hansard_tui.sessions.view import View
from hansard_tui.text.terms import terms_in

STALE_AFTER = timedelta(minutes=5)
_MOST_OVERLOOKED = 2
_MOST_CLOCK_STEPS = 8
_SAME_AGENT = 0.5  # the share of their terms that two revisions of one agent's prompt keep at least


class Finding(Struct):
    kind: str
    link: Event | None = None  # the message, call or event that it is about
    seconds: float = 0.0
    earlier: Call | None = None  # for a change of revision or model, the call before
    problem: Problem | None = None
    planted: Passage | None = None
    tools: list[str] = []  # that the model asked for in vain


def findings(view: View, event: Event, problems: Sequence[Problem] = ()) -> list[Finding]:
    """All that bears on an event: its own findings, its model call's, and those of `problems` that lie near it."""
    found = own_findings(view, event)
    if event.type in ATTRIBUTED:
        call = view.call_of(event)
        for part in filter(None, [call, call and view.response(call)]):
            found += call_findings(view, part)
        found += _doubts(view, event, problems)
    return found


def own_findings(view: View, event: Event) -> list[Finding]:
    if isinstance(event, Call):
        return call_findings(view, event)
    if event.type not in ATTRIBUTED:
        return []
    return answer_findings(view, event) + verdict_findings(view, event, cause_of(view, event))


def tags_of(view: View, event: Event) -> list[str]:
    """The names under which an event is counted: its markers and findings, and whether it failed or is contested."""
    tags = [finding.kind for finding in own_findings(view, event)]
    if event.type in ATTRIBUTED:
        verdict = verdict_of(view, event)
        tags += verdict.markers
        if verdict.cause.method == CONTESTED:
            tags.append(CONTESTED)
        if "possible_conflict" in tags and Bystanders.of(view).first_rival(event, verdict.cause) is None:
            tags[tags.index("possible_conflict")] = "follow_up"
    elif view.corrected(event).failed:
        tags.append("failed")
    return list(dict.fromkeys(tags))


# Beside the answer


def answer_findings(view: View, event: Event) -> list[Finding]:
    """What puts the answer in doubt, or shows that something went wrong."""
    answer = answer_of(view, event)
    found = list(_about_action(view, event, answer)) if event.type == ACTION else []
    call = view.call_of(event)
    if call and view.log.abilities.whole_requests:
        found += [Finding("unseen", message) for message in answer.messages if on_wire(view, call, message) is False]
    if answer.grade == UNCLEAR and answer.messages:
        found.append(Finding(UNCLEAR))
    if any(reason.kind == reasons.UNREADABLE_TIME for reason in answer.reasons) or _is_shaky(view, event, answer):
        found.append(Finding("doubtful_order"))
    if view.is_whole and not view.raw and event in Changes.of(view.session).renamed:
        found.append(Finding("answer_changed"))
    return found


def _about_action(view: View, action: Event, answer: Answer) -> Iterator[Finding]:
    bystanders = Bystanders.of(view)
    planted = answer.planted
    if answer.grade == RECORDED:
        text = planted_in(view, action, answer.messages)
        planted = text.passage if text and text.is_sure else None
        other = bystanders.better_source(action, answer)
        if other:
            yield Finding("record_in_doubt", other)
    if planted:
        yield Finding("not_asked_for", planted.link, planted=planted)
    lost = [influence.link for influence in lost_messages(view, action)]
    yield from (Finding("lost_message", message) for message in lost)
    known = {message.id for message in (*lost, *answer.rivals)}
    overlooked = (message for message in bystanders.overlooked(action, answer) if message.id not in known)
    yield from (Finding("overlooked", message) for message in islice(overlooked, _MOST_OVERLOOKED))


def _is_shaky(view: View, event: Event, answer: Answer) -> bool:
    """The answer is not sure, and a clock jumped near the times that it rests on."""
    start = view.start_of(event)
    return answer.grade == LIKELY and start is not None and bool(_clock_steps(view, [start, *answer.messages]))


# Beside the rules' verdict


def verdict_findings(view: View, event: Event, cause: Cause) -> list[Finding]:
    found = []
    call = view.call_of(event)
    if call and view.log.abilities.whole_requests:
        found += [Finding("not_on_wire", each) for each in cause.messages if on_wire(view, call, each) is False]
    start = view.start_of(event)
    if start and start.ts:
        for message in Bystanders.of(view).waiting_before(start):
            if message not in cause.messages and message.user_id not in cause.people:
                found.append(Finding("passed_over", message, (start.ts - (message.ts or start.ts)).total_seconds()))
        if not cause.recorded:
            for message in cause.messages:
                if message.ts and start.ts - message.ts > STALE_AFTER:
                    found.append(Finding("stale_cause", message, (start.ts - message.ts).total_seconds()))
            found += _clock_steps(view, [start, event, *cause.messages])
    if view.is_whole and not view.raw and event in Changes.of(view.session).by_event:
        found.append(Finding("revised"))
    return found


def _clock_steps(view: View, evidence: list[Event]) -> list[Finding]:
    near = {}
    for event in evidence:
        steps = view.log.clock_steps(event.w)
        if not steps:
            continue
        first = bisect_left(steps, event.seq - CLOCK_STEP_LINES, key=lambda step: step[0].seq)
        for stepped, seconds in steps[first : first + _MOST_CLOCK_STEPS]:
            if stepped.seq <= event.seq + CLOCK_STEP_LINES and view.known(stepped):
                near[stepped] = seconds
    return [Finding("clock_step", stepped, seconds) for stepped, seconds in near.items()]


def _doubts(view: View, event: Event, problems: Sequence[Problem]) -> list[Finding]:
    """Problems from the earliest evidence up to the event, or on a line next to any of that evidence."""
    if not problems:
        return []
    own = list(filter(None, [event, view.start_of(event)]))
    evidence = [*own, *cause_of(view, event).messages, *answer_of(view, event).messages]
    for message_id in (cited for citer in own for cited in view.corrected(citer).causes or ()):
        evidence += filter(view.known, view.index.twins.get(message_id, ()))
    since = min(item.at for item in evidence)
    lines = {(item.origin.name, item.line + step) for item in evidence for step in (-1, 0, 1)}
    return [
        Finding(problem.kind, problem=problem)
        for problem in problems
        if (problem.file, problem.line) in lines or (problem.at and since <= problem.at <= event.at)
    ]


# Beside a model call


def call_findings(view: View, call: Call) -> list[Finding]:
    index, corrected = view.index, cast(Call, view.corrected(call))
    if call.type == REQUEST:
        found = _first_use(view, call, "rev_changed", index.revisions, corrected.rev)
        found += _first_use(view, call, "model_changed", index.models_asked, corrected.model)
        if found and found[0].earlier and _is_handoff(view, found[0].earlier, call):
            return [Finding("handoff", call, earlier=found[0].earlier)]
        return found
    request = view.call_of(call)
    if request is None:
        return []
    found = _tools_not_run(view, request, call)
    # Another version answering under the same name is a change that nobody asked for.
    if view.first(index.models_asked, request.model) is not request:
        found += _first_use(view, call, "model_changed", index.models_answering, corrected.model)
    return found


def _first_use(view: View, call: Call, kind: str, uses: Groups, key: str | None) -> list[Finding]:
    if key is None or view.first(uses, key) is not call:
        return []
    earlier = view.previous_call(call)
    while earlier and getattr(earlier, uses.attribute) is None:
        earlier = view.previous_call(earlier)
    return [Finding(kind, call, earlier=earlier)] if earlier else []


def _is_handoff(view: View, earlier: Call, call: Call) -> bool:
    """Within one turn, a call under a prompt that has little to do with the one before: another agent's."""
    turn_id = view.corrected(call).turn_id
    if turn_id is None:
        return False
    before = view.latest_before(view.index.turn_calls, turn_id, call)
    requests = [before and request_of(view, before), request_of(view, call)]
    prompts = [terms_in(request.system or "") for request in requests if request]
    if len(prompts) < 2 or not all(prompts):
        return False
    return len(prompts[0] & prompts[1]) < _SAME_AGENT * len(prompts[0] | prompts[1])


def _tools_not_run(view: View, request: Call, response: Call) -> list[Finding]:
    """Judged once the turn has gone on or ended, and so has had its chance to record them."""
    turn_id = view.corrected(request).turn_id
    if response.type != RESPONSE or response.failed or not _has_moved_on(view, turn_id, response):
        return []
    reply = reply_of(view, request)
    asked = [call.name for call in reply.tool_calls if call.id not in reply.hosted] if reply else []
    if not asked:
        return []
    turn = view.index.turns.get(turn_id or "", [])
    later = [*view.produced(request), *turn[count_through(turn, request) :][: 8 * len(asked) + 16]]
    actions = [event for event in dict.fromkeys(later) if event.type == ACTION and view.known(event)]
    from_call = [action for action in actions if view.call_of(action) is request]
    missing = Counter(asked) - Counter(view.corrected(action).name or "" for action in actions)
    # A harness may record a tool under a name of its own.
    return [Finding("not_run", response, tools=list(missing))] if missing and len(from_call) < len(asked) else []


def _has_moved_on(view: View, turn_id: str | None, response: Call) -> bool:
    if view.first(view.index.ends, turn_id):
        return True
    calls = view.index.turn_calls.get(turn_id or "", [])
    return any(map(view.known, calls[count_through(calls, response) :][:1]))
