import json

import pytest

from hansard_tui.errors import ObjectError
from hansard_tui.forensics.evidence import carriers, on_wire, request_of, whole_output
from tests.forensics.calls import Scene, chat, user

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
    ],
)
def test_a_message_that_is_not_there_whole_is_not_seen(text, carried):
    assert answer(text, chat(user(carried))) is False


def test_a_request_recorded_as_a_dict_is_whole():
    assert answer(HOLD, chat(user("Go")), fidelity="reconstructed") is False


def test_text_that_the_model_is_not_given_does_not_count():
    assert answer(HOLD, chat(user("Go"), metadata={"note": HOLD})) is False


@pytest.mark.parametrize(
    ("body", "options"),
    [
        ({"input": "Go on", "previous_response_id": "r_1"}, {}),
        (chat(user("Go")), {"fidelity": "scrubbed"}),
        (chat(user("Go")), {"rebuilt": True}),
        (chat(user("Go")), {"message": {"redacted": ["password"]}}),
        (chat(user([{"type": "input_audio"}])), {}),
    ],
)
def test_absence_from_part_of_a_request_proves_nothing(body, options):
    assert answer(HOLD, body, **options) is None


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


def test_carriers_are_the_items_that_hold_a_message():
    scene = Scene()
    message = scene.say("chidi", HOLD)
    call = scene.call(chat(user("Hello"), user(f"chidi: {HOLD}"), user("Bye")))
    assert [item.path for item in carriers(scene.view(), call, message)] == [("messages", 2, "content")]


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
