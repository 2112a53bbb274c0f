import json
import random
from hashlib import sha256

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hansard_tui.integrity.hashchain import MAX_EXPLAINED, HashChain
from tests.conftest import ROUNDS

N = 12


def linked(record, before, separators=(",", ":")):
    return json.dumps({**record, "prev": f"sha256:{sha256(before).hexdigest()}"}, separators=separators).encode()


def chained(count=N, **options):
    lines = [b""]
    for seq in range(1, count + 1):
        lines.append(linked({"seq": seq, "ts": f"2026-01-01T00:00:{seq % 60:02}Z", "text": "a"}, lines[-1], **options))
    return lines[1:]


def check(lines, step=5):
    chain = HashChain("w.jsonl", lambda number: lines[number - 1])
    for start in range(0, len(lines), step):
        chain.extend(lines[start : start + step])
        chain.problems()
    return chain.problems()


def said(lines):
    return [(problem.text.split(":")[0], problem.line, problem.last_line) for problem in check(lines)]


def edited(line):
    return line.replace(b'"a"', b'"b"')


def test_a_clean_chain_has_no_problems_whatever_its_line_ends_and_spacing():
    assert said(chained()) == []
    assert said(chained(separators=(", ", ": "))) == []
    assert said([part for line in chained() for part in (line + b"\r", b"\r", b"  ")]) == []


@pytest.mark.parametrize("number", range(1, N))
def test_an_edited_line_is_named(number):
    lines = chained()
    lines[number - 1] = edited(lines[number - 1])
    assert said(lines) == [("edited", number, None)]
    assert check(lines)[0].at.second == number


@pytest.mark.parametrize("number", range(1, N))
@pytest.mark.parametrize("seq", [0, 99])
def test_an_edited_seq_is_not_taken_for_a_removal(number, seq):
    lines = chained()
    lines[number - 1] = lines[number - 1].replace(b'"seq":%d' % number, b'"seq":%d' % seq)
    assert said(lines) == [("edited", number, None)]


@pytest.mark.parametrize("number", range(1, N))
def test_an_edited_link_is_blamed_on_its_own_line(number):
    lines = chained()
    lines[number - 1] = linked(json.loads(lines[number - 1]), b"something else")
    assert said(lines) == [("edited", number, None)]


@pytest.mark.parametrize("number", range(1, N + 1))
def test_a_line_overwritten_with_rubbish_is_named(number):
    lines = chained()
    lines[number - 1] = b"\0" * 40
    assert said(lines) == [("edited or inserted", number, None)]


@pytest.mark.parametrize("number", range(1, N - 2))
@pytest.mark.parametrize("count", [1, 3])
def test_removed_lines_are_named_by_the_line_after_them(number, count):
    lines = chained()
    del lines[number - 1 : number - 1 + count]
    assert said(lines) == [("removed", number, None)]
    assert f"(seq {number}{'' if count == 1 else f'-{number + count - 1}'})" in check(lines)[0].text


@pytest.mark.parametrize("number", range(1, N + 1))
@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("forgery", ["unlinked", "linked", "wrongly linked"])
def test_inserted_lines_are_named(number, count, forgery):
    lines = chained()
    for at in range(number - 1, number - 1 + count):
        before = b"other" if forgery == "wrongly linked" else lines[at - 1] if at else b""
        lines.insert(at, b'{"seq":%d}' % at if forgery == "unlinked" else linked({"seq": at, "text": "x"}, before))
    assert said(lines) == [("inserted", number, number + 1 if count == 2 else None)]


@given(st.integers(1, N), st.integers(1, N + 1))
def test_a_copied_line_is_an_insertion(source, number):
    lines = chained()
    lines.insert(number - 1, lines[source - 1])
    assert said(lines) == [("inserted", number + (number == source), None)]


@given(st.permutations(range(N)).filter(lambda order: order != sorted(order)))
def test_any_reordering_is_named_at_the_first_line_out_of_place(order):
    lines = chained()
    first = next(number for number, was in enumerate(order, 1) if was != number - 1)
    assert said([lines[was] for was in order])[0] == ("reordered", first, None)


@given(st.integers(0, N - 1), st.integers(0, N - 1))
def test_one_moved_line_is_one_problem(old, new):
    lines = chained()
    lines.insert(new, lines.pop(old))
    assert said(lines) == ([] if old == new else [("reordered", min(old, new) + 1, None)])


def test_separate_changes_are_each_named_by_their_line_in_the_file():
    lines = chained(30)
    lines[2], lines[3] = lines[3], lines[2]
    lines[9:12] = map(edited, lines[9:12])
    del lines[19]
    lines.insert(0, b"")
    assert said(lines) == [("reordered", 4, None), ("edited", 11, 13), ("removed", 21, None)]


def test_thousands_of_changes_are_summed_up():
    lines = [edited(line) if number % 3 == 0 else line for number, line in enumerate(chained(3000))]
    problems = check(lines, step=1000)
    assert len(problems) == MAX_EXPLAINED + 1
    assert f"{1000 - MAX_EXPLAINED} more" in problems[-1].text


def test_fuzzed_segments_are_flagged_at_a_line_that_exists():
    rng = random.Random(3)
    odd = [b"", b"[]", b"\xff", b'{"prev":7,"seq":"x"}', b'{"prev":"sha256:\\ud800"}', b'{"seq":1e999,"ts":[]}']
    odd += [b'{"prev":"sha256:%s","seq":%d}' % (b"0" * 64, 10**30), b"[" * 2000]
    clean = chained()
    for _ in range(400 * ROUNDS):
        lines = list(clean)
        for _ in range(rng.randint(1, 4)):
            at, line = rng.randrange(len(lines) - 1), rng.choice(lines)
            lines[at : at + rng.randint(0, 1)] = rng.choice(
                [[], [rng.choice(odd)], [line], [line[:-9]], [edited(line)]]
            )
        problems = check(lines)
        assert bool(problems) == ([line for line in lines if line] != clean)
        assert all(1 <= problem.line <= (problem.last_line or problem.line) <= len(lines) for problem in problems)
