"""A Claude Code session: `<id>.jsonl`, and the subagents under `<id>/subagents/`."""

from contextlib import suppress
from pathlib import Path

from hansard_tui.conversation.agent import MAIN
from hansard_tui.log.events import Record
from hansard_tui.sources.base import LogFile, first_records
from hansard_tui.sources.claude.reader import ClaudeReader, ToolCalls
from hansard_tui.sources.transcript import TranscriptLog
from hansard_tui.wire.content import string

# Bookkeeping that can open a transcript, each with a field that only Claude Code gives it.
_OPENERS = {"summary": "leafUuid", "file-history-snapshot": "snapshot", "queue-operation": "operation"}


class ClaudeLog(TranscriptLog):
    format = "claude-code"
    title = "Claude Code transcripts"

    @classmethod
    def recognise(cls, record: Record, path: Path) -> LogFile | None:
        kind, sid, agent = (string(record.get(name)) for name in ("type", "sessionId", "agentId"))
        if kind and "uuid" in record and ("parentUuid" in record or "sessionId" in record):
            if agent and record.get("isSidechain") is True:
                return LogFile(path, cls, f"agent-{agent}", sid)
            return LogFile(path, cls, sid or path.stem)
        if kind and (_OPENERS.get(kind) in record or "sessionId" in record):
            return LogFile(path, cls, sid or path.stem, certain=False)
        return None

    @classmethod
    def hidden_files(cls, path: Path) -> list[Path]:
        with suppress(OSError, ValueError):
            return sorted(filter(Path.is_file, (path.with_suffix("") / "subagents").rglob("agent-*.jsonl")))
        return []

    def start(self) -> ClaudeReader:
        self._calls = ToolCalls()
        self._strangers: set[Path] = set()  # other sessions' subagents
        return ClaudeReader(self.path, self, self._calls, MAIN)

    def new_subagents(self) -> list[ClaudeReader]:
        paths = self.hidden_files(self.path)
        if self._calls.delegating:
            # Some versions put subagents among the sessions, and name the parent only inside.
            paths += filter(self._is_ours, sorted(self.path.parent.glob("agent-*.jsonl")))
        new = (path for path in paths if path not in self.readers)
        return [ClaudeReader(path, self, self._calls, "sub-" + path.stem.removeprefix("agent-")) for path in new]

    def _is_ours(self, path: Path) -> bool:
        if path in self._strangers or path in self.readers or not path.is_file():
            return False
        with suppress(OSError):
            for record in first_records(path):
                file = self.recognise(record, path)
                if file and file.certain:
                    if file.parent != self.sid:
                        self._strangers.add(path)
                    return file.parent == self.sid
        return False
