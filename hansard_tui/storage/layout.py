"""Where the parts of a session lie in a root. Every command imports this, so it stays small."""

import os
from pathlib import Path

WARM_SUFFIX = ".hansard.tar.zst"
COLD_SUFFIX = ".hansard-cold.json"


class SessionPaths:
    """The three places of one name. More than one is in use after a late segment, or after a move was cut short."""

    def __init__(self, root: Path, name: str) -> None:
        self.root, self.name = root, name
        self.hot = root / name
        self.warm = root / (name + WARM_SUFFIX)
        self.stub = root / (name + COLD_SUFFIX)

    @classmethod
    def of(cls, path: Path) -> "SessionPaths":
        """From `ROOT/SID`, a warm file or a stub."""
        if path.name in ("", ".."):
            path = path.resolve()
        return cls(path.parent, session_name(path.name))

    @property
    def tier(self) -> str:
        """The lowest tier that holds any of it."""
        # Unlike Path.is_file, this does not raise when the suffix makes a name too long.
        is_file = os.path.isfile
        if is_file(self.stub):
            return "cold"
        return "warm" if is_file(self.warm) else "hot"


def session_name(file_name: str) -> str:
    """The session that a warm file or a stub belongs to. Any other name is returned as it is."""
    for suffix in (WARM_SUFFIX, COLD_SUFFIX):
        if file_name.endswith(suffix) and file_name.removesuffix(suffix).strip("."):
            return file_name.removesuffix(suffix)
    return file_name
