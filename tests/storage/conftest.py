import ctypes
import json
import os
import subprocess
import sys
from secrets import token_hex

import pytest

from hansard_tui.storage.bucket import Bucket
from hansard_tui.storage.settings import Store


@pytest.fixture(autouse=True)
def no_real_cloud(monkeypatch):
    """With keys of its own and an endpoint, obstore looks for neither."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "HANSARD_TUI_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummysecret")


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


class ColdStore:
    def __init__(self, url, endpoint=None):
        self.url, self.endpoint = url, endpoint
        self.flags = ["--cold", url, *(["--endpoint", endpoint] if endpoint else [])]

    def names(self):
        bucket = Bucket(Store(self.url, self.endpoint), create=True)
        return [name for name, _ in bucket.objects("")]


@pytest.fixture
def folder_store(tmp_path):
    return ColdStore((tmp_path / "cold store").as_uri())


@pytest.fixture
def s3_store():
    assert "HANSARD_TEST_S3" in os.environ, "no S3 server; .ci/seaweedfs.sh starts one"
    return ColdStore(f"s3://hansard-test/{token_hex(8)}", os.environ["HANSARD_TEST_S3"])


@pytest.fixture(params=["folder_store", pytest.param("s3_store", marks=pytest.mark.external)])
def store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def run(cli):
    """A command's JSON, once it has exited with `status`."""

    def run(*words, status=0):
        actual, out, err = cli(*words, "--json")
        assert actual == status, out + err
        return json.loads(out)

    return run


@pytest.fixture
def ids(run):
    return lambda *words: [match["id"] for match in run("find", *words)["matches"]]


@pytest.fixture
def to_cold(run):
    return lambda root, store, status=0: run("tier", root, "--cold-after", "1d", *store.flags, "--yes", status=status)


@pytest.fixture
def new_machine(monkeypatch, tmp_path_factory):
    """Switches to a user who has no index, no settings, and has named no store."""

    def switch():
        folder = tmp_path_factory.mktemp("other-home")
        for name in ("CONFIG", "DATA", "CACHE"):
            monkeypatch.setenv(f"XDG_{name}_HOME", str(folder / name.lower()))

    return switch


@pytest.fixture
def unprivileged():
    """Runs a command in a process to which file modes apply even if the tests run as root. Gives status and stdout."""

    def run(*words, before=lambda: None):
        def prepare():
            for capability in (1, 2) if os.geteuid() == 0 else ():  # CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH
                assert ctypes.CDLL(None).prctl(24, capability, 0, 0, 0) == 0  # PR_CAPBSET_DROP
            before()

        program = [sys.executable, "-B", "-m", "hansard_tui", *words]
        done = subprocess.run(program, capture_output=True, text=True, preexec_fn=prepare)
        assert "Traceback" not in done.stderr
        return done.returncode, done.stdout

    return run
