"""Runs the recorded program, or waits to be stopped."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

_STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_PASSED_ON = (*_STOPPING, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)
_FROM_KEYS = (signal.SIGINT, signal.SIGQUIT)


def stop_event() -> asyncio.Event:
    stop = asyncio.Event()
    for number in _STOPPING:
        _catch(number, stop.set)
    return stop


async def run_command(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Its exit status, as a shell would give it."""
    for number in _PASSED_ON:
        _catch(number, partial(lambda caught: _pass_on(program, caught), number))
    program = subprocess.Popen(command, env=environment, close_fds=False)
    status = await asyncio.to_thread(program.wait)
    return 128 - status if status < 0 else status


def _catch(number: signal.Signals, handle: Callable[[], None]) -> None:
    """For as long as the loop runs, so that no signal cuts the closing of the log short."""
    if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup, which the program should inherit
        asyncio.get_running_loop().add_signal_handler(number, handle)


def _pass_on(program: "subprocess.Popen[bytes]", number: signal.Signals) -> None:
    """The terminal has already sent Ctrl-C to the program, and many take a second one as "quit at once"."""
    if not (number in _FROM_KEYS and _is_in_foreground()):
        program.send_signal(number)


def _is_in_foreground() -> bool:
    try:
        with Path("/dev/tty").open("rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
