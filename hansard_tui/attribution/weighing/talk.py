"""What a reader remembers while going through a log: who said what, whom the agent served, and its habits."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from math import inf, log

from msgspec import Struct, field
from msgspec.structs import astuple, replace

from hansard_tui.attribution.weighing.handles import NO_CALL, SURELY, Calling, Handles, bare
from hansard_tui.attribution.weighing.names import Address, Names
from hansard_tui.evidence.contents import content_reader
from hansard_tui.log.events import MESSAGE, Event
from hansard_tui.sessions.people import People, agent_name
from hansard_tui.sessions.view import View
from hansard_tui.text.terms import NO_TERMS, Terms, terms_in

AT_ONCE_S = 5.0

_SELECTIVE = 0.6  # tasks for each message
_FADING = 0.7  # what is left of the agent's attention to a person after each task
_OVERTAKEN_AT_MOST = 12
_SLOWEST_LEARNING = 0.12
_PROMPT_SHARE = 0.15  # of the usual time between messages


class Person(Struct, eq=False, gc=False):
    user_id: str
    name_terms: Terms
    said: int = 0  # how many messages
    latest: int = -1  # the number of the last of them
    answered: float = 0.0  # how many of them the agent took up
    attention: float = 0.0  # as of task number `attention_at`
    attention_at: int = 0
    served_at: int = -1  # how many messages had come when the agent last worked for them
    addressed_at: int = -1  # the number of the last message in which somebody else addressed them
    was_told: Terms = NO_TERMS  # in that message
    talks_to_agent: bool = False  # the agent is the last whom they called by name
    heeded: float = 0.8  # the share of their earlier messages that the agent took up

    def count(self, said: int = 0, answered: float = 0.0) -> None:
        self.said += said
        self.answered += answered
        self.heeded = min(1.0, (self.answered + 0.8) / (self.said or 1))


class Said(Struct, eq=False, gc=False):
    """A person's message."""

    event: Event  # corrected
    author: Person
    text: str
    terms: Terms
    topic: set[bytes]  # the terms of its thread or, without one, of its author's talk with the agent
    time: float
    address: Address[Person]
    asks: bool
    call: Calling = NO_CALL
    thread: str | None = None
    is_overheard: bool = False
    is_to_agent: bool = False  # it is recorded as a reply to the agent, or as what was sent with quoted history
    number: int = -1  # among the messages heard; -1 for one from outside the stretch, or still to come
    tasks_before: int = 0
    prompted: bool = False  # somebody else had just addressed its author
    in_talk_with_agent: bool = False
    answered: float = 0.0  # the chance that the agent has taken it up
    overtaken: float = 0.0  # how many later messages the agent has taken up
    was_in_view: bool = False  # of an earlier turn
    woke: str | None = None  # if it came while the agent was idle, the next turn
    came_for: str | None = None  # the turn that found it waiting
    is_accounted_for: bool = False  # some work of that turn is plainly for it


class Habit(Struct):
    """A running mean, which follows a session that changes its ways."""

    mean: float
    count: float = 0.0  # at first, how many observations the expected value is worth

    def note(self, value: float, weight: float = 1.0) -> None:
        self.count += weight
        self.mean += weight * max(_SLOWEST_LEARNING, 1 / self.count) * (value - self.mean)


class Habits(Struct):
    delay: Habit = field(default_factory=lambda: Habit(0.0))  # from a message to its turn, in `log_seconds`
    is_prompt: Habit = field(default_factory=lambda: Habit(0.3, 1))  # turns begin at once after a message
    is_woken: Habit = field(default_factory=lambda: Habit(0.8, 1))  # when idle, by a message and not by a timer
    stays: Habit = field(default_factory=lambda: Habit(0.5, 1))  # after a reply, a turn keeps to the same request
    is_early: Habit = field(default_factory=lambda: Habit(0.0, 2))  # turns begin before their message: clocks differ
    takes_oldest: Habit = field(default_factory=lambda: Habit(0.7, 2))  # of several waiting messages


