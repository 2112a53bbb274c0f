"""The query language of the app's filters and of `find`: one table of terms, and one parser.

A `Term` says which values an event has, and how to read the value that was typed. A new term is one entry in `TERMS`.
"""

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, time, tzinfo
from difflib import get_close_matches
from enum import Enum, auto
from typing import Any
from zlib import crc32

from msgspec import Struct

from hansard_tui.attribution.answers import answer_of
from hansard_tui.attribution.findings import tags_of
from hansard_tui.attribution.rules import cause_of
from hansard_tui.errors import HansardError
from hansard_tui.log.events import ACTION, ATTRIBUTED, JOIN, Event
from hansard_tui.sessions.people import People
from hansard_tui.sessions.view import View
from hansard_tui.storage.entities import entity_name, is_id_name
from hansard_tui.storage.rows import IndexRow, row_of, spellable
from hansard_tui.storage.words import phrase_pattern, words_in
from hansard_tui.text.moments import parse_moment

MAX_TERMS = 64
_MAX_TOKEN_CHARS = 40
_MAX_TOKENS_ASKED = 8
_HASH = "sha256:"
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_NAME_SIGN_TEXT = re.compile(r"([^\W\d][\w.-]*)(<=|>=|[=<>]|:(?=\S))(.*)", re.DOTALL)

Accepts = Callable[[Any], bool]
Labels = Mapping[str, Mapping[str, str]]  # by term, its possible values and what the screen calls each


class Context(Struct):
    """What the meaning of a term depends on."""

    labels: Labels
    zone: tzinfo | None
    start: datetime  # a time of day means the first such time from here on


class Typed(Struct):
    """A term as it was written. After `=` the value is exact; after `:` a comma means "or", in any letter case."""

    name: str
    sign: str
    text: str

    @property
    def values(self) -> list[str]:
        return [self.text] if self.sign == "=" else self.text.split(",")


class Period(Struct):
    since: datetime = datetime.min.replace(tzinfo=UTC)
    until: datetime = datetime.max.replace(tzinfo=UTC)

    def __call__(self, moment: datetime) -> bool:
        return self.since <= moment < self.until


# Reading a typed value


def _text(typed: Typed, _: Context) -> Accepts:
    wanted = {*typed.values, *map(spellable, typed.values)}  # as a session holds it, and as the index does
    if typed.sign == "=":
        return wanted.__contains__
    folded = {value.casefold() for value in wanted}
    return lambda value: value.casefold() in folded


def _name_or_hash(typed: Typed, context: Context) -> Accepts:
    is_named = _text(typed, context)
    starts = tuple(_HASH + value.removeprefix(_HASH) for value in typed.values if value)
    return lambda value: is_named(value) or value.startswith(starts)


def _number(typed: Typed, _: Context) -> Accepts:
    try:
        bound = float(typed.text)
    except ValueError:
        raise HansardError(f"{typed.text!r} is not a {typed.name}; write it like {typed.name}<0.5") from None
    compare = _COMPARISONS.get(typed.sign, operator.eq)
    return lambda value: compare(value, bound)


def _labelled(typed: Typed, context: Context) -> Accepts:
    """Each value is a name, or the start of the label that the screen gives it."""
    labels = context.labels.get(typed.name)
    if labels is None:
        return _text(typed, context)
    spellings = {_snake_case(label): name for name, label in labels.items()} | {name: name for name in labels}
    wanted = set()
    for value in map(_snake_case, typed.text.lower().split(",")):
        fitting = {name for spelling, name in spellings.items() if value and spelling.startswith(value)}
        if value not in spellings and len(fitting) != 1:
            likely = sorted(fitting) or get_close_matches(value, spellings, 3, 0.4)
            advice = f"; try {' or '.join(likely)}" if likely else ""
            raise HansardError(f"there is no {typed.name} {value!r}{advice}")
        wanted.add(spellings.get(value) or fitting.pop())
    return wanted.__contains__


def _snake_case(label: str) -> str:
    return label.replace(" ", "_").replace("-", "_")


def _period(typed: Typed, context: Context) -> Accepts:
    return Period(**{typed.name: parse_moment(typed.text, zone=context.zone, after=context.start)})


# The values that an event has


def _people(view: View, event: Event) -> Iterator[str | None]:
    """By id, and by display name."""
    people = answer_of(view, event).people if event.type in ATTRIBUTED else [view.corrected(event).user_id]
    for user_id in filter(None, people):
        yield user_id
        yield People.of(view).display_name(user_id)


