import json
import runpy
import threading

import pytest

from hansard_tui import demo
from hansard_tui.attribution.rules import Rules, cause_of, verdict_of
from hansard_tui.errors import HansardError
from hansard_tui.evidence.presence import on_wire
from hansard_tui.evidence.requests import request_of
from hansard_tui.evidence.values import value_sources
from hansard_tui.log.events import ACTION, CORRECTION, WRITER_END, WRITER_START
from hansard_tui.log.revision import load_revision
from tests.evidence.incident import EXAMPLES, read

SESSIONS = ["incident/s_refunds", "with-hints/s_returns", "without-hints/s_returns"]


def causes(view):
    return [(cause.method, cause.people) for cause in map(Rules.of(view).cause, view.of_type(ACTION))]


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    root = tmp_path_factory.mktemp("demo")
    demo.play(root, threading.Event(), speed=10_000)
    return read(root / demo.SID)


def test_the_story_has_the_same_verdicts_at_any_speed(played):
    assert causes(played.view()) == [
        ("explicit", ["amara"]),
        ("explicit", ["amara"]),
        ("temporal", ["bao"]),
        ("cascade", ["bao"]),
        ("contested", ["chidi", "bao"]),
        ("contested", ["chidi", "bao"]),
        ("explicit", ["chidi"]),
    ]
    assert played.problems() == []
    assert len(played.view().of_type(WRITER_START)) == 4


def test_the_first_verdict_comes_within_a_second_and_the_story_is_short(played):
    start = played.events[0].at
    assert (played.view().attributed()[0].at - start).total_seconds() < 1
    assert 30 < (played.events[-1].at - start).total_seconds() < 40
    assert 60 < len(played.events) < 80


def test_the_wrong_refund_can_be_solved_from_the_evidence(played):
    view, good, bad = played.view(), played.find("a_02"), played.find("a_06")
    assert bad.record()["args"] == {"order_id": 8472, "amount": 480}
    assert "arrived_mid_turn" in verdict_of(view, bad).markers
    good_call, call, inferred = view.call_of(good), view.call_of(bad), view.call_is_inferred(bad)
    assert not inferred
    old, new = (load_revision(each.rev, view.log.object) for each in (good_call, call))
    assert ("up to $50 unasked" in old.prompt, old.settings["temperature"]) == (True, 0.2)
    assert ("up to $500 unasked" in new.prompt, new.settings["temperature"]) == (True, 0.4)
    hold, request = cause_of(view, bad).messages
    assert [on_wire(view, view.previous_call(call), hold), on_wire(view, call, hold)] == [True, False]
    assert on_wire(view, call, request) is True
    assert [item.role for item in request_of(view, call).history] == ["user", "assistant", "tool"]
    assert {value.argument: list(value.found_in) for value in value_sources(view, bad)}["amount"] == ["tool_result"]


def test_the_correction_changes_an_earlier_verdict(played):
    (correction,) = played.view().of_type(CORRECTION)
    label = played.find("a_03")
    assert played.position(label) < played.position(correction)
    assert cause_of(played.view(raw=True), label).people == ["amara"]
    assert cause_of(played.view(), label).people == ["bao"]


@pytest.mark.parametrize("pauses", range(0, 40, 3))
def test_stopping_at_any_point_leaves_a_closed_session(tmp_path, pauses):
    class Impatient(threading.Event):
        answers = iter([False] * pauses)

        def wait(self, timeout=None):
            return next(self.answers, True)

    demo.play(tmp_path, Impatient())
    session = read(tmp_path / demo.SID)
    view = session.view()
    assert [end.record()["reason"] for end in view.of_type(WRITER_END)] == ["stopped"] * 4
    assert len(view.of_type("turn.start")) == len(view.of_type("turn.end"))
    assert all(map(view.response, view.calls()))
    assert session.problems() == []


def test_an_existing_session_is_not_played_over(played):
    with pytest.raises(HansardError, match="already holds a session"):
        demo.play(played.log.directory.parent, threading.Event())


def test_hints_turn_guesses_into_recorded_causes():
    hinted, unhinted = (causes(read(EXAMPLES / name).view()) for name in SESSIONS[1:])
    assert hinted == [("explicit", [who]) for who in ("bao", "bao", "amara", "chidi")]
    assert [method for method, _ in unhinted] == ["contested", "cascade", "contested", "temporal"]
    assert unhinted[-1][1] == ["bao"]  # who only said thanks


def test_the_committed_examples_are_what_the_script_writes(tmp_path):
    def contents(path):
        """Without what a new release changes: its version number, and so the links."""
        records = [event.record() | {"prev": None} for event in read(path).events]
        return [record for record in records if record["type"] != WRITER_START]

    runpy.run_path(str(EXAMPLES / "make_examples.py"))["main"](tmp_path)
    for name in SESSIONS:
        assert contents(tmp_path / name) == contents(EXAMPLES / name)


@pytest.mark.parametrize("name", SESSIONS)
def test_the_examples_name_no_real_machine(name):
    for segment in (EXAMPLES / name).glob("*.jsonl"):
        meta = json.loads(segment.read_bytes().splitlines()[0])["meta"]
        assert (meta["host"], meta["pid"], meta["fictional"]) == ("demo-host", 0, True)
