"""Each captured call ends up under its own turn, or under none, and never under somebody else's."""

import asyncio
import gc
import html
import json
import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import Context, copy_context
from pathlib import Path

import httpx2
import pytest

import hansard_tui as hansard
from hansard_tui.log.objects import ObjectReader
from hansard_tui.record import carried, waiting
from tests.conftest import ROUNDS
from tests.record.support import chat_reply, chat_request, records

ANA, BAO = "Send it to 1 Alder Road.", "Send it to 2 Birch Lane."
UNPLACED = ("unplaced", None)


class Bot:
    """A captured client with no network, and the root that it records in."""

    def __init__(self, root, stack):
        self.root, self._stack = root, stack
        transport = httpx2.MockTransport(lambda _: httpx2.Response(200, json=chat_reply("Done.")))
        self._http = hansard.capture(httpx2.Client(transport=transport))

    def open(self, sid):
        session = hansard.session(path=self.root, agent="bot", session_id=sid)
        self._stack.callback(session.close)
        return session

    def ask(self, *texts, **settings):
        self._http.post("http://127.0.0.1/v1/chat/completions", json=chat_request(*texts, **settings))

    def requests(self):
        found = [record for folder in self.root.iterdir() for record in records(folder, "model.request")]
        return sorted(found, key=lambda record: record["ts"])

    def filed(self):
        """The session and turn of each call, in order."""
        return [(record["sid"].partition("_")[0], record.get("turn_id")) for record in self.requests()]


@pytest.fixture
def bot(tmp_path):
    with ExitStack() as stack:
        yield Bot(tmp_path, stack)


def turn_for(session, *texts):
    return session.turn(context=[session.message(user_id=session.sid, text=text) for text in texts])


@pytest.mark.parametrize("first_is", ["open", "ended", "closed"])
@pytest.mark.parametrize("second_sid", ["ana", "bao"])
async def test_a_worker_started_in_one_turn_serves_the_next(bot, first_is, second_sid):
    jobs = asyncio.Queue()

    async def work():
        while text := await jobs.get():
            bot.ask(text)
            jobs.task_done()

    first = turn_for(bot.open("ana"), ANA)
    with first.session.attach(first), hansard.describe(user_id="ana", inputs={"address": ANA}):
        worker = asyncio.create_task(work())
        jobs.put_nowait(ANA)
        await jobs.join()
    if first_is != "open":
        first.end()
    if first_is == "closed":
        first.session.close()
    with turn_for(bot.open(second_sid), BAO) as second:
        jobs.put_nowait(BAO)
        jobs.put_nowait(None)
        await worker
    assert bot.filed() == [("ana", first.id), (second_sid, second.id)]
    assert [(r.get("user_id"), "inputs" in r) for r in bot.requests()] == [("ana", True), (None, False)]


SUMMARY = "The customer wants a parcel sent somewhere else."


@pytest.mark.parametrize("second_is", ["open", "ended"])
@pytest.mark.parametrize("by_id", [False, True])
async def test_a_worker_that_rewords_messages_gives_nobody_anothers_call(bot, second_is, by_id):
    jobs = asyncio.Queue()

    async def work():
        while text := await jobs.get():
            bot.ask(text)
            jobs.task_done()

    async def serve(session, text, turn_id):
        with session.attach(turn_id) if by_id else turn_for(session, text):
            if second_is == "open":
                jobs.put_nowait(SUMMARY)
                await jobs.join()
        if second_is == "ended":
            jobs.put_nowait(SUMMARY)

    ana = bot.open("ana")
    with ana.attach("t_ana") if by_id else turn_for(ana, ANA) as first, hansard.describe(user_id="ana"):
        worker = asyncio.create_task(work())
        jobs.put_nowait(SUMMARY)
        await jobs.join()
        await asyncio.create_task(serve(bot.open("bao"), BAO, "t_bao"), context=Context())
        await jobs.join()
        jobs.put_nowait(None)
    await worker
    assert bot.filed() == [("ana", first.id), UNPLACED]
    assert [request.get("user_id") for request in bot.requests()] == ["ana", None]


