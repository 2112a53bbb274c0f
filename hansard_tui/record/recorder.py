"""One process's handle on a session."""

import os
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from hansard_tui.errors import WriterError
from hansard_tui.log.base import REVISIONS
from hansard_tui.log.events import CORRECTION, JOIN, LEAVE, MESSAGE, NOTE, TURN_START, Record
from hansard_tui.record import scope, syncing
from hansard_tui.record.activity import Activity, sessions
from hansard_tui.record.bodies import BodyScrubber
from hansard_tui.record.draft import Draft
from hansard_tui.record.earlier import records_with
from hansard_tui.record.references import MessageRef, Reference, References, cause_fields, id_of, ids_of
from hansard_tui.record.segment import SegmentWriter
from hansard_tui.record.stamps import Stamps
from hansard_tui.record.store import ObjectWriter, SessionObjects
from hansard_tui.record.turn import Turn
from hansard_tui.secrets.redaction import DEFAULT_REDACTOR, Redactor
from hansard_tui.version import __version__

_IDENTITIES = ("user_id", "tenant", "thread", "reply_to", "caused_by", "caused_by_results", "context_message_ids")


class SessionRecorder:
    """Writes one segment of the session `path/session_id`. Other processes may write theirs at the same time."""

    takes_captured_calls = True

    def __init__(
        self,
        *,
        path: str | os.PathLike[str],
        agent: str,
        app: str | None = None,
        session_id: str | None = None,
        meta: Mapping[str, Any] | None = None,
        clock: Callable[[], float] | None = None,
        wall_clock: Callable[[], datetime] | None = None,
        ids: Callable[[str], str] | None = None,
        redact: Redactor | None = DEFAULT_REDACTOR,
    ) -> None:
        """For tests and scripted scenarios, `clock` gives `mono`, `wall_clock` `ts`, and `ids` an id for a prefix."""
        if not (redact is None or hasattr(redact, "redact_value")):
            raise TypeError("redact must be a Redactor, or None to keep secrets")
        self._agent = agent
        self.redactor = redact
        self.bodies = BodyScrubber(redact)
        self.stamps = Stamps(clock, wall_clock, ids)
        self.sid = self.stamps.new_id("s") if session_id is None else session_id
        self.dir = self._locate(Path(path))
        # Absolute, so that the program may change its directory.
        folder = self.folder = self.dir.absolute()
        self.activity = Activity(self)
        self.unfinished: set[Callable[[], None]] = set()  # each ends a captured call that is still open
        about = {"agent": agent, "app": app, "hansard_tui_version": __version__, "host": socket.gethostname()}
        start = self.draft({}).add(meta={**about, **(meta or {})})
        self.writer = SegmentWriter(folder, self.sid, start.fields, self.stamps)
        self.objects = SessionObjects(folder, self.writer.unsynced)
        self.revisions = ObjectWriter(folder.parent / REVISIONS, syncing.shared)
        if self.takes_captured_calls:
            sessions.opened(self)

    def _locate(self, root: Path) -> Path:
        sid = self.sid
        if not sid.strip() or sid.startswith(".") or sid.lower() == REVISIONS or any(c in sid for c in "/\\\0"):
            raise ValueError(f"invalid session_id {sid!r}: it must be a plain folder name, and not {REVISIONS!r}")
        if root.is_file():
            raise ValueError(f"path must be a folder of sessions, not a file: {root}")
        return root / sid

    @property
    def writer_id(self) -> str:
        return self.writer.id

    @property
    def path(self) -> Path:
        """This process's segment."""
        return self.dir / f"{self.writer.id}.jsonl"

    @property
    def lost(self) -> int:
        """How many events could not be written, captured calls included."""
        return self.writer.lost

    def draft(self, fields: Record) -> Draft:
        return Draft(self.redactor, fields)

    def write(self, kind: str, prefix: str, draft: Draft, entities: Mapping[str, Any] | None = None) -> str:
        if entities:
            draft.add(entities=entities)
        event_id = self.stamps.new_id(prefix)
        self.writer.append(kind, event_id, draft.fields)
        return event_id

    @contextmanager
    def storing(self) -> Iterator[None]:
        """Surrounds the writing of an event's objects: if that fails, the event is lost."""
        self.writer.require_open()
        try:
            yield
        except WriterError as error:
            self.writer.count_loss(str(error))
            raise

    def message(
        self,
        *,
        user_id: str,
        text: str,
        client_ts: str | None = None,
        thread: str | int | None = None,
        reply_to: Reference | None = None,
        entities: Mapping[str, Any] | None = None,
    ) -> MessageRef:
        draft = self.draft({}).identify(user_id=user_id).add(text=text, client_ts=client_ts)
        if thread is not None:
            draft.identify(thread=str(thread))
        if reply_to is not None:
            draft.fields["reply_to"] = id_of(reply_to)
        message_id = self.write(MESSAGE, "m", draft, entities)
        self.activity.heard(message_id, text)
        return MessageRef(message_id, user_id)

    def join(self, user_id: str, display_name: str | None = None) -> None:
        self.write(JOIN, "e", self.draft({}).identify(user_id=user_id).add(display_name=display_name))

    def leave(self, user_id: str) -> None:
        self.write(LEAVE, "e", self.draft({}).identify(user_id=user_id))

    def note(self, text: str) -> None:
        self.write(NOTE, "e", self.draft({}).add(text=text))

    def correct(self, *, target_id: Reference, field: str, value: Any, user_id: str, reason: str = "") -> str:
        """Replaces one field of an earlier event in the corrected view. Gives the correction's id.

        `caused_by` replaces all the causes, so it takes a second correction if results are or were among them.
        """
        target = id_of(target_id)
        values = {field: value}
        if field == "caused_by" and (isinstance(value, list | tuple | None) or hasattr(value, "id")):
            values = cause_fields(value, self.folder)
            if "caused_by_results" not in values and self._names_results(target):
                values["caused_by_results"] = None
        made = [self.write_correction(target, name, new, user_id, reason) for name, new in values.items()]
        return made[0]

    def write_correction(self, target: str, field: str, value: Any, user_id: str, reason: str) -> str:
        draft = self.draft({"target_id": target}).add(field=field)
        if field in _IDENTITIES and isinstance(value, list | tuple):
            draft.identify(value=[getattr(item, "id", item) for item in value])
        elif field in _IDENTITIES:
            draft.identify(value=getattr(value, "id", value))
        else:
            draft.add(value=value)
        return self.write(CORRECTION, "c", draft.identify(user_id=user_id).add(reason=reason))

    def _names_results(self, target: str) -> bool:
        for record in records_with(self.folder, target):
            if record.get("target_id") == target and record.get("field") == "caused_by_results":
                return True
            if record["id"] == target:
                return bool(record.get("caused_by_results"))
        return False

    def turn(self, context: References | None = None, *, entities: Mapping[str, Any] | None = None) -> Turn:
        """Starts a turn. `context` is the messages that the agent can see."""
        turn_id = self.stamps.new_id("t")
        message_ids = ids_of(context)
        fields = {"turn_id": turn_id, "context_message_ids": message_ids}
        if entities:
            self.draft(fields).add(entities=entities)
        self.writer.append(TURN_START, turn_id, fields)
        turn = Turn(self, turn_id, message_ids)
        self.activity.began(turn)
        return turn

    @contextmanager
    def attach(self, turn: Reference) -> Iterator[Turn]:
        """Files captured calls under a turn begun elsewhere: in another thread or process, or by `hansard`."""
        attached = turn if isinstance(turn, Turn) else self.activity.turns.get(id_of(turn))
        begun_elsewhere = attached is None
        if attached is None:
            attached = Turn(self, id_of(turn))
            self.activity.began(attached)
        scope.enter(attached.session, attached)
        try:
            yield attached
        finally:
            scope.leave(attached.session, attached)
            if begun_elsewhere:
                self.activity.ended(attached)

    def reopened(self) -> "LateRecorder":
        """One more handle on this session, for something that arrives when this one may be closed."""
        return LateRecorder(path=self.folder.parent, session_id=self.sid, agent=self._agent, redact=self.redactor)

    def sync(self) -> None:
        """Returns when all that was recorded is on the disk itself. Unasked, that happens within a second."""
        self.writer.sync()

    def close(self, reason: str = "complete", *, wait: bool = False) -> None:
        """The last sync starts at once, in the background. With `wait`, this returns when it is done."""
        sessions.closed(self)
        while finishers := list(self.unfinished):  # to finish one may leave another
            self.unfinished.difference_update(finishers)
            for finish in finishers:
                finish()
        self.writer.close(self.draft({}).clean("reason", reason), wait)

    def __enter__(self) -> Self:
        scope.enter(self, None)
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        scope.leave(self, None)
        scope.close_after(error, self.close, "complete")

    def __repr__(self) -> str:
        return f"<Session {self.dir}>"


class LateRecorder(SessionRecorder):
    """A handle that capture opens for one call. No other call is filed in it."""

    takes_captured_calls = False
