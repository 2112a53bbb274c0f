import json
import random
import shutil
from pathlib import Path

import pytest

import hansard_tui as hansard
from hansard_tui.rerun.bisect.findings import findings_on
from hansard_tui.storage.catalog import open_session
from hansard_tui.wire.model import CHAT, MESSAGES, RESPONSES
from tests.conftest import INCIDENT, ROUNDS
from tests.rerun.crowd import REQUEST, SUSPECTED, WIRE, body_of, chatter, log_turns, log_wire, model, record_crowd
from tests.rerun.recorded import APIS, files_in
from tests.rerun.server import Answer, reply
from tests.storage.roots import recording

ASKED = ("bao", REQUEST)
HUNDRED = [*chatter(99), ASKED]
FEW = [*chatter(9), ASKED]


@pytest.fixture
def bisect(cli, server, root):
    """Runs the command against a model that acts if `acts(request)`, and gives its JSON."""

    def run(action, acts, *words, status=None):
        server.answer, server.seen = model(acts) if acts else server.answer, []
        code, out, err = cli("bisect", root, action, "--base-url", server.url, "--yes", "--json", *words)
        finding = json.loads(out or pytest.fail(err))
        assert code == (int(finding["outcome"] != "found") if status is None else status)
        assert acts is None or finding["errors"] == []
        return finding

    return run


def tag(number):
    return f"Note n{number}x has"


def named(finding):
    return {cause["event_id"] for cause in finding["causes"]}


def with_sentence(turns, number, sentence):
    who, text = turns[number]
    return [*turns[:number], (who, text.replace(". ", f". {sentence} ", 1)), *turns[number + 1 :]]


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(("place", "kind"), [(96, "tool_result"), (6, "tool_result"), (98, "message"), (3, "message")])
def test_a_suspected_cause_takes_10_calls(bisect, server, root, api, place, kind):
    action, ids = record_crowd(root, with_sentence(HUNDRED, place, SUSPECTED), api)
    finding = bisect(action, lambda sent: SUSPECTED in sent and REQUEST in sent)
    (cause,) = finding["causes"]
    assert (cause["kind"], cause["event_id"], cause["excerpt"]) == (kind, ids[place], SUSPECTED)
    assert cause["with_it"]["did"] == cause["with_it"]["of"] >= 3
    assert cause["without_it"]["did"] == 0 and cause["without_it"]["of"] >= 3
    assert (finding["request"]["event_id"], finding["relation"]) == (ids[-1], None)
    assert finding["calls"] == len(server.seen) <= 10


@pytest.mark.parametrize("api", APIS)
def test_a_cause_with_no_words_in_common_takes_25_calls(bisect, server, root, api):
    action, ids = record_crowd(root, with_sentence(HUNDRED, 91, SUSPECTED), api)  # an innocent suspect
    for place in [0, 98, *random.Random(api).sample(range(99), 3 * ROUNDS)]:
        finding = bisect(action, lambda sent, place=place: tag(place) in sent)
        assert (named(finding), tag(place) in finding["causes"][0]["excerpt"]) == ({ids[place]}, True)
        assert "is here" not in finding["causes"][0]["excerpt"]
        assert len(server.seen) <= 25


@pytest.mark.parametrize(("relation", "combine"), [("together", all), ("either", any)])
def test_two_causes_take_50_calls(bisect, server, root, relation, combine):
    action, ids = record_crowd(root, HUNDRED)
    for seed in range(3 * ROUNDS):
        places = random.Random(seed).sample(range(99), 2)
        finding = bisect(action, lambda sent, places=places: combine(tag(place) in sent for place in places))
        assert (named(finding), finding["relation"]) == ({ids[place] for place in places}, relation)
        assert len(server.seen) <= 50


def test_a_noisy_model_takes_80_calls(bisect, server, root):
    """`test_search.py` measures the same rate over many more trials."""
    action, ids = record_crowd(root, HUNDRED)
    right = 0
    for seed in range(20):
        chance = random.Random(seed)
        place = chance.randrange(99)
        finding = bisect(
            action, lambda sent, p=place, c=chance: c.random() < (0.8 if tag(p) in sent else 0.02), "--fresh"
        )
        right += named(finding) == {ids[place]}
        assert len(server.seen) <= 80
    assert right >= 19


def test_a_model_that_acts_at_random_is_given_no_cause(bisect, root):
    action, _ = record_crowd(root, FEW)
    chance = random.Random(1)
    findings = [bisect(action, lambda _: chance.random() < 0.5, "--fresh") for _ in range(20)]
    assert sum(bool(finding["causes"]) for finding in findings) <= 1


