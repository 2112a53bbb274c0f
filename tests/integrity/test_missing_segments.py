"""A copy that lacks one writer's file does not pass as sound."""

import json
import time

import pytest

import hansard_tui as hansard
from hansard_tui.integrity.checks import BROKEN, INTACT, Integrity
from hansard_tui.log.tail import LineTail
from hansard_tui.present.integrity import state_spans
from hansard_tui.storage.catalog import open_session
from tests.record.support import hansard_verify, records


def writer(root, **options):
    time.sleep(0.002)  # ids hold the time in milliseconds
    return hansard.session(path=root, agent="a", session_id="s", **options)


def kinds_without(cli, path, *options):
    hidden = path.rename(path.with_suffix(".hidden"))
    found = json.loads(cli("verify", path.parent, "--json", *options)[1])
    hidden.rename(path)
    return [problem["kind"] for problem in found["details"]]


def test_a_segment_that_cannot_be_read_is_not_vouched_for(cli, tmp_path, monkeypatch):
    with writer(tmp_path) as agent, writer(tmp_path) as closed_to_us:
        pass

    def read(tail, limit, read=LineTail.read):
        if tail.path == closed_to_us.path:
            raise PermissionError(13, "Permission denied")
        return read(tail, limit)

    monkeypatch.setattr(LineTail, "read", read)
    found = json.loads(cli("verify", agent.dir, "--json")[1])
    assert (found["ok"], found["chain"], found["digest"]) == (False, "partly chained", None)


def test_of_writers_that_overlap_each_is_missed(cli, tmp_path):
    with writer(tmp_path) as agent:
        for _ in range(5):
            writer(tmp_path).close()
    assert cli("verify", agent.dir)[0] == 0
    assert [kinds_without(cli, path) for path in sorted(agent.dir.iterdir())] == [["missing_segment"]] * 6


def test_of_writers_that_follow_each_other_all_but_the_last_are_missed_at_a_fixed_cost(cli, tmp_path):
    for _ in range(8):
        writer(tmp_path).close()
    assert [kinds_without(cli, path) for path in sorted(tmp_path.glob("s/*"))] == [["missing_segment"]] * 7 + [[]]
    assert max(len(record.get("saw", ())) for record in records(tmp_path / "s")) == 3


def test_a_writer_that_is_still_running_notes_newcomers(cli, tmp_path):
    now = 0
    with writer(tmp_path, clock=lambda: now) as agent, writer(tmp_path) as person:
        now = 2
        agent.note("Still here.")
        assert kinds_without(cli, person.path, "--live") == ["missing_segment"]


def test_copies_and_strangers_are_not_missed(cli, tmp_path):
    with hansard.session(path=tmp_path, agent="a") as stranger, writer(tmp_path) as first:
        pass
    extra = [stranger.path.rename(first.dir / stranger.path.name), first.dir / "x copy.jsonl"]
    extra[1].write_bytes(first.path.read_bytes())
    writer(tmp_path).close()
    for path in extra:
        path.unlink()
    first.path.rename(first.dir / "renamed.jsonl")
    assert cli("verify", first.dir)[0] == 0


def test_readers_say_so_until_the_file_arrives(cli, tmp_path):
    with writer(tmp_path) as agent, writer(tmp_path) as person:
        person.message(user_id="ana", text="Refund it")
    away = person.path.rename(tmp_path / "away")
    assert person.writer_id in cli("replay", agent.dir)[2]
    session = open_session(agent.dir).read_all()
    integrity = Integrity(session).finish()
    assert (integrity.state, state_spans(integrity)[1][0]) == (BROKEN, "✗ file missing")
    away.rename(person.path)
    session.read_all()
    assert integrity.finish().state == INTACT


@pytest.mark.external
def test_hansard_accepts_what_writers_note(tmp_path):
    with writer(tmp_path) as agent, writer(tmp_path):
        pass
    assert any("saw" in record for record in records(agent))
    assert hansard_verify(agent.dir) == 0
