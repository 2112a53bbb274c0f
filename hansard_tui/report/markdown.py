"""A report as Markdown, in which a log's text can become no markup, link or image."""

import re
from collections.abc import Iterator
from itertools import groupby

from hansard_tui.present.lines import CHANGE_MARKS, Line, marked_changes, plain
from hansard_tui.present.safe import safe, safe_line
from hansard_tui.report.document import Block, LabelledRows, Listing, Paragraph, Points, Quote, Report, Spans, Table

# Entities, where renderers disagree on what a backslash does.
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "`": "&#96;", "|": "&#124;"}
_MARKUP = re.compile(r"[&<>`|\\*\[\]~${#^]|(?<![^\W_])_|_(?![^\W_])|(?<==)=")
# Hosts, addresses, mentions and emoji codes are linked or replaced even when escaped, but not in a code span.
_WORD = re.compile(r"[^\s`|\\“”(),;\"]+")
_LINKABLE = re.compile(r"(?i)@|//|www\.|[.。][^\W\d_]|#\d|:\w*[^\W\d]:|\d\.\d+\.\d+\.\d")
_BLOCK_START = re.compile(r"^(\d*)([-+=:.)])(?!\d)")
_LEGEND = "Text in `[-…-]` was removed, and text in `{+…+}` was added."
_BOLD_ROLES = ("strong", "tool", "person:")


def _escaped(text: str) -> str:
    return _MARKUP.sub(lambda mark: _ENTITIES.get(mark[0], "\\" + mark[0]), text)


def _text(text: str) -> str:
    text, pieces, done = safe_line(text), [], 0
    for word in _WORD.finditer(text):
        if _LINKABLE.search(core := word[0].rstrip(".:!?")):
            pieces += [_escaped(text[done : word.start()]), f"`{core}`"]
            done = word.start() + len(core)
    return "".join([*pieces, _escaped(text[done:])])


def _inline(spans: Spans, between: str = " ") -> str:
    """`between` stands for each line break. No line can start a block of its own."""
    pieces = []
    for bold, run in groupby(spans, key=_is_bold):
        text = "\n".join(map(_text, plain(run).split("\n")))
        pieces.append(f"**{text}**" if bold and "\n" not in text else text)
    rows = filter(None, map(str.strip, "".join(pieces).split("\n")))
    return between.join(_BLOCK_START.sub(r"\1\\\2", row) for row in rows)


def _is_bold(span: tuple[str, str]) -> bool:
    """Asterisks beside punctuation or a space would show as they are."""
    text, role = span
    return role.startswith(_BOLD_ROLES) and text[:1].isalnum() and text[-1].isalnum() and not _LINKABLE.search(text)


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _rows(lines: list[Line]) -> Iterator[str]:
    for line in map(marked_changes, lines):
        lead = safe_line(plain(line.prefix))
        hanging = " " * len(lead) if line.hanging is None else safe_line(plain(line.hanging))
        for row in safe(plain(line.spans)).split("\n"):
            yield (lead + row).rstrip()
            lead = hanging


def _fenced(lines: list[Line]) -> str:
    text = "\n".join(_rows(lines))
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    has_changes = any(role in CHANGE_MARKS for line in lines for _, role in line.spans)
    return f"{fence}text\n{text}\n{fence}" + (f"\n\n{_LEGEND}" if has_changes else "")


def _block(block: Block) -> str:
    match block:
        case Paragraph(spans):
            return _inline(spans)
        case Points(items):
            return "\n".join(f"- {_inline(spans)}" for _, spans in items)
        case LabelledRows(rows):
            return "\n".join(f"- **{label}:** " + _inline(spans, "  \n  ") for label, spans in rows)
        case Quote(source, text):
            return f"> {_inline(source)}\n>\n> " + _inline(text, "  \n> ")
        case Table(head, cells, marked):
            body = [list(map(_inline, row)) for row in cells]
            if marked is not None:
                body[marked][0] = f"▶ {body[marked][0]}"
            return "\n".join(map(_row, [head, ["---"] * len(head), *body]))
        case Listing(lines):
            return _fenced(lines)


def as_markdown(report: Report) -> str:
    parts = [f"# {_text(report.title)}", _inline([(report.subtitle, "")])]
    for section in report.sections:
        parts += [f"## {section.title}", *map(_block, section.blocks)]
    return "\n\n".join([*parts, "---", _inline([(report.footer, "")])]) + "\n"