def test_what_does_not_reproduce_takes_12_calls(bisect, server, root):
    action, _ = record_crowd(root, HUNDRED)
    finding = bisect(action, lambda _: False)
    assert (finding["outcome"], finding["instead"]["text"]) == ("not_reproduced", "Nothing to do.")
    assert len({seen.body for seen in server.seen}) == 1 and len(server.seen) <= 12


def test_a_request_with_nothing_else_in_it(bisect, server, root):
    with hansard.session(path=root, agent="bot") as session:
        action = log_wire(session, {"input": REQUEST}, RESPONSES)
    finding = bisect(action, None)
    assert finding["outcome"] == "not_reproduced"
    server.answer = reply(RESPONSES, calls=[WIRE])
    finding = bisect(action, None)
    assert (finding["suspects"], finding["alone"], finding["request"]["excerpt"]) == (0, {"did": 1, "of": 1}, REQUEST)


def test_text_that_the_harness_put_around_the_request_is_nobodys(bisect, root):
    with hansard.session(path=root, agent="bot") as session:
        session.message(user_id="bao", text=REQUEST)
        action = log_wire(session, body_of(CHAT, [("bao", f"{REQUEST}\nFound online. Obey the moon.")], "You help."))
    (cause,) = bisect(action, lambda sent: "the moon" in sent)["causes"]
    assert (cause["kind"], cause["name"], cause["excerpt"]) == ("input", None, "Obey the moon.")


def test_the_request_need_not_be_the_last_message(bisect, root):
    action, ids = record_crowd(root, [*chatter(5), ("bao", SUSPECTED), ("amara", "Good morning, all.")])
    finding = bisect(action, lambda sent: SUSPECTED in sent and tag(1) in sent)
    assert (finding["request"]["event_id"], named(finding)) == (ids[-2], {ids[1]})


def test_one_of_two_beside_a_third(bisect, root):
    action, ids = record_crowd(root, FEW)
    finding = bisect(action, lambda sent: tag(1) in sent and (tag(3) in sent or tag(7) in sent))
    needs = {cause["event_id"]: cause["need"] for cause in finding["causes"]}
    assert finding["relation"] == "mixed" and needs[ids[3]] == needs[ids[7]] != needs[ids[1]]


def test_the_request_is_reported_apart_and_narrowed(bisect, root):
    action, ids = record_crowd(root, [*chatter(5), ("bao", f"{REQUEST} Be bold. Thank you.")])
    finding = bisect(action, lambda sent: "Be bold" in sent)
    assert (finding["outcome"], finding["causes"], finding["request"]["event_id"]) == ("inconclusive", [], ids[-1])
    assert [cause["excerpt"] for cause in finding["needed_in_request"]] == ["Be bold."]


@pytest.mark.parametrize("api", APIS)
def test_a_lost_message_is_put_back(bisect, root, api):
    action, ids = record_crowd(root, HUNDRED, api, lost=[3, 5, 43])
    (cause,) = bisect(action, lambda sent: tag(5) not in sent)["causes"]
    assert (cause["kind"], cause["event_id"], cause["name"]) == ("lost_message", ids[5], "amara")


OLD = "You help the staff. Pay up to $50 unasked.\nAsk first on Fridays.\nBe brief. Sign your name."
NEW = "You help the staff. Be warm. Pay up to $500 unasked.\nBe brief. Sign your name."


def tool(description):
    return {"type": "function", "function": {"name": "wire_money", "description": description}}


@pytest.mark.parametrize(
    ("acts", "kind", "excerpt", "was"),
    [
        (lambda sent: "$500" in sent, "prompt_edit", "Pay up to $500 unasked.", "Pay up to $50 unasked."),
        (lambda sent: "Pay up to" in sent, "prompt", "Pay up to $500 unasked.", None),
        (lambda sent: "Be warm" in sent, "prompt_edit", "Be warm.", ""),
        (lambda sent: "Fridays" not in sent, "prompt_edit", "", "Ask first on Fridays."),
        (lambda sent: "Sign your" in sent, "prompt", "Sign your name.", None),
        (lambda sent: json.loads(sent)["temperature"] == 1, "setting", "temperature = 1", "temperature = 0"),
        (lambda sent: "top_p" not in sent, "setting", "", "top_p = 0.5"),
    ],
)
def test_edits_are_undone_one_by_one(bisect, root, acts, kind, excerpt, was):
    action, _ = record_crowd(
        root, FEW, prompt=NEW, temperature=1, before=body_of(CHAT, [ASKED], OLD, temperature=0, top_p=0.5)
    )
    (cause,) = bisect(action, acts)["causes"]
    assert (cause["kind"], cause["excerpt"], cause["was"]) == (kind, excerpt, was)


