"""What this process has open, and what was lately said there: all that a captured call can be filed by."""

import threading
import weakref
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from msgspec import Struct

from hansard_tui.record.carried import KEPT_CHARS, MessageIndex
from hansard_tui.record.process import after_fork
from hansard_tui.secrets.redaction import Redactor

if TYPE_CHECKING:
    from hansard_tui.record.recorder import SessionRecorder
    from hansard_tui.record.turn import Turn

_KEPT_MESSAGES = 512
_KEPT_TURNS = 4096  # a program may never end them
_KEPT_CLOSED = 256
_COMPARED = 8  # the latest messages of a session, or of a turn's context
_MOST_CHANGES = 100_000  # with no call to file; then it is cheaper to list everything anew

# The id of the last message that this task or thread recorded.
_heard_here: ContextVar[str | None] = ContextVar("hansard_tui.heard_here", default=None)


class Activity:
    """One handle's latest messages, and its open turns."""

    def __init__(self, session: "SessionRecorder") -> None:
        self.folder = session.folder
        self.handle = weakref.ref(session, sessions.busy.discard)
        hash(self.handle)  # which cannot be worked out once the session is gone
        self.texts: OrderedDict[str, str] = OrderedDict()  # by id; not scrubbed, so never to be stored
        self.turns: dict[str, Turn] = {}
        self.turns_ended = 0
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
            sessions.changed(self)

    def began(self, turn: "Turn") -> None:
        self.turns[turn.id] = turn
        turn.prompt = _heard_here.get()
        sessions.busy.add(self.handle)
        sessions.changed(turn)
        if len(self.turns) > 2 * _KEPT_TURNS:
            for old in list(self.turns.values())[:_KEPT_TURNS]:
                self.ended(old)

    def ended(self, turn: "Turn") -> None:
        if self.turns.pop(turn.id, None):
            self.turns_ended += 1
            sessions.turns_ended += 1
            sessions.changed(turn)
            sessions.busy.discard(self.handle)
            if self.turns:  # asked last, as another thread may begin one at any moment
                sessions.busy.add(self.handle)

    def ended_elsewhere(self) -> int:
        """How many turns of other handles have ended so far."""
        return sessions.turns_ended - self.turns_ended

    def latest(self) -> list[str]:
        return list(self._latest)

    def texts_of(self, turn: "Turn") -> list[str]:
        """Latest last. A turn that declared no context is taken to answer the message before it.

        Beside other turns, that must be a message which its own task or thread recorded.
        """
        if turn.context is None:
            return self._texts([turn.follows if len(self.turns) == 1 else turn.prompt])
        return self._texts(turn.context[-_COMPARED:])

    def possible_texts_of(self, turn: "Turn") -> list[str]:
        """Whatever `texts_of` may give while the turn is open."""
        return self._texts([turn.follows, turn.prompt]) if turn.context is None else self.texts_of(turn)

    def _texts(self, message_ids: Iterable[str | None]) -> list[str]:
        return [text for message_id in message_ids if message_id and (text := self.texts.get(message_id))]


class Root(Struct):
    """Where a call goes that belongs to no session."""

    path: Path
    redactor: Redactor | None


class Closed(Struct, eq=False, weakref=True):
    """Kept so that a late call of one customer's is not taken for a call of the only one who is left."""

    folder: Path
    texts: list[str]


Holder: TypeAlias = "Turn | Activity | Closed"


