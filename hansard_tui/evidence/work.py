"""Reads an action's arguments as the work that they describe: a script to run, or files to read or change."""

import re
import shlex
from functools import lru_cache
from typing import Any, Final

from msgspec import Struct

from hansard_tui.evidence.tools import Tool, tool_called
from hansard_tui.text.align import differences

READ: Final = "read"
WRITE: Final = "write"
EDIT: Final = "edit"
DELETE: Final = "delete"

_READS = {"read", "view", "open", "cat"}
_WRITES = {"write", "create", "save", "edit", "editor", "replace", "patch"}
_DELETES = {"delete", "remove", "rm"}
_SHELLS = {"bash", "sh", "zsh", "dash"}
_PATHS = ("file_path", "path", "filePath", "notebook_path", "filename", "target_file")
_CONTENTS = ("content", "contents", "file_text", "new_source")
_REPLACEMENTS = (
    ("old_string", "new_string"),
    ("oldString", "newString"),
    ("old_str", "new_str"),
    ("oldText", "newText"),
    ("old_text", "new_text"),
)
_SCRIPTS = ("command", "cmd", "script")
_PATCHES = ("input", "patch", "diff", "patchText")
_TELLING = frozenset({*_PATHS, *_SCRIPTS, *_PATCHES, "code"})
_PATCH_OPENING = "*** Begin Patch"
_PATCH_VERBS = {"Add": WRITE, "Update": EDIT, "Delete": DELETE}
_PATCH_FILE = r"(?m)^\*\*\* (Add|Update|Delete) File: (.+?)\r?$\n?"
_PATCH_FRAME = r"(?m)^\*\*\* (?:End Patch|End of File)\r?$\n?"
_PATCH_MOVE = r"(?m)\*\*\* Move to: (.+?)\r?$"
_UNIFIED_FILE = r"(?m)^--- (?:a/)?([^\t\r\n]+).*\n\+\+\+ (?:b/)?([^\t\r\n]+).*\n(?=@@)"
_NO_FILE = "/dev/null"
_CONTEXT_LINES = 1


class FileUse(Struct):
    path: str
    verb: str
    diff: list[str] = []  # each row starts with +, - or a space; any other row parts two passages


class Work(Struct):
    others: dict[str, Any]  # the arguments that the rest does not show
    script: str = ""
    language: str = ""
    files: list[FileUse] = []


@lru_cache(maxsize=1024)
def may_be_work(tool: str) -> bool:
    """By its name alone. `command="start"` to a dishwasher is no script, and `path` to a web client is no file."""
    named = tool_called(tool)
    return named.runs or not named.words.isdisjoint(_READS | _WRITES | _DELETES)


def work_of(tool: str, args: object) -> Work | None:
    """None for an ordinary call."""
    if not isinstance(args, dict) or not may_be_work(tool) or _TELLING.isdisjoint(args):
        return None
    named = tool_called(tool)
    work = _patch(args) or _on_one_file(named.words, args) or _script(named, args)
    return work if work and (work.script or work.files) else None


def lines_of(text: str) -> list[str]:
    """Only LF and CRLF end a line. Any other control stays in it, to be made visible."""
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def _without(args: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in args.items() if name not in names}


def _first_text(args: dict[str, Any], names: tuple[str, ...]) -> str | None:
    for name in names:
        if isinstance(args.get(name), str):
            return name
    return None


def _script(tool: Tool, args: dict[str, Any]) -> Work | None:
    if not tool.runs:
        return None
    words = tool.words
    for name in _SCRIPTS:
        script = _command_line(args.get(name))
        if script:
            language = "python" if "python" in words else "bash"
            patched = _patched_files(script) if _PATCH_OPENING in script else []
            return Work(_without(args, name), script, language, [FileUse(use.path, use.verb) for use in patched])
    if words == {"exec"} and _first_text(args, ("input",)):  # Codex's code mode
        return Work(_without(args, "input"), args["input"], "javascript")
    if not words.isdisjoint({"python", "interpreter", "code"}) and _first_text(args, ("code",)):
        return Work(_without(args, "code"), args["code"], "python")
    return None


def _command_line(command: object) -> str:
    if isinstance(command, str):
        return command
    if not isinstance(command, list) or not all(isinstance(word, str) for word in command):
        return ""
    match command:
        case [shell, "-c" | "-lc", script] if shell.removeprefix("/usr").removeprefix("/bin/") in _SHELLS:
            return str(script)
    return shlex.join(command)


