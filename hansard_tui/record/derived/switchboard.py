"""Puts each model call through to its session, among any number that share a root."""

import sqlite3
import threading
import time
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from zlib import crc32

from msgspec import Struct

from hansard_tui.log.revision import canonical
from hansard_tui.record.background import has_ended, id_if_under_way, response_in, unanswered
from hansard_tui.record.bodies import BodyScrubber
from hansard_tui.record.calls import credentials_in
from hansard_tui.record.derived.agents import ParsedRequest, TracedRun, read_request
from hansard_tui.record.derived.clues import mark
from hansard_tui.record.derived.finder import Finder, PastCall
from hansard_tui.record.derived.sent import Sent, session_named_in, user_in
from hansard_tui.record.derived.session import DerivedSession, OpenCall
from hansard_tui.record.derived.templates import template_of
from hansard_tui.record.draft import Draft
from hansard_tui.record.exchange import Outcome, never_raising
from hansard_tui.record.stamps import new_id
from hansard_tui.record.syncing import logger
from hansard_tui.secrets.redaction import DEFAULT_REDACTOR, Redactor
from hansard_tui.wire.content import mapping, objects, string
from hansard_tui.wire.model import CHAT, Reply

MAX_OPEN_SESSIONS = 1000
IDLE_S = 600  # then a session's segment is ended, so that `tier` and `prune` may have it

_FORGET_EVERY_S = 6 * 3600


class PendingCall(Struct):
    """A call whose response is still to come."""

    session: DerivedSession
    opened: OpenCall
    parsed: ParsedRequest
    in_background: bool = False
    marks: list[int] = []  # to be left besides the call's own


