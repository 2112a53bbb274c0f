"""What people are called: the display name with which each joined, or else their id."""

from collections import Counter, defaultdict
from functools import cached_property

from hansard_tui.log.events import JOIN, Event, order_key
from hansard_tui.sessions.view import Stage, Update, View
from hansard_tui.wire.content import mapping, string

_SHORTEST_NAME = 2


def name_of(view: View, user_id: str | None) -> str:
    return People.of(view).name(user_id or "")


def agent_name(view: View, writer: str) -> str | None:
    """What a writer called its program when it began."""
    start = view.first(view.index.writer_starts, writer)
    return string(mapping(start.record().get("meta")).get("agent")) if start else None


class People(Stage):
    def note(self, update: Update) -> None:
        if any(event.type == JOIN for event in update.new) or self.view.is_correcting(update):
            self.__dict__.pop("_names_given", None)
            self.__dict__.pop("_bearers", None)

    def name(self, user_id: str) -> str:
        """A name that somebody else also bears, or has as their id, comes with the id: nobody can pass for another."""
        name = self.display_name(user_id)
        if name is None or name == user_id:
            return user_id
        is_an_id = self.view.first(self.view.index.speakers, name) or name in self._names_given
        if is_an_id or self._bearers[name.casefold()] > 1:
            return f"{name} ({user_id})"
        return name

    def display_name(self, user_id: str, as_of: Event | None = None) -> str | None:
        for join, name in reversed(self._names_given.get(user_id, {}).items()):
            if as_of is None or order_key(join) <= order_key(as_of):
                return name
        return None

    def spellings(self, user_id: str, as_of: Event) -> list[str]:
        """How others may write a person's name, in lower case."""
        name = (self.display_name(user_id, as_of) or "").lower()
        forms = dict.fromkeys([user_id.lower(), name, *name.split()[:1]])
        return [form for form in forms if len(form) >= _SHORTEST_NAME]

    @cached_property
    def _names_given(self) -> dict[str, dict[Event, str]]:
        """By user id, and then by the event that gave it."""
        given: dict[str, dict[Event, str]] = defaultdict(dict)
        for join in filter(self.view.known, self.view.of_type(JOIN)):
            name = self.view.record(join).get("display_name")
            if isinstance(name, str) and name.strip():
                given[self.view.corrected(join).user_id or ""][join] = name.strip()
        return given

    @cached_property
    def _bearers(self) -> Counter[str]:
        return Counter((self.display_name(user_id) or "").casefold() for user_id in self._names_given)
