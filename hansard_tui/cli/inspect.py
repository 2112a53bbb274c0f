"""`inspect`: a session in figures."""

import argparse

from hansard_tui.attribution.summary import summarise
from hansard_tui.cli.opening import add_session_argument, load, warn_of_damage
from hansard_tui.cli.output import add_output_options, print_json, print_lines
from hansard_tui.integrity.doubts import doubts_about
from hansard_tui.present.doubts import broken_chain_json, broken_chain_lines
from hansard_tui.present.summary import nudge, summary_lines


def configure(parser: argparse.ArgumentParser) -> None:
    add_session_argument(parser)
    parser.add_argument("--raw", action="store_true", help="ignore corrections")
    add_output_options(parser)


def run(args: argparse.Namespace) -> int:
    session = load(args.session)
    view = session.view(raw=args.raw)
    summary = summarise(view)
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
            | broken_chain_json(doubts_about(session))
        )
    else:
        print_lines([*broken_chain_lines(doubts_about(session)), *summary_lines(view, summary)], args)
    warn_of_damage(session)
    return 0
