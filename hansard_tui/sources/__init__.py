"""Other tools' logs, read as our events. `base.SourceLog` is the contract, and `registry.SOURCES` lists them."""

from hansard_tui.sources.listing import list_sources, open_source

__all__ = ["list_sources", "open_source"]
