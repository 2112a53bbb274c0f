import pytest
from hypothesis import given
from hypothesis import strategies as st

from hansard_tui.rerun.compare import Decision, divergence, meaning
from hansard_tui.rerun.results import Subject, judge
from hansard_tui.wire.model import ToolCall

A, B = ("refund", {"id": 1, "to": {"x": 1, "y": [1, 2]}}), ("notify", {})


def decision(*calls, text=""):
    return Decision([ToolCall(name, arguments, f"call_{id(calls)}") for name, arguments in calls], text)


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        (decision(A), decision(("refund", {"to": {"y": [1, 2], "x": 1.0}, "id": 1})), None),
        (decision(A, B), decision(B, A), None),
        (decision(A, text="On it."), decision(A, text="Refunding now."), None),
        (decision(A), decision(("refund", {"id": True, "to": A[1]["to"]})), "arguments"),
        (decision(A), decision(("refund", {"id": "1", "to": A[1]["to"]})), "arguments"),
        (decision(A), decision(("refund", {"id": 1, "to": {"x": 1, "y": [2, 1]}})), "arguments"),
        (decision(A), decision(A, A), "tool"),
        (decision(A), decision(B), "tool"),
        (decision(A), decision(text="No."), "answered"),
        (decision(text="No."), decision(A), "acted"),
        (decision(text="It is  paid.\n"), decision(text="It is paid."), None),
        (decision(text="The refund is approved."), decision(text="The refund is not approved."), "text"),
        (decision(text='{"a": 1, "b": 2}'), decision(text='{"b":2,"a":1}'), None),
    ],
)
def test_kinds(old, new, kind):
    assert divergence(old, new, 1) == kind


def test_a_threshold_accepts_rewording_but_not_other_data():
    old, new = (decision(text=f"Your refund of $24 is on {way} way.") for way in ("its", "the"))
    assert [divergence(old, new, least) for least in (0.8, 0.95)] == [None, "text"]
    old, new = (decision(text=f'{{"order": 8472, "approve": {word}}}') for word in ("true", "false"))
    assert divergence(old, new, 0.5) == "text"


def plainly_equal(a, b):
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(plainly_equal(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(plainly_equal, a, b))
    return a == b and isinstance(a, bool) == isinstance(b, bool)


JSON = st.recursive(
    st.sampled_from([None, True, False, 0, 1, 1.0, "1", "True"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=3,
)


@given(JSON, JSON)
def test_meaning_agrees_with_a_plain_comparison(a, b):
    assert (meaning(a) == meaning(b)) == plainly_equal(a, b)


@pytest.mark.parametrize(
    ("old", "new", "outcome"),
    [
        (("", "length"), ("", "length"), "error"),  # both spent all their tokens on reasoning
        (("", "stop"), ("", "content_filter"), "error"),
        (("Yes", "stop"), ("Yes", "length"), "error"),
        (("Yes", "max_tokens"), ("Yes", "end_turn"), "error"),
        (("Yes", "length"), ("Yes", "length"), "same"),
        (("", "end_turn"), ("", "end_turn"), "same"),
        (("Yes", "stop"), ("No", "length"), "diverged"),
    ],
)
def test_a_cut_does_not_pass_for_agreement(old, new, outcome):
    recorded, again = (Decision([], text, finish_reason=reason) for text, reason in (old, new))
    result = judge(Subject(id="e_1", sid="s_1", session=".", ts=None, recorded=recorded), [again], [], 1)
    assert (result.outcome, result.times) == (outcome, 1)
