"""Where an alert can go: a command, or a webhook. Each is named by the user, never by a log."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from typing import Protocol

import httpx2

from hansard_tui.errors import HansardError
from hansard_tui.log.decode import dumps
from hansard_tui.log.events import Record
from hansard_tui.present.alerts import chat_json, summary_json
from hansard_tui.rerun.endpoint import checked_url
from hansard_tui.rerun.sender import retry_after
from hansard_tui.text.hosts import is_loopback
from hansard_tui.version import __version__

TIMEOUT_S = 30.0
_SHELL_SIGNS = frozenset(["|", ">", ">>", "<", "&&", "||", ";"])


class NotDelivered(Exception):
    def __init__(self, reason: str, retry_after_s: float | None = None) -> None:
        super().__init__(reason)
        self.retry_after_s = retry_after_s


class Receiver(Protocol):
    name: str  # its alerts wait in the journal under this

    def deliver(self, alerts: list[Record]) -> None:
        """Several go as one summary. Raises `NotDelivered`."""


class Command:
    """Run without a shell. An alert reaches it only as JSON on its standard input."""

    name = "exec"

    def __init__(self, command: str) -> None:
        try:
            self._words = shlex.split(command)
        except ValueError:
            raise HansardError("--exec: a quote is not closed") from None
        if not self._words or not shutil.which(self._words[0]):
            raise HansardError(f"--exec: there is no program {''.join(self._words[:1])!r}")
        if _SHELL_SIGNS.intersection(self._words):
            raise HansardError("--exec runs no shell; for a pipe or a redirection, write it as sh -c '...'")

    def deliver(self, alerts: list[Record]) -> None:
        message = alerts[0] if len(alerts) == 1 else summary_json(alerts)
        try:
            # In a session of its own, so that Ctrl-C lets it finish. Our stdout is for alerts alone.
            process = subprocess.Popen(
                self._words, stdin=subprocess.PIPE, stdout=sys.__stderr__, start_new_session=True
            )
        except OSError as error:
            raise NotDelivered(f"it cannot be run: {error.strerror}") from None
        with process:
            try:
                process.communicate(dumps(message) + b"\n", TIMEOUT_S)
            except subprocess.TimeoutExpired:
                _end_with_children(process)
                raise NotDelivered(f"it did not finish within {TIMEOUT_S:g} s") from None
        if process.returncode:
            raise NotDelivered(f"it ended with status {process.returncode}")


def _end_with_children(process: "subprocess.Popen[bytes]") -> None:
    if hasattr(os, "killpg"):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()


class Webhook:
    """Its URL is its password, so no message holds it. A redirection is a failure, and is not followed."""

    name = "webhook"

    def __init__(self, url: str) -> None:
        try:
            host = checked_url(url).hostname or ""
        except HansardError:
            raise HansardError("a webhook is an http or https URL, with no user name or password") from None
        self._url = url
        try:
            # Naming a transport turns proxies off: a call to this machine must not leave it.
            self._client = httpx2.Client(transport=httpx2.HTTPTransport() if is_loopback(host) else None)
        except (ValueError, ImportError, httpx2.InvalidURL) as error:
            raise HansardError(f"the proxy settings cannot be used: {error}") from None

    def deliver(self, alerts: list[Record]) -> None:
        headers = {"content-type": "application/json", "user-agent": f"hansard-tui/{__version__}"}
        body = dumps(chat_json(alerts))
        try:
            with self._client.stream("POST", self._url, content=body, headers=headers, timeout=TIMEOUT_S) as reply:
                if not reply.is_success:
                    raise NotDelivered(f"it answered {reply.status_code}", retry_after(reply.headers))
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise NotDelivered(f"it cannot be reached ({type(error).__name__})") from None
