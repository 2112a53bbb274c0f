"""Whether a tool failed. Its output has no flag for that, so this reads the output and Codex's own reports."""

import re
from typing import Any

from hansard_tui.conversation.agent import RETURNED
from hansard_tui.conversation.values import dig, text_of
from hansard_tui.log.events import Record
from hansard_tui.wire.content import decoded, mapping

# Codex's own records of how a tool ended: as events, and in paginated files as items.
REPORTS = {"exec_command_end", "patch_apply_end", "mcp_tool_call_end", "dynamic_tool_call_response"}
REPORTS |= {"CommandExecution", "FileChange", "McpToolCall", "DynamicToolCall"}
_SCRIPT_TOOLS = ("exec", "wait")  # of code mode, in which one script calls many tools
# Only before `Output:`, so that what a command printed cannot pass for its exit code.
_EXIT_CODE = re.compile(r"(?:(?!Output:)[^\n]*\n){0,6}?(?:Exit code:|Process exited with code) (-?\d+)")
_REFUSALS = (
    "aborted",
    "apply_patch verification failed",
    "exec command rejected",
    "exec_command failed",
    "execution error",
    "failed in sandbox",
    "failed to parse function arguments",
    "patch rejected",
    "rejected by user",
    "Script failed",
    "Script terminated",
    "This action was rejected",
    "unsupported call",
    "write_stdin failed",
)
_ANSWER_IN_JSON = {"spawn_agent", "wait_agent", "close_agent", "send_input", "resume_agent"}


class Outcomes:
    """Of the calls of one rollout, by their ids."""

    def __init__(self) -> None:
        self.script: str | None = None  # the script that is running
        self._running: dict[str, str | None] = {}  # and what has been reported of each
        self._unconfirmed: set[str] = set()  # their output did not say how they ended

    def called(self, call: str, tool: str) -> None:
        self._running[call] = None
        if tool in _SCRIPT_TOOLS:
            self.script = call

    def reported(self, call: str, report: Record) -> bool:
        """True if this is the failure of a command that ran on after its output was given."""
        status = _from_report(report)
        if status is None or report.get("source") == "user_shell":
            return False
        if call in self._unconfirmed:
            self._unconfirmed.remove(call)
            return status == "error"
        owner = call if call in self._running else self.script
        if owner and self._running.get(owner) != "error":
            self._running[owner] = status
        return False

    def returned(self, call: str, tool: str | None, output: Any) -> str:
        text = output if isinstance(output, str) else text_of(output)
        status, reported = _from_output(tool, text), self._running.pop(call, None)
        if call == self.script:
            self.script = None
            if reported == "ok" and not text.startswith("Script completed"):
                reported = None  # one command that went well does not show that the script has ended
        if reported and status != "error":
            return reported
        if status == RETURNED:
            self._unconfirmed.add(call)
        return status


def _from_report(report: Record) -> str | None:
    answer = mapping(report.get("result"))
    code = report.get("exit_code")
    status = report.get("status")
    failed = "Err" in answer or answer.get("isError") or dig(answer, "Ok", "isError") or report.get("success") is False
    if failed or status in ("failed", "declined") or (type(code) is int and code):
        return "error"
    return "ok" if code == 0 or status == "completed" or "Ok" in answer or report.get("success") else None


def _from_output(tool: str | None, text: str) -> str:
    if text.startswith("{"):
        code = dig(decoded(text), "metadata", "exit_code")
        if type(code) is not int:
            return RETURNED
        return "error" if code else "ok"
    if header := _EXIT_CODE.match(text, 0, 1000):
        return "ok" if header[1] == "0" else "error"
    if text.startswith(_REFUSALS) or (tool in _ANSWER_IN_JSON and text):
        return "error"
    return RETURNED