def inheriting(turn):
    with turn.session.attach(turn):
        return copy_context()


def test_an_inherited_turn_needs_a_message_of_its_own_beside_others(bot):
    session = bot.open("ana")
    pinned = session.message(user_id="lead", text="Never refund over $100.")
    turn, _ = (session.turn(context=[pinned, session.message(user_id="u", text=text)]) for text in ("No", BAO))
    task = inheriting(turn)
    for texts in (["No", "Observation: sent"], [SUMMARY], ["No more than that."], ["Never refund over $100.", SUMMARY]):
        task.run(bot.ask, *texts)
    assert bot.filed() == [("ana", turn.id), *[("ana", None)] * 3]


def test_an_inherited_turn_does_not_claim_a_shared_history_that_ends_with_anothers_message(bot):
    session = bot.open("ana")
    first, second = turn_for(session, ANA), turn_for(session, BAO)
    body = chat_request(ANA)
    body["messages"] += [{"role": "assistant", "content": "Sent."}, {"role": "user", "content": BAO}]
    inheriting(first).run(bot._http.post, "http://127.0.0.1/v1/chat/completions", json=body)
    assert bot.filed()[0][1] in (None, second.id)


def test_an_inherited_turn_yields_to_a_message_that_has_no_turn_yet(bot):
    turn = turn_for(bot.open("ana"), ANA)
    bot.open("bao").message(user_id="bao", text=BAO)
    for text in (f"Translate: {BAO}", SUMMARY):
        inheriting(turn).run(bot.ask, text)
    assert bot.filed() == [("bao", None), ("ana", turn.id)]


def test_an_inherited_session_is_doubted_as_a_turn_is(bot):
    with bot.open("ana"):
        task = copy_context()
        task.run(bot.ask, SUMMARY)
        bot.open("bao")
        task.run(bot.ask, SUMMARY)
        bot.ask(SUMMARY)
    assert bot.filed() == [("ana", None), UNPLACED, ("ana", None)]


async def test_a_task_that_its_turn_waits_for_is_no_worker(bot):
    async def summarise():
        bot.ask(SUMMARY)

    async def fan_out():
        await asyncio.gather(summarise(), summarise())

    turn_for(bot.open("bao"), BAO)
    with turn_for(bot.open("ana"), ANA) as turn:
        await asyncio.create_task(summarise())
        await asyncio.gather(fan_out())
    assert bot.filed() == [("ana", turn.id)] * 3


def test_a_turn_is_not_doubted_for_the_turn_around_it(bot):
    session = bot.open("ana")
    with turn_for(session, ANA), turn_for(session, BAO) as inner:
        copy_context().run(bot.ask, SUMMARY)
    assert bot.filed() == [("ana", inner.id)]


def test_only_messages_that_a_call_may_carry_are_searched_for(bot, monkeypatch):
    texts = [f"Please find the parcel that I ordered, number {number}" for number in range(300)]
    turns = [turn_for(bot.open(f"c{number}"), text) for number, text in enumerate(texts)]
    searched = set()
    monkeypatch.setattr(
        carried, "_take", lambda text, within, take=carried._take: searched.add(text) or take(text, within)
    )
    bot.ask(texts[120])
    assert (bot.filed(), searched) == ([("c120", turns[120].id)], {texts[120]})


def test_a_session_that_is_dropped_is_forgotten(bot):
    turn = turn_for(bot.open("ana"), ANA)
    turn_for(hansard.session(path=bot.root, agent="bot", session_id="bao"), BAO)
    bot.ask(ANA)
    gc.collect()
    inheriting(turn).run(bot.ask, BAO)
    assert bot.filed() == [("ana", turn.id)] * 2


@pytest.fixture
def usual_root(tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path_factory.mktemp("cwd"))
    return Path("sessions").absolute()


