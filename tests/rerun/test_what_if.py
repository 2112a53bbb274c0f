import pytest
from hypothesis import given
from hypothesis import strategies as st

import hansard_tui as hansard
from hansard_tui.rerun.template import filling_of
from hansard_tui.wire.model import CHAT, MESSAGES, RESPONSES
from tests.rerun.recorded import APIS, ASKED, ORDER, PROMPT, REFUND, as_sent, files_in, record, record_call, request
from tests.rerun.server import reply

HOLD = "Hold all refunds over $100 until the audit is finished"
NEW_PROMPT = "Refund up to $50 unasked."


@pytest.fixture
def prompt_file(tmp_path):
    (tmp_path / "prompt.txt").write_text(NEW_PROMPT)
    return tmp_path / "prompt.txt"


@pytest.fixture
def sent(rerun, server):
    """The body that the command sends."""

    def run(*words, **where):
        status, _, err = rerun(*words, **where)
        assert status == 0, err
        return server.seen[-1].json

    return run


def test_model_and_settings(sent, root):
    call = record(root, request(seed=10**30, top_p=1.0))
    sets = ["--set", "temperature=0", "--set", "reasoning.effort=low", "--set", 'stop=["a"]']
    body = sent(call, "--model", "next", *sets, "--unset", "top_p", "--unset", "absent.key")
    expected = request(seed=10**30) | {"model": "next", "temperature": 0, "reasoning": {"effort": "low"}, "stop": ["a"]}
    assert as_sent(body) == as_sent(expected)


def test_an_edit_that_changes_nothing_keeps_the_bytes(sent, server, root):
    sent(record(root), "--model", "m", "--set", "temperature=0.4", "--tool-result", f"lookup_order={ORDER}")
    assert server.seen[0].body == as_sent(request())


@pytest.mark.parametrize("recorded", [PROMPT, None])
@pytest.mark.parametrize("api", APIS)
def test_prompt(sent, root, prompt_file, api, recorded):
    assert sent(record(root, request(api, recorded), api), "--prompt", prompt_file) == request(api, NEW_PROMPT)


def test_a_prompt_in_pieces_is_replaced_whole(sent, root, prompt_file):
    cached = {"type": "text", "text": "Two.", "cache_control": {"type": "ephemeral"}}
    call = record(root, request(MESSAGES, [{"type": "text", "text": "One."}, cached]), MESSAGES)
    assert sent(call, "--prompt", prompt_file) == request(MESSAGES, [cached | {"text": NEW_PROMPT}])
    call = record(root, request(said=[{"role": "developer", "content": "Two."}, ASKED]))
    assert sent(call, "--prompt", prompt_file) == request(prompt=NEW_PROMPT)


def test_the_pieces_of_a_prompt_that_do_not_change_stay(sent, root, prompt_file):
    def blocks(middle):
        cached = {"type": "text", "text": "One.", "cache_control": {"type": "ephemeral"}}
        return request(MESSAGES, [cached, {"type": "text", "text": middle}, {"type": "text", "text": "Three."}])

    prompt_file.write_text("One.\nNew.\nThree.")
    assert sent(record(root, blocks("Two."), MESSAGES), "--prompt", prompt_file) == blocks("New.")
    said = [{"role": "developer", "content": "Two."}, ASKED]
    prompt_file.write_text("New.\n\nTwo.")
    for api in (CHAT, RESPONSES):
        assert sent(record(root, request(api, said=said), api), "--prompt", prompt_file) == request(api, "New.", said)


def test_a_files_line_ends_are_kept(sent, root, prompt_file):
    prompt_file.write_bytes(b"One.\r\nTwo.")
    assert sent(record(root), "--prompt", prompt_file) == request(prompt="One.\r\nTwo.")


IMAGE = {"type": "image", "source": {"type": "base64", "data": "AAAA"}}
DOCUMENT = {"type": "document", "source": {"type": "text", "data": "Old."}}


