import json

import pytest

from hansard_tui.errors import ObjectError
from hansard_tui.evidence.presence import on_wire
from hansard_tui.evidence.requests import request_of, whole_output
from hansard_tui.text.matching import Text
from tests.evidence.calls import Scene, assistant, chat, user

HOLD = 'Hold all refunds\nover $100 & tell "Zoë"'


def answer(text, body, message=None, **fields):
    scene = Scene()
    said = scene.say("chidi", text, **message or {})
    call = scene.call(body, **fields)
    return on_wire(scene.view(), call, said)


@pytest.mark.parametrize(
    "body",
    [
        chat(user(HOLD)),
        chat(user(f"[14:02] chidi: {HOLD}")),
        chat(user(HOLD.replace("\n", " \r\n\t"))),
        chat(user(HOLD.replace("\n", ""))),
        chat(user(HOLD.replace(" ", "\xa0").replace("ë", "e\u0308"))),
        chat(user(f"bao: hello\nchidi: {HOLD}\namara: fine")),
        chat(user(json.dumps([{"from": "chidi", "text": HOLD}]))),
        chat(user("New messages: " + json.dumps([HOLD]))),
        chat(user("<m>" + HOLD.replace("&", "&amp;").replace('"', "&quot;") + "</m>")),
        chat(user([{"type": "text", "text": part} for part in HOLD.split("\n")])),
        chat(user("\n".join(f"chidi> {row}" for row in HOLD.split("\n")))),
        chat(user(json.dumps({"event": json.dumps({"text": HOLD})}))),
        chat(user(json.dumps(HOLD.replace("&", "&amp;")))),
        chat(user(ascii({"text": HOLD}))),
        chat(user(HOLD[:7]), user(HOLD[7:])),
        chat(user("Go"), documents=[{"text": HOLD}]),
        chat(user("Go"), system=f"Standing orders: {HOLD}"),
        {"input": HOLD, "previous_response_id": "r_1"},
    ],
)
def test_a_message_is_seen_however_the_harness_dressed_it(body):
    assert answer(HOLD, body) is True


@pytest.mark.parametrize(
    ("text", "carried"),
    [
        (HOLD, "Refund order 8472"),
        (HOLD, HOLD[:20] + "…"),
        ("ok", "Look in the book"),
        ("Please refund order 847", "Please refund order 8472"),
        ("Please refund them $5", "Please refund them $5.50"),
        ("Please refund them $5", "Please refund them $5,000"),
        ("250 is the limit", "1,250 is the limit"),
        ("Ask @amara first", "Ask @bao first"),
        ("Refund it\nbut only the jug", "Refund it"),
    ],
)
def test_a_message_that_is_not_there_whole_is_not_seen(text, carried):
    assert answer(text, chat(user(carried))) is False


@pytest.mark.parametrize(
    ("text", "carried"),
    [
        ("ok", "chidi-ok"),
        ("a,b", "a, b"),
        ("退款订单8472", "chidi:退款 订单8472"),
        ("注文８４７２", json.dumps("注文８４７２")),
        ("thanks 👍", json.dumps("thanks 👍")),
        ("see a/b", '"see a\\/b"'),
        ("<@U123> refund <@U456>'s order", "refund bao's order"),
        ("@bot refund it", "chidi: refund it"),
        ("chidi: refund it", "refund it"),
    ],
)
def test_short_messages_and_mentions_raise_no_false_alarm(text, carried):
    assert answer(text, chat(user(carried))) is True


def test_a_short_message_outside_the_conversation_may_be_there_by_chance():
    assert answer("yes", chat(user("Hello"), system="Answer yes or no.")) is None


def test_a_request_recorded_as_a_dict_is_whole():
    assert answer(HOLD, chat(user("Go")), fidelity="reconstructed") is False


def test_text_that_the_model_is_not_given_does_not_count():
    assert answer(HOLD, chat(user("Go"), metadata={"note": HOLD})) is False


@pytest.mark.parametrize(
    ("body", "options"),
    [
        ({"input": "Go on", "previous_response_id": "r_1"}, {}),
        (chat(user("Hold all refunds over [REDACTED:password] & tell Zoë")), {"fidelity": "scrubbed"}),
        (chat(user("Go")), {"rebuilt": True}),
        (chat(user("Go")), {"message": {"redacted": ["password"]}}),
        (chat(user([{"type": "input_audio"}])), {}),
    ],
)
def test_absence_from_part_of_a_request_proves_nothing(body, options):
    assert answer(HOLD, body, **options) is None


def test_one_scrubbed_word_leaves_the_rest_of_a_request_whole():
    assert answer(HOLD, chat(user("Log in with [REDACTED:password] first")), fidelity="scrubbed") is False


@pytest.mark.parametrize(
    ("logged", "sent"),
    [
        (
            "<@U0BOT> see <https://x.example/42|incident 42> in <#C024|ops>",
            "@bot see incident 42 (https://x.example/42) in #ops",
        ),
        ("<!here> *stop* the `deploy` now :fire:", "@here stop the deploy now 🔥"),
        ("read [the runbook](https://x.example) &amp; restart", "read the runbook & restart"),
    ],
)
def test_chat_markup_that_the_harness_rendered_is_the_same_message(logged, sent):
    assert answer(logged, chat(user(sent))) is True


@pytest.mark.parametrize("stored", [None, b"not json", b"{}"])
def test_a_body_that_cannot_be_read_proves_nothing(stored):
    scene = Scene()
    message = scene.say("chidi", HOLD)
    call = scene.add("model.request", api="openai.chat", body=scene.put(stored) if stored else "sha256:" + "0" * 64)
    assert on_wire(scene.view(), call, message) is request_of(scene.view(), call) is None


def test_either_wording_of_a_corrected_message_counts():
    scene = Scene()
    message = scene.say("chidi", "Hold all")
    calls = [scene.call(chat(user(text))) for text in ("Hold all", "Stop everything")]
    scene.correct(message, "text", "Stop everything")
    assert [on_wire(scene.view(), call, message) for call in calls] == [True, True]
    assert [on_wire(scene.view(raw=True), call, message) for call in calls] == [True, False]


def test_a_large_result_is_fetched_whole():
    scene = Scene()
    fields = {"action_id": "a_1", "status": "ok", "output": "preview…"}
    stored = scene.add("agent.action_result", **fields, output_ref=scene.put({"rows": [1, 2]}))
    inline = scene.add("agent.action_result", **fields)
    lost = scene.add("agent.action_result", **fields, output_ref="sha256:" + "0" * 64)
    assert whole_output(scene.view(), stored) == {"rows": [1, 2]}
    assert whole_output(scene.view(), inline) == "preview…"
    with pytest.raises(ObjectError, match="missing"):
        whole_output(scene.view(), lost)


def test_a_message_that_requests_lack_is_looked_for_only_in_what_is_new(monkeypatch):
    scene, history, searched = Scene(), [], []
    held, holds = scene.say("chidi", "Hold all refunds over $100"), Text.holds
    monkeypatch.setattr(Text, "holds", lambda text, phrase: searched.append(text.raw) or holds(text, phrase))
    calls = []
    for number in range(20):
        history += [user(f"Refund order {number}"), assistant(f"Refunded {number}")]
        calls.append(scene.call(chat(*history)))
    calls.append(scene.call(chat(*history, assistant("I was told: HOLD ALL REFUNDS OVER $100"))))
    calls.append(scene.call(chat(*history)))
    view = scene.view()
    assert [on_wire(view, call, held) for call in calls] == [False] * 20 + [True, False]
    assert len(searched) == len(set(searched))
