from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from hansard_tui.present.layout import rows
from hansard_tui.present.lines import Line, plain
from hansard_tui.present.safe import reveal, safe
from hansard_tui.present.terminal import Painter

pieces = st.lists(st.text("ab 配é\n\x1b\t", max_size=30), max_size=5)


@given(pieces, st.integers(2, 60), st.integers(0, 12), st.integers(0, 12))
def test_wrapping_fits_and_loses_nothing(texts, width, lead, hang):
    spans = [(text, str(n)) for n, text in enumerate(texts)]
    wrapped = list(rows(Line(spans, [(">" * lead, "dim")], [(" " * hang, "")]), width))
    assert all(cell_len(plain(row)) <= width for row in wrapped)
    for number, text in enumerate(texts):
        drawn = "".join(piece for row in wrapped for piece, role in row if role == str(number))
        assert "".join(drawn.split()) == "".join(safe(text).split())


def test_controls_become_visible_and_emoji_stay_whole():
    assert safe("\x1b]0;x\x07 \x9b \u202e a\u200bb \r") == "␛]0;x␇ ‹U+009B› ‹U+202E› a‹U+200B›b ␍"
    assert safe("👩\u200d💻 ⚠\ufe0f") == "👩\u200d💻 ⚠\ufe0f"
    assert safe("a\u200db") == "a‹U+200D›b"
    assert reveal("a\xa0b\t") == "a‹U+00A0›b␉"


def test_a_line_break_in_a_log_cannot_forge_a_row():
    [text] = Painter().paint([Line([("one\n12:00 admin two", "")], [("12:00 x\ny ", "")])])
    assert text == "12:00 x␊y one\n          12:00 admin two\n"


def test_without_colour_changes_are_marked():
    change = Line([("up to ", ""), ("$50", "removed"), ("$500", "added")])
    assert list(Painter().paint([change])) == list(Painter(width=80).paint([change])) == ["up to [-$50-]{+$500+}\n"]
