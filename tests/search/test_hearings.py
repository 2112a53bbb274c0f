"""Neither remembering answers nor sharing them among processes changes what a search finds."""

import os
import pickle
import shutil
import sqlite3
from contextlib import closing

import pytest
import zstandard

from hansard_tui.present.find import found_json, found_lines
from hansard_tui.present.labels import LABELS
from hansard_tui.search import hearings, judging, remembered, workers
from hansard_tui.search.find import Cancelled, find
from hansard_tui.search.index import index_path
from tests.conftest import INCIDENT
from tests.sources.logs import Pi, in_group, write
from tests.storage.roots import action, refund_session, write_events

EVERYTHING = "since=2000-01-01"
SEARCHES = [[EVERYTHING], ["user=bao"], ["-user=amara", "grade:strong"], ["confidence<0.9"], ["marker:failed"]]


@pytest.fixture(autouse=True)
def any_work_is_much(monkeypatch):
    monkeypatch.setattr(hearings, "MUCH_WORK", 1)


@pytest.fixture
def judged(monkeypatch):
    """The cases that this process judges."""
    cases, judge = [], judging.Case.judge
    monkeypatch.setattr(judging.Case, "judge", lambda case, source: cases.append(case) or judge(case, source))
    return cases


@pytest.fixture
def varied(root):
    shutil.copytree(INCIDENT.parent, root, dirs_exist_ok=True)
    for name in ("with-hints", "without-hints", "sources"):
        shutil.copytree(INCIDENT.parents[1] / name, root, dirs_exist_ok=True)
    for days in range(1, 7):
        refund_session(root, f"s_{days}", days, user="bao" if days % 2 else "amara", hinted=days > 3)
    asked = {"type": "message", "id": "m_1", "user_id": "amara", "text": "hello"}
    fix = {"type": "correction", "target_id": "m_1", "field": "user_id", "value": "bao", "user_id": "dagny"}
    write_events(root / "s_corrected", [asked, action(caused_by=["m_1"]), fix], 9)
    return root


def shown(root, terms, **options):
    found = find(root, terms, labels=LABELS, **options)
    return found_json(found) | {"indexed": None}, [line.spans for line in found_lines(found)]


def stored(root):
    with closing(sqlite3.connect(index_path(root))) as index:
        return index.execute("SELECT count(*) FROM judgements").fetchone()[0]


@pytest.mark.parametrize("limit", [None, 3])
@pytest.mark.parametrize("terms", SEARCHES)
def test_a_repeated_search_judges_nothing(varied, judged, terms, limit):
    first = shown(varied, terms, limit=limit)
    assert first[0]["matches"] and judged
    judged.clear()
    assert shown(varied, terms, limit=limit) == first and not judged


def test_a_search_for_one_person_serves_for_another(varied, judged):
    find(varied, ["user=amara"])
    sessions = {case.hits[0].sid for case in judged}
    judged.clear()
    found = find(varied, ["user=bao", "grade:strong,recorded"], labels=LABELS)
    assert sessions & {match.row.sid for match in found.matches}
    assert not sessions & {case.hits[0].sid for case in judged}


def test_what_other_searches_left_changes_nothing(varied):
    searches = [(terms, limit) for limit in (2, None) for terms in reversed(SEARCHES)]
    in_a_row = [shown(varied, terms, limit=limit) for terms, limit in searches]
    for (terms, limit), found in zip(searches, in_a_row, strict=True):
        index_path(varied).unlink()
        assert shown(varied, terms, limit=limit) == found


@pytest.mark.parametrize(("terms", "limit"), [([EVERYTHING], None), (["user=bao"], 4)])
def test_other_processes_find_the_same(varied, judged, monkeypatch, terms, limit):
    monkeypatch.setattr(workers.os, "cpu_count", lambda: 2)
    alone, cases_alone = shown(varied, terms, limit=limit), len(judged)
    index_path(varied).unlink()
    judged.clear()
    assert shown(varied, terms, limit=limit, processes=True) == alone
    assert len(judged) < cases_alone / 2
    assert shown(varied, terms, limit=limit) == alone


def die(*_):
    os._exit(1)


def test_a_killed_process_costs_no_match(varied, monkeypatch):
    monkeypatch.setattr(workers.os, "cpu_count", lambda: 2)
    alone = shown(varied, [EVERYTHING])
    index_path(varied).unlink()
    monkeypatch.setattr(hearings, "judged_elsewhere", die)
    assert shown(varied, [EVERYTHING], processes=True) == alone


