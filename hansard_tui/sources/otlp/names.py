"""The names under which libraries record each thing, and which of them a span uses."""

import re
from functools import cached_property, lru_cache

from hansard_tui.log.events import Record
from hansard_tui.sources.otlp.records import HIDDEN, label
from hansard_tui.wire.content import decoded, mapping

MODEL = "model"
TOOL = "tool"
AGENT = "agent"
RAW = "raw"  # LiteLLM's span for the request and reply of the model call around it

_KINDS: dict[str, dict[str, str | None]] = {
    "ai.operationId": {
        **dict.fromkeys(("ai.generatetext.dogenerate", "ai.generateobject.dogenerate"), MODEL),
        **dict.fromkeys(("ai.streamtext.dostream", "ai.streamobject.dostream"), MODEL),
        **dict.fromkeys(("ai.generatetext", "ai.generateobject", "ai.streamtext", "ai.streamobject"), AGENT),
        "ai.toolcall": TOOL,
    },
    "gen_ai.operation.name": {
        **dict.fromkeys(("chat", "generate_content", "text_completion", "call_llm"), MODEL),
        "execute_tool": TOOL,
        "invoke_agent": AGENT,
        **dict.fromkeys(("embeddings", "create_agent", "retrieval", "invoke_workflow"), None),
    },
    "openinference.span.kind": {"llm": MODEL, "tool": TOOL, "agent": AGENT, "embedding": None, "chain": None},
    "llm.request.type": {"chat": MODEL, "completion": MODEL, "embedding": None, "rerank": None},
    "traceloop.span.kind": {"tool": TOOL, "agent": AGENT},
    "langfuse.observation.type": {"generation": MODEL, "tool": TOOL, "agent": AGENT},
}
_SIGNS_OF_A_CALL = (
    "gen_ai.usage.output_tokens",
    "gen_ai.usage.completion_tokens",
    "gen_ai.output.messages",
    "gcp.vertex.agent.llm_request",
)

_CONVERSATION = (
    "gen_ai.conversation.id",
    "session.id",
    "langfuse.session.id",
    "gcp.vertex.agent.session_id",
    "traceloop.association.properties.session_id",
)
_USER = ("user.id", "enduser.id", "langfuse.user.id", "user.name", "user.email")
# What the request gave the provider as its user. It may be a hash, so any other name comes first.
_CALLER = ("llm.user", "gen_ai.user", "gen_ai.request.user", "metadata.user_api_key_end_user_id")
# Applications choose the keys of their metadata. Libraries record it under a prefix, or as one JSON object.
_METADATA_PREFIXES = (
    "ai.telemetry.metadata.",
    "traceloop.association.properties.",
    "langsmith.metadata.",
    "langfuse.trace.metadata.",
    "metadata.",
)
_USER_KEYS = ("user_id", "userId", "user", "username", "user_name", "userName")
_CONVERSATION_KEYS = ("session_id", "sessionId", "conversation_id", "conversationId", "thread_id", "threadId")
_USER_IN_METADATA = [prefix + key for prefix in _METADATA_PREFIXES for key in _USER_KEYS]
_CONVERSATION_IN_METADATA = [prefix + key for prefix in _METADATA_PREFIXES for key in _CONVERSATION_KEYS]

INPUT_MESSAGES, OUTPUT_MESSAGES = "gen_ai.input.messages", "gen_ai.output.messages"
ADK_REQUEST, ADK_REPLY = "gcp.vertex.agent.llm_request", "gcp.vertex.agent.llm_response"
PARAMETERS = "llm.invocation_parameters"
HISTORIES = (INPUT_MESSAGES, "ai.prompt.messages", ADK_REQUEST)
# These hold whatever a function was given or returned, which may be messages.
INPUTS = (
    "input.value",
    "ai.prompt",
    "gen_ai.prompt",
    "traceloop.entity.input",
    "langfuse.observation.input",
    "langfuse.trace.input",
)
OUTPUTS = ("output.value", "gen_ai.completion", "traceloop.entity.output", "langfuse.observation.output")
WHOLE_RUN = "pydantic_ai.all_messages"

_MODEL_ASKED = ("gen_ai.request.model", "llm.request.model_name", "langfuse.observation.model.name")
_MODEL_ANSWERED = ("gen_ai.response.model", "llm.model_name")
_TOOL_NAME = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name")
_TOOL_CALL_ID = ("gen_ai.tool.call.id", "tool.id", "tool_call.id", "ai.toolCall.id")
ADK_RESULT = "gcp.vertex.agent.tool_response"
_TOOL_ARGUMENTS = (
    "gen_ai.tool.call.arguments",
    "ai.toolCall.args",
    "gcp.vertex.agent.tool_call_args",
    "tool_arguments",
    "traceloop.entity.input",
    "langfuse.observation.input",
    "input.value",
)
_TOOL_RESULT = (
    "gen_ai.tool.call.result",
    "ai.toolCall.result",
    ADK_RESULT,
    "tool_response",
    "traceloop.entity.output",
    "langfuse.observation.output",
    "output.value",
)

_FLAT_HISTORIES = ("gen_ai.prompt.", "llm.input_messages.")
_FLAT_REPLIES = ("gen_ai.completion.", "llm.output_messages.")
_SETUP = (
    "gen_ai.request.",
    "gen_ai.system_instructions",
    "gen_ai.tool.definitions",
    "llm.tools.",
    "llm.request.functions.",
    "ai.settings.",
    "ai.prompt.tool",
    PARAMETERS,
)
_RAW = re.compile(r"llm\.[\w-]+\.(messages|system|choices|content)")
_LIKE_INPUT = re.compile(r"(?:^|[._])(?:messages|prompts?|inputs?|input\.value|request(?:[._](?:body|data))?)$", re.I)
_LIKE_OUTPUT = re.compile(r"(?:^|[._])(?:completions?|outputs?|output\.value|response(?:[._](?:body|data))?)$", re.I)

