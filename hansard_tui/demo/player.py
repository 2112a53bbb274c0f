"""Acts a story out through the recorder: the agent and each person write a segment of their own."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import asdict

from hansard_tui.demo.chat import Chat
from hansard_tui.demo.script import Answer, Begin, Deploy, Reassign, Say, Step, Story, Use
from hansard_tui.demo.shop import AGENT, GUARDRAILS, TENANT
from hansard_tui.demo.stage import Stage, StoppedError
from hansard_tui.errors import HansardError
from hansard_tui.record.recorder import SessionRecorder
from hansard_tui.record.turn import Turn
from hansard_tui.wire.model import CHAT

_FICTION = {"host": "demo-host", "pid": 0, "fictional": True}
_CURTAIN_S = 2.5


class Player:
    def __init__(self, story: Story, root: Path, stage: Stage) -> None:
        if (root / story.sid).is_dir() and any((root / story.sid).iterdir()):
            raise HansardError(f"{root / story.sid} already holds a session; play the demo into another folder")
        self._story = story
        self._root = root
        self._stage = stage
        self._release = story.release
        self._chat = Chat()
        self._writers: dict[str, SessionRecorder] = {}
        self._said: dict[str, tuple[str, Say]] = {}  # by key: the message's id, and its step
        self._open: tuple[Turn, Begin] | None = None

    def play(self) -> None:
        """However it ends, every segment is closed."""
        reason = "stopped"
        try:
            self._start_writer(AGENT, AGENT)
            for who, name in self._story.people.items():
                self._start_writer(who, "support-desk").join(who, name)
            with suppress(StoppedError):
                for step in self._story.steps:
                    self._stage.pause(step.after)
                    self._perform(step)
                self._stage.pause(_CURTAIN_S)
                reason = "complete"
        finally:
            if self._open:
                self._open[0].end("cancelled")
            for writer in self._writers.values():
                writer.close(reason)

    def _start_writer(self, who: str, program: str) -> SessionRecorder:
        self._writers[who] = SessionRecorder(
            path=self._root,
            session_id=self._story.sid,
            agent=program,
            app="hansard-tui demo",
            meta=_FICTION,
            clock=self._stage.mono,
            wall_clock=self._stage.stamp,
            ids=self._stage.new_id,
        )
        return self._writers[who]

    def _perform(self, step: Step) -> None:
        match step:
            case Say():
                self._said[step.key] = self._writers[step.who].message(user_id=step.who, text=step.text).id, step
            case Deploy():
                self._release = step.release
                self._writers[AGENT].note(step.note)
            case Reassign():
                target, _ = self._said[step.message]
                self._writers[step.who].correct(
                    target_id=target, field="user_id", value=step.sender, user_id=step.who, reason=step.reason
                )
            case Begin():
                self._begin(step)
            case Use():
                self._use(step)
            case Answer():
                turn, _, call = self._ask(step.thinks, lambda now: self._chat.text_reply(step.text, now))
                turn.output(text=step.text, call=call)
                turn.end()
                self._open = None

    def _begin(self, step: Begin) -> None:
        for key in step.reads:
            _, said = self._said[key]
            self._chat.hear(said.who, said.text)
        entities = {"customer_id": step.ticket.customer_id}
        self._open = self._writers[AGENT].turn(self._hint(step, step.reads), entities=entities), step

    def _use(self, step: Use) -> None:
        turn, begun, call = self._ask(step.thinks, lambda now: self._chat.tool_reply(step.tool, step.args, now))
        action = turn.action(
            kind="tool",
            name=step.tool,
            args=step.args,
            caused_by=self._hint(begun, step.because),
            call=call,
            entities={"customer_id": begun.ticket.customer_id, "order_id": str(step.args["order_id"])},
        )
        self._stage.pause(step.takes)
        status = "error" if step.error else "ok"
        action.result(status=status, output=step.output, error=step.error, duration_ms=round(step.takes * 1000))
        self._chat.tool_result({"error": step.error} if step.error else step.output)

    def _ask(self, seconds: float, reply: Callable[[int], bytes]) -> tuple[Turn, Begin, str]:
        """One model call in the open turn. `reply` makes the response's body, given the Unix time."""
        assert self._open, "a story begins a turn before its agent acts"
        turn, begun = self._open
        inputs = {"customer": asdict(begun.ticket)}
        with turn.model_call(
            request=self._chat.request(self._release, inputs),
            api=CHAT,
            provider="demo",
            template=self._release.template,
            rev_name=self._release.name,
            inputs=inputs,
            tenant=TENANT,
            user_id=self._said[begun.reads[-1]][1].who,
            harness_version=self._release.harness_version,
            guardrails=GUARDRAILS,
            entities={"customer_id": begun.ticket.customer_id},
        ) as call:
            self._stage.pause(seconds)
            call.response(reply(int(self._stage.stamp().timestamp())), http_status=200)
        return turn, begun, call.id

    def _hint(self, begun: Begin, keys: list[str] | None) -> list[str] | None:
        return [self._said[key][0] for key in keys] if begun.hinted and keys is not None else None
