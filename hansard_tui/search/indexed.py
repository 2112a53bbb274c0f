"""One session's rows in the index, unpacked only where they are needed."""

from array import array
from collections.abc import Sequence
from itertools import chain

from hansard_tui.attribution import verdict
from hansard_tui.attribution.verdict import Cause
from hansard_tui.search.chunks import causes_of, hashes, links_of, names_of, place_of, unpacked, unpacked_for_rules
from hansard_tui.search.index import SearchIndex
from hansard_tui.storage.rows import IndexRow, RuleRow, judge_of

MOST_SHARE = 0.1  # of a session; past this, taking all of it is quicker than picking
_MOST_HOPS = 16
_DECLARED = {verdict.EXPLICIT, verdict.RECORDED_NO_CAUSE, verdict.TURN_CONTEXT, verdict.RECORDED_EMPTY_CONTEXT}


def needs_of(rows: Sequence[IndexRow]) -> set[str]:
    """The links that lead to what these rows depend on."""
    return names_of(rows) | causes_of(rows)


class IndexedSession:
    """Good for as long as the transaction that it was made in."""

    def __init__(self, index: SearchIndex, name: str) -> None:
        self._index, self._name = index, name
        self._links = [array("I", links) for links in index.links(name)]
        self._chunks: dict[int, tuple[list[IndexRow], Sequence[int]]] = {}
        self.chunk_count = len(self._links)

    def rows(self, number: int) -> list[IndexRow]:
        return self._chunk(number)[0]

    def offset(self, row: IndexRow) -> int:
        number, place = place_of(row)
        return self._chunk(number)[1][place]

    def linked(self, asked: set[str]) -> list[IndexRow] | None:
        """The rows that have one of these links, and all that those need. `asked` grows to match.

        None if they are too many, or the session's links were not kept.
        """
        if not all(self._links):
            return None
        found: dict[int, IndexRow] = {}
        wanted, most = set(asked), MOST_SHARE * self.chunk_count * len(self.rows(0))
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

    def causes(self, rows: list[IndexRow]) -> list[Cause | None]:
        """A cause that the log declares needs only the linked rows. One that is inferred needs them all."""
        if len(rows) < self.chunk_count and (linked := self.linked(needs_of(rows))):
            causes = list(map(judge_of(linked), rows))
            if all(cause is None or cause.method in _DECLARED for cause in causes):
                return causes
        return list(map(judge_of(chain.from_iterable(map(self._rule_rows, range(self.chunk_count)))), rows))

    def _rule_rows(self, number: int) -> Sequence[RuleRow]:
        if number in self._chunks:
            return self.rows(number)
        return unpacked_for_rules(self._index.chunk(self._name, number)[0])

    def _chunk(self, number: int) -> tuple[list[IndexRow], Sequence[int]]:
        if number not in self._chunks:
            rows, offsets = self._index.chunk(self._name, number)
            self._chunks[number] = unpacked(rows), array("q", offsets)
        return self._chunks[number]
