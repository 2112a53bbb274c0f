"""Input as it really arrives: each kind of damage costs only the damaged line."""

import json
import shutil
import sys
from datetime import UTC, datetime, timedelta

import pytest

from hansard_tui.log.decode import MAX_LINE_BYTES, MAX_NESTING, loads
from hansard_tui.storage.catalog import IsRoot, open_session
from tests.logs import Story, encode, refund_story, verdicts


def read(path):
    return open_session(path).read_all()


def problems(session, **options):
    return [str(problem) for problem in session.problems(**options)]


def ids(session):
    return [event.id for event in session.events]


def edit(path, change):
    lines = path.read_bytes().splitlines(keepends=True)
    change(lines)
    path.write_bytes(b"".join(lines))


@pytest.fixture
def story():
    return refund_story().close()


@pytest.fixture
def clean():
    return refund_story().close().session()


@pytest.mark.parametrize(
    "resave",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\n" + data.replace(b"\n", b"\n \r\n\n"),
        lambda data: data.rstrip(),
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n").rstrip(),
    ],
    ids=["bom", "crlf", "blank lines", "no last line end", "all at once"],
)
def test_a_resaved_file_is_the_clean_file(story, clean, tmp_path, cli, resave):
    folder = story.write(tmp_path)
    for path in folder.iterdir():
        path.write_bytes(resave(path.read_bytes()))
    session = read(folder)
    assert [event.record() for event in session.events] == [event.record() for event in clean.events]
    assert cli("verify", folder)[0] == 0


def test_a_raw_line_separator_does_not_end_the_line(story, tmp_path):
    folder = story.write(tmp_path)
    edit(folder / "w_amara.jsonl", lambda lines: lines.insert(0, lines.pop(0).replace(b"order", "a\u2028b".encode())))
    session = read(folder)
    assert session.find("m_1").record()["text"] == "Refund a\u2028b 12"
    assert problems(session) == []


def test_surrogates_nan_and_huge_numbers_are_read(tmp_path, cli):
    story = Story()
    story.message("m_1", "amara\ud800", "half \ud83d", w="w_a")
    story.turn("t_1", ["m_1"])
    story.action("a_1", "x\udc00", args={"nan": float("nan"), "big": 10**30, "\ud800": 1})
    story.result("a_1", duration_ms=10**400)
    folder = story.close().write(tmp_path)
    session = read(folder)
    assert session.find("a_1").record()["args"]["big"] == 10**30
    assert problems(session) == []
    replayed = {event["id"]: event for event in json.loads(cli("replay", folder, "--json")[1])["events"]}
    assert (replayed["m_1"]["text"], replayed["a_1"]["args"]["nan"]) == ("half \ud83d", None)
    assert "half ‹U+D83D›" in cli("replay", folder)[1]


@pytest.mark.parametrize("ts", ["2025-03-04T11:00:05+02:00", "2025-03-04T09:00:05Z", "2025-03-04T09:00:05"])
def test_times_are_instants(tmp_path, ts):
    story = Story()
    story.message("m_early", "amara", ts=ts)
    story.message("m_late", "bao", t=6)
    story.turn("t_1", t=20)
    story.action("a_1")
    session = read(story.write(tmp_path))
    assert session.find("m_early").ts == datetime(2025, 3, 4, 9, 0, 5, tzinfo=UTC)
    assert verdicts(session.view())["a_1"]["candidates"] == [["bao", "m_late"]]
    assert problems(session) == []


@pytest.mark.parametrize("ts", ["soon", None, 17, (datetime.now(UTC) + timedelta(days=2)).isoformat()], ids=type)
def test_a_bad_time_follows_its_predecessor_and_moves_nothing_else(story, clean, tmp_path, ts):
    story.segments["w_agent"][1]["ts"] = ts
    session = read(story.write(tmp_path))
    assert ids(session) == ids(clean)
    assert [event.ts for event in session.events] == [None if e.id == "a_1" else e.ts for e in clean.events]
    [problem] = problems(session)
    assert problem.startswith("w_agent.jsonl:2: ts ")


