"""Measures answers on scenes. `python -m tests.accuracy.measure` prints the table in docs/attribution.md.

That fits the weights on one half of the conversations, measures on the other, and then the other way round.
"""

from collections import Counter, defaultdict

from hansard_tui.attribution.answers import answer_of
from hansard_tui.attribution.findings import answer_findings
from hansard_tui.attribution.influences import influences_on
from hansard_tui.attribution.rules import cause_of
from hansard_tui.attribution.weighing.stretch import Scale, Stretches
from tests.accuracy import scenes


def count(found, counts=None, table=None):
    """By scene: how many answers were right, sure, and so on. With no `table`, the product's own weights are used."""
    counts = defaultdict(Counter) if counts is None else counts
    for name, session, truths in found:
        view = session.view()
        if table:
            Stretches.of(view).scale = Scale(table)
        for event in view.attributed():
            if event.id in truths:
                counts[name].update(_outcomes(view, event, truths[event.id]))
    return counts


def _outcomes(view, event, truth):
    answer, true = answer_of(view, event), set(truth["people"])
    named, ruled = set(answer.people), set(cause_of(view, event).people)
    right = named <= true and bool(named) == bool(true)
    warnings = [finding.kind for finding in answer_findings(view, event)]
    return {
        "all": 1,
        "actions": event.type == "agent.action",
        "right": right,
        "rules_right": ruled <= true and bool(ruled) == bool(true),
        "sure": answer.is_sure,
        "sure_wrong": answer.is_sure and not right,
        answer.grade: 1,
        "likely_right": answer.grade == "likely" and right,
        "warned": bool(warnings),
        "influenced": bool(influences_on(view, event)),
        **{f"warning:{kind}": 1 for kind in warnings},
    }


def share(counts, part, whole="all"):
    return counts[part] / max(1, counts[whole])


def table_row(name, counts):
    columns = [("rules_right",), ("right",), ("sure",), ("sure_wrong", "sure"), ("unclear",)]
    shares = " | ".join(f"{share(counts, *column):.1%}" for column in columns)
    return f"| `{name}` | {counts['all']:,} | {shares} |"


def main():
    from tests.accuracy.fit import fit

    counts = defaultdict(Counter)
    for half in (0, 1):
        count([*scenes.reference(half, seed=21), *scenes.varied(half, seed=22, count=30)], counts, fit(1 - half))
    print("| Scene | Answers | Rules right | Right | Sure | Sure, but wrong | Unclear |\n" + "| --- " * 7 + "|")
    for name, own in counts.items():
        print(table_row(name, own))
    total = sum(counts.values(), Counter())
    print(f"likely is right: {share(total, 'likely_right', 'likely'):.1%}", end="; ")
    print(f"in the channel: {share(counts['channel'], 'likely_right', 'likely'):.1%}")
    print({name: number for name, number in total.items() if name.startswith(("warning:", "actions", "influenced"))})


if __name__ == "__main__":
    main()
