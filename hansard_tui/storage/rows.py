"""What the index keeps of an event: facts from the log, with corrections applied, and never a verdict.

A decision's row gathers what its results, call, turn and messages say.
"""

import re
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any, cast

import msgspec
from msgspec import Struct

from hansard_tui.errors import ObjectError
from hansard_tui.log.decode import dumps, loads
from hansard_tui.log.events import (
    ACTION,
    ATTRIBUTED,
    DAWN,
    JOIN,
    MESSAGE,
    NOTE,
    OUTPUT,
    REQUEST,
    RESULT,
    TURN_START,
    Call,
    Event,
    Record,
)
from hansard_tui.sessions.session import Session
from hansard_tui.sessions.view import View
from hansard_tui.storage.entities import declared, found_in, nested_json
from hansard_tui.storage.words import unescaped, words_in

DISPUTED = "disputed"  # the status of a message whose id a different message also claims
MAX_FIELD_CHARS = 16_000
_CHECKED_AT_ONCE = 1024
_MOST_JSON_IN_JSON = 2  # each level may double its backslashes
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_WITH_PAYLOAD = frozenset({ACTION, OUTPUT, RESULT, MESSAGE, NOTE, TURN_START, REQUEST, JOIN})


class IndexRow(Struct, array_like=True, gc=False):
    """Every event has one. Its fields are the columns of the Parquet files; docs/archive.md describes each."""

    sid: str
    position: int
    id: str
    type: str
    ts: datetime | None
    placed_at: datetime | None
    writer: str
    turn_id: str | None
    user_id: str | None
    tool: str | None
    status: str | None
    causes: list[str] | None
    target: str | None
    findable: bool = False
    entities: list[str] | None = None
    text: str | None = None
    args: str | None = None
    result_status: str | None = None
    result: str | None = None
    more_words: str | None = None
    rev: str | None = None
    rev_name: str | None = None
    model: str | None = None
    model_asked: str | None = None
    call_user_id: str | None = None

    @property
    def time(self) -> datetime:
        return self.ts or self.placed_at or DAWN

    @property
    def prose(self) -> str:
        """All that a search for words looks through. The bars keep a phrase from running across two fields."""
        fields = (self.text, self.tool, unescaped(self.args or ""), unescaped(self.result or ""), self.more_words)
        return " | ".join([*filter(None, fields), *(self.entities or ())])


def spellable(text: str) -> str:
    """Lone surrogates as escapes, since neither SQLite nor Parquet can hold them."""
    return text.encode(errors="backslashreplace").decode()


def storable(rows: list[IndexRow]) -> list[IndexRow]:
    try:
        for start in range(0, len(rows), _CHECKED_AT_ONCE):
            msgspec.msgpack.encode(rows[start : start + _CHECKED_AT_ONCE])
    except UnicodeEncodeError:
        return [IndexRow(*map(_storable, msgspec.structs.astuple(row))) for row in rows]
    return rows


def _storable(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(spellable, value))
    return spellable(value) if isinstance(value, str) else value


def stored_value(json_text: str | None) -> Any:
    """A row's arguments or result. A value that was cut short is no longer JSON, and is given as text."""
    try:
        return None if json_text is None else loads(json_text.encode())
    except ValueError:
        return json_text


class SessionRows(Struct):
    """All that an index keeps of a session."""

    rows: list[IndexRow]
    sound: bool  # whether no line or large result was left out
    chain_broken: bool | None  # None if it was archived without that being checked


def session_rows(session: Session) -> SessionRows:
    from hansard_tui.integrity.checks import BROKEN, Integrity  # a search that is up to date does not load it

    chain_broken = Integrity(session, with_objects=False).finish().state == BROKEN
    extractor = _Extractor(session.view(), session.events)
    rows = storable(extractor.rows())
    return SessionRows(rows, all_readable(session) and not extractor.lost_a_result, chain_broken)


def rows_of(session: Session) -> list[IndexRow]:
    """One for each event of a session that has been read, in session order."""
    return storable(_Extractor(session.view(), session.events).rows())


def row_of(view: View, event: Event) -> IndexRow:
    """One event's row, from the few events that it depends on. Its `position` and `findable` mean nothing."""
    start, call = view.start_of(event), view.call_of(event)
    cited = [view.get(id_) for each in (event, start) if each for id_ in view.corrected(each).causes or ()]
    related = [event, *view.results(event), start, call, call and view.response(call), *cited]
    return storable(_Extractor(view, dict.fromkeys(filter(None, related))).rows()[:1])[0]


def all_readable(session: Session) -> bool:
    """Whether no line of a session was left out."""
    log = session.log
    whole = {segment.name for segment in log.segments if not segment.lost_lines and not segment.error}
    # What is cut short in another tool's log may be a whole document, or the rest of a compressed file.
    problems = log.problems(settled=not log.abilities.segment_files)
    return all(problem.file in whole for problem in problems if problem.kind == "damaged_line")


def _start(text: str) -> str:
    return text[:MAX_FIELD_CHARS]


def _with_texts_cut(json_text: str, levels: int = _MOST_JSON_IN_JSON) -> str:
    """Still JSON, so that a long argument hides none of the others from a search."""

    def cut(string: re.Match[str]) -> str:
        if len(string[0]) <= MAX_FIELD_CHARS:
            return string[0]
        text = loads(string[0].encode(errors="surrogatepass"))
        if levels and nested_json(text) is not text:
            text = _with_texts_cut(text, levels - 1)
        elif len(text) > MAX_FIELD_CHARS:
            text = _start(text) + "…"
        return dumps(text).decode()

    return _JSON_STRING.sub(cut, json_text)


