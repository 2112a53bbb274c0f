"""Record what an agent did and saw, and find out who caused it."""

from hansard_tui.version import __version__

__all__ = ["__version__"]
