"""An incident report on one event, for a reader who is not an engineer."""

from pathlib import Path

from hansard_tui.errors import HansardError
from hansard_tui.integrity.verification import Verification, verify
from hansard_tui.log.base import Log
from hansard_tui.log.events import Event
from hansard_tui.report.case import Case
from hansard_tui.report.markdown import as_markdown
from hansard_tui.report.page import as_html
from hansard_tui.report.sections import build_report
from hansard_tui.sessions.view import View
from hansard_tui.storage.bookmarks import Bookmarks
from hansard_tui.storage.disk import write_private

_FORMATS = {".md": as_markdown, ".markdown": as_markdown, ".html": as_html, ".htm": as_html}


def write_report(view: View, event: Event, path: Path) -> Verification:
    """Writes Markdown or HTML, as the name says, and gives what checking the log found. Raises `HansardError`."""
    try:
        check_destination(view.log, path)
        render = _FORMATS[path.suffix.lower()]
        checked = verify(view.session, live=view.log.live)
        case = Case(view, event, checked, Bookmarks(view.session.sid).notes)
        write_private(path, render(build_report(case)).encode())
    except OSError as error:
        raise HansardError(f"cannot write {path}: {error.strerror}") from error
    return checked


def check_destination(log: Log, path: Path) -> None:
    """Raises `HansardError` if a report may not go there."""
    if path.suffix.lower() not in _FORMATS:
        raise HansardError(f"cannot tell which format to write to {path}: end the name with .md or .html")
    places = [log.path, log.home or log.path, *log.object_folders]
    # Compared as files, not by name: links and a file system that ignores case give one folder many names.
    around = [each for each in (path, path.parent, *path.parent.resolve().parents) if each.exists()]
    if any(each.samefile(place) for place in places if place.exists() for each in around):
        raise HansardError(f"{path} is part of the log, which a report must not change; write it somewhere else")
