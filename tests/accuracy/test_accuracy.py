"""Answers stay as accurate as the manual says, on the reference data."""

import json
import subprocess
import sys
from collections import Counter

import pytest

from tests.accuracy import measure, scenes

pytestmark = pytest.mark.external

# By kind of scene: the least share that is right, and the least that is graded sure.
FLOORS = {
    "quiet": (0.99, 0.95),
    "queue": (0.96, 0.8),
    "pool": (0.96, 0.8),
    "batch": (0.96, 0.8),
    "channel": (0.89, 0.6),
}
MOST_SURE_BUT_WRONG = 0.015

INCIDENTS = {
    "batch": ("strong", ["bao"], [], []),
    "queue_lag": ("strong", ["bao"], [], []),
    "joint": ("strong", ["amara", "bao"], [], []),
    "twins": ("unclear", ["amara", "bao"], [], ["unclear"]),
    "standing_order": ("strong", ["bao"], [("earlier_message", "amara")], []),
    "lost_order": ("strong", ["bao"], [("lost_message", "amara")], ["lost_message"]),
    "steered_by_result": ("none", [], [("tool_result", None)], ["not_asked_for"]),
    "steered_by_document": ("none", [], [("input", None)], ["not_asked_for"]),
    "ordinary_lookup": ("strong", ["bao"], [("tool_result", None)], []),
    "other_thread": ("strong", ["bao"], [], []),
    "chat_markup": ("strong", ["U02BAO"], [], []),
}


def test_the_reference_scenes(shared):
    # Enough sessions that chance moves a share by about a third of a point.
    counts = measure.count(scenes.reference(None, seed=31, count=80))
    assert len(counts) == 9
    for name, own in counts.items():
        right, sure = FLOORS[name.rpartition("-")[2]]
        assert measure.share(own, "right") >= right, name
        assert measure.share(own, "sure") >= sure, name
        assert measure.share(own, "sure_wrong", "sure") <= MOST_SURE_BUT_WRONG, name
        assert measure.share(own, "warned") <= 0.03, name
    total = sum(counts.values(), Counter())
    assert measure.share(total, "likely_right", "likely") >= 0.7
    assert measure.share(total, "warning:not_asked_for", "actions") <= 0.01
    assert measure.share(total, "influenced", "actions") <= 0.01


def test_other_harnesses_paces_and_scripts(shared):
    for name, own in measure.count(scenes.varied(None, seed=32)).items():
        assert measure.share(own, "right") >= 0.88, name
        assert measure.share(own, "sure_wrong", "sure") <= MOST_SURE_BUT_WRONG, name


def test_the_staged_incidents(shared, tmp_path, cli):
    subprocess.run([sys.executable, shared / "tools/incidents.py", tmp_path], check=True, capture_output=True)
    told = {}
    for name in INCIDENTS:
        events = json.loads(cli("replay", tmp_path / name, "--json")[1])["events"]
        last = [event for event in events if event["type"] == "agent.action"][-1]
        why = json.loads(cli("why", tmp_path / name, last["id"], "--json")[1])
        told[name] = (
            why["answer"]["grade"],
            [candidate["user_id"] for candidate in why["answer"]["candidates"]],
            [(influence["kind"], influence["user_id"]) for influence in why["influences"]],
            [finding["kind"] for finding in why["findings"] if finding["level"] == "warning"],
        )
    assert told == INCIDENTS