def _kept(row: IndexRow, text: str, cut: Callable[[str], str] = _start) -> str:
    """A long text is cut, and each of its words is kept once, so that none becomes unfindable."""
    if len(text) <= MAX_FIELD_CHARS:
        return text
    row.more_words = "|".join(sorted(words_in(f"{row.more_words or ''} {unescaped(text)}")))
    return cut(text)


def _add_entities(row: IndexRow, pairs: list[str] | None) -> None:
    if pairs:
        row.entities = sorted({*pairs, *row.entities} if row.entities else set(pairs))


def _text(value: Any) -> str | None:
    return value if isinstance(value, str) else None


class _Extractor:
    def __init__(self, view: View, events: Iterable[Event]) -> None:
        self._view = view
        self._events = events
        self.lost_a_result = False
        self._rows: dict[Event, IndexRow] = {}
        self._outcomes: dict[str, list[tuple[IndexRow, Any]]] = {}  # by action id
        self._declared: dict[str, list[str]] = {}  # by the id of a message or turn

    def rows(self) -> list[IndexRow]:
        view = self._view
        sid = view.session.sid
        for position, logged in enumerate(self._events):
            is_corrected = logged.id in view.corrected_ids
            event = view.corrected(logged) if is_corrected else logged
            placed_at = None if event.at == DAWN else event.at
            causes = None if event.causes is None else list(event.causes)
            row = self._rows[logged] = IndexRow(
                sid,
                position,
                event.id,
                event.type,
                event.ts,
                placed_at,
                event.w,
                event.turn_id,
                event.user_id,
                event.name,
                event.status,
                causes,
                event.target,
            )
            if event.type in _WITH_PAYLOAD:
                self._read(row, view.record(logged) if is_corrected else logged.origin.record(logged))
        self._link()
        return list(self._rows.values())

    def _read(self, row: IndexRow, record: Record) -> None:
        if row.type == RESULT:
            self._outcomes.setdefault(row.target or "", []).append((row, self._outcome(record)))
            return
        if row.type == JOIN:
            row.text = _text(record.get("display_name"))
            return
        if entities := record.get("entities"):
            _add_entities(row, declared(entities))
            if row.entities and row.type in (MESSAGE, TURN_START):
                key = (row.type == TURN_START and row.turn_id) or row.id
                self._declared.setdefault(key, []).extend(row.entities)
        row.findable = row.type != TURN_START or bool(row.entities)
        if row.type == ACTION:
            if (args := record.get("args")) is not None:
                row.args = _kept(row, dumps(args).decode(), _with_texts_cut)
                _add_entities(row, found_in(args))
        elif row.type == REQUEST:
            row.rev, row.rev_name = _text(record.get("rev")), _text(record.get("rev_name"))
            row.model = row.model_asked = _text(record.get("model"))
            row.call_user_id = row.user_id
        elif text := _text(record.get("text")):
            row.text = _kept(row, text)

    def _outcome(self, record: Record) -> Any:
        output, error = record.get("output"), record.get("error")
        if isinstance(ref := record.get("output_ref"), str) and not self._output_corrected(record):
            try:
                output = loads(self._view.log.object(ref))
            except (ObjectError, ValueError):  # the preview is then all that there is
                self.lost_a_result = True
        if error is None or output is None:
            return nested_json(error if output is None else output)
        return {"error": nested_json(error), "output": nested_json(output)}

    def _output_corrected(self, record: Record) -> bool:
        event = self._view.get(record["id"])
        return event is not None and any(fix.field == "output" for fix in self._view.corrections(event))

    def _link(self) -> None:
        view, rows = self._view, self._rows
        calls = [event for event in rows if event.type == REQUEST]
        for call in calls:
            if response := view.response(call):
                rows[call].model = cast(Call, view.corrected(response)).model or rows[call].model
                rows[call].result_status = rows[response].status
        claimed = set()
        for event, row in rows.items():
            if row.type == MESSAGE and view.resolve(row.id) is None:
                row.status = DISPUTED
            elif row.type in ATTRIBUTED:
                if outcomes := self._outcomes.get(row.id):
                    claimed.add(row.id)
                    self._add_outcomes(row, outcomes)
                if self._declared:
                    self._add_turn(row)
                if calls and (source := view.call_of(event)):
                    self._add_call(row, rows[source])
        for call in calls:
            if self._declared and rows[call].findable:
                self._add_turn(rows[call])
        for action_id in self._outcomes.keys() - claimed:
            for row, outcome in self._outcomes[action_id]:
                row.findable = True
                self._add_outcomes(row, [(row, outcome)])

    def _add_outcomes(self, row: IndexRow, outcomes: list[tuple[IndexRow, Any]]) -> None:
        row.result_status = outcomes[-1][0].status
        result = outcomes[0][1] if len(outcomes) == 1 else [outcome for _, outcome in outcomes]
        if result is not None:
            row.result = _kept(row, dumps(result).decode())
            if type(result) is not str:
                _add_entities(row, found_in(result))

    def _add_turn(self, row: IndexRow) -> None:
        """What its turn declares, and the messages that the log itself ties to it. Nothing inferred."""
        start = self._view.turn_start(row.turn_id)
        turn = start and self._rows.get(start)
        cited = row.causes if row.causes is not None else turn and turn.causes
        for key in (row.turn_id or "", *(cited or ())):
            _add_entities(row, self._declared.get(key))
        if turn:
            turn.findable = False

    def _add_call(self, row: IndexRow, call: IndexRow) -> None:
        """The decision now stands for its call, which is listed itself only if it led to none."""
        row.rev, row.rev_name, row.call_user_id = call.rev, call.rev_name, call.call_user_id
        row.model, row.model_asked = call.model, call.model_asked
        _add_entities(row, call.entities)
        call.findable = False
