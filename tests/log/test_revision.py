from hashlib import sha256

import pytest

from hansard_tui.errors import ObjectError
from hansard_tui.log.objects import ref_of
from hansard_tui.log.revision import Revision, canonical, load_revision, revision_refs


def rev(*parts):
    return Revision(*parts).objects()[0]


def test_the_hash_is_as_documented():
    parts = [sha256(part).hexdigest() for part in (rb'"Caf\u00e9\n"', b'{"a":0.5,"b":1}', b"[]")]
    manifest = '{{"prompt":"sha256:{}","settings":"sha256:{}","tools":"sha256:{}"}}'.format(*parts)
    assert rev("Café\r\n", {"b": 1, "a": 0.5}, []) == "sha256:" + sha256(manifest.encode()).hexdigest()


def test_nothing_but_key_order_and_crlf_is_normalised():
    prompts = [rev(prompt) for prompt in (None, "", "a", "a ", "a\n", "a\r", "é", "e\u0301")]
    others = [rev("a", {"t": 1}), rev("a", {"t": 1.0}), rev("a", {}, [1, 2]), rev("a", {}, [2, 1])]
    assert len(set(prompts + others)) == 12


@pytest.mark.parametrize("revision", [Revision(), Revision("\ud800 hi", {"seed": 10**30}, [{"name": "refund"}])])
def test_a_revision_comes_back(revision):
    ref, objects = revision.objects()
    assert load_revision(ref, objects.__getitem__) == revision
    assert set(revision_refs(ref, objects.__getitem__)) == set(objects)
    assert list(objects)[-1] == ref


@pytest.mark.parametrize(
    "manifest",
    [b"\xff", b"[]", b'{"prompt": "../x"}', canonical(dict.fromkeys(("prompt", "settings", "tools"), ref_of(b"7")))],
)
def test_another_object_is_no_revision(manifest):
    with pytest.raises(ObjectError, match="is not a revision"):
        load_revision(ref_of(manifest), {ref_of(manifest): manifest, ref_of(b"7"): b"7"}.__getitem__)
