"""Every key, once. The bindings, the key bar, the help and the palette are all made from these."""

from collections.abc import Iterable
from typing import NamedTuple

from textual.binding import Binding

from hansard_tui.tui.panes import PANES


class Key(NamedTuple):
    keys: str  # as Textual names them
    shown: str
    action: str
    label: str  # for the key bar
    help: str


def _call(method: str, *arguments: object) -> str:
    """An action that calls a method of the session's screen, or of an object that it owns."""
    return f"call{(method, list(arguments))!r}"


MOVES = (
    Key("j,down", "j ↓", "move(1)", "down", "Move down"),
    Key("k,up", "k ↑", "move(-1)", "up", "Move up"),
    Key("ctrl+d", "ctrl+d", "page(0.5)", "", "Half a page down"),
    Key("ctrl+u", "ctrl+u", "page(-0.5)", "", "Half a page up"),
    Key("pagedown", "PgDn", "page(0.9)", "", "A page down"),
    Key("pageup", "PgUp", "page(-0.9)", "", "A page up"),
    Key("g,home", "g", "edge(-1)", "top", "Go to the start"),
    Key("G,end", "G", "edge(1)", "end", "Go to the end, and follow"),
)

GROUPS = {
    "Move": (
        *MOVES,
        Key("f", "f", _call("navigation.follow_or_pause"), "follow", "Follow new events, or pause"),
        Key("enter", "Enter", "enter", "why", "Go to the cause, or follow a link"),
        Key("escape", "Esc", "back", "back", "Come back, or cancel"),
    ),
    "Jump": (
        Key("w", "w", _call("navigation.to_next_trouble", "warning", 1), "warning", "Next warning or change"),
        Key("W", "W", _call("navigation.to_next_trouble", "warning", -1), "warning", "Previous warning or change"),
        Key("e", "e", _call("navigation.to_next_trouble", "failure", 1), "failure", "Next failure"),
        Key("E", "E", _call("navigation.to_next_trouble", "failure", -1), "failure", "Previous failure"),
        Key("a", "a", _call("navigation.to_next_of", "agent.action", 1), "action", "Next action"),
        Key("A", "A", _call("navigation.to_next_of", "agent.action", -1), "action", "Previous action"),
        Key(
            "right_square_bracket",
            "]",
            _call("navigation.to_next_of", "turn.start", 1),
            "turn",
            "Next turn; in a diff, next change",
        ),
        Key(
            "left_square_bracket",
            "[",
            _call("navigation.to_next_of", "turn.start", -1),
            "turn",
            "Previous turn, or change",
        ),
        Key("colon", ":", _call("navigation.ask_where"), "go to", "Go to a time or an id"),
    ),
    "Find": (
        Key("slash", "/", _call("search.ask"), "search", "Search events and reasoning"),
        Key("n", "n", _call("search.next_match", 1), "next", "Next match"),
        Key("N", "N", _call("search.next_match", -1), "previous", "Previous match"),
        Key("F", "F", _call("search.ask_for_filter"), "filter", "Filter by person, tool, marker, time…"),
        Key("H", "H", _call("search.hide_type"), "hide", "Hide all events of the selected type"),
        Key("m", "m", _call("bookmarks.edit"), "bookmark", "Bookmark with a note, or remove one"),
        Key("u", "u", _call("bookmarks.to_next", 1), "", "Next bookmark"),
        Key("U", "U", _call("bookmarks.to_next", -1), "", "Previous bookmark"),
        Key("exclamation_mark", "!", "app.alerts", "alerts", "List the alerts"),
        Key("b", "b", "sessions", "sessions", "List the sessions beside this one"),
    ),
    "Investigate": (
        Key("v", "v", _call("use_pane", "evidence"), "model saw", "What the model saw"),
        Key("d", "d", _call("calls.show_diff"), "diff", "Diff with the previous revision"),
        Key("D", "D", _call("calls.pick_revisions"), "pick two", "Diff any two revisions"),
        Key("c", "c", _call("calls.compare"), "compare", "Compare calls: c on one, c on another"),
        Key("o", "o", _call("readers.open_event"), "open", "Open the event in full"),
        Key("i", "i", _call("readers.open_footprint"), "files", "Files touched, tokens and latency"),
        Key("R", "R", _call("calls.rerun"), "rerun", "Send the model call again"),
        Key("B", "B", _call("calls.bisect"), "prove", "Prove the cause by experiment (bisect)"),
        Key("x", "x", _call("export.ask"), "report", "Export a report"),
        Key("y", "y", "copy", "copy", "Copy the event, or the pane"),
    ),
    "Step": (
        Key("s", "s", _call("playback.enter_or_leave_step_mode"), "step", "Cut the log at the cursor, or stop"),
        Key("right,l", "→", _call("playback.step", 1), "forward", "Step forward one event"),
        Key("left,h", "←", _call("playback.step", -1), "back", "Step back one event"),
        Key("space", "space", _call("playback.play_or_pause"), "play", "Play from here, or pause"),
        Key("greater_than_sign", ">", _call("playback.change_speed", 1), "faster", "Play faster"),
        Key("less_than_sign", "<", _call("playback.change_speed", -1), "slower", "Play slower"),
    ),
    "View": (
        Key("tab", "Tab", "next_pane(1)", "pane", f"Next pane; 1 to {len(PANES)} pick one"),
        Key("shift+tab", "", "next_pane(-1)", "", ""),
        *[Key(str(number), "", _call("use_pane", pane_id), "", "") for number, pane_id in enumerate(PANES, 1)],
        Key("plus,equals_sign", "+", "zoom", "zoom", "Zoom the pane"),
        Key("r", "r", "raw", "raw", "Raw view: ignore corrections"),
        Key("J", "J", _call("calls.show_raw_or_readable"), "raw body", "Evidence as the raw request"),
        Key("z", "z", "zone", "", "Time zone: local or UTC"),
        Key("t", "t", "app.light_or_dark", "", "Theme: light or dark"),
        Key("ctrl+p", "ctrl+p", "app.command_palette", "palette", "Find any command by name"),
        Key("question_mark", "?", "help", "help", "This help"),
        Key("q", "q", "app.quit", "quit", "Quit"),
    ),
}
ALL = [key for group in GROUPS.values() for key in group]
_BY_SHOWN = {key.shown.partition(" ")[0]: key for key in ALL}


def bindings(keys: Iterable[Key]) -> list[Binding]:
    return [Binding(key.keys, key.action, key.help, show=False) for key in keys]


def hints(*wanted: str) -> list[Key]:
    """Keys for the key bar, each as it is shown and then, if it differs here, its label: "s stop"."""
    named = [want.partition(" ") for want in wanted]
    return [_BY_SHOWN[shown]._replace(label=label or _BY_SHOWN[shown].label) for shown, _, label in named]
