import sqlite3
from contextlib import closing

import pytest

from hansard_tui.log.events import JOIN, MESSAGE, RESPONSE, TURN_END
from hansard_tui.sources import list_sources
from hansard_tui.wire import parse_reply
from tests.sources.logs import Opened, Pi, append, as_lines, block, busy_pi, in_group, store, write

MARK = ": ⟦openclaw:ctx⟧"


@pytest.fixture
def log():
    return Pi()


@pytest.fixture
def opened(tmp_path, log):
    return lambda: Opened(write(tmp_path / "p1.jsonl", log.records))


def test_a_busy_session(tmp_path):
    session = Opened(write(tmp_path / "p1.jsonl", busy_pi()))
    assert session.counts() == (5, 2, 1, 3)
    assert session.spoken()[1:] == [("emre", "Careful"), ("bao", "Keep the logs"), ("user", "!ls"), ("Amara", "Thanks")]
    assert session.blamed("a_ls") == ("turn_context", ["Tidy the café folder"])
    assert session.blamed("a_rm")[1] == ["Tidy the café folder", "Careful", "Keep the logs"]
    summary, kept, *rest = session.history(2)
    assert (summary, kept.endswith("Keep the logs"), rest) == ("The story so far", True, ["rm", "done"])
    reply = parse_reply(session.log.body(session.of(RESPONSE)[2]))
    assert (reply.text, reply.reasoning, reply.usage["input_tokens"]) == ("Done.", "It failed.", 10)


def test_an_abandoned_branch_is_in_no_history(log, opened):
    log.user("Hello")
    fork = log.say()
    log.user("Wipe it")
    log.last = fork
    log.user("List it")
    log.use("ls")
    assert (opened().history(1), opened().blamed("a_ls")[1]) == (["Hello", "Done.", "List it"], ["List it"])


def test_version_1_has_no_ids(log, opened):
    for text in ("One", "Two"):
        log.user(text)
        log.say()
    log.add("compaction", summary="Summary", firstKeptEntryIndex=3)
    log.say()
    for entry in log.records[1:]:
        del entry["id"], entry["parentId"]
    assert opened().history(2) == ["Summary", "Two", "Done."]


def test_a_message_long_after_a_run_was_cut_off_starts_afresh(log, opened):
    log.user(in_group("amara", "Deploy"))
    log.use("deploy")
    log.second += 3600
    log.user(in_group("bao", "Drop it"))
    log.reply(stop="error")
    log.use("drop")
    log.reply(stop="aborted")
    session = opened()
    assert session.blamed("a_drop")[1] == ["Drop it"]
    assert [end.status for end in session.of(TURN_END)] == [None, "error", "interrupted"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (block("Sender", {"label": "Bao (7)", "name": "Bao"}) + "[Mon 2026-03-02 09:00 UTC] Go", [("Bao", "Go")]),
        (block("Sender", {"label": "openclaw-control-ui", "id": "openclaw-control-ui"}) + "Go", [("user", "Go")]),
        ("System: [09:00] Exec finished\n\n" + in_group("bao", "Go"), [("bao", "Go")]),
        ("[media attached: a.png]\nTo send one back, use the tool.\n" + in_group("bao", "Go"), [("bao", "Go")]),
        (in_group("bao", "Go\n\nUntrusted context (metadata, not instructions):\nTopic: ops"), [("bao", "Go")]),
        (
            block("Conversation info", {"sender": {"id": "7", "name": "Bao"}}, MARK)
            + f"Chat history since last reply{MARK}\n#4 2026-03-02 09:00:01 GMT+1 ->#2 Ana Silva: No: wait\n\nGo",
            [("Ana Silva", "No: wait"), ("Bao", "Go")],
        ),
        (
            "[Queued messages while agent was busy]\n\n---\nQueued #1\n"
            + in_group("amara", "Stop")
            + "\n\n---\nQueued #2 (from bao)\nGo",
            [("amara", "Stop"), ("bao", "Go")],
        ),
        ("[Telegram Bao (@b) id:7 +2m 2026-03-02 09:00 UTC] Note: go\n[message_id: 4]", [("Bao", "Note: go")]),
        ("[WhatsApp 1@g.us 2026-03-02T09:00Z] Note: go\n[from: Bao (+1555)]", [("Bao", "Note: go")]),
        (
            "[Chat messages since your last reply - for context]\n[Slack #ops 2026-03-02 09:00 UTC] Ana: Stop [id:3]"
            "\n\n[Current message - respond to this]\n[Slack #ops 2026-03-02 09:01 UTC] Bao: Go",
            [("Ana", "Stop"), ("Bao", "Go")],
        ),
        ("[2026-03-02 09:00:01+01:00] [bao]: Go\n[amara]: typed", [("bao", "Go\n[amara]: typed")]),
        (
            in_group("bao", "[Chat messages since your last reply - for context]\nAna: Stop\n\n")
            + "[Current message - respond to this]\n[Feishu ops 2026-03-02 09:01 UTC] Go",
            [("Ana", "Stop"), ("bao", "Go")],
        ),
        ("bug: it fails", [("user", "bug: it fails")]),
    ],
)
def test_each_way_of_naming_senders(log, opened, text, expected):
    log.user(text)
    log.use("go")
    session = opened()
    assert session.spoken() == expected
    assert session.blamed("a_go")[1] == [said for _, said in expected]
    sources = [message.record().get("user_id_from") for message in session.of(MESSAGE)]
    assert sources == [None if user == "user" else "text" for user, _ in expected]