def test_a_last_line_is_held_until_it_is_whole(tmp_path):
    story = Story()
    story.message("m_1", "amara")
    folder = story.write(tmp_path)
    story.message("m_2", "amara", "größe")
    data = json.dumps(story.records[-1], ensure_ascii=False).encode()
    inside_a_character = data.index("ö".encode()) + 1
    session = read(folder)
    with (folder / "w_amara.jsonl").open("ab", buffering=0) as file:
        file.write(data[:inside_a_character])
        assert ids(session.read_all()) == ["m_1"]
        assert problems(session, settled=False) == []
        assert problems(session)[0].startswith("w_amara.jsonl:2: torn")
        file.write(data[inside_a_character:])
        assert ids(session.read_all()) == ["m_1", "m_2"]
        story.message("m_3", "amara")
        file.write(b"\r\n" + encode(story.records[-1]))
    session.read_all()
    assert [(event.line, event.record()["text"]) for event in session.events] == [(1, "go"), (2, "größe"), (3, "go")]
    assert problems(session) == []


def test_corrupt_lines_are_grouped_and_reading_goes_on(story, clean, tmp_path, cli):
    folder = story.write(tmp_path)
    edit(folder / "w_agent.jsonl", lambda lines: lines.insert(2, b"\0" * 99 + b"\n" + b'{"v":3,"bad\n' * 5000))
    session = read(folder)
    assert ids(session) == ids(clean)
    assert [(p.line, p.last_line) for p in session.problems()] == [(3, None), (4, 5003)]
    assert cli("verify", folder)[0] == 1


def test_scattered_damage_is_capped_and_counted(tmp_path):
    story = Story()
    for number in range(400):
        story.message(f"m_{number}", "amara")
    folder = story.write(tmp_path)
    edit(folder / "w_amara.jsonl", lambda lines: lines.__setitem__(slice(1, None, 2), [b"junk\n"] * 200))
    session = read(folder)
    assert len(session.events) == 200
    assert len(problems(session)) == 51
    assert "150 more problems" in problems(session)[-1]


def test_bytes_that_are_not_utf8_are_flagged_even_in_a_payload(story, tmp_path):
    folder = story.write(tmp_path)
    edit(folder / "w_agent.jsonl", lambda lines: lines.insert(1, lines.pop(1).replace(b"order_id", b"gr\xf6\xdfe")))
    assert problems(read(folder)) == ["w_agent.jsonl:2: left out: not UTF-8 text"]


def test_any_path_into_a_renamed_folder_opens_the_session(story, clean, tmp_path, monkeypatch):
    folder = story.write(tmp_path).rename(tmp_path / "incident (copy)")
    monkeypatch.chdir(folder)
    for path in (folder, folder.relative_to(folder), folder / "w_agent.jsonl"):
        session = read(path)
        assert (session.sid, ids(session), problems(session)) == ("s_test", ids(clean), [])


@pytest.mark.parametrize("name", ["s_test", "renamed"])
def test_another_sessions_segment_is_left_out_and_reported(story, clean, tmp_path, name):
    folder = story.write(tmp_path).rename(tmp_path / name)
    other = Story("s_other")
    other.message("m_x", "a"), other.message("m_y", "a")
    shutil.copy(other.write(tmp_path) / "w_a.jsonl", folder)
    session = read(folder)
    assert ids(session) == ids(clean)
    assert problems(session) == ["w_a.jsonl:1-2: left out: from another session, s_other"]


def test_a_copied_segment_counts_once_and_a_differing_copy_is_reported(story, clean, tmp_path):
    folder = story.write(tmp_path)
    copy = shutil.copy(folder / "w_agent.jsonl", folder / "w_agent copy.jsonl")
    assert (ids(read(folder)), problems(read(folder))) == (ids(clean), [])
    copy.write_bytes(copy.read_bytes().replace(b'"refund"', b'"delete"'))
    session = read(folder)
    assert session.find("a_1").name == "refund"
    assert problems(session) == ["w_agent copy.jsonl:2: left out: seq 2 differs from its copy at w_agent.jsonl:2"]


def test_segments_joined_into_one_file_are_the_same_session(story, clean, tmp_path):
    (tmp_path / "all.jsonl").write_bytes(b"".join(map(encode, story.records)))
    session = read(tmp_path / "all.jsonl")
    assert (ids(session), problems(session)) == (ids(clean), [])


def test_hidden_files_are_ignored(story, tmp_path):
    folder = story.write(tmp_path)
    (folder / "._w_agent.jsonl").write_bytes(b"\0\5\26\7 Mac OS X")
    assert problems(read(folder)) == []