def _on_one_file(words: frozenset[str], args: dict[str, Any]) -> Work | None:
    place = _first_text(args, _PATHS)
    if place is None:
        return None
    path = args[place]
    if replaced := _replacement(args):
        names, diff = replaced
        return Work(_without(args, place, *names), files=[FileUse(path, EDIT, diff)])
    if edits := _edits(args.get("edits")):
        return Work(_without(args, place, "edits"), files=[FileUse(path, EDIT, edits)])
    content = _first_text(args, _CONTENTS)
    if content and not words.isdisjoint(_WRITES):
        added = [f"+{row}" for row in lines_of(args[content])]
        return Work(_without(args, place, content), files=[FileUse(path, WRITE, added)])
    if args.get("command") == "view" or not words.isdisjoint(_READS):
        return Work(_without(args, place), files=[FileUse(path, READ)])
    for verb, names_for_it in ((DELETE, _DELETES), (EDIT, _WRITES)):
        if not words.isdisjoint(names_for_it) and not words.isdisjoint({"file", "edit", "editor"}):
            return Work(_without(args, place), files=[FileUse(path, verb)])
    return None


def _replacement(args: dict[str, Any]) -> tuple[tuple[str, str], list[str]] | None:
    """The two arguments that give an old and a new text, and their diff."""
    for old, new in _REPLACEMENTS:
        if isinstance(args.get(old), str) and isinstance(args.get(new), str):
            return (old, new), _diff(args[old].split("\n"), args[new].split("\n"))
    return None


def _edits(edits: object) -> list[str]:
    """Several replacements in one file. Empty unless all can be read."""
    rows: list[str] = []
    for edit in edits if isinstance(edits, list) else ():
        replaced = _replacement(edit) if isinstance(edit, dict) else None
        if replaced is None:
            return []
        names, diff = replaced
        options = " ".join(f"{name}={value}" for name, value in _without(edit, *names).items() if value)
        if rows or options:
            rows.append(f"@@ {options}".rstrip())
        rows += diff
    return rows


def _diff(old: list[str], new: list[str]) -> list[str]:
    rows: list[str] = []
    done = 0
    for start, end, new_start, new_end in differences(old, new):
        kept = old[done:start]
        if not rows:
            kept = kept[-_CONTEXT_LINES:]
        elif len(kept) > 2 * _CONTEXT_LINES + 1:
            rows += [*(f" {row}" for row in kept[:_CONTEXT_LINES]), "@@"]
            kept = kept[-_CONTEXT_LINES:]
        rows += [f" {row}" for row in kept]
        rows += [f"-{row}" for row in old[start:end] if old != [""]]
        rows += [f"+{row}" for row in new[new_start:new_end] if new != [""]]
        done = end
    return rows + [f" {row}" for row in old[done : done + _CONTEXT_LINES] if row]


def _patch(args: dict[str, Any]) -> Work | None:
    match args.get("command"):
        case ["apply_patch", str(text)]:
            name = "command"
        case _:
            name = _first_text(args, _PATCHES) or ""
            text = args[name] if name else ""
    if text.lstrip().startswith(_PATCH_OPENING):
        files = _patched_files(text)
    elif text.startswith(("--- ", "diff ", "Index: ")):
        files = _unified_files(text)
    else:
        return None
    return Work(_without(args, name), files=files) if files else None


def _patched_files(patch: str) -> list[FileUse]:
    """Of a patch in the form that OpenAI's models write."""
    _, *pieces = re.split(_PATCH_FILE, re.sub(_PATCH_FRAME, "", patch))
    files = []
    for verb, path, body in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        files.append(FileUse(path, _PATCH_VERBS[verb], lines_of(body.removeprefix("@@\n"))))
        if moved := re.match(_PATCH_MOVE, body):
            files.append(FileUse(moved[1], WRITE))
    return files


def _unified_files(patch: str) -> list[FileUse]:
    preamble, *pieces = re.split(_UNIFIED_FILE, patch)
    if preamble.count("diff ") > 1:  # it begins with a change that has no lines, such as a rename, which must show
        return []
    files = []
    for old, new, body in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        if new == _NO_FILE:
            files.append(FileUse(old, DELETE, lines_of(body)))
        else:
            files.append(FileUse(new, WRITE if old == _NO_FILE else EDIT, lines_of(body)))
    return files
