"""Which calls of a session or root are sent again."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from msgspec import Struct

from hansard_tui.errors import ObjectError
from hansard_tui.log.events import ACTION, Call
from hansard_tui.rerun.captured import recorded_decision
from hansard_tui.sessions.session import Session
from hansard_tui.sessions.view import View
from hansard_tui.storage.catalog import IsRoot, open_listed, open_session

_CLOCK_SLACK = timedelta(days=1)  # a file's time and an event's may come from different machines

Opener = Callable[[], Session]


class Selection(Struct, frozen=True):
    since: datetime | None = None
    until: datetime | None = None
    revs: frozenset[str] = frozenset()
    tools: frozenset[str] = frozenset()

    def calls(self, view: View) -> Iterator[Call]:
        for call in view.calls():
            moment = call.ts or call.at
            if (self.since and moment < self.since) or (self.until and moment >= self.until):
                continue
            if (not self.revs or call.rev in self.revs) and (not self.tools or self.tools & _tools(view, call)):
                yield call


def _tools(view: View, call: Call) -> set[str | None]:
    """Those that the reply asked for, and those that the agent then ran."""
    ran = {event.name for event in view.produced(call) if event.type == ACTION}
    try:
        decision = recorded_decision(view, call)
    except ObjectError:
        return ran
    return ran | {tool.name for tool in (decision.tool_calls if decision else ())}


def openers(path: Path, since: datetime | None = None) -> list[Opener]:
    """For a session, or for a root's, less those last written before `since`: an archived one is costly to open."""
    try:
        session = open_session(path)
    except IsRoot as root:
        return [
            partial(open_listed, entry)
            for entry in root.listings
            if not (since and entry.updated and since - entry.updated > _CLOCK_SLACK)
        ]
    return [lambda: session]


def read_view(opener: Opener) -> View:
    """Not `Session.view`, whose cache is a cycle: this is freed, with its bodies, as soon as it is dropped."""
    return View(opener().read_all())
