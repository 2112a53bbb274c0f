"""Sessions of a chosen age, with fictional people, and ways to compare them."""

import json
from datetime import UTC, datetime, timedelta
from itertools import count

import hansard_tui
from hansard_tui.integrity.checks import Integrity
from hansard_tui.log.revision import load_revision
from hansard_tui.storage.catalog import open_session
from hansard_tui.storage.disk import files_under


def recording(root, sid, days_old=0, tick=timedelta(seconds=1), **options):
    start, ticks = datetime.now(UTC) - timedelta(days=days_old), count()
    options = {"meta": {"host": "demo-host", "pid": 1}, "wall_clock": lambda: start + next(ticks) * tick} | options
    return hansard_tui.session(path=root, agent="refund-bot", session_id=sid, **options)


def ask_model(turn, text, prompt="Refund up to $50.", **details):
    messages = [{"role": "system", "content": prompt}, {"role": "user", "content": text}]
    request = json.dumps({"model": "small", "temperature": 0.2, "messages": messages}).encode()
    call = turn.model_call(request=request, api="openai.chat", **details)
    call.response(json.dumps({"model": "small-0601", "choices": [{"message": {"content": "On it."}}]}).encode())
    return call


def refund(session, customer=41822, user="amara", hinted=True, **details):
    asked = session.message(user_id=user, text="Please refund this order")
    with session.turn(context=[asked] if hinted else None) as turn:
        call = ask_model(turn, "Please refund this order", **details)
        action = turn.action(kind="tool", name="refund", args={"customer_id": customer}, call=call)
        action.result(status="ok", output={"amount": 84.2})
    return action.id


def refund_session(root, sid, days_old=0, customer=41822, **details):
    """Gives the id of its one action."""
    with recording(root, sid, days_old) as session:
        return refund(session, customer, **details)


def write_events(folder, events, days_old=0, w="w_1", sid=None, ended=True):
    """A segment written by hand, as any other program might."""
    start = datetime.now(UTC) - timedelta(days=days_old)
    events = [*events, {"type": "writer.end"}] if ended else events
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / f"{w}.jsonl").open("w") as file:
        for seq, event in enumerate(events, 1):
            ts = (start + timedelta(seconds=seq)).isoformat()
            envelope = {"v": 3, "sid": sid or folder.name, "w": w, "seq": seq, "id": f"e_{w}_{seq}", "ts": ts}
            file.write(json.dumps(envelope | event) + "\n")


def action(id_="a_1", **fields):
    return {"type": "agent.action", "id": id_, "turn_id": "t_1", "kind": "tool", "name": "lookup", **fields}


def result(action_id="a_1", **fields):
    return {"type": "agent.action_result", "action_id": action_id, "status": "ok", **fields}


def tree(folder):
    return {name: path.read_bytes() for name, path in files_under(folder).items()}


def contents(path):
    """All that a reader can get from a session: its files, bodies, revisions, problems and digest."""
    session = open_session(path).read_all()
    log, integrity = session.log, Integrity(session).finish()
    calls = [event for event in session.events if event.type.startswith("model.")]
    return {
        "files": tree(log.directory),
        "bodies": [log.body(call) for call in calls],
        "revisions": [load_revision(call.rev, log.object) for call in calls if call.rev],
        "problems": [str(problem) for problem in [*session.problems(), *integrity.problems]],
        "digest": integrity.digest,
    }


def entries(folder):
    return sorted(path.name for path in folder.iterdir())


def assert_same_when_cold(cold, hot):
    """A cold session's requests are not fetched, so an answer may have less to go on, and the match then says so."""
    assert len(cold) == len(hot)
    for one, other in zip(cold, hot, strict=True):
        unweighed = {"without_requests": True, "answer": one["answer"]} if one["without_requests"] else {}
        assert one == other | {"tier": "cold"} | unweighed
