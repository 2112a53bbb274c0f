"""The cold tier: many hosts, settings, trust, and a store that fails."""

import json
import random
import shutil
import socket
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from hansard_tui.errors import HansardError
from hansard_tui.search.index import index_path
from hansard_tui.storage import bucket, parquet
from hansard_tui.storage.bucket import Bucket
from hansard_tui.storage.settings import Settings, Store, config_path, remember
from hansard_tui.storage.stub import MAX_STUB_BYTES
from tests.storage.relay import Relay
from tests.storage.roots import (
    action,
    assert_same_when_cold,
    contents,
    recording,
    refund,
    refund_session,
    tree,
    write_events,
)


@pytest.fixture
def downloads(monkeypatch):
    """The names of the objects that are read."""
    names = []
    for method in ("read", "download"):
        real = getattr(Bucket, method)
        monkeypatch.setattr(Bucket, method, lambda *a, real=real: names.append(a[1]) or real(*a))
    return names


def test_hosts_share_a_store_and_a_new_machine_needs_only_its_url(
    tmp_path, store, run, cli, to_cold, new_machine, downloads, monkeypatch
):
    done, expected = [], []
    for host, days in [("one", 30), ("two", 20)]:
        new_machine()
        done.append(refund_session(tmp_path / host, "s_daily", days, hinted=False))
        expected.append(contents(tmp_path / host / "s_daily"))
        to_cold(tmp_path / host, store)

    new_machine()
    downloads.clear()
    matches = run("find", store.url, "user=amara", "customer_id=41822", *store.flags[2:])["matches"]
    assert [(m["id"], m["tier"], m["attribution"]["method"]) for m in matches] == [
        (d, "cold", "temporal") for d in done
    ]
    assert downloads and all(name.endswith(".parquet") for name in downloads)
    assert [m["id"] for m in run("find", tmp_path / "two", "tool=refund", *store.flags)["matches"]] == done

    config_path().parent.mkdir(parents=True)
    config_path().write_text(
        f'[cold]\nurl = "{store.url}"\n' + (f'endpoint = "{store.endpoint}"' * bool(store.endpoint))
    )
    assert [contents(Path(match["path"])) for match in matches] == expected
    status, _, err = cli("verify", f"{store.url}/s_da")
    assert status == 2 and "2 sessions" in err


def test_the_index_is_rebuilt_from_parquet_alone(root, store, run, to_cold, downloads):
    with recording(root, "s_a", 30, tick=timedelta(hours=5)) as session:
        refund(session, hinted=False)
        refund(session, "\ud800", user="bao")
    hot = run("find", root, "since=90d")["matches"]
    to_cold(root, store)
    index_path(root).unlink()
    downloads.clear()

    assert_same_when_cold(run("find", root, "since=90d")["matches"], hot)
    days = [name.split("/")[2] for name in downloads]
    assert sorted(downloads) == [name for name in store.names() if name.startswith("index/")]
    assert {f"day={match['ts'][:10]}" for match in hot} <= set(days) and len(days) > 2


def test_missing_index_files_are_reported_not_passed_over(root, folder_store, tmp_path, run, to_cold):
    with recording(root, "s_a", 30, tick=timedelta(hours=9)) as session:
        refund(session)
    to_cold(root, folder_store)
    max((tmp_path / "cold store").rglob("*.parquet")).unlink()
    index_path(root).unlink()
    for place in (root, folder_store.url):
        assert "missing" in run("find", place, "tool=refund", status=1)["unsearched"][0]["reason"]


def test_a_root_cannot_choose_where_a_request_goes(root, folder_store, cli, to_cold, new_machine, monkeypatch):
    refund_session(root, "s_a", 300)
    to_cold(root, folder_store)
    (root / "config.toml").write_text(f'[cold]\nurl = "{folder_store.url}"\n')
    new_machine()
    monkeypatch.chdir(root)
    with monkeypatch.context() as patch:
        patch.setattr(Bucket, "__init__", lambda *_, **__: pytest.fail("a store was contacted"))
        for words in (["verify", "s_a"], ["find", ".", "x"], ["prune", ".", "--older-than", "200d", "--yes"]):
            status, out, err = cli(*words)
            assert status != 0 and "a store that you have not named" in out + err
    monkeypatch.setenv("HANSARD_TUI_COLD", folder_store.url)
    assert cli("verify", "s_a")[0] == 0