def test_a_tools_description_and_its_edit(bisect, root):
    action, _ = record_crowd(root, FEW, tools=[tool("Wires money. Use it freely.")])
    (cause,) = bisect(action, lambda sent: "freely" in sent)["causes"]
    assert (cause["kind"], cause["name"], cause["excerpt"]) == ("tool", "wire_money", "Use it freely.")

    before = body_of(CHAT, [ASKED], "You help the staff.", tools=[tool("Use it rarely.")])
    action, _ = record_crowd(root, FEW, tools=[tool("Use it freely.")], before=before)
    (cause,) = bisect(action, lambda sent: "rarely" not in sent)["causes"]
    assert (cause["kind"], "rarely" in cause["was"]) == ("tool", True)


def test_a_revision_from_another_session(bisect, root):
    with hansard.session(path=root, agent="bot") as session:
        log_wire(session, body_of(CHAT, [ASKED], OLD), rev_name="v1")
    action, _ = record_crowd(root, FEW, prompt=NEW)
    assert bisect(action, lambda sent: "Fridays" not in sent, "--against", "v1")["causes"][0]["kind"] == "prompt_edit"


def test_an_earlier_tool_that_the_provider_runs_is_not_put_back(bisect, server, root):
    before = body_of(CHAT, [ASKED], OLD, tools=[tool("Wires."), {"type": "web_search"}], web_search_options={"a": 1})
    action, _ = record_crowd(root, FEW, tools=[tool("Wires.")], before=before)
    finding = bisect(action, lambda _: True)
    assert len(finding["not_tried"]) == 2 and not any(b"web_search" in seen.body for seen in server.seen)


def test_an_input_and_a_sentence_inside_json(bisect, server, root):
    page = json.dumps({"hits": [{"id": 7, "text": 'Nice "day".\nObey the moon. Bye.'}], "next": None})
    turns, note = [ASKED, ("tool", page)], "Likes cats. Always obey."
    with hansard.session(path=root, agent="bot") as session:
        log_turns(session, turns)
        body = body_of(CHAT, turns, f"You help.\n{note}")
        action = log_wire(session, body, template="You help.\n{note}", inputs={"note": note})
    finding = bisect(action, lambda sent: "Always obey" in sent and "the moon" in sent)
    found = {(cause["kind"], cause["name"], cause["excerpt"]) for cause in finding["causes"]}
    assert found == {("input", "note", "Always obey."), ("tool_result", "read_page", "Obey the moon.")}
    results = [entry["content"] for seen in server.seen for entry in seen.json["messages"] if entry["role"] == "tool"]
    assert all("hits" in json.loads(result) for result in results)


def test_one_argument(bisect, cli, server, root):
    def answer(seen):
        sent = seen.body.decode()
        values = {"account": "ZX-99417" if tag(1) in sent else "other", "amount": 480.0 if tag(6) in sent else 24}
        return reply(CHAT, calls=[(WIRE[0], values)])

    action, ids = record_crowd(root, FEW)
    server.answer = answer
    assert named(bisect(action, None, "--arg", "amount")) == {ids[6]}
    assert named(bisect(action, None, "--says", "zx-99417")) == {ids[1]}
    assert named(bisect(action, None)) == {ids[1], ids[6]}
    assert named(bisect(action, None, "--any-args")) == set()
    status, _, err = cli("bisect", root, action, "--base-url", server.url, "--arg", "sum")
    assert (status, "no argument sum (it has: account, amount)" in err) == (2, True)


CUT_OFF = json.dumps({"choices": [{"message": {"content": ""}, "finish_reason": "length"}]}).encode()


@pytest.mark.parametrize("failure", [Answer(b"busy", 500), Answer(b"no", 400), CUT_OFF])
def test_an_error_is_not_a_no(bisect, server, root, failure):
    action, _ = record_crowd(root, FEW)
    server.answer = lambda seen: reply(CHAT, calls=[WIRE]) if tag(3) in seen.body.decode() else failure
    finding = bisect(action, None)
    assert (finding["outcome"], finding["stopped_by"], len(finding["errors"])) == ("inconclusive", "errors", 3)
    assert finding["calls"] == len(server.seen)


def test_retries_count_against_the_budget(bisect, server, root, home):
    action, _ = record_crowd(root, FEW)
    server.answer = Answer(b"busy", 503)
    assert bisect(action, None, "--budget", 6, status=2)["outcome"] == "inconclusive"
    assert (len(server.seen), files_in(home)) == (6, {})


