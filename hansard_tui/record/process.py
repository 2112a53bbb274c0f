"""A process's own life: its forks, its end, and its limit on open files."""

import atexit
import os
import signal
import sys
import threading
from collections.abc import Callable


def at_exit(finish: Callable[[], object]) -> None:
    """Also in a worker of `multiprocessing`, which skips `atexit`."""
    atexit.register(finish)
    if util := sys.modules.get("multiprocessing.util"):
        util.Finalize(None, finish, exitpriority=0)


def after_fork(in_child: Callable[[], object]) -> None:
    if hasattr(os, "register_at_fork"):  # not on Windows
        os.register_at_fork(after_in_child=in_child)


def share_of_descriptors(one_in: int, most: int) -> int:
    limit = os.sysconf("SC_OPEN_MAX") if hasattr(os, "sysconf") else 0
    return min(limit // one_in, most) if limit > 0 else most


def follow_parent(clean_up: Callable[[], None] = lambda: None) -> None:
    """A pool's worker leaves Ctrl-C to its parent, and ends with it. It would wait for ever for one that was killed."""
    from multiprocessing import parent_process  # loaded already in a worker, and slow to load elsewhere

    def wait() -> None:
        if parent := parent_process():
            parent.join()
        clean_up()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()
