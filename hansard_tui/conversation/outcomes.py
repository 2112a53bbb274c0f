"""What the words of a tool's result say about its outcome."""

import re

REFUSED = "refused"
AWAITING_APPROVAL = "awaiting_approval"  # so this is not its result

# What libraries give the model in place of a result.
_OPENINGS = {
    AWAITING_APPROVAL: (r'\{"error": ?"This tool call requires confirmation',),  # Google's ADK
    REFUSED: (
        r"Tool execution was not approved\.",  # OpenAI's Agents SDK
        r"The tool call was denied\.|Tool not executed - |Output tool not used - ",  # Pydantic AI
        r'\{"error": ?"This tool call is rejected\.',  # Google's ADK
        r"Tool execution denied\.",  # Vercel's AI SDK
        r"User rejected the tool call for ",  # LangChain
    ),
    "error": (
        r"An error occurred while running the tool\.",  # OpenAI's Agents SDK
        r'\{"(?:error": ?(?:"[^"]|\{"|true)|(?:success|ok)": ?false|status": ?"error")',
    ),
}
_OPENING = re.compile("|".join(f"(?P<{status}>{'|'.join(openings)})" for status, openings in _OPENINGS.items()))
_ERROR_ENDINGS = (
    "\n Please fix your mistakes.",  # LangGraph
    "\n Please fix the error and try again.",
    "\n\nFix the errors and try again.",  # Pydantic AI
)


def told_status(result: str) -> str | None:
    """`error`, `REFUSED` or `AWAITING_APPROVAL`; None if the result says no such thing."""
    opening = _OPENING.match(result)
    if opening:
        return opening.lastgroup
    return "error" if result.endswith(_ERROR_ENDINGS) else None
