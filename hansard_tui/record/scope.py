"""Which session and turn the running code has entered, and what it has said about its model calls.

A task inherits both from where it was made, and a generator leaves both in the code that drives it. So they are only
a first guess at whose call this is: see `filing`.
"""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from msgspec import Struct
from msgspec.structs import replace

from hansard_tui.errors import SessionClosedError, WriterError
from hansard_tui.record.process import after_fork

if TYPE_CHECKING:
    from hansard_tui.record.recorder import SessionRecorder
    from hansard_tui.record.turn import Turn

_ENTERING = ("__enter__", "__aenter__")
_GENERATOR_FLAGS = 0x20 | 0x200  # inspect's CO_GENERATOR and CO_ASYNC_GENERATOR


class Details(TypedDict, total=False):
    """What a request's body does not say about a model call."""

    template: str | None
    rev_name: str | None
    inputs: Mapping[str, Any] | None
    user_id: str | None
    tenant: str | None
    harness_version: str | None
    guardrails: Any
    entities: Mapping[str, Any] | None
    provider: str | None


def checked(details: Details) -> Details:
    if unknown := details.keys() - Details.__optional_keys__:
        raise TypeError(f"unknown detail {min(unknown)!r}; known: {', '.join(Details.__annotations__)}")
    for name, kind in (("template", str), ("inputs", Mapping)):
        value = details.get(name)
        if not isinstance(value, kind | None):
            raise TypeError(f"{name} must be a {kind.__name__}, not {type(value).__name__}")
    return details


class _Entry:
    """Tells the task or thread that entered a block from those that only have a copy of its context."""

    __slots__ = ("_task", "_token")

    def __init__(self) -> None:
        self._token = _probe.set(None)
        self._task = _current_task()

    def is_awaiting_this_task(self) -> bool:
        return _awaits(self._task, _current_task())

    def is_in_this_context(self) -> bool:
        try:
            _probe.reset(self._token)  # which only the context that made the token can
        except (ValueError, RuntimeError):
            return False
        self._token = _probe.set(None)
        return True


def _current_task() -> object:
    asyncio = sys.modules.get("_asyncio")
    loop = asyncio and asyncio._get_running_loop()
    return loop and sys.modules["asyncio"].current_task(loop)


def _awaits(task: object, awaited: object) -> bool:
    """Whether a task is waiting for another to end, itself or through `gather`. The other is then no lasting worker.

    Only private attributes tell. Without them the answer is no, which files no call wrongly.
    """
    waiting = [task]
    while waiting:
        future = waiting.pop()
        if future is not None:
            if future is awaited and future is not task:
                return True
            waiting += [getattr(future, "_fut_waiter", None), *getattr(future, "_children", ())]
    return False


class Scope(Struct, frozen=True):
    session: "SessionRecorder"
    turn: "Turn | None"
    outer: "Scope | None" = None
    generator: FrameType | None = None  # the one whose `with` block this is
    entry: _Entry | None = None

    @property
    def is_inherited(self) -> bool:
        """Whether another task, thread or generator entered it, and this code may be at work for anybody."""
        if self.entry is None or _is_running(self.generator):
            return False
        if self.entry.is_in_this_context():
            return self.generator is not None
        return not self.entry.is_awaiting_this_task()

    def and_outer(self) -> "Iterator[Scope]":
        """Without those of generators, which may only be taking turns with this one."""
        yield self
        scope = self.outer
        while scope and not scope.generator:
            yield scope
            scope = scope.outer

    @property
    def is_over(self) -> bool:
        return self.session.writer.closed or bool(self.turn and self.turn.ended)

    @property
    def open_turn(self) -> "Turn | None":
        return None if self.is_over else self.turn


class _Description(Struct, eq=False):
    details: Details
    scope: Scope | None  # where it was given
    frame: FrameType | None  # of its `with` block, until that ends


_scope: ContextVar[Scope | None] = ContextVar("hansard_tui.scope", default=None)
_probe: ContextVar[None] = ContextVar("hansard_tui.probe")
_descriptions: ContextVar[tuple[_Description, ...]] = ContextVar("hansard_tui.descriptions", default=())


def current_scope() -> Scope | None:
    """Generators that are driven in turn share one context, so the one that is running now comes first."""
    innermost = scope = _scope.get()
    while scope and scope.generator:
        if _is_running(scope.generator):
            return scope
        scope = scope.outer
    return innermost


def current_turn() -> "Turn | None":
    """The turn whose `with` block, or `attach`, this code is in; None once that turn has ended."""
    scope = current_scope()
    return scope.open_turn if scope else None


def _forget() -> None:
    """A pool forks its workers during whichever turn first needs one, and they go on to work for other turns."""
    _scope.set(None)
    _descriptions.set(())


after_fork(_forget)


def enter(session: "SessionRecorder", turn: "Turn | None") -> None:
    """Call it from an `__enter__` method or a `contextmanager`."""
    _scope.set(Scope(session, turn, _scope.get(), _generator_at(sys._getframe(1)), _Entry()))


def _generator_at(entering: FrameType) -> FrameType | None:
    """The generator that holds the `with` block. One that only serves as a context manager passes it to its user."""
    frame: FrameType | None = entering
    while frame and frame.f_back:
        if frame.f_code.co_name not in _ENTERING and frame.f_back.f_code.co_name not in _ENTERING:
            break
        frame = frame.f_back
    return frame if frame and frame.f_code.co_flags & _GENERATOR_FLAGS else None


def leave(session: "SessionRecorder", turn: "Turn | None") -> None:
    """Not by token: a generator or a web framework may leave in another context, or out of order."""
    scope, inner = _scope.get(), []
    while scope and not (scope.session is session and scope.turn is turn):
        inner.append(scope)
        scope = scope.outer
    if scope:
        _scope.set(scope.outer)
        while inner:
            kept = inner.pop()
            _scope.set(replace(kept, outer=_scope.get()))


@contextmanager
def describe(**details: Unpack[Details]) -> Iterator[None]:
    """Gives the template, inputs and other details of the model calls made inside the block."""
    description = _Description(checked(details), current_scope(), sys._getframe(2))  # past this and its `__enter__`
    _descriptions.set((*_descriptions.get(), description))
    try:
        yield
    finally:
        description.frame = None
        _descriptions.set(tuple(other for other in _descriptions.get() if other is not description))


def details_for(scope: Scope | None, place: Scope | None) -> Details:
    """What was said of a call that is made in `scope` and filed at `place`. What was said of others is left out."""
    details = Details()
    for description in _descriptions.get():
        if _is_running(description.frame) or _is_inherited(description.scope, scope, place):
            details |= description.details
    return details


def _is_inherited(given_in: Scope | None, scope: Scope | None, place: Scope | None) -> bool:
    if scope is None or place is None:
        return scope is None and given_in is None
    filed_under = place.turn and place.turn.id
    if given_in and given_in.turn:
        return given_in.turn.id == filed_under
    if place.session.folder != scope.session.folder or (scope.turn and scope.turn.id != filed_under):
        return False
    return given_in is None or given_in.session is scope.session


def _is_running(wanted: FrameType | None) -> bool:
    frame: FrameType | None = sys._getframe()
    while frame and frame is not wanted:
        frame = frame.f_back
    return frame is not None


def close_after(error: BaseException | None, close: Callable[[str], None], success: str) -> None:
    """Ends a `with` block. A failure to record that must not replace the program's own exception."""
    try:
        close("error" if error else success)
    except (WriterError, SessionClosedError) as failure:
        if error is None:
            raise
        error.add_note(f"hansard-tui could not record this: {failure}")
