"""A reply's Markdown as lines. Only markup goes: links keep their address, and HTML stays text."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from hansard_tui.present.code import highlighted
from hansard_tui.present.lines import Line, Span, line, split_rows

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_MARKUP = r"(?m)[*`]|\]\(|^ *(?:#+|[-+>]|\d+[.)]) "
_TOO_DEEP = r"(?m)^(?:[ \t>]|[-+*][ \t]|\d+[.)][ \t]){24}"
_MOST_NESTING = 100  # the parser drops what lies deeper
_LONGEST = 20_000
_EMPHASIS = {"strong": "strong", "em": "emphasis"}


def markdown_lines(text: str) -> list[Line]:
    if len(text) > _LONGEST or not re.search(_MARKUP, text) or re.search(_TOO_DEEP, text):
        return [line(text)]
    return list(_blocks(_parser().parse(text))) or [line(text)]


def markdown_spans(text: str) -> list[Span]:
    """As one paragraph, with its line breaks."""
    return [span for each in markdown_lines(text) for span in (("\n", ""), *each.prefix, *each.spans)][1:]


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # 40 ms

    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": _MOST_NESTING})
    parser.normalizeLink = str  # type: ignore[method-assign, assignment]
    return parser.disable(["reference", "image", "autolink", "entity", "escape", "lheading"])


def _blocks(tokens: list["Token"]) -> Iterator[Line]:
    leads: list[str] = []  # for each list item or quote that is open, what goes before its next line
    role = ""
    last_row = 0
    for token in tokens:
        if token.type == "list_item_open":
            leads.append(f"{token.info}{token.markup} " if token.info else f"{token.markup.replace('*', '•')} ")
        elif token.type == "blockquote_open":
            leads.append("> ")
        elif token.type in ("list_item_close", "blockquote_close"):
            if leads[-1] != _continued(leads[-1]):  # an item with no text, such as the answer "42."
                yield line("".join(leads))
            leads.pop()
        elif token.tag.startswith("h") and token.nesting:
            role = "heading" if token.nesting > 0 else ""
        elif token.nesting == 0 and token.map:
            if token.map[0] > last_row > 0:
                yield line()
            last_row = token.map[1]
            for spans in split_rows(_content(token, role)):
                first, leads = "".join(leads), list(map(_continued, leads))
                yield Line(spans, [(first, "dim")], [("".join(leads), "dim")])


def _continued(lead: str) -> str:
    return lead if lead == "> " else " " * len(lead)


def _content(token: "Token", role: str) -> list[Span]:
    if token.type == "inline":
        return _inline(token.children or [], role)
    if token.type == "hr":
        return [("───", "dim")]
    language, _, remark = token.info.strip().partition(" ")
    code = highlighted(token.content.removesuffix("\n"), language.lower())
    spans = [(text, own or "code") for text, own in code] if len(code) == 1 else code
    is_only_a_language = not remark and len(code) > 1
    return spans if is_only_a_language or not language else [(f"{token.info.strip()}\n", "dim"), *spans]


def _inline(tokens: list["Token"], role: str) -> list[Span]:
    spans: list[Span] = []
    roles = [role]
    closings: list[str] = []
    for token in tokens:
        if token.type == "link_open":
            roles.append("primary")
            closings.append(f" ({' '.join(map(str, token.attrs.values()))})")
        elif token.nesting > 0:
            # In `__init__.py`, `2*3*4` and `src/**/*.py` the signs are meant as they stand.
            before = next((text[-1] for text, _ in reversed(spans) if text), " ")
            is_meant = token.markup[0] == "_" or (before.isascii() and (before.isalnum() or before in "/.*"))
            roles.append(roles[-1] if is_meant else _EMPHASIS[token.tag])
            closings.append(token.markup * is_meant)
            spans.append((closings[-1], roles[-1]))
        elif token.nesting < 0:
            roles.pop()
            spans.append((closings.pop(), "dim" if token.type == "link_close" else roles[-1]))
        elif token.type in ("softbreak", "hardbreak"):
            spans.append(("\n", ""))
        else:
            spans.append((token.content, "code" if token.type == "code_inline" else roles[-1]))
    return spans
