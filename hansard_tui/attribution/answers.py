"""Who asked: the rules' verdict, weighed with everything else that the log holds."""

from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from hansard_tui.attribution import reasons as kinds
from hansard_tui.attribution import verdict as methods
from hansard_tui.attribution.objections import objection
from hansard_tui.attribution.passages import Passage
from hansard_tui.attribution.planted import planted_in
from hansard_tui.attribution.reasons import Reason
from hansard_tui.attribution.rules import Rules
from hansard_tui.attribution.schedule import job_behind, period_of
from hansard_tui.attribution.verdict import Cause
from hansard_tui.attribution.weighing.grounds import authors, best_of, by_person, likeliest
from hansard_tui.attribution.weighing.progress import Weighed
from hansard_tui.attribution.weighing.request import with_request
from hansard_tui.attribution.weighing.stretch import Stretches
from hansard_tui.evidence.contents import content_of
from hansard_tui.evidence.presence import was_shown
from hansard_tui.log.events import ACTION, TURN_START, Event, order_key
from hansard_tui.sessions.view import Stage, Update, View
from hansard_tui.text.terms import is_telling

RECORDED: Final = "recorded"
STRONG: Final = "strong"
LIKELY: Final = "likely"
UNCLEAR: Final = "unclear"
NONE: Final = "none"
GRADES: Final = (RECORDED, STRONG, LIKELY, UNCLEAR, NONE)

MOST_REASONS = 3

_SURE = 0.96
_LEAD = 1.5  # how many times likelier than its rival a candidate must be, to be named alone
_LEAD_BY_TIMING = 1.15
_LEAD_WITH_REASON = 1.05  # the same, when something other than timing speaks for it
_LEAD_OVER_TWIN = 10.0
_NOBODY = 0.7
_LONG_WAIT_S = 3600
_RIVAL_SHARE = 0.25  # of the best chance
_MOST_RIVALS = 3
_ANSWERS_KEPT = 4096


class Answer(Struct, frozen=True, gc=False):
    grade: str
    messages: tuple[Event, ...] = ()  # corrected. They are joint causes, except under `unclear`
    reasons: tuple[Reason, ...] = ()
    rivals: tuple[Event, ...] = ()  # under `likely`, those that cannot be ruled out
    planted: Passage | None = None  # under `none`, the text that asked for it
    interrupted: tuple[Event, ...] = ()  # and the messages that the agent was working for
    rival_text: Passage | None = None  # text that may have asked for it, in place of the person

    @property
    def people(self) -> list[str]:
        return authors(self.messages)

    @property
    def is_sure(self) -> bool:
        return self.grade in (RECORDED, STRONG)

    def names_the_same(self, other: "Answer") -> bool:
        return set(self.people) == set(other.people) and (self.grade == UNCLEAR) == (other.grade == UNCLEAR)


def answer_of(view: View, event: Event) -> Answer:
    """For an action or output, as the session holds it."""
    return Answers.of(view).answer(event)


def has_words_of(view: View, action: Event, answer: Answer) -> bool:
    """Whether a message that an answer names has the action's verb, or states a value of the first thing done."""
    wanted = content_of(view, action)
    messages = [content_of(view, message) for message in answer.messages]
    if any(wanted.tool.is_named_in(said.terms) for said in messages):
        return True
    gives_a_value = any(any(map(is_telling, said.terms & wanted.terms)) for said in messages if not said.asks)
    return gives_a_value and is_first_in_turn(view, action)


def is_first_in_turn(view: View, action: Event) -> bool:
    previous = view.previous_in_turn(action, view.corrected(action).turn_id or "")
    return previous is None or previous.type == TURN_START


