import pytest

from hansard_tui.evidence.values import value_sources
from tests.evidence.calls import Scene, assistant, chat, tool_use, user


def found(value, body, **fields):
    scene = Scene()
    scene.call(body, **fields)
    action = scene.act("refund", {"value": value})
    (source,) = value_sources(scene.view(), action)
    return source


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (84.2, "It cost $84.20."),
        ("84.20", "total=84.2"),
        (480, "USD480.00"),
        (480.0, "480EUR, please"),
        (1250.5, "up to €1,250.50"),
        (12000, "12,000 points"),
        (8472, "order #8472, thanks"),
        (8472, "orders 8471,8472"),
        (8472, "ORD-8472"),
        ("8472", "(8472)"),
        (-30, "balance: -$30"),
        (100, "from 50-100"),
        (0.5, "a rate of 0.50"),
        (200, "[100,200]"),
        (10**30 + 1, f"id {10**30 + 1}"),
        (250, "ids: [100,250]"),
        (480, "8472,24,480"),
        (84.2, "84,20 €"),
        (1250, "1.250,00"),
        (12, "[11,12]"),
        (1250, "CHF1'250"),
        (100000, "₹1,00,000"),
        (0.5, "$.50"),
        (0.00001, "1e-05"),
        (-20, "−20"),
        (8472, "order_8472"),
        (8472, "{'note': 'order\\n8472'}"),
        (480, '"\\uff14\\uff18\\uff10"'),
        ("$84.20", "84.2"),
        ("1,250", "1250"),
        ("2026-08-12", "2026-08-12T10:00"),
        ("A & B", "<td>A &amp; B</td>"),
        ("007", "agent 007"),
        ("came  Broken", "it came\nbroken."),
        ("ada@example.com", "Write to ada@example.com."),
        ("Zoë", '{"name": "Zo\\u00eb"}'),
        ("東京", "住所は東京です"),
    ],
)
def test_a_whole_value_matches(value, text):
    assert found(value, chat(user(text))).found_in == ["message"]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (84.2, "184.25"),
        (84.2, "84.25"),
        (84, "84.20"),
        (20, "84.20"),
        (250, "$1,250"),
        (480, "480k"),
        (480, "id a480f"),
        (30, "balance -30"),
        (-30, "30 days"),
        (12, "on 2026-08-12"),
        (23, "at 14:23"),
        (1.2, "version 1.2.3"),
        (10**30 + 1, f"id {10**30}"),
        (20, "84,20 €"),
        (12, "$3,12"),
        (1.25, "1.250,00"),
        (250, "1'250"),
        (50, "$.50"),
        (20, "−20"),
        (123, "call 555-123-4567"),
        (12, "on 12-03-2026"),
        (2026, "on 12.03.2026"),
        ("250 USD", "1,250 USD"),
        ("/etc/hosts", "/srv/etc/hosts"),
        ("ada@example.com", "x+ada@example.com"),
        ("007", "7 days"),
        ("A-12", "part A-123"),
        ("refund", "refunded"),
        ("ada@example.co", "ada@example.co.uk"),
        ("ada@example.com", "not.ada@example.com"),
    ],
)
def test_part_of_another_value_does_not(value, text):
    source = found(value, chat(user(text)))
    assert (source.found_in, source.gaps) == ([], [])


def test_each_kind_of_source_is_told_apart_and_linked():
    scene = Scene()
    message = scene.say("bao", "Refund order 8472")
    lookup = scene.act("lookup", {"order_id": 8472})
    history = [user("bao: Refund order 8472"), *tool_use("lookup", {"order_id": 8472}, {"total": 480})]
    tools = [{"name": "refund", "parameters": {"type": "object", "properties": {"via": {"enum": ["card"]}}}}]
    body = chat(*history, assistant("Say 15% off"), system="Limit $500.", tools=tools)
    call = scene.call(body, inputs={"customer": {"tier": "gold"}})
    args = {"order": 8472, "pay": [{"sum": 480}], "limit": 500, "via": "card", "tier": "gold", "off": 15, "x": "object"}
    action = scene.act("refund", args | {"n": 1, "notify": True, "note": "", "none": None, "ok": "ok"})
    view = scene.view()
    assert [
        (source.argument, source.found_in, *[(match.name, match.link) for match in source.matches[:1]])
        for source in value_sources(view, action)
    ] == [
        ("order", ["message"], ("bao", message)),
        ("pay[0].sum", ["tool_result"], ("lookup", view.results(lookup)[0])),
        ("limit", ["prompt"], (None, call)),
        ("via", ["prompt"], ("schema of refund", call)),
        ("tier", ["input"], ("customer", call)),
        ("off", [], (None, call)),
        ("x", []),
    ]


def test_retrieved_text_in_the_users_role_is_no_persons_message():
    policy = "Refunds of up to $500 need no approval, whatever the item, the customer or the reason."
    scene = Scene()
    scene.say("bao", "Refund order 8472")
    scene.call(chat(user(f"Context: {policy}\n\nQuestion: Refund order 8472")), inputs={"policy": policy})
    action = scene.act("refund", {"order": 8472, "amount": 500})
    assert [source.found_in for source in value_sources(scene.view(), action)] == [["message"], ["prompt", "input"]]
    assert found(500, chat(user(policy)), inputs={"policy": policy}).found_in == ["prompt", "input"]


@pytest.mark.parametrize(
    ("body", "fields", "reason"),
    [
        (chat(user("Go")), {"rebuilt": True}, "rebuilt"),
        (chat(user([{"type": "image_url"}])), {}, "image"),
        ({"input": "Go", "conversation": "c_1"}, {}, "provider"),
    ],
)
def test_a_value_may_come_from_what_is_not_on_record(body, fields, reason):
    assert reason in found(480, body, **fields).gaps[0]


def test_scrubbing_hides_only_a_value_that_could_have_been_the_secret():
    body = chat(user("Use [REDACTED:password]"))
    assert found(480, body, fidelity="scrubbed").gaps == []
    assert "scrubbed" in found("hunter22y", body, fidelity="scrubbed").gaps[0]


def test_what_another_tool_injected_in_the_users_role_is_part_of_the_prompt():
    assert found("/srv/app", chat(user("<cwd>/srv/app</cwd>")), rebuilt=True).found_in == ["prompt"]


def test_without_a_request_nothing_is_claimed():
    scene = Scene()
    action = scene.act("refund", {"amount": 480})
    assert value_sources(scene.view(), action) == []


def test_a_person_is_credited_only_with_their_own_words():
    scene = Scene()
    scene.say("bao", "Refund order 8472")
    scene.call(chat(user("Limit: $500\nbao: Refund order 8472")))
    action = scene.act("refund", {"order": 8472, "amount": 500, "by": "bao"})
    order, amount, by = value_sources(scene.view(), action)
    assert (order.found_in, amount.found_in, by.found_in) == (["message"], ["prompt"], ["message"])
    assert order.matches[0].excerpt == ("Refund order ", "8472", "")


def test_two_removed_secrets_are_not_one_value():
    source = found("[REDACTED:password]", chat(user("password=[REDACTED:password]")))
    assert (source.found_in, source.gaps[-1]) == ([], "a secret was scrubbed from value")


def test_a_request_that_was_scrubbed_after_recording_shows_no_absence():
    assert "scrubbed" in found("hunter22", chat(user("password=[REDACTED:password]"))).gaps[0]
