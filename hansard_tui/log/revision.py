"""A revision: the prompt, decode settings and tool schemas that a model call ran under, named by one hash."""

import json
from collections.abc import Callable
from typing import Any

from msgspec import Struct, field

from hansard_tui.errors import ObjectError
from hansard_tui.log.decode import loads
from hansard_tui.log.objects import is_ref, ref_of

_PARTS = ("prompt", "settings", "tools")


def canonical(value: Any) -> bytes:
    """The one spelling of a JSON value that is hashed. Stored hashes depend on it: it must never change."""
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


class Revision(Struct):
    prompt: str | None = None  # the template or, with none given, the system prompt as sent
    settings: dict[str, Any] = field(default_factory=dict)
    tools: list[Any] = field(default_factory=list)

    def objects(self) -> tuple[str, dict[str, bytes]]:
        """The revision's hash, and what to store for it: its parts, and last the manifest that names them."""
        prompt = self.prompt and self.prompt.replace("\r\n", "\n")
        parts = [canonical(part) for part in (prompt, self.settings, self.tools)]
        refs = [ref_of(part) for part in parts]
        manifest = canonical(dict(zip(_PARTS, refs, strict=True)))
        rev = ref_of(manifest)
        return rev, dict(zip([*refs, rev], [*parts, manifest], strict=True))


def _decoded(rev: str, data: bytes) -> Any:
    try:
        return loads(data)
    except ValueError as error:
        raise ObjectError(f"object {rev} is not a revision: {error}") from None


def revision_refs(rev: str, get: Callable[[str], bytes]) -> list[str]:
    """The revision itself, then its parts. Raises `ObjectError`."""
    manifest = _decoded(rev, get(rev))
    if not isinstance(manifest, dict) or not all(is_ref(manifest.get(part)) for part in _PARTS):
        raise ObjectError(f"object {rev} is not a revision: it does not name a prompt, settings and tools")
    return [rev, *(manifest[part] for part in _PARTS)]


def load_revision(rev: str, get: Callable[[str], bytes]) -> Revision:
    """Raises `ObjectError`."""
    prompt, settings, tools = (_decoded(rev, get(ref)) for ref in revision_refs(rev, get)[1:])
    if not (isinstance(prompt, str | None) and isinstance(settings, dict) and isinstance(tools, list)):
        raise ObjectError(f"object {rev} is not a revision: a part has the wrong type")
    return Revision(prompt, settings, tools)