def test_calls_before_the_first_session_wait_for_it(bot, usual_root, monkeypatch, caplog):
    monkeypatch.setattr(waiting, "MOST_CALLS", 2)
    for _ in range(2):
        bot.ask(f"{ANA} password=hunter2")
    assert (list(bot.root.iterdir()), caplog.text.count("kept in memory")) == ([], 1)
    opened = records(bot.open("ana"))[0]["ts"]
    assert (bot.filed(), usual_root.exists()) == ([UNPLACED] * 2, False)
    [kept] = bot.root.glob("unplaced_*")
    assert all(request["redacted"] == ["password"] for request in bot.requests())
    assert [(each["status"], each["ts"] < opened) for each in records(kept, "model.response")] == [("ok", True)] * 2


@pytest.mark.parametrize(("limit", "most"), [("MOST_CALLS", 2), ("MOST_BYTES", 29_000)])
def test_one_call_too_many_takes_those_that_wait_to_the_usual_root(bot, usual_root, monkeypatch, limit, most):
    monkeypatch.setattr(waiting, limit, most)
    for number in range(4):
        bot.ask("word " * 2000)
        assert usual_root.exists() == (number >= 2)
    [kept] = usual_root.glob("unplaced_*")
    assert [each["status"] for each in records(kept, "model.response")] == ["ok"] * 4
    bot.open("ana")
    bot.ask(ANA)
    assert bot.filed() == [("ana", None)]


def test_calls_that_can_neither_wait_nor_be_written_are_counted(bot, usual_root, monkeypatch, caplog):
    usual_root.write_text("Something else")
    monkeypatch.setattr(waiting, "MOST_CALLS", 2)
    for _ in range(3):
        bot.ask(ANA)
    bot.open("ana")
    [kept] = bot.root.glob("unplaced_*")
    assert (bot.filed(), caplog.text.count("are lost")) == ([UNPLACED] * 2, 1)
    assert [note.get("lost") for note in records(kept, "note")] == [None, 1]


def said_by_a_program_with_one_call(folder, before="", after=""):
    program = f"""
import httpx2, hansard_tui, os, shutil
http = hansard_tui.capture(httpx2.Client(transport=httpx2.MockTransport(lambda _: httpx2.Response(200, json={{}}))))
{before}
http.post('http://127.0.0.1/v1/messages', json={{'messages': ['password=hunter2']}})
{after}
"""
    environment = os.environ | {"PYTHONPATH": str(Path(hansard.__file__).parents[1])}
    command = [sys.executable, "-c", program]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=True).stderr


def test_a_program_that_never_opens_a_session_leaves_its_calls_in_the_usual_root(tmp_path, cli):
    said = said_by_a_program_with_one_call(tmp_path, after="os.mkdir('later'); os.chdir('later')")
    [kept] = tmp_path.glob("sessions/unplaced_*")
    assert (str(kept) in said, "not recorded" in said, kept.parent.stat().st_mode & 0o777) == (True, False, 0o700)
    assert [request["redacted"] for request in records(kept, "model.request")] == [["password"]]
    assert [response["http_status"] for response in records(kept, "model.response")] == [200]
    assert cli("verify", kept)[0] == 0


def test_a_program_that_removed_its_root_is_told_and_gets_no_other(tmp_path):
    removes = "hansard_tui.session(path='own', agent='bot').close(); shutil.rmtree('own')"
    assert "1 model call(s) were not recorded" in said_by_a_program_with_one_call(tmp_path, before=removes)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("shared", [False, True])
def test_interleaved_generators_keep_their_turns_and_details(bot, shared):
    def answer(session, text, **details):
        with turn_for(session, text) as turn, hansard.describe(**details):
            for _ in range(2):
                yield
                bot.ask(f"Customer says: {text} Reply briefly.")
        yield session.sid, turn.id

    ana = bot.open("ana")
    streams = (
        answer(ana, ANA, user_id="ana", tenant="a"),
        answer(ana if shared else bot.open("bao"), BAO, user_id="bao"),
    )
    *_, places = zip(*streams, strict=True)
    assert bot.filed() == [*places] * 2
    assert [(r["user_id"], r.get("tenant")) for r in bot.requests()] == [("ana", "a"), ("bao", None)] * 2
    assert hansard.current_turn() is None


