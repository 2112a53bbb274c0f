import json

import pytest

import hansard_tui as hansard
from hansard_tui.wire.model import CHAT, MESSAGES, PATHS, RESPONSES
from tests.rerun.recorded import APIS, REFUND, as_sent, files_in, record, record_call, request
from tests.rerun.server import Answer, reply

SMALLER = ("refund", {"order_id": 8472, "amount": 24})


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", APIS)
def test_the_stored_bytes_are_sent_and_the_same_decision_agrees(rerun, server, root, api, stream):
    body = request(api, stream=stream)
    call = record(root, body, api, reply(api, calls=[REFUND], stream=stream))
    status, out, _ = rerun(call)
    assert (status, [(c["id"], c["outcome"], c["caveats"]) for c in out["calls"]]) == (0, [(call, "same", [])])
    assert [(seen.path, seen.body) for seen in server.seen] == [("/v1" + PATHS[api], as_sent(body))]


def test_an_action_or_a_prefix_names_its_call(rerun, root):
    with hansard.session(path=root, agent="bot") as session:
        call, action = record_call(session)
    assert rerun(action, path=session.dir)[1]["calls"][0]["id"] == call
    assert rerun("a_")[1]["calls"][0]["id"] == call
    status, _, err = rerun("e_nothing")
    assert (status, "is not the id of a model call" in err) == (2, True)


def test_decisions_are_shown_side_by_side(cli, server, root):
    call = record(root, answer=reply(CHAT, "I will refund it all.", [REFUND]))
    server.answer = reply(CHAT, "I will refund it now.", [SMALLER])
    status, out, _ = cli("rerun", root, call, "--base-url", server.url)
    rows = [[cell.strip() for cell in row.split("│")] for row in out.splitlines()]
    assert status == 1
    assert ["✗ Diverged: different arguments"] in rows
    assert ["amount = [-480-]", "amount = {+24+}"] in rows
    assert ["order_id = 8472", "order_id = 8472"] in rows
    assert ["I will refund it [-all-].", "I will refund it {+now+}."] in rows
    assert ["Text similarity 83%"] in rows


def test_times_counts_each_decision(rerun, server, root):
    call = record(root)
    server.script = [reply(CHAT, calls=[SMALLER])] * 2
    status, out, _ = rerun(call, "--times", 5)
    result = out["calls"][0]
    assert (status, result["outcome"], result["kind"], result["agreed"]) == (1, "diverged", "unstable", 3)
    assert [(variant["count"], variant["kind"]) for variant in result["variants"]] == [(3, None), (2, "arguments")]


def test_one_error_among_agreements_is_not_agreement(rerun, server, root):
    call = record(root)
    server.script = [Answer(b"{}", 400)]
    status, out, _ = rerun(call, "--times", 3)
    assert (status, out["calls"][0]["outcome"], out["calls"][0]["agreed"]) == (1, "error", 2)


def test_a_call_that_failed_can_be_sent_but_has_nothing_to_agree_with(rerun, root):
    status, out, _ = rerun(record(root, answer=b'{"error": {"message": "overloaded"}}'))
    result = out["calls"][0]
    assert (status, result["outcome"], result["recorded"]) == (1, "error", None)
    assert result["variants"][0]["decision"]["tool_calls"][0]["name"] == "refund"


def test_what_cannot_be_reproduced_is_named(cli, rerun, server, root):
    with hansard.session(path=root, agent="bot") as session, session.turn() as turn:
        rebuilt = turn.model_call(request=request(), api=CHAT)
        rebuilt.response(reply(CHAT, calls=[REFUND]))
    scrubbed = record(root, request(said=["my key is sk-proj-" + "Ab3dE6gH9jK2" * 4]))
    held = record(root, request(RESPONSES, previous_response_id="resp_1"), RESPONSES)
    for call, kind, words in (
        (rebuilt.id, "reconstructed", "reconstructed"),
        (scrubbed, "scrubbed", "scrubbed"),
        (held, "held_by_provider", "provider's side"),
    ):
        assert [caveat["kind"] for caveat in rerun(call)[1]["calls"][0]["caveats"]] == [kind]
        out = cli("rerun", root, call, "--base-url", server.url)[1]
        assert any("Cannot be reproduced exactly" in row and words in row for row in out.splitlines())


