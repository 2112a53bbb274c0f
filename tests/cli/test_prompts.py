"""`revs` and `diff`."""

import json

import pytest

import hansard_tui
from hansard_tui.cli import diff
from hansard_tui.cli.output import Progress
from tests.evidence.calls import chat, tool_use, user


def record(root, sid, limit, name, policy, status="ok"):
    with hansard_tui.session(path=root, agent="bot", session_id=sid) as session, session.turn() as turn:
        history = [user("Refund it"), *tool_use("policy", {}, {"days": policy})]
        body = chat(*history, system=f"Refund up to ${limit} unasked.", temperature=limit / 1000)
        call = turn.model_call(request=body, api="openai.chat", rev_name=name)
        action = turn.action(kind="tool", name="refund", args={})
        action.result(status=status)
    return call, action


@pytest.fixture
def root(tmp_path):
    return tmp_path / "root"


@pytest.fixture
def calls(root):
    return record(root, "s_good", 50, "v1", 30), record(root, "s_bad", 500, "v2", 90, "error")


def changes(result):
    status, out, err = result
    assert (status, err) == (1, "")
    return [(change["part"], change["old"], change["new"]) for change in json.loads(out)["changes"]]


REVISION_CHANGES = [("prompt", "$50", "$500"), ("settings.temperature", 0.05, 0.5)]


def test_revs_lists_a_root_in_order_of_first_use(cli, root, calls):
    record(root, "s_again", 50, "v1", 30)
    status, out, _ = cli("revs", root, "--json")
    listed = [(rev["rev"], rev["calls"], rev["names"], rev["failed"]) for rev in json.loads(out)["revs"]]
    assert (status, listed) == (0, [(calls[0][0].rev, 2, ["v1"], 0), (calls[1][0].rev, 1, ["v2"], 1)])
    assert "1 (100%)" in cli("revs", root / "s_bad")[1]


def test_revs_says_when_nothing_was_recorded(cli, root):
    hansard_tui.session(path=root, agent="bot", session_id="s_1").close()
    assert "Not recorded" in cli("revs", root / "s_1")[1]
    assert json.loads(cli("revs", root / "s_1", "--json")[1]) == {"revs": []}


def test_revisions_are_named_by_label_or_any_start_of_their_hash(cli, root, calls):
    (old, _), (new, _) = calls
    for words in (["v1", "v2"], [old.rev, new.rev[:13]], [old.rev[7:13], new.rev[7:13].upper()], ["v1", new.id]):
        assert changes(cli("diff", *words, "--in", root, "--json")) == REVISION_CHANGES


def test_calls_of_different_sessions_are_named_by_their_own_or_an_actions_id(cli, root, calls):
    (old, old_action), (new, _) = calls
    for words in ([old.id, new.id], [old_action.id[:-2], f"s_bad/{new.id}"]):
        found = changes(cli("diff", *words, "--in", root, "--json"))
        assert found == [*REVISION_CHANGES, ("tool_results.policy.days", 30, 90)]


def test_a_draft_can_be_set_against_a_revision(cli, root, calls, tmp_path):
    (draft := tmp_path / "draft.txt").write_text("Refund up to $75 unasked.")
    assert changes(cli("diff", "v2", draft, "--in", root, "--json")) == [("prompt", "$500", "$75")]


def test_no_difference_is_status_0(cli, root, calls):
    status, out, _ = cli("diff", "v1", "v1", "--in", root)
    assert (status, "No differences." in out) == (0, True)


def test_one_name_on_two_hashes_is_shown_and_never_guessed(cli, root, calls):
    other, _ = record(root, "s_other", 75, "v2", 30)
    assert f"same name as {other.rev[7:15]}" in cli("revs", root)[1]
    status, _, err = cli("diff", "v1", "v2", "--in", root)
    assert status == 2
    assert other.rev[7:19] in err


@pytest.mark.parametrize(("word", "message"), [("v9", "is no file, and no revision"), ("e_", "could be")])
def test_a_word_that_names_nothing_or_too_much_is_refused(cli, root, calls, word, message):
    status, out, err = cli("diff", "v1", word, "--in", root)
    assert (status, out) == (2, "")
    assert message in err


@pytest.fixture
def files(tmp_path):
    def write(*contents):
        for name, content in zip("ab", contents, strict=True):
            (tmp_path / name).write_bytes(content)
        return tmp_path / "a", tmp_path / "b"

    return write


def test_white_space_is_listed_apart_only_beside_changed_words(cli, files):
    result = cli("diff", *files(b"one two\nthree four", b"one\ntwo three five"), "--json")
    assert changes(result) == [("prompt", "four", "five")]
    assert len(json.loads(result[1])["white_space"]) == 2
    assert changes(cli("diff", *files(b"one", b"one "), "--json")) == [("prompt", "", " ")]


def test_full_prints_what_is_folded(cli, files):
    paths = files(b"first\n" + b"same\n" * 9 + b"old", b"first\n" + b"same\n" * 9 + b"new")
    assert "first" not in cli("diff", *paths)[1]
    assert "first" in cli("diff", *paths, "--full")[1]


def test_files_that_cannot_be_compared_are_refused(cli, files, monkeypatch):
    assert "not UTF-8" in cli("diff", *files(b"\xff", b""))[2]
    assert "add --in PATH" in cli("diff", "v1", "v2")[2]
    monkeypatch.setattr(diff, "MAX_FILE_BYTES", 4)
    assert cli("diff", *files(b"1234", b"1234"))[0] == 0
    assert "the most that can be compared" in cli("diff", *files(b"1234", b"12345"))[2]


def test_a_byte_order_mark_is_no_change(cli, tmp_path):
    for name, encoding in (("a", "utf-8"), ("b", "utf-8-sig")):
        (tmp_path / name).write_text("Be kind.", encoding)
    assert cli("diff", tmp_path / "a", tmp_path / "b")[0] == 0


@pytest.mark.parametrize("words", [["revs"], ["diff", "v1", "v1", "--in"]])
def test_a_root_shows_progress_and_damage_is_pointed_out(cli, root, calls, words, monkeypatch):
    shares = []
    monkeypatch.setattr(Progress, "__call__", lambda _, share, name="": name and shares.append((share, name)))
    assert cli(*words, root)[::2] == (0, "")
    assert shares == [(0, "s_bad"), (0.5, "s_good")]
    with next((root / "s_good").glob("*.jsonl")).open("a") as file:
        file.write("junk\n")
    for path in (root, root / "s_good"):
        assert "which `verify` lists" in cli(*words, path)[2]
