import json
import os
import shlex
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from hansard_tui.present.find import match_line
from hansard_tui.present.labels import LABELS
from hansard_tui.present.layout import rows
from hansard_tui.present.lines import plain
from hansard_tui.search import catchup, chunks, judging, workers
from hansard_tui.search.filters import Filter
from hansard_tui.search.find import Cancelled, find
from hansard_tui.search.index import index_path
from hansard_tui.search.indexed import RowLog
from hansard_tui.search.terms import Query
from hansard_tui.sessions.session import Session
from hansard_tui.storage.catalog import open_session
from hansard_tui.storage.rows import rows_of
from tests.conftest import INCIDENT
from tests.storage.roots import action, ask_model, recording, refund, refund_session, result, tree, write_events


def test_lists_decisions_in_time_order_with_cause_revision_model_and_result(root, run, cli):
    newer = refund_session(root, "s_a", 2, "41822", user="bao", hinted=False)
    older = refund_session(root, "s_b", 9, 41822, rev_name="v3.1")
    refund_session(root, "s_c", 5, 418220)

    first, second = run("find", root, "customer_id=41822")["matches"]

    assert [(m["sid"], m["id"], m["tier"]) for m in (first, second)] == [("s_b", older, "hot"), ("s_a", newer, "hot")]
    assert (first["model"], first["rev_name"], first["status"]) == ("small-0601", "v3.1", "ok")
    assert first["result"] == {"amount": 84.2}
    assert [m["attribution"]["method"] for m in (first, second)] == ["turn_context", "temporal"]
    text = cli("find", root, "customer_id=41822")[1]
    assert 'refund(customer_id=41822) → ok {"amount": 84.2}' in text
    assert f"amara asked · strong evidence · revision {first['rev'][7:15]} (v3.1) · small-0601" in text
    assert text.endswith("2 matches in 3 sessions.\n")


@pytest.mark.parametrize("action_id", ["a_1", "-a;$(x)"])
def test_a_terminal_is_given_a_why_command_that_works(root, cli, monkeypatch, action_id):
    asked = {"type": "message", "id": "m_1", "user_id": "amara", "text": "refund it"}
    reply = {"type": "agent.output", "id": "e_1", "text": "the refund is made"}
    write_events(root / "s a", [asked, action(action_id, name="refund", caused_by=["m_1"]), reply])
    assert cli("find", root, "refund")[2] == ""

    with monkeypatch.context() as terminal:
        terminal.setattr("sys.stdout.isatty", lambda: True)
        terminal.setattr("os.get_terminal_size", lambda *_: os.terminal_size((40, 24)))
        assert cli("find", root, "tool=absent")[2] == ""
        assert cli("find", root, "amara")[2].endswith("try user=amara\n")
        hint = cli("find", root, "refund")[2]

    _, command, *operands = shlex.split(hint.partition("ask why with: ")[2])
    explained = json.loads(cli(command, "--json", *operands)[1])
    assert (explained["id"], explained["headline"]) == (action_id, "amara asked for it.")