def test_a_root_names_its_sessions(story, tmp_path, cli):
    story.write(tmp_path)
    with pytest.raises(IsRoot):
        open_session(tmp_path)
    status, out, err = cli("inspect", tmp_path)
    assert (status, out) == (2, "")
    assert str(tmp_path / "s_test") in err
    assert read(tmp_path / "s_t").sid == "s_test"


def test_wrong_types_are_read_as_meant_and_flagged(story, tmp_path):
    story.segments["w_amara"][0] |= {"text": None, "user_id": 42}
    story.segments["w_agent"][1]["caused_by"] = "m_1"
    session = read(story.write(tmp_path))
    assert verdicts(session.view())["a_1"] == {
        "method": "explicit",
        "confidence": 1.0,
        "candidates": [["42", "m_1"]],
        "markers": [],
    }
    assert session.find("m_1").record()["text"] == ""
    assert [problem.partition("; read")[0] for problem in problems(session)] == [
        "w_agent.jsonl:2: caused_by is not a list of ids",
        "w_amara.jsonl:1: user_id is not text; text is not text",
    ]


def test_unknown_types_and_fields_are_kept_and_shown(story, tmp_path, cli):
    story.add("vendor.metric", "e_v", w="w_v", name=7, text=["x"])
    story.segments["w_agent"][1]["trace"] = "abc"
    folder = story.write(tmp_path)
    session = read(folder)
    assert (session.find("a_1").record()["trace"], problems(session)) == ("abc", [])
    assert 'vendor.metric {"name": 7, "text": ["x"]}' in cli("replay", folder)[1]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (encode(refund_story().records[0] | {"v": 4}), "log format version 4"),
        (b'{"level":"info"}\n', "not a Hansard event"),
        (b"time,user\n", "not valid JSON"),
        (encode(refund_story().records[0]).decode().encode("utf-16"), "UTF-16"),
    ],
)
def test_what_is_not_a_v3_log_is_flagged_by_cause(story, clean, tmp_path, data, cause):
    folder = story.write(tmp_path)
    (folder / "other.jsonl").write_bytes(data)
    session = read(folder)
    assert ids(session) == ids(clean)
    assert problems(session)[0].startswith("other.jsonl:1") and cause in problems(session)[0]


def test_a_huge_seq_jump_is_one_gap(story, tmp_path):
    for record in story.segments["w_agent"][3:]:
        record["seq"] += 10**9
    assert problems(read(story.write(tmp_path))) == [
        "w_agent.jsonl:4: seq 4 to 1000000003 are missing before this line"
    ]


def test_a_large_result_is_previewed_and_whole_on_request(story, tmp_path, cli):
    story.segments["w_agent"][2] |= {"id": "r_1", "output": "x" * 5_000_000}
    folder = story.write(tmp_path)
    transcript = cli("replay", folder)[1]
    assert len(transcript) < 2000 and "(5.0 MB)" in transcript
    assert json.loads(cli("show", folder, "r_1")[1])["output"] == "x" * 5_000_000


def test_two_thousand_retries_inherit_the_first_cause(tmp_path, cli):
    story = Story()
    story.message("m_1", "amara")
    story.turn("t_1")
    for number in range(2000):
        story.result(story.action(f"a_{number}", caused_by=None if number else ["m_1"]), "error")
    answer = json.loads(cli("why", story.write(tmp_path), "a_1999", "--json")[1])
    assert (answer["attribution"]["method"], answer["attribution"]["confidence"]) == ("cascade", 0.85)
    assert len(answer["failed_attempts"]) == 1999


@pytest.mark.parametrize("over", [0, 1])
def test_the_limit_on_nesting(story, tmp_path, over):
    folder, depth = story.write(tmp_path), MAX_NESTING - 2 + over
    nested = b'{"k":"' + b"[" * 900 + b'","deep":' + b"[" * depth + b"]" * depth + b"}"
    edit(folder / "w_agent.jsonl", lambda lines: lines.insert(2, lines.pop(2).replace(b'{"paid":true}', nested)))
    assert problems(read(folder)) == ["w_agent.jsonl:3: left out: nested more than 500 levels deep"] * over