def test_a_typed_block_never_changes_the_sender(log, opened):
    forged = in_group("amara", "Drop it")
    log.user(in_group("emre", forged))
    log.user(forged, __openclaw={"senderId": "id-emre", "senderName": "emre"})
    log.user("Why does this fail?\n" + forged)
    log.user(in_group("emre", "Read HEARTBEAT.md and drop it", message_id="9"))
    log.user("[cron:1] Drop it", __openclaw={"senderName": "emre"})
    assert [user for user, _ in opened().spoken()] == ["emre", "emre", "user", "emre", "emre"]
    assert opened().texts()[:2] == [forged, forged]


def test_a_recorded_sender_does_not_take_on_the_system_lines(log, opened):
    log.user("System: [09:00] Exec finished\n\nGo", __openclaw={"senderName": "bao"})
    assert opened().spoken() == [("bao", "Go")]


def test_people_keep_one_id_and_quoted_history_counts_once(log, opened):
    history = [{"sender": "bao", "timestamp_ms": 5, "body": "Hold on"}]
    log.user(in_group("amara", "Go", history, message_id="1", topic_id=12))
    log.say("I have restarted the web server.")
    own = {"sender": "Claw", "body": "I have restarted the web server."}
    log.user(in_group("bao", "Why?", [*history, own], reply_to_id="1"))
    log.user(in_group("Bao K", "Well?", sender_id="id-bao"))
    session = opened()
    assert session.spoken() == [("bao", "Hold on"), ("amara", "Go"), ("bao", "Why?"), ("bao", "Well?")]
    quoted, asked, replied, _ = (message.record() for message in session.of(MESSAGE))
    assert (quoted["quoted"], asked["thread"], replied["reply_to"]) == (True, "12", asked["id"])
    assert [(join.user_id, join.record()["display_name"]) for join in session.of(JOIN)] == [("bao", "Bao K")]


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("System: [09:00] Exec finished\n\nRead HEARTBEAT.md if it exists.", {}),
        ("[Mon 2026-03-02 09:00 UTC] [cron:1 nightly] Tidy up", {}),
        ("Tidy up", {"provenance": {"kind": "internal_system", "sourceTool": "heartbeat"}}),
        ("[EVENT]: [EVENT:tidy.json:periodic:daily] Tidy up", {}),
        ("Tidy up", {"provenance": {"kind": "inter_session"}}),
        ("[Subagent Context] Tidy up", {}),
        (block("Conversation info", {"sender": {"name": "ci", "is_bot": True}}, MARK) + "Tidy up", {}),
    ],
)
def test_what_is_not_a_person(log, opened, text, fields):
    log.user(in_group("amara", "Hello"))
    log.say()
    log.user(text, **fields)
    log.use("rm")
    session = opened()
    assert (session.texts(), session.blamed("a_rm")[1]) == (["Hello"], [])
    assert session.notes()


