"""The outcomes of tools that the provider ran itself, which come back within the reply."""

from hansard_tui.wire.content import Json, as_text, mapping, objects, read_content, string
from hansard_tui.wire.model import HostedResult

_HOSTED_ITEMS = ("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call")


def hosted_results(reply: Json) -> dict[str, HostedResult]:
    """By the id of their calls. A reply that was rebuilt as Chat Completions keeps such blocks in `hosted_results`."""
    blocks = objects(reply.get("content")) + objects(reply.get("hosted_results"))
    results = [(block.get("tool_use_id"), block_result(block)) for block in blocks]
    results += [(item.get("call_id") or item.get("id"), item_result(item)) for item in objects(reply.get("output"))]
    return {call_id: result for call_id, result in results if result and isinstance(call_id, str)}


def block_result(block: Json) -> HostedResult | None:
    """Of the Messages API."""
    if not (string(block.get("type")) or "").endswith("tool_result"):
        return None
    content = block.get("content")
    details = mapping(content)
    failed = block.get("is_error") or details.get("error_code") or details.get("return_code")
    return HostedResult(_as_output(content), bool(failed))


def item_result(item: Json) -> HostedResult | None:
    """Of the Responses API. None unless the provider has finished with it."""
    if item.get("type") not in _HOSTED_ITEMS:
        return None
    if item.get("error") or item.get("status") in ("failed", "incomplete"):
        return HostedResult(_as_output(item.get("error") or item["status"]), True)
    output = item.get("output") or item.get("outputs") or item.get("results")
    return HostedResult(_as_output(output), False) if output or item.get("status") == "completed" else None


def _as_output(content: object) -> str:
    return read_content(content)[0] or (as_text(content) if content else "")