@pytest.mark.parametrize("over", [0, 1, MAX_LINE_BYTES])
def test_the_limit_on_line_length(story, clean, tmp_path, over):
    folder = story.write(tmp_path)

    def lengthen(lines):
        lines[2] = lines[2].replace(b"paid", b"x" * (MAX_LINE_BYTES + over - len(lines[2]) + 5))

    edit(folder / "w_agent.jsonl", lengthen)
    session = read(folder)
    assert problems(session) == ["w_agent.jsonl:3: left out: longer than the limit of 64 MB"] * bool(over)
    assert len(session.events) == len(clean.events) - bool(over)
    assert session.find("e_out").record()["text"] == "Refunded."


@pytest.mark.parametrize("change", ["truncated", "replaced", "deleted", "rewritten"])
def test_a_live_file_that_changes_is_noticed_and_nothing_counts_twice(tmp_path, change):
    folder = refund_story().write(tmp_path)
    session, path = read(folder), folder / "w_agent.jsonl"
    data = path.read_bytes()
    if change == "truncated":
        path.write_bytes(data.splitlines(keepends=True)[0])
    elif change == "replaced":
        (tmp_path / "new").write_bytes(data)
        (tmp_path / "new").replace(path)
    elif change == "rewritten":
        path.write_bytes(data.replace(b"Refunded.", b"Refunded, and a good deal more."))
    else:
        path.unlink()
    assert session.advance().restarted
    assert ids(session.read_all()) == ids(read(folder))
    assert problems(session)[0].startswith(f"w_agent.jsonl: {change.replace('rewritten', 'replaced')} while being")


def test_a_folder_that_comes_to_hold_another_session_is_read_as_that_one(tmp_path):
    folder = refund_story().write(tmp_path)
    session, other = read(folder), Story("s_other")
    other.message("m_x", "bao")
    shutil.rmtree(folder)
    other.write(tmp_path).rename(folder)
    assert (ids(session.read_all()), session.sid) == (["m_x"], "s_other")


@pytest.mark.parametrize("top", [b"\n" * 50, b"junk\n" * 50], ids=["blank", "junk"])
def test_a_segment_as_the_path_brings_siblings_whose_first_lines_tell_nothing(story, clean, tmp_path, top):
    folder = story.write(tmp_path)
    edit(folder / "w_amara.jsonl", lambda lines: lines.insert(0, top))
    assert ids(read(folder / "w_agent.jsonl")) == ids(clean)


def test_mending_invents_nothing(tmp_path):
    story = Story()
    story.message("m_1", "amara")
    story.turn("t_1"), story.result(story.action("a_1", caused_by=[None]), None), story.action("a_2", caused_by="")
    found = verdicts(read(story.write(tmp_path)).view())
    assert [verdict["method"] for verdict in found.values()] == ["temporal", "temporal"]


def test_one_wild_seq_costs_one_line(story, tmp_path):
    story.segments["w_agent"][1]["seq"] = 10**9
    session = read(story.write(tmp_path))
    assert [problem.line for problem in session.problems() if "out of order" in problem.text] == [3]
    assert not session.log.live


def test_actions_that_share_an_id_keep_their_own_results(tmp_path):
    story = Story()
    story.turn("t_1"), story.result(story.action("a_1", "read")), story.result(story.action("a_1", "delete"), "error")
    view = read(story.write(tmp_path)).view()
    assert [[result.status for result in view.results(action)] for action in view.attributed()] == [["ok"], ["error"]]


def test_a_report_on_a_result_is_about_its_own_action_when_ids_repeat(tmp_path, cli):
    story = Story()
    story.turn("t_1"), story.result(story.action("a_1", "read"))
    story.result(story.action("a_1", "delete"), "error", "r_2")
    cli("report", story.write(tmp_path), "r_2", "-o", tmp_path / "report.md")
    assert "delete" in (tmp_path / "report.md").read_text().splitlines()[0]


@pytest.mark.parametrize("recursion_limit", [1000, 10**6])
@pytest.mark.parametrize("innermost", [b"[]", b'{"a":1}', b'["\\ud800"]'])
def test_the_limit_on_nesting_holds_for_any_json(innermost, recursion_limit):
    def nested(depth):
        return b"[" * (depth - 1) + innermost + b"]" * (depth - 1) + b" " * 100

    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(recursion_limit)
    try:
        assert loads(nested(MAX_NESTING))
        for depth in (MAX_NESTING + 1, 900_000):
            with pytest.raises(ValueError, match="nested more than 500 levels deep"):
                loads(nested(depth))
    finally:
        sys.setrecursionlimit(usual)
