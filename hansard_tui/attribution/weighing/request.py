"""Weighs in the recorded call: who was in the request, whose message was the newest, and whom the model thought of."""

from msgspec.structs import replace

from hansard_tui.attribution import reasons as kinds
from hansard_tui.attribution.reasons import Reason
from hansard_tui.attribution.weighing.grounds import authors, likeliest
from hansard_tui.attribution.weighing.progress import Weighed
from hansard_tui.evidence.presence import carries, is_newest_in
from hansard_tui.evidence.requests import Sent, reply_of, sent_for
from hansard_tui.log.events import Event
from hansard_tui.sessions.people import People
from hansard_tui.sessions.view import View
from hansard_tui.text.matching import find_phrase

_WORTH_CHECKING = 0.0005
_MOST_CHECKED = 6
_ABSENT, _NEWEST, _THOUGHT_OF = 0.001, 8.0, 4.0  # what each multiplies a chance by


def with_request(view: View, event: Event, weighed: Weighed) -> Weighed | None:
    """None if the request holds none of the candidates."""
    chances, call, seen = weighed.chances, view.call_of(event), sent_for(view, event)
    if call is None or seen is None:
        return weighed
    present, absent = _present_and_absent(view, seen, chances)
    if not present:
        return None
    newest = [message for message in present if is_newest_in(view, seen, message)]
    thought_of = _thought_of(view, call, present)
    revised = {message: chances[message] * _ABSENT for message in absent}
    for message in present:
        revised[message] = max(chances[message], _WORTH_CHECKING)
        revised[message] *= _NEWEST if message in newest or message is weighed.passed_over else 1.0
        revised[message] *= _THOUGHT_OF if message in thought_of else 1.0
    nobody = 1 - sum(chances.values())
    total = sum(revised.values()) + nobody
    revised = {message: chance / total for message, chance in revised.items()}

    best = likeliest(revised)
    found = [Reason(kinds.NOT_IN_REQUEST, other) for other in absent if other.user_id != best.user_id][:1]
    if seen.call is call and authors(newest) == [best.user_id]:
        found.append(Reason(kinds.NEWEST_IN_REQUEST, best))
    if best in thought_of:
        found.append(Reason(kinds.REASONING, best))
    own = weighed.reasons if best.user_id == likeliest(chances).user_id else []
    telling = [reason for reason in own if reason.word or reason.kind == kinds.ADDRESSED]
    reasons = [*telling, *found, *(reason for reason in own if reason not in telling)]
    together = tuple(message for message in weighed.together if message not in absent)
    return replace(weighed, chances=revised, reasons=reasons or [Reason(kinds.IN_REQUEST, best)], together=together)


def _present_and_absent(view: View, seen: Sent, chances: dict[Event, float]) -> tuple[list[Event], list[Event]]:
    """Of the likeliest few; or of all, if none of those is in the request."""
    ranked = sorted(chances, key=chances.__getitem__, reverse=True)
    few = ranked[:2] + [message for message in ranked[2:_MOST_CHECKED] if chances[message] > _WORTH_CHECKING]
    for checked in (few, ranked):
        absent = [message for message in checked if carries(view, seen, message) is False]
        if len(absent) < len(checked):
            return [message for message in checked if message not in absent], absent
    return [], ranked


def _thought_of(view: View, call: Event, messages: list[Event]) -> list[Event]:
    """Those of the one person whom the model's recorded reasoning names."""
    if len(authors(messages)) < 2:
        return []
    reply = reply_of(view, call)
    reasoning = reply.reasoning.lower() if reply else ""
    spellings = People.of(view).spellings
    named = [
        message
        for message in messages
        if any(find_phrase(name, reasoning) for name in spellings(message.user_id or "", call))
    ]
    return named if len(authors(named)) == 1 else []
