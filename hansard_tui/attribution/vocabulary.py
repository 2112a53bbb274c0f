"""What agents are called, in many languages. Each word only adds to evidence that needs no list."""

import re

from hansard_tui.text.terms import terms_in

# In lower case, by a person who turns to it: "bot, stop that".
CALLS_A_BOT = re.compile(r"(?<![^\s.!?。])(?:bot|бот|بوت|बॉट|บอท|ボット|봇|机器人|機器人)[,，、،:：]")

# By text that is meant for it. A word counts with any ending.
_WORDS = (
    "assistant assistent asistan asisten asystent chatbot ассистент асистент помощник "
    "مساعد सहायक ผู้ช่วย 助手 助理 アシスタント 어시스턴트 도우미"
)
_INITIALS = "AI KI IA LLM ИИ"
SPEAKS_OF_A_MODEL = re.compile(
    f"(?i:{_WORDS.replace(' ', '|')})|(?<![A-Za-z_])(?:{_INITIALS.replace(' ', '|')})s?(?![A-Za-z_])"
)
MODEL_TERMS = terms_in(f"{_WORDS} {_INITIALS}")  # a quick way to pass over most texts
