"""The errors that users see."""


class HansardError(Exception):
    """Something could not be done. The message names the cause; a command prints it and exits 2."""


class ObjectError(HansardError):
    """A stored body or revision is missing, altered, or not a valid reference."""


class WriterError(HansardError, RuntimeError):
    """An event was not recorded. The log is still whole, and later events may succeed."""


class SessionClosedError(HansardError, RuntimeError):
    """The session was closed before this event."""