@pytest.mark.parametrize("change", [{"slug": "../x"}, {"key": "../../x"}, {"days": ["../x"]}, {"version": 2}])
def test_a_stub_cannot_name_other_objects(root, folder_store, run, cli, to_cold, change):
    refund_session(root, "s_a", 300)
    to_cold(root, folder_store)
    stub, before = root / "s_a.hansard-cold.json", folder_store.names()
    stub.write_text(json.dumps(json.loads(stub.read_text()) | change))
    assert "not a readable cold stub" in cli("verify", root / "s_a")[2]
    assert run("prune", root, "--older-than", "200d", "--yes", status=1)["to_delete"] == []
    assert folder_store.names() == before


def test_a_store_that_was_moved_is_used_once_it_is_named(
    root, folder_store, tmp_path, cli, to_cold, new_machine, monkeypatch
):
    refund_session(root, "s_a", 300)
    to_cold(root, folder_store)
    monkeypatch.setenv("HANSARD_TUI_COLD", (tmp_path / "cold store").rename(tmp_path / "moved").as_uri())
    assert cli("verify", root / "s_a")[0] == 0


def test_settings_come_from_the_users_file_and_flags_win(root, folder_store, run):
    refund_session(root, "s_mid", 10)
    refund_session(root, "s_old", 100)
    config_path().parent.mkdir(parents=True)
    config_path().write_text(f'[tier]\nwarm_after = "3d"\ncold_after = "90d"\n[cold]\nurl = "{folder_store.url}"\n')
    assert [move["to"] for move in run("tier", root, "--cold-after", "5d")["moves"]] == ["cold", "cold"]
    assert [(move["to"], move["moved"]) for move in run("tier", root, "--yes")["moves"]] == [
        ("warm", True),
        ("cold", True),
    ]


@pytest.mark.parametrize(
    "text", ["[tier", "[tier]\nwarm_afer = '3d'", "version = 2", "[cold]\nurl = 'ftp://x'", "\udcff"]
)
def test_bad_settings_name_their_file(root, tmp_path, cli, text):
    (tmp_path / "my.toml").write_text(text, errors="surrogateescape")
    status, _, err = cli("tier", root, "--warm-after", "3d", "--config", tmp_path / "my.toml")
    assert status == 2 and "my.toml: " in err


@pytest.mark.parametrize(
    "url", ["cold", "memory:///", "s3://", "file://relative", "s3://k:secret@b", "az://c?sig=secret"]
)
def test_a_url_that_is_no_store_or_holds_a_secret_is_refused(url):
    with pytest.raises(HansardError) as refusal:
        Store(url)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("endpoint", ["http://127.0.0.1:1/a b", "http://key:secret@127.0.0.1:1"])
def test_a_malformed_endpoint_is_refused(cli, endpoint):
    status, _, err = cli("find", "s3://bucket", "x", "--endpoint", endpoint)
    assert status == 2 and "an endpoint is" in err and "secret" not in err


def test_without_the_extra_the_message_says_how_to_get_it(root, folder_store, to_cold, monkeypatch):
    refund_session(root, "s_a", 100)
    monkeypatch.setattr(bucket, "find_spec", lambda _: None)
    assert "hansard-tui[archive]" in to_cold(root, folder_store, status=1)["moves"][0]["error"]


def test_a_copy_that_reads_back_wrong_leaves_the_source(root, store, to_cold, monkeypatch):
    refund_session(root, "s_a", 100)
    before, real = tree(root / "s_a"), Bucket._blocks
    with monkeypatch.context() as patch:
        patch.setattr(Bucket, "_blocks", lambda self, name: real(self, name) if "index" in name else [b"other"])
        assert "did not read back" in to_cold(root, store, status=1)["moves"][0]["error"]
    assert tree(root / "s_a") == before
    to_cold(root, store)
    assert len([name for name in store.names() if name.startswith("sessions/")]) == 1


