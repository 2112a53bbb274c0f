"""The two themes, and what each role of `present.lines` looks like under them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path
from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.theme import Theme

from hansard_tui.present.lines import People, Span, plain

DARK = Theme(
    name="hansard-dark",
    dark=True,
    primary="#7aa2f7",
    secondary="#7dcfff",
    accent="#c39bff",
    success="#8fd18a",
    warning="#f0bc62",
    error="#ff7a85",
    foreground="#d5daea",
    background="#14161f",
    surface="#1b1e2a",
    panel="#252a3a",
)
LIGHT = Theme(
    name="hansard-light",
    dark=False,
    primary="#2456c4",
    secondary="#0b7285",
    accent="#7b3fd1",
    success="#1d7434",
    warning="#935a00",
    error="#c22536",
    foreground="#222635",
    background="#fbfaf7",
    surface="#f1efe9",
    panel="#e3e1da",
)

# Kept apart from the colours that mean failure, warning and success.
_PEOPLE_ON_DARK = ("#5fd7e0", "#ff9ed2", "#ffa268", "#b7a6ff", "#c3e66e", "#6ee7b7", "#e8d9a8", "#9ec1ff")
_PEOPLE_ON_LIGHT = ("#00707d", "#b0226f", "#b04a00", "#5b3fd1", "#557000", "#00704d", "#74601c", "#1f55b8")


def _choice_file() -> Path:
    return user_state_path("hansard-tui") / "theme"


def remembered_theme() -> Theme:
    with suppress(OSError):
        return LIGHT if _choice_file().read_bytes() == LIGHT.name.encode() else DARK
    return DARK


def remember_theme(theme: Theme) -> None:
    with suppress(OSError):  # a read-only home only means choosing again next time
        _choice_file().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _choice_file().write_text(theme.name)


class Palette:
    def __init__(self) -> None:
        self._people = People(_PEOPLE_ON_DARK)
        self.use(DARK)

    def use(self, theme: Theme) -> None:
        def colour(name: str) -> Color:
            return Color.parse(getattr(theme, name))

        def ink(name: str, attributes: str = "") -> Style:
            return Style.parse(attributes) + Style(color=colour(name).rich_color)

        def wash(name: str, strength: float) -> Style:
            return Style(bgcolor=colour("background").blend(colour(name), strength).rich_color)

        def faded(strength: float) -> Style:
            return Style(color=colour("background").blend(colour("foreground"), strength).rich_color)

        self._people.colours = _PEOPLE_ON_DARK if theme.dark else _PEOPLE_ON_LIGHT
        self._roles = {
            "dim": faded(0.62 if theme.dark else 0.68),
            "faint": faded(0.25),
            "strong": Style(bold=True),
            "heading": ink("primary", "bold"),
            "ok": ink("success"),
            "error": ink("error"),
            "warning": ink("warning"),
            "accent": ink("accent"),
            "tool": ink("primary", "bold"),
            "primary": ink("primary"),
            "code": ink("secondary"),
            "emphasis": Style(italic=True),
            "activity": Style(color=colour("background").blend(colour("primary"), 0.6).rich_color),
            "recorded": ink("success"),
            "inferred": ink("warning"),
            "added": ink("success", "bold underline") + wash("success", 0.16),
            "removed": ink("error", "strike") + wash("error", 0.16),
            "added-passage": ink("success") + wash("success", 0.1),
            "removed-passage": ink("error") + wash("error", 0.1),
            "match": ink("background", "bold") + wash("warning", 1),
            "badge": ink("background", "bold") + wash("primary", 1),
            "badge-accent": ink("background", "bold") + wash("accent", 1),
            "badge-error": ink("background", "bold") + wash("error", 1),
            "selected": wash("primary", 0.2),
            "selected-elsewhere": wash("primary", 0.1),
        }
        self._combined: dict[tuple[str, Style], Style] = {}

    def style(self, role: str, base: Style) -> Style:
        if (role, base) not in self._combined:
            person = self._people.get(role)
            own = Style(color=person, bold=True) if person else self._roles.get(role, Style())
            self._combined[role, base] = base + own
        return self._combined[role, base]

    def segments(self, row: Iterable[Span], base: Style, width: int) -> list[Segment]:
        """`row` must already be safe: `present.layout` makes it so."""
        styled = [Segment(text, self.style(role, base)) for text, role in row]
        return Segment.adjust_line_length(styled, width, base)


def highlighted(row: list[Span], pattern: re.Pattern[str] | None) -> list[Span]:
    found = [match.span() for match in pattern.finditer(plain(row))] if pattern else []
    if not found:
        return row
    pieces, base = [], 0
    for text, role in row:
        done = 0
        for start, end in found:
            start, end = max(0, start - base), min(len(text), end - base)
            if start < end:
                pieces += [(text[done:start], role), (text[start:end], "match")]
                done = end
        pieces.append((text[done:], role))
        base += len(text)
    return pieces


PALETTE = Palette()