@pytest.mark.parametrize(
    ("value", "term", "found"),
    [
        ({"customer_id": 41822.0}, "customer_id=41822", True),
        ({"customerId": "41822"}, "customer_id=41822", True),
        ({"customer_id": 41822}, "CustomerID=41822", True),
        ({"customerIDs": [7, 41822]}, "customer_id=41822", True),
        ({"customer": {"id": 41822}}, "customer_id=41822", True),
        ({"page": {"companies": [{"id": 41822}]}}, "company.id=41822", True),
        ({"body": '{"order_id": 8472}'}, "orderId=8472", True),
        ({"order_id": 10**30}, f"order_id={10**30}", True),
        ({"order_id": 'A=1 "x" OR *'}, 'order_id=A=1 "x" OR *', True),
        ({"message_id": "<7@shop.example>"}, "message_id=<7@shop.example>", True),
        ({"order_id": "\ud800"}, "order_id=\ud800", True),
        ({"customer_id": 418220}, "customer_id=41822", False),
        ({"customer_id": "041822"}, "customer_id=41822", False),
        ({"customer_id": "41822-b"}, "customer_id=41822", False),
        ({"order_id": 41822}, "customer_id=41822", False),
        ({"order_id": True}, "order_id=1", False),
        ({"paid": 5}, "paid=5", False),
        ({"note": "first\nRefund 41822."}, "refund 41822", True),
        ({"note": "refunded 418220"}, "41822", False),
        ({"note": "refunded"}, "refund", False),
        ({"note": "更新配置文件"}, "配置", True),
        ({"note": "GRÖSSE"}, "größe", True),
        ({"note": "it cost $5 (net)"}, "$5 (", True),
        ({"note": "pad " * 9000 + "\nneedle"}, "needle", True),
        ({"note": "pad " * 90000, "order_id": 3}, "order_id=3", True),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_values_in_arguments_and_results(root, ids, value, term, found):
    write_events(root / "s_a", [action("a_1", args=value), action("a_2"), result("a_2", output=value)])
    assert ids(root, term) == (["a_1", "a_2"] if found else [])


def test_a_large_result_is_read_from_its_object(root, ids):
    with recording(root, "s_a") as session, session.turn() as turn:
        done = turn.action(kind="tool", name="export")
        done.result(output=[{"customer_id": n, "pad": "x" * 100} for n in range(5000)])
    assert '"output_ref"' in session.path.read_text()
    assert ids(root, "customer_id=4999") == [done.id]


def test_declared_entities_reach_the_decisions_that_the_log_ties_to_them(root, ids):
    with recording(root, "s_a") as session:
        asked = session.message(user_id="amara", text="hello", entities={"ticket": "T-1"})
        other = session.message(user_id="bao", text="hello")
        with session.turn(context=[asked, other], entities={"account": [1, 2]}) as turn:
            call = ask_model(turn, "hello", entities={"claim": 9})
            first = turn.action(kind="tool", name="a", call=call, entities={"person": "p7"})
            ask_model(turn, "again")
            second = turn.output(text="done", caused_by=[other])
        with session.turn(entities={"account": 3}) as idle:
            pass
        with session.turn() as turn:
            fruitless = ask_model(turn, "hello", entities={"claim": 10})

    assert ids(root, "ticket=T-1") == [asked.id, first.id]
    assert ids(root, "account=2") == [first.id, second.id]
    assert ids(root, "claim=9") == ids(root, "person=p7") == [first.id]
    assert ids(root, "account=3") == [idle.id]
    assert ids(root, "claim=10") == [fruitless.id]


def test_a_result_without_its_action_is_still_found(root, ids):
    write_events(root / "s_a", [result("a_lost", id="r_1", output={"order_id": 5})])
    assert ids(root, "order_id=5") == ["r_1"]


def test_person_tool_revision_model_and_time(root, run, ids):
    old = refund_session(root, "s_a", 40, user="bao", hinted=False, prompt="Be strict.", rev_name="v1")
    new = refund_session(root, "s_b", 2, user_id="chidi")
    rev = run("find", root, "rev=v1")["matches"][0]["rev"]

    assert ids(root, "tool=refund") == ids(root, "model=small") == ids(root, "model=small-0601") == [old, new]
    assert ids(root, "user=bao", "tool=refund") == [old]
    assert [match["type"] for match in run("find", root, "person=bao")["matches"]] == ["message", "agent.action"]
    assert ids(root, "user=chidi") == [new]
    assert ids(root, f"rev={rev}") == ids(root, f"rev={rev[7:13]}") == ids(root, f"rev={rev[7:10]}") == [old]
    assert ids(root, "tool=refund", "since=30d") == [new]
    assert ids(root, "tool=refund", "until=30d") == [old]
    assert ids(root, "tool=refund", "user=dagny") == ids(root, "tool=ref") == []


def test_a_correction_changes_who_and_what_is_found(root, run, ids):
    done = refund_session(root, "s_a", 1)
    message = ids(root, "user=amara")[0]
    with recording(root, "s_a") as session:
        session.correct(target_id=done, field="args", value={"customer_id": 7}, user_id="dagny")
        session.correct(target_id=message, field="user_id", value="bao", user_id="dagny")

    assert ids(root, "customer_id=41822") == ids(root, "user=amara") == []
    (match,) = run("find", root, "customer_id=7", "user=bao")["matches"]
    assert match["attribution"]["candidates"] == [{"user_id": "bao", "message_id": message}]


def test_only_new_and_changed_sessions_are_read(root, run):
    def counts():
        found = run("find", root, "customer_id=41822")
        return found["indexed"], len(found["matches"])

    refund_session(root, "s_a")
    refund_session(root, "s_b")
    assert [counts(), counts()] == [(2, 2), (0, 2)]
    with recording(root, "s_live") as session:
        assert counts() == (1, 2)
        refund(session)
        assert counts() == (1, 3)
    shutil.rmtree(root / "s_a")
    assert counts() == (1, 2)


def test_the_index_is_private_and_outside_the_root(root, home, ids):
    refund_session(root, "s_a")
    before = tree(root)
    assert ids(root, "tool=refund")
    assert tree(root) == before
    path = index_path(root)
    assert path.is_relative_to(home)
    assert [stat.S_IMODE(each.stat().st_mode) for each in (path, path.parent)] == [0o600, 0o700]


@pytest.mark.parametrize("harm", ["deleted", "garbage", "cut", "no cache"])
def test_a_lost_index_is_rebuilt(root, ids, harm):
    done, path = refund_session(root, "s_a"), index_path(root)
    ids(root, "tool=refund")
    if harm in ("garbage", "cut"):
        path.write_bytes(b"x" * 9000 if harm == "garbage" else path.read_bytes()[:9000])
    else:
        shutil.rmtree(path.parent)
    if harm == "no cache":
        path.parent.touch()
    assert ids(root, "tool=refund") == [done]


@pytest.mark.parametrize("limit", [1, 3, 6, 7])
def test_limit_keeps_the_newest(root, run, ids, monkeypatch, limit):
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 4)
    for number, days in enumerate([5, 1, 9, 3, 7, 2]):
        refund_session(root, f"s_{number % 3}", days)
    found = run("find", root, "tool=refund", "--limit", limit)
    assert [match["id"] for match in found["matches"]] == ids(root, "tool=refund")[-limit:]
    assert found["limited"] == (limit < 6)


def test_damage_costs_one_line_and_is_named(root, cli):
    write_events(root / "s_a", [action(args={"order_id": 1})])
    with (root / "s_a/w_1.jsonl").open("a") as file:
        file.write("not json\n")
    status, out, err = cli("find", root, "order_id=1")
    assert (status, "1 match" in out) == (0, True)
    assert "may hide matches in s_a" in err


def test_hostile_text_stays_text(root, cli):
    text = "\x1b]0;x\x07\u202e[/x]\ud800"
    events = [action(name=text, args={text: text, "order_id": 1}), result(status=text, output=text)]
    write_events(root / "s_\x1b\udcff", events)
    for flags in ([], ["--json"]):
        status, out, _ = cli("find", root, "order_id=1", *flags)
        assert status == 0 and "a_1" in out
        assert not set(out) & set("\x1b\x07\u202e")


def test_another_tools_log_is_searched(root, run):
    call = {"type": "tool_use", "id": "toolu_1", "name": "refund", "input": {"customer_id": 41822}}
    messages = [{"role": "user", "content": "refund it"}, {"id": "msg_1", "role": "assistant", "content": [call]}]
    shared = {"sessionId": "abc", "timestamp": "2025-01-01T00:00:00Z"}
    records = [
        {
            "type": message["role"],
            "uuid": f"u{n}",
            "parentUuid": f"u{n - 1}" if n else None,
            "message": message,
            **shared,
        }
        for n, message in enumerate(messages)
    ]
    (root / "project").mkdir()
    (root / "project/abc.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    before = tree(root)

    (match,) = run("find", root, "customer_id=41822")["matches"]
    assert (match["tool"], match["path"]) == ("refund", str(root / "project/abc.jsonl"))
    assert run("tier", root, "--warm-after", "1d", "--yes")["not_sessions"] == ["project"]
    assert run("prune", root, "--older-than", "200d", "--yes")["not_sessions"] == ["project"]
    assert tree(root) == before


def test_one_session_and_an_empty_root(root, ids, cli):
    assert cli("find", root, "x")[:2] == (0, "0 matches in 0 sessions.\n")
    done = refund_session(root, "s_a")
    assert ids(root / "s_a", "tool=refund") == [done]
    assert not index_path(root / "s_a").exists()


@pytest.mark.parametrize("words", [[" "], ["tool="], ["since=soon"], ["x"] * 65, ["x", "--limit", "0"]])
def test_bad_terms_are_refused(root, cli, words):
    status, out, err = cli("find", root, *words)
    assert (status, out) == (2, "") and err.startswith("hansard-tui: ")


def test_a_cancelled_search_keeps_what_it_indexed(root):
    for number in range(4):
        refund_session(root, f"s_{number}")
    shares = [0]
    with pytest.raises(Cancelled):
        find(root, ["tool=refund"], on_progress=shares.append, cancelled=lambda: shares[-1] >= 0.25)
    found = find(root, ["tool=refund"])
    assert (found.indexed, len(found.matches)) == (2, 4)
    when, what, why = (plain(row) for row in rows(match_line(found.matches[0]), 100))
    assert when.endswith(found.matches[0].listing.name)
    assert what.startswith("  refund(customer_id=41822) → ok")
    assert why.startswith("  ◉ amara asked")


def test_searches_may_run_at_once(root):
    done = [refund_session(root, f"s_{days}", days) for days in range(6, 0, -1)]
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda _: find(root, ["tool=refund"]), range(8)):
            assert [match.id for match in found.matches] == done


def test_a_large_backlog_is_indexed_by_several_processes(root, monkeypatch):
    monkeypatch.setattr(catchup, "PARALLEL_BYTES", 0)
    monkeypatch.setattr(workers.os, "cpu_count", lambda: 2)
    monkeypatch.setattr(catchup, "open_listed", None)  # so that only another process can read them
    done = [refund_session(root, f"s_{days}", days) for days in (3, 2, 1)]
    assert [match.id for match in find(root, ["tool=refund"], processes=True).matches] == done


@pytest.mark.parametrize(
    "text",
    [
        "person:Bao,chidi",
        "user=bao tool:refund,lookup_order",
        "order_id:8472,1",
        "method:ambiguous",
        "confidence<0.3",
        "marker:not_on_wire",
        "revision:v2",
        "rev=82e1",
    ],
)
def test_find_and_the_filters_speak_one_language(ids, text):
    session, wanted = open_session(INCIDENT).read_all(), Filter.parse(text, labels=LABELS)
    decisions = {event.id: wanted.keeps(session.view(), event) for event in session.view().attributed()}
    found = [each for each in ids(INCIDENT.parent, *text.split()) if each in decisions]
    assert found and found == [each for each, is_kept in decisions.items() if is_kept]


def test_an_entity_or_a_phrase_may_look_like_a_term(root, ids):
    write_events(root / "s_a", [action(entities={"method": "card"}, args={"log": "error:timeout, model: none"})])
    assert ids(root, "method=card") == ids(root, "error:timeout") == ids(root, "model: none") == ["a_1"]


def test_markers_are_not_guessed_for_a_cold_session(root, folder_store, run, to_cold):
    write_events(root / "s_a", [action(), result(status="error")], 100)
    assert len(run("find", root, "marker:failed")["matches"]) == 1
    to_cold(root, folder_store)
    assert "it is cold" in run("find", root, "marker:failed", status=1)["unsearched"][0]["reason"]


def test_rows_read_as_a_log_carry_the_stored_payloads(root):
    refund_session(root, "s_a")
    view = Session(RowLog(rows_of(open_session(root / "s_a").read_all()))).read_all().view()
    (message,), (done,) = view.of_type("message"), view.attributed()
    assert message.record()["text"] == "Please refund this order"
    assert done.record()["args"] == {"customer_id": 41822}
    assert view.results(done)[0].record()["output"] == {"amount": 84.2}
    assert view.call_of(done).model == "small"


def join(user_id, display_name):
    return {"type": "participant.join", "user_id": user_id, "display_name": display_name}


def message(id_, user_id, text="hello"):
    return {"type": "message", "id": id_, "user_id": user_id, "text": text}


REWORDED = {"type": "correction", "target_id": "m_1", "field": "user_id", "value": "bao", "user_id": "dagny"}


@pytest.mark.parametrize(
    ("earlier", "cause", "reads_session"),
    [
        ([join("U1", "Amara Obi")], {"caused_by": ["m_1"]}, False),
        ([join("U1", "bao"), message("m_0", "bao")], {"caused_by": ["m_1"]}, False),
        ([join("U1", "Bao"), join("U2", "bao")], {"caused_by": ["m_1"]}, False),
        ([REWORDED], {"caused_by": ["m_1"]}, True),
        ([action("a_0"), result("a_0")], {"caused_by": [], "caused_by_results": ["a_0"]}, True),
    ],
)
def test_a_match_in_a_large_session_reads_as_in_replay(root, run, monkeypatch, earlier, cause, reads_session):
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 8)
    filler = [{"type": "note", "text": "quiet"}] * 100
    write_events(root / "s_a", [*earlier, *filler, message("m_1", "U1"), action(args={"order_id": 7}, **cause)])
    [replayed] = [event for event in run("replay", root / "s_a")["events"] if event["id"] == "a_1"]
    opened = []
    monkeypatch.setattr(judging, "open_listed", lambda listing: opened.append(listing) or open_session(listing.path))

    [match] = run("find", root, "order_id=7")["matches"]
    assert match["answer"] == replayed["answer"]
    assert bool(opened) == reads_session