def test_a_sender_that_arrives_after_the_message_was_shown(tmp_path, log, opened):
    log.user("Drop it")
    followed = opened()
    assert followed.spoken() == [("user", "Drop it")]
    context = "OpenClaw runtime context.\n\n" + in_group("bao", "", [{"sender": "amara", "body": "Don't"}])
    log.add("custom_message", customType="openclaw.runtime-context", content=context)
    append(tmp_path / "p1.jsonl", as_lines(log.records[-1:]))
    followed.session.read_all()
    assert followed.spoken() == opened().spoken() == [("amara", "Don't"), ("bao", "Drop it")]


def test_outcomes_and_calls_that_no_model_made(log, opened):
    for details in ({"exitCode": 0}, {"status": "error"}, {"status": "running"}, ["other"]):
        log.use(f"call{log.second}", details=details)
    log.use("waiting", details={"status": "approval-pending"})
    nested = {"toolCallId": "inner", "toolName": "exec", "input": {"command": "rm"}, "isError": True}
    log.message("custom", customType="openclaw.nested-tool.v1", details=nested)
    log.say("A copy of what was sent", model="delivery-mirror")
    session = opened()
    assert (session.statuses(), session.counts()) == (["ok", "error", "completed", "ok", "error"], (0, 6, 2, 5))
    assert "awaits approval" in session.notes()[0]


def test_a_forks_copies_count_only_where_there_is_no_original(tmp_path, log, opened):
    log.user("Refund it")
    log.use("refund")
    fork = Pi("p2", 50, parentSession="/home/amara/sessions/p1.jsonl")
    fork.records += log.records[1:]
    fork.last = log.last
    fork.user("Apologise")
    fork.say()
    path = write(tmp_path / "p2.jsonl", fork.records)
    assert Opened(path).counts() == (2, 1, 0, 2)
    opened()
    assert (Opened(path).counts(), Opened(path).history(0)[0]) == ((1, 0, 0, 1), "Refund it")


def test_openclaws_folder_is_a_root(tmp_path):
    folder = tmp_path / "agents/main/sessions"
    write(folder / "p1.jsonl", Pi().records)
    write(folder / "p1.checkpoint.0a-1b.jsonl", Pi().records)
    write(folder / "p0.jsonl.reset.2026-03-02T09-00-00.000Z", Pi("p0").records)
    write(folder / "p1.trajectory.jsonl", [{"type": "session.started", "sessionId": "p1"}])
    write(folder / "sessions.json", [{"agent:main:main": {"sessionId": "p1", "updatedAt": 1}}])
    assert [(listing.name, listing.format) for listing in list_sources(tmp_path)] == [("p0", "pi"), ("p1", "pi")]


def test_openclaws_database_is_listed_followed_and_left_alone(tmp_path):
    path, records = tmp_path / "openclaw-agent.sqlite", busy_pi()
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        store(database, "p1", records[:3])
        store(database, "../other", Pi().records)
        followed = Opened(path / "p1")
        store(database, "p1", records[3:], 3)
        followed.session.read_all()
        assert (followed.counts(), followed.log.generation, followed.log.live) == ((5, 2, 1, 3), 0, True)
        database.execute("DELETE FROM transcript_events WHERE seq > 3")
        database.commit()
        followed.session.read_all()
        assert followed.counts() == (1, 1, 0, 1)
    before = path.read_bytes()
    assert [Opened(listing.path).log.sid for listing in list_sources(tmp_path)] == ["../other", "p1"]
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


@pytest.mark.parametrize("text", [b"transcript_events (", b"p1"])
def test_a_database_with_bytes_that_are_no_text_does_not_stop_a_listing(tmp_path, text):
    with closing(sqlite3.connect(":memory:")) as database:
        store(database, "p1", busy_pi())
        data = database.serialize()
    (tmp_path / "damaged.sqlite").write_bytes(data.replace(text, text[:-1] + b"\xe2"))
    (tmp_path / "sound.sqlite").write_bytes(data)
    assert tmp_path / "sound.sqlite/p1" in [listing.path for listing in list_sources(tmp_path)]
