"""The options that `find`, `tier`, `prune` and `hold` share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from hansard_tui.cli.output import add_output_options, warn
from hansard_tui.storage.catalog import store_url
from hansard_tui.storage.settings import Settings, load_settings

if TYPE_CHECKING:
    from hansard_tui.storage.survey import Report


def add_storage_options(parser: argparse.ArgumentParser, cold_help: str) -> None:
    parser.add_argument("--cold", metavar="URL", help=cold_help)
    parser.add_argument("--endpoint", metavar="URL", help="the address of an S3-compatible server")
    parser.add_argument("--config", metavar="FILE", type=Path, help="a settings file to use in place of your own")
    add_output_options(parser)


def add_change_options(parser: argparse.ArgumentParser, root_help: str) -> None:
    parser.add_argument("root", metavar="ROOT", type=Path, help=root_help)
    parser.add_argument("--yes", action="store_true", help="do it; without this, only report")
    parser.add_argument(
        "--include-unended", action="store_true", help="treat old segments with no writer.end as crashed"
    )
    parser.add_argument(
        "--include-shared", action="store_true", help="delete cold archives even if another root may have made them"
    )
    add_storage_options(parser, "the cold store: s3://BUCKET/PREFIX, gs://..., az://... or file:///PATH")


def settings_from(args: argparse.Namespace, place: Path | str) -> Settings:
    """If `place` is a store's URL, `--endpoint` is that store's."""
    return load_settings(args.config, store_url(place) or args.cold, args.endpoint)


def status_of(report: "Report") -> int:
    if report.outage:
        warn(f"{report.outage}; nothing is lost, and the next run will finish the work")
        return 2
    return 0 if report.ok else 1
