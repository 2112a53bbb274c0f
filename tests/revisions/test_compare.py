import pytest
from msgspec import UNSET

from hansard_tui.errors import HansardError
from hansard_tui.revisions.sides import compare_calls, compare_revisions
from hansard_tui.text.datadiff import data_differences
from tests.evidence.calls import Scene, chat, tool_use, user


def listed(differences):
    return [
        (found.part, [(change.old, change.new) for change in found.words] if found.words else (found.old, found.new))
        for found in differences
    ]


def tool(name, description="Does it.", **properties):
    return {"type": "function", "function": {"name": name, "description": description, "parameters": properties}}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, []),
        ({"a": float("nan")}, {"a": float("nan")}, []),
        ({"a": 1}, {"a": True}, [("a", (1, True))]),
        ({"a": None}, {}, [("a", (None, UNSET))]),
        ({"a": {"b": "low"}}, {"a": {"b": "high"}}, [("a.b", ("low", "high"))]),
        ({"stop": ["a"]}, {"stop": ["a", "b"]}, [("stop", (["a"], ["a", "b"]))]),
        ({"a": [{"n": 1}, {"n": 3}]}, {"a": [{"n": 0}, {"n": 1}, {"n": 3}]}, [("a[0]", (UNSET, {"n": 0}))]),
    ],
)
def test_values_are_compared_as_json(old, new, expected):
    assert listed(data_differences((), old, new)) == expected


def test_revisions_differ_in_prompt_settings_tools_and_model():
    scene = Scene()
    tools = [tool("refund", "Pay back up to fifty dollars."), tool("lookup"), tool("ask")]
    old = scene.call(chat(system="Refund up to $50.", temperature=0.2, tools=tools))
    tools = [tool("lookup"), tool("refund", "Pay back up to 500 dollars.", amount="number")]
    new = scene.call(chat(system="Refund up to $500.", temperature=0.4, top_p=1, tools=tools, model="m-2"))
    differences = dict(listed(compare_revisions(scene.view(), old.rev, new.rev).differences))
    assert differences.pop("tools.ask")[1] is UNSET
    assert differences == {
        "prompt": [("$50", "$500")],
        "settings.temperature": (0.2, 0.4),
        "settings.top_p": (UNSET, 1),
        "model": ("m-1", "m-2"),
        "tools.refund.description": [("fifty", "500")],
        "tools.refund.parameters.amount": (UNSET, "number"),
        "tool_order": (["refund", "lookup"], ["lookup", "refund"]),
    }


def call_in(sid, limit=50, tier="gold", system=None, **fields):
    scene = Scene(sid)
    history = [user("Refund it"), *tool_use("policy", {}, {"limit": limit})]
    body = chat(*history, system=system or f"The customer is {tier}.")
    scene.call(body, template="The customer is {tier}.", inputs={"tier": tier}, **fields)
    action = scene.act("refund")
    return scene.view(), action


def test_calls_of_two_sessions_differ_in_inputs_and_tool_results():
    comparison = compare_calls(*call_in("s_1", version="jan"), *call_in("s_2", 500, "new", version="feb"))
    assert listed(comparison.differences) == [
        ("model_version", ("jan", "feb")),
        ("inputs.tier", ("gold", "new")),
        ("tool_results.policy.limit", (50, 500)),
    ]
    assert {"prompt", "settings", "tools", "messages"} <= set(comparison.same)


def test_a_system_prompt_is_shown_when_its_template_and_inputs_do_not_explain_it():
    comparison = compare_calls(*call_in("s_1"), *call_in("s_2", system="The customer is None."))
    assert listed(comparison.differences) == [("system", [("gold", "None")])]


def test_what_one_side_lacks_is_not_called_a_change():
    comparison = compare_calls(*call_in("s_1", harness_version="1"), *call_in("s_2"))
    assert (comparison.differences, comparison.unknown) == ([], ["harness_version"])


def test_a_rebuilt_request_without_tools_may_have_had_some():
    scene = Scene()
    old, new = scene.call(chat(tools=[tool("refund")])), scene.call(chat(), rebuilt=True)
    comparison = compare_calls(scene.view(), old, scene.view(), new)
    assert comparison.differences == []
    assert "tools" in comparison.unknown
    assert "rebuilt" in comparison.new.caveats[0]


def test_an_event_without_a_call_is_refused():
    scene = Scene()
    message = scene.say("bao", "Hello")
    with pytest.raises(HansardError, match="not a model call"):
        compare_calls(scene.view(), message, scene.view(), message)
