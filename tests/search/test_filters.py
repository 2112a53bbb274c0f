import json
import random
from datetime import UTC, datetime

import pytest

import hansard_tui
from hansard_tui.errors import HansardError
from hansard_tui.present.labels import LABELS
from hansard_tui.search.filters import Filter
from hansard_tui.search.fulltext import Search
from hansard_tui.storage.bookmarks import Bookmarks
from hansard_tui.storage.catalog import open_session
from hansard_tui.text.moments import parse_duration, parse_moment
from tests.conftest import INCIDENT, ROUNDS
from tests.logs import Story


@pytest.fixture(scope="module")
def incident():
    return open_session(INCIDENT).read_all()


def kept(session, text):
    wanted = Filter.parse(text, labels=LABELS, start=session.events[0].at)
    return [event for event in session.events if wanted.keeps(session.view(), event)]


@pytest.mark.parametrize(
    ("text", "actions"),
    [
        ("person:chidi", ["a_07"]),
        ("grade:recorded", ["a_01", "a_02", "a_07"]),
        ("grade:strong marker:lost", ["a_06"]),
        ("person:amara,bao tool:refund", ["a_02", "a_06"]),
        ("method:cascade", ["a_04"]),
        ("marker:not_on_wire", ["a_06"]),
        ("method:ambiguous person:Bao tool:Refund", ["a_06"]),
        ("marker:corrected", ["a_03", "a_04"]),
        ("marker:failed", ["a_03"]),
        ("confidence<0.3", ["a_05", "a_06"]),
        ("revision:v2 tool=refund", ["a_06"]),
        ("user=bao tool=refund", ["a_06"]),
        ("user=BAO", []),
        ("user=Bao tool=refund", ["a_06"]),
        ("order_id=8472 tool:refund", ["a_06"]),
        ("rev:82e1 tool:refund", ["a_02"]),
        ("since:14:23:02 until:14:23:05", ["a_06"]),
    ],
)
def test_a_filter_keeps_actions_with_their_results(incident, text, actions):
    events = kept(incident, text)
    assert [event.id[:4] for event in events if event.type == "agent.action"] == actions
    assert [event.target[:4] for event in events if event.type == "agent.action_result"] == actions


@pytest.mark.parametrize(
    "text", ["refund", "colour:red", "method:psychic", "confidence<high", "since:teatime", '"open']
)
def test_a_mistaken_filter_says_what_is_wrong(incident, text):
    with pytest.raises(HansardError, match=r"not a|there is no|quote"):
        kept(incident, text)


def test_fuzzed_filters_parse_or_are_refused(incident):
    pieces = ["person", "since", "until", "confidence", "rev", ":", "<", "=", ",", " ", '"', "\\", "9" * 30, "d"]
    pieces += ["0", "14:2", "0001-01-01", "9999-12-31T23:59-23:00", "nan", "\ud800", "\0", "bao", "24:00", "."]
    rng, parsed = random.Random(1), 0
    for _ in range(1500 * ROUNDS):
        text = rng.choice(pieces[:5]) + rng.choice(":=<") + "".join(rng.choices(pieces, k=rng.randint(1, 3)))
        try:
            parsed += bool(kept(incident, text)) + 1
        except HansardError as error:
            assert str(error)
    assert parsed > 100


def test_times_as_people_type_them():
    evening = datetime(2026, 3, 1, 22, 30, tzinfo=UTC)
    assert parse_duration("1.5h").total_seconds() == 5400
    assert parse_moment("2026-03-01T23:30+01:00") == evening
    assert parse_moment("22:30", after=evening.replace(second=9)) == evening
    assert parse_moment("1:05", after=evening) == datetime(2026, 3, 2, 1, 5, tzinfo=UTC)


@pytest.mark.parametrize("as_ascii", [True, False])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("GRÖSSE", []),
        ("GRÖßE", ["m_1"]),
        ("配置", ["m_1"]),
        ('say "hi"', ["m_1"]),
        ("a/b\\c", ["a_1"]),
        ("41822", ["a_1"]),
        ("deep_key", ["a_1"]),
        ("user_id", []),
        ("true", ["a_1"]),
    ],
)
def test_search_sees_through_json_spelling(tmp_path, as_ascii, text, expected):
    story = Story()
    story.message("m_1", "amara", 'größe 配置 say "hi"')
    story.turn("t_1"), story.action("a_1", args={"x": [{"deep_key": "a/b\\c"}], "id": 41822, "flag": True})
    (tmp_path / "all.jsonl").write_text("".join(json.dumps(r, ensure_ascii=as_ascii) + "\n" for r in story.records))
    session, search = open_session(tmp_path).read_all(), Search(text)
    assert [event.id for event in session.events if search.match(session.view(), event)] == expected


def test_search_reaches_large_results_and_new_lines(tmp_path):
    with hansard_tui.session(path=tmp_path, agent="a") as recording, recording.turn() as turn:
        turn.action(kind="tool", name="read").result(output="hay " * 200_000 + "needle")
        session, search = open_session(recording.dir).read_all(), Search("Needle")
        assert [e.type for e in session.events if search.match(session.view(), e)] == ["agent.action_result"]
        recording.note("another needle")
    assert sum(bool(search.match(session.view(), event)) for event in session.read_all().events) == 2


def test_bookmarks_survive_and_two_users_of_them_do_not_undo_each_other(home):
    first, second = Bookmarks("../s"), Bookmarks("../s")
    first.set("a_1", "look"), second.set("a_2", ""), first.remove("a_3")
    assert Bookmarks("../s").notes == {"a_1": "look", "a_2": ""}
    assert first.path.is_relative_to(home) and first.path.stat().st_mode & 0o077 == 0
    first.path.write_text("{")
    with pytest.raises(HansardError, match="cannot read the bookmarks"):
        second.set("a_4", "must not overwrite what may be recoverable")
