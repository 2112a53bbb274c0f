"""`inspect`: a session in figures."""

import argparse
from collections import deque
from typing import Any

from hansard_tui.attribution.summary import summarise
from hansard_tui.cli.opening import add_session_argument, load, warn_of_damage
from hansard_tui.cli.output import add_output_options, print_json, print_lines
from hansard_tui.integrity.doubts import doubts_about
from hansard_tui.present.doubts import broken_chain_json, broken_chain_lines
from hansard_tui.present.lines import Line, line
from hansard_tui.present.summary import nudge, summary_lines
from hansard_tui.sessions.view import View


def configure(parser: argparse.ArgumentParser) -> None:
    add_session_argument(parser)
    parser.add_argument("--raw", action="store_true", help="ignore corrections")
    parser.add_argument("--files", action="store_true", help="also the files that it touched, with who asked")
    parser.add_argument("--usage", action="store_true", help="also its tokens and latency, by model")
    add_output_options(parser)


def run(args: argparse.Namespace) -> int:
    session = load(args.session)
    view = session.view(raw=args.raw)
    summary = summarise(view)
    more_json, more_lines = _footprint(view, args) if args.files or args.usage else ({}, [])
    if args.json:
        print_json(
            {
                "hansard_inspect_version": 1,
                "session_dir": args.session,
                "sid": session.sid,
                "view": "raw" if args.raw else "corrected",
                "participants": summary.participants,
                "writers": summary.writers,
                "event_counts": summary.event_counts,
                "total_events": len(session.events),
                "duration_seconds": summary.duration_seconds,
                "attributable_count": summary.method_counts.total(),
                "method_counts": dict(summary.method_counts),
                "average_confidence": summary.average_confidence,
                "nudge": nudge(summary),
                "format": session.log.format,
                "skipped_records": dict(session.log.skipped),
            }
            | more_json
            | broken_chain_json(doubts_about(session))
        )
    else:
        print_lines([*broken_chain_lines(doubts_about(session)), *summary_lines(view, summary), *more_lines], args)
    warn_of_damage(session)
    return 0


def _footprint(view: View, args: argparse.Namespace) -> tuple[dict[str, Any], list[Line]]:
    # These load all that answers need, which the plain summary does not wait for.
    from hansard_tui.attribution.footprint import Footprint
    from hansard_tui.present.footprint import file_lines, files_json, usage_json, usage_lines

    footprint = Footprint(view)
    fields: dict[str, Any] = {}
    lines: list[Line] = []
    if args.usage:
        deque(footprint.model_steps(), maxlen=0)
        fields["usage"] = usage_json(footprint)
        lines += [line(), *usage_lines(footprint)]
    if args.files:
        deque(footprint.file_steps(), maxlen=0)
        fields["files"] = files_json(footprint)
        lines += [line(), *file_lines(footprint)]
    return fields, lines
