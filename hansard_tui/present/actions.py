"""Actions and results as what they are: a script by its lines, an edit as a diff, output without its wrapping."""

import re
from itertools import islice
from typing import Any, NamedTuple

from hansard_tui.evidence.work import DELETE, READ, FileUse, Work, lines_of, work_of
from hansard_tui.log.decode import dumps, loads
from hansard_tui.present.code import highlighted, with_own_colours, without_colours
from hansard_tui.present.format import count, preview, shortened
from hansard_tui.present.lines import Line, Span, line, split_rows

_SIGNS = {"+": ("+ ", "ok"), "-": ("− ", "error"), " ": ("  ", "dim")}
_GLIMPSE_ROWS = 4
_WRAPPED = [("  ↪ ", "dim")]  # so that the rest of a long line cannot pass for a line of its own
_CODEX_HEADER = (
    r"(?:(?:Chunk ID:|Wall time:?|Original token count:|Total output lines:|Script completed)[^\n]*\n"
    r"|(?:Exit code:|Process exited with code) (?P<code>-?\d+)\n"
    r"|(?P<state>Process running[^\n]*|Script (?:failed|terminated|running)[^\n]*)\n)+Output:\n?"
)
_CLAUDE_WRAPPING = (
    r"\A<tool_use_error>|</tool_use_error>\Z"
    r"|(?<= has been updated\.) Here's the result of running `cat -n` on a snippet of the edited file:"
    r"|(?<=\ATodos have been modified successfully\.) Ensure that you continue to use the todo list to track your "
    r"progress\. Please proceed with the current tasks if applicable"
)
_CLAUDE_OPENINGS = ("<tool_use_error>", "The file ", "Todos have")


class Room(NamedTuple):
    """How much of a block of text to show."""

    rows: int
    row_chars: int
    hint: str = ""  # how to see the rest
    coloured: bool = True