class Talk:
    def __init__(self, view: View) -> None:
        self.view = view
        self.content = content_reader(view)
        self.messages: list[Said] = []
        self.latest: dict[Person, Said] = {}
        self.tasks = 0
        self.last_task_time = 0.0
        self.busy_until = -inf
        self.texts = 0
        self.frequency: Counter[bytes] = Counter()  # in how many texts each term has occurred
        self.names: Names[Person] = Names(self.frequency)
        self.habits = Habits()
        self.handles = Handles()
        self._agents: dict[str, str] = {}  # their names, by writer
        self._people: dict[str, Person] = {}
        self._said: dict[Event, Said] = {}
        self._topics: dict[tuple[str, str], set[bytes]] = defaultdict(set)

    def copy(self, view: View) -> tuple["Talk", dict[Said, Said]]:
        """One that can read on by itself, in a view that agrees with this one so far; and its twin of each message."""
        twin = Talk(view)
        twin.tasks, twin.last_task_time, twin.texts = self.tasks, self.last_task_time, self.texts
        twin.busy_until, twin.handles = self.busy_until, self.handles.copy()
        twin.habits = Habits(*map(replace, astuple(self.habits)))
        twin.frequency.update(self.frequency)
        people = {person: replace(person) for person in self._people.values()}
        topics = {id(topic): set(topic) for topic in self._topics.values()}
        twins = {}
        for said in self._said.values():
            address = said.address
            if address.named:
                opens_with = address.opens_with and people[address.opens_with]
                address = replace(address, opens_with=opens_with, named=[people[each] for each in address.named])
            twins[said] = replace(said, author=people[said.author], topic=topics[id(said.topic)], address=address)
        twin.names = self.names.copy(twin.frequency, people)
        twin.messages = [twins[said] for said in self.messages]
        twin.latest = {people[person]: twins[said] for person, said in self.latest.items()}
        twin._people = {person.user_id: person for person in people.values()}
        twin._said = {message: twins[said] for message, said in self._said.items()}
        twin._topics.update({key: topics[id(topic)] for key, topic in self._topics.items()})
        return twin, twins

    @property
    def service(self) -> float:
        """From 0, for an agent that joins in a chat now and then, to 1 for one that takes up every message."""
        share = (self.tasks + 3) / (len(self.messages) + 2)
        by_share = (share - 0.4) / 0.45
        by_pace = (self.habits.is_prompt.mean - 0.4) / 0.3
        return min(1.0, max(0.0, by_share, by_pace))

    @property
    def instant(self) -> float:
        """How many seconds count as "at once" at this session's pace."""
        recent = self.messages[-30:]
        if len(recent) < 2:
            return 1.0
        return max(0.001, _PROMPT_SHARE * (recent[-1].time - recent[0].time) / (len(recent) - 1))

    def said(self, message: Event) -> Said:
        """For a message as it was logged. It need not have been heard."""
        if message not in self._said:
            self._said[message] = self._read(message)
        return self._said[message]

    def cited(self, ids: Sequence[str]) -> list[Said]:
        """Those that resolve."""
        view = self.view
        claims = [view.index.messages[message_id] for message_id in dict.fromkeys(ids) if view.resolve(message_id)]
        return [self.said(next(filter(view.known, messages))) for messages in claims]

    def hear(self, message: Event) -> None:
        said = self.said(message)
        author, addressee = said.author, said.address.opens_with
        said.number, said.tasks_before = len(self.messages), self.tasks
        said.prompted = author.addressed_at > max(author.served_at, said.number - 10)
        said.topic.update(said.terms)
        self.messages.append(said)
        self.latest[author] = said
        self.count(said.terms)
        self.names.note_speaker(author)
        if said.call is not NO_CALL:
            self.handles.note_use(said.call)
        author.count(said=1)
        author.latest = said.number
        if addressee:
            author.talks_to_agent = False
        if self.calls_agent(said):
            author.talks_to_agent = True
        said.in_talk_with_agent = author.talks_to_agent
        for person in said.address.named[:1]:
            person.addressed_at, person.was_told = said.number, said.terms

    def count(self, terms: Iterable[bytes]) -> None:
        self.texts += 1
        self.frequency.update(terms)

    def calls_agent(self, said: Said) -> float:
        """For the weights."""
        is_by_name = self.handles.recorded in said.call.handles
        return 1.0 if said.is_to_agent or is_by_name else self.names.calls_agent(said.text, said.address)

    def mentions_agent(self, said: Said) -> float:
        if said.is_to_agent:
            return SURELY
        if said.call is NO_CALL:
            return 0.0
        return self.handles.sureness(said.call, is_selective=self.tasks < _SELECTIVE * len(self.messages))

    def surely_calls_agent(self, said: Said) -> bool:
        return self.mentions_agent(said) == SURELY

    def is_only_in(self, said: Said, term: bytes) -> bool:
        """No other text so far has had this term of a message."""
        own_uses = int(said.number >= 0)  # one that has not been heard is not counted
        return self.frequency[term] <= own_uses

    def begin(self, turn_id: str | None, steps: list[Event], began: float) -> None:
        """Notes that the agent set to work on a task."""
        writer = steps[0].w
        if writer not in self._agents:
            self._agents[writer] = bare(agent_name(self.view, writer) or "")
        self.handles.recorded = self._agents[writer]
        for said in reversed(self.messages):
            if said.tasks_before < self.tasks or said.time <= self.busy_until:
                break
            said.woke = turn_id
        if turn_id and self.messages and self.messages[-1].woke == turn_id and began > self.busy_until:
            self.habits.is_woken.note(began - self.messages[-1].time < AT_ONCE_S)
        self.busy_until = max(self.busy_until, seconds_of(steps[-1]))

    def attention(self, person: Person) -> float:
        return person.attention * _FADING ** (self.tasks - person.attention_at)

    def serve(self, chances: dict[Said, float], time: float) -> None:
        """Notes that the agent did a task, for each of these messages with its chance."""
        self.tasks += 1
        self.last_task_time = time
        for said, chance in chances.items():
            author = said.author
            newly = min(chance, 1 - said.answered)
            said.answered += newly
            author.count(answered=newly)
            author.attention = self.attention(author) + chance
            author.attention_at = self.tasks
            if chance > 0.5:
                author.served_at = len(self.messages)
            self.names.note_answer(said.address, newly)
            if said.call is not NO_CALL:
                self.handles.note_answer(said.call, newly)
            for number in range(max(0, said.number - _OVERTAKEN_AT_MOST), said.number):
                self.messages[number].overtaken += newly

    def _person(self, message: Event) -> Person:
        user_id = self.view.corrected(message).user_id or ""
        if user_id not in self._people:
            spellings = People.of(self.view).spellings(user_id, message)
            person = self._people[user_id] = Person(user_id, terms_in(" ".join(spellings)))
            self.names.add(person, spellings)
        return self._people[user_id]

    def _read(self, message: Event) -> Said:
        view = self.view
        event, content = view.corrected(message), self.content(message)
        author = self._person(message)
        address = self.names.address(content.text)
        parent = view.get(content.reply_to) if content.reply_to else None
        if parent and parent.at > message.at:
            parent = None
        if parent and parent.type == MESSAGE:
            address.opens_with = self._person(parent)
            address.named = [address.opens_with]
        if address.named:
            address.named = [person for person in address.named if person is not author]
            if address.opens_with is author:
                address.opens_with = None
        topic = self._topics[("thread", content.thread) if content.thread else ("person", author.user_id)]
        said = Said(event, author, content.text, content.terms, topic, seconds_of(event), address, content.asks)
        said.thread, said.is_overheard = content.thread, content.is_overheard
        said.call = self.names.call(content.text, address)
        said.is_to_agent = parent is not None and parent.type != MESSAGE
        return said


def seconds_of(event: Event) -> float:
    return (event.ts or event.at).timestamp()


def log_seconds(seconds: float) -> float:
    return log(max(seconds, 0.0) + 0.05)
