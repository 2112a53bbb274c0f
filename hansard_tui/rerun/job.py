"""A captured call, edited and ready to send, and how far it falls short of what the model saw."""

from hashlib import sha256

from msgspec import UNSET, Struct

from hansard_tui.errors import HansardError
from hansard_tui.evidence.requests import sent
from hansard_tui.log.decode import dumps, loads
from hansard_tui.log.events import Call
from hansard_tui.rerun.compare import Decision
from hansard_tui.rerun.drop import drop_events
from hansard_tui.rerun.edits import DoesNotApply, Edits, Prompt, set_prompt, set_setting, set_text, tool_result
from hansard_tui.rerun.endpoint import Endpoint
from hansard_tui.rerun.guard import refuse_side_effects
from hansard_tui.rerun.restore import restore_messages
from hansard_tui.rerun.results import Caveat, Change, Subject
from hansard_tui.rerun.template import filling_of, placeholders
from hansard_tui.revisions.sides import stored_revision
from hansard_tui.secrets.redaction import scrub_named
from hansard_tui.sessions.view import View
from hansard_tui.wire import PATHS, parse_reply, parse_request
from hansard_tui.wire.content import Json, mapping, string
from hansard_tui.wire.model import Request

_SCRUBBED_REQUEST = Caveat(
    "scrubbed", "Secrets were scrubbed from the request, so the model gets placeholders where it first saw them."
)
_SCRUBBED_REPLY = Caveat(
    "scrubbed", "Secrets were scrubbed from the recorded reply, so an identical reply will differ."
)
_SERIALISED = Caveat(
    "reconstructed",
    "The request was reconstructed from what the program recorded, and is not the bytes that were sent.",
)
_IMPORTED = Caveat(
    "reconstructed",
    "The request was reconstructed from another tool's log. It may lack the prompt, tools or settings, "
    "so a divergence proves little.",
)
_HELD = Caveat(
    "held_by_provider",
    "Part of the history is on the provider's side, not in the request. Only the same provider and account "
    "can supply it, and only while they keep it.",
)
MAX_TIMES = 1000
MAX_CONCURRENCY = 256


class Captured(Struct):
    body: bytes
    request: Request
    headers: Json
    caveats: list[Caveat]


def captured_request(view: View, call: Call) -> Captured:
    """Raises if there is nothing that could be sent."""
    record = call.record()
    api = string(record.get("api"))
    if api not in (*PATHS, None, "unknown"):
        raise HansardError(f"API mismatch: the call is {api}, and only {', '.join(PATHS)} can be sent again")
    seen = sent(view, call)
    body, request = seen.body, seen.request
    if body is None or request is None:
        raise HansardError(seen.problem)
    caveats = []
    if seen.fidelity == "scrubbed":
        caveats.append(_SCRUBBED_REQUEST)
    elif seen.fidelity != "exact":
        caveats.append(_SERIALISED if view.log.abilities.whole_requests else _IMPORTED)
    if request.held_by_provider:
        caveats.append(_HELD)
    response = view.response(call)
    if response and response.record().get("fidelity") == "scrubbed":
        caveats.append(_SCRUBBED_REPLY)
    return Captured(body, request, mapping(record.get("headers")), caveats)


def made_decision(view: View, call: Call) -> bool:
    """False for a call that failed or never ended, such as one that an SDK went on to retry."""
    response = view.response(call)
    return response is not None and not response.failed


def recorded_decision(view: View, call: Call) -> Decision | None:
    """Raises `ObjectError` if the reply was altered or lost."""
    response = view.response(call)
    body = view.log.body(response) if response and not response.failed else None
    reply = None if body is None else parse_reply(body)
    return Decision.of(reply) if reply and reply.complete else None


def recorded_tokens(view: View, call: Call) -> int | None:
    response = view.response(call)
    usage = mapping(response.record().get("usage")) if response else {}
    counts = [usage[name] for name in ("input_tokens", "output_tokens") if type(usage.get(name)) is int]
    return sum(counts) if counts else None