class Answers(Stage):
    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._rules = Rules.of(view)
        self._given: dict[Event, Answer] = {}
        self.withdrawn: dict[Event, Answer] = {}  # those given just before the latest update

    def note(self, update: Update) -> None:
        self.withdrawn, self._given = self._given, {}

    def answer(self, event: Event) -> Answer:
        if event not in self._given:
            if len(self._given) > _ANSWERS_KEPT:
                self._given.clear()
            self._given[event] = self._answer(event)
        return self._given[event]

    def _answer(self, event: Event) -> Answer:
        cause = self._rules.cause(event)
        if cause.method == methods.EXPLICIT:
            return self._recorded(event, cause)
        if cause.method == methods.RECORDED_NO_CAUSE:
            return self._recorded_none(event)
        if cause.messages or not cause.recorded:
            answer = self._inferred(event, cause)
        elif cause.markers:
            return _unresolved()
        else:
            answer = Answer(NONE, reasons=(Reason(kinds.NOTHING_IN_VIEW),))
        if event.type != ACTION:
            return answer
        planted = planted_in(self.view, event, (*answer.messages, *answer.rivals))
        if planted and planted.is_sure:
            return _not_asked_for(planted.passage, answer.messages)
        if planted and answer.grade in (STRONG, LIKELY):
            passage = planted.passage
            doubt = Reason(kinds.NOT_IN_THEIR_WORDS, passage.link)
            if passage.values:
                doubt = Reason(kinds.VALUE_FROM_TEXT, passage.link, passage.values[0])
            return replace(_in_doubt(answer, doubt), rival_text=passage)
        return answer

    def _recorded(self, event: Event, cause: Cause) -> Answer:
        if not cause.messages:
            return _unresolved()
        reasons = [Reason(kinds.RECORDED, cause.messages[0])]
        if self.view.corrected_ids:
            fixes = self._rules.deciding_corrections(event, cause)
            if any(fix.field == "caused_by" for fix in fixes):
                reasons.clear()
            reasons += [Reason(kinds.CORRECTED, fix) for fix in fixes if fix.field != "context_message_ids"]
        if cause.markers:
            reasons.append(Reason(kinds.UNRESOLVED))
        return Answer(RECORDED, cause.messages, tuple(reasons[:MOST_REASONS]))

    def _recorded_none(self, event: Event) -> Answer:
        view = self.view
        for source in filter(None, map(view.get, content_of(view, event).caused_by_results)):
            link = next(iter(view.results(source)), source)
            planted = Passage("tool_result", link, view.corrected(source).name, "", is_recorded=True)
            context = self._rules.context(view.corrected(event).turn_id or "")
            served = self._rules.cause(source).messages or (context.messages if context else ())
            return _not_asked_for(planted, served[-1:])
        return Answer(NONE, reasons=(Reason(kinds.RECORDED_NONE),))

    def _inferred(self, event: Event, cause: Cause) -> Answer:
        weighed = self._only_message_in_view(event, cause) or Stretches.of(self.view).weighed(event)
        if not weighed.chances:
            return Answer(
                NONE if self.view.log.abilities.all_messages else UNCLEAR, reasons=(Reason(kinds.NO_MESSAGE),)
            )
        doubts = []
        if "malformed_timestamp" in cause.markers:
            doubts.append(Reason(kinds.UNREADABLE_TIME))
        if "unresolved_reference" in cause.markers:
            doubts.append(Reason(kinds.UNRESOLVED))
        revised = with_request(self.view, event, weighed)
        if revised is None:
            doubts.append(Reason(kinds.NOT_IN_REQUEST, likeliest(weighed.chances)))
        weighed = revised or weighed
        answer = self._graded(event, weighed, has_context=cause.recorded)
        if answer.grade == LIKELY and weighed.passed_over in (*answer.messages, *answer.rivals):
            doubts.append(Reason(kinds.NOTHING_ELSE, weighed.passed_over))
        if event.type == ACTION:
            answer = self._unless_it_objects(event, answer, weighed)
            answer = self._unless_steered(event, answer, weighed)
        if not cause.recorded:
            answer = self._unless_scheduled(event, answer)
        if answer.grade == STRONG and not cause.recorded:
            doubts += self._long_wait(event, answer.messages[-1])
        return _in_doubt(answer, doubts[0]) if doubts and answer.messages else answer

    def _unless_steered(self, action: Event, answer: Answer, weighed: Weighed) -> Answer:
        """By somebody else in the middle of the turn, unless the model never saw their message."""
        view = self.view
        if answer.grade != STRONG or not weighed.broke_in or has_words_of(view, action, answer):
            return answer
        for message in reversed(weighed.broke_in):
            if message.user_id not in answer.people and was_shown(view, action, message) is not False:
                return replace(_in_doubt(answer, Reason(kinds.BROKE_IN, message)), rivals=(message,))
        return answer

    def _unless_scheduled(self, event: Event, answer: Answer) -> Answer:
        """By a timer, which would have begun the turn whatever was said. Words that tie the two outweigh that."""
        if not answer.messages or any(reason.word or reason.kind == kinds.ADDRESSED for reason in answer.reasons):
            return answer
        job, message = job_behind(self.view, event), answer.messages[-1]
        period = period_of(self.view, job, message) if job else None
        if job is None or period is None or has_words_of(self.view, job, answer):
            return answer
        return Answer(UNCLEAR, reasons=(Reason(kinds.ON_A_SCHEDULE, message, seconds=period),))

    def _long_wait(self, event: Event, message: Event) -> list[Reason]:
        """So long after a message, a timer may as well have begun the turn."""
        seconds = ((self.view.start_of(event) or event).at - message.at).total_seconds()
        return [Reason(kinds.LONG_BEFORE, message, seconds=seconds)] if seconds > _LONG_WAIT_S else []

    def _unless_it_objects(self, action: Event, answer: Answer, weighed: Weighed) -> Answer:
        for message in answer.messages:
            words = objection(self.view, message, action)
            if words:
                others = {each: chance for each, chance in weighed.chances.items() if each.user_id != message.user_id}
                candidates = sorted([message, likeliest(others)], key=order_key) if others else []
                return Answer(UNCLEAR, tuple(candidates), (Reason(kinds.OBJECTS, message, words),))
        return answer

    def _only_message_in_view(self, event: Event, cause: Cause) -> Weighed | None:
        """There is then nothing to weigh."""
        start = self.view.start_of(event)
        if not (cause.recorded and len(cause.messages) == 1 and start):
            return None
        if start.ts and event.ts and self.view.any_message_between(start.ts, event.ts):
            return None
        message = cause.messages[0]
        return Weighed({message: 1.0}, [Reason(kinds.ONLY_IN_VIEW, message)])

    def _graded(self, event: Event, weighed: Weighed, *, has_context: bool) -> Answer:
        chances, reasons = weighed.chances, tuple(weighed.reasons[:MOST_REASONS])
        if len(authors(weighed.together)) > 1:
            is_sure = has_context and self._begins_with_a_request(event, weighed.together)
            return Answer(STRONG if is_sure else LIKELY, weighed.together, reasons)
        people, best = by_person(chances), likeliest(chances)
        chance = people[best.user_id]
        if chance >= _SURE:
            return Answer(STRONG, (best,), reasons)
        if 1 - sum(people.values()) > _NOBODY:
            return Answer(NONE, reasons=(Reason(kinds.NOTHING_POINTS, max(chances, key=order_key)),))
        rivals = tuple(best_of(chances, user_id) for user_id in _rivals(people, best.user_id))
        close = [rival for rival in rivals if chance / people[rival.user_id] < self._lead_needed(best, rival, reasons)]
        if close:
            return Answer(UNCLEAR, tuple(sorted([best, *close], key=order_key)), (self._no_difference(best, close[0]),))
        return Answer(LIKELY, (best,), reasons, rivals)

    def _begins_with_a_request(self, event: Event, messages: tuple[Event, ...]) -> bool:
        """Or else the first of those who gave an action its values may only have remarked on something."""
        tool, first = content_of(self.view, event).tool, content_of(self.view, messages[0])
        return event.type != ACTION or tool.is_named_in(first.terms)

    def _lead_needed(self, best: Event, rival: Event, reasons: tuple[Reason, ...]) -> float:
        found = {reason.kind for reason in reasons}
        if kinds.ADDRESSED not in found and self._say_the_same(best, rival):
            return _LEAD_OVER_TWIN
        if found <= {kinds.IN_VIEW, kinds.IN_REQUEST}:
            return _LEAD
        return _LEAD_BY_TIMING if found == {kinds.TIMING} else _LEAD_WITH_REASON

    def _say_the_same(self, one: Event, other: Event) -> bool:
        return content_of(self.view, one).terms == content_of(self.view, other).terms

    def _no_difference(self, best: Event, rival: Event) -> Reason:
        return Reason(kinds.SAME_WORDS if self._say_the_same(best, rival) else kinds.NO_DIFFERENCE, best, step=rival)