@pytest.mark.parametrize("sessions", [1, 20])
def test_calls_from_a_pool_are_filed_by_content(bot, sessions):
    opened = [bot.open(f"c{number}") for number in range(sessions)]
    turns = {f"order {number}": turn_for(opened[number % sessions], f"order {number}") for number in range(20)}
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(bot.ask, turns))
    assert len(bot.requests()) == 20
    for record in bot.requests():
        body = json.loads(ObjectReader(bot.root / record["sid"]).get(record["body"]))
        assert record["turn_id"] == turns[body["messages"][1]["content"]].id


def test_a_generator_whose_every_step_has_a_new_context_as_in_starlette(bot):
    def stream():
        with bot.open("ana") as session, turn_for(session, ANA) as turn:
            yield turn
            bot.ask(ANA)

    turn_for(bot.open("bao"), BAO)
    steps = stream()
    turn = copy_context().run(next, steps)
    copy_context().run(list, steps)
    assert bot.filed() == [("ana", turn.id)]


def test_a_turn_with_no_context_gets_the_message_before_it_only_if_it_runs_alone(bot):
    session = bot.open("ana")
    session.message(user_id="ana", text=ANA)
    session.message(user_id="bao", text=BAO)
    turn = session.turn()
    bot.ask(BAO)
    other = session.turn()
    bot.ask(BAO)
    with other:
        bot.ask(BAO)
    assert bot.filed() == [("ana", turn.id), ("ana", None), ("ana", other.id)]


def test_a_call_that_names_nobody_goes_to_the_only_open_session_or_to_none(cli, bot, caplog):
    turn_for(bot.open("ana"), ANA)
    bot.ask("Summarise this page.")
    turn_for(bot.open("bao"), BAO)
    bot.ask("Summarise this page. password=hunter2")
    bot.ask(ANA, BAO)
    assert bot.filed() == [("ana", None), UNPLACED, UNPLACED]
    [kept] = bot.root.glob("unplaced_*")
    assert all(start["meta"]["unplaced"] for start in records(kept, "writer.start"))
    assert "could not be placed" in records(kept, "note")[0]["text"]
    assert bot.requests()[1]["redacted"] == ["password"]
    assert (cli("verify", kept)[0], caplog.text.count("could not be placed")) == (0, 1)


def test_two_people_who_say_the_same_are_told_apart_by_their_history_or_not_at_all(bot):
    ana, bao = bot.open("ana"), bot.open("bao")
    turn_for(ana, ANA).end()
    turn_for(bao, BAO).end()
    first, second = turn_for(ana, "yes"), turn_for(bao, "yes")
    bot.ask("yes")
    bot.ask(ANA, "yes")
    with ana.attach(first):
        bot.ask(BAO, "yes")
        bot.ask("yes")
    assert bot.filed() == [UNPLACED, ("ana", first.id), ("bao", second.id), ("ana", first.id)]


@pytest.mark.parametrize(
    ("own", "other", "request_texts"),
    [
        (ANA, "yes", ["Is this a complaint? Answer yes or no."]),
        (ANA, "yes", ["yes", "A summary of what the customer wants"]),
        (ANA, "Be brief.", ["A summary of what the customer wants"]),
        ("Please refund order 12", "Please refund order 1", ["Please refund order 12"]),
        ("Please refund the order", "Please refund the order twice", ["Please refund the order"]),
        (ANA, BAO, [ANA, BAO]),
        ("ok", BAO, [BAO, "ok", "Observation: sent"]),
    ],
)
@pytest.mark.parametrize("shared", [False, True])
def test_the_scope_stands_unless_the_content_contradicts_it(bot, own, other, request_texts, shared):
    ana = bot.open("ana")
    turn_for(ana if shared else bot.open("bao"), other)
    with turn_for(ana, own) as turn:
        bot.ask(*request_texts)
    assert bot.filed() == [("ana", turn.id)]


