import dataclasses
import json
import pickle
import shutil

import pytest

import hansard_tui as hansard
from tests.logs import Story, refund_story


def test_read_then_attribute(tmp_path):
    story = refund_story()
    story.correct("m_1", "user_id", "bao")
    events = hansard.read_session(story.write(tmp_path))
    assert isinstance(events[0], hansard.Message)
    assert (events[0].user_id, events[0].client_ts, events[0].ts) == ("amara", None, "2025-03-04T09:00:01.000000Z")
    verdict = hansard.attribute(events)["a_1"]
    assert (verdict.method, verdict.confidence, verdict.markers) == ("explicit", 1.0, ["via_correction"])
    assert verdict.candidates == [hansard.Candidate("bao", "m_1")]
    assert hansard.attribute(events, use_corrections=False)["a_1"].candidates[0].user_id == "amara"
    assert hansard.attribute([event.to_json_dict() for event in events]) == hansard.attribute(events)
    corrected = next(hansard.apply_corrections(events))
    assert (corrected.user_id, corrected.corrections[0]["by_user"]) == ("bao", "dana")
    assert [event.id for event in hansard.read_events(tmp_path / "s_test/w_amara.jsonl")] == ["m_1"]


def test_the_window_is_a_setting():
    story = Story()
    story.message("m_1", "amara", t=1), story.message("m_2", "bao", t=9)
    story.turn("t_1", t=10), story.action("a_1")
    methods = [hansard.attribute(story.records, ambiguity_window_s=s)["a_1"].method for s in (2, 9, float("inf"))]
    assert methods == ["temporal", "contested", "contested"]


def test_damage_is_never_silent(tmp_path):
    folder = refund_story().write(tmp_path)
    (folder / "w_x.jsonl").write_text("junk\n")
    with pytest.warns(UserWarning, match="w_x.jsonl:1"):
        assert len(hansard.read_session(folder)) == 6
    with pytest.raises(hansard.SchemaVersionError):
        hansard.event_from_json(refund_story().records[0] | {"v": 4})
    with pytest.raises(FileNotFoundError):
        hansard.read_session(tmp_path / "nowhere")


def test_events_stand_by_themselves(tmp_path):
    events = hansard.read_session(refund_story().write(tmp_path))
    shutil.rmtree(tmp_path / "s_test")
    assert list(hansard.apply_corrections(events)) == pickle.loads(pickle.dumps(events)) == events
    events[0] = dataclasses.replace(events[0], user_id="bao")
    assert dataclasses.asdict(hansard.attribute(events)["a_1"])["candidates"][0]["user_id"] == "bao"


@pytest.mark.external
def test_events_and_json_equal_hansards(tmp_path, cli):
    import hansard as peer

    story = refund_story()
    story.add("vendor.metric", value=1), story.add("participant.join", user_id="bao", colour="red")
    story.correct("m_1", "user_id", "bao"), story.correct("m_1", "nonesuch", 1)
    folder = story.close().write(tmp_path)
    ours, theirs = (list(each.apply_corrections(each.read_session(folder))) for each in (hansard, peer))
    assert [type(event).__name__ for event in ours] == [type(event).__name__ for event in theirs]
    assert list(map(dataclasses.asdict, ours)) == list(map(dataclasses.asdict, theirs))
    replayed = json.loads(cli("replay", folder, "--json")[1])["events"]
    logged = [{k: v for k, v in e.items() if k not in ("attribution", "answer")} for e in replayed]
    assert logged == [e.to_json_dict() for e in theirs]
