import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hansard_tui.text.moves import passages
from tests.revisions.prompts import edited, prose, reordered, wrapped

SAFETY = "## Safety\n\n- NEVER use rm -rf.\n- Ask before you drop a table.\n- Keep keys out of replies.\n- No sudo.\n\n"
STYLE = "## Style\n\n- Be brief in every reply.\n- Write in plain words.\n- Quote the order's number.\n- Sign off.\n\n"
TOOLS = (
    "## Tools\n\n- Look an order up first.\n- Refund to the same card.\n- Log each call.\n- Retry once.\n- Stop.\n\n"
)


def edits(old, new):
    found = [change for passage in passages(old, new) for change in passage.changes]
    return [(change.old, change.new) for change in found if not change.spacing]


def moved(old, new):
    return [new[passage.new_start : passage.new_end] for passage in passages(old, new) if passage.moved]


@pytest.mark.parametrize("edit", [("NEVER", "You may"), ("Safety", "Advice"), ("No", "Use"), ("Ask", "Tell")])
def test_an_edit_anywhere_in_a_moved_section_is_the_only_change(edit):
    changed = SAFETY.replace(*edit)
    old, new = SAFETY + STYLE + TOOLS, STYLE + TOOLS + changed
    assert edits(old, new) == [edit]
    assert moved(old, new) == [changed]


@pytest.mark.parametrize("between", ["\n", "\n\n", " "], ids=["lines", "paragraphs", "sentences"])
def test_one_edited_sentence_can_move_by_itself(between):
    lines = prose(2000)
    rule = "Agents {} use the production database for their own tests."
    old = between.join([*lines[:3], rule.format("NEVER"), *lines[3:]])
    new = between.join([*lines[:30], rule.format("may"), *lines[30:]])
    assert edits(old, new) == [("NEVER", "may")]
    assert [text.strip() for text in moved(old, new)] == [rule.format("may")]


def test_the_last_section_moves_without_its_line_end():
    old, new = (STYLE + TOOLS + SAFETY).strip(), (SAFETY + STYLE + TOOLS).strip()
    assert (edits(old, new), [text.strip() for text in moved(old, new)]) == ([], [SAFETY.strip()])


def test_many_moves_hide_no_edit_and_add_none():
    lines = prose(60_000)
    old, new = "\n".join(lines), "\n".join(reordered(edited(lines, 60), 8))
    assert len(moved(old, new)) == 8
    assert [now[:4] for _, now in edits(old, new)] == ["EDIT"] * 60


def test_what_is_only_alike_by_chance_did_not_move():
    lines = prose(30_000)
    assert moved(wrapped(lines, 72), wrapped(edited(lines, 30), 100)) == []
    assert moved("Thanks.\n" + STYLE + TOOLS, STYLE + TOOLS + "Thanks.\n") == []
    old, new = "Be kind to the customer, whatever they say.\n", "Send a survey to the customer, a week later.\n"
    assert moved(old + STYLE, STYLE + new) == []


@given(st.integers(0, 10**6))
def test_passages_cover_both_texts_and_their_changes_give_the_new_one(seed):
    rng = random.Random(seed)
    pool = [*prose(900, seed), "", "", "---", " ".join(prose(500, seed + 1))]
    old_lines = rng.sample(pool, rng.randint(0, len(pool)))
    cut = rng.randint(0, len(old_lines))
    new_lines = [line for line in old_lines[cut:] + old_lines[:cut] if rng.random() < 0.9]
    for _ in range(rng.randint(0, 4)):
        new_lines.insert(rng.randint(0, len(new_lines)), rng.choice(pool).replace(" a", " x"))
    old, new = "\n".join(old_lines), "\n".join(new_lines)
    found, made = passages(old, new), ""
    for passage in found:
        assert passage.new_start == len(made)
        at = passage.old_start
        for change in passage.changes:
            assert old[change.old_start : change.old_end] == change.old
            made += old[at : change.old_start] + change.new
            at = change.old_end
        made += old[at : passage.old_end]
    assert made == new
    spans = sorted((passage.old_start, passage.old_end) for passage in found)
    assert "".join(old[start:end] for start, end in spans) == old


def test_the_command_gives_a_move_as_one_change_and_ignores_crlf(tmp_path, cli):
    old, twin, new = (tmp_path / name for name in ("old", "twin", "new"))
    old.write_bytes((SAFETY + STYLE + TOOLS).encode())
    twin.write_bytes(old.read_bytes().replace(b"\n", b"\r\n"))
    new.write_bytes((STYLE + TOOLS + SAFETY.replace("NEVER", "You may")).encode())
    assert cli("diff", old, twin)[0] == 0
    status, out, _ = cli("diff", twin, new, "--json")
    move, edit = json.loads(out)["changes"]
    assert (status, move["kind"], move["old"], move["new_offset"]) == (1, "moved", SAFETY, len(STYLE + TOOLS))
    assert (edit["kind"], edit["old"], edit["new"], edit["old_offset"]) == ("words", "NEVER", "You may", 13)