@pytest.mark.parametrize(
    ("own", "other", "sent"),
    [
        ("Please refund the order", "Please refund the order twice", "Please refund the order twice"),
        ("hi", "ok", "bao: ok"),
        ("hi", "ok\n", '<message from="bao">ok</message>'),
        ("请退款", "请把这个包裹寄到桦树巷二号的前台", "顾客说请把这个包裹寄到桦树巷二号的前台请回复"),
        (ANA, "word" * 900, "word" * 900),
        ("hi", "👍", "bao: 👍"),
        ("hi", "Отправьте посылку на Берёзовую", "Клиент: «Отправьте посылку на Берёзовую»"),
    ],
    ids=["longer", "named", "tagged", "no spaces", "very long", "no words", "cyrillic"],
)
def test_a_message_is_recognised_as_harnesses_send_it(bot, own, other, sent):
    session = bot.open("ana")
    pinned = session.message(user_id="lead", text="Never refund over $100.")
    theirs = session.turn(context=[pinned, session.message(user_id="bao", text=other)])
    with session.turn(context=[pinned, session.message(user_id="ana", text=own)]):
        bot.ask("Never refund over $100.", sent)
    assert bot.filed() == [("ana", theirs.id)]


LETTER = 'Please cancel order 8472 & send\nthe "refund" to 9 Café Road'


@pytest.mark.parametrize(
    "sent",
    [
        json.dumps({"question": LETTER}),
        repr([LETTER]),
        html.escape(LETTER),
        " ".join(LETTER.lower().split()),
        "> " + LETTER.replace("\n", "\n> "),
        LETTER[:42],
        f"Ticket: {LETTER[:42]}… Reply briefly.",
    ],
)
@pytest.mark.parametrize("shared", [False, True])
def test_a_message_is_recognised_when_it_was_escaped_tidied_or_cut(bot, sent, shared):
    ana = bot.open("ana")
    theirs = turn_for(ana if shared else bot.open("bao"), LETTER)
    with turn_for(ana, ANA):
        bot.ask(sent)
    assert bot.filed() == [(theirs.session.sid, theirs.id)]


@pytest.mark.parametrize(("later", "is_found"), [(7, True), (8, False)])
def test_only_the_last_messages_of_a_context_are_looked_for(bot, later, is_found):
    turn_for(bot.open("ana"), ANA)
    turn = turn_for(bot.open("bao"), BAO, *(f"Another remark, number {number}." for number in range(later)))
    bot.ask(BAO)
    assert bot.filed() == [("bao", turn.id) if is_found else UNPLACED]


@pytest.mark.parametrize(("text", "is_found"), [("Cancel order", True), ("Cancel mine", False)])
def test_a_message_under_twelve_characters_must_match_exactly(bot, text, is_found):
    turn_for(bot.open("ana"), ANA)
    turn = turn_for(bot.open("bao"), text)
    bot.ask(text)
    bot.ask(text.lower())
    assert bot.filed() == [("bao", turn.id), ("bao", turn.id) if is_found else UNPLACED]


def test_a_message_that_only_opens_like_another_is_not_taken_for_it(bot):
    turn_for(bot.open("ana"), ANA)
    turn_for(bot.open("bao"), LETTER)
    bot.ask(LETTER.replace("9 Café", "4 Cedar"))
    assert bot.filed() == [UNPLACED]


def test_a_message_in_the_system_prompt_counts_unless_a_user_says_one(bot):
    ana, bao = turn_for(bot.open("ana"), ANA), turn_for(bot.open("bao"), BAO)
    for asked in ("Draft a reply.", ANA):
        bot.ask(messages=[{"role": "system", "content": f"Ticket: {BAO}"}, {"role": "user", "content": asked}])
    assert bot.filed() == [("bao", bao.id), ("ana", ana.id)]


def test_turns_with_no_context_go_by_the_message_that_their_own_task_recorded(bot):
    session, tasks = bot.open("ana"), (Context(), Context())
    for task, text in zip(tasks, (ANA, BAO), strict=True):
        task.run(session.message, user_id="u", text=text)
    first, second = (task.run(session.turn) for task in tasks)
    with first:
        bot.ask(BAO)
        bot.ask(ANA)
    assert bot.filed() == [("ana", second.id), ("ana", first.id)]


