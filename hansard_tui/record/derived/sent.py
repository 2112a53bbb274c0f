"""A request, and what it says about its conversation and its speaker."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

from msgspec import Struct

from hansard_tui.log.base import REVISIONS
from hansard_tui.record.scope import Details
from hansard_tui.wire.content import Json, decoded, mapping, string

SESSION_HEADER = "x-hansard-session"
USER_HEADER = "x-hansard-user"

_OWN_SESSION_HEADERS = ("x-claude-code-session-id", "session_id")  # the second is Codex's
_SESSION_KEYS = ("session_id", "conversation_id", "thread_id")


class Sent(Struct):
    body: bytes | Json | None  # None if it is not known
    api: str
    headers: Mapping[str, str]
    details: Details
    at: datetime
    sid: str | None = None  # if the caller names one
    # Known only of a call that a trace reports.
    trace: str | None = None
    subagent: str | None = None
    task: list[str] = []  # what the agent was asked, if the body is not known
    fields: dict[str, Any] = {}  # for its event

    @classmethod
    def over_http(cls, body: bytes, api: str, headers: Mapping[str, str], details: Details) -> "Sent":
        """`headers` ignores case."""
        if user := headers.get(USER_HEADER):
            details["user_id"] = user
        name = _first_name([headers.get(name) for name in (SESSION_HEADER, *_OWN_SESSION_HEADERS)])
        return cls(body, api, headers, details, datetime.now(UTC), name and session_id_for(name))


def session_named_in(body: Json) -> str | None:
    metadata = mapping(body.get("metadata"))
    packed = mapping(decoded(metadata.get("user_id")))  # Claude Code puts JSON there
    names = [string(body.get("conversation")), mapping(body.get("conversation")).get("id")]
    names += [holder.get(key) for holder in (body, metadata, packed) for key in _SESSION_KEYS]
    name = _first_name(names)
    return name and session_id_for(name)


def user_in(body: Json) -> str | None:
    in_metadata = mapping(body.get("metadata")).get("user_id")
    if isinstance(decoded(in_metadata), dict):
        in_metadata = None
    return _first_name([body.get("user"), body.get("safety_identifier"), in_metadata])


def _first_name(values: list[Any]) -> str | None:
    return next((str(value) for value in values if type(value) is int or string(value)), None)


def session_id_for(name: str) -> str:
    """The name itself if it is a safe name for a folder; else something like it, which no other name shares."""
    if re.fullmatch(r"\w[\w.@=+-]{0,99}", name, re.ASCII) and name.lower() != REVISIONS and ".hansard" not in name:
        return name
    readable = re.sub(r"\W+", "-", name, flags=re.ASCII).strip("-")[:60] or "session"
    return f"{readable}-{sha256(name.encode(errors='backslashreplace')).hexdigest()[:12]}"
