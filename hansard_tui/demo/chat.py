"""The scripted agent's side of the Chat Completions API: its history, and the bodies that it sends and gets."""

import json
from typing import Any

from hansard_tui.demo.script import Release
from hansard_tui.demo.shop import MAX_HISTORY, MODEL, MODEL_VERSION, TOOLS

_BYTES_PER_TOKEN = 4


def _json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


class Chat:
    def __init__(self, model_version: str = MODEL_VERSION) -> None:
        self._model_version = model_version
        self._history: list[dict[str, Any]] = []
        self._sent = b""
        self._calls = 0

    def hear(self, who: str, text: str) -> None:
        self._history.append({"role": "user", "content": f"{who}: {text}"})

    def request(self, release: Release, inputs: dict[str, Any]) -> bytes:
        if len(self._history) > MAX_HISTORY:
            newest = max(place for place, message in enumerate(self._history) if message["role"] == "user")
            del self._history[:newest]
        system = release.template.format(**{name: _json(value) for name, value in inputs.items()})
        messages = [{"role": "system", "content": system}, *self._history]
        settings = {"temperature": release.temperature, "max_completion_tokens": 400, "tool_choice": "auto"}
        self._calls += 1
        self._sent = _json({"model": MODEL, "messages": messages, "tools": TOOLS, **settings}).encode()
        return self._sent

    def text_reply(self, text: str, created: int) -> bytes:
        return self._reply({"role": "assistant", "content": text}, "stop", created)

    def tool_reply(self, tool: str, args: dict[str, Any], created: int) -> bytes:
        call = {"id": self._tool_call_id, "type": "function", "function": {"name": tool, "arguments": _json(args)}}
        return self._reply({"role": "assistant", "content": None, "tool_calls": [call]}, "tool_calls", created)

    def tool_result(self, result: Any) -> None:
        self._history.append({"role": "tool", "tool_call_id": self._tool_call_id, "content": _json(result)})

    @property
    def _tool_call_id(self) -> str:
        return f"call_demo{self._calls}"

    def _reply(self, message: dict[str, Any], finish_reason: str, created: int) -> bytes:
        self._history.append(message)
        read, written = len(self._sent) // _BYTES_PER_TOKEN, len(_json(message)) // _BYTES_PER_TOKEN
        body = {
            "id": f"chatcmpl-demo{self._calls}",
            "object": "chat.completion",
            "created": created,
            "model": self._model_version,
            "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
            "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
        }
        return _json(body).encode()