@pytest.mark.parametrize(
    ("api", "fields", "named"),
    [
        (RESPONSES, {"tools": [{"type": "mcp", "server_label": "payments"}]}, "payments"),
        (RESPONSES, {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]}, "shell"),
        (RESPONSES, {"conversation": "conv_1"}, "would be added to it"),
        (RESPONSES, {"background": True}, "would start a job"),
        (RESPONSES, {"prompt": {"id": "pmpt_1"}}, "provider's side"),
        (MESSAGES, {"tools": [{"type": "code_execution_20250825", "name": "code_execution"}]}, "code_execution"),
        (MESSAGES, {"mcp_servers": [{"name": "payments"}]}, "mcp_servers"),
        (CHAT, {"web_search_options": {}}, "web_search_options"),
    ],
)
def test_a_call_that_would_act_on_the_providers_side_is_not_sent(rerun, server, root, api, fields, named):
    call = record(root, request(api) | fields, api)
    status, _, err = rerun(call)
    assert (status, named in err, server.seen) == (2, True, [])
    assert rerun(call, "--unset", *fields)[0] == 0


def test_tools_that_the_caller_runs_are_no_obstacle(rerun, root):
    tools = [{"name": "refund", "input_schema": {}}, {"type": "bash_20250124", "name": "bash"}]
    assert rerun(record(root, request(MESSAGES, tools=tools), MESSAGES))[0] == 0


def test_an_api_mismatch_is_refused_by_name(cli, rerun, server, root):
    call = record(root, api=MESSAGES)
    refusals = [rerun(call, "--api", CHAT), cli("rerun", root, call, "--base-url", server.url + "/chat/completions")]
    for status, _, err in refusals:
        assert (status, "API mismatch" in err, MESSAGES in err, CHAT in err) == (2, True, True, True)
    status, _, err = rerun(record(root, as_sent(request()), "ollama.chat", b"{}"))
    assert (status, "ollama.chat" in err, server.seen) == (2, True, [])


def test_an_altered_body_is_not_sent(rerun, server, root):
    call = record(root)
    for stored in root.glob("*/objects/*"):
        stored.chmod(0o600)
        stored.write_bytes(b"altered")
    status, _, err = rerun(call)
    assert (status, "was altered" in err, server.seen) == (2, True, [])


def test_results_are_private_and_the_evidence_is_untouched(rerun, root, home):
    call = record(root)
    before = files_in(root)
    out = rerun(call)[1]
    ((path, content),) = files_in(home).items()
    header, result = map(json.loads, content.splitlines())
    assert (str(path), header["hansard_tui_rerun"], result) == (out["results"], 1, out["calls"][0])
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert files_in(root) == before


def test_results_may_not_go_inside_the_root(rerun, server, root, tmp_path):
    call = record(root)
    (tmp_path / "link").symlink_to(root)
    for path in (root, next(root.glob("s_*"))):
        for folder in (root / "out", tmp_path / "link" / "out"):
            assert rerun(call, "--results", folder, path=path)[0] == 2
    assert (server.seen, (root / "out").exists()) == ([], False)
    assert rerun(call, "--results", tmp_path / "out")[1]["results"].startswith(str(tmp_path / "out"))


def test_a_dry_run_sends_and_stores_nothing(rerun, server, root, home):
    status, out, _ = rerun(record(root), "--model", "next", "--dry-run")
    assert (status, out["calls"][0]["changes"]) == (0, [{"part": "model", "old": "m", "new": "next"}])
    assert (server.seen, files_in(home)) == ([], {})


def test_a_hostile_reply_stays_text(cli, rerun, server, root):
    call = record(root)
    deep = json.loads("[" * 495 + "]" * 495)
    server.answer = reply(CHAT, "\x1b]0;x\x07 \ud800", [("re\x1b[2Jfund", {"\u202e": float("nan"), "deep": deep})])
    for words in ([call], ["--yes"]):
        status, out, _ = cli("rerun", root, *words, "--base-url", server.url)
        assert (status, "re␛[2Jfund" in out, set(out) & set("\x1b\x07\u202e")) == (1, True, set())
    assert rerun(call)[1]["calls"][0]["kind"] == "tool"


@pytest.mark.parametrize(
    "words",
    [
        ["--times", "0"],
        ["--concurrency", "100000"],
        ["--timeout", "nan"],
        ["--set", "temperature"],
        ["--set", "stop=[1,"],
        ["--set", "temperature=NaN"],
        ["--set", "model.x=1"],
        ["--tool-result", "lookup_order"],
        ["--prompt", "no-such-file"],
        ["--prompt-rev", "ffff"],
        ["--since", "1d"],
    ],
)
def test_bad_options_are_refused_before_sending(rerun, server, root, words):
    status, _, err = rerun(record(root), *words)
    assert (status, err.startswith("hansard-tui: "), server.seen) == (2, True, [])
