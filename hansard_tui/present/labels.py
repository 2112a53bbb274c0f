"""The names on screen, which a query accepts beside the names in JSON."""

from hansard_tui.present.answers import GRADE_LABELS
from hansard_tui.present.flags import FAILURE, KINDS
from hansard_tui.present.rules import RULE_NAMES
from hansard_tui.present.words import METHOD_LABELS
from hansard_tui.search.terms import Labels

_OF_THE_LOG = {name for name, kind in KINDS.items() if kind.level == FAILURE} - {"failed"}
_OF_EVENTS = KINDS.keys() - _OF_THE_LOG - {"changes_later"}

_MARKER_NAMES = {kind.label: name for name, kind in KINDS.items() if name in _OF_EVENTS}

LABELS: Labels = {
    "marker": _MARKER_NAMES | {"across writers": "cross_segment"},
    "method": {label: name for labels in (METHOD_LABELS, RULE_NAMES) for name, label in labels.items()},
    "grade": {label: name for name, label in GRADE_LABELS.items()},
}
