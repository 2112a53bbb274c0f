"""The word diff of a large prompt, and the panes that are drawn each time the cursor moves."""

import difflib
import random
import time

import hansard_tui
from hansard_tui.present.changes import change_lines
from hansard_tui.present.diff import revision_diff_lines
from hansard_tui.present.evidence import evidence_lines
from hansard_tui.present.values import value_lines
from hansard_tui.revisions.usage import UsageCounter
from hansard_tui.storage.catalog import open_session
from hansard_tui.text.moves import passages
from tests.benchmarks.harness import Result, best_of, p95
from tests.evidence.calls import assistant, chat, tool_use, user
from tests.revisions.prompts import edited, prose, reordered, wrapped


def diffs():
    varied, repeated = prose(200_000), prose(200_000, distinct=120)
    for shape, old, new in (
        ("in lines", "\n".join(varied), "\n".join(edited(varied, 200))),
        ("in repeated lines", "\n".join(repeated), "\n".join(edited(repeated, 200))),
        ("and 20 sections moved", "\n".join(varied), "\n".join(reordered(edited(varied, 200), 20))),
        ("on one line", " ".join(varied), " ".join(edited(varied, 200))),
        ("also re-wrapped", wrapped(varied, 72), wrapped(edited(varied, 200), 100)),
    ):
        found = sum(not change.spacing for passage in passages(old, new) for change in passage.changes)
        ours = best_of(lambda old=old, new=new: change_lines(old, new, passages(old, new), wide=False))
        measured = f"{ours * 1000:.0f} ms, {found} changes"
        if "lines" in shape:
            sides = old.splitlines(), new.splitlines()
            peer = best_of(lambda sides=sides: difflib.SequenceMatcher(None, *sides).get_opcodes(), repeat=1)
            measured += f"; `difflib`, by line only, {peer * 1000:.0f} ms"
        yield Result(
            f"Diff of a 200 KB prompt with 200 edits, {shape}", measured, "100 ms", ours <= 0.1 and found == 200
        )


def conversation(scratch, turns=300, kept=400, notes=1):
    """Each request carries up to `kept` items, about 100 KB times `notes`, and older ones are trimmed."""
    sentences, history = iter(prose(400_000)), []
    with hansard_tui.session(path=scratch / "evidence", agent="bot") as session:
        for number in range(turns):
            order, text = 10_000 + number, f"{next(sentences)} Order {10_000 + number}."
            with session.turn(context=[session.message(user_id="bao", text=text)]) as turn:
                history.append(user(f"bao: {text}"))
                body = chat(*history[-kept:], system=f"Refund up to ${number // 100}00.")
                turn.model_call(request=body, api="openai.chat")
                args = {"order_id": order, "amount": 0.25 + number, "reason": "came broken"}
                output = {"order_id": order, "notes": [next(sentences) for _ in range(9)] * notes}
                turn.action(kind="tool", name="refund", args=args).result(output=output)
                turn.output(text=(reply := next(sentences)))
                history += [*tool_use("refund", args, output, f"c{number}"), assistant(reply)]
    return open_session(session.dir).read_all()


def run(scratch):
    yield from diffs()
    yield from panes(conversation(scratch), "100 KB")
    yield from panes(conversation(scratch, turns=200, notes=100), "5 MB")


def panes(session, size):
    session.index.prepare()
    UsageCounter.of(session).finish()
    actions = random.Random(1).sample(session.view().of_type("agent.action")[100:], 100)
    for pane, draw in (
        ("Evidence", lambda view, action: value_lines(view, action) + evidence_lines(view, action)),
        ("Prompt diff", lambda view, action: revision_diff_lines(view, action, wide=True)),
    ):
        times = []
        for action in actions:
            start = time.perf_counter()
            draw(session.view(cut=action), action)
            times.append(time.perf_counter() - start)
        work = f"Lines of the {pane} pane after a jump, {size} requests, p95"
        yield Result(work, f"{p95(times) * 1000:.1f} ms", "33 ms", p95(times) <= 0.033)
