"""`record -- COMMAND`. Whatever a test's program calls is on loopback; a provider's address is only ever compared."""

import json
import signal
import subprocess
import sys

import pytest

from hansard_tui.errors import HansardError
from hansard_tui.gateway.admission import Admission
from hansard_tui.gateway.routes import Routes
from tests.gateway.model import ShopModel
from tests.gateway.support import PROJECT, RECORD, environment, sessions

HERE = "http://127.0.0.1:9"


def record(folder, *words, **variables):
    command = [*RECORD, "--root", folder / "root", *words]
    return subprocess.run(command, env=environment(**variables), cwd=folder, capture_output=True, text=True, timeout=90)


def test_each_sdks_calls_go_on_to_where_they_were_going(tmp_path):
    program = """
import anthropic, openai
said = [{"role": "user", "content": "Refund 1001"}]
print(openai.OpenAI().chat.completions.create(model="m", messages=said, user="amara").choices[0].finish_reason)
print(anthropic.Anthropic().messages.create(model="m", messages=said, max_tokens=9).stop_reason)
"""
    with ShopModel() as one, ShopModel() as other:
        urls = {"OPENAI_BASE_URL": f"{one.url}/v1", "ANTHROPIC_BASE_URL": other.url}
        done = record(tmp_path, "--", sys.executable, "-c", program, **urls)
    assert (done.returncode, done.stdout.split()) == (0, ["tool_calls", "tool_use"]), done.stderr
    assert "recorded 2 model calls" in done.stderr
    recorded = sessions(tmp_path / "root")
    assert [session.bodies("model.request") for session in recorded] == [one.bodies, other.bodies]
    assert [session.records[-1]["type"] for session in recorded] == ["writer.end"] * 2


@pytest.mark.parametrize(("script", "status"), [("exit 7", 7), ("kill -9 $$", 137)])
def test_the_exit_status_is_the_commands(tmp_path, script, status):
    done = record(tmp_path, "--upstream", HERE, "--", "sh", "-c", script)
    assert done.returncode == status and "no model call came here" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_signals_are_passed_on(tmp_path, number):
    program = (
        f"import signal, sys; signal.signal({number:d}, lambda *_: sys.exit(42)); print(flush=True); signal.pause()"
    )
    command = [*RECORD, "--root", tmp_path, "--upstream", HERE, "--", sys.executable, "-c", program]
    options = {"start_new_session": True, "preexec_fn": lambda: signal.signal(number, signal.SIG_DFL)}
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE, **options) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(30) == 42


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--upstream", HERE, "--", "no-such-program"], "no-such-program: No such file"),
        (["--upstream", "localhost:8080", "--", "true"], "--upstream must be an http or https URL"),
        (["--port", "70000", "--", "true"], "--port must be"),
    ],
)
def test_what_cannot_run_says_why(tmp_path, words, cause):
    done = record(tmp_path, *words)
    assert done.returncode == 2 and cause in done.stderr


def test_a_base_url_in_a_dotenv_file_is_not_overridden_in_silence(tmp_path):
    (tmp_path / ".env").write_text(f'# OTEL_EXPORTER_OTLP_ENDPOINT={HERE}\nexport OPENAI_BASE_URL="{HERE}/v1"\n')
    done = record(tmp_path, "--", "true", ANTHROPIC_BASE_URL=HERE)
    assert done.returncode == 2 and ".env sets OPENAI_BASE_URL" in done.stderr
    assert record(tmp_path, "--", "true", OPENAI_BASE_URL=HERE, ANTHROPIC_BASE_URL=HERE).returncode == 0


@pytest.mark.parametrize("host", ["0.0.0.0", "", "192.0.2.1", "gateway.invalid"])
def test_listening_beyond_loopback_needs_a_token(host):
    for token in (None, "", "short"):
        with pytest.raises(HansardError, match="HANSARD_TOKEN"):
            Admission(host, token)


@pytest.mark.parametrize(
    ("upstream", "given", "variable", "path", "url"),
    [
        (None, {}, "OPENAI_BASE_URL", "/responses", "https://api.openai.com/v1/responses"),
        (None, {}, "ANTHROPIC_BASE_URL", "/v1/messages", "https://api.anthropic.com/v1/messages"),
        (None, {}, "ANTHROPIC_BASE_URL", "/messages", "https://api.anthropic.com/v1/messages"),
        (None, {"OPENAI_API_BASE": f"{HERE}/a/?v=1"}, "OPENAI_API_BASE", "/responses", f"{HERE}/a/responses?v=1"),
        (HERE, {"OPENAI_BASE_URL": "ignored"}, "OPENAI_BASE_URL", "/responses", f"{HERE}/v1/responses"),
        (f"{HERE}/api/v1", {}, "ANTHROPIC_BASE_URL", "/v1/messages", f"{HERE}/api/v1/messages"),
    ],
)
def test_routes(upstream, given, variable, path, url):
    routes = Routes(upstream, given)
    found, rest = routes.find(routes.environment("")[variable] + path)
    assert found.url(rest, "") == url


def test_the_environment_hides_no_setting_and_sends_nothing_by_a_proxy():
    given = {"OPENAI_BASE_URL": f"{HERE}/v1", "HTTP_PROXY": HERE, "NO_PROXY": "a.invalid"}
    changed = Routes(None, given).environment("http://127.0.0.1:7")
    assert "OPENAI_API_BASE" not in changed
    assert (changed["NO_PROXY"], changed["OTEL_EXPORTER_OTLP_ENDPOINT"]) == (
        "a.invalid,127.0.0.1",
        "http://127.0.0.1:7",
    )
    by_grpc = {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://localhost:4317"}
    assert Routes(None, by_grpc).environment("").items() >= by_grpc.items()
    assert Routes(None, None).find("/v1/messages") is None


def test_the_example_bot_is_recorded_with_its_people(tmp_path, cli):
    with subprocess.Popen(
        [sys.executable, PROJECT / "examples/channel_model.py", "0"], stdout=subprocess.PIPE, text=True
    ) as model:
        try:
            url = model.stdout.readline().split()[-1]
            done = record(tmp_path, "--upstream", url, "--", sys.executable, PROJECT / "examples/channel_bot.py")
        finally:
            model.terminate()
    assert done.returncode == 0, done.stderr
    [session] = sessions(tmp_path / "root")
    assert set(session.of("message", "user_id")) == {"amara", "bao", "chidi"}
    events = json.loads(cli("replay", session.folder, "--json")[1])["events"]
    assert [(event["name"], event["args"]) for event in events if event["type"] == "agent.action"] == [
        ("restart", {"service": "search"}),
        ("restart", {"service": "billing"}),
    ]