def _ruled_people(view: View, event: Event) -> Iterable[str | None]:
    if event.type in ATTRIBUTED:
        return cause_of(view, event).people
    return [view.corrected(event).user_id]


def _grade(view: View, event: Event) -> Iterator[str]:
    if event.type in ATTRIBUTED:
        yield answer_of(view, event).grade


def _tool(view: View, event: Event) -> Iterator[str | None]:
    if event.type == ACTION:
        yield view.corrected(event).name


def _revision(view: View, event: Event) -> Iterator[str | None]:
    call = view.call_of(event)
    if call and call.rev:
        yield call.rev
        if isinstance(name := call.record().get("rev_name"), str):
            yield name


def _models(view: View, event: Event) -> Iterator[str | None]:
    if call := view.call_of(event):
        yield call.model
        if response := view.response(call):
            yield response.model


def _method(view: View, event: Event) -> Iterator[str]:
    if event.type in ATTRIBUTED:
        yield cause_of(view, event).method


def _confidence(view: View, event: Event) -> Iterator[float]:
    if event.type in ATTRIBUTED:
        yield cause_of(view, event).confidence


def _markers(view: View, event: Event) -> Iterator[str]:
    for part in (event, *view.results(event)):
        yield from tags_of(view, part)


def _time(_: View, event: Event) -> Iterable[datetime]:
    return [event.at]


class Needs(Enum):
    """What `find` must have in hand to decide a term."""

    ROW = auto()  # the event's row in the index
    VERDICT = auto()  # a view, for which a cold session's rows will do
    SESSION = auto()  # the session itself, with its recorded requests


class Term(Struct):
    names: tuple[str, ...]  # the first is its own; the others are accepted too
    read: Callable[[Typed, Context], Accepts]
    values: Callable[[View, Event], Iterable[Any]] | None  # None if it is decided on the event's row everywhere
    needs: Needs = Needs.VERDICT
    columns: tuple[str, ...] = ()  # the fields of an `IndexRow` that hold its values, or some of them
    tagged: bool = False  # the index says where each value of those columns occurs
    tag_chars: int | None = None  # and does so by this much of a value's start
    ordered: bool = False  # it takes `<` and `>`

    def tag(self, value: str) -> str:
        return _tag(f"{self.names[0]}={value.casefold().removeprefix(_HASH)[: self.tag_chars]}")


PERSON = Term(("person", "user"), _text, _people, columns=("user_id", "call_user_id"), tagged=True)
PERSON_BY_THE_RULES = Term(PERSON.names, _text, _ruled_people)
TERMS = (
    PERSON,
    Term(("tool",), _text, _tool, Needs.ROW, ("tool",), tagged=True),
    Term(("revision", "rev"), _name_or_hash, _revision, Needs.ROW, ("rev", "rev_name"), tagged=True, tag_chars=4),
    Term(("model",), _text, _models, Needs.ROW, ("model", "model_asked"), tagged=True),
    Term(("grade",), _labelled, _grade),
    Term(("method",), _labelled, _method),
    Term(("confidence", "conf"), _number, _confidence, ordered=True),
    Term(("marker",), _labelled, _markers, Needs.SESSION),
    Term(("since", "after"), _period, _time, Needs.ROW, ("time",)),
    Term(("until", "before"), _period, _time, Needs.ROW, ("time",)),
)
ENTITY = Term((), _text, None, Needs.ROW)  # any other name
WORDS = Term((), _text, None, Needs.ROW, ("prose",))  # no name at all
_BY_NAME = {name: term for term in TERMS for name in term.names}


class Condition(Struct):
    """A term with its value."""

    term: Term
    accepts: Accepts = bool
    entities: frozenset[str] = frozenset()  # a row with one of these passes too: an entity may have any name
    tokens: list[list[str]] = []  # where it holds, the index has a token of each inner list

    def holds(self, view: View, event: Event) -> bool:
        if self.term.values is None:
            return self.holds_in_row(row_of(view, event))
        return any(value is not None and self.accepts(value) for value in self.term.values(view, event))

    def holds_in_row(self, row: IndexRow) -> bool:
        for column in self.term.columns:  # plain loops, since this runs for every row of every likely chunk
            value = getattr(row, column)
            if value is not None and self.accepts(value):
                return True
        return row.entities is not None and not self.entities.isdisjoint(row.entities)


