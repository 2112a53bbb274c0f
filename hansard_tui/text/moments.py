"""Search terms, times and lengths of time, as people type them."""

import re
import shlex
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from hansard_tui.errors import HansardError

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_DURATION = r"(\d{1,9}(?:\.\d+)?)([smhdw])"
_TIME_OF_DAY = r"\d?\d:\d\d(:\d\d(\.\d+)?)?"
_LONGEST = timedelta(days=365 * 1000)


def parse_duration(text: str) -> timedelta:
    match = re.fullmatch(_DURATION, text.strip())
    if not match or (seconds := float(match[1]) * _SECONDS[match[2]]) > _LONGEST.total_seconds():
        raise HansardError(f"{text!r} is not a length of time; write it like 90s, 30m, 12h, 30d or 6w")
    return timedelta(seconds=seconds)


def parse_moment(text: str, *, zone: tzinfo | None = UTC, after: datetime | None = None) -> datetime:
    """`30d` (that long ago), or an ISO date or time. Without a zone it is in `zone`, where None is local time.

    With `after`, a time of day such as `14:23` is also understood, and means the first such time from then on.
    """
    text = text.strip()
    if re.fullmatch(_DURATION, text):
        return datetime.now(UTC) - parse_duration(text)
    try:
        if after and re.fullmatch(_TIME_OF_DAY, text):
            return _time_of_day(time.fromisoformat(text.zfill(len(text) + (text[1] == ":"))), after, zone)
        moment = datetime.fromisoformat(text.upper())
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)
    except (ValueError, OverflowError):
        forms = "14:23:01, " * bool(after) + "2026-11-03, 2026-11-03T14:23 or 30d (that long ago)"
        raise HansardError(f"{text!r} is not a time; write it like {forms}") from None


def _time_of_day(wanted: time, after: datetime, zone: tzinfo | None) -> datetime:
    def on(day: date) -> datetime:
        return datetime.combine(day, wanted, zone).astimezone(UTC)

    first_day = after.astimezone(zone).date()
    # A little before the start still means that day: people round down.
    return on(first_day) if on(first_day) > after - timedelta(hours=6) else on(first_day + timedelta(days=1))


def split_terms(text: str) -> list[str]:
    """Words, with quotes as in a shell. A backslash stays, for regular expressions and paths."""
    words = shlex.shlex(text, posix=True)
    words.whitespace_split = True
    words.commenters = words.escape = ""
    try:
        return list(words)
    except ValueError:
        raise HansardError("a quote is not closed") from None
