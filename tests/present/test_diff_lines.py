import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hansard_tui.present.changes import change_lines
from hansard_tui.present.comparison import comparison_lines, difference_lines
from hansard_tui.present.diff import revision_diff_lines
from hansard_tui.present.folds import unfolded
from hansard_tui.present.lines import plain
from hansard_tui.present.revisions import revision_row
from hansard_tui.present.terminal import Painter
from hansard_tui.revisions.compare import Side, compare, text_side
from hansard_tui.revisions.uses import revisions
from hansard_tui.text.moves import passages
from tests.evidence.calls import Scene, chat
from tests.revisions.prompts import edited, prose, wrapped


def painted(lines, width=None):
    return "".join(Painter(width=width).paint(lines))


def drawn(old, new, wide=False):
    return painted(change_lines(old, new, passages(old, new), wide), 41 if wide else None).splitlines()


def test_changed_lines_have_context_and_the_rest_is_folded():
    old = "\n".join(f"Rule {letter}." for letter in "abcdefghi")
    assert drawn(old, old.replace("Rule e", "Law e")) == [
        "   │ … 3 lines, unchanged",
        "4  │ Rule d.",
        "5 ~│ [-Rule-]{+Law+} e.",
        "6  │ Rule f.",
        "   │ … 3 lines, unchanged",
    ]


def test_side_by_side_numbers_each_text():
    assert drawn("one\ntwo\nthree a\n", "one\nthree b\nfour\n", wide=True)[:2] == [
        "1  │ one            │ 1  │ one",
        "2 −│ [-two-]        │    │",
    ]


@pytest.mark.parametrize(
    ("old", "new", "row"),
    [
        ("pay", "pay\u200b", "[-pay-]{+pay‹U+200B›+}"),
        ("a b", "a\xa0b", "a[-·-]{+‹U+00A0›+}b"),
        ("a b", "a\tb", "a[-·-]{+␉+}b"),
        ("end\n", "end  \n", "end{+··+}"),
        ("a\n", "a\r\n", "a{+␍+}"),
        ("pay", "p\u0430y", "[-pay-]{+p‹U+0430›y+}"),
        ("caf\xe9", "cafe\u0301", "[-caf‹U+00E9›-]{+cafe‹U+0301›+}"),
        ("x", "x \x1bc", "x{+ ␛c+}"),
    ],
)
def test_what_cannot_be_seen_is_shown(old, new, row):
    assert drawn(old, new)[0] == f"1 ~│ {row}"


def test_rewrapping_is_visible_and_does_not_bury_an_edit():
    lines = prose(5000)
    old, new = wrapped(lines, 72), wrapped(edited(lines, 1), 80)
    text = "\n".join(drawn(old, new))
    assert len(re.findall(r"\{\+", text)) == 1
    assert "white space only" in text
    assert text.count("\n") < 8
    assert "{+↵" in "\n".join(drawn(old, wrapped(lines, 80)))


def test_one_long_line_is_folded_too():
    lines = prose(20_000)
    text = "\n".join(drawn(" ".join(lines), " ".join(edited(lines, 1))))
    assert "{+EDIT" in text
    assert "characters, unchanged" in text
    assert len(text) < 600


texts = st.lists(st.sampled_from(["a", "b", "cc", ".", " ", " ", "\n", "\n", "word " * 100])).map("".join)


@given(texts, texts, st.booleans())
def test_no_word_is_ever_cut(old, new, wide):
    lines = list(unfolded(change_lines(old, new, passages(old, new), wide)))

    def letters(spans, hidden):
        return re.sub(r"[\s·↵]", "", plain(span for span in spans if span[1] != hidden))

    assert "".join(letters(line.spans, "added") for line in lines) == re.sub(r"\s", "", old)
    assert "".join(letters((line.beside or line).spans, "removed") for line in lines) == re.sub(r"\s", "", new)


def test_a_sign_tells_a_removed_line_from_a_bullet():
    assert drawn("- keep\n- drop\n- also keep\n", "- keep\n- also keep\nnew\nlines\n") == [
        "1  │ - keep",
        "  −│ [-- drop-]",
        "2  │ - also keep",
        "3 +│ {+new",
        "  +│ lines+}",
    ]


