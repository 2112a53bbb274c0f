"""What the commands that send model calls share: their options, and asking first."""

import argparse
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hansard_tui.cli.output import warn
from hansard_tui.errors import HansardError
from hansard_tui.present.lines import Line
from hansard_tui.present.terminal import Painter
from hansard_tui.rerun.endpoint import KEY_VARIABLE, Endpoint
from hansard_tui.rerun.job import Options
from hansard_tui.wire import PATHS


def add_sending_options(parser: argparse.ArgumentParser) -> None:
    default = Options()
    add = parser.add_argument_group("endpoint").add_argument
    add("--base-url", metavar="URL", required=True, help="where to send, such as http://127.0.0.1:8080/v1")
    add("--key-env", metavar="NAME", help=f"the environment variable that holds the key (default: {KEY_VARIABLE})")
    add("--api", choices=list(PATHS), help="the only API that the endpoint speaks; other calls are refused")
    timeout = "for a reply (default: %(default)s)"
    add("--timeout", metavar="SECONDS", type=float, default=default.timeout_s, help=timeout)
    add("--retries", metavar="N", type=int, default=default.retries, help="after a failure (default: %(default)s)")
    parser.add_argument("--yes", "-y", action="store_true", help="do not ask first")
    parser.add_argument("--fresh", action="store_true", help="do not resume an interrupted run")
    parser.add_argument("--dry-run", action="store_true", help="show what would be sent, and send nothing")
    parser.add_argument("--results", metavar="FOLDER", type=Path, help="keep results here, not in your data folder")


def endpoint_of(args: argparse.Namespace) -> Endpoint:
    return Endpoint(args.base_url, api=args.api, key_variable=args.key_env)


def announce(plan: Iterable[Line], args: argparse.Namespace) -> None:
    sys.stderr.writelines(Painter(ascii_only=args.ascii).paint(plan))


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        warn("interrupted; run the same command again to resume")
        raise


def confirm(args: argparse.Namespace) -> None:
    """Raises unless the user agrees to the plan that was just shown."""
    if args.yes:
        return
    if not sys.stdin.isatty():
        raise HansardError("nothing was sent: there is no terminal to ask on, so add --yes")
    print("Send? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise HansardError("nothing was sent")