Flat = tuple[int, tuple[str, ...]]  # one entry of a flattened list: the length of its prefix, and its keys


class Layout:
    """Where the spans with one list of attribute keys hold each thing. A library writes few such lists."""

    def __init__(self, keys: tuple[str, ...]) -> None:
        self._keys = keys
        self._has = frozenset(keys)
        self._kinds = [(key, kinds) for key, kinds in _KINDS.items() if key in self._has]
        self._conversations = self.among(*_CONVERSATION, *_CONVERSATION_IN_METADATA)
        self._users = self.among(*_USER, *_USER_IN_METADATA)
        self._callers = self.among(*_CALLER)
        # An application's own name for it, such as `kagent.user_id`.
        self._likely_users = [key for key in keys if key.endswith("user_id") and re.fullmatch(r"(\w+\.)?user_id", key)]
        # The key that is in use for each, or "".
        self.model_asked = self._first(_MODEL_ASKED)
        self.model_answered = self._first(_MODEL_ANSWERED)
        self.tool_name, self.tool_call_id = self._first(_TOOL_NAME), self._first(_TOOL_CALL_ID)
        self.tool_arguments = self._first(_TOOL_ARGUMENTS)
        self.tool_result = self._first(_TOOL_RESULT)
        self.names_anyone = any(
            (self._conversations, self._users, self._callers, self._likely_users, self.among("metadata", PARAMETERS))
        )

    def among(self, *names: str) -> tuple[str, ...]:
        return tuple(filter(self._has.__contains__, names))

    def _first(self, names: tuple[str, ...]) -> str:
        return next(iter(self.among(*names)), "")

    def kind(self, found: Record) -> str | None:
        for key, kinds in self._kinds:
            value = found[key]
            kind = kinds.get(value.lower(), "") if isinstance(value, str) else ""
            if kind != "":
                return kind
        return self._implied_kind

    def conversation(self, found: Record) -> str | None:
        return _name(found, self._conversations) or _name(_metadata(found), _CONVERSATION_KEYS)

    def user(self, found: Record) -> str | None:
        return _name(found, self._users) or _name(_metadata(found), _USER_KEYS)

    def caller(self, found: Record) -> str | None:
        """A weaker sign of who the user is. On a tool's span it could be whoever the tool acts on."""
        named = _name(found, (*self._likely_users, *self._callers))
        parameters = found.get(PARAMETERS)
        if named or not isinstance(parameters, str) or ('"user' not in parameters and "safety_" not in parameters):
            return named
        sent = mapping(decoded(parameters))
        return _name(sent, ("user", "safety_identifier")) or _name(_metadata(sent), ("user_id",))

    @cached_property
    def _implied_kind(self) -> str | None:
        """The list of operations is open, and older libraries name none."""
        if "gen_ai.tool.name" in self._has and "gen_ai.tool.call.id" in self._has:
            return TOOL
        if "gen_ai.request.model" in self._has and self.among(*_SIGNS_OF_A_CALL):
            return MODEL
        return RAW if self.raw.keys() & {"messages", "choices"} else None

    @cached_property
    def histories(self) -> tuple[str, ...]:
        return self.among(*HISTORIES)

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return self.among(*INPUTS)

    @cached_property
    def has_input(self) -> bool:
        return bool(self.histories or self.inputs or self.flat_history or WHOLE_RUN in self._has)

    @cached_property
    def raw(self) -> dict[str, str]:
        """LiteLLM's keys, by the field of the provider's body that each holds."""
        matches = (_RAW.fullmatch(key) for key in self._keys if key.count(".") == 2)
        return {match[1]: match[0] for match in matches if match}

    @cached_property
    def setup(self) -> list[str]:
        """The keys that give a call's prompt, settings and tools."""
        return [key for key in self._keys if key.startswith(_SETUP) or key == self.raw.get("system")]

    @cached_property
    def flat_history(self) -> list[Flat]:
        return self.flattened(*_FLAT_HISTORIES)

    @cached_property
    def flat_reply(self) -> list[Flat]:
        return self.flattened(*_FLAT_REPLIES)

    @cached_property
    def like_input(self) -> list[str]:
        return [key for key in self._keys if _LIKE_INPUT.search(key) and not _is_output(key)]

    @cached_property
    def like_output(self) -> list[str]:
        return list(filter(_is_output, self._keys))

    def flattened(self, *prefixes: str) -> list[Flat]:
        """The list that keys such as `prefix.0.role` spell out, under the first prefix that is in use."""
        for prefix in prefixes:
            entries: dict[str, list[str]] = {}
            for key in self._keys:
                if key.startswith(prefix):
                    entries.setdefault(key[len(prefix) :].partition(".")[0], []).append(key)
            numbers = numbered(list(entries))
            if numbers:
                return [(len(prefix) + len(number) + 1, tuple(entries[number])) for number in numbers]
        return []


layout_of = lru_cache(maxsize=64)(Layout)


def numbered(keys: list[str]) -> list[str]:
    """Those that are indexes, sorted as numbers."""
    return sorted(sorted(filter(str.isdecimal, keys)), key=len)


def _is_output(key: str) -> bool:
    return key == OUTPUT_MESSAGES or _LIKE_OUTPUT.search(key) is not None


def _metadata(found: Record) -> Record:
    return mapping(decoded(found["metadata"])) if "metadata" in found else {}


def _name(found: Record, keys: tuple[str, ...]) -> str | None:
    if not found:  # as most metadata is
        return None
    for key in keys:
        name = label(found, key)
        if name and name not in HIDDEN:
            return name
    return None