class Options(Struct, frozen=True):
    times: int = 1
    concurrency: int = 4
    timeout_s: float = 120
    retries: int = 3
    min_similarity: float = 1

    def __post_init__(self) -> None:
        for name, value, least, most in (
            ("times", self.times, 1, MAX_TIMES),
            ("concurrency", self.concurrency, 1, MAX_CONCURRENCY),
            ("timeout", self.timeout_s, 0.01, 86400),
            ("retries", self.retries, 0, 100),
            ("min-similarity", self.min_similarity, 0, 1),
        ):
            if not least <= value <= most:
                raise HansardError(f"{name} must be from {least} to {most}")


class Job(Struct):
    subject: Subject
    body: bytes = b""
    headers: Json = {}
    obstacle: str | None = None  # why it is not sent
    applies: bool = True  # False if the obstacle is only that the call has no such part as an edit names

    @property
    def key(self) -> str:
        """Names the question that is asked, so that only an answer to the same one is reused."""
        subject = self.subject
        return sha256(dumps([subject.sid, subject.id, subject.recorded, self.headers]) + self.body).hexdigest()


def prepare(view: View, call: Call, edits: Edits, endpoint: Endpoint | None) -> Job:
    """Never raises for a fault of the call itself: that becomes the job's obstacle."""
    subject = Subject(id=call.id, sid=view.session.sid, session=str(view.log.path), ts=call.ts, rev=call.rev)
    try:
        captured = captured_request(view, call)
        subject.api, subject.caveats = captured.request.api, captured.caveats
        subject.recorded = recorded_decision(view, call)
        if endpoint:
            endpoint.url(subject.api)
        body = captured.body
        fields = loads(body)
        subject.changes = _apply(view, call, captured.request, fields, edits)
        refuse_side_effects(view, call, fields)
    except HansardError as error:
        return Job(subject, obstacle=str(error), applies=not isinstance(error, DoesNotApply))
    return Job(subject, dumps(fields) if subject.changes else body, captured.headers)


def _apply(view: View, call: Call, request: Request, body: Json, edits: Edits) -> list[Change]:
    drop, changes = drop_events(view, call, request, body, edits.drop)
    for name, text in edits.tool_results.items():
        item = tool_result(request, name)
        if item.text != text:
            set_text(body, item.path, text)
            changes.append(Change(f"result of {item.name or name}", item.text, text))
    if edits.restore:
        changes += restore_messages(view, call, body, edits.restore)
    if edits.prompt:
        text = filled_prompt(view, call, edits.prompt, request.system or "")
        if text != (request.system or ""):
            set_prompt(body, parse_request(body, request.api), text)
            changes.append(Change("prompt", request.system or "", text))
    drop.apply()
    model = {"model": edits.model} if edits.model else {}
    for name, value in (model | edits.settings | dict.fromkeys(edits.unset, UNSET)).items():
        old = set_setting(body, name, value)
        if repr(old) != repr(value):
            # Some gateways take a key as a setting.
            changes.append(Change(name, scrub_named(name, old), scrub_named(name, value)))
    return changes


def filled_prompt(view: View, call: Call, prompt: Prompt, as_sent: str) -> str:
    """The new prompt as this call's harness would have sent it."""
    wanted = placeholders(prompt.text)
    if prompt.is_template is False or not (prompt.is_template or wanted):
        return prompt.text
    template = stored_revision(view.session, call.rev).prompt if call.rev else None
    filling = filling_of(as_sent if template is None else template, as_sent)
    if filling is None:
        if prompt.is_template or wanted & placeholders(template or ""):
            raise HansardError("cannot tell how this call's template was filled in; give the prompt's full text")
        return prompt.text
    if not prompt.is_template and not wanted & filling.values.keys():
        return prompt.text
    if prompt.is_template and (unknown := wanted - filling.values.keys() - placeholders(as_sent)):
        raise HansardError(f"this call has no value for the new template's {', '.join(sorted(unknown))}")
    filled = filling.fill(prompt.text)
    return filling.before + filled + filling.after if prompt.is_template else filled
