"""Takes OTLP/HTTP. Its work is done on a thread of its own, so that no model call waits for the disk's sync."""

import asyncio
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from aiohttp import web

from hansard_tui.errors import WriterError
from hansard_tui.gateway.admission import Refusal
from hansard_tui.gateway.encodings import TooLarge, decode_whole
from hansard_tui.gateway.otlp import JSON, PROTOBUF, STORED_SIGNALS, read_export
from hansard_tui.gateway.spool import GIVE_UP_S, Spool
from hansard_tui.gateway.traces import add_trace
from hansard_tui.record.derived.switchboard import Switchboard
from hansard_tui.record.exchange import never_raising
from hansard_tui.record.syncing import logger

_TRACES_AT_ONCE = 50  # then a waiting export has its turn


class Receiver:
    def __init__(self, switchboard: Switchboard) -> None:
        self._switchboard = switchboard
        self._spool = Spool(switchboard.root)
        self._thread = ThreadPoolExecutor(1, "hansard-tui spans")

    async def store(self, request: web.BaseRequest, signal: str, body: bytes) -> web.Response:
        content_type = request.content_type
        if content_type not in (JSON, PROTOBUF):
            raise Refusal(415, f"OTLP must be sent as {PROTOBUF} or {JSON}")
        if signal in STORED_SIGNALS:
            encoding = request.headers.get("Content-Encoding", "")
            await asyncio.wrap_future(self._thread.submit(self._store, body, encoding, content_type, signal))
        return web.Response(body=b"{}" if content_type == JSON else b"", content_type=content_type)

    def _store(self, body: bytes, encoding: str, content_type: str, signal: str) -> None:
        try:
            self._spool.add(read_export(decode_whole(body, encoding), content_type, signal))
        except TooLarge as error:
            raise Refusal(413, str(error)) from None
        except (ValueError, RecursionError) as error:
            raise Refusal(400, f"these {signal} cannot be read: {error}") from None
        except (sqlite3.Error, OSError) as error:
            raise Refusal(503, f"these {signal} cannot be stored: {error}") from None

    async def convert(self, *, everything: bool = False) -> None:
        """Makes sessions of the traces that have settled, or of `everything` that has come."""
        due_by = time.time() + (GIVE_UP_S if everything else 0)
        while await asyncio.wrap_future(self._thread.submit(self._convert_some, due_by)):
            pass

    def _convert_some(self, due_by: float) -> bool:
        try:
            traces = self._spool.take(due_by, _TRACES_AT_ONCE)
            if traces:
                with TemporaryDirectory(prefix="hansard-spans-") as folder:
                    files = {trace: Path(folder, f"{number}.jsonl") for number, trace in enumerate(traces)}
                    converted = {trace: self._convert(trace, file) for trace, file in files.items()}
                self._spool.remove(converted)
        except (sqlite3.Error, OSError, WriterError) as error:
            logger.error("hansard-tui: spans are kept for later, since they cannot be converted now: %s", error)
            return False
        return bool(traces)

    def _convert(self, trace: str, file: Path) -> int:
        """The number of the last piece that is no longer needed."""
        last = 0
        with file.open("wb") as lines:
            for number, line in self._spool.lines(trace):
                lines.write(line + b"\n")
                last = number
        with never_raising(None):
            add_trace(self._switchboard, trace, file)
            return last
        return 0

    def close(self) -> None:
        self._thread.shutdown()
        self._spool.close()
