"""Decides which session and turn a captured call belongs to, from its scope and from the messages that it carries.

The scope stands unless the content contradicts it. Whatever stays in doubt gets no turn, or no session.
"""

import weakref
from collections import OrderedDict, deque
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from hansard_tui.record.carried import KEPT_CHARS, Carried
from hansard_tui.record.files import after_fork
from hansard_tui.record.scope import Scope
from hansard_tui.secrets.redaction import Redactor

if TYPE_CHECKING:
    from hansard_tui.record.recorder import SessionRecorder
    from hansard_tui.record.turn import Turn

_KEPT_MESSAGES = 512
_KEPT_TURNS = 4096  # a program may never end them
_KEPT_CLOSED = 256
_COMPARED = 8  # the latest messages of a session, or of a turn's context

# The id of the last message that this task or thread recorded.
_heard_here: ContextVar[str | None] = ContextVar("hansard_tui.heard_here", default=None)


class Activity:
    """One handle's latest messages, and its open turns."""

    def __init__(self) -> None:
        self.texts: OrderedDict[str, str] = OrderedDict()  # by id; not scrubbed, so never to be stored
        self.turns: dict[str, Turn] = {}
        self.last_message: str | None = None
        self._latest: deque[str] = deque(maxlen=_COMPARED)

    def heard(self, message_id: str, text: object) -> None:
        self.last_message = message_id
        _heard_here.set(message_id)
        if isinstance(text, str) and (kept := text.strip()[:KEPT_CHARS]):
            self.texts[message_id] = kept
            self._latest.append(kept)
            if len(self.texts) > _KEPT_MESSAGES:
                self.texts.popitem(last=False)

    def began(self, turn: "Turn") -> None:
        self.turns[turn.id] = turn
        turn.prompt = _heard_here.get()
        if len(self.turns) > 2 * _KEPT_TURNS:
            for old in list(self.turns)[:_KEPT_TURNS]:
                self.turns.pop(old, None)

    def latest(self) -> list[str]:
        return list(self._latest)

    def texts_of(self, turn: "Turn") -> list[str]:
        """Latest last. A turn that declared no context is taken to answer the message before it.

        Beside other turns, that must be a message which its own task or thread recorded.
        """
        ids: list[str | None] = [*(turn.context or ())[-_COMPARED:]]
        if turn.context is None:
            ids = [turn.follows if len(self.turns) == 1 else turn.prompt]
        return [text for message_id in ids if message_id and (text := self.texts.get(message_id))]


class Root(Struct):
    """Where a call goes that belongs to no session."""

    path: Path
    redactor: Redactor | None


class _Candidate(Struct, eq=False):
    """One session, over all the handles that this process has had on it."""

    handles: "list[SessionRecorder]" = []  # those that are open
    texts: set[str] = set()
    turns: "dict[Turn, list[str]]" = {}

    def knows(self) -> set[str]:
        return self.texts.union(*(list(handle.activity.texts.values()) for handle in self.handles))


class _Sessions:
    """The sessions of this process."""

    def __init__(self) -> None:
        self.last_root: Root | None = None
        self._open: weakref.WeakKeyDictionary[SessionRecorder, None] = weakref.WeakKeyDictionary()
        # So that a late call of one customer's is not taken for a call of the only one who is left.
        self._closed: deque[tuple[Path, list[str]]] = deque(maxlen=_KEPT_CLOSED)

    def opened(self, session: "SessionRecorder") -> None:
        self._open[session] = None
        self.last_root = Root(session.folder.parent, session.redactor)

    def closed(self, session: "SessionRecorder") -> None:
        if self._open.pop(session, False) is None and session.activity.texts:
            self._closed.append((session.folder, session.activity.latest()))
        session.activity.turns.clear()

    def open_now(self) -> "list[SessionRecorder]":
        return [session for held in self._open.keyrefs() if (session := held())]

    def candidates(self, scope: Scope | None) -> dict[Path, _Candidate]:
        found: dict[Path, _Candidate] = {}
        for session in self.open_now():
            candidate = found.setdefault(session.folder, _Candidate())
            candidate.handles.append(session)
            candidate.texts.update(session.activity.latest())
            for turn in list(session.activity.turns.values()):
                candidate.turns[turn] = session.activity.texts_of(turn)
                candidate.texts.update(candidate.turns[turn])
        if scope:
            found.setdefault(scope.session.folder, _Candidate()).texts.update(scope.session.activity.latest())
        roots = {folder.parent for folder in found}
        for folder, texts in list(self._closed):
            if folder.parent in roots:
                found.setdefault(folder, _Candidate()).texts.update(texts)
        return found

    def leave_to_parent(self) -> None:
        """What the parent hears from now on, a forked child does not."""
        for session in self.open_now():
            session.activity = Activity()
            session.unfinished.clear()