def arguments(args: object, limit: int) -> str:
    """As in a call. Each value is cut by itself, so that a long one hides no other."""
    if not isinstance(args, dict) or not args:
        return ""
    each = max(24, limit // len(args))
    parts = []
    for name, value in args.items():
        if isinstance(value, str):
            parts.append(f"{name}={dumps(value if len(value) <= each else shortened(value, each)).decode()}")
        else:
            parts.append(f"{name}={value if type(value) is int and value.bit_length() < 64 else preview(value, each)}")
    text = ", ".join(parts).replace("\n", "␊")
    return text if len(text) <= 2 * limit else text[: 2 * limit] + "…"


def action_title(tool: str, args: object, limit: int) -> str:
    """On one row."""
    work = work_of(tool, args)
    if work is None:
        return f"{tool}({arguments(args, limit)})"
    if work.script:
        first, *others = lines_of(work.script.strip("\r\n")) or [""]
        more = f" (+{count(len(others), 'line')})" if others else ""
        return f"{tool} {_prompt(work)}{shortened(first, limit)}{more}"
    path = work.files[0].path
    more = f" and {count(len(work.files) - 1, 'other file')}" if work.files[1:] else ""
    return f"{tool} {path if len(path) <= limit else '…' + path[1 - limit :]}{more}"


def action_parts(tool: str, args: object, room: Room) -> tuple[list[Span], list[Line]]:
    """A heading, and the lines that go under it."""
    work = work_of(tool, args)
    if work is None:
        return _ordinary_call(tool, args, room)
    heading = [(tool, "tool")]
    if work.script:
        body = _script_lines(work, room)
        if len(body) == 1:
            heading += [(" ", ""), *body[0].prefix, *body.pop().spans]
    elif len(work.files) == 1:
        heading += [(" ", ""), *_file_spans(work.files[0], room)]
        body = _diff_lines(work.files[0].diff, room)
    else:
        body = _files_lines(work.files, room)
    if work.others:
        heading.append((f"  · {arguments(work.others, room.row_chars)}", "dim"))
    return heading, body


def _ordinary_call(tool: str, args: object, room: Room) -> tuple[list[Span], list[Line]]:
    """An argument of several lines, such as a query or a letter, keeps them."""
    body = []
    if isinstance(args, dict):
        for name, value in args.items():
            if isinstance(value, str) and "\n" in value.strip():
                args = {other: kept for other, kept in args.items() if other != name}
                rows = lines_of(value)
                body += [Line([(f"{name}:", "dim")], flat=True), *_text_lines(rows, room, "", "  ")]
    return [(tool, "tool"), (f"({arguments(args, room.row_chars)})", "")], body


def _prompt(work: Work) -> str:
    return "$ " if work.language == "bash" else "> "


def _script_lines(work: Work, room: Room) -> list[Line]:
    rows = lines_of(work.script.strip("\r\n"))
    shown = "\n".join(_within(rows, room._replace(row_chars=3 * room.row_chars)))  # many commands may share a line
    coloured = split_rows(highlighted(shown, work.language if room.coloured else ""))
    lines = [Line(spans, [("  ", "")], _WRAPPED) for spans in coloured]
    lines[0].prefix = [(_prompt(work), "dim")]
    return lines + _folded(len(rows) - len(lines), room)


def _file_spans(use: FileUse, room: Room) -> list[Span]:
    spans = [(shortened(use.path, room.row_chars), "")]
    if use.verb == DELETE:
        return [*spans, ("  delete", "error")]
    for sign in "+-" if use.verb != READ else ():
        if number := sum(row.startswith(sign) for row in use.diff):
            shown, role = _SIGNS[sign]
            spans.append((f" {shown[0]}{number:,}", role))
    return spans


def _files_lines(files: list[FileUse], room: Room) -> list[Line]:
    each = room._replace(rows=max(2, room.rows // len(files)))
    lines = []
    for use in files[: room.rows]:
        lines += [Line(_file_spans(use, room), flat=True), *_diff_lines(use.diff, each)]
    return lines + _folded(len(files) - room.rows, room, "file")


def _diff_lines(diff: list[str], room: Room) -> list[Line]:
    lines = []
    for row in _within(diff, room):
        if row[:1] in _SIGNS:
            sign, role = _SIGNS[row[0]]
            lines.append(Line([(row[1:], role)], [(sign, role)], _WRAPPED))
        else:
            lines.append(Line([(row.replace("@@", "⋯", 1), "dim")], hanging=_WRAPPED))
    return lines + _folded(len(diff) - len(lines), room)


def _text_lines(rows: list[str], room: Room, role: str, indent: str = "") -> list[Line]:
    spans = with_own_colours("\n".join(_within(rows, room)), role)
    lines = [Line(row, [(indent, "")], _WRAPPED) for row in split_rows(spans)]
    return lines + _folded(len(rows) - len(lines), room)


def _within(rows: list[str], room: Room) -> list[str]:
    """A single row more takes no more room than saying that it is folded."""
    shown = rows if len(rows) <= room.rows + 1 else rows[: room.rows]
    return [row if len(row) <= room.row_chars else _cut_row(row, room.row_chars) for row in shown]


def _cut_row(row: str, limit: int) -> str:
    return shortened(without_colours(row), limit)


def _folded(number: int, room: Room, noun: str = "line") -> list[Line]:
    return [line(f"… {count(number, f'more {noun}')}{room.hint}", "dim")] if number > 0 else []


def printed(output: str) -> str:
    """What a tool printed, without what its harness wrapped round it. An exit code other than 0 stays."""
    if output.startswith(_CLAUDE_OPENINGS):
        return re.sub(_CLAUDE_WRAPPING, "", output)
    if output.startswith('{"output":'):
        return _from_json(output)
    header = re.match(_CODEX_HEADER, output[:1000]) if "\nOutput:" in output else None
    if header is None:
        return output
    return _with_ending(header["code"], header["state"], output[header.end() :])


def _from_json(output: str) -> str:
    try:
        fields = loads(output.encode(errors="replace"))
    except ValueError:
        return output
    match fields:
        case {"output": str(text), "metadata": {"exit_code": int(code)}} if len(fields) == 2:
            return _with_ending(str(code), None, text)
    return output


def _with_ending(code: str | None, state: str | None, text: str) -> str:
    ending = state if code in (None, "0") else f"exit code {code}"
    return " · ".join(filter(None, [ending, text.strip("\n")]))


def output_preview(output: Any, limit: int) -> str:
    """On one row, on which a line break still shows."""
    if not isinstance(output, str):
        return preview(output, limit)
    return shortened(without_colours(printed(output)).strip(), limit).replace("\r\n", "\n").replace("\n", "␊")


def _closed_up(rows: list[str], wanted: int) -> list[str]:
    """Without blank rows among the first few, which are all that will show."""
    filled = list(islice((number for number, row in enumerate(rows) if row.strip()), wanted + 1))
    return [rows[number] for number in filled] + rows[max(filled, default=0) + 1 :]


def output_lines(output: Any, room: Room, role: str) -> list[Line]:
    """Empty if the tool printed nothing."""
    if not isinstance(output, str):
        return [Line([(preview(output, room.row_chars), role)])]
    text = printed(output).rstrip().lstrip("\r\n")
    if "\n" in text or "\x1b" in text:
        rows = lines_of(text)
        return _text_lines(_closed_up(rows, room.rows) if room.rows <= _GLIMPSE_ROWS else rows, room, role)
    return [Line([(shortened(text, room.row_chars), role)])] if text else []
