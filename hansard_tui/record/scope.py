"""Which session and turn the running code belongs to. Each process, thread and task has its own answer."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict, Unpack

from hansard_tui.errors import SessionClosedError, WriterError

if TYPE_CHECKING:
    from hansard_tui.record.recorder import SessionRecorder
    from hansard_tui.record.turn import Turn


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


class Scope(NamedTuple):
    session: "SessionRecorder"
    turn: "Turn | None"
    outer: "Scope | None"


_scope: ContextVar[Scope | None] = ContextVar("hansard_tui.scope", default=None)
_details: ContextVar[Details] = ContextVar("hansard_tui.details")

current_scope = _scope.get


def _forget() -> None:
    """A pool forks its workers during whichever turn first needs one, and they go on to work for other turns."""
    _scope.set(None)
    _details.set({})


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget)


def enter(session: "SessionRecorder", turn: "Turn | None") -> None:
    _scope.set(Scope(session, turn, _scope.get()))


def leave(session: "SessionRecorder", turn: "Turn | None") -> None:
    """Not by token: a generator or a web framework may leave in another context, or out of order."""
    scope, inner = _scope.get(), []
    while scope and not (scope.session is session and scope.turn is turn):
        inner.append(scope)
        scope = scope.outer
    if scope:
        _scope.set(scope.outer)
        for kept in reversed(inner):
            enter(kept.session, kept.turn)


def current_details() -> Details:
    return _details.get({})


@contextmanager
def describe(**details: Unpack[Details]) -> Iterator[None]:
    """Gives the template, inputs and other details of the model calls made inside the block."""
    outer = current_details()
    _details.set(outer | checked(details))
    try:
        yield
    finally:
        _details.set(outer)


def close_after(error: BaseException | None, close: Callable[[str], None], success: str) -> None:
    """Ends a `with` block. A failure to record that must not replace the program's own exception."""
    try:
        close("error" if error else success)
    except (WriterError, SessionClosedError) as failure:
        if error is None:
            raise
        error.add_note(f"hansard-tui could not record this: {failure}")
