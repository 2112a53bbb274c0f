"""What-if changes to a request. Each touches its own part of the body, and leaves the rest as it was."""

from pathlib import Path
from typing import Any

from msgspec import UNSET, Struct

from hansard_tui.errors import HansardError
from hansard_tui.log.events import Event
from hansard_tui.sessions.view import View
from hansard_tui.wire.content import Json, decoded, mapping, objects, read_content
from hansard_tui.wire.model import CHAT, MESSAGES, RESPONSES, Item, JsonPath, Request


class DoesNotApply(HansardError):
    """This call has no such part to change."""


class Prompt(Struct, frozen=True):
    text: str
    # True for a revision whose placeholders must all be filled; False for text that goes out as it is.
    # None for a file, which may be either.
    is_template: bool | None = None
    sid: str | None = None  # the session that it was taken from, with which it is to be deleted


class Edits(Struct, frozen=True):
    model: str | None = None
    settings: dict[str, Any] = {}  # a dot in a name reaches inside, as in `reasoning.effort` or `tools.0`
    unset: tuple[str, ...] = ()
    prompt: Prompt | None = None
    tool_results: dict[str, str] = {}  # by tool call id, or by tool name for its latest result
    restore: tuple[str, ...] = ()  # ids of messages that the request lacks
    drop: tuple[str, ...] = ()  # ids of messages, replies and tool results that it holds

    def __post_init__(self) -> None:
        # From an unset shell variable. Testing the old model in its place would pass any gate.
        if self.model is not None and not self.model.strip():
            raise HansardError("the model's name is empty")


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
        return path.read_bytes().decode("utf-8-sig")  # not read_text, which would change its line ends
    except UnicodeDecodeError:
        raise HansardError(f"{path} is not UTF-8 text") from None


def named_event(view: View, prefix: str) -> Event:
    """The event that an edit names. In a run over many sessions, most do not have it."""
    try:
        return view.session.find(prefix)
    except HansardError as error:
        raise DoesNotApply(str(error)) from None


def history_key(request: Request) -> str:
    return "input" if request.api == RESPONSES else "messages"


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
    holder: Any = body
    for parent in parents:
        key = _key_in(holder, parent, name)
        if value_at(holder, (key,)) in (None, UNSET):
            if value is UNSET:
                return UNSET
            holder[key] = {}
        holder = holder[key]
        if not isinstance(holder, dict | list):
            raise HansardError(f"cannot set {name}: {parent} is not an object")
    key = _key_in(holder, last, name)
    old = value_at(holder, (key,))
    if value is not UNSET:
        holder[key] = value
    elif old is not UNSET:
        del holder[key]
    return old


def _key_in(holder: Json | list[Any], step: str, name: str) -> str | int:
    if isinstance(holder, dict):
        return step
    if step not in map(str, range(len(holder))):
        raise HansardError(f"cannot set {name}: {step} is no place in a list of {len(holder)}")
    return int(step)


def _changed_run(pieces: list[str], joint: str, text: str) -> tuple[int, int, str]:
    """`text` is to replace the joined pieces. Gives the start and stop of those that change, and their new text."""
    start, stop = 0, len(pieces)
    while stop - start > 1 and text.startswith(pieces[start] + joint):
        text, start = text.removeprefix(pieces[start] + joint), start + 1
    while stop - start > 1 and text.endswith(joint + pieces[stop - 1]):
        text, stop = text.removesuffix(joint + pieces[stop - 1]), stop - 1
    return start, stop, text


def set_text(body: Json, path: JsonPath, text: str) -> None:
    """A list of blocks stays one, and keeps its images and the blocks at either end that do not change."""
    content = value_at(body, path)
    if not any("type" in block and isinstance(block.get("text"), str) for block in objects(content)):
        if not (isinstance(content, list) and "image" in read_content(content)[1]):
            value_at(body, path[:-1])[path[-1]] = text
            return
        content.append({"type": "input_text" if path[0] == "input" else "text", "text": ""})
    pieces = [read_content([block])[0] for block in content]
    places = [place for place, block in enumerate(content) if pieces[place] or mapping(block).get("text") == ""]
    start, stop, text = _changed_run([pieces[place] for place in places], "\n", text)
    *merged, last = places[start:stop]  # the last stays, as that is where a cache mark goes
    block = mapping(content[last])
    content[last] = (block if "text" in block else {"type": "text"}) | {"text": text}
    for place in reversed(merged):
        del content[place]


def set_prompt(body: Json, request: Request, text: str) -> None:
    """Moves entries of the history, so it must follow every edit that uses `Item.path`."""
    if paths := request.system_paths:
        start, stop, text = _changed_run([read_content(value_at(body, path) or "")[0] for path in paths], "\n\n", text)
        set_text(body, paths[start], text)
        for key, index, *_ in reversed(paths[start + 1 : stop]):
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
