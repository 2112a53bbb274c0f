"""Shares the printing of a large session among processes. A forked one already has the session, so none is copied."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import BinaryIO, NoReturn, TypeVar

_Item = TypeVar("_Item")

BATCH = 1000
_WORTH_SHARING = 10  # batches
_MOST_PROCESSES = 4
_LENGTH_BYTES = 8


def rendered(items: Sequence[_Item], render: Callable[[Sequence[_Item]], bytes]) -> Iterator[bytes]:
    """`render` of each batch, in order. It must not depend on which batches came before."""
    batches = [items[start : start + BATCH] for start in range(0, len(items), BATCH)]
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1
    if len(batches) < _WORTH_SHARING or cores == 1:
        yield from map(render, batches)
        return
    yield render(batches.pop(0))  # this builds the lookups that the rest will use, once for all processes
    count = min(cores, _MOST_PROCESSES)
    with ExitStack() as stack:
        pipes: list[BinaryIO] = []
        for share in range(1, count):
            reading, writing = os.pipe()
            pipes.append(os.fdopen(reading, "rb"))
            if (pid := os.fork()) == 0:
                _serve(map(render, batches[share::count]), writing, pipes)
            os.close(writing)
            stack.callback(os.waitpid, pid, 0)
            stack.enter_context(pipes[-1])  # closed first, which ends a process that is still writing
        for number, batch in enumerate(batches):
            data = _receive(pipes[number % count - 1]) if number % count else None
            yield render(batch) if data is None else data


def _serve(results: Iterator[bytes], descriptor: int, inherited: list[BinaryIO]) -> NoReturn:
    """If it fails, the parent does the rest of its share, and meets and reports the same error."""
    with suppress(BaseException), os.fdopen(descriptor, "wb") as pipe:
        for other in inherited:
            other.close()
        for data in results:
            pipe.write(len(data).to_bytes(_LENGTH_BYTES) + data)
            pipe.flush()
    os._exit(0)


def _receive(pipe: BinaryIO) -> bytes | None:
    header = pipe.read(_LENGTH_BYTES)
    if len(header) < _LENGTH_BYTES:
        return None
    data = pipe.read(length := int.from_bytes(header))
    return data if len(data) == length else None
