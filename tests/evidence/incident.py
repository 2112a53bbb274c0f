"""A copy of the example incident that a test may damage."""

import shutil

from hansard_tui.log.folder import FolderLog
from hansard_tui.sessions.session import Session
from tests.conftest import INCIDENT

EXAMPLES = INCIDENT.parents[1]


def copy_incident(folder):
    return shutil.copytree(EXAMPLES / "incident", folder / "root") / "s_refunds"


def read(path):
    return Session(FolderLog(path)).read_all()


def segment(session_dir, number=1):
    """The agent's is the first; then amara's, bao's and chidi's."""
    (path,) = session_dir.glob(f"w_0{number}*.jsonl")
    return path


def rewrite(path, change):
    path.write_bytes(b"".join(change(path.read_bytes().splitlines(keepends=True))))
