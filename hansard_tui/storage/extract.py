"""Turns a session into index rows. A decision's row gathers what its results, call, turn and messages say."""

from contextlib import suppress
from typing import Any, cast

from hansard_tui.errors import ObjectError
from hansard_tui.log.decode import dumps, loads
from hansard_tui.log.events import (
    ACTION,
    ATTRIBUTED,
    DAWN,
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
from hansard_tui.log.folder import FolderLog
from hansard_tui.sessions.session import Session
from hansard_tui.storage.entities import declared, decoded, found_in
from hansard_tui.storage.rows import DISPUTED, IndexRow, storable
from hansard_tui.storage.words import unescaped, words_in

MAX_FIELD_CHARS = 16_000
_WITH_PAYLOAD = frozenset({ACTION, OUTPUT, RESULT, MESSAGE, NOTE, TURN_START, REQUEST})


def rows_of(session: Session) -> list[IndexRow]:
    """One for each event of a session that has been read, in session order."""
    return storable(_Extractor(session).rows())


def all_readable(session: Session) -> bool:
    """Whether no line of a session was left out."""
    log = session.log
    if not isinstance(log, FolderLog):
        return not any(problem.kind == "damaged_line" for problem in log.problems(settled=False))
    whole = {segment.name for segment in log.segments if not segment.lost_lines and not segment.error}
    damaged = (problem for problem in log.problems(settled=False) if problem.kind == "damaged_line")
    return all(problem.file in whole for problem in damaged)


def _kept(row: IndexRow, text: str) -> str:
    """A long text is cut, and each of its words is kept once, so that none becomes unfindable."""
    if len(text) <= MAX_FIELD_CHARS:
        return text
    row.more_words = "|".join(sorted(words_in(f"{row.more_words or ''} {unescaped(text)}")))
    return text[:MAX_FIELD_CHARS]


def _add_entities(row: IndexRow, pairs: list[str] | None) -> None:
    if pairs:
        row.entities = sorted({*pairs, *row.entities} if row.entities else set(pairs))


def _text(value: Any) -> str | None:
    return value if isinstance(value, str) else None


class _Extractor:
    def __init__(self, session: Session) -> None:
        self._view = session.view()
        self._rows: dict[Event, IndexRow] = {}
        self._outcomes: dict[str, list[tuple[IndexRow, Any]]] = {}  # by action id
        self._declared: dict[str, list[str]] = {}  # by the id of a message or turn

    def rows(self) -> list[IndexRow]:
        view, sid = self._view, self._view.session.sid
        corrected = view.index.corrections
        for position, logged in enumerate(view.session.events):
            event = view.corrected(logged) if logged.id in corrected else logged
            row = self._rows[logged] = IndexRow(
                sid, position, event.id, event.type, event.ts, None if event.at == DAWN else event.at, event.w,
                event.turn_id, event.user_id, event.name, event.status,
                None if event.causes is None else list(event.causes), event.target,
            )  # fmt: skip
            if event.type in _WITH_PAYLOAD:
                self._read(row, view.record(logged) if logged.id in corrected else logged.origin.record(logged))
        self._link()
        return list(self._rows.values())

    def _read(self, row: IndexRow, record: Record) -> None:
        if row.type == RESULT:
            self._outcomes.setdefault(row.target or "", []).append((row, self._outcome(record)))
            return
        if entities := record.get("entities"):
            _add_entities(row, declared(entities))
            if row.entities and row.type in (MESSAGE, TURN_START):
                key = (row.type == TURN_START and row.turn_id) or row.id
                self._declared.setdefault(key, []).extend(row.entities)
        row.findable = row.type != TURN_START or bool(row.entities)
        if row.type == ACTION:
            if (args := record.get("args")) is not None:
                row.args = _kept(row, dumps(args).decode())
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
            with suppress(ObjectError, ValueError):  # the preview is then all that there is
                output = loads(self._view.log.object(ref))
        if error is None or output is None:
            return decoded(error if output is None else output)
        return {"error": decoded(error), "output": decoded(output)}

    def _output_corrected(self, record: Record) -> bool:
        event = self._view.get(record["id"])
        return event is not None and any(fix.field == "output" for fix in self._view.corrections(event))

    def _link(self) -> None:
        view, rows = self._view, self._rows
        for call in view.calls():
            if response := view.response(call):
                rows[call].model = cast(Call, view.corrected(response)).model or rows[call].model
                rows[call].result_status = rows[response].status
        for message in view.of_type(MESSAGE):
            if view.resolve(message.id) is None:
                rows[message].status = DISPUTED
        claimed = set()
        for event, row in rows.items():
            if row.type in ATTRIBUTED:
                if outcomes := self._outcomes.get(row.id):
                    claimed.add(row.id)
                    self._add_outcomes(row, outcomes)
                if self._declared:
                    self._add_turn(row)
                if view.index.of_type(REQUEST) and (source := view.call_of(event)):
                    self._add_call(row, rows[source])
        for call in view.calls():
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
        turn = start and self._rows[start]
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
