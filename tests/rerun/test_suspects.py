"""Whatever is taken out, what is left is well formed."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hansard_tui.rerun.bisect.case import Case
from hansard_tui.rerun.bisect.passages import passages, without
from hansard_tui.rerun.bisect.target import Question
from hansard_tui.rerun.selection import find_event
from tests.conftest import ROUNDS
from tests.rerun.crowd import REQUEST, chatter, faults, record_crowd
from tests.rerun.recorded import APIS

TEXTS = st.text('ab .!\n"\\n1:é。')
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
)


@given(st.lists(VALUES, max_size=3), st.booleans(), st.randoms(use_true_random=False))
def test_json_stays_json(value, ascii_only, chance):
    text = json.dumps(value, ensure_ascii=ascii_only)
    removed = [passage for passage in passages(text) if chance.random() < 0.5]
    assert len(json.loads(without(text, removed))) == len(value)


@given(TEXTS)
def test_every_word_of_a_text_is_in_a_passage(words):
    text = f"a{words}"
    assert not without(text, passages(text)).strip()


@pytest.mark.parametrize("api", APIS)
def test_any_set_of_suspects_leaves_a_valid_request(root, api):
    action, _ = record_crowd(root, [*chatter(12), ("bao", REQUEST), ("tool", '{"a": 1}')], api, lost=[3, 10])
    case, chance = Case(*find_event(action, root), Question()), random.Random(api)
    for _ in range(100 * ROUNDS):
        share = chance.random()
        body = case.body_without([suspect for suspect in case.lineup.suspects if chance.random() < share])
        assert faults(json.loads(body)) == [] and REQUEST.encode() in body