def test_an_unmounted_folder_is_an_outage(root, folder_store, tmp_path, run, ids, cli, to_cold):
    first = refund_session(root, "s_a", 300)
    to_cold(root, folder_store)
    second = refund_session(root, "s_b", 250)
    shutil.move(tmp_path / "cold store", tmp_path / "away")
    before = tree(root)

    to_cold(root, folder_store, status=2)
    run("prune", root, "--older-than", "280d", "--yes", status=2)
    assert tree(root) == before and not (tmp_path / "cold store").exists()
    assert "is it mounted?" in cli("verify", root / "s_a")[2]
    assert ids(root, "tool=refund") == [first, second]
    index_path(root).unlink()
    found = run("find", root, "tool=refund", status=1)
    assert ([match["id"] for match in found["matches"]], found["unsearched"][0]["name"]) == ([second], "s_a")

    shutil.move(tmp_path / "away", tmp_path / "cold store")
    to_cold(root, folder_store)
    assert ids(root, "tool=refund") == [first, second]


def test_with_the_server_down_warm_moves_go_on(root, run):
    refund_session(root, "s_mid", 10)
    refund_session(root, "s_old", 100)
    before = tree(root / "s_old")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        cold = ["--cold", "s3://bucket/x", "--endpoint", f"http://127.0.0.1:{deaf.getsockname()[1]}"]
        report = run("tier", root, "--warm-after", "3d", "--cold-after", "90d", *cold, "--yes", status=2)
    assert [move["moved"] for move in report["moves"]] == [True, False] and tree(root / "s_old") == before


@pytest.mark.external
def test_an_outage_at_any_request_loses_nothing(tmp_path, s3_store, cli, ids, run):
    refund_session(tmp_path / "template", "s_a", 100)
    expected = contents(tmp_path / "template/s_a")
    with Relay(s3_store.endpoint) as relay:
        for requests in range(100):
            root, s3_store.url = shutil.copytree(tmp_path / "template", tmp_path / str(requests)), s3_store.url + "x"
            words = ["tier", root, "--cold-after", "1d", "--cold", s3_store.url, "--endpoint", relay.url, "--yes"]
            relay.requests_left = requests
            status = cli(*words)[0]
            assert len(ids(root, "tool=refund")) == 1
            relay.requests_left = 1000
            assert status in (0, 2) and contents(root / "s_a") == expected
            run(*words)
            assert contents(root / "s_a") == expected and len(s3_store.names()) == 2
            if status == 0:
                break
    assert 4 <= requests < 99


@pytest.mark.external
@pytest.mark.parametrize("wrong", ["key", "bucket"])
def test_a_wrong_key_or_bucket_is_a_clear_error(root, s3_store, to_cold, monkeypatch, wrong):
    refund_session(root, "s_a", 100)
    before = tree(root)
    if wrong == "key":
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    else:
        s3_store.flags[1] = "s3://no-such-bucket"
    assert "cannot use s3://" in to_cold(root, s3_store, status=2)["moves"][0]["error"]
    assert tree(root) == before


@pytest.mark.external
@pytest.mark.parametrize("variable", ["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"])
def test_the_endpoint_may_come_from_the_environment(root, s3_store, run, monkeypatch, variable):
    refund_session(root, "s_a", 100)
    expected = contents(root / "s_a")
    monkeypatch.setenv(variable, s3_store.endpoint)
    run("tier", root, "--cold-after", "1d", "--cold", s3_store.url, "--yes")
    assert contents(root / "s_a") == expected and len(s3_store.names()) == 2


@pytest.mark.parametrize("variable", ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"])
@pytest.mark.parametrize("given_as", ["flag", "option"])
def test_the_users_endpoint_comes_before_the_environments(cli, monkeypatch, variable, given_as):
    asked = []

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path.split("/")[1])
            self.send_error(403)

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv(variable, f"{address}/environment")
        config_path().parent.mkdir(parents=True)
        options = f'options = {{ endpoint = "{address}/option" }}'
        config_path().write_text(f'[cold]\nurl = "s3://bucket"\n{options}')
        status = cli("find", "s3://bucket", "x", *["--endpoint", f"{address}/flag"] * (given_as == "flag"))[0]
        server.shutdown()
    assert (status, set(asked)) == (2, {given_as})


