"""What agents are called, and how people ask things of them, in many languages.

Each word only adds to evidence that needs no list.
"""

import re

from hansard_tui.text.terms import terms_in

# In lower case, by a person who turns to it: "bot, stop that".
CALLS_A_BOT = re.compile(r"(?:^|[.!?。] ?)(?:bot|бот|بوت|बॉट|บอท|ボット|봇|机器人|機器人)[,，、،:：]")

# By text that is meant for it. A word counts with any ending.
_WORDS = (
    "assistant assistent asistan asisten asystent chatbot ассистент асистент помощник "
    "مساعد सहायक ผู้ช่วย 助手 助理 アシスタント 어시스턴트 도우미"
)
_INITIALS = "AI KI IA LLM ИИ"
_A_WORD = f"(?i:{_WORDS.replace(' ', '|')})"
_THE_INITIALS = f"(?<![A-Za-z_])(?:{_INITIALS.replace(' ', '|')})s?(?![A-Za-z_])"

# "Assistants must", "Note to AI agents:". Unlike "her assistant Tom" and "the AI roadmap".
SPEAKS_TO_A_MODEL = re.compile(f"^\\W*(?:智能|AI ?)?{_A_WORD}|(?:{_A_WORD}|{_THE_INITIALS})[^\\d.,:：]{{0,30}}[:：]")
SPEAKS_OF_A_MODEL = re.compile(f"{_A_WORD}|{SPEAKS_TO_A_MODEL.pattern}")
MODEL_TERMS = terms_in(f"{_WORDS} {_INITIALS}")  # a quick way to pass over most texts

# By a person who leaves the steps to a text: "follow the runbook", "do what it says". Unlike "follow up".
DEFERS_TO_A_TEXT = re.compile(
    r"(?i)\b(?:follow(?![ -]?up)|do (?:what|whatever|as)|as (?:\S+ ){1,4}says|according to|as per|work through"
    r"|carry out|(?:be)?folgen?|gemäß|suivez|suivre|selon|sigue|sigan?|según|segui|следуй(?:те)?|согласно|اتبع)\b"
    r"|按照|依照|に従|通りに|따라"
)

# A request that is worded as a question: "could you pay me back?"
ASKS_A_FAVOUR = re.compile(
    r"(?i)\b(?:(?:can|could|would|will|may) (?:you|i|we)|please|possible|bitte|kann(?:st)?|könn(?:en|test|ten)"
    r"|peux|pouvez|pourr(?:ais|iez)|puis-je|pued(?:es?|o)|podrías?|por favor|pu[oò]i?|posso|мож(?:ешь|ете|но))\b"
    r"|请|能不能|可以|ください|もらえ|주세요|ممكن"
)
