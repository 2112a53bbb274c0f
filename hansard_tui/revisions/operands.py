"""Finds what the words of `diff A B` name, across sessions: a revision by hash or name, or a call by id."""

from collections.abc import Iterable

from hansard_tui.errors import HansardError
from hansard_tui.log.events import ACTION, OUTPUT, REQUEST, RESPONSE, RESULT, Event
from hansard_tui.revisions.compare import Side
from hansard_tui.revisions.sides import call_side, revision_side
from hansard_tui.revisions.usage import revision_of
from hansard_tui.revisions.uses import RevisionUse, merged, revisions
from hansard_tui.sessions.session import Session
from hansard_tui.sessions.view import View

_FROM_CALLS = (REQUEST, RESPONSE, ACTION, OUTPUT, RESULT)
_LISTED = 3


class Operand:
    """Gathers the matches of one word. Only sessions that hold a match stay in memory."""

    def __init__(self, word: str) -> None:
        self.word = word
        self._events: list[tuple[View, Event]] = []
        self._exact = False
        self._views: dict[str, View] = {}  # by revision
        self._named: dict[str, None] = {}

    def look_in(self, view: View, uses: list[RevisionUse]) -> None:
        for use in uses:
            if self.word in use.names:
                self._named[use.rev] = None
            if self.word in use.names or use.rev.removeprefix("sha256:").startswith(self._digits):
                self._views.setdefault(use.rev, view)
        sid, _, prefix = self.word.rpartition("/")
        if not (sid and view.session.sid.startswith(sid)):
            prefix = self.word
        if not prefix:
            return
        for kind in _FROM_CALLS:
            for event in view.index.of_type(kind):
                if event.id == prefix and not self._exact:
                    self._events, self._exact = [], True
                fits = event.id == prefix if self._exact else event.id.startswith(prefix)
                if fits and len(self._events) <= _LISTED:
                    self._events.append((view, event))

    @property
    def _digits(self) -> str:
        return self.word.lower().removeprefix("sha256:") or "none"

    @property
    def found(self) -> bool:
        return bool(self._events or self._views)

    def choose(self, uses: dict[str, RevisionUse]) -> tuple[View, Event | RevisionUse]:
        """A whole id or name wins over prefixes. Raises `HansardError` if more than one thing is left."""
        revs = list(self._named or (() if self._exact else self._views))
        events = self._events if self._exact or not self._named else []
        if len(revs) + len(events) > 1:
            names = [f"revision {rev.removeprefix('sha256:')[:12]}" for rev in revs]
            names += [f"{view.session.sid}/{event.id}" for view, event in events]
            listed = ", ".join(names[:_LISTED]) + (" and more" if len(names) > _LISTED else "")
            raise HansardError(f"{self.word!r} could be {listed}; give one of those")
        return events[0] if events else (self._views[revs[0]], uses[revs[0]])


def find_sides(words: list[str], sessions: Iterable[Session]) -> list[Side | None]:
    """None for a word that names nothing. Beside a revision, a call stands for the revision that it ran under."""
    operands = list(map(Operand, words))
    everywhere = []
    for session in sessions:
        in_session = revisions(session.view(), usage=True)
        everywhere += in_session
        for operand in operands:
            operand.look_in(session.view(), in_session)
    uses = {use.rev: use for use in merged(everywhere)}
    chosen = [operand.choose(uses) if operand.found else None for operand in operands]
    as_revisions = any(pair and isinstance(pair[1], RevisionUse) for pair in chosen)
    return [pair and _side(*pair, uses if as_revisions else None) for pair in chosen]


def _side(view: View, thing: Event | RevisionUse, uses: dict[str, RevisionUse] | None) -> Side:
    if isinstance(thing, RevisionUse):
        return revision_side(view, thing)
    call = view.call_of(thing)
    if uses and call and (rev := revision_of(view, call)):
        return revision_side(view, uses[rev], call)
    return call_side(view, thing)