def parse_term(text: str, context: Context, *, or_entity: bool = False) -> Condition:
    """With `or_entity`, a value that a term does not take, as in `method=card`, is looked for as an entity."""
    match = _NAME_SIGN_TEXT.fullmatch(text)
    if match is None:
        return _words(text)
    typed = Typed(entity_name(match[1]), match[2], match[3])
    term = _BY_NAME.get(typed.name)
    names_entity = typed.sign == "=" or (typed.sign == ":" and is_id_name(typed.name))
    if term is None and not names_entity:
        return _words(text)
    if not typed.text:
        raise HansardError(f"{text} needs a value")
    if term is None:
        return _entity(typed)
    try:
        return _condition(term, typed, context)
    except HansardError:
        if or_entity and names_entity and not term.columns:
            return _entity(typed)
        raise


def _condition(term: Term, typed: Typed, context: Context) -> Condition:
    if typed.sign in _COMPARISONS and not term.ordered:
        raise HansardError(f"{typed.name} is not a number, and takes : or =")
    accepts = term.read(Typed(term.names[0], typed.sign, typed.text), context)
    if isinstance(accepts, Period) or typed.sign in _COMPARISONS:
        return Condition(term, accepts)
    values = list(map(spellable, typed.values))
    entities = frozenset(f"{name}={value}" for name in term.names for value in values)
    is_tagged = term.tagged and all(len(value.removeprefix(_HASH)) >= (term.tag_chars or 0) for value in values)
    tokens = [[*map(term.tag, values), *map(_tag, entities)]] if is_tagged else []
    return Condition(term, accepts, entities, tokens)


def _entity(typed: Typed) -> Condition:
    entities = frozenset(f"{typed.name}={spellable(value)}" for value in typed.values)
    return Condition(ENTITY, entities=entities, tokens=[list(map(_tag, entities))])


def _words(text: str) -> Condition:
    text = spellable(text)
    phrase = phrase_pattern(text)
    tokens = [[word[:_MAX_TOKEN_CHARS]] for word in sorted(words_in(text))[:_MAX_TOKENS_ASKED]]
    return Condition(WORDS, lambda prose: bool(phrase.search(prose.casefold())), tokens=tokens)


def _tag(pair: str) -> str:
    return f"_{crc32(pair.encode()):x}"


def tokens_of(rows: Sequence[IndexRow]) -> str:
    """What the full-text table holds for some rows."""
    findable = [row for row in rows if row.findable]
    tags = set(map(_tag, {pair for row in findable for pair in row.entities or ()}))
    for term in TERMS:
        if term.tagged:
            values = {value for column in term.columns for value in set(map(operator.attrgetter(column), rows))}
            tags.update(map(term.tag, values - {None}))
    tags.update(PERSON.tag(row.text) for row in rows if row.type == JOIN and row.text)
    words = words_in(" ".join([row.prose for row in findable]))
    return " ".join([*tags, *[word[:_MAX_TOKEN_CHARS] for word in words]])


class Query:
    """The terms of a `find`, which all have to hold. Its tokens and period only narrow where to look."""

    def __init__(self, terms: Sequence[str], labels: Labels | None = None) -> None:
        if not any(term.strip() for term in terms):
            raise HansardError("say what to look for, such as customer_id=41822, user=amara or a word")
        if len(terms) > MAX_TERMS:
            raise HansardError(f"a search takes at most {MAX_TERMS} terms")
        context = Context(labels or {}, UTC, start=datetime.combine(datetime.now(UTC), time.min, UTC))
        conditions = [parse_term(term, context, or_entity=True) for term in terms if term.strip()]
        self._on_row = [each for each in conditions if each.term.needs is Needs.ROW]
        self.on_view = [each for each in conditions if each.term.needs is not Needs.ROW]
        self.needs_session = any(each.term.needs is Needs.SESSION for each in conditions)
        periods = [Period(), *(each.accepts for each in conditions if isinstance(each.accepts, Period))]
        self.period = Period(max(each.since for each in periods), min(each.until for each in periods))
        self.tokens = [group for each in self._on_row for group in each.tokens]
        # A person who is named anywhere in a session may turn out to be a cause anywhere else in it.
        self.session_tokens = [group for each in self.on_view for group in each.tokens]

    def accepts(self, row: IndexRow) -> bool:
        """As far as the row alone can tell."""
        if not row.findable:
            return False
        for condition in self._on_row:  # noqa: SIM110
            if not condition.holds_in_row(row):
                return False
        return True

    def confirms(self, row: IndexRow, view: View, event: Event) -> bool:
        """The rest, for a row that was accepted."""
        return all(each.holds_in_row(row) or each.holds(view, event) for each in self.on_view)