@pytest.mark.parametrize(
    ("blocks", "kept"), [([IMAGE], [IMAGE]), ([IMAGE, {"type": "text", "text": "Old."}, DOCUMENT], [IMAGE])]
)
def test_a_tool_result_loses_all_its_text_and_keeps_its_images(sent, root, blocks, kept):
    body = request(MESSAGES)
    body["messages"][-1]["content"][0]["content"] = blocks
    changed = sent(record(root, body, MESSAGES), "--tool-result", "lookup_order=New.")
    assert changed["messages"][-1]["content"][0]["content"] == [*kept, {"type": "text", "text": "New."}]


def test_edits_that_test_nothing_do_not_pass_unnoticed(rerun, server, root):
    record(root)
    assert (rerun("--yes", "--model", "")[0], rerun("--yes", "--since", "")[0], server.seen) == (2, 2, [])
    assert "1 call that the edits do not change" in rerun("--yes", "--unset", "temprature")[2]


def test_secrets_in_edits_and_replies_are_sent_but_not_stored(sent, server, root, home):
    server.answer = reply(CHAT, "Using DB_PASSWORD=hunter2", calls=[REFUND])
    body = sent(record(root), "--set", "api_key=hunter2", "--tool-result", "lookup_order=password: hunter2")
    assert (body["api_key"], body["messages"][-1]["content"]) == ("hunter2", "password: hunter2")
    [results] = files_in(home).values()
    assert (b"hunter2" in results, results.count(b"[REDACTED:")) == (False, 5)


def test_another_revisions_prompt_is_filled_with_this_calls_values(sent, root, tmp_path):
    record(root, request(prompt="Be strict with Ines."), template="Be strict with {name}.", rev_name="strict")
    with hansard.session(path=root, agent="bot") as session:
        call, _ = record_call(session, request(prompt="Be kind to Noor. Day: Monday"), template="Be kind to {name}.")
    body = sent(call, "--prompt-rev", "strict", path=session.dir)
    assert body == request(prompt="Be strict with Noor. Day: Monday")
    (tmp_path / "new.txt").write_text('Greet {name} as {"a": 1}.')
    assert sent(call, "--prompt", tmp_path / "new.txt") == request(prompt='Greet Noor as {"a": 1}.')


def test_a_template_is_never_sent_unfilled(rerun, sent, server, root):
    record(root, request(prompt="Limit 5."), template="Limit {limit}.", rev_name="template")
    record(root, request(prompt="Write {limit} literally."), rev_name="literal")
    call = record(root, request(prompt="Be kind to Noor."), template="Be kind to {name}.")
    status, _, err = rerun(call, "--prompt-rev", "template")
    assert (status, "no value for the new template's limit" in err, server.seen) == (2, True, [])
    assert sent(call, "--prompt-rev", "literal") == request(prompt="Write {limit} literally.")


@pytest.mark.parametrize(
    ("template", "filled", "values"),
    [
        ("{{ a }} or ${b} or $c.", "1 or 2 or 3.", {"a": "1", "b": "2", "c": "3"}),
        ('Say {{"to": 1}} to {name}', 'Say {"to": 1} to Noor', {"name": "Noor"}),
        ("Up to ${limit}.", "Up to $50.", {"limit": "50"}),
        ("Up to ${limit}.", "Up to 50.", {"limit": "50"}),
        ("{a} and {b}", "1 and 2 and 3", None),
        ("{a}, {a}!", "1, 2!", None),
        ("{a}{b}", "12", None),
        ("Hello {a}", "Goodbye", None),
    ],
)
def test_values_are_taken_only_when_there_is_one_reading(template, filled, values):
    filling = filling_of(template, filled)
    assert (filling and filling.values) == values


@given(st.lists(st.sampled_from(["{a}", "{b}", "$c", "{{", "}}", "x", " ", "$"])), st.text("xy {}$", max_size=12))
def test_a_filling_gives_back_what_was_sent(pieces, text):
    template = "".join(pieces)
    for filled in (text, template.replace("{a}", text).replace("{b}", "y")):
        if filling := filling_of(template, filled):
            assert filling.before + filling.fill(template) + filling.after == filled


@pytest.mark.parametrize("name", ["lookup_order", "c1"])
@pytest.mark.parametrize("api", APIS)
def test_tool_result(sent, root, tmp_path, api, name):
    (tmp_path / "result").write_text('{"total": 24}')
    body = sent(record(root, api=api), "--tool-result", f"{name}=@{tmp_path / 'result'}")
    assert as_sent(body) == as_sent(request(api)).replace(b"480", b"24")


