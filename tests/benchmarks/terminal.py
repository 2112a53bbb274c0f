"""A program on a real pseudo-terminal, timed by the bytes that it draws."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
import time
from contextlib import suppress
from pathlib import Path

_ESCAPES = re.compile(rb"\x1b\[[0-9;?<>=$ ]*[A-Za-z]|\x1b[()][B0]")


class Terminal:
    def __init__(self, *command, columns=160, rows=45):
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
        environment = os.environ | {"TERM": "xterm-256color", "COLORTERM": "truecolor", "TZ": "XYZ-2"}
        self.started = time.perf_counter()
        self.process = subprocess.Popen(
            [str(word) for word in command],
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env=environment,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._master)

    def send(self, keys):
        """Gives the time at which they were sent."""
        sent = time.perf_counter()
        os.write(self._master, keys.encode())
        return sent

    def wait_for(self, text, since=None, timeout=120):
        """Seconds from `since`, or the start, until the text is drawn."""
        seen, deadline = b"", time.perf_counter() + timeout
        while text.encode() not in _ESCAPES.sub(b"", seen):
            assert time.perf_counter() < deadline, f"{text!r} was never drawn"
            seen = seen[-300:] + self._read(0.5)
        return time.perf_counter() - (since or self.started)

    def time_key(self, key):
        """Seconds to the last byte that it causes, however late the first."""
        sent = self.send(key)
        return self.settle() - sent if self._read(1) else 0.0

    def settle(self, quiet=0.08):
        """Waits until nothing has been drawn for a while, and gives the time of the last byte."""
        last = time.perf_counter()
        while self._read(quiet):
            last = time.perf_counter()
        return last

    def drain(self, seconds):
        deadline = time.perf_counter() + seconds
        while (left := deadline - time.perf_counter()) > 0:
            self._read(left)

    def cpu_seconds(self):
        tasks = Path(f"/proc/{self.process.pid}/task").iterdir()
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9

    def megabytes(self):
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]) / 1024

    def _read(self, timeout):
        with suppress(OSError):  # the program has ended
            return os.read(self._master, 1 << 16) if select.select([self._master], [], [], timeout)[0] else b""
        return b""
