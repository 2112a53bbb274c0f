"""A Claude Code session: `<id>.jsonl`, and the subagents under `<id>/subagents/`."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from hansard_tui.errors import HansardError
from hansard_tui.sources.claude.reader import ClaudeReader, Session
from hansard_tui.sources.detect import CLAUDE, EMPTY, identify
from hansard_tui.sources.listing import claude_subagents
from hansard_tui.sources.transcript import MAIN, TranscriptLog


class ClaudeLog(TranscriptLog):
    format = CLAUDE
    shared: Session

    def start(self) -> ClaudeReader:
        self.shared = Session(self.sid, self.revisions, self.skipped)
        return ClaudeReader(self.path, self.shared, MAIN)

    def subagent_reader(self, path: Path) -> ClaudeReader:
        return ClaudeReader(path, self.shared, "sub-" + path.stem.removeprefix("agent-"))

    def subagent_files(self) -> Iterator[Path]:
        yield from claude_subagents(self.path.with_suffix(""))
        if self.shared.delegated:
            yield from self._subagents_beside()

    def _subagents_beside(self) -> Iterator[Path]:
        """Some versions put `agent-*.jsonl` among the sessions, and name the parent only inside."""
        with suppress(OSError), os.scandir(self.path.parent) as entries:
            agents = [entry for entry in entries if entry.name.startswith("agent-") and entry.name.endswith(".jsonl")]
            for entry in sorted(agents, key=lambda entry: entry.name):
                with suppress(HansardError):
                    if entry.is_file() and _parent_of(entry.path, entry.inode()) == self.sid:
                        yield self.path.with_name(entry.name)


@lru_cache(maxsize=20_000)
def _parent_of(path: str, _inode: int) -> str | None:
    head = identify(Path(path))
    if head.format == EMPTY:
        raise HansardError(f"{path} holds no record yet")  # and so is not remembered
    return head.parent