def test_a_tool_result_that_is_not_there(rerun, root):
    status, _, err = rerun(record(root), "--tool-result", "weather=sunny")
    assert (status, "no result of weather (it has: lookup_order)" in err) == (2, True)


@pytest.mark.parametrize("api", APIS)
def test_a_message_that_was_never_sent_goes_where_it_fell_in_time(sent, root, prompt_file, api):
    with hansard.session(path=root, agent="bot") as session:
        before = session.message(user_id="chidi", text=HOLD)
        session.message(user_id="bao", text="Refund order 8472")
        after = session.message(user_id="amara", text="Only the jug is broken")
        call, _ = record_call(session, api=api)
    edits = ["--restore", after.id, "--restore", before.id, "--prompt", prompt_file, "--tool-result", "c1=gone"]
    expected = request(api, NEW_PROMPT, [f"chidi: {HOLD}", ASKED, "amara: Only the jug is broken"])
    assert as_sent(sent(call, *edits)) == as_sent(expected).replace(as_sent(ORDER), b'"gone"')


def test_a_dropped_message_goes_back_as_it_was_sent_and_after_the_reply_it_followed(sent, root):
    greeting = ["bao: Good morning to you", {"role": "assistant", "content": "Hello."}]
    as_first_sent = {"role": "user", "name": "chidi", "content": [{"type": "text", "text": f"[finance] {HOLD}"}]}
    with hansard.session(path=root, agent="bot") as session:
        session.message(user_id="bao", text="Good morning to you")
        with session.turn() as turn:
            turn.output(text="Hello.")
        hold = session.message(user_id="chidi", text=HOLD)
        record_call(session, request(said=[*greeting, as_first_sent]), answer=reply(CHAT, "Noted."))
        session.message(user_id="bao", text="Refund order 8472")
        call, _ = record_call(session, request(said=[*greeting, ASKED]))
    assert sent(call, "--restore", hold.id) == request(said=[*greeting, as_first_sent, ASKED])


def test_a_shortened_message_is_made_whole_in_place(sent, root):
    with hansard.session(path=root, agent="bot") as session:
        hold = session.message(user_id="chidi", text=HOLD)
        record_call(session, request(said=[f"chidi: {HOLD}"]))
        call, _ = record_call(session, request(said=["chidi: Hold all refunds…", ASKED]))
    assert sent(call, "--restore", hold.id) == request(said=[f"chidi: {HOLD}", ASKED])


def test_a_message_goes_into_an_input_that_was_one_string(sent, root):
    with hansard.session(path=root, agent="bot") as session:
        hold = session.message(user_id="chidi", text=HOLD)
        session.message(user_id="bao", text="Refund order 8472")
        call, _ = record_call(session, {"model": "m", "input": "Refund order 8472"}, RESPONSES)
    assert [entry["content"] for entry in sent(call, "--restore", hold.id)["input"]] == [HOLD, "Refund order 8472"]


def test_only_a_message_that_was_missing_can_be_put_back(rerun, server, root):
    with hansard.session(path=root, agent="bot") as session:
        present = session.message(user_id="bao", text="Refund order 8472")
        call, action = record_call(session)
        late = session.message(user_id="chidi", text=HOLD)
    for id_, words in ((present.id, "already in"), (late.id, "arrived after"), (action, "not a person's message")):
        status, _, err = rerun(call, "--restore", id_)
        assert (status, words in err, server.seen) == (2, True, [])


def test_a_message_that_a_compaction_hid_is_restored_after_it(sent, root):
    body = request(MESSAGES, said=[f"chidi: {HOLD}"])
    body["messages"][1]["content"].insert(0, {"type": "compaction", "content": "Refunds were discussed."})
    with hansard.session(path=root, agent="bot") as session:
        hold = session.message(user_id="chidi", text=HOLD)
        call, _ = record_call(session, body, MESSAGES)
    assert sent(call, "--restore", hold.id)["messages"] == [*body["messages"], {"role": "user", "content": HOLD}]
