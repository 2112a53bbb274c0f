"""The names on screen, which a filter accepts beside the names in JSON."""

from hansard_tui.forensics.selection import Labels
from hansard_tui.present.flags import KINDS
from hansard_tui.present.words import METHOD_LABELS

LABELS = Labels({name: kind.label for name, kind in KINDS.items()}, METHOD_LABELS)