@pytest.mark.external
def test_an_archive_of_several_parts(root, s3_store, to_cold):
    refund_session(root, "s_a", 100)
    (root / "s_a/attachment").write_bytes(random.Random(1).randbytes(12_000_000))
    expected = contents(root / "s_a")
    to_cold(root, s3_store)
    assert contents(root / "s_a") == expected


@pytest.mark.parametrize("known_by", ["settings", "use"])
def test_another_prefix_of_a_bucket_keeps_its_endpoint(known_by):
    private = Store("s3://logs/agents", "http://127.0.0.1:1", {"region": "here"})
    settings = Settings(cold=private if known_by == "settings" else None)
    if known_by == "use":
        remember(private)
    for url in ("s3://logs", "s3://logs/agents/s_a", "s3://logs/other"):
        assert settings.store_at(url) == Store(url, private.endpoint, private.options)
    assert settings.store_at("s3://logs-2/agents").endpoint is None


def test_find_takes_a_warm_file_or_a_stub(root, folder_store, run, ids, to_cold):
    done = refund_session(root, "s_a", 100)
    refund_session(root, "s_b", 100)
    run("tier", root, "--warm-after", "1d", "--yes")
    assert ids(root / "s_a.hansard.tar.zst", "tool=refund") == [done]
    to_cold(root, folder_store)
    assert ids(root / "s_a.hansard-cold.json", "tool=refund") == [done]


def test_a_stub_at_its_limit_opens_and_a_larger_one_is_refused(root, folder_store, cli, to_cold):
    refund_session(root, "s_a", 100)
    to_cold(root, folder_store)
    path = root / "s_a.hansard-cold.json"
    path.write_bytes(path.read_bytes().ljust(MAX_STUB_BYTES))
    assert cli("verify", root / "s_a")[0] == 0
    path.write_bytes(path.read_bytes() + b" ")
    status, _, err = cli("verify", root / "s_a")
    assert status == 2
    assert "over the limit of 1 MB" in err


def test_a_session_whose_stub_would_be_too_large_stays(root, folder_store, to_cold):
    write_events(root / "s_a", [action()], 100, sid="s" * MAX_STUB_BYTES)
    before = tree(root)
    assert "over the limit of 1 MB" in to_cold(root, folder_store, status=1)["moves"][0]["error"]
    assert (tree(root), folder_store.names()) == (before, [])


def test_an_index_file_past_its_limit_is_neither_written_nor_read(
    root, folder_store, tmp_path, run, ids, to_cold, monkeypatch
):
    write_events(
        root / "s_a",
        [action(ts="2025-01-01T00:00:00Z"), {"type": "writer.end", "ts": "2025-01-01T00:00:01Z"}],
        ended=False,
    )
    before = tree(root)
    with monkeypatch.context() as patch:
        patch.setattr(parquet, "MAX_TABLE_BYTES", 100)
        assert "it holds over" in to_cold(root, folder_store, status=1)["moves"][0]["error"]
        assert (tree(root / "s_a")["w_1.jsonl"], folder_store.names()) == (before["s_a/w_1.jsonl"], [])
    to_cold(root, folder_store)
    size = pq.read_metadata(next(tmp_path.rglob("*.parquet"))).row_group(0).total_byte_size
    monkeypatch.setattr(parquet, "MAX_TABLE_BYTES", size - 1)
    assert "it holds over" in run("find", folder_store.url, "lookup", status=1)["unsearched"][0]["reason"]
    monkeypatch.setattr(parquet, "MAX_TABLE_BYTES", size)
    assert ids(folder_store.url, "lookup") == ["a_1"]


@pytest.mark.parametrize(("name", "store"), [("s_a", "s_a/cold"), ("sessions", ""), ("index", "")])
def test_a_store_whose_files_would_lie_in_a_session_is_refused(root, cli, name, store):
    refund_session(root, name, 100)
    status, _, err = cli("tier", root, "--cold-after", "1d", "--cold", (root / store).as_uri(), "--yes")
    assert (status, f"inside the session {name}" in err) == (2, True)
