"""`record`: records the model calls and traces of any program, with no change to its code."""

import argparse
import asyncio
import os
import shlex
import sys
from pathlib import Path

from hansard_tui.cli.output import warn
from hansard_tui.errors import HansardError
from hansard_tui.gateway.admission import TOKEN_VARIABLE, Admission
from hansard_tui.gateway.command import run_command, stop_event
from hansard_tui.gateway.routes import Routes
from hansard_tui.gateway.server import Gateway
from hansard_tui.log.base import USUAL_ROOT
from hansard_tui.present.format import count
from hansard_tui.record.derived.switchboard import Switchboard
from hansard_tui.record.files import make_folder

_OTLP_PORT = 4318
_SWITCH_INTERVAL_S = 0.0005  # how long a stream's piece may wait for a thread that is busy writing


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--root DIR] [--port N] [--upstream URL] [--host ADDRESS] [-- COMMAND...]"
    parser.add_argument("--root", type=Path, default=USUAL_ROOT, metavar="DIR", help="default: sessions")
    parser.add_argument("--port", type=int, metavar="N", help=f"default: any free one, or {_OTLP_PORT} with no command")
    parser.add_argument("--upstream", metavar="URL", help="send every model call to this server, with the same path")
    parser.add_argument(
        "--host", default="127.0.0.1", metavar="ADDRESS", help=f"beyond loopback, it needs a token in {TOKEN_VARIABLE}"
    )
    parser.add_argument(
        "command", nargs=argparse.REMAINDER, help="the program to run; without one, serve until stopped"
    )


def run(args: argparse.Namespace) -> int:
    command = args.command[1:] if args.command[:1] == ["--"] else args.command
    port = args.port
    if port is None:
        port = 0 if command else _OTLP_PORT
    if not 0 <= port <= 65535:
        raise HansardError("--port must be from 0 to 65535")
    admission = Admission(args.host, os.environ.get(TOKEN_VARIABLE))
    routes = Routes(args.upstream, os.environ if command else None)
    routes.refuse_hidden_settings(Path())
    make_folder(args.root)
    if not os.access(args.root, os.W_OK):
        raise HansardError(f"cannot write to {args.root}")
    if routes.keeps_grpc:
        warn("the command's OTLP goes out over gRPC, so its spans are not recorded")
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    switchboard = Switchboard(args.root.absolute(), _agent_name(command))

    async def serve() -> int:
        stop = None if command else stop_event()
        async with Gateway(switchboard, routes, admission).listening(args.host, port) as url:
            if stop is None:
                return await run_command(command, routes.environment(url + admission.prefix))
            warn(f"listening on {url}")
            await stop.wait()
            return 0

    status = asyncio.run(serve())
    if switchboard.calls:
        warn(f"recorded {count(switchboard.calls, 'model call')}; open with: hansard-tui {shlex.quote(str(args.root))}")
    elif command:
        warn("no model call came here; a base URL that is set in the program's code overrides ours")
    return status


def _agent_name(command: list[str]) -> str:
    """Not its arguments, which may be secret."""
    scripts = (word for word in command[1:3] if os.path.isfile(word))  # noqa: PTH113 - a word may be too long for a path
    return Path(next(scripts, command[0])).name if command else "gateway"