class Switchboard:
    """Safe across threads. Other processes may record to the same root."""

    def __init__(self, root: Path, agent: str, redactor: Redactor | None = DEFAULT_REDACTOR) -> None:
        self.root = root
        self.calls = 0
        self._agent = agent
        self._redactor = redactor
        self._bodies = BodyScrubber(redactor)
        self._finder = Finder(root)
        self._sessions: OrderedDict[str, DerivedSession] = OrderedDict()  # the longest idle first
        self._lock = threading.RLock()
        self._forget_at = 0.0

    def begin(self, sent: Sent) -> PendingCall:
        with self._lock:
            draft, body = Draft(self._redactor, {}), None
            if sent.body is not None:
                body = self._bodies.scrub(sent.body, draft, credentials_in(sent.headers) if self._redactor else [])
            fields = mapping(body and body.value)
            request, trail = read_request(fields, sent.api)
            user = sent.details["user_id"] = sent.details.get("user_id") or user_in(fields)
            if request and request.system and sent.details.get("template") is None:
                sent.details["template"] = template_of(request.system)
            parsed = ParsedRequest(request, trail, sent.at, user, sent.trace, sent.subagent, sent.task)
            session = self._session(sent.sid or session_named_in(fields) or self._find(parsed), sent.at)
            self.calls += 1
            opened = session.begin(sent, parsed, body, draft)
            return PendingCall(session, opened, parsed, in_background=fields.get("background") is True)

    def end(self, pending: PendingCall, outcome: Outcome, at: datetime) -> None:
        with self._lock:
            session, parsed, call = pending.session, pending.parsed, pending.opened.call
            call.awaiting = id_if_under_way(outcome) if pending.in_background else None
            session.end(pending.opened, outcome, at)
            session.used = time.monotonic()
            reply = call.reply if call.status == "ok" else None
            marks = list(pending.marks)
            if call.awaiting:
                marks.append(mark("id", call.awaiting))
            elif parsed.trail:
                marks += parsed.trail.marks(reply, [] if call.api == CHAT else _reply_ids(outcome))
            past = _past_call(session.recorder.sid, parsed, at, reply, failed=call.status != "ok")
            past.unnamed = pending.opened.unnamed
            with self._finding():
                session.latest = self._finder.remember(past, marks)

    def fetched(self, response_id: str, headers: Mapping[str, str], outcome: Outcome, at: datetime) -> bool:
        """Ends the background call that this reply is for. False if none is waiting for it."""
        if not has_ended(outcome):
            return False
        with self._lock:
            sid = None
            with self._finding():
                sid = self._finder.session_with(mark("id", response_id))
            first = unanswered(self.root / sid, response_id) if sid else None
            if sid is None or first is None:
                return False
            session = self._session(sid, at)
            opened = session.resume(first, headers)
            parsed = opened.step.parsed if opened.step else ParsedRequest(None, None, at, None)
            self.end(PendingCall(session, opened, parsed), outcome, at)
            return True

    def session_with(self, left: int) -> str | None:
        """Of the call that left a mark."""
        with self._lock:
            return self._finder.session_with(left)

    def twin(self, sent: Sent, reply: Reply | None, at: datetime, *, failed: bool, marks: list[int]) -> str | None:
        """The session that has this traced call from the wire already. It learns the speaker, if it lacked one."""
        with self._lock:
            user = sent.details.get("user_id")
            reported = _past_call("", ParsedRequest(None, None, sent.at, user), at, reply, failed=failed)
            twin = self._finder.take_twin(reported, marks)
            if twin and twin.unnamed and user and (self.root / twin.sid).is_dir():
                self._session(twin.sid, at).correct(twin.unnamed, "user_id", user, "The call's span names its user.")
            return twin.sid if twin else None

    def tool_ran(self, sid: str, ran: TracedRun, marks: list[int]) -> None:
        with self._lock:
            session = self._session(sid, ran.start)
            session.tool_ran(ran)
            past = _past_call(sid, ParsedRequest(None, None, ran.start, None, ran.trace), ran.end, None, failed=False)
            session.latest = self._finder.remember(past, marks)

    def sync(self, sid: str) -> None:
        with self._lock:
            session = self._sessions.get(sid)
        if session:
            session.recorder.sync()

    def tidy(self, room_for: int = 0) -> None:
        """Closes the sessions that are idle, or too many."""
        with self._lock:
            now = time.monotonic()
            for _ in range(len(self._sessions)):
                sid, session = next(iter(self._sessions.items()))
                if len(self._sessions) + room_for <= MAX_OPEN_SESSIONS and now - session.used < IDLE_S:
                    break
                if session.open_calls:
                    self._sessions.move_to_end(sid)
                    continue
                del self._sessions[sid]
                with never_raising(None):
                    session.close(wait=False)
            if now >= self._forget_at:
                self._forget_at = now + _FORGET_EVERY_S
                with self._finding():
                    self._finder.forget_old()

    def let_go_of_finder(self) -> None:
        """Until the next call. A database's connection must not be carried through a fork."""
        with self._lock:
            self._finder.close()

    def close(self) -> None:
        with self._lock:
            while self._sessions:
                with never_raising(None):
                    self._sessions.popitem()[1].close(wait=True)
            self._finder.close()

    def _find(self, parsed: ParsedRequest) -> str:
        found = None
        if parsed.trail:
            with self._finding():
                found = self._finder.find(parsed.trail.clues(), _caller(parsed), _prompt(parsed), parsed.at.timestamp())
        # One that was archived or deleted stays so.
        return found if found and (self.root / found).is_dir() else new_id("s")

    def _session(self, sid: str, at: datetime) -> DerivedSession:
        session = self._sessions.get(sid)
        if session is None or session.recorder.writer.closed:
            self.tidy(room_for=1)
            session = DerivedSession(self.root, sid, self._agent, self._redactor, self._bodies, at)
            self._sessions[sid] = session
        self._sessions.move_to_end(sid)
        session.used = time.monotonic()
        with self._finding():
            latest = self._finder.latest(sid)
            if latest != session.latest:
                session.latest = latest
                session.forget()
        return session

    @contextmanager
    def _finding(self) -> Iterator[None]:
        """Without the finder a call is still recorded, though perhaps apart from its conversation."""
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            logger.error("hansard-tui: conversations cannot be followed in %s: %s", self.root, error)
            self._finder.start_over_if_damaged(error)


def _caller(parsed: ParsedRequest) -> int | None:
    return None if parsed.user is None else mark(parsed.user)


def _prompt(parsed: ParsedRequest) -> int | None:
    prompt = parsed.request and parsed.request.system
    return crc32(prompt.encode(errors="surrogatepass")) if isinstance(prompt, str) else None


def _past_call(sid: str, parsed: ParsedRequest, ended: datetime, reply: Reply | None, *, failed: bool) -> PastCall:
    said = tokens = None
    if reply and (reply.text or reply.tool_calls):
        # A trace may cut a long text, and may leave out a tool call's id, or the words that come before it.
        asked = sorted(canonical([call.name, call.arguments]).decode() for call in reply.tool_calls)
        said = mark(*asked or ["".join(reply.text.split())[:100]])
    if reply and reply.usage.get("output_tokens"):
        tokens = reply.usage["output_tokens"] % 2**63  # the most that SQLite holds
    times = parsed.at.timestamp(), ended.timestamp()
    return PastCall(sid, _caller(parsed), _prompt(parsed), *times, failed, said, tokens, None, parsed.trace is not None)


def _reply_ids(outcome: Outcome) -> list[str]:
    """A later request may name these in place of repeating the reply."""
    response = response_in(outcome)
    return [given for holder in (response, *objects(response.get("output"))) if (given := string(holder.get("id")))]
