"""The query language of the app's filters and of `find`: one table of terms, and one parser.

A `Term` says which values an event has, and how to read the value that was typed. A new term is one entry in `TERMS`.
"""

import math
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, time, tzinfo
from difflib import get_close_matches
from enum import Enum, auto
from typing import Any
from zlib import crc32

import re2
from msgspec import Struct
from msgspec.structs import replace

from hansard_tui.attribution.answers import answer_of
from hansard_tui.attribution.findings import tags_of
from hansard_tui.attribution.rules import cause_of
from hansard_tui.errors import HansardError
from hansard_tui.log.events import ACTION, ATTRIBUTED, JOIN, OUTPUT, REQUEST, RESPONSE, RESULT, Event
from hansard_tui.log.schema import FIELDS
from hansard_tui.search.arguments import as_number, as_text, values_at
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
_NAME_SIGN_TEXT = re.compile(r"(-?)([^\W\d][\w.-]*)(<=|>=|!?[=~]|[<>]|:(?=\S))(.*)", re.DOTALL)
_ARGUMENT = "arg."
_MISSPELT = 0.8  # how like a term's name an unknown one must be
_SHORT_TYPES = {"action": ACTION, "result": RESULT, "reply": OUTPUT, "output": OUTPUT, "request": REQUEST}
_TYPES = {name: name for name in FIELDS} | _SHORT_TYPES | {"response": RESPONSE}

Accepts = Callable[[Any], bool]
Labels = Mapping[str, Mapping[str, str]]  # by term, what the screen calls its values, and the value that each means


class Context(Struct):
    """What the meaning of a term depends on."""

    labels: Labels
    zone: tzinfo | None
    start: datetime  # a time of day means the first such time from here on
    is_find: bool = False  # it takes words, and looks for what a term does not take (`method=card`) as an entity


class Typed(Struct):
    """A term as it was written. After `=` the value is exact; after `:` a comma means "or", in any letter case."""

    name: str
    sign: str
    text: str

    @property
    def values(self) -> list[str]:
        return [self.text] if self.sign != ":" else self.text.split(",")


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
    bound = as_number(typed.text)
    if bound is None or not math.isfinite(bound):
        raise HansardError(f"{typed.text!r} is not a number; write it like {typed.name}<0.5")
    compare = _COMPARISONS.get(typed.sign, operator.eq)

    def accepts(value: Any) -> bool:
        number = as_number(value)
        return number is not None and compare(number, bound)

    return accepts


