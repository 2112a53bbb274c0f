"""Colours for source code, and for the output of a program that chose its own."""

import re
from functools import cache
from typing import TYPE_CHECKING

from hansard_tui.present.lines import Span

if TYPE_CHECKING:
    from pygments.lexer import Lexer  # type: ignore[import-untyped]

_LONGEST_COLOURED = 8000  # some lexers take quadratic time
_LANGUAGES = {"sh": "bash", "shell": "bash", "zsh": "bash", "py": "python", "js": "javascript", "ts": "typescript"}
_KNOWN = {*_LANGUAGES.values(), "json", "yaml", "toml", "sql", "go", "rust", "java", "c", "cpp", "ruby", "html", "css"}
_TOKEN_ROLES = {
    "Token.Comment": "dim",
    "Token.Keyword": "accent",
    "Token.Operator.Word": "accent",
    "Token.Literal": "code",
    "Token.Name.Builtin": "primary",
    "Token.Name.Function": "primary",
    "Token.Name.Tag": "primary",
    "Token.Name.Variable": "primary",
}
_STYLING = r"\x1b\[([0-9;:]{0,60})m|\x1b\[[012]?K"
# Red, green, yellow, blue, magenta and cyan, as the theme draws them. Nothing else is obeyed, so no text can hide.
_COLOURS = dict(enumerate(("error", "ok", "warning", "primary", "accent", "code"), 1))
_EXTENDED = r"(?<![0-9])([345]8)(?:;5;\d*|;2(?:;\d*){3})"


def highlighted(code: str, language: str) -> list[Span]:
    language = _LANGUAGES.get(language, language)
    if language not in _KNOWN:
        return [(code, "")]
    head, rest = code[:_LONGEST_COLOURED], code[_LONGEST_COLOURED:]
    # Unlike `get_tokens`, this leaves the text exactly as it is. Lexers expect a last line end.
    tokens = _lexer(language).get_tokens_unprocessed(head + "\n")
    spans = [(text[: len(head) - start], _role(str(kind))) for start, kind, text in tokens]
    if "".join(text for text, _ in spans) != head:
        return [(code, "")]
    return [*spans, (rest, "")]


@cache
def _lexer(language: str) -> "Lexer":
    from pygments.lexers import get_lexer_by_name  # type: ignore[import-untyped]  # 30 ms

    return get_lexer_by_name(language)


@cache
def _role(token: str) -> str:
    return next((role for kind, role in _TOKEN_ROLES.items() if token.startswith(kind)), "")


def without_colours(text: str) -> str:
    return re.sub(_STYLING, "", text) if "\x1b" in text else text


def with_own_colours(text: str, role: str) -> list[Span]:
    """Any escape that is not a colour stays in the text, where drawing makes it visible."""
    if "\x1b" not in text:
        return [(text, role)]
    spans = []
    current, done = role, 0
    for styling in re.finditer(_STYLING, text):
        spans.append((text[done : styling.start()], current))
        done = styling.end()
        if styling[1] is not None:
            current = _after_codes(styling[1], current, role)
    return [*spans, (text[done:], current)]


def _after_codes(codes: str, current: str, usual: str) -> str:
    for code in re.sub(_EXTENDED, r"\1", codes).split(";"):
        number = int(code.partition(":")[0] or 0)
        if number == 0 or number // 10 in (3, 9):
            current = _COLOURS.get(number % 10, usual)
    return current