def test_cold_sessions_are_remembered_too(root, folder_store, to_cold, judged):
    refund_session(root, "s_a", 100, hinted=False)
    [hot] = find(root, ["tool=refund"]).matches
    to_cold(root, folder_store)
    first = shown(root, ["tool=refund"])
    assert first[0]["matches"][0]["without_requests"] and not hot.why.without_requests
    judged.clear()
    assert shown(root, ["tool=refund"]) == first and not judged


def test_a_correction_outdates_what_was_remembered(root, ids, cli):
    done = refund_session(root, "s_a", hinted=False)
    [match] = find(root, ["user=amara", "tool=refund"]).matches
    fix = {"type": "correction", "target_id": match.why.answer.messages[0].id, "field": "user_id", "value": "bao"}
    write_events(root / "s_a", [fix | {"user_id": "dagny"}], w="w_late")
    assert (ids(root, "user=amara", "tool=refund"), ids(root, "user=bao", "tool=refund")) == ([], [done])


def test_an_edit_that_keeps_a_transcripts_size_and_date_outdates_what_was_remembered(root, ids):
    log = Pi()
    log.user(in_group("amara", "Tidy the shelf"))
    log.use("ls")
    path = write(root / "log.jsonl", log.records)
    [done] = ids(root, "user=amara", "tool=exec")
    was = path.stat()
    while path.stat().st_ctime_ns == was.st_ctime_ns:  # the file system's clock moves in steps
        path.write_bytes(path.read_bytes().replace(b"amara", b"dagny"))
    os.utime(path, ns=(was.st_atime_ns, was.st_mtime_ns))
    assert (ids(root, "user=amara", "tool=exec"), ids(root, "user=dagny", "tool=exec")) == ([], [done])


def test_other_code_judges_anew(varied, judged, monkeypatch):
    find(varied, ["user=bao"])
    cases = len(judged)
    monkeypatch.setattr(remembered, "_code_stamp", lambda: b"another commit")
    find(varied, ["user=bao"])
    assert len(judged) == 2 * cases


def test_an_answer_stands_only_while_its_bodies_do(root, tmp_path, judged):
    refund_session(root, "s_a", hinted=False)
    whole = shown(root, ["tool=refund"])
    (root / "s_a/objects").rename(tmp_path / "objects")
    for _ in range(2):
        shown(root, ["tool=refund"])
    assert len(judged) == 3
    (tmp_path / "objects").rename(root / "s_a/objects")
    assert shown(root, ["tool=refund"]) == whole


def test_remembered_answers_go_with_their_session(root, run):
    refund_session(root, "s_a", 500, hinted=False)
    find(root, ["tool=refund"])
    assert stored(root) == 1
    run("prune", root, "--older-than", "400d", "--yes")
    assert stored(root) == 0


@pytest.mark.parametrize(("much", "kept"), [(4, 1), (5, 0)])
def test_little_work_is_not_written_down(root, monkeypatch, much, kept):
    monkeypatch.setattr(hearings, "MUCH_WORK", much)
    write_events(root / "s_a", [action(f"a_{number}") for number in range(3)])
    find(root, ["tool=lookup"])
    assert stored(root) == kept


def test_a_cancelled_search_keeps_what_it_judged(varied, judged):
    with pytest.raises(Cancelled):
        find(varied, ["user=bao"], cancelled=lambda: len(judged) >= 2)
    assert stored(varied) == 2


def test_a_search_does_not_wait_for_another_to_remember(varied):
    find(varied, ["customer_id=0"])
    with closing(sqlite3.connect(index_path(varied), isolation_level=None)) as other:
        other.execute("BEGIN")
        other.execute("SELECT * FROM sessions").fetchall()
        assert find(varied, ["user=bao"]).matches
    assert stored(varied) == 0


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("is_compressed", [True, False])
def test_a_damaged_memory_is_ignored_and_runs_nothing(varied, tmp_path, is_compressed):
    first = shown(varied, ["user=bao"])
    junk = pickle.dumps(MakesAFolder(tmp_path / "ran"))
    junk = remembered._code_stamp() + (zstandard.compress(junk) if is_compressed else junk)
    with closing(sqlite3.connect(index_path(varied))) as index, index:
        index.execute("UPDATE judgements SET packed = ?", (junk,))
    assert shown(varied, ["user=bao"]) == first and not (tmp_path / "ran").exists()
