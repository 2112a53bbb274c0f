"""Decides which session and turn a captured call belongs to, from its scope and from the messages that it carries.

A scope that the calling code entered stands unless the content contradicts it. One that it only inherited needs the
content's support, if anybody else could own the call. Whatever stays in doubt gets no turn, or no session.
"""

from pathlib import Path

from msgspec import Struct

from hansard_tui.record.activity import Activity, Closed, Directory, sessions
from hansard_tui.record.carried import Carried
from hansard_tui.record.recorder import SessionRecorder
from hansard_tui.record.scope import Scope
from hansard_tui.record.turn import Turn


class _Candidate(Struct, eq=False):
    """One session, over all the handles that this process has had on it, as far as it bears on one call."""

    handles: list[SessionRecorder]  # those that are open
    texts: set[str] = set()
    turns: dict[Turn, list[str]] = {}

    @property
    def is_busy(self) -> bool:
        return any(handle.activity.turns for handle in self.handles)

    def knows(self) -> set[str]:
        return self.texts.union(*(list(handle.activity.texts.values()) for handle in self.handles))

    def add_turn(self, turn: Turn) -> None:
        self.turns[turn] = turn.session.activity.texts_of(turn)
        self.texts.update(self.turns[turn])


def place(scope: Scope | None, body: bytes, api: str) -> Scope | None:
    """None if it cannot be placed. The session is closed only if both scope and content point to it."""
    if scope and not scope.is_over and _has_no_rival(scope):
        return scope
    carried = Carried(body, api)
    with sessions.filing:
        directory = sessions.directory()
        if scope and scope.open_turn and _plainly_answers(carried, scope.open_turn, directory):
            return scope
        carried.look_for(directory.messages, scope.session.activity.latest() if scope else ())
        candidates = _candidates(scope, carried, directory)
    own = candidates.pop(scope.session.folder) if scope else None
    chosen = _choose_session(scope, own, list(candidates.values()), carried)
    if chosen is None:
        return None
    if scope and chosen is own:
        return _within_own(scope, chosen, carried)
    if not chosen.handles:
        return None
    return _under_best_turn(chosen.handles[-1], chosen.turns, chosen, carried)


def _has_no_rival(scope: Scope) -> bool:
    if scope.turn is None:
        return sessions.count() == 1 and not sessions.busy
    activity = scope.session.activity
    if not (sessions.busy <= {activity.handle} and activity.turns.keys() <= {scope.turn.id}):
        return False
    return not scope.is_inherited or (sessions.count() == 1 and not _runs_beside_others(scope))


def _shares_its_session(scope: Scope) -> bool:
    """Whether a turn is open there that this code is not within."""
    around = {outer.turn.id for outer in scope.and_outer() if outer.turn}
    return not all(handle.activity.turns.keys() <= around for handle in sessions.handles_on(scope.session.folder))


def _runs_beside_others(scope: Scope) -> bool:
    """Whether a session that this code is not within is open or, for a turn, has had a turn open since it began."""
    around = {outer.session.folder for outer in scope.and_outer()}
    if scope.turn is None:
        return sessions.count() > sum(bool(sessions.handles_on(folder)) for folder in around)
    if scope.session.activity.ended_elsewhere() > scope.turn.ended_before:
        return True
    busy_around = [handle for folder in around for handle in sessions.handles_on(folder) if handle.activity.turns]
    return len(sessions.busy) > len(busy_around)


def _plainly_answers(carried: Carried, turn: Turn, directory: Directory) -> bool:
    """The usual call, told at little cost: it ends with this turn's message, which no other turn's could pass for."""
    texts = turn.session.activity.texts_of(turn)
    if not texts or not directory.holders_of(texts[-1:]) <= {turn, turn.session.activity}:
        return False
    return carried.ends_with(texts[-1], directory.messages)


def _candidates(scope: Scope | None, carried: Carried, directory: Directory) -> dict[Path, _Candidate]:
    """The scope's own session, and those that hold a message which the call carries."""
    found: dict[Path, _Candidate] = {}

    def candidate(folder: Path) -> _Candidate:
        if folder not in found:
            found[folder] = _Candidate(sessions.handles_on(folder))
        return found[folder]

    root = scope.session.folder.parent if scope else sessions.last_root and sessions.last_root.path
    for holder in directory.holders_of(carried.mentioned):
        if isinstance(holder, Activity):
            candidate(holder.folder).texts.update(holder.latest())
        elif not isinstance(holder, Closed):
            candidate(holder.session.folder).add_turn(holder)
        elif holder.folder.parent == root:
            candidate(holder.folder).texts.update(holder.texts)
    if scope:
        candidate(scope.session.folder).texts.update(scope.session.activity.latest())
    if scope and scope.open_turn:
        candidate(scope.session.folder).add_turn(scope.open_turn)
    return found


def _choose_session(
    scope: Scope | None, own: _Candidate | None, others: list[_Candidate], carried: Carried
) -> _Candidate | None:
    claimants = [other for other in others if other.texts & carried.said]
    if scope and own and not scope.is_over:
        if own.texts.isdisjoint(carried.quoted) and scope.is_inherited:
            return _best(claimants, carried) if claimants or _runs_beside_others(scope) else own
        rivals = [other for other in claimants if other.is_busy or (other.handles and not scope.turn)]
        rivals = [other for other in rivals if own.texts and _accounts_for_more(other, own, carried)]
        return _best(rivals, carried) if rivals else own
    if own and own.texts & carried.said:
        claimants.append(own)
    return _best(claimants, carried) if claimants else _only_open(own)


def _only_open(own: _Candidate | None) -> _Candidate | None:
    """Unless the call was started in another session, or in a forked worker, which may serve anybody."""
    if sessions.count() != 1:
        return None
    only = own or _Candidate(sessions.open_now())
    return only if only.handles and not any(handle.writer.forked for handle in only.handles) else None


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
    if scope.is_inherited and _shares_its_session(scope) and not _is_for(turn, own, carried):
        return _under_best_turn(scope.session, own.turns, own, carried)
    texts = set(own.turns[turn])
    mentioned = texts & carried.mentioned
    if mentioned == texts:
        return scope
    rivals = {
        other: theirs
        for other, theirs in own.turns.items()
        if mentioned.issubset(theirs) and carried.said.intersection(theirs) - texts
    }
    return _under_best_turn(scope.session, rivals, own, carried) if rivals else scope


def _is_for(turn: Turn, session: _Candidate, carried: Carried) -> bool:
    """Where turns share one history, a call that ends with another open turn's message is that turn's."""
    own = set(session.turns[turn])
    others = {texts[-1] for other, texts in session.turns.items() if other is not turn and texts} - own
    ends_with_anothers = own.isdisjoint(carried.said_last) and not others.isdisjoint(carried.said_last)
    return _quotes_its_message(turn, session, carried) and not ends_with_anothers


def _quotes_its_message(turn: Turn, session: _Candidate, carried: Carried) -> bool:
    """An earlier one that another turn has too, such as a standing instruction, shows nothing."""
    texts = session.turns[turn]
    shared = {text for other, theirs in session.turns.items() if other is not turn for text in theirs}
    return not carried.quoted.isdisjoint({*texts[-1:], *(set(texts) - shared)})


def _under_best_turn(
    handle: SessionRecorder, turns: dict[Turn, list[str]], session: _Candidate, carried: Carried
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
