import random

import pytest

from hansard_tui.log.decode import dumps
from hansard_tui.present import history
from hansard_tui.present.comparison import comparison_json, comparison_lines
from hansard_tui.present.diff import revision_diff_lines
from hansard_tui.present.evidence import evidence_json, evidence_lines
from hansard_tui.present.folds import text_lines, unfolded
from hansard_tui.present.lines import plain
from hansard_tui.present.terminal import Painter
from hansard_tui.present.values import value_lines
from hansard_tui.revisions.sides import compare_calls
from tests.conftest import ROUNDS
from tests.evidence.calls import Scene, assistant, chat, tool_use, user
from tests.wire.bodies import REPLIES, REQUESTS
from tests.wire.mutate import mutated


def painted(lines, width=None):
    return "".join(Painter(width=width).paint(lines))


@pytest.fixture
def scene():
    scene = Scene()
    scene.hold = scene.say("chidi", "Hold all refunds")
    scene.call(chat(user("chidi: Hold all refunds")))
    scene.asked = scene.say("bao", "Refund order 8472")
    items = [user("bao: Refund order 8472"), *tool_use("lookup", {}, {"total": 480})]
    body = chat(*items, tools=[{"name": "refund", "description": "Pays back."}], temperature=0.4)
    scene.request = scene.call(body, inputs={"tier": "gold"}, guardrails={"max": 15})
    reply = {"body": scene.put(REPLIES["openai.chat"]), "usage": {"input_tokens": 30, "output_tokens": 7}}
    scene.add("model.response", call_id=scene.request.id, status="ok", model="m-1-0801", **reply)
    scene.refund = scene.act("refund", {"order": 8472, "amount": 480, "fee": 12.5})
    return scene


def test_the_request_is_shown_with_all_that_it_was_conditioned_on(scene):
    text = painted(unfolded(evidence_lines(scene.view(), scene.refund)))
    for expected in (
        "m-1 → m-1-0801",
        "Inferred: the event names no call",
        "1 item dropped\n  user  chidi: Hold all refunds",
        '← lookup  {"total": 480}',
        "Be careful.",
        "Pays back.",
        "temperature  0.4",
        "tier  gold",
        'guardrails  {"max": 15}',
        "tokens 30 in, 7 out",
        "On it…",
        "Not recorded: user, tenant, harness version.",
    ):
        assert expected in text


def test_messages_link_to_their_events_even_when_dropped(scene):
    links = {plain(line.spans): line.link for line in evidence_lines(scene.view(), scene.refund)}
    assert links["user  chidi: Hold all refunds"] is scene.hold
    assert links["user  bao: Refund order 8472"] is scene.asked


def test_raw_gives_the_bodies(scene):
    text = painted(evidence_lines(scene.view(), scene.refund, raw=True))
    assert '"tool_call_id": "c1"' in text
    assert '"finish_reason": "tool_calls"' in text


@pytest.mark.parametrize("raw", [False, True])
def test_a_reply_after_the_cut_is_not_shown(scene, raw):
    assert "m-1-0801" not in painted(unfolded(evidence_lines(scene.view(cut=scene.request), scene.request, raw)))


def test_values_are_worded_as_matches(scene):
    assert painted(value_lines(scene.view(), scene.refund)).splitlines() == [
        "Values · matches, not proof",
        "order = 8472",
        "  in bao's message: Refund order 8472",
        "amount = 480",
        '  in lookup\'s result: {"total": 480}',
        "fee = 12.5",
        "  ! in no message, tool result, prompt or input",
    ]


def test_a_long_value_is_not_flagged_and_many_values_are_capped():
    scene = Scene()
    scene.call(chat(user("Go")))
    action = scene.act("mail", {"body": "We are sorry to hear that it broke.", "ids": list(range(100, 140))})
    text = painted(value_lines(scene.view(), action))
    assert "broke.\n  in no message" in text
    assert (text.count("! in no message"), "Only the first 40 values" in text) == (39, True)


