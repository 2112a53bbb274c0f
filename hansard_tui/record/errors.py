"""What recording can raise. Both are also `RuntimeError`, as in `hansard`."""

from hansard_tui.errors import HansardError


class WriterError(HansardError, RuntimeError):
    """An event was not recorded. The log is still whole, and later events may succeed."""


class SessionClosedError(HansardError, RuntimeError):
    """The session was closed before this event."""