@pytest.mark.parametrize("wrapped", [False, True])
def test_interleaved_generators_are_told_apart_when_content_cannot(bot, wrapped):
    @contextmanager
    def helper(session):
        with turn_for(session, "yes") as turn:
            yield turn

    def answer(sid):
        with bot.open(sid) as session, helper(session) if wrapped else turn_for(session, "yes") as turn:
            yield
            bot.ask("yes")
            yield sid, hansard.current_turn() is turn and turn.id

    *_, places = zip(answer("ana"), answer("bao"), strict=True)
    assert bot.filed() == [*places]


def test_an_open_turns_message_in_the_history_does_not_claim_a_later_question(bot):
    session = bot.open("ana")
    turn_for(session, ANA)
    session.message(user_id="bao", text=BAO)
    bot.ask(ANA, BAO)
    assert bot.filed() == [("ana", None)]


def test_a_late_call_is_not_given_to_the_only_customer_left(cli, bot):
    with bot.open("ana") as session, turn_for(session, ANA):
        inherited = copy_context()
    turn_for(bot.open("bao"), BAO)
    inherited.run(bot.ask, ANA)
    inherited.run(bot.ask, "Give this chat a title.")
    bot.ask(ANA)
    assert bot.filed() == [("ana", None), UNPLACED, UNPLACED]
    assert cli("verify", session.dir)[0] == 0


def test_a_call_is_kept_when_its_session_closes_under_it(bot, monkeypatch):
    session = bot.open("ana")

    def closing_first(fields, draft=session.draft):
        session.writer.close("complete")
        return draft(fields)

    monkeypatch.setattr(session, "draft", closing_first)
    bot.ask(ANA)
    assert bot.filed() == [UNPLACED]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_does_not_trust_what_it_inherited(bot):
    with turn_for(bot.open("ana"), ANA):
        if (child := os.fork()) == 0:
            try:
                bot.ask(BAO)
            finally:
                os._exit(0)
        os.waitpid(child, 0)
    assert bot.filed() == [UNPLACED]


def test_whatever_the_scope_a_call_reaches_its_own_turn(bot):
    chance, expected, open_turns, scopes = random.Random(5), [], {}, [Context()]
    sessions = [bot.open(f"c{number}") for number in range(4)]
    histories = {session: [] for session in sessions}
    for number in range(150 * ROUNDS):
        session = chance.choice(sessions)
        if turn := open_turns.pop(session, None):
            turn.end()
        histories[session].append(chance.choice(["yes", "thank you very much"]))
        session.message(user_id="u", text=histories[session][-1])
        histories[session].append(f"Where is parcel {number}?")
        turn = open_turns[session] = turn_for(session, histories[session][-1])
        with session.attach(turn):
            scopes.append(copy_context())
        asker = chance.choice(list(open_turns))
        chance.choice([scopes[0], *scopes[-6:]]).run(bot.ask, *histories[asker])
        expected.append((asker.sid, open_turns[asker].id))
    assert bot.filed() == expected


def test_sessions_may_come_and_go_on_other_threads_while_calls_are_filed(bot, caplog):
    def serve(number):
        text = f"Where is parcel {number}?"
        session = hansard.session(path=bot.root, agent="bot", session_id=f"c{number % 7}")
        with session, turn_for(session, text) as turn:
            for task in (Context(), copy_context()):
                task.run(bot.ask, text)
            bot.ask(SUMMARY)
        return [(session.sid, turn.id)] * 3

    with ThreadPoolExecutor(8) as pool:
        expected = [place for places in pool.map(serve, range(60 * ROUNDS)) for place in places]
    assert (sorted(bot.filed()), caplog.text) == (sorted(expected), "")


async def test_current_turn(session):
    async def later():
        return hansard.current_turn()

    with session, session.turn() as turn:
        assert hansard.current_turn() is await asyncio.create_task(later()) is turn
        with session.turn() as inner:
            assert hansard.current_turn() is inner
            with session.attach(turn.id):
                assert hansard.current_turn() is turn
        outliving = asyncio.create_task(later())
    assert (hansard.current_turn(), await outliving) == (None, None)
