import json
import shutil
from hashlib import sha256

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hansard_tui.integrity.checks import Integrity
from hansard_tui.log.folder import FolderLog
from hansard_tui.log.objects import object_path, pack
from hansard_tui.log.revision import revision_refs
from hansard_tui.present.integrity import state_spans
from hansard_tui.record.recorder import SessionRecorder
from hansard_tui.sessions.session import Session
from tests.evidence.incident import EXAMPLES, copy_incident, read, rewrite, segment


@pytest.fixture
def incident(tmp_path):
    return copy_incident(tmp_path)


def checked(path):
    return Integrity(read(path)).finish()


def unlinked(lines, *, keep_mark=False):
    for line in lines:
        record = json.loads(line)
        del record["prev"]
        if not keep_mark:
            record.pop("meta", None)
        yield json.dumps(record).encode() + b"\n"


def test_the_digest_is_what_the_documented_recipe_gives(incident):
    hashes = sorted(sha256(path.read_bytes()).hexdigest() + "\n" for path in incident.glob("*.jsonl"))
    integrity = checked(incident)
    assert integrity.digest == "sha256:" + sha256("".join(hashes).encode()).hexdigest()
    assert (integrity.state, integrity.problems) == ("intact", [])
    assert integrity.objects_checked == len(list(incident.parent.rglob("*.zst")))


@pytest.mark.parametrize(
    "change",
    [
        lambda lines: [line.replace(b"\n", b"\r\n") for line in lines],
        lambda lines: [b"\xef\xbb\xbf", *lines],
        lambda lines: [b"\xef\xbb\xbf\r\n", *(line + b" \t\r\n\n" for line in lines)],
        lambda lines: [*lines[:-1], lines[-1].rstrip()],
    ],
)
def test_line_ends_a_bom_and_blank_lines_change_nothing(incident, change):
    digest = checked(incident).digest
    for path in incident.glob("*.jsonl"):
        rewrite(path, change)
    integrity = checked(incident)
    assert (integrity.state, integrity.digest) == ("intact", digest)


def test_names_and_identical_copies_do_not_change_the_digest(incident):
    digest = checked(incident).digest
    shutil.copy(segment(incident, 2), incident / "copy.jsonl")
    segment(incident).rename(incident / "z.jsonl")
    integrity = checked(incident.rename(incident.with_name("moved")))
    assert (integrity.state, integrity.digest) == ("intact", digest)


def test_the_header_names_the_edited_line(incident):
    path = segment(incident, 4)
    rewrite(path, lambda lines: [line.replace(b"$100", b"$900") for line in lines])
    assert state_spans(checked(incident))[0] == (f"chain broken: edited at line 3 of {path.name}", "error")


def test_a_log_without_links_is_unchained_and_its_digest_still_covers_every_line(incident):
    rewrite(segment(incident, 4), unlinked)
    integrity = checked(incident)
    assert (integrity.state, integrity.unchecked_files) == ("partly chained", [segment(incident, 4).name])
    for number in (1, 2, 3):
        rewrite(segment(incident, number), unlinked)
    before = checked(incident)
    assert (before.state, before.problems, before.objects_checked > 0) == ("unchained", [], True)
    digest = before.digest
    rewrite(segment(incident, 4), lambda lines: [line.replace(b"$100", b"$900") for line in lines])
    assert checked(incident).digest != digest


def test_a_segment_of_ours_that_lost_its_links_is_broken(incident):
    rewrite(segment(incident, 4), lambda lines: unlinked(lines, keep_mark=True))
    assert [(problem.line, problem.last_line) for problem in checked(incident).problems] == [(1, 5)]


def test_links_stripped_from_the_top_do_not_hide_a_chain(tmp_path):
    with SessionRecorder(path=tmp_path, agent="a") as recorder:
        for _ in range(40):
            recorder.note("a long note " * 1000)
    rewrite(recorder.path, lambda lines: [*unlinked(lines[:35]), *lines[35:]])
    assert [(problem.line, problem.last_line) for problem in checked(recorder.dir).problems] == [(1, 35)]


def test_every_missing_or_altered_object_is_named(incident):
    session = read(incident)
    for path in sorted(incident.parent.rglob("*.zst")):
        original = path.read_bytes()
        for fault, act in [("is missing", path.unlink), ("was altered", lambda p=path: p.write_bytes(pack(b"{}")))]:
            act()
            integrity = checked(incident)
            assert integrity.state == "broken"
            assert f"{path.stem} {fault}" in integrity.problems[0].text
        path.write_bytes(original)
    call = session.find("e_21")
    prompt = revision_refs(call.rev, session.log.object)[1]
    object_path(incident.parent / "revisions", prompt).unlink()
    assert [(problem.file, problem.line) for problem in checked(incident).problems] == [(call.origin.name, call.line)]


def test_a_rewritten_file_is_judged_afresh(incident):
    session = read(incident)
    integrity = Integrity(session).finish()
    assert (integrity.state, any(True for _ in integrity.steps())) == ("intact", False)
    rewrite(segment(incident), lambda lines: lines[:4] + lines[5:])
    session.read_all()
    assert integrity.finish().state == "broken"
    assert integrity.digest == checked(incident).digest


@settings(max_examples=25)
@given(st.lists(st.integers(1, 9000), min_size=1, max_size=6), st.booleans())
def test_following_gives_what_a_fresh_check_gives(tmp_path_factory, steps, swap):
    incident = copy_incident(tmp_path_factory.mktemp("grown"))
    path = segment(incident)
    if swap:
        rewrite(path, lambda lines: [*lines[:3], *lines[4:30], lines[3], *lines[30:]])
    data = path.read_bytes()
    path.write_bytes(b"")
    session = Session(FolderLog(incident))
    following = Integrity(session, with_digest=True)
    for step in [*steps, len(data)]:
        with path.open("ab") as file:
            file.write(data[:step])
        data = data[step:]
        session.read_all()
        fresh = checked(incident)
        assert (following.finish().problems, following.digest) == (fresh.problems, fresh.digest)
    assert [problem.text[:9] for problem in following.problems] == ["reordered"] * swap


@pytest.mark.parametrize("name", ["with-hints", "without-hints"])
def test_the_other_examples_are_intact(name):
    assert checked(EXAMPLES / name / "s_returns").state == "intact"
