import random
from collections import Counter

import pytest

from hansard_tui.revisions.usage import UsageCounter
from hansard_tui.revisions.uses import call_before_change, merged, revision_use, revisions
from tests.evidence.calls import Scene, chat


def test_revisions_come_in_order_of_first_use_with_their_names():
    scene = Scene()
    calls = [scene.call(chat(system=text), rev_name=name) for text, name in ["b1", "a2", "b1", "c2", "b3"]]
    b, a, c = revisions(scene.view())
    assert [(use.first, use.last, use.calls, use.names) for use in (b, a, c)] == [
        (calls[0], calls[4], 3, ["1", "3"]),
        (calls[1], calls[1], 1, ["2"]),
        (calls[3], calls[3], 1, ["2"]),
    ]
    assert [use.namesakes for use in (b, a, c)] == [[], [c.rev], [a.rev]]
    earlier = revisions(scene.view(cut=calls[2]))
    assert [(use.calls, use.names, use.namesakes) for use in earlier] == [(2, ["1"], []), (1, ["2"], [])]


def test_sessions_are_merged_by_hash():
    uses = []
    for sid, texts in (("s_1", "aa"), ("s_2", "ab")):
        scene = Scene(sid)
        for text in texts:
            scene.call(chat(system=text), rev_name="v1")
            scene.act("refund", status="error")
        uses += revisions(scene.view(), usage=True)
    a, b = merged(uses)
    assert (a.calls, a.sids, a.usage.failures, a.namesakes) == (3, ["s_1", "s_2"], {"refund": 3}, [b.rev])


def test_the_call_before_a_change_follows_rollbacks_and_skips_calls_without_a_revision():
    scene = Scene()
    calls = [scene.call(chat(system=text), **({"rev": None} if text == "-" else {})) for text in "aab-bbaa"]
    before = [call_before_change(scene.view(), call) for call in calls]
    assert [call and calls.index(call) for call in before] == [None, None, 1, None, 1, 1, 5, 5]


def test_a_change_of_model_alone_is_a_change():
    scene = Scene()
    calls = [scene.call(chat(), version=version) for version in ("m-1-jan", "m-1-jan", "m-1-feb")]
    assert [call_before_change(scene.view(), call) for call in calls] == [None, None, calls[1]]


def test_counting_can_be_spread_over_frames():
    scene = Scene()
    call = scene.call(chat())
    for _ in range(50):
        scene.act("refund")
    assert revision_use(scene.view(), call.rev, seconds=0).usage is None
    UsageCounter.of(scene.session).finish()
    assert revision_use(scene.view(), call.rev, seconds=0).usage.tools == {"refund": 50}


def counted_afresh(view):
    counts = {}
    for call in view.calls():
        counts.setdefault(view.corrected(call).rev, [0, Counter(), Counter()])[0] += 1
    for action in view.of_type("agent.action"):
        if call := view.call_of(action):
            _, tools, failures = counts[view.corrected(call).rev]
            tools[view.corrected(action).name] += 1
            failures[view.corrected(action).name] += any(
                view.corrected(result).failed for result in view.results(action)
            )
    return {rev: (calls, tools, +failures) for rev, (calls, tools, failures) in counts.items()}


@pytest.mark.parametrize("seed", range(30))
def test_running_counts_equal_a_fresh_count_whatever_arrives_late_or_is_corrected(seed):
    rng = random.Random(seed)
    scene = Scene()
    calls, actions, results = [], [], []
    for step in range(60):
        fields = {"at": rng.uniform(0, 100), "w": f"w_{step}", "turn_id": f"t_{rng.randrange(3)}"}
        kind = rng.choice(["call", "action", "action", "result", "result", "correction"])
        if kind == "call":
            calls.append(scene.call(chat(system=rng.choice("ab")), **fields))
        elif kind == "action" or not actions:
            named = [call.id for call in calls if call.at.minute * 60 + call.at.second + 1 < fields["at"]]
            fields |= {"call_id": rng.choice(named)} if named and rng.random() < 0.3 else {}
            actions.append(scene.add("agent.action", kind="tool", name=rng.choice("xy"), **fields))
        elif kind == "result":
            fields |= {"action_id": rng.choice(actions).id, "status": rng.choice(["ok", "error"])}
            results.append(scene.add("agent.action_result", **fields))
        elif calls and results:
            options = [(actions, "name", "z"), (results, "status", "error"), (results, "status", "ok")]
            targets, field, value = rng.choice([*options, (calls, "rev", calls[0].rev), (calls, "turn_id", "t_0")])
            fields |= {"target_id": rng.choice(targets).id, "field": field, "value": value, "user_id": "u"}
            scene.add("correction", **fields)
        if rng.random() < 0.5:
            for view in (scene.view(), scene.view(raw=True), scene.view(cut=rng.choice(scene.session.events))):
                running = {
                    use.rev: (use.calls, use.usage.tools, use.usage.failures) for use in revisions(view, usage=True)
                }
                assert running == counted_afresh(view)