class Directory:
    """Who holds each message. Recording only notes what has changed, and a call that must be filed catches up."""

    def __init__(self) -> None:
        self.messages = MessageIndex()
        self.changes: deque[weakref.ref[Holder]] = deque()
        self._holders: dict[str, set[weakref.ref[Holder]]] = {}
        self._held: dict[weakref.ref[Holder], list[str]] = {}

    def changed(self, holder: Holder) -> None:
        held = weakref.ref(holder, self.changes.append)  # one that is dropped reports that itself
        hash(held)  # which cannot be worked out once it is gone
        self.changes.append(held)

    def holders_of(self, texts: Iterable[str]) -> set[Holder]:
        return {holder for text in texts for held in self._holders.get(text, ()) if (holder := held())}

    def catch_up(self, texts_of: Callable[[Holder], list[str]]) -> None:
        while self.changes:
            held = self.changes.popleft()
            before = self._held.pop(held, [])
            for text in before:
                self._holders[text].discard(held)
            holder = held()
            if holder and (texts := texts_of(holder)):
                self._held[held] = texts
                for text in texts:
                    if text not in self._holders:
                        self.messages.add(text)
                    self._holders.setdefault(text, set()).add(held)
            for text in set(before):
                if not self._holders[text]:
                    del self._holders[text]
                    self.messages.remove(text)


class _Sessions:
    """The sessions of this process. One that the program drops without closing it is forgotten."""

    def __init__(self) -> None:
        self.last_root: Root | None = None
        self.on_opening: Callable[[], None] | None = None
        self.busy: set[weakref.ref[SessionRecorder]] = set()  # the handles that have open turns
        self.turns_ended = 0
        self.filing = threading.RLock()  # held while the directory is used
        self._open: dict[Path, list[weakref.ref[SessionRecorder]]] = {}
        self._opening = threading.RLock()
        self._closed: deque[Closed] = deque(maxlen=_KEPT_CLOSED)
        self._directory: Directory | None = None  # until a call needs it

    def opened(self, session: "SessionRecorder") -> None:
        folder = session.folder
        handle = weakref.ref(session, partial(self._forget, folder))
        with self._opening:
            self._open.setdefault(folder, []).append(handle)
        self.last_root = Root(folder.parent, session.redactor)
        if self.on_opening:
            self.on_opening()

    def closed(self, session: "SessionRecorder") -> None:
        activity = session.activity
        for turn in list(activity.turns.values()):
            activity.ended(turn)
        if self._forget(session.folder, activity.handle) and activity.texts:
            closed = Closed(session.folder, activity.latest())
            self._closed.append(closed)
            self.changed(closed)
            self.changed(activity)

    def _forget(self, folder: Path, handle: "weakref.ref[SessionRecorder]") -> bool:
        """Whether it was open."""
        with self._opening:
            handles = self._open.get(folder, [])
            if handle not in handles:
                return False
            handles.remove(handle)
            if not handles:
                self._open.pop(folder, None)
        return True

    def changed(self, holder: Holder) -> None:
        directory = self._directory
        if directory:
            directory.changed(holder)
            if len(directory.changes) > _MOST_CHANGES:
                self._directory = None

    def count(self) -> int:
        return len(self._open)

    def handles_on(self, folder: Path) -> "list[SessionRecorder]":
        return [session for handle in list(self._open.get(folder, ())) if (session := handle())]

    def open_now(self) -> "list[SessionRecorder]":
        return [session for folder in list(self._open) for session in self.handles_on(folder)]

    def directory(self) -> Directory:
        directory = self._directory
        if directory is None:
            directory = self._directory = Directory()
            handles = self.open_now()
            turns = [turn for session in handles for turn in list(session.activity.turns.values())]
            holders: list[Holder] = [*(session.activity for session in handles), *turns, *list(self._closed)]
            for holder in holders:
                directory.changed(holder)
        directory.catch_up(self._texts_of)
        return directory

    def _texts_of(self, holder: Holder) -> list[str]:
        if isinstance(holder, Closed):
            return holder.texts
        if isinstance(holder, Activity):
            return holder.latest() if holder.handle() in self.handles_on(holder.folder) else []
        activity = holder.session.activity
        return activity.possible_texts_of(holder) if holder.id in activity.turns else []

    def leave_to_parent(self) -> None:
        """What the parent hears from now on, a forked child does not."""
        self.filing, self._opening = threading.RLock(), threading.RLock()
        self._directory = None
        self.busy.clear()
        for session in self.open_now():
            session.activity = Activity(session)
            session.unfinished.clear()


sessions = _Sessions()
after_fork(sessions.leave_to_parent)
