import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hansard_tui.text import align
from hansard_tui.text.textdiff import diff, similarity
from tests.revisions.prompts import edited, prose, wrapped


def applied(old, new):
    pieces, at = [], 0
    for change in diff(old, new):
        assert at <= change.old_start
        assert change.old == old[change.old_start : change.old_end] != change.new
        assert change.new == new[change.new_start : change.new_end]
        pieces += [old[at : change.old_start], change.new]
        at = change.old_end
    return "".join(pieces) + old[at:]


def edits(old, new):
    assert applied(old, new) == new
    return [(change.old, change.new) for change in diff(old, new) if not change.spacing]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("Refund up to $50 unasked.", "Refund up to $500 unasked.", [("$50", "$500")]),
        ("Limit: $1,250.50.", "Limit: $1,250.75.", [("$1,250.50", "$1,250.75")]),
        ("up to $50 per order", "up to $500 per customer", [("$50", "$500"), ("order", "customer")]),
        ("Do refund.", "Do not refund.", [("", "not ")]),
        ("You can refund.", "You can't refund.", [("can", "can't")]),
        ("- Never a.\n- Never c.\n", "- Never a.\n- Never b.\n- Never c.\n", [("", "- Never b.\n")]),
        ("one\ntwo", "one\ntwo\nthree", [("", "\nthree")]),
        ("Be kind. Be brief.", "Be kind. Be fair. Be brief.", [("", "Be fair. ")]),
        ("", "all new", [("", "all new")]),
        ('{"a":1,"limit":"50"}', '{"a":1,"limit":"500"}', [("50", "500")]),
        ("退款上限为五十元", "退款上限为五百元", [("十", "百")]),
        ("pay now", "pay\u200b now", [("pay", "pay\u200b")]),
        ("pay now", "pay\xa0now", [("", "\xa0")]),
        ("lone \ud800", "lone \ud801", [("\ud800", "\ud801")]),
    ],
)
def test_a_change_is_a_run_of_whole_words(old, new, expected):
    assert edits(old, new) == expected


def test_a_rewritten_sentence_is_not_cut_up_by_a_chance_word():
    assert edits("Always ask a manager in the first place.", "Use your own best judgement on the spot, quickly.") == [
        ("Always ask a manager in the first place", "Use your own best judgement on the spot, quickly")
    ]


@pytest.mark.parametrize(("old", "new"), [("a b", "a  b"), ("a\n", "a \n"), ("a\n", "a\r\n"), ("a", "a\n")])
def test_white_space_is_a_change_of_its_own_kind(old, new):
    assert [change.spacing for change in diff(old, new)] == [True]


@pytest.mark.parametrize("distinct", [None, 5])
@pytest.mark.parametrize("seed", range(20))
def test_one_inserted_line_is_one_change(seed, distinct):
    lines = prose(1500, seed, distinct)
    at = random.Random(seed).randrange(len(lines))
    extra = prose(1, seed + 100)[0]
    assert edits("\n".join(lines), "\n".join([*lines[:at], extra, *lines[at:]])) == [("", extra + "\n")]


@pytest.mark.parametrize("distinct", [None, 5])
@pytest.mark.parametrize("seed", range(20))
def test_rewrapping_leaves_the_one_real_edit(seed, distinct):
    lines = prose(3000, seed, distinct)
    ((_, added),) = edits(wrapped(lines, 72), wrapped(edited(lines, 1, seed), 76))
    assert added.startswith("EDIT")


@pytest.mark.parametrize("distinct", [None, 12])
@pytest.mark.parametrize(
    ("before", "after"),
    [("\n".join, "\n".join), (" ".join, " ".join), (lambda old: wrapped(old, 72), lambda new: wrapped(new, 100))],
    ids=["lines", "one line", "rewrapped"],
)
def test_200_edits_in_200_kb_are_200_changes(before, after, distinct):
    lines = prose(200_000, distinct=distinct)
    found = edits(before(lines), after(edited(lines, 200)))
    assert len(found) == 200
    assert all(len(removed.split()) == len(added.split()) == 1 for removed, added in found)


def test_a_long_insertion_between_edits_in_one_long_line():
    lines = prose(100_000)
    changed = edited(lines, 10)
    block = [f"new{number}" for number in range(20_000)]
    assert len(edits(" ".join(lines), " ".join(changed[:1000] + block + changed[1000:]))) == 11


texts = st.lists(st.sampled_from(["a", "b", "cc", ".", ",", "1", " ", " ", "\n", "\n", "\r\n", "\t", "\x0c", "語"]))


@settings(max_examples=500)
@given(texts.map("".join), texts.map("".join))
def test_the_changes_turn_old_into_new(old, new):
    assert applied(old, new) == new


@pytest.mark.parametrize("seed", range(60))
def test_the_changes_are_exact_when_the_text_is_cut_up_first(seed, monkeypatch):
    monkeypatch.setattr(align, "_WINDOW", 8)
    monkeypatch.setattr(align, "_ANCHOR_SPACING", 3)
    rng = random.Random(seed)
    old = rng.choices("abcdefghijklmnop"[: rng.randint(2, 16)], k=200)
    new = [word if rng.random() > seed / 60 else rng.choice(["", "a b", "x y z"]) for word in old]
    assert applied(" ".join(old), " ".join(new)) == " ".join(new)


def test_similarity_is_the_share_of_common_words():
    assert similarity("", "") == similarity("a b\nc", "a  b c") == 1
    assert similarity("a b c d", "a b c x") == 0.75
    assert similarity("a", "b") == similarity("", "b") == 0
