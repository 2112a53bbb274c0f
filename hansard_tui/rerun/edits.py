"""What-if changes to a request. Each touches its own part of the body, and leaves the rest as it was."""

from pathlib import Path
from typing import Any

from msgspec import UNSET, Struct

from hansard_tui.errors import HansardError
from hansard_tui.wire.content import Json, decoded, objects
from hansard_tui.wire.model import CHAT, MESSAGES, Item, JsonPath, Request


class DoesNotApply(HansardError):
    """This call has no such part to change."""


class Prompt(Struct, frozen=True):
    text: str
    # True for a revision whose placeholders must all be filled; False for text that goes out as it is.
    # None for a file, which may be either.
    is_template: bool | None = None


class Edits(Struct, frozen=True):
    model: str | None = None
    settings: dict[str, Any] = {}  # a dot in a name reaches into an object, as in `reasoning.effort`
    unset: tuple[str, ...] = ()
    prompt: Prompt | None = None
    tool_results: dict[str, str] = {}  # by tool call id, or by tool name for its latest result
    restore: tuple[str, ...] = ()  # ids of messages that the request lacks


def parse_setting(assignment: str) -> tuple[str, Any]:
    """`KEY=VALUE`, where the value is JSON if it can be, and else a string."""
    name, equals, value = assignment.partition("=")
    if not equals or "" in name.split("."):
        raise HansardError(f"a setting is written KEY=VALUE, as in temperature=0; got {assignment!r}")
    parsed = decoded(value)
    if parsed is value and value.lstrip().startswith(("{", "[")):
        raise HansardError(f"the value of {name} is not valid JSON")
    if isinstance(parsed, float) and not abs(parsed) < float("inf"):
        raise HansardError(f"the value of {name} is not a finite number")
    return name, parsed


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise HansardError(f"{path} is not UTF-8 text") from None


def value_at(body: Any, path: JsonPath) -> Any:
    """`UNSET` if there is none."""
    try:
        for step in path:
            body = body[step]
    except (LookupError, TypeError):
        return UNSET
    return body


def set_setting(body: Json, name: str, value: Any) -> Any:
    """Removes the setting if `value` is `UNSET`. Returns what it was."""
    *parents, last = name.split(".")
    for parent in parents:
        if body.get(parent) is None:
            if value is UNSET:
                return UNSET
            body[parent] = {}
        if not isinstance(body[parent], dict):
            raise HansardError(f"cannot set {name}: {parent} is not an object")
        body = body[parent]
    old = body.get(last, UNSET)
    if value is UNSET:
        body.pop(last, None)
    else:
        body[last] = value
    return old


def set_text(body: Json, path: JsonPath, text: str) -> None:
    """A list of blocks stays one, and keeps its images and cache marks."""
    holder = value_at(body, path[:-1])
    content = value_at(body, path)
    blocks = [block for block in objects(content) if isinstance(block.get("text"), str) and "type" in block]
    if blocks:
        blocks[-1]["text"] = text  # the last, which is where a cache mark goes
        superseded = set(map(id, blocks[:-1]))
        content[:] = [block for block in content if id(block) not in superseded]
    else:
        holder[path[-1]] = text


def set_prompt(body: Json, request: Request, text: str) -> None:
    """Moves entries of the history, so it must follow every edit that uses `Item.path`."""
    if request.system_paths:
        first, *rest = request.system_paths
        set_text(body, first, text)
        for key, index, *_ in reversed(rest):
            del body[str(key)][index]
    elif request.api == CHAT:
        body["messages"].insert(0, {"role": "system", "content": text})
    else:
        body["system" if request.api == MESSAGES else "instructions"] = text


def tool_result(request: Request, name: str) -> Item:
    results = [item for item in reversed(request.history) if item.role == "tool"]
    by_id = (item for item in results if item.tool_call_id == name)
    found = next(by_id, None) or next((item for item in results if item.name == name), None)
    if found is None:
        names = ", ".join(sorted({item.name or item.tool_call_id or "?" for item in results})) or "none"
        raise DoesNotApply(f"the request holds no result of {name} (it has: {names})")
    return found
