"""A captured call, edited and ready to send."""

from hashlib import sha256

from msgspec import UNSET, Struct

from hansard_tui.errors import HansardError
from hansard_tui.log.decode import dumps, loads
from hansard_tui.log.events import Call
from hansard_tui.rerun.captured import captured_request, recorded_decision, recorded_template, refuse_side_effects
from hansard_tui.rerun.edits import DoesNotApply, Edits, Prompt, set_prompt, set_setting, set_text, tool_result
from hansard_tui.rerun.endpoint import Endpoint
from hansard_tui.rerun.restore import restore_messages
from hansard_tui.rerun.results import Change, Subject
from hansard_tui.rerun.template import filling_of, placeholders
from hansard_tui.secrets.redaction import DEFAULT_REDACTOR
from hansard_tui.sessions.view import View
from hansard_tui.wire import parse_request
from hansard_tui.wire.content import Json
from hansard_tui.wire.model import Request

MAX_TIMES = 1000
MAX_CONCURRENCY = 256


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
        refuse_side_effects(fields)
    except HansardError as error:
        return Job(subject, obstacle=str(error), applies=not isinstance(error, DoesNotApply))
    return Job(subject, dumps(fields) if subject.changes else body, captured.headers)


def _apply(view: View, call: Call, request: Request, body: Json, edits: Edits) -> list[Change]:
    changes = []
    for name, text in edits.tool_results.items():
        item = tool_result(request, name)
        if item.text != text:
            set_text(body, item.path, text)
            changes.append(Change(f"result of {item.name or name}", item.text, text))
    if edits.restore:
        changes += restore_messages(view, call, body, edits.restore)
    if edits.prompt:
        text = _filled(view, call, edits.prompt, request.system or "")
        if text != (request.system or ""):
            set_prompt(body, parse_request(body, request.api), text)
            changes.append(Change("prompt", request.system or "", text))
    model = {"model": edits.model} if edits.model else {}
    for name, value in (model | edits.settings | dict.fromkeys(edits.unset, UNSET)).items():
        if repr(old := set_setting(body, name, value)) != repr(value):
            hidden = (DEFAULT_REDACTOR.redact_value({name: side})[0].popitem()[1] for side in (old, value))
            changes.append(Change(name, *hidden))  # some gateways take a key as a setting
    return changes


def _filled(view: View, call: Call, prompt: Prompt, sent: str) -> str:
    """The new prompt as this call's harness would have sent it."""
    wanted = placeholders(prompt.text)
    if prompt.is_template is False or not (prompt.is_template or wanted):
        return prompt.text
    template = recorded_template(view, call)
    filling = filling_of(sent if template is None else template, sent)
    if filling is None:
        if prompt.is_template or wanted & placeholders(template or ""):
            raise HansardError("cannot tell how this call's template was filled in; give the prompt's full text")
        return prompt.text
    if not prompt.is_template and not wanted & filling.values.keys():
        return prompt.text
    if prompt.is_template and (unknown := wanted - filling.values.keys() - placeholders(sent)):
        raise HansardError(f"this call has no value for the new template's {', '.join(sorted(unknown))}")
    filled = filling.fill(prompt.text)
    return filling.before + filled + filling.after if prompt.is_template else filled
