"""Hands a text to the user's editor."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from textual.app import App, SuspendNotSupported

from hansard_tui.errors import HansardError
from hansard_tui.rerun.edits import read_text


def edit(app: App[Any], text: str, file_name: str) -> str:
    """The file is private, and is gone afterwards. A text that was not touched comes back exactly."""
    editor = os.environ.get("EDITOR") or os.environ.get("VISUAL") or "vi"
    with tempfile.TemporaryDirectory(prefix="hansard-tui-") as folder:
        path = Path(folder) / file_name
        path.write_text(text, encoding="utf-8", errors="backslashreplace")
        before = read_text(path)
        try:
            with app.suspend():  # it does not resume if an exception passes through it
                failure = _run(editor, path)
        except SuspendNotSupported:
            failure = "cannot be started from this terminal"
        if failure:
            raise HansardError(f"$EDITOR ({editor}) {failure}; nothing was changed")
        after = read_text(path)
    if not before.endswith("\n"):
        after = after.removesuffix("\n")  # editors add one
    return text if after == before else after


def _run(editor: str, path: Path) -> str | None:
    try:
        status = subprocess.run([*shlex.split(editor), path], check=False).returncode
    except (OSError, ValueError) as error:
        return f"could not be run: {error}"
    return f"ended with status {status}" if status else None
