"""What a session reads from: our own segments, or another tool's log."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from hansard_tui.log.events import Event

if TYPE_CHECKING:
    from hansard_tui.log.segment import Segment
    from hansard_tui.log.tail import LineTail

OBJECTS = "objects"  # a folder in a session
REVISIONS = "revisions"  # and one in a root
USUAL_ROOT = Path("sessions")  # where sessions are recorded and looked for, if no root is named


class Problem(Struct):
    """A place where the log itself is in doubt."""

    kind: str  # damaged_line, seq_gap, duplicate_id, chain_break, ...
    text: str
    file: str
    line: int | None = None
    last_line: int | None = None  # set when it covers a run of lines
    at: datetime | None = None  # about when, so that it can be shown among the events
    times: int = 1  # how many lines have this problem, where one entry stands for several

    @property
    def place(self) -> str:
        if self.line is None:
            return self.file
        return f"{self.file}:{self.line}" + (f"-{self.last_line}" if self.last_line else "")

    def __str__(self) -> str:
        return f"{self.place}: {self.text}"


def how_many(problems: Iterable[Problem]) -> int:
    return sum(problem.times for problem in problems)


class Listing(Struct):
    """One session of a root, as far as it is known without reading it."""

    name: str
    path: Path  # what `catalog.open_session` takes; need not exist on disk, as with an archived `ROOT/SID`
    tier: str  # hot, warm or cold
    format: str  # "hansard", or the tool that wrote it
    size: int  # bytes
    updated: datetime | None
    stamp: str  # changes whenever the session does
    as_listed: "Callable[[], Log] | None" = None  # opens it without reading again, if listing had to read its files
    segment_files: bool = False  # as in `Abilities`; its stamp then changes with every append

    @property
    def is_local(self) -> bool:
        """Whether it opens without a download."""
        return self.tier != "cold"

    @property
    def opens_at_once(self) -> bool:
        """With nothing to unpack, and no other files to look through."""
        return self.segment_files and not self.is_archived

    @property
    def has_late_segments(self) -> bool:
        """Whether an archived session has a part in another tier too."""
        return "+" in self.stamp

    @property
    def is_archived(self) -> bool:
        return self.tier != "hot"


class Abilities(Struct, frozen=True):
    """What a kind of log can prove. The rest of the code asks for these, never for a format's name or class."""

    bodies: bool = True  # it can give what was recorded of a model call, and not only that there was one
    whole_requests: bool = True  # it holds requests as they were sent, so what is absent from one was not seen
    pieced_requests: bool = False  # it holds none, but can piece each together from the lines before its reply
    subagent_writers: bool = False  # each writer is an agent of its own, with its own prompt and history
    mixes_conversations: bool = True  # one writer may hold several, so a wholly new history need not be a loss
    all_messages: bool = True  # it holds whatever people said, so with no message nobody asked
    segment_files: bool = False  # it is kept in our own segments, so it has footers and a digest, and may be chained


class Log(ABC):
    """A stream of events that may still be growing. Reading never writes."""

    format: str  # for display only
    sid: str
    abilities = Abilities()
    tier = "hot"
    disputed_ids: Collection[str] = ()  # ids known to be claimed by different messages, whatever their records say

    def __init__(self, path: Path) -> None:
        self.path = path
        self.skipped: Counter[str] = Counter()  # another tool's record types that mean nothing to us
        self.object_faults = 0  # how often an object could not be given
        # Goes up when what was already handed out no longer stands. `read` then starts from the top.
        self.generation = 0

    @abstractmethod
    def read(self) -> list[Event]:
        """The next few milliseconds' worth of new events, in session order. Empty does not mean finished."""

    @property
    @abstractmethod
    def progress(self) -> float:
        """How much of what `read` last saw on disk has been handed out; exactly 1 when it has caught up."""

    @property
    @abstractmethod
    def live(self) -> bool:
        """Whether a writer may still append."""

    @abstractmethod
    def problems(self, *, settled: bool = True) -> list[Problem]:
        """What is wrong so far. Unless `settled`, a half-written last line is waited for and not reported."""

    @abstractmethod
    def object(self, ref: str) -> bytes:
        """The checked bytes of a `sha256:` reference. Raises `ObjectError`."""

    @property
    def segments(self) -> "list[Segment]":
        """The segment files that hold events of this session."""
        return []

    @property
    def empty_segments(self) -> "list[Segment]":
        """Those that hold none."""
        return []

    def tails(self) -> "list[LineTail]":
        """Every file that it reads lines from."""
        return []

    @property
    def object_folders(self) -> list[Path]:
        return []

    @property
    def home(self) -> Path | None:
        """The folder where a new segment of it belongs. None for a log that we never write to."""
        return None

    @property
    def is_archived(self) -> bool:
        """What is read is then an unpacked copy."""
        return self.tier != "hot"

    @property
    def root(self) -> Path:
        """Where the sessions beside this one are."""
        return self.path.resolve().parent

    def body(self, event: Event, since_line: int = 1) -> bytes | None:
        """The body of a model request or response, or None if it was not recorded. Raises `ObjectError`.

        With `pieced_requests`, a request leaves out the history that stands before `since_line` in its file.
        """
        ref = event.record().get("body")
        return self.object(ref) if isinstance(ref, str) else None

    def clock_steps(self, w: str) -> list[tuple[Event, float]]:
        """A writer's events at which its wall clock jumped against its monotonic one, and by how many seconds."""
        return []

    def close(self) -> None:  # noqa: B027
        """Give up now what would otherwise go with the log's last event. No payload can be read afterwards."""

    def forget_bodies(self) -> None:  # noqa: B027
        """Free what was kept to make the next object quick to read."""

    def peek(self) -> list[Event]:
        """The last few events, to show while the history loads. They are not counted as read."""
        return []
