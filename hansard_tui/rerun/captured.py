"""What the log holds of one call, and how far that falls short of what the model saw."""

from msgspec import Struct

from hansard_tui.errors import HansardError
from hansard_tui.evidence.requests import sent
from hansard_tui.log.events import Call
from hansard_tui.rerun.compare import Decision
from hansard_tui.rerun.results import Caveat
from hansard_tui.revisions.sides import stored_revision
from hansard_tui.sessions.view import View
from hansard_tui.wire import PATHS, parse_reply
from hansard_tui.wire.content import Json, mapping, objects, string, tool_name
from hansard_tui.wire.model import Request

# Any other type of tool is run by the provider, in the course of the call.
_CALLER_RUN_TOOLS = ("function", "custom", "namespace", "local_shell", "apply_patch", "computer")
_CALLER_RUN_FAMILIES = ("bash_", "text_editor_", "computer_", "memory_")

_SCRUBBED_REQUEST = Caveat(
    "scrubbed", "Secrets were scrubbed from the request, so the model gets placeholders where it first saw them."
)
_SCRUBBED_REPLY = Caveat(
    "scrubbed", "Secrets were scrubbed from the recorded reply, so an identical reply will differ."
)
_SERIALISED = Caveat(
    "reconstructed",
    "The request was reconstructed from what the program recorded, and is not the bytes that were sent.",
)
_IMPORTED = Caveat(
    "reconstructed",
    "The request was reconstructed from another tool's log. It may lack the prompt, tools or settings, "
    "so a divergence proves little.",
)
_HELD = Caveat(
    "held_by_provider",
    "Part of the history is on the provider's side, not in the request. Only the same provider and account "
    "can supply it, and only while they keep it.",
)


class Captured(Struct):
    body: bytes
    request: Request
    headers: Json
    caveats: list[Caveat]


def captured_request(view: View, call: Call) -> Captured:
    """Raises if there is nothing that could be sent."""
    record = call.record()
    api = string(record.get("api"))
    if api not in (*PATHS, None, "unknown"):
        raise HansardError(f"API mismatch: the call is {api}, and only {', '.join(PATHS)} can be sent again")
    seen = sent(view, call)
    body, request = seen.body, seen.request
    if body is None or request is None:
        raise HansardError(seen.problem)
    caveats = []
    if seen.fidelity == "scrubbed":
        caveats.append(_SCRUBBED_REQUEST)
    elif seen.fidelity != "exact":
        caveats.append(_SERIALISED if view.log.abilities.whole_requests else _IMPORTED)
    if request.held_by_provider:
        caveats.append(_HELD)
    if (response := view.response(call)) and response.record().get("fidelity") == "scrubbed":
        caveats.append(_SCRUBBED_REPLY)
    return Captured(body, request, mapping(record.get("headers")), caveats)


def made_decision(view: View, call: Call) -> bool:
    """False for a call that failed or never ended, such as one that an SDK went on to retry."""
    response = view.response(call)
    return response is not None and not response.failed


def recorded_decision(view: View, call: Call) -> Decision | None:
    """Raises `ObjectError` if the reply was altered or lost."""
    response = view.response(call)
    body = view.log.body(response) if response and not response.failed else None
    reply = None if body is None else parse_reply(body)
    return Decision.of(reply) if reply and reply.complete else None


def recorded_tokens(view: View, call: Call) -> int | None:
    response = view.response(call)
    usage = mapping(response.record().get("usage")) if response else {}
    counts = [usage[name] for name in ("input_tokens", "output_tokens") if type(usage.get(name)) is int]
    return sum(counts) if counts else None


def recorded_template(view: View, call: Call) -> str | None:
    """The prompt of the call's revision: its template or, with none given, the system prompt as sent."""
    return stored_revision(view.session, call.rev).prompt if call.rev else None


def refuse_side_effects(fields: Json) -> None:
    """Raises if the provider would run a tool, or change something that it keeps."""
    tools = objects(fields.get("tools"))
    hosted = [tool_name(tool) for tool in tools if not _caller_runs(tool)]
    hosted += [name for name in ("mcp_servers", "web_search_options") if fields.get(name) not in (None, [])]
    if hosted:
        raise HansardError(f"the provider would run these tools itself: {', '.join(hosted)}. Take them out to send it")
    if fields.get("conversation"):
        raise HansardError("its history is in a conversation on the provider's side, and the call would be added to it")
    if fields.get("background") and not fields.get("stream"):
        raise HansardError("it runs in the background, so each try would start a job and get no reply")
    if isinstance(fields.get("prompt"), dict):
        raise HansardError("its prompt is on the provider's side, and may name tools that the provider runs")


def _caller_runs(tool: Json) -> bool:
    kind = string(tool.get("type")) or "custom"
    if kind == "shell":
        return mapping(tool.get("environment")).get("type") == "local"
    return kind in _CALLER_RUN_TOOLS or kind.startswith(_CALLER_RUN_FAMILIES)
