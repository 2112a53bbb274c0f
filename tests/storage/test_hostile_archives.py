"""Archives, stubs and index files that we did not write: a clear error or the right bytes, and no file outside."""

import hashlib
import io
import json
import os
import random
import shutil
import tarfile
from contextlib import suppress

import pytest
import zstandard

from hansard_tui.attribution.rules import cause_of
from hansard_tui.errors import HansardError
from hansard_tui.search.indexed import RowLog
from hansard_tui.sessions.session import Session
from hansard_tui.storage import pack
from hansard_tui.storage.bucket import Bucket
from hansard_tui.storage.disk import files_under
from hansard_tui.storage.parquet import fetch_rows
from hansard_tui.storage.settings import Store
from hansard_tui.storage.stub import read_stub
from tests.storage.roots import refund_session, tree

ROUNDS = 150 * int(os.environ.get("HANSARD_FUZZ", 1))
ODD_VALUES = [
    None,
    -1,
    10**30,
    1.5,
    "",
    "..",
    "/",
    "\0",
    "a/" * 600,
    "\ud800",
    [],
    {},
    [[]],
    "0001-01-01T00:00:00+23:00",
]


def forge(path, members, **changes):
    """An archive whose manifest honestly lists `members`, each a name or a (name, header fields) pair."""
    members = [(member, {}) if isinstance(member, str) else member for member in members]
    files = [{"path": name, "size": 1, "sha256": hashlib.sha256(b"x").hexdigest()} for name, _ in members]
    manifest = {
        "version": 1,
        "name": "s_a",
        "sid": "s_a",
        "last": "2020-01-01T00:00:00Z",
        "sound": True,
        "files": files,
    }
    listing = json.dumps(manifest | changes).encode()
    with (
        zstandard.open(path, "wb") as stream,
        tarfile.open(fileobj=stream, mode="w|", format=tarfile.GNU_FORMAT) as tar,
    ):
        for name, fields, data in [(pack.MANIFEST_NAME, {}, listing), *((f"s_a/{n}", f, b"x") for n, f in members)]:
            info = tarfile.TarInfo(name)
            for field, value in ({"size": len(data)} | fields).items():
                setattr(info, field, value)
            tar.addfile(info, io.BytesIO(data))
    return path


def unpacked(archive, folder):
    """The files, or None if it was refused."""
    try:
        pack.unpack(archive, folder / "in/session", folder / "in/revisions")
    except HansardError:
        return None
    finally:
        assert all(name.startswith(("in/session/", "in/revisions/")) for name in files_under(folder))
        assert not any(path.is_symlink() for path in files_under(folder).values())
    return tree(folder)


def mutated(data, dice):
    data = bytearray(data)
    for _ in range(dice.choice([1, 1, 3, 20])):
        at = dice.randrange(len(data) + 1)
        piece = dice.choice([dice.randbytes(1), dice.randbytes(8), b"\xff" * 8, b"", data[at : at + 512]])
        data[at : at + dice.choice([len(piece), len(piece), 0, 512, len(data)])] = piece
    return bytes(data)


@pytest.mark.parametrize(
    ("members", "changes", "reason"),
    [
        (["../../../escaped"], {}, "lead out"),
        (["/escaped"], {}, "lead out"),
        (["..\\escaped"], {}, "lead out"),
        (["a"], {"name": ".."}, "lead out"),
        ([("a", {"type": tarfile.SYMTYPE, "linkname": ".."})], {}, "plain file"),
        ([("a", {"type": tarfile.LNKTYPE, "linkname": "../x"})], {}, "plain file"),
        ([("a", {"type": tarfile.FIFOTYPE})], {}, "plain file"),
        ([("a", {"name": "../escaped"})], {}, "plain file"),
        (["a", "a"], {}, "File exists"),
        (["a", "a/b"], {}, "File exists"),
        (["n/" * 510 + "n"], {}, "over 1024 bytes"),
        (["a"], {"files": [{"path": "a", "size": 1, "sha256": "0"}]}, "listed hash"),
        (["a"], {"files": [{"path": "a", "size": 64 * 1024**3 + 1, "sha256": ""}]}, "over 64 GB"),
        (["a"], {"last": "0001-01-01T00:00:00+23:00"}, "out of range"),
        (["a"], {"last": "9999-12-31T23:00:00-23:00"}, "out of range"),
        (["a"], {"version": 2, "files": "changed"}, "format version 2"),
    ],
)
def test_refused(root, cli, members, changes, reason, tmp_path):
    archive = forge(root / "s_a.hansard.tar.zst", members, **changes)
    assert unpacked(archive, tmp_path / "out") is None
    status, _, err = cli("verify", root / "s_a")
    assert status == 2 and reason in err


