"""A session: the merged events of a log. It takes new events, and owns all that is derived from them."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from datetime import timedelta
from typing import ClassVar, Generic, Self, TypeVar

from hansard_tui.errors import HansardError
from hansard_tui.log.base import Log, Problem
from hansard_tui.log.damage import MAX_LISTED
from hansard_tui.log.events import Event
from hansard_tui.sessions.index import Index
from hansard_tui.sessions.ordering import place_of
from hansard_tui.sessions.view import Update, View

DEFAULT_WINDOW_S = 2.0
_LONGEST_WINDOW_S = 1e9

_Value = TypeVar("_Value")


class Session:
    """Opening a finished log is following one that has stopped: `advance` is the only way in."""

    def __init__(self, log: Log, window_s: float = DEFAULT_WINDOW_S) -> None:
        self.log = log
        self.window = timedelta(seconds=min(window_s, _LONGEST_WINDOW_S))
        self.parts: dict[type[SessionPart], SessionPart] = {}
        self.history_read: bool
        self._start_over()

    @property
    def sid(self) -> str:
        return self.log.sid

    @property
    def events(self) -> list[Event]:
        """In session order."""
        return self.index.events

    def advance(self) -> Update:
        """Take the log's next slice. Call it until `log.progress` is 1, and again whenever the log may have grown."""
        news = self.log.read()
        restarted = self._generation != self.log.generation
        if restarted:
            self._start_over()
        update = Update(news, restarted=restarted, is_history=not self.history_read)
        if news:
            self.index.add(news)
            if update.is_history:
                self._views.clear()
            for view in list(self._views.values()):
                view.note(update)
        if self.log.progress == 1:
            self.history_read = True
        return update

    def read_all(self, on_progress: Callable[[float], None] | None = None) -> "Session":
        self.advance()
        while self.log.progress < 1:
            if on_progress:
                on_progress(self.log.progress)
            self.advance()
        return self

    def view(self, raw: bool = False, cut: Event | None = None) -> View:
        """A whole view stays right as the session grows. One with a `cut` is good until the next `advance`."""
        if cut is not None:
            return View(self, raw=raw, cut=cut)
        if raw not in self._views:
            self._views[raw] = View(self, raw=raw)
        return self._views[raw]

    def position(self, event: Event) -> int:
        return place_of(self.events, event)

    def find(self, prefix: str) -> Event:
        """The event with an id, or with the only id that starts so."""
        if prefix and prefix in self.index.by_id:
            return self.index.with_id(prefix)[0]
        ids = [event_id for event_id in self.index.by_id if event_id.startswith(prefix)]
        if not ids or not prefix:
            raise HansardError(f"no event in {self.sid} has an id that starts with {prefix!r}")
        if len(ids) > 1:
            examples = f"{ids[0]} and {ids[1]}"
            raise HansardError(f"{len(ids):,} ids start with {prefix!r}, such as {examples}; give more of it")
        return self.index.with_id(ids[0])[0]

    def problems(self, *, settled: bool = True) -> list[Problem]:
        found = self.log.problems(settled=settled)
        if len(self.index.by_id) < len(self.events):
            for first, second, *_ in list(self.index.twins.values())[:MAX_LISTED]:
                text = f"id {first.id} is also claimed at {first.origin.name}:{first.line}"
                found.append(Problem("duplicate_id", text, second.origin.name, second.line, at=second.at))
        return found

    def forget_bodies(self) -> None:
        """Frees the requests that were kept for the next look, which can take tens of megabytes."""
        self.log.forget_bodies()
        for part in self.parts.values():
            part.forget_bodies()

    def discard(self) -> None:
        """Frees its memory now, for a program that outlives many sessions. It cannot be used afterwards.

        Its parts refer to each other, and the collector of such cycles seldom looks at what has lived long.
        """
        self.log.close()
        stages = [stage for view in self._views.values() for stage in view.stages.values()]
        for part in self.parts.values():
            part.discard()
        for owner in (*stages, *self._views.values(), self.index, self.log, self):
            vars(owner).clear()

    def _start_over(self) -> None:
        self.index: Index = Index()
        self.history_read = False
        self._generation: int = self.log.generation
        self._views: dict[bool, View] = {}
        for part in self.parts.values():
            part.start_over()


class SessionPart:
    """Something derived from a session that is the same in all its views. `of` gives the one that the session owns."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.start_over()

    @classmethod
    def of(cls, session: Session) -> Self:
        part = session.parts.get(cls)
        if part is None:
            part = session.parts[cls] = cls(session)
        return part  # type: ignore[return-value]

    def start_over(self) -> None:
        """Sets the empty state: at first, and again if the log is rewritten."""

    def forget_bodies(self) -> None:
        """For a part that keeps requests."""

    def discard(self) -> None:
        vars(self).clear()


class Cache(SessionPart, Generic[_Value]):
    """The values last used, for work that each move of the cursor would otherwise repeat."""

    size: ClassVar[int]

    def start_over(self) -> None:
        self.values: OrderedDict[Hashable, _Value] = OrderedDict()  # the least recently used first

    def get(self, key: Hashable, make: Callable[[], _Value]) -> _Value:
        if key in self.values:
            self.values.move_to_end(key)
            return self.values[key]
        value = self.values[key] = make()
        if len(self.values) > self.size:
            self.values.popitem(last=False)
        return value
