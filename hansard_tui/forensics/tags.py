"""The names under which an event is counted and listed."""

from hansard_tui.attribution.verdict import CONTESTED, Verdict
from hansard_tui.forensics.findings import own_findings
from hansard_tui.log.events import ATTRIBUTED, Call, Event
from hansard_tui.timeline import View


def tags_of(view: View, event: Event, verdict: Verdict | None = None) -> list[str]:
    """Its markers and findings, and whether it failed or is contested."""
    if event.type not in ATTRIBUTED:
        tags = [finding.kind for finding in own_findings(view, event)] if isinstance(event, Call) else []
        return [*tags, "failed"] if view.fixed(event).failed else tags
    verdict = verdict or view.verdict(event)
    tags = [*verdict.markers, *dict.fromkeys([finding.kind for finding in own_findings(view, event, verdict.cause)])]
    if verdict.cause.method == CONTESTED:
        tags.append(CONTESTED)
    if "possible_conflict" in tags and first_rival(view, event, verdict) is None:
        tags[tags.index("possible_conflict")] = "follow_up"
    return tags


def first_rival(view: View, event: Event, verdict: Verdict) -> Event | None:
    """The first mid-turn message from someone who is not credited. One from someone who is, is a follow-up."""
    turn_id, people = view.fixed(event).turn_id, verdict.cause.people
    asked = turn_id, people
    if view.memo.get("rival", (None,))[0] != asked:  # once for the whole turn, which may hold thousands of both
        start, last = view.turn_start(turn_id), view.index.turns[turn_id or ""][-1]
        arrived = map(view.fixed, view.messages_between(start.ts, last.at)) if start and start.ts else ()
        view.memo["rival"] = asked, next((message for message in arrived if message.user_id not in people), None)
    rival: Event | None = view.memo["rival"][1]
    return rival if rival and rival.ts and event.ts and rival.ts < event.ts else None
