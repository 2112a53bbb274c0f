"""Finds the call or the revision that a user names."""

from pathlib import Path

from hansard_tui.errors import HansardError
from hansard_tui.evidence.requests import request_of
from hansard_tui.log.events import Call, Event
from hansard_tui.rerun.edits import Prompt
from hansard_tui.rerun.store import root_around
from hansard_tui.revisions.operands import Operand
from hansard_tui.revisions.sides import stored_revision
from hansard_tui.revisions.uses import RevisionUse, revision_use, revisions
from hansard_tui.sessions.view import View
from hansard_tui.storage.catalog import sessions_in


def call_for(view: View, event: Event) -> tuple[Call, bool]:
    """The model call behind an event, and whether that link is only inferred."""
    call, inferred = view.call_of(event), view.call_is_inferred(event)
    if call is None:
        raise HansardError(f"{event.id} is not a model call, and no call is recorded for it")
    return call, inferred


def _look_up(word: str, path: Path) -> tuple[View, Event | RevisionUse] | None:
    operand = Operand(word)
    uses: dict[str, RevisionUse] = {}
    for session in sessions_in(path):
        in_session = revisions(session.view())
        uses |= {use.rev: use for use in in_session}
        operand.look_in(session.view(), in_session)
    return operand.choose(uses) if operand.found else None


def find_event(word: str, path: Path) -> tuple[View, Event]:
    view, found = _look_up(word, path) or (None, None)
    if view is None or not isinstance(found, Event):
        raise HansardError(f"{word!r} is not the id of a model call, action or output in {path}")
    return view, found


def find_revision(word: str, path: Path) -> tuple[View, str]:
    """By hash or name. If `path` is a session that never ran under it, the rest of its root is searched."""
    root = root_around(path)
    view, found = _look_up(word, path) or (root and _look_up(word, root)) or (None, None)
    if view is None or not isinstance(found, RevisionUse):
        raise HansardError(f"{word!r} is no revision in {path}; `hansard-tui revs` lists them")
    return view, found.rev


def revision_prompt(view: View, rev: str) -> Prompt:
    """A revision's prompt is a template unless its calls sent it just as it is."""
    text = stored_revision(view.session, rev).prompt or ""
    use = revision_use(view, rev, seconds=0)
    request = request_of(view, use.first) if use else None
    sent_as_is = request is not None and (request.system or "").replace("\r\n", "\n") == text
    return Prompt(text, is_template=not sent_as_is)
