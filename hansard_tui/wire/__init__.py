"""The bodies of model calls: OpenAI's Chat Completions and Responses, and Anthropic's Messages."""

from hansard_tui.wire.model import PATHS
from hansard_tui.wire.reply import parse_reply
from hansard_tui.wire.request import api_for_path, parse_request

__all__ = ["PATHS", "api_for_path", "parse_reply", "parse_request"]
