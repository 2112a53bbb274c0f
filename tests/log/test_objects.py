import os
import random

import pytest
import zstandard

from hansard_tui.errors import ObjectError
from hansard_tui.log import objects
from hansard_tui.log.objects import ObjectReader, object_path, object_refs, pack, ref_of
from tests.conftest import ROUNDS

FIRST = random.Random(1).randbytes(300)
SECOND, THIRD = FIRST + b" and more", FIRST + b" and more again"


@pytest.fixture
def store(tmp_path):
    folder = tmp_path / "s/objects"
    folder.mkdir(parents=True)
    for data, base in ((FIRST, None), (SECOND, FIRST), (THIRD, SECOND)):
        put(folder, data, base)
    return folder


def put(store, data, base=None):
    object_path(store, ref_of(data)).write_bytes(pack(data, base and (ref_of(base), base)))


def get(store, data):
    return ObjectReader(store.parent).get(ref_of(data))


def test_whole_objects_deltas_and_revisions_come_back(store, tmp_path, monkeypatch):
    (tmp_path / "revisions").mkdir()
    put(tmp_path / "revisions", b"prompt")
    put(store, b"")
    monkeypatch.chdir(store.parent)
    reader = ObjectReader(".")
    assert [reader.get(ref_of(data)) for data in (THIRD, FIRST, SECOND, b"prompt", b"")] == [
        THIRD,
        FIRST,
        SECOND,
        b"prompt",
        b"",
    ]
    assert object_path(store, ref_of(THIRD)).stat().st_size < 100


def test_a_delta_of_format_1_opens(store):
    base = b"The quick brown fox jumps over the lazy dog."
    delta = bytes.fromhex("502a4d1820000000" + ref_of(base)[7:] + "28b52ffd2033750000382054776963652e01003d530101")
    put(store, base)
    object_path(store, ref_of(base + b" Twice.")).write_bytes(delta)
    assert get(store, base + b" Twice.") == base + b" Twice."


@pytest.mark.parametrize(
    "ref", ["../../x", "sha256:../" + "a" * 61, "sha256:" + "A" * 64, ref_of(b"") + "\n", "", None, 7]
)
def test_only_a_hash_is_a_reference(store, ref):
    with pytest.raises(ObjectError, match="not an object reference"):
        ObjectReader(store.parent).get(ref)


def test_the_error_names_the_file_at_fault(store):
    object_path(store, ref_of(SECOND)).write_bytes(pack(SECOND + b"x"))
    with pytest.raises(
        ObjectError, match=f"{ref_of(THIRD)} is stored as a delta on {ref_of(SECOND)}, which was altered"
    ):
        get(store, THIRD)
    object_path(store, ref_of(SECOND)).unlink()
    with pytest.raises(ObjectError, match=f"{ref_of(SECOND)}, which is missing"):
        get(store, THIRD)
    assert get(store, FIRST) == FIRST


def test_an_object_read_before_is_checked_again(store):
    reader = ObjectReader(store.parent)
    reader.get(ref_of(FIRST))
    object_path(store, ref_of(FIRST)).write_bytes(pack(b"other"))
    with pytest.raises(ObjectError, match="was altered"):
        reader.get(ref_of(FIRST))


def test_a_loop_of_deltas_is_refused(store):
    put(store, FIRST, THIRD)
    with pytest.raises(ObjectError, match="loops"):
        get(store, THIRD)


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.symlink_to(path.with_name("moved"))])
def test_only_a_regular_file_is_read(store, make):
    path = object_path(store, ref_of(FIRST))
    path.rename(path.with_name("moved"))
    make(path)
    with pytest.raises(ObjectError, match="a link, a special file"):
        get(store, FIRST)


def test_a_store_that_is_a_link_is_not_followed(store, tmp_path):
    store.symlink_to(store.rename(tmp_path / "elsewhere"))
    with pytest.raises(ObjectError, match="a link"):
        get(store, FIRST)


@pytest.mark.parametrize("declared", [True, False])
def test_a_frame_that_is_too_large_or_hides_its_size_is_not_unpacked(store, monkeypatch, declared):
    monkeypatch.setattr(objects, "MAX_OBJECT_BYTES", 2**20)
    data = bytes(2**21)
    object_path(store, ref_of(data)).write_bytes(zstandard.ZstdCompressor(write_content_size=declared).compress(data))
    with pytest.raises(ObjectError, match="at most 1 MB"):
        get(store, data)


def test_a_skippable_frame_that_claims_gigabytes_is_not_unpacked(store):
    object_path(store, ref_of(FIRST)).write_bytes(bytes.fromhex("502a4d18ffffff7f") + FIRST)
    with pytest.raises(ObjectError, match="no zstd frame"):
        get(store, FIRST)


def test_a_mutated_file_gives_the_right_bytes_or_an_error(store):
    chance, refused = random.Random(2), 0
    originals = {path: path.read_bytes() for path in sorted(store.iterdir())}
    rounds = 500 * ROUNDS
    for _ in range(rounds):
        path, original = chance.choice(list(originals.items()))
        start = chance.randrange(min(len(original), 70))
        path.write_bytes(
            original[:start] + chance.randbytes(chance.randrange(4)) + original[start + chance.choice([0, 1, 2, 999]) :]
        )
        try:
            assert get(store, THIRD) == THIRD
        except ObjectError:
            refused += 1
        path.write_bytes(original)
    assert refused > rounds * 0.8


@pytest.mark.parametrize(
    ("record", "refs"),
    [
        ({"type": "model.request", "rev": "a", "body": "b", "inputs": {"x": "c", "y": 1}}, ["a", "b", "c"]),
        ({"type": "model.request", "rev": None, "body": [], "inputs": ["x"]}, []),
        ({"type": "model.response", "body": "a"}, ["a"]),
        ({"type": "agent.action_result", "output_ref": "a", "output": "b"}, ["a"]),
        ({"type": "note", "body": "a"}, []),
        ({"type": []}, []),
    ],
)
def test_the_references_of_a_record(record, refs):
    assert list(object_refs(record)) == refs