sessions = _Sessions()
after_fork(sessions.leave_to_parent)


def place(scope: Scope | None, body: bytes, api: str) -> Scope | None:
    """None if it cannot be placed. The session is closed only if both scope and content point to it."""
    others = [turn for session in sessions.open_now() for turn in list(session.activity.turns.values())]
    turn = scope.open_turn if scope else None
    if turn:
        others = [other for other in others if other.id != turn.id]
        if not others:
            return scope
    carried = Carried(body, api)
    if turn and _plainly_answers(carried, turn, others):
        return scope
    candidates = sessions.candidates(scope)
    carried.look_for(text for candidate in candidates.values() for text in candidate.texts)
    own = candidates[scope.session.folder] if scope else None
    chosen = _choose_session(scope, own, list(candidates.values()), carried)
    if chosen is None:
        return None
    if scope and chosen is own:
        return _within_own(scope, chosen, carried)
    if not chosen.handles:
        return None
    return _under_best_turn(chosen.handles[-1], chosen.turns, chosen, carried)


def _plainly_answers(carried: Carried, turn: "Turn", others: "list[Turn]") -> bool:
    """The usual call, told at little cost: it ends with this turn's message, which no other turn's could pass for."""
    texts = turn.session.activity.texts_of(turn)
    if not texts or not carried.ends_with(texts[-1]):
        return False
    rivals = {other.session.activity for other in others} - {turn.session.activity}
    theirs = [text for activity in rivals for text in activity.latest()]
    theirs += [text for other in others for text in other.session.activity.texts_of(other)]
    return not any(texts[-1] in text for text in theirs)


def _choose_session(
    scope: Scope | None, own: _Candidate | None, candidates: list[_Candidate], carried: Carried
) -> _Candidate | None:
    claimants = [other for other in candidates if other is not own and other.texts & carried.said]
    if scope and own and not scope.is_over:
        rivals = [other for other in claimants if other.handles and (other.turns or not scope.turn)]
        rivals = [other for other in rivals if own.texts and _accounts_for_more(other, own, carried)]
        return _best(rivals, carried) if rivals else own
    if own and own.texts & carried.said:
        claimants.append(own)
    if claimants:
        return _best(claimants, carried)
    still_open = [candidate for candidate in candidates if candidate.handles]
    if len(still_open) != 1 or own not in (None, still_open[0]):
        return None
    only = still_open[0]
    return None if any(handle.writer.forked for handle in only.handles) else only


def _accounts_for_more(other: _Candidate, own: _Candidate, carried: Carried) -> bool:
    known = own.knows()
    return bool((other.texts & carried.said) - known) and (known & carried.mentioned) <= other.knows()


def _best(claimants: list[_Candidate], carried: Carried) -> _Candidate | None:
    """The one that heard all that the others did. Of equals, one that is open is preferred to one that is not."""
    claimed = {text for claimant in claimants for text in claimant.texts & carried.said}
    best = [claimant for claimant in claimants if claimed <= claimant.knows()]
    best = [claimant for claimant in best if claimant.handles] or best
    return best[0] if len(best) == 1 else None


def _within_own(scope: Scope, own: _Candidate, carried: Carried) -> Scope:
    turn = scope.open_turn
    if turn is None:
        handle = own.handles[-1] if own.handles and scope.session.writer.closed else scope.session
        return _under_best_turn(handle, own.turns, own, carried)
    texts = set(own.turns.get(turn, ()))
    mentioned = texts & carried.mentioned
    if mentioned == texts:
        return scope
    rivals = {
        other: theirs
        for other, theirs in own.turns.items()
        if mentioned.issubset(theirs) and carried.said.intersection(theirs) - texts
    }
    return _under_best_turn(scope.session, rivals, own, carried) if rivals else scope


def _under_best_turn(
    handle: "SessionRecorder", turns: "dict[Turn, list[str]]", session: _Candidate, carried: Carried
) -> Scope:
    matching = [turn for turn, texts in turns.items() if texts and texts[-1] in carried.said]
    matching = matching or [turn for turn, texts in turns.items() if carried.said.intersection(texts)]
    if len(matching) != 1:
        return Scope(handle, None)
    [turn] = matching
    asked = carried.said_last & session.texts
    if asked and asked.isdisjoint(turns[turn]):  # this turn's message is only history here
        return Scope(handle, None)
    return Scope(turn.session, turn)
