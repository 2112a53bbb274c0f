"""One session's rows in the index, unpacked only where they are needed, and read as a log where it cannot be opened."""

from array import array
from collections.abc import Sequence

from hansard_tui.errors import ObjectError
from hansard_tui.log.base import Abilities
from hansard_tui.log.events import (
    ACTION,
    ATTRIBUTED,
    CORRECTION,
    DAWN,
    JOIN,
    NOTE,
    REQUEST,
    RESPONSE,
    RESULT,
    Call,
    Event,
    Record,
)
from hansard_tui.log.memory import PreparedLog
from hansard_tui.search.chunks import JOINS, causes_of, hashes, links_of, names_of, place_of, spoken_by, unpacked
from hansard_tui.search.index import SearchIndex
from hansard_tui.storage.rows import DISPUTED, IndexRow, stored_value

MOST_SHARE = 0.1  # of a session; past this, taking all of it is quicker than picking
_MOST_HOPS = 16


def needs_of(rows: Sequence[IndexRow]) -> set[str]:
    """The links that lead to what these rows depend on."""
    return names_of(rows) | causes_of(rows)


class IndexedSession:
    """Good for as long as the transaction that it was made in."""

    def __init__(self, index: SearchIndex, name: str) -> None:
        self._index = index
        self.name = name
        self._links = [array("I", links) for links in index.links(name)]
        self._rows: dict[int, list[IndexRow]] = {}
        self._offsets: dict[int, Sequence[int]] = {}
        self.chunk_count = len(self._links)

    def rows(self, number: int) -> list[IndexRow]:
        if number not in self._rows:
            rows, offsets = self._index.chunk(self.name, number)
            self._rows[number] = unpacked(rows)
            self._offsets[number] = array("q", offsets)
        return self._rows[number]

    def all_rows(self) -> list[IndexRow]:
        return [row for number in range(self.chunk_count) for row in self.rows(number)]

    def offset(self, row: IndexRow) -> int:
        """Where the line of one of `rows` starts."""
        number, place = place_of(row)
        return self._offsets[number][place]

    def judgements(self, basis: str, hits: list[IndexRow]) -> list[bytes]:
        """Those remembered on this basis, for the chunks of these hits."""
        numbers = {place_of(row)[0] for row in hits}
        return [*filter(None, (self._index.judgements(self.name, number, basis) for number in numbers))]

    def joins(self) -> list[IndexRow]:
        """The rows that give somebody a display name."""
        [hashed] = hashes({JOINS})
        likely = (self.rows(number) for number, links in enumerate(self._links) if not links or hashed in links)
        return [row for rows in likely for row in rows if row.type == JOIN and row.text]

    def bearing_on(self, hits: list[IndexRow]) -> list[IndexRow] | None:
        """All that the answers for a few hits in a large session rest on. None if it takes the session to tell."""
        if len(hits) >= self.chunk_count or any(row.type in ATTRIBUTED and not row.causes for row in hits):
            return None
        joins = self.joins()
        # A display name is shown with its bearer's id if it is also the id of somebody else.
        namesakes = {spoken_by(row.text.strip()) for row in joins if row.text and row.text.strip() != row.user_id}
        rows = self.linked(needs_of([*hits, *joins]) | namesakes)
        if rows is None or any(row.type == CORRECTION for row in rows):  # an answer says who made one
            return None
        return rows

    def linked(self, asked: set[str]) -> list[IndexRow] | None:
        """The rows that have one of these links, and all that those need. `asked` grows to match.

        None if they are too many, or the session's links were not kept.
        """
        if not all(self._links):
            return None
        found: dict[int, IndexRow] = {}
        wanted = set(asked)
        most = MOST_SHARE * self.chunk_count * len(self.rows(0))
        for _ in range(_MOST_HOPS):
            hashed = hashes(wanted)
            likely = (self.rows(number) for number, links in enumerate(self._links) if not hashed.isdisjoint(links))
            hits = [row for rows in likely for row in rows if not wanted.isdisjoint(links_of(row))]
            found |= {row.position: row for row in hits}
            if len(found) > most:
                break
            wanted = needs_of(hits) - asked
            if not wanted:
                return [found[position] for position in sorted(found)]
            asked |= wanted
        return None


class RowLog(PreparedLog):
    """Rows of one session, in order. Corrections are applied already, and there are no request bodies."""

    format = "index"
    abilities = Abilities(bodies=False, whole_requests=False)

    def __init__(self, rows: Sequence[IndexRow]) -> None:
        self._origin = _RowOrigin(rows)
        super().__init__(list(map(self._event, rows)))
        self.sid = rows[0].sid
        self.disputed_ids = {row.id for row in rows if row.status == DISPUTED}

    def _event(self, row: IndexRow) -> Event:
        kind = NOTE if row.type == CORRECTION else row.type
        envelope = kind, row.id, row.ts, row.placed_at or DAWN, row.writer, row.position, self._origin, row.position
        links = row.turn_id, row.user_id, row.tool, row.status, row.causes, row.target
        if kind in (REQUEST, RESPONSE):
            return Call(*envelope, *links, row.model_asked, row.rev)
        return Event(*envelope, *links)

    def object(self, ref: str) -> bytes:
        raise ObjectError("the index holds no objects")


class _RowOrigin:
    name = "the index"

    def __init__(self, rows: Sequence[IndexRow]) -> None:
        self._rows = {row.position: row for row in rows}
        self._results = {row.id: row.result for row in rows if row.result}  # a result is kept on its action's row

    def record(self, event: Event) -> Record:
        row = self._rows[event.line]
        record: Record = {"id": row.id, "type": event.type, "turn_id": row.turn_id, "user_id": row.user_id}
        if row.type == ACTION:
            return record | {"name": row.tool, "args": stored_value(row.args), "caused_by": row.causes}
        if row.type == RESULT:
            output = stored_value(row.result or self._results.get(row.target or ""))
            return record | {"action_id": row.target, "status": row.status, "output": output}
        if row.type == REQUEST:
            return record | {"model": row.model_asked, "rev": row.rev, "rev_name": row.rev_name}
        if row.type == JOIN:
            return record | {"display_name": row.text}
        return record | {"text": row.text or ""}
