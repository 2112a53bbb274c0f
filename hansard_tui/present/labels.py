"""The names on screen, which a query accepts beside the names in JSON."""

from hansard_tui.present.answers import GRADE_LABELS
from hansard_tui.present.flags import FAILURE, KINDS
from hansard_tui.present.words import METHOD_LABELS
from hansard_tui.search.terms import Labels

_OF_THE_LOG = {name for name, kind in KINDS.items() if kind.level == FAILURE} - {"failed"}
_OF_EVENTS = KINDS.keys() - _OF_THE_LOG - {"changes_later"}

LABELS: Labels = {
    "marker": {name: kind.label for name, kind in KINDS.items() if name in _OF_EVENTS},
    "method": METHOD_LABELS,
    "grade": GRADE_LABELS,
}