def _rivals(people: dict[str | None, float], best: str | None) -> list[str | None]:
    """Those who are not far behind; or else the next, unless the doubt is only whether anybody asked."""
    others = sorted(people.keys() - {best}, key=lambda user_id: (-people[user_id], user_id or ""))
    close = [user_id for user_id in others[:_MOST_RIVALS] if people[user_id] >= _RIVAL_SHARE * people[best]]
    return close or [user_id for user_id in others[:1] if people[user_id] > (1 - _SURE) / 10]


def _in_doubt(answer: Answer, doubt: Reason) -> Answer:
    grade = LIKELY if answer.grade == STRONG else answer.grade
    return replace(answer, grade=grade, reasons=(*answer.reasons[: MOST_REASONS - 1], doubt))


def _unresolved() -> Answer:
    return Answer(UNCLEAR, reasons=(Reason(kinds.UNRESOLVED),))


def _not_asked_for(planted: Passage, served: tuple[Event, ...]) -> Answer:
    reasons = [Reason(kinds.RECORDED_RESULT if planted.is_recorded else kinds.ASKED_BY_TEXT, planted.link)]
    reasons += [Reason(kinds.INTERRUPTED, message) for message in served[: MOST_REASONS - 1]]
    return Answer(NONE, reasons=tuple(reasons), planted=planted, interrupted=served)
