"""Seeded rules, over seeded damage to a log."""

import json
import random
from contextlib import suppress

from hansard_tui.errors import HansardError
from hansard_tui.log.decode import dumps
from hansard_tui.storage.catalog import open_session
from hansard_tui.watching.rules import Rule
from tests.conftest import INCIDENT, ROUNDS
from tests.fuzzing import capped, change_values
from tests.watching.support import watching

NAMES = "tool person text type marker grade method confidence since until rev model session amount arg.a.b order_id"
SIGNS = [":", ":", "=", "!=", "<", ">=", "~", "!~"]
VALUES = [
    "refund",
    "bao",
    "failed",
    "action",
    "unclear",
    "100",
    "30d",
    "14:20",
    "v2",
    ",",
    ".",
    "'",
    '"',
    " ",
    "-",
    "\\",
]
VALUES += ["(a+)+$", "(.*){999}", "[", "\\p{Han}", "(?=x)", "nan", "1e999", "9" * 5000, "0001-01-01", "\ud800", "\0"]


def rule_text(chance):
    def term():
        value = "".join(chance.choices(VALUES, k=chance.choice([1, 1, 1, 3])))
        return chance.choice(["", "-"]) + chance.choice(NAMES.split()) + chance.choice(SIGNS) + value

    return " ".join(term() for _ in range(chance.choice([1, 1, 2])))


def rules_that_parse(chance, tries):
    for _ in range(tries):
        with suppress(HansardError):
            yield Rule(rule_text(chance))


@capped()
def test_a_rule_is_refused_or_can_judge_every_event():
    session, matched = open_session(INCIDENT).read_all(), 0
    for rule in rules_that_parse(random.Random(1), 1000 * ROUNDS):
        matched += sum(rule.matches(session.view(), event) for event in session.events) > 0
    assert matched > 50 * ROUNDS


@capped()
def test_each_match_in_a_damaged_log_is_one_alert(tmp_path):
    segments = {path.name: list(map(json.loads, path.read_text().splitlines())) for path in INCIDENT.glob("*.jsonl")}
    alerts = 0
    for seed in range(10 * ROUNDS):
        chance, root, staged = random.Random(seed), tmp_path / f"root{seed}", tmp_path / "staged"
        rules = {rule.text: rule for rule in (Rule("tool:refund"), *rules_that_parse(chance, 8))}
        root.mkdir()
        staged.mkdir()
        for name, records in sorted(segments.items()):
            records = change_values(json.loads(json.dumps(records)), chance)
            (staged / name).write_text("".join(f"{json.dumps(record)}\n" for record in records))
        with watching(root, *rules) as watcher:
            session = open_session(staged.rename(root / INCIDENT.name)).read_all()
            expected = sum(rule.matches(session.view(), event) for rule in rules.values() for event in session.events)
            watcher.until(lambda watcher=watcher, expected=expected: len(watcher.alerts) >= expected)
        assert len({alert["key"] for alert in watcher.alerts}) == len(watcher.alerts) == expected, seed
        assert dumps(watcher.alerts)
        alerts += expected
    assert alerts > 20 * ROUNDS
