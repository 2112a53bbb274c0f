"""Refuses a call that would have the provider run a tool, or change something that it keeps."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from hansard_tui.errors import HansardError, ObjectError
from hansard_tui.log.decode import loads
from hansard_tui.log.events import Call, order_key
from hansard_tui.sessions.session import SessionPart
from hansard_tui.sessions.view import View
from hansard_tui.wire.content import Json, mapping, objects, tool_name
from hansard_tui.wire.request import held_by_provider

# Any other type of tool is taken to be run by the provider, in the course of the call.
_CALLERS_TYPES = re.compile(
    r"function|custom|namespace|local_shell|apply_patch|computer|computer_use(_preview)?"
    r"|(bash|text_editor|computer|memory|wait|browser_toolset|computer_toolset)_\d+"
)
_EITHER_SIDE = ("tool_search", "video_read")  # `execution` says which
# The keys under which a tool, or a list of them, may be declared at any depth.
_DECLARING = ("tools", "definition")
# Settings by which providers and gateways turn on tools of their own, or reach another server.
_TOOL_SWITCHES = frozenset(
    {"mcp_servers", "server_url", "connector_id", "skills", "web_search_options", "search_parameters", "data_sources"}
    | {"enable_search", "enable_code_interpreter", "plugins", "connectors", "integrations", "compound_custom"}
    | {"tool_ids", "tool_servers"}
)
# These hold the caller's own schemas and data, in which any key may occur.
_DATA = frozenset(
    {"parameters", "input_schema", "output_schema", "input_examples", "schema", "json_schema", "guided_json"}
    | {"metadata", "documents", "arguments", "input", "output"}
)


def refuse_side_effects(view: View, call: Call, fields: Json) -> None:
    """`fields` is the call's request, after any edits."""
    hosted = list(_providers_tools(fields))
    if ":online" in str(fields.get("model")):
        hosted.append("the web search that :online adds to the model")
    if hosted:
        raise HansardError(f"the provider would run these tools itself: {', '.join(hosted)}. Take them out to send it")
    if fields.get("conversation"):
        raise HansardError("its history is in a conversation on the provider's side, and the call would be added to it")
    if fields.get("background") and not fields.get("stream"):
        raise HansardError("it runs in the background, so each try would start a job and get no reply")
    if isinstance(fields.get("prompt"), dict):
        raise HansardError("its prompt is on the provider's side, and may name tools that the provider runs")
    if held_by_provider(fields):
        _HeldTools.of(view.session).refuse(view, call)


def _providers_tools(fields: Json) -> Iterator[str]:
    """The name of each, with its place as `--unset` takes it, wherever in the request it is declared."""
    pending: list[tuple[str, Any]] = [("", fields)]
    while pending:
        place, node = pending.pop()
        if isinstance(node, list):
            pending += reversed([(f"{place}{index}.", entry) for index, entry in enumerate(node)])
        if not isinstance(node, dict):
            continue
        if node.get("type") == "mcp_approval_response" and node.get("approve"):
            yield f"an approved MCP call ({place[:-1]})"
        for key, value in node.items():
            if key in _DECLARING and (hosted := _not_the_callers(value, place + key)):
                yield from hosted
            elif key in _TOOL_SWITCHES and value not in (None, False, []):
                yield place + key
            elif isinstance(value, dict | list) and (key not in _DATA or (key == "input" and node is fields)):
                pending.append((f"{place}{key}.", value))


def _not_the_callers(declared: object, place: str) -> list[str]:
    if isinstance(declared, list):
        tools = [(tool, f"{place}.{index}") for index, tool in enumerate(declared)]
    elif isinstance(declared, dict) and declared.keys() <= {"add", "remove", "replace"}:
        entries = objects(declared.get("add")) + objects(declared.get("replace"))
        # A reference turns on a tool that may have been declared where this request cannot show it.
        tools = [(entry.get("definition") or entry.get("reference") or entry, place) for entry in entries]
    else:
        tools = [(declared, place)]
    return [f"{_named(tool)} ({where})" for tool, where in tools if tool and not _caller_runs(mapping(tool))]


def _named(tool: Any) -> str:
    if isinstance(tool, dict) and not tool.keys() & {"type", "name"}:
        return "/".join(tool)  # as in {"google_search": {}}
    return tool if isinstance(tool, str) else tool_name(tool)


def _caller_runs(tool: Json) -> bool:
    kind = tool.get("type")
    if kind is None:
        return "name" in tool or "function" in tool
    if kind == "shell":
        return mapping(tool.get("environment")).get("type") == "local"
    if kind in _EITHER_SIDE:
        return tool.get("execution") == "client"
    return _CALLERS_TYPES.fullmatch(str(kind)) is not None


class _HeldTools(SessionPart):
    """A tool that was declared within a history stays in effect while the provider holds that history."""

    def start_over(self) -> None:
        self._calls_read = 0
        self._first: tuple[Call, list[str]] | None = None  # the first call to declare any, and their names

    def refuse(self, view: View, call: Call) -> None:
        calls = view.calls()
        if len(calls) != self._calls_read:
            declared = ((other, _left_with_provider(view, other)) for other in calls)
            self._first = next(((other, hosted) for other, hosted in declared if hosted), None)
            self._calls_read = len(calls)
        if self._first is None:
            return
        first, hosted = self._first
        if order_key(first) < order_key(call):
            raise HansardError(
                f"its history is on the provider's side, where {first.id} declared tools "
                f"that the provider runs: {', '.join(hosted)}"
            )


def _left_with_provider(view: View, call: Call) -> list[str]:
    with suppress(ObjectError, ValueError):
        fields = mapping(loads(view.log.body(call) or b""))
        # A response's own `tools` last for that response alone. Of a thread, that is not known.
        kept = fields if fields.get("thread") else {"input": fields.get("input")}
        return list(_providers_tools(kept))
    return []