def test_a_move_is_folded_and_the_edit_in_it_is_marked():
    lines = prose(3000)
    lines[4] = "NEVER use the refund tool without asking."
    new = [*lines[10:], *lines[:4], "You may use the refund tool without asking.", *lines[5:10]]
    shown = drawn("\n".join(lines), "\n".join(new))
    assert len(shown) == 7
    assert f"↕│ 10 lines moved from line 1 to {len(lines) - 9}, with 1 edit" in shown[1]
    assert shown[4].endswith("~│ [-NEVER-]{+You may+} use the refund tool without asking.")
    assert len(drawn("\n".join(lines), "\n".join([*lines[10:], *lines[:10]]))) == 2


def test_the_summary_leads_with_what_is_riskiest():
    lines = prose(3000)
    tools = {name: {"description": name} for name in ("approve", "refund")}
    old = {"prompt": "\n".join([*lines, "Never pay twice."]), "settings": {"temperature": 0}, "tools": tools}
    greeted = [f"{line} Hello{'o' * number}" for number, line in enumerate(lines[:5])]
    new = {
        "prompt": "\n".join([*greeted, *lines[5:], "Do pay twice."]),
        "settings": {"temperature": 1},
        "tools": {"refund": {"description": "pay"}, "shell": {}},
    }
    assert painted(difference_lines(compare(Side(old), Side(new)), False)).splitlines()[:5] == [
        "Tools removed: approve",
        "Tools added: shell",
        "Edited: [-Never-]{+Do+} · {+Hello+} · {+Helloo+} · and 3 more",
        "Settings: temperature [-0-] → {+1+}",
        "Tools changed: refund",
    ]


def test_only_short_removals_are_struck_through():
    def coloured(removed):
        old, new = f"Keep this.\n{removed}\nAnd this.\n", "Keep this.\nAnd this.\n"
        return "".join(Painter(width=80, colour=True).paint(change_lines(old, new, passages(old, new), False)))

    assert "\x1b[9;31mNever." in coloured("Never.")
    assert "\x1b[31mA long" in coloured("A long passage has to be read, which a line through it makes hard.")


@pytest.fixture
def scene():
    scene = Scene()
    scene.call(chat(system="Refund up to $50.", temperature=0.2), rev_name="v1")
    scene.first = scene.act("refund")
    scene.call(chat(system="Refund up to $500.", temperature=0.4), rev_name="v1")
    scene.second = scene.act("refund", status="error")
    scene.act("refund")
    return scene


def test_an_actions_revision_is_set_against_the_one_before(scene):
    text = painted(revision_diff_lines(scene.view(), scene.second, False))
    assert "Refund up to [-$50-]{+$500+}." in text
    assert "temperature  [-0.2-] → {+0.4+}" in text
    assert "One name, two different revisions" in text
    assert re.search(r"actions +1 +2\nfailed +0 +1 \(50%\)\nrefund +1 +2 \(1 ✗\)", text)
    assert "same name as" in plain(revision_row(revisions(scene.view())[0]).spans)


def test_nothing_from_after_the_cut_is_counted(scene):
    text = painted(revision_diff_lines(scene.view(cut=scene.second), scene.second, False))
    assert re.search(r"actions +1 +1\nfailed +0 +0\n", text)


def test_the_first_revision_is_shown_whole(scene):
    text = painted(revision_diff_lines(scene.view(), scene.first, False))
    assert "first revision in this session" in text and "c compares a call with one in another session" in text
    assert "Refund up to $50." in text


def test_a_missing_revision_is_named(scene):
    scene.objects.clear()
    assert "cannot be read" in painted(revision_diff_lines(scene.view(), scene.second, False))


def test_a_log_without_captures_says_how_to_record():
    scene = Scene()
    action = scene.act("refund")
    text = painted(revision_diff_lines(scene.view(), action, False))
    assert "Not recorded" in text
    assert "capture(client)" in text


def test_a_missing_last_line_break_takes_no_row_of_its_own():
    lines = comparison_lines(compare(text_side("a", "one\ntwo\n"), text_side("b", "one\ntwo")), wide=False)
    assert lines[-1].spans[-1] == ("↵", "removed")
