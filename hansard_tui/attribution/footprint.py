"""What a session did and what that cost: the files that it touched, and its use of models."""

from collections.abc import Iterator
from statistics import median

from msgspec import Struct

from hansard_tui.attribution.answers import Answer, answer_of
from hansard_tui.evidence.work import may_be_work, work_of
from hansard_tui.log.events import ACTION, Call, Event
from hansard_tui.sessions.view import View
from hansard_tui.wire.content import mapping, string


class Touch(Struct):
    action: Event
    verb: str
    answer: Answer
    failed: bool


class ModelUse(Struct):
    calls: int = 0
    failed: int = 0
    uncounted: int = 0  # calls whose tokens were not recorded
    input_tokens: int = 0
    output_tokens: int = 0
    latencies: list[float] = []  # in seconds
    slowest: Event | None = None
    longest: float = 0.0

    @property
    def usual(self) -> float | None:
        return median(self.latencies) if self.latencies else None


class Footprint:
    """Empty until its steps have been taken. It reads payloads, so they are small, for a screen to fit between keys."""

    def __init__(self, view: View) -> None:
        self.view = view
        self.files: dict[str, list[Touch]] = {}  # by path, as the agent wrote it
        self.scripts = 0  # which may have touched others
        self.models: dict[str, ModelUse] = {}

    def file_steps(self) -> Iterator[None]:
        view = self.view
        for action in view.of_type(ACTION):
            tool = view.corrected(action).name or ""
            work = work_of(tool, view.record(action).get("args")) if may_be_work(tool) else None
            if work:
                self.scripts += bool(work.script)
                failed = any(view.corrected(result).failed for result in view.results(action)[-1:])
                for use in work.files:
                    self.files.setdefault(use.path, []).append(Touch(action, use.verb, answer_of(view, action), failed))
            yield

    def model_steps(self) -> Iterator[None]:
        for call in self.view.calls():
            self._count(call, self.view.response(call))
            yield

    def _count(self, call: Call, response: Call | None) -> None:
        record = self.view.record(response) if response else {}
        use = self.models.setdefault(call.model or string(record.get("model")) or "unnamed model", ModelUse())
        use.calls += 1
        use.failed += bool(response and self.view.corrected(response).failed)
        usage = mapping(record.get("usage"))
        tokens_in, tokens_out = quantity(usage.get("input_tokens")), quantity(usage.get("output_tokens"))
        use.uncounted += tokens_in is None and tokens_out is None
        use.input_tokens += int(tokens_in or 0)
        use.output_tokens += int(tokens_out or 0)
        seconds = latency_of(call, response, record.get("latency_ms"))
        if seconds is not None:
            use.latencies.append(seconds)
            if seconds >= use.longest:
                use.slowest, use.longest = call, seconds


def quantity(value: object) -> float | None:
    return value if isinstance(value, int | float) and 0 <= value < 1e15 else None


def latency_of(call: Event, response: Event | None, recorded_ms: object) -> float | None:
    milliseconds = quantity(recorded_ms)
    if milliseconds is not None:
        return milliseconds / 1000
    if response and response.ts and call.ts and response.ts > call.ts:
        return (response.ts - call.ts).total_seconds()
    return None