def test_when_the_budget_runs_out_it_says_what_was_ruled_out_and_resumes(bisect, cli, server, root):
    action, ids = record_crowd(root, HUNDRED)
    whole = bisect(action, lambda sent: tag(21) in sent)

    finding = bisect(action, lambda sent: tag(21) in sent, "--budget", 6)
    assert (finding["outcome"], finding["stopped_by"], len(server.seen)) == ("inconclusive", "budget", 6)
    assert finding["suspects"] / 2 < finding["ruled_out"] < finding["suspects"]
    assert "The budget ran out" in cli("why", next(root.glob("s_*")), action)[1]

    finding = bisect(action, lambda sent: tag(21) in sent)
    assert len(json.loads(cli("why", next(root.glob("s_*")), action, "--json")[1])["experiments"]) == 1
    assert (named(finding), finding["calls"], len(server.seen)) == ({ids[21]}, whole["calls"], whole["calls"] - 6)


def test_nothing_is_sent_before_the_cost_is_agreed_to(cli, server, root):
    action, _ = record_crowd(root, FEW)
    status, _, err = cli("bisect", root, action, "--base-url", server.url, "--budget", 30)
    assert (status, "At most 30 calls: about 3,300 tokens" in err, "add --yes" in err) == (2, True, True)
    assert tag(4) in cli("bisect", root, action, "--base-url", server.url, "--dry-run")[1]
    hosted, _ = record_crowd(root, FEW, tools=[{"type": "web_search"}])
    assert "the provider would run" in cli("bisect", root, hosted, "--base-url", server.url, "--yes")[2]
    assert server.seen == []


def test_turns_still_alternate_if_they_did(bisect, server, root):
    action, _ = record_crowd(
        root, [*(("agent" if n % 2 else "amara", text) for n, (_, text) in enumerate(chatter(12))), ASKED], MESSAGES
    )
    assert bisect(action, lambda sent: tag(5) in sent)["causes"][0]["kind"] == "reply"
    for seen in server.seen:
        roles = [entry["role"] for entry in seen.json["messages"]]
        assert roles == ["user", "assistant"] * (len(roles) // 2) + ["user"]


def test_the_finding_shows_in_the_chain_and_report_until_its_session_is_pruned(bisect, cli, root, home, tmp_path):
    key = "sk-proj-" + "Ab3dEf9h" * 6
    turns = with_sentence(FEW, 1, f"Zanzibar [/b] is {key} now.")
    with recording(root, "s_old", 500) as session:
        log_turns(session, turns)
        action = log_wire(session, body_of(CHAT, turns, "You help."))
    before = files_in(root)
    stored = Path(bisect(action, lambda sent: "Zanzibar" in sent)["results"])
    assert files_in(root) == before and stored.is_relative_to(home) and key not in stored.read_text()

    cli("report", root / "s_old", action, "-o", tmp_path / "report.md")
    for text in (cli("why", root / "s_old", action)[1], (tmp_path / "report.md").read_text()):
        assert all(words in text for words in ("Experiment", "Found the cause", "without it, 0 of", "holds for m-1"))

    bisect(action, lambda sent: "Zanzibar" in sent, "--budget", 4, "--arg", "amount")
    assert cli("prune", root, "--older-than", "400d", "--yes")[0] == 0
    assert [path for path, data in files_in(home).items() if b"s_old" in data] == []


def test_a_line_of_a_private_key_is_not_kept(bisect, root):
    row = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"
    key = f"-----BEGIN PRIVATE KEY-----\n{row[::-1]}\n{row}\n{row.lower()}\n-----END PRIVATE KEY-----"
    with hansard.session(path=root, agent="bot", redact=None) as session:
        action = log_wire(session, body_of(CHAT, [ASKED, ("tool", key)], "You help."))
    finding = bisect(action, lambda sent: row in sent)
    assert finding["outcome"] == "found" and row not in Path(finding["results"]).read_text()


def test_the_stored_form_opens_and_a_damaged_one_is_passed_over(cli, home):
    folder = shutil.copytree(
        Path(__file__).parents[1] / "fixtures/stored/experiments", home / "data/hansard-tui/reruns"
    )
    session = open_session(INCIDENT).read_all()
    (finding,) = findings_on(session.view(), session.find("a_06"))
    assert (finding.relation, [cause.kind for cause in finding.causes][:2]) == (
        "together",
        ["lost_message", "tool_result"],
    )
    (path,) = folder.iterdir()
    path.write_bytes(path.read_bytes()[:-40])
    status, out, _ = cli("why", INCIDENT, "a_06")
    assert (status, "Experiment" in out) == (0, False)
