"""The `hansard-tui` command. Each subcommand is a module with `configure` and `run`, imported when called."""

import argparse
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from hansard_tui.errors import HansardError
from hansard_tui.version import __version__

COMMANDS = {
    "demo": "play a fictional incident live, with no key and no network",
    "record": "record any program's model calls and traces, with no change to its code",
    "replay": "print the transcript, with the cause of each action",
    "inspect": "summarise a session",
    "verify": "check a session for damage and tampering",
    "why": "explain what caused one action",
    "show": "print an event in full, or the exact body of a model call",
    "revs": "list prompt revisions, in order of first use",
    "diff": "compare two revisions, two model calls or two text files",
    "report": "write an incident report, as Markdown or HTML",
    "correct": "append a correction to a session",
    "rerun": "send captured model calls again, and compare the decisions",
    "bisect": "find by experiment what in a request makes the model act",
    "find": "search every session of a root",
    "watch": "follow a root with no screen, and report each event that matches a rule",
    "tier": "move old sessions to cheaper storage",
    "prune": "delete old sessions",
    "hold": "keep a session from prune, whoever runs it",
}


def _parser(command: str | None) -> argparse.ArgumentParser:
    if command:
        summary = COMMANDS[command]
        return argparse.ArgumentParser(prog=f"hansard-tui {command}", description=f"{summary[0].upper()}{summary[1:]}.")
    listing = "\n".join(f"  {name:<9}{summary}" for name, summary in COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="hansard-tui",
        usage="%(prog)s [PATH] [--at ID_OR_TIME] [--on FILTER]\n       %(prog)s COMMAND ...",
        description="Find out who caused an agent's action, what the model saw, and what changed.",
        epilog=f"commands:\n{listing}\n\nRun 'hansard-tui COMMAND --help' for a command's options.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0 if all is well, 1 if a problem or difference was found, and 2 if it could not run."""
    if sys.stdout is None:  # closed, as by `>&-`
        return 2
    words = list(sys.argv[1:] if argv is None else argv)
    command = words.pop(0) if words and words[0] in COMMANDS else None
    module = import_module(f"{__name__}.{command or 'view'}")
    parser = _parser(command)
    module.configure(parser)
    if command is None and words and not words[0].startswith("-") and not os.access(words[0], os.F_OK):
        from difflib import get_close_matches

        for meant in get_close_matches(words[0], COMMANDS, 1, 0.75):
            parser.error(f"{words[0]!r} is neither a command nor a path; did you mean `{meant}`?")
    args, left_over = parser.parse_known_args(words)
    if left_over:  # an operand after an option, or a mistake; this slower way tells which
        args = parser.parse_intermixed_args(words)
    try:
        status: int = module.run(args)
    except KeyboardInterrupt:
        return 130
    except (HansardError, OSError) as error:
        from hansard_tui.cli.output import warn  # not at the top, for the sake of --help and --version

        if isinstance(error, OSError) and error.filename:
            warn(f"{error.filename}: {error.strerror}")
        else:
            warn(str(error))
        return 2
    return status


def script() -> NoReturn:
    # A session is a great many objects and almost no garbage: look for it seldom, and not at all on the way out.
    gc.set_threshold(50_000, 20, 100)
    status = main()
    gc.freeze()
    sys.exit(status)
