"""Real agent frameworks under `record`. `.ci/frameworks.sh` installs them, and `.ci/llama.sh` starts the real model."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.gateway.model import CANCELLED, REFUNDED, ShopModel
from tests.gateway.support import RECORD, environment, sessions

pytestmark = pytest.mark.external

AGENTS = Path(__file__).with_name("agents")
NO_UPLOADS = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false", "LOGFIRE_SEND_TO_LOGFIRE": "false"}
ASKED = [("amara", "Refund orders 1001 and 1002, please."), ("bao", "Cancel subscription 7731.")]
WITH_THANKS = [ASKED[0], ("amara", "Thanks, that is all from me."), ASKED[1]]
REFUNDS = [("refund", {"order": 1001}, "amara"), ("refund", {"order": 1002}, "amara")]
CANCEL = ("cancel", {"subscription": 7731}, "bao")


def program(framework, script, *words):
    assert os.environ.get("HANSARD_FRAMEWORKS"), "no frameworks: run .ci/run, or set HANSARD_FRAMEWORKS"
    home = Path(os.environ["HANSARD_FRAMEWORKS"], framework)
    if script.endswith(".mjs"):  # Node looks for packages beside the script
        return ["node", shutil.copy(AGENTS / script, home), *words]
    return [home / "bin/python", AGENTS / script, *words]


def run(command, url, **more):
    variables = environment(OPENAI_BASE_URL=f"{url}/v1", ANTHROPIC_BASE_URL=url, **NO_UPLOADS) | more
    done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=180)
    assert done.returncode == 0 and "not recorded" not in done.stderr, done.stderr
    return done.stdout


def replayed(cli, root):
    """The only session, and its events by type."""
    [logged] = sessions(root)
    assert cli("verify", logged.folder)[0] == 0
    events = json.loads(cli("replay", logged.folder, "--json")[1])["events"]
    return logged, lambda kind: [event for event in events if event["type"] == kind]


def asker(event):
    [person] = {candidate["user_id"] for candidate in event["answer"]["candidates"]}
    assert event["answer"]["grade"] in ("strong", "likely"), event["answer"]
    return person


def check_story(cli, root, model, messages, actions, second_refund):
    logged, of = replayed(cli, root)
    assert [(event["user_id"], event["text"]) for event in of("message")] == messages
    assert [(event["name"], event["args"], asker(event)) for event in of("agent.action")] == actions
    assert [(event["text"], asker(event)) for event in of("agent.output")] == [(REFUNDED, "amara"), (CANCELLED, "bao")]
    statuses = {event["action_id"]: event["status"] for event in of("agent.action_result")}
    others = ["completed"] * (len(actions) - 2)
    assert [statuses[event["id"]] for event in of("agent.action")] == ["completed", second_refund, *others]
    assert logged.bodies("model.request") == model.bodies
    return logged


@pytest.mark.parametrize(
    ("agent", "messages", "second_refund"),
    [
        (("langgraph", "langgraph_agent.py"), WITH_THANKS, "error"),
        (("pydantic-ai", "pydantic_agent.py"), ASKED, "error"),
        (("pydantic-ai", "pydantic_agent.py", "traced"), ASKED, "error"),
        (("vercel", "vercel_agent.mjs", "anthropic"), ASKED, "error"),
        # Here the failure is sent as its bare message, which the wire cannot tell from a result.
        (("vercel", "vercel_agent.mjs", "openai"), ASKED, "completed"),
    ],
    ids=lambda value: "-".join(value[::2]) if isinstance(value, tuple) else "",
)
def test_parallel_tools_for_two_people(cli, tmp_path, agent, messages, second_refund):
    with ShopModel() as model:
        assert run([*RECORD, "--root", tmp_path, "--", *program(*agent)], model.url).endswith(f"{CANCELLED}\n")
    check_story(cli, tmp_path, model, messages, [*REFUNDS, CANCEL], second_refund)


def test_a_handoff_in_the_agents_sdk(cli, tmp_path):
    with ShopModel() as model:
        run([*RECORD, "--root", tmp_path, "--", *program("openai-agents", "openai_agents.py")], model.url)
    actions = [*REFUNDS, ("transfer_to_billing", {}, "bao"), CANCEL]
    logged = check_story(cli, tmp_path, model, WITH_THANKS, actions, "error")
    assert len(set(logged.of("model.request", "rev"))) == 2  # though the desk's prompt tells the time


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_capture_takes_a_langchain_model(cli, tmp_path, provider):
    with ShopModel() as model:
        run(program("langgraph", "langgraph_agent.py", provider, tmp_path), model.url)
    logged, _ = replayed(cli, tmp_path)
    assert (logged.of("action", "name"), logged.bodies("model.request")) == (
        ["refund", "refund", "cancel"],
        model.bodies,
    )


def test_a_real_exporters_spans_are_enough(cli, tmp_path):
    with ShopModel() as model:
        around = ["env", f"ANTHROPIC_BASE_URL={model.url}", *program("pydantic-ai", "pydantic_agent.py", "traced")]
        run([*RECORD, "--root", tmp_path, "--", *around], model.url)
    logged, of = replayed(cli, tmp_path)
    assert [(event["user_id"], event["text"]) for event in of("message")] == ASKED
    assert [(event["name"], event["args"], asker(event)) for event in of("agent.action")] == [*REFUNDS, CANCEL]
    assert sorted(logged.of("action_result", "status")) == ["error", "ok", "ok"]
    assert logged.of("model.request", "fidelity") == ["reconstructed"] * 4


def test_a_real_model(cli, tmp_path):
    assert os.environ.get("HANSARD_LLAMA_URL"), "no llama-server: run .ci/run, or set HANSARD_LLAMA_URL"
    url, agent = os.environ["HANSARD_LLAMA_URL"], program("openai-agents", "small_model_agent.py")
    told = json.loads(run([*RECORD, "--root", tmp_path, "--upstream", url, "--", *agent], url))
    logged, of = replayed(cli, tmp_path)
    assert [(event["text"], asker(event)) for event in of("agent.output")] == list(
        zip(told, ["amara", "bao"], strict=True)
    )
    assert logged.of("model.response", "status") == ["ok", "ok"]