def test_the_forger_can_make_a_good_archive(tmp_path):
    name = "n/" * 509 + "nn"
    assert unpacked(forge(tmp_path / "a", [name]), tmp_path / "out") == {f"in/session/{name}": b"x"}


def test_a_huge_list_of_files_is_refused_unread(tmp_path):
    info = tarfile.TarInfo(pack.MANIFEST_NAME)
    info.size = pack.MAX_MANIFEST_BYTES + 1
    (tmp_path / "a").write_bytes(zstandard.compress(info.tobuf(tarfile.GNU_FORMAT)))
    with pytest.raises(HansardError, match="list of files is over"):
        pack.check(tmp_path / "a")


def test_fuzzed_archives(root, run, tmp_path):
    refund_session(root, "s_a", 10)
    run("tier", root, "--warm-after", "1d", "--yes")
    packed = next(root.glob("*.zst"))
    good, dice, refused = unpacked(packed, tmp_path / "good"), random.Random(1), 0
    compressed = packed.read_bytes()
    tar = zstandard.ZstdDecompressor().stream_reader(compressed).read()
    for number in range(ROUNDS):
        packed.write_bytes(zstandard.compress(mutated(tar, dice)) if number % 3 else mutated(compressed, dice))
        files = unpacked(packed, tmp_path / "out")
        shutil.rmtree(tmp_path / "out")
        assert files in (None, good)
        refused += files is None
    assert refused > ROUNDS / 2


def test_fuzzed_manifests_and_stubs(root, folder_store, cli, to_cold):
    refund_session(root, "s_cold", 300)
    to_cold(root, folder_store)
    stub, dice = root / "s_cold.hansard-cold.json", random.Random(2)
    fields = json.loads(stub.read_text())
    for _ in range(ROUNDS // 5):
        field = dice.choice(["version", "name", "sid", "last", "sound", "files", "revisions"])
        forge(root / "s_a.hansard.tar.zst", ["w_1.jsonl"], **{field: dice.choice(ODD_VALUES)})
        stub.write_text(json.dumps(fields | {dice.choice(list(fields)): dice.choice(ODD_VALUES)}))
        for words in (
            ["find", root, "x"],
            ["prune", root, "--older-than", "200d"],
            ["tier", root, "--warm-after", "1d"],
        ):
            assert cli(*words, *dice.choice([[], ["--json"]]))[0] in (0, 1)


def test_fuzzed_index_files(root, folder_store, tmp_path, to_cold):
    refund_session(root, "s_a", 10)
    to_cold(root, folder_store)
    copy, bucket = read_stub(root / "s_a.hansard-cold.json"), Bucket(Store(folder_store.url))
    table, dice, read = next((tmp_path / "cold store").rglob("*.parquet")), random.Random(3), 0
    good = table.read_bytes()
    for _ in range(ROUNDS):
        table.write_bytes(mutated(good, dice))
        with suppress(HansardError):
            rows = fetch_rows(copy, bucket).rows
            view = Session(RowLog(rows)).read_all().view()
            assert all(cause_of(view, event) for event in view.attributed())
            read += 1
    assert read < ROUNDS / 2
