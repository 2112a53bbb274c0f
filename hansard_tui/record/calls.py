"""Records one model call: its request before it is sent, and its response however it ends."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

from hansard_tui.log.decode import dumps
from hansard_tui.log.events import REQUEST, RESPONSE
from hansard_tui.log.revision import Revision
from hansard_tui.record.bodies import Body
from hansard_tui.record.draft import Draft, error_text
from hansard_tui.record.scope import Details, close_after
from hansard_tui.secrets.names import looks_random, secret_kind
from hansard_tui.secrets.redaction import mark
from hansard_tui.wire import PATHS, parse_reply, parse_request
from hansard_tui.wire.model import Reply, Request
from hansard_tui.wire.request import without_conversation

if TYPE_CHECKING:
    from hansard_tui.record.recorder import SessionRecorder
    from hansard_tui.record.turn import Turn

# What it takes to send a call again or to look it up with the provider. No other header is stored.
KEPT_HEADERS = frozenset(
    {
        "anthropic-beta",
        "anthropic-version",
        "content-type",
        "openai-beta",
        "request-id",
        "user-agent",
        "x-request-id",
        "x-stainless-retry-count",
    }
)


_PROVIDERS = {
    "api.openai.com": "openai",
    "api.anthropic.com": "anthropic",
    "openai.azure.com": "azure.ai.openai",
}


def provider_at(host: str) -> str:
    return next((name for domain, name in _PROVIDERS.items() if f".{host}".endswith(f".{domain}")), host)


def _kept(headers: Mapping[str, str] | None) -> dict[str, str] | None:
    return {name.lower(): value for name, value in (headers or {}).items() if name.lower() in KEPT_HEADERS} or None


def credentials_in(headers: Mapping[str, str] | None) -> list[str]:
    values = [str(value).rpartition(" ")[2] for name, value in (headers or {}).items() if secret_kind(name)]
    return [value for value in values if value.isascii() and looks_random(value)]


def _parsed(body: Body | None, api: str | None) -> Request | None:
    if body is None or not isinstance(body.value, dict):
        return None
    try:
        return parse_request(without_conversation(body.value) if api in PATHS else body.value, api)
    except ValueError:
        return None


class ModelCall:
    """As a `with` block, it records an exception or a missing response as the call's end."""

    def __init__(
        self, session: "SessionRecorder", turn: "Turn | None", api: str | None, headers: Mapping[str, str] | None
    ) -> None:
        self.id = ""  # of the request, once that is written
        self.api = api
        self.rev: str | None = None
        self.finished = False
        self.status: str | None = None  # of the response, once that is written
        self.reply = Reply()  # as it is stored
        self.awaiting: str | None = None  # the provider's id for a reply that is still being made
        self._session = session
        self._turn = turn
        self._turn_field = {"turn_id": turn.id} if turn else {}
        self._headers = _kept(headers)
        self._credentials = credentials_in(headers) if session.redactor else []
        self._sent: float | None = None

    def request(self, request: Any, details: Details) -> Self:
        draft = self._session.draft({})
        with self._session.storing():
            body = self._session.bodies.scrub(request, draft, self._credentials)
        return self.write_request(body, draft, details)

    def write_request(self, body: Body | None, draft: Draft, details: Details) -> Self:
        """`draft` is the one that the body was scrubbed for. A trace may report a call without its body."""
        session, api = self._session, self.api
        draft.fields = self._turn_field | draft.fields
        parsed = _parsed(body, api)
        self.api = api or (parsed.api if parsed else "unknown")
        about: dict[str, Any] = {"api": self.api, "model": parsed and parsed.model, "headers": self._headers}
        about |= details
        template, inputs = about.pop("template", None), about.pop("inputs", None)
        identities = {name: about.pop(name, None) for name in ("user_id", "tenant")}
        draft.identify(**{name: who for name, who in identities.items() if who is not None})
        draft.add_given(**about)
        with session.storing():
            self.rev = self._store_revision(parsed, draft.clean("template", template))
            draft.fields |= {"rev": self.rev, "fidelity": body.fidelity if body else "reconstructed"}
            if body:
                draft.fields["body"] = session.objects.put_request(body.data)
            if inputs:
                named = draft.clean("inputs", inputs).items()
                draft.fields["inputs"] = {name: session.objects.put(dumps(value)) for name, value in named}
        self.id = session.write(REQUEST, "e", draft)
        self._sent = session.stamps.mono()
        return self

    def response(
        self,
        body: Any = None,
        *,
        status: str | None = None,
        http_status: int | None = None,
        error: str | BaseException | None = None,
        latency_ms: float | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        """`body` is bytes (JSON or a stream of events), a dict, an SDK's reply, or a list of streamed events."""
        session = self._session
        if latency_ms is None and self._sent is not None:
            latency_ms = round((session.stamps.mono() - self._sent) * 1000, 1)
        draft = session.draft({**self._turn_field, "call_id": self.id})
        reply = self.reply
        known = self.api in PATHS  # of another API's reply we cannot tell whether it went well
        if body is not None:
            streamed = known and isinstance(body, list | tuple)
            with session.storing():
                stored = session.bodies.scrub(body, draft, self._credentials, streamed=streamed)
                draft.fields |= {"body": session.objects.put(stored.data), "fidelity": stored.fidelity}
            reply = self.reply = parse_reply(stored.original, self.api)
            if stored.fidelity == "scrubbed":
                self.reply = parse_reply(stored.data, self.api)
        error = error_text(error) or (known and reply.error) or None
        if not error and http_status and http_status >= 300:
            error = f"HTTP {http_status}"
        for credential in self._credentials:
            if isinstance(error, str) and credential in error:
                error = error.replace(credential, mark("api_key"))
                draft.removed(["api_key"])
        whole = reply.complete or (body is not None and not known)
        if not status and error:
            status = "error"
        draft.add(status=status or ("ok" if whole else "incomplete"), latency_ms=latency_ms)
        draft.add_given(
            http_status=http_status, model=reply.model, usage=reply.usage or None, error=error, headers=_kept(headers)
        )
        if self.awaiting:
            draft.identify(awaiting=self.awaiting)
        session.write(RESPONSE, "e", draft)
        self.finished, self.status = True, draft.fields["status"]
        if self._turn:
            self._turn.replied(self.id, reply)

    def _store_revision(self, request: Request | None, template: str | None) -> str | None:
        if not request and template is None:
            return None
        revision = Revision(request.system, request.settings, request.tools) if request else Revision()
        if template is not None:
            revision.prompt = template
        rev, objects = revision.objects()
        for data in objects.values():
            self._session.revisions.put(data)
        return rev

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if not self.finished:
            close_after(error, lambda status: self.response(status=status, error=error), "incomplete")

    def __repr__(self) -> str:
        return f"<ModelCall {self.id}>"
