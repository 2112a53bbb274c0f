"""Requests with any value in any place are edited and shown, or refused: never a traceback."""

import random
from copy import deepcopy

import hansard_tui as hansard
from hansard_tui.log.decode import dumps, loads
from hansard_tui.present import rerun as words
from hansard_tui.present.terminal import Painter
from hansard_tui.rerun.edits import Edits, Prompt, value_at
from hansard_tui.rerun.job import prepare
from hansard_tui.storage.catalog import open_session
from hansard_tui.text.jsontext import leaves
from tests.conftest import ROUNDS
from tests.rerun.recorded import APIS, ASKED, record_call, request

MUTATIONS = 150 * ROUNDS
HOLD = "Hold all refunds over $100"
ODD = [None, True, 7, "", "\ud800", "system", "tool", "{a}", [], {}, [None], [[]], ["x"], {"type": []}, {"id": 1}]
ODD += [[{"type": "text", "text": "x"}, 1], {"type": "text", "text": "x"}, {"role": "system"}, ASKED, HOLD]


def mutated(rng, body):
    for _ in range(rng.randint(1, 3)):
        path = rng.choice([path for path, _ in leaves(body)] or [("model",)])
        path = path[: rng.randint(1, len(path))]
        holder = value_at(body, path[:-1])
        if rng.random() < 0.2:
            del holder[path[-1]]
        else:
            holder[path[-1]] = deepcopy(rng.choice(ODD))
    return body


def test_mutated_requests(root):
    rng = random.Random(5)
    with hansard.session(path=root, agent="bot") as session:
        hold = session.message(user_id="chidi", text=HOLD)
        session.message(user_id="bao", text="Refund order 8472")
        for _ in range(MUTATIONS):
            api = rng.choice(APIS)
            said = rng.choice([[ASKED], [HOLD, ASKED], ["Hold all refunds…", ASKED]])
            body = mutated(rng, request(api, said=said, tools=[{"type": "function", "name": "refund"}]))
            record_call(session, dumps(body), api, template=rng.choice([None, "Refund up to ${limit} unasked."]))
    view, edited = open_session(session.dir).read_all().view(), 0
    for call in view.calls():
        for edits in (
            Edits(prompt=Prompt("Up to {limit}.")),
            Edits(tool_results={"c1": "gone"}),
            Edits(restore=(hold.id,)),
            Edits("next", {"a.b": 1}, ("tools",), Prompt("New."), {"lookup_order": "gone"}, (hold.id,)),
        ):
            job = prepare(view, call, edits, None)
            assert job.obstacle or isinstance(loads(job.body), dict)
            assert "".join(Painter(width=60).paint(words.edit_lines(job.subject.changes))).encode()
            edited += bool(job.subject.changes)
    assert edited > MUTATIONS
