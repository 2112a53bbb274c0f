"""Other people's messages around a turn, and which of them matter to it."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice

from hansard_tui.attribution.answers import Answer
from hansard_tui.attribution.mentions import Mentions, names_tool
from hansard_tui.attribution.rules import Rules
from hansard_tui.attribution.verdict import Cause
from hansard_tui.attribution.waiting import Waiting
from hansard_tui.evidence.contents import Content, content_of
from hansard_tui.evidence.presence import was_shown
from hansard_tui.log.events import ACTION, DAWN, OUTPUT, RESULT, Event, order_key
from hansard_tui.sessions.ordering import before
from hansard_tui.sessions.view import Stage, Update, View
from hansard_tui.text.terms import NO_TERMS, Terms, is_id, is_telling, terms_in

_MOST_CONSIDERED = 12
_WORDS_FOR_A_SUBJECT = 2
_SHARE_FOR_A_SUBJECT = 0.15  # of a message's terms


def interruptions(view: View, event: Event) -> Iterator[Event]:
    """The messages that arrived between the start of an event's turn and the event; corrected."""
    start = view.start_of(event)
    if start and start.ts and event.ts:
        yield from map(view.corrected, view.messages_between(start.ts, event.ts))


def _make_a_subject(shared: Terms, of_message: Terms, action: Content) -> bool:
    if names_tool(shared, action) or any(map(is_id, shared & action.terms)):
        return True
    enough = max(_WORDS_FOR_A_SUBJECT, _SHARE_FOR_A_SUBJECT * len(of_message))
    return len(shared) >= enough and any(map(is_telling, shared))


class Bystanders(Stage):
    """It remembers the last turn asked about, which may hold thousands of actions and messages."""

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

    def overlooked(self, action: Event, answer: Answer) -> Iterator[Event]:
        """Other messages on the subject of an action, of which nothing shows that the model saw them."""
        view = self.view
        context = Rules.of(view).context(view.corrected(action).turn_id or "")
        in_view = {message.id for message in context.messages} if context else set()
        around = self._around(action, answer)
        subject = self._subject(action) if around else NO_TERMS
        for message in around:
            if not self._is_on_the_subject(message, action, subject, answer):
                continue
            seen = was_shown(view, action, message)
            # Some logs place a message where it was delivered, which can be after an action that it was typed before.
            if seen is None and order_key(message) < order_key(action):
                seen = (
                    message.user_id in answer.people
                    or message.id in in_view
                    or self._answers_the_agent(message, action)
                )
            if not seen:
                yield message

    def better_source(self, action: Event, answer: Answer) -> Event | None:
        """Another person's message that gives an action's values, where the recorded cause has no word of it."""
        view = self.view
        wanted = content_of(view, action)
        if any(content_of(view, cause).terms & (wanted.terms | wanted.tool.terms) for cause in answer.messages):
            return None
        context = Rules.of(view).context(view.corrected(action).turn_id or "")
        in_view = context.messages[-_MOST_CONSIDERED:] if context else ()
        values = [terms for terms in map(terms_in, wanted.values) if any(map(is_telling, terms))]
        mentions = Mentions(view, action)
        for message in (*in_view, *self._around(action, answer)):
            held = frozenset().union(*[value for value in values if value <= content_of(view, message).terms])
            if message.user_id not in answer.people and mentions.only_by([message.user_id or ""], held):
                return message
        return None

    def _around(self, action: Event, answer: Answer) -> list[Event]:
        """Those that waited for its turn or came during it, unless they are recorded as part of another thread."""
        view, start = self.view, self.view.start_of(action)
        if not (start and start.ts and answer.messages):
            return []
        near = [*self.waiting_before(start)[-_MOST_CONSIDERED:], *islice(interruptions(view, action), _MOST_CONSIDERED)]
        asked = answer.messages[-1]
        others = [message for message in near if message.user_id not in answer.people or message.at > asked.at]
        threads = {content_of(view, asked).thread, asked.id} if others else ()
        return [message for message in others if content_of(view, message).thread in threads]

    def _is_on_the_subject(self, message: Event, action: Event, subject: Terms, answer: Answer) -> bool:
        """It names the tool, an id, or several things that the turn deals with, and that nobody else talks of."""
        view, author = self.view, message.user_id or ""
        terms, wanted = content_of(view, message).terms, content_of(view, action)
        shared = terms & subject
        if not _make_a_subject(shared, terms, wanted):
            return False
        mentions = Mentions(view, action)
        own = mentions.only_by([author, *answer.people], shared)
        if not own:
            return False
        is_asker = author in answer.people
        new = frozenset(term for term in own if is_asker or mentions.count_by([author], term) == 1)
        return _make_a_subject(new, terms, wanted)

    def _subject(self, action: Event) -> Terms:
        """The terms of an action, and of the results just before it."""
        view, wanted = self.view, content_of(self.view, action)
        turn_id = view.corrected(action).turn_id
        steps = islice(before(view.index.turns.get(turn_id or "", []), action), _MOST_CONSIDERED)
        results = [step for step in steps if step.type == RESULT and view.belongs(step, "turn_id", turn_id)]
        return wanted.terms.union(wanted.tool.terms, *[content_of(view, result).terms for result in results])

    def _answers_the_agent(self, message: Event, action: Event) -> bool:
        """It came while the turn waited after a reply, or for a tool that asks: an approval, for instance."""
        view = self.view
        turn_id = view.corrected(action).turn_id or ""
        last = view.previous_in_turn(message, turn_id)
        if last is None or last.type != ACTION:
            return last is not None and last.type == OUTPUT
        results = view.results(last)
        return bool(results) and content_of(view, message).text in content_of(view, results[-1]).text