@pytest.mark.parametrize("rows_in_a_chunk", [8, 1024])
def test_people_go_by_their_display_names_whatever_else_matches(root, cli, ids, monkeypatch, rows_in_a_chunk):
    monkeypatch.setattr(chunks, "CHUNK_ROWS", rows_in_a_chunk)
    filler = [{"type": "note", "text": "quiet"}] * 100
    asked = [message("m_1", "U1", "the jug broke"), action(args={"order_id": 7}, caused_by=["m_1"])]
    write_events(root / "s_a", [join("U1", "Amara Obi"), *filler, *asked])
    assert ids(root, "order_id=7", "user=Amara Obi") == ["a_1"]
    assert "Amara Obi: the jug broke" in cli("find", root, "jug")[1]


@pytest.mark.parametrize(("terms", "most_judged"), [(["tool=lookup"], 6), (["tool=lookup", "user=bao"], 30)])
def test_limit_spares_judging_older_hits(root, ids, monkeypatch, terms, most_judged):
    """Three sessions run side by side, with 120 actions in all."""
    for name in "abc":
        asked = [message("m_amara", "amara"), message("m_bao", "bao")]
        done = [action(f"a_{name}{n}", caused_by=[asked[n % 2]["id"]]) for n in range(40)]
        write_events(root / f"s_{name}", [*asked, *done])
    everything, judged, confirms = ids(root, *terms), set(), Query.confirms
    monkeypatch.setattr(Query, "confirms", lambda query, row, *rest: judged.add(row.id) or confirms(query, row, *rest))

    found = find(root, terms, limit=5)
    assert [match.id for match in found.matches] == everything[-5:] and found.limited
    assert len(judged) <= most_judged
