"""The index never changes an answer: not which rows match, and not their causes."""

import json
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hansard_tui.attribution.rules import cause_of
from hansard_tui.log.base import Listing
from hansard_tui.search import chunks
from hansard_tui.search.find import find
from hansard_tui.search.terms import Query
from hansard_tui.storage.catalog import open_session
from hansard_tui.storage.rows import rows_of
from tests.storage.roots import action, result, write_events

texts = st.text("ab1 _-ßSİıͅ配\n\\\"'*\0\ud800", min_size=1, max_size=6) | st.text(min_size=1, max_size=4)
values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers(0, 3) | texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["id", "aId", "x"]), inner),
    max_leaves=4,
)
people = st.sampled_from(["amara", "bao"])
turns = st.sampled_from(["t_1", "t_2"])
messages = st.sampled_from(["m_1", "m_2", "m_3"])
actions = st.sampled_from(["a_1", "a_2", "a_3"])
cited = st.none() | st.lists(messages, max_size=2)
times = st.just("unreadable") | st.integers(0, 6).map(
    lambda seconds: (datetime(2025, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)).isoformat()
)


def event(kind, /, **fields):
    return st.fixed_dictionaries({"type": st.just(kind), "ts": times, **fields})


events = st.one_of(
    event("message", id=messages, user_id=people, text=st.sampled_from(["x", "y"]), entities=values),
    event("turn.start", turn_id=turns, context_message_ids=cited, entities=values),
    event("turn.end", turn_id=turns),
    event("agent.action", id=actions, turn_id=turns, kind=texts, name=texts, caused_by=cited, args=values),
    event("agent.action_result", turn_id=turns, action_id=actions, status=st.sampled_from(["ok", "no"]), output=values),
    event("model.request", turn_id=turns, model=values, rev=values, rev_name=values, entities=values),
    event("correction", target_id=messages, field=st.just("user_id"), value=people, user_id=people),
    event("correction", target_id=messages, field=st.just("text"), value=st.just("x"), user_id=people),
    event("correction", target_id=actions, field=st.just("caused_by"), value=cited, user_id=people),
)


def summary(cause):
    return cause.method, cause.confidence, cause.candidates, cause.contested


def assert_causes_agree(root, name):
    session = open_session(root / name).read_all()
    view = session.view()
    expected = {session.position(each): summary(cause_of(view, each)) for each in view.attributed()}
    for is_local in (True, False):  # judged in the session itself, and then in its rows, as a cold one is
        with patch.object(Listing, "is_local", is_local):
            found = [match for match in find(root, ["since=0001-01-02"]).matches if match.why.cause]
        assert {match.row.position: summary(match.why.cause) for match in found} == expected


@settings(max_examples=60)
@given(st.lists(st.lists(events, min_size=4, max_size=12), min_size=1, max_size=2))
def test_causes_from_the_index_are_those_of_the_session(tmp_path_factory, segments):
    root = tmp_path_factory.mktemp("root")
    for number, segment in enumerate(segments):
        write_events(root / "s_a", segment, w=f"w_{number}")
    with patch.object(chunks, "CHUNK_ROWS", 5):
        assert_causes_agree(root, "s_a")


@settings(max_examples=40)
@given(st.lists(texts.filter(lambda word: word[0] not in "<>=~"), min_size=1, max_size=5))
def test_the_index_finds_what_a_scan_finds(tmp_path_factory, words):
    root = tmp_path_factory.mktemp("root")
    pairs = ([action(f"a_{n}", name=w, args={"x_id": w}), result(f"a_{n}", output=w * 2)] for n, w in enumerate(words))
    write_events(root / "s_a", [each for pair in pairs for each in pair])
    rows = rows_of(open_session(root / "s_a").read_all())
    with patch.object(chunks, "CHUNK_ROWS", 2):
        for number, word in enumerate(words):
            for term in (f"x_id={word}", f"tool={word}"):
                assert f"a_{number}" in [match.id for match in find(root, [term]).matches]
            for term in filter(str.strip, (f" {word}", f" {word[1:]}")):
                scanned = [row.id for row in rows if Query([term]).accepts(row)]
                assert [match.id for match in find(root, [term]).matches] == scanned


@pytest.mark.external
def test_causes_agree_on_the_conformance_cases(tmp_path, shared):
    for number, line in enumerate((shared / "conformance/cases.jsonl").read_text().splitlines()):
        folder = tmp_path / str(number) / "s_case"
        folder.mkdir(parents=True)
        for writer, segment in json.loads(line)["segments"].items():
            (folder / f"{writer}.jsonl").write_text("".join(json.dumps(each) + "\n" for each in segment))
        assert_causes_agree(folder.parent, folder.name)
