"""Finds the calls and revisions that a user names, or selects from a session or root."""

import gc
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from msgspec import Struct

from hansard_tui.errors import HansardError, ObjectError
from hansard_tui.evidence.requests import request_of
from hansard_tui.log.events import ACTION, Call, Event
from hansard_tui.rerun.edits import Prompt
from hansard_tui.rerun.job import recorded_decision
from hansard_tui.rerun.store import root_around
from hansard_tui.revisions.operands import Operand
from hansard_tui.revisions.sides import stored_revision
from hansard_tui.revisions.uses import RevisionUse, revision_use, revisions
from hansard_tui.sessions.session import Session
from hansard_tui.sessions.view import View
from hansard_tui.storage.catalog import IsRoot, open_listed, open_session, sessions_in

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
    gc.collect()  # a session's parts are cycles, so earlier ones would pile up with their bodies
    return opener().read_all().view()


def _look_up(word: str, path: Path) -> tuple[View, Event | RevisionUse] | tuple[None, None]:
    operand = Operand(word)
    uses: dict[str, RevisionUse] = {}
    for session in sessions_in(path):
        in_session = revisions(session.view())
        uses |= {use.rev: use for use in in_session}
        operand.look_in(session.view(), in_session)
    return operand.choose(uses) if operand.found else (None, None)


def find_event(word: str, path: Path) -> tuple[View, Event]:
    view, found = _look_up(word, path)
    if view is None or not isinstance(found, Event):
        raise HansardError(f"{word!r} is not the id of a model call, action or output in {path}")
    return view, found


def find_revision(word: str, path: Path) -> tuple[View, str]:
    """By hash or name. If `path` is a session that never ran under it, the rest of its root is searched."""
    root = root_around(path)
    view, found = _look_up(word, path)
    if root and view is None:
        view, found = _look_up(word, root)
    if view is None or not isinstance(found, RevisionUse):
        raise HansardError(f"{word!r} is no revision in {path}; `hansard-tui revs` lists them")
    return view, found.rev


def revision_prompt(view: View, rev: str) -> Prompt:
    """A revision's prompt is a template unless its calls sent it just as it is."""
    text = stored_revision(view.session, rev).prompt or ""
    use = revision_use(view, rev, seconds=0)
    request = request_of(view, use.first) if use else None
    sent_as_is = request is not None and (request.system or "").replace("\r\n", "\n") == text
    return Prompt(text, is_template=not sent_as_is, sid=view.session.sid)
