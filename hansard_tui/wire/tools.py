"""The tools that a request offers: those in `tools`, as changed by what its history declares."""

from collections.abc import Iterator
from typing import Any

from hansard_tui.wire.content import Json, mapping, objects, tool_name

_DECLARATIONS = ("additional_tools", "configuration_update", "tool_addition", "tool_removal")


def offered_tools(fields: Json) -> list[Any]:
    """The schemas that are in effect at the end of the history."""
    listed = fields.get("tools") or fields.get("functions")
    if not isinstance(listed, list):
        listed = []
    declarations = [entry for entry in _entries(fields) if entry.get("type") in _DECLARATIONS]
    if not declarations:
        return listed
    offer = _Offer(listed)
    for declaration in declarations:
        offer.apply(declaration)
    return list(offer.tools.values())


def _entries(fields: Json) -> Iterator[Json]:
    yield from objects(fields.get("input"))
    for message in objects(fields.get("messages")):
        content = message.get("content")
        if not isinstance(content, list):  # as in most
            continue
        for block in objects(content):
            yield block
            if "tool_changes" in block:  # a compaction repeats the changes that it hides
                yield from objects(block["tool_changes"])


class _Offer:
    def __init__(self, listed: list[Any]) -> None:
        self.tools = {tool_name(tool): tool for tool in listed}
        self._defined = dict(self.tools)  # a reference may bring back one that was removed

    def apply(self, declaration: Json) -> None:
        given = declaration.get("tools")
        update: Json
        match declaration["type"]:
            case "tool_addition":
                update = {"add": [declaration.get("tool")]}
            case "tool_removal":
                update = {"remove": [declaration.get("tool")]}
            case "additional_tools":
                update = {"add": given}
            case _:
                update = {"replace": given} if isinstance(given, list) else mapping(given)
        if "replace" in update:
            self.tools = {}
        for reference in objects(update.get("remove")):
            self.tools.pop(tool_name(reference), None)
        for entry in objects(update.get("replace")) + objects(update.get("add")):
            self._add(entry)

    def _add(self, entry: Json) -> None:
        tool = entry.get("definition") or entry.get("reference") or entry
        name = tool_name(tool)
        if "reference" not in entry and not str(entry.get("type")).endswith("_reference"):
            self._defined[name] = tool
        if name in self._defined:
            self.tools[name] = self._defined[name]
