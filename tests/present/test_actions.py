import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hansard_tui.present.actions import Room, action_parts, action_title, output_lines
from hansard_tui.present.code import highlighted
from hansard_tui.present.lines import Line, plain
from hansard_tui.present.markdown import markdown_lines
from hansard_tui.present.terminal import Painter

SCRIPT = "cd /srv/app\n# tidy up\nrm -rf build\n"
PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n x = 1\n-y = 2\n+y = 3\n*** Delete File: b.py\n*** End Patch\n"
ROOM = Room(5, 200)


def drawn(lines, width=None):
    return [row.rstrip() for row in "".join(Painter(width=width).paint(lines)).splitlines()]


def action(tool, args, room=ROOM, width=None):
    heading, body = action_parts(tool, args, room)
    return drawn([Line(heading, flat=True), *body], width)


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        ("Bash", {"command": SCRIPT}),
        ("exec_command", {"cmd": SCRIPT.replace("\n", "\r\n")}),
        ("shell", {"command": ["/bin/bash", "-lc", SCRIPT]}),
    ],
)
def test_a_script_keeps_its_lines(tool, args):
    assert action(tool, args) == [tool, "$ cd /srv/app", "  # tidy up", "  rm -rf build"]
    assert action_title(tool, args, 60) == f"{tool} $ cd /srv/app (+2 lines)"


def test_any_argument_of_several_lines_keeps_them():
    args = {"db": "shop", "sql": "-- a look\nDROP TABLE orders; " + "x" * 80}
    assert action("query", args)[:3] == ['query(db="shop")', "sql:", "  -- a look"]
    assert 'sql="-- a look\\nDROP TABLE' in action_title("query", args, 60)


def test_what_is_folded_is_counted_and_what_is_wrapped_is_marked():
    assert action("Bash", {"command": "ls\n" * 30})[-1] == "… 25 more lines"
    wrapped = action("Bash", {"command": "ls\n# this would be rm -rf build"}, width=18)
    assert wrapped[2:] == ["  # this would be", "  ↪ rm -rf build"]


def test_a_comment_ends_with_its_line():
    _, body = action_parts("Bash", {"command": SCRIPT}, ROOM)
    assert [{role for text, role in each.spans if text} for each in body[1:]] == [{"dim"}, {""}]


@pytest.mark.parametrize(
    ("tool", "args", "title"),
    [
        ("dishwasher", {"command": "start"}, 'dishwasher(command="start")'),
        ("run_promotion", {"code": "SAVE10"}, 'run_promotion(code="SAVE10")'),
        ("python", {"code": ""}, 'python(code="")'),
        ("http_delete", {"path": "/orders/1"}, 'http_delete(path="/orders/1")'),
        ("shell", {"command": ["rm", "a b"]}, "shell $ rm 'a b'"),
        ("shell", {"command": ["/tmp/x/sh", "-c", "ls"]}, "shell $ /tmp/x/sh -c ls"),
    ],
)
def test_only_a_script_is_shown_as_one(tool, args, title):
    assert action_title(tool, args, 60) == title


@pytest.mark.parametrize(("old", "new"), [("old_string", "new_string"), ("oldText", "newText"), ("old_str", "new_str")])
def test_an_edit_is_a_diff_and_hides_no_argument(old, new):
    args = {"path": "a.md", old: "top\n- one\nend", new: "top\n- two\nend", "replace_all": True}
    assert action("Edit", args) == ["Edit a.md +1 −1  · replace_all=true", "  top", "− - one", "+ - two", "  end"]


@pytest.mark.parametrize(
    "args",
    [
        {"input": PATCH},
        {"command": ["apply_patch", PATCH]},
    ],
)
def test_a_patch_is_a_diff_of_each_file(args):
    assert action("apply_patch", args)[1:] == ["a.py +1 −1", "  x = 1", "− y = 2", "+ y = 3", "b.py  delete"]


def test_a_unified_diff_and_a_new_file():
    patch = "--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-y = 2\n+y = 3\n"
    assert action("patch", {"diff": patch}) == ["patch a.py +1 −1", "⋯ -1 +1 @@", "− y = 2", "+ y = 3"]
    assert action("Write", {"file_path": "n.txt", "content": "a\nb\n"}) == ["Write n.txt +2", "+ a", "+ b"]


@pytest.mark.parametrize(
    ("output", "shown"),
    [
        ("Chunk ID: 1f\nWall time: 0.1 seconds\nProcess exited with code 0\nOutput:\nMonday\n", ["Monday"]),
        ("Exit code: 2\nWall time: 1 seconds\nOutput:\nno such file", ["exit code 2 · no such file"]),
        ("Process running with session ID 7\nOutput:\n", ["Process running with session ID 7"]),
        (json.dumps({"output": "a\nb\n", "metadata": {"exit_code": 0}}), ["a", "b"]),
        ("<tool_use_error>Read it first</tool_use_error>", ["Read it first"]),
        ("Report\nOutput:\n12", ["Report", "Output:", "12"]),
        ('{"output": "a", "warning": "b"}', ['{"output": "a", "warning": "b"}']),
    ],
)
def test_a_result_shows_its_output_without_the_wrapping(output, shown):
    assert drawn(output_lines(output, ROOM, "dim")) == shown


def test_colours_are_redrawn_and_no_other_escape_is_obeyed():
    (only,) = output_lines("\x1b[1;31mFAIL\x1b[0m \x1b[8;38;5;31mhidden\x1b[m\x1b[2J\rover", ROOM, "dim")
    assert [span for span in only.spans if span[0]][:3] == [("FAIL", "error"), (" ", "dim"), ("hidden", "dim")]
    assert drawn([only]) == ["FAIL hidden␛[2J␍over"]


def test_markdown_is_rendered():
    lines = markdown_lines("# Done\n\n1. **Ran** `ls`\n   * see [docs](http://a.example/ü)\n\n```sh\n# hi\nls\n```")
    assert drawn(lines) == ["Done", "", "1. Ran ls", "   • see docs (http://a.example/ü)", "", "# hi", "ls"]
    assert {("Done", "heading"), ("Ran", "strong"), ("ls", "code")} <= {span for each in lines for span in each.spans}


@pytest.mark.parametrize(
    "text", ["42. ", "__init__.py is 2*3*4", "rm src/**/*.py a/**/*.js", "`a` <!-- b --> C:\\.x &lt;", "[x]: *y"]
)
def test_what_only_looks_like_markdown_stays(text):
    assert drawn(markdown_lines(text)) == [text.strip().replace("`", "")]


_PIECES = ["word", " ", "\n", "\n\n", "*", "**", "`", "```", "- ", "> ", "# ", "1. ", "[", "](", ")", "<", ">", "    "]


@given(st.lists(st.sampled_from(_PIECES), max_size=30).map("".join))
def test_markdown_and_highlighting_lose_no_word(text):
    assert "\n".join(drawn(markdown_lines(text))).count("word") == text.count("word")
    assert plain(highlighted(text, "bash")) == text
