"""What a log holds of a revision or a model call, as one side of a comparison."""

from typing import Any

from hansard_tui.errors import HansardError, ObjectError
from hansard_tui.evidence.requests import REBUILT, inputs_of, is_rebuilt, sent
from hansard_tui.log.events import Call, Event
from hansard_tui.log.revision import Revision, load_revision
from hansard_tui.revisions.compare import MESSAGES, PROMPT, SYSTEM, TOOLS, Comparison, Side, compare
from hansard_tui.revisions.usage import revision_of
from hansard_tui.revisions.uses import RevisionUse, revision_use
from hansard_tui.sessions.session import Cache, Session
from hansard_tui.sessions.view import View
from hansard_tui.wire.content import as_text, decoded, tool_name
from hansard_tui.wire.model import Item, Request


class _LoadedRevisions(Cache[Revision]):
    size = 16


def stored_revision(session: Session, rev: str) -> Revision:
    """Raises `ObjectError`."""
    return _LoadedRevisions.of(session).get(rev, lambda: load_revision(rev, session.log.object))


def revision_side(view: View, use: RevisionUse, call: Event | None = None) -> Side:
    """Its model is that of `call`, or else every model that it ran on. Raises `ObjectError`."""
    side = Side(_revision_parts(stored_revision(view.session, use.rev)), use=use)
    if call:
        side.parts |= _model_parts(view, call)
    else:
        models = {"model": use.models, "model_version": use.versions}
        side.parts |= {part: ", ".join(sorted(names)) for part, names in models.items() if names}
    if is_rebuilt(view, use.first):
        _mark_rebuilt(side)
    return side


def call_for(view: View, event: Event) -> Call:
    """The model call that an event is, or came from."""
    call = view.call_of(event)
    if call is None:
        raise HansardError(f"{event.id} is not a model call, and no call is recorded for it")
    return call


def call_side(view: View, event: Event) -> Side:
    """For a model call, or an event that came from one. Raises `HansardError` if nothing of it was recorded."""
    call = call_for(view, event)
    seen, record = sent(view, call), view.record(call)
    side = Side({}, call=call, sid=view.session.sid, caveats=list(seen.gaps))
    if seen.request:
        side.parts |= _request_parts(seen.request)
    if rev := revision_of(view, call):
        try:
            revision = stored_revision(view.session, rev)
            side.parts = _revision_parts(revision) | side.parts | {PROMPT: revision.prompt or ""}
        except ObjectError as error:
            side.caveats.append(str(error))
    if not side.parts:
        raise HansardError(f"cannot compare {call.id}: {seen.problem}")
    side.parts |= _model_parts(view, call)
    side.parts |= {part: record[part] for part in ("api", "harness_version", "guardrails") if record.get(part)}
    inputs = dict(inputs_of(view, call))
    if errors := [f"input {name}: {value}" for name, value in inputs.items() if isinstance(value, ObjectError)]:
        side.caveats += errors
    elif inputs:
        side.parts["inputs"] = inputs
    if seen.rebuilt:
        _mark_rebuilt(side)
    return side


def _mark_rebuilt(side: Side) -> None:
    """Another tool's log does not tell an empty part from one that it left out."""
    side.caveats = side.caveats or [REBUILT]
    side.parts = {part: value for part, value in side.parts.items() if value}


def _model_parts(view: View, call: Event) -> dict[str, Any]:
    events = {"model": call, "model_version": view.response(call)}
    names = {part: getattr(view.corrected(event), "model", None) for part, event in events.items() if event}
    return {part: name for part, name in names.items() if name}


def _revision_parts(revision: Revision) -> dict[str, Any]:
    tools = _by_name([(tool_name(schema), schema) for schema in revision.tools])
    for name, schema in tools.items():
        # Chat Completions wraps a schema, and the other APIs do not.
        if isinstance(schema, dict) and isinstance(schema.get("function"), dict):
            tools[name] = {key: value for key, value in schema.items() if key != "function"} | schema["function"]
    return {PROMPT: revision.prompt or "", "settings": revision.settings, TOOLS: tools}


def _request_parts(request: Request) -> dict[str, Any]:
    parts = _revision_parts(Revision(request.system, request.settings, request.tools))
    results = [(item.name or "unnamed", _content(item)) for item in reversed(request.history) if item.role == "tool"]
    said = [_said(item) for item in request.history if item.role != "tool"]
    return parts | {SYSTEM: parts[PROMPT], "tool_results": _by_name(results), MESSAGES: "".join(said)}


def _content(item: Item) -> Any:
    return {"text": item.text, "attachments": item.attachments} if item.attachments else decoded(item.text)


def _said(item: Item) -> str:
    calls = [f"{call.name}({as_text(call.arguments)})" for call in item.tool_calls]
    pieces = [item.text, *calls, *(f"[{kind}]" for kind in item.attachments)]
    return f"{item.role}{f' {item.name}' if item.name else ''}: {' '.join(filter(None, pieces))}\n"


def _by_name(entries: list[tuple[str, Any]]) -> dict[str, Any]:
    """The second entry of a name is `name#2`."""
    counts: dict[str, int] = {}
    named = {}
    for name, value in entries:
        counts[name] = counts.get(name, 0) + 1
        named[name if counts[name] == 1 else f"{name}#{counts[name]}"] = value
    return named


def compare_revisions(view: View, old: str, new: str) -> Comparison:
    """Two revisions of one view, by their full hashes. Raises `HansardError`."""
    sides = []
    for rev in (old, new):
        if (use := revision_use(view, rev)) is None:
            raise HansardError(f"no call in {view.session.sid} ran under revision {rev}")
        sides.append(revision_side(view, use))
    return compare(*sides)


def compare_calls(old_view: View, old: Event, new_view: View, new: Event) -> Comparison:
    """Two model calls, or events that came from them, of any sessions. Raises `HansardError`."""
    return compare(call_side(old_view, old), call_side(new_view, new))
