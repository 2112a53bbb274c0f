"""How a command says that its log is in doubt."""

from hansard_tui.integrity.doubts import first_tampering
from hansard_tui.log.base import Problem, how_many
from hansard_tui.present.format import count
from hansard_tui.present.lines import Line, line

CHAIN_BROKEN = "chain broken: this log was changed after it was written, so the people that it names may be wrong"


def doubt_notice(problems: list[Problem]) -> str:
    tampering = first_tampering(problems)
    first = tampering or problems[0]
    listed = f"{count(how_many(problems), 'problem')} in this log, which `verify` lists. The first: {first}"
    return f"{CHAIN_BROKEN}. {listed}" if tampering else listed


def problem_notice(problem: Problem) -> str:
    return f"{CHAIN_BROKEN}. {problem}" if first_tampering([problem]) else str(problem)


def broken_chain_json(problems: list[Problem]) -> dict[str, str]:
    """A sound log's JSON has no such key, so it stays as `hansard` gives it."""
    tampering = first_tampering(problems)
    return {"chain_broken": str(tampering)} if tampering else {}


def broken_chain_lines(problems: list[Problem]) -> list[Line]:
    """To go above an answer, so that a saved copy of it does not pass as sound."""
    tampering = first_tampering(problems)
    return [line(f"✗ {CHAIN_BROKEN} ({tampering.place})", "error")] if tampering else []
