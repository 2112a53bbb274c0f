"""Every key, once. The bindings, the key bar, the help and the palette are all made from these."""

from collections.abc import Iterable
from typing import NamedTuple

from textual.binding import Binding


class Key(NamedTuple):
    keys: str  # as Textual names them
    shown: str
    action: str
    label: str  # for the key bar
    help: str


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
        Key("f", "f", "follow", "follow", "Follow new events, or pause"),
        Key("enter", "Enter", "enter", "why", "Go to the cause, or follow a link"),
        Key("escape", "Esc", "back", "back", "Come back, or cancel"),
    ),
    "Jump": (
        Key("w", "w", "trouble('warning', 1)", "warning", "Next warning or change"),
        Key("W", "W", "trouble('warning', -1)", "warning", "Previous warning or change"),
        Key("e", "e", "trouble('error', 1)", "failure", "Next failure"),
        Key("E", "E", "trouble('error', -1)", "failure", "Previous failure"),
        Key("a", "a", "next_of('agent.action', 1)", "action", "Next action"),
        Key("A", "A", "next_of('agent.action', -1)", "action", "Previous action"),
        Key("right_square_bracket", "]", "next_of('turn.start', 1)", "turn", "Next turn"),
        Key("left_square_bracket", "[", "next_of('turn.start', -1)", "turn", "Previous turn"),
        Key("colon", ":", "go_to", "go to", "Go to a time or an id"),
    ),
    "Find": (
        Key("slash", "/", "search", "search", "Search whole payloads"),
        Key("n", "n", "next_match(1)", "next", "Next match"),
        Key("N", "N", "next_match(-1)", "previous", "Previous match"),
        Key("F", "F", "filter", "filter", "Filter by person, tool, marker, time…"),
        Key("m", "m", "bookmark", "bookmark", "Bookmark with a note, or remove one"),
        Key("u", "u", "next_bookmark(1)", "", "Next bookmark"),
        Key("U", "U", "next_bookmark(-1)", "", "Previous bookmark"),
        Key("b", "b", "sessions", "sessions", "List the sessions beside this one"),
    ),
    "Investigate": (
        Key("v", "v", "pane('evidence')", "model saw", "What the model saw"),
        Key("d", "d", "diff", "diff", "Diff with the previous revision"),
        Key("D", "D", "pick_revisions", "pick two", "Diff any two revisions"),
        Key("c", "c", "compare_calls", "compare", "Compare calls: c on one, c on another"),
        Key("o", "o", "open", "open", "Open the event in full"),
        Key("R", "R", "rerun", "rerun", "Send the model call again"),
        Key("x", "x", "export", "report", "Export a report"),
        Key("y", "y", "copy", "copy", "Copy the event, or the pane"),
    ),
    "Step": (
        Key("s", "s", "step_mode", "step", "Cut the log at the cursor, or stop"),
        Key("right,l", "→", "step(1)", "forward", "Step forward one event"),
        Key("left,h", "←", "step(-1)", "back", "Step back one event"),
        Key("space", "space", "play", "play", "Play from here, or pause"),
        Key("greater_than_sign", ">", "speed(1)", "faster", "Play faster"),
        Key("less_than_sign", "<", "speed(-1)", "slower", "Play slower"),
    ),
    "View": (
        Key("tab", "Tab", "next_pane(1)", "pane", "Next pane; 1 to 5 pick one"),
        Key("shift+tab", "", "next_pane(-1)", "", ""),
        *[
            Key(str(number), "", f"pane('{pane}')", "", "")
            for number, pane in enumerate(("transcript", "chain", "markers", "diff", "evidence"), 1)
        ],
        Key("plus,equals_sign", "+", "zoom", "zoom", "Zoom the pane"),
        Key("r", "r", "raw", "raw", "Raw view: ignore corrections"),
        Key("J", "J", "raw_request", "raw body", "Evidence as the raw request"),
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