@pytest.mark.parametrize(
    ("body", "fields", "label"),
    [
        (chat(user("Go")), {"fidelity": "scrubbed"}, "Scrubbed"),
        (chat(user("Go")), {"rebuilt": True}, "Reconstructed from another tool's log"),
        ({"input": "Go", "previous_response_id": "r_1"}, {}, "The provider holds part"),
    ],
)
def test_a_partial_request_is_labelled_and_cannot_tell(body, fields, label):
    scene = Scene()
    scene.call(body, **fields)
    action = scene.act("log_in", {"with": "hunter22y"})
    assert label in painted(evidence_lines(scene.view(), action))
    assert "cannot tell" in painted(value_lines(scene.view(), action)).lower()


def test_a_call_without_a_body_says_so():
    scene = Scene()
    scene.add("model.request", turn_id="t_1", api="openai.chat")
    action = scene.act("refund", {"amount": 480})
    for draw in (evidence_lines, value_lines):
        assert "body was not recorded" in painted(draw(scene.view(), action))


def test_a_long_request_stays_short_until_it_is_unfolded():
    scene = Scene()
    call = scene.call(chat(*[assistant(f"Reply {number}. " + "word " * 500 + "End.") for number in range(200)]))
    lines = evidence_lines(scene.view(), call)
    assert len(painted(lines)) < 3000
    assert painted(unfolded(lines)).count("End.") == 200


@pytest.mark.parametrize("text", ["word " * 90_000 + "end", "row\n" * 3000 + "end", "x" * 9000])
def test_a_huge_text_comes_whole_in_pieces(text):
    pieces = [plain(line.spans) for line in unfolded(text_lines(text))]
    assert max(map(len, pieces)) <= 4000
    assert "".join("".join(pieces).split()) == "".join(text.split())


def test_any_body_and_any_fields_can_be_drawn():
    rng = random.Random(3)
    for _ in range(150 * ROUNDS):
        scene = Scene()
        scene.say("bao", "Refund order 8472")
        actions = []
        for api in rng.choices(list(REQUESTS), k=2):
            about = {
                "inputs": {"a": scene.put(mutated({"n": [84.2]}, rng, 0.3))},
                "guardrails": {"a": 1},
                "tenant": "t",
            }
            about |= {"rev_name": "v", "fidelity": "exact", "body": scene.put(mutated(REQUESTS[api], rng))}
            call = scene.add(
                "model.request", turn_id="t_1", rev=scene.call(chat(top_p=rng.random())).rev, **each_mutated(about, rng)
            )
            about = {"body": scene.put(mutated(REPLIES[api], rng)), "usage": {"input_tokens": 1}, "latency_ms": 5}
            scene.add("model.response", call_id=call.id, status="error", **each_mutated(about | {"error": "e"}, rng))
            actions.append(scene.act("lookup", mutated({"id": 8472, "n": [84.2, "x y z"]}, rng, 0.2), call_id=call.id))
        view = scene.view()
        comparison = compare_calls(view, actions[0], view, actions[1])
        lines = [*value_lines(view, actions[1]), *revision_diff_lines(view, actions[1], True)]
        lines += [*evidence_lines(view, actions[1]), *evidence_lines(view, actions[0], raw=True)]
        assert "\x1b" not in painted(unfolded(lines + comparison_lines(comparison, False)), 38)
        assert dumps([comparison_json(comparison), evidence_json(view, actions[1])])


def each_mutated(fields, rng):
    return {name: mutated(value, rng, 0.1) for name, value in fields.items()}


def test_a_provider_that_may_drop_context_is_pointed_out():
    scene = Scene()
    calls = [scene.call({"input": "Go", "truncation": mode}) for mode in ("auto", "disabled")]
    assert ["may have seen less" in painted(evidence_lines(scene.view(), call)) for call in calls] == [True, False]


def test_a_long_history_is_drawn_only_when_its_fold_is_opened(monkeypatch):
    scene = Scene()
    call = scene.call(chat(*[user(f"Message {number}") for number in range(500)]))
    drawn, draw = [], history.item_lines
    monkeypatch.setattr(history, "item_lines", lambda view, item, *rest: drawn.append(item) or draw(view, item, *rest))
    lines = evidence_lines(scene.view(), call)
    assert len(drawn) == 8
    assert painted(unfolded(lines)).count("user  Message") == len(drawn) == 500
