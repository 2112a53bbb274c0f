"""Small sessions with model calls, held in memory."""

from datetime import UTC, datetime, timedelta

from hansard_tui.errors import ObjectError
from hansard_tui.log.base import Abilities
from hansard_tui.log.decode import dumps, format_time
from hansard_tui.log.memory import MemoryLog
from hansard_tui.log.objects import ref_of
from hansard_tui.log.revision import Revision
from hansard_tui.sessions.session import Session
from hansard_tui.wire import parse_request

START = datetime(2025, 3, 1, 12, tzinfo=UTC)


def user(text, **fields):
    return {"role": "user", "content": text, **fields}


def assistant(text):
    return {"role": "assistant", "content": text}


def tool_use(name, arguments, result, call_id="c1"):
    call = {"id": call_id, "function": {"name": name, "arguments": dumps(arguments).decode()}}
    content = result if isinstance(result, str) else dumps(result).decode()
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": call_id, "content": content}]


def chat(*history, system="Be careful.", **fields):
    return {"model": "m-1", "messages": [{"role": "system", "content": system}, *history], **fields}


class Scene(MemoryLog):
    def __init__(self, sid="s_test"):
        super().__init__(sid)
        self.objects = {}
        self.count = 0
        self.session = Session(self)

    def object(self, ref):
        if ref not in self.objects:
            raise ObjectError(f"object {ref} is missing")
        return self.objects[ref]

    def put(self, value):
        data = value if isinstance(value, bytes) else dumps(value)
        self.objects[ref_of(data)] = data
        return ref_of(data)

    def add(self, type_, at=None, w="w_1", **fields):
        self.count += 1
        ts = format_time(START + timedelta(seconds=self.count if at is None else at))
        envelope = {"v": 3, "sid": self.sid, "w": w, "seq": self.count, "id": f"e_{self.count:04}", "ts": ts}
        return self.append(envelope | {"type": type_} | fields)

    def say(self, user_id, text, **fields):
        return self.add("message", user_id=user_id, text=text, **fields)

    def call(self, body, template=None, inputs=None, version=None, **fields):
        if fields.pop("rebuilt", False):
            self.abilities, fields["fidelity"] = Abilities(whole_requests=False), "reconstructed"
        request = parse_request(body)
        rev, parts = Revision(template or request.system, request.settings, request.tools).objects()
        self.objects |= parts
        known = {"turn_id": "t_1", "api": request.api, "model": request.model, "rev": rev, "fidelity": "exact"}
        if inputs:
            known["inputs"] = {name: self.put(value) for name, value in inputs.items()}
        call = self.add("model.request", **known | {"body": self.put(body)} | fields)
        if version:
            self.add("model.response", call_id=call.id, status="ok", model=version)
        return call

    def act(self, name, args=None, status="ok", output=None, **fields):
        action = self.add("agent.action", turn_id="t_1", kind="tool", name=name, args=args or {}, **fields)
        self.add("agent.action_result", turn_id="t_1", action_id=action.id, status=status, output=output)
        return action

    def correct(self, target, field, value):
        return self.add("correction", target_id=target.id, field=field, value=value, user_id="auditor")

    def view(self, **options):
        return self.session.read_all().view(**options)