def _pattern(expression: str) -> Accepts:
    """RE2 takes time in proportion to the text, so nothing in a log can stall a rule."""
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    try:
        pattern = re2.compile(spellable(expression).encode(), options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        raise HansardError(f"{expression!r} is not a regular expression in RE2's syntax: {reason}") from None
    return lambda value: pattern.search(as_text(value).encode(errors="backslashreplace")) is not None


def _phrases(typed: Typed, _: Context) -> Accepts:
    phrases = [phrase_pattern(spellable(value)) for value in typed.values]
    return lambda prose: any(phrase.search(prose.casefold()) for phrase in phrases)


def _argument(path: list[str], typed: Typed, context: Context) -> Accepts:
    """It is given all of an action's arguments, decoded or as JSON."""
    if typed.sign in _COMPARISONS:
        accepts = _number(typed, context)
    elif typed.sign == "~":
        accepts = _pattern(typed.text)
    else:
        accepts = _same_value(typed, context)
    return lambda args: any(map(accepts, values_at(args, path)))


def _same_value(typed: Typed, context: Context) -> Accepts:
    is_spelled_so = _text(typed, context)
    numbers = set(map(as_number, typed.values))  # so that 32 equals 32.0
    return lambda value: is_spelled_so(as_text(value)) or (type(value) is float and value in numbers)


def _event_type(typed: Typed, _: Context) -> Accepts:
    names = typed.text.lower().split(",")
    if typed.sign == "=" and not _TYPES.keys() >= set(names):  # a log may have types of its own
        return typed.text.__eq__
    for name in names:
        if name not in _TYPES:
            raise HansardError(f"there is no type {name!r}; try action, result, reply, message, request or turn.end")
    return {_TYPES[name] for name in names}.__contains__


def _labelled(typed: Typed, context: Context) -> Accepts:
    """Each value is a name, or the start of the label that the screen gives it."""
    labels = context.labels.get(typed.name)
    if labels is None:
        return _text(typed, context)
    spellings = {_snake_case(label): name for label, name in labels.items()} | {name: name for name in labels.values()}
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


def _arguments(view: View, event: Event) -> Iterator[Any]:
    if event.type == ACTION:
        yield view.record(event).get("args")


def _texts(view: View, event: Event) -> Iterator[str]:
    """Whole, where the event's row has only their start."""
    for part in (event, *view.results(event)):
        record = view.record(part)
        yield from (as_text(record[field]) for field in ("text", "args", "output", "error") if record.get(field))


def _type(_: View, event: Event) -> Iterable[str]:
    return [event.type]


def _session(view: View, _: Event) -> Iterable[str]:
    return [view.session.sid]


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
    values: Callable[[View, Event], Iterable[Any]] | None
    needs: Needs = Needs.VERDICT
    columns: tuple[str, ...] = ()  # the fields of an `IndexRow` that hold its values, or some of them
    tagged: bool = False  # the index says where each value of those columns occurs
    tag_chars: int | None = None  # and does so by this much of a value's start
    ordered: bool = False  # it takes `<` and `>`
    reads_row: bool = False  # in a session too it needs the event's row, which is slow to make

    def tag(self, value: str) -> str:
        return _tag(f"{self.names[0]}={value.casefold().removeprefix(_HASH)[: self.tag_chars]}")


PERSON = Term(("person", "user"), _text, _people, columns=("user_id", "call_user_id"), tagged=True)
PERSON_BY_THE_RULES = Term(PERSON.names, _text, _ruled_people)
GRADE = Term(("grade",), _labelled, _grade)
OF_THE_ANSWER = (PERSON, GRADE)
MARKER = Term(("marker",), _labelled, _markers, Needs.SESSION)
TYPE = Term(("type",), _event_type, _type, Needs.ROW, ("type",))
TERMS = (
    PERSON,
    Term(("tool",), _text, _tool, Needs.ROW, ("tool",), tagged=True),
    Term(("revision", "rev"), _name_or_hash, _revision, Needs.ROW, ("rev", "rev_name"), tagged=True, tag_chars=4),
    Term(("model",), _text, _models, Needs.ROW, ("model", "model_asked"), tagged=True),
    GRADE,
    Term(("method",), _labelled, _method),
    Term(("confidence", "conf"), _number, _confidence, ordered=True),
    MARKER,
    TYPE,
    Term(("text",), _phrases, _texts, Needs.ROW, ("text", "args", "result", "prose"), reads_row=True),
    Term(("session",), _text, _session, Needs.ROW, ("sid",)),
    Term(("since", "after"), _period, _time, Needs.ROW, ("time",)),
    Term(("until", "before"), _period, _time, Needs.ROW, ("time",)),
)
ARGUMENT = Term((), _text, _arguments, Needs.ROW, ("args",))
ENTITY = Term((), _text, None, Needs.ROW, reads_row=True)  # any other name
ENTITY_OR_ARGUMENT = Term((), _text, _arguments, Needs.ROW, reads_row=True)
WORDS = Term((), _text, None, Needs.ROW, ("prose",), reads_row=True)  # no name at all
_BY_NAME = {name: term for term in TERMS for name in term.names}


ValuesOf = Callable[[Term], Iterable[Any]]  # those of one event


class Condition(Struct):
    """A term with its value."""

    term: Term
    accepts: Accepts = bool
    entities: frozenset[str] = frozenset()  # a row with one of these passes too: an entity may have any name
    tokens: list[list[str]] = []  # where it holds, the index has a token of each inner list
    excludes: bool = False

    def holds(self, view: View, event: Event) -> bool:
        return self._is_in_event(view, event) != self.excludes

    def holds_in_row(self, row: IndexRow) -> bool:
        return self._is_in_row(row) != self.excludes

    def holds_in_either(self, row: IndexRow, values_of: ValuesOf) -> bool:
        return (self._is_in_row(row) or self._is_among(values_of(self.term))) != self.excludes

    def _is_in_event(self, view: View, event: Event) -> bool:
        if self.term.values and self._is_among(self.term.values(view, event)):
            return True
        return self.term.reads_row and self._is_in_row(row_of(view, event))

    def _is_among(self, values: Iterable[Any]) -> bool:
        return any(value is not None and self.accepts(value) for value in values)

    def _is_in_row(self, row: IndexRow) -> bool:
        for column in self.term.columns:  # plain loops, since this runs for every row of every likely chunk
            value = getattr(row, column)
            if value is not None and self.accepts(value):
                return True
        return row.entities is not None and not self.entities.isdisjoint(row.entities)


def parse_term(text: str, context: Context) -> Condition:
    match = _NAME_SIGN_TEXT.fullmatch(text)
    if match is None:
        return _words(text, context)
    minus, name, sign, value = match.groups()
    condition = _named(text, name, Typed(entity_name(name), sign.removeprefix("!"), value), context)
    if condition.term is not WORDS and bool(minus) != sign.startswith("!"):
        return replace(condition, excludes=True, tokens=[])
    return condition


def _named(text: str, name: str, typed: Typed, context: Context) -> Condition:
    term = _BY_NAME.get(typed.name)
    is_argument = name.startswith(_ARGUMENT)
    names_entity = typed.sign == "=" or (typed.sign == ":" and is_id_name(typed.name))
    if term is None and typed.sign == ":" and not names_entity and not is_argument:
        for meant in get_close_matches(typed.name, _BY_NAME, 1, _MISSPELT):
            raise HansardError(f"there is no term {name!r}; did you mean {meant}:{typed.text}?")
        return _words(text, context)
    if not all(typed.values):
        raise HansardError(f"{text} needs a value")
    is_bracketed = typed.text.startswith("<") and typed.text.endswith(">")  # as a mail's Message-ID is
    if typed.sign != "~" and typed.text[0] in "<>=~" and not is_bracketed:
        raise HansardError(f"{text!r} is not a term; its sign is one of : = != < <= > >= ~ !~")
    path = [entity_name(key) for key in name.removeprefix(_ARGUMENT).split(".")]
    if is_argument or (term is None and not names_entity):
        return Condition(ARGUMENT, _argument(path, typed, context))
    if term is None:
        entity = _entity(typed)
        if context.is_find:
            return entity
        return replace(entity, term=ENTITY_OR_ARGUMENT, accepts=_argument(path, typed, context))
    try:
        return _condition(term, typed, context)
    except HansardError:
        if context.is_find and names_entity and term.read is not _period:
            return _entity(typed)
        raise


def _condition(term: Term, typed: Typed, context: Context) -> Condition:
    if typed.sign in _COMPARISONS and not term.ordered:
        raise HansardError(f"{typed.name} is not a number, and takes : or =")
    if typed.sign == "~":
        if term.read not in (_text, _name_or_hash, _phrases):
            raise HansardError(f"{typed.name} is not a text, and takes no regular expression")
        return Condition(term, _pattern(typed.text))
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


def _words(text: str, context: Context) -> Condition:
    if not context.is_find:
        names = ", ".join(term.names[0] for term in TERMS)
        raise HansardError(f"{text!r} is not a filter; write amount>100, env=prod, or KEY:VALUE with one of {names}")
    tokens = [[word[:_MAX_TOKEN_CHARS]] for word in sorted(words_in(spellable(text)))[:_MAX_TOKENS_ASKED]]
    return Condition(WORDS, _phrases(Typed("", "=", text), context), tokens=tokens)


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
        self._as_given = terms, labels
        context = Context(labels or {}, UTC, datetime.combine(datetime.now(UTC), time.min, UTC), is_find=True)
        conditions = [parse_term(term, context) for term in terms if term.strip()]
        self._on_row = [each for each in conditions if each.term.needs is Needs.ROW]
        self.on_view = [each for each in conditions if each.term.needs is not Needs.ROW]
        self.needs_session = any(each.term.needs is Needs.SESSION for each in conditions)
        required = [each.accepts for each in conditions if not each.excludes]
        periods = [Period(), *(each for each in required if isinstance(each, Period))]
        self.period = Period(max(each.since for each in periods), min(each.until for each in periods))
        self.tokens = [group for each in self._on_row for group in each.tokens]
        # A person who is named anywhere in a session may turn out to be a cause anywhere else in it.
        self.session_tokens = [group for each in self.on_view for group in each.tokens]

    def __reduce__(self) -> tuple[type["Query"], tuple[Any, ...]]:
        """Another process parses it anew."""
        return Query, self._as_given

    def accepts(self, row: IndexRow) -> bool:
        """As far as the row alone can tell."""
        if not row.findable:
            return False
        for condition in self._on_row:  # noqa: SIM110
            if not condition.holds_in_row(row):
                return False
        return True

    def confirms(self, row: IndexRow, values_of: ValuesOf) -> bool:
        """The rest, for a row that was accepted."""
        return all(each.holds_in_either(row, values_of) for each in self.on_view)
