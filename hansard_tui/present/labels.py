"""The names on screen, which a filter accepts beside the names in JSON."""

from hansard_tui.present.flags import FAILURE, KINDS
from hansard_tui.present.words import METHOD_LABELS
from hansard_tui.search.filters import Labels

_NOT_OF_EVENTS = {name for name, kind in KINDS.items() if kind.level == FAILURE and name != "failed"} | {
    "changes_later"
}

LABELS = Labels({name: kind.label for name, kind in KINDS.items() if name not in _NOT_OF_EVENTS}, METHOD_LABELS)
