"""What agents are called, in many languages. Each word only adds to evidence that needs no list."""

import re

# In lower case, by a person who turns to it: "bot, stop that".
CALLS_A_BOT = re.compile(r"(?<![^\s.!?。])(?:bot|бот|بوت|बॉट|บอท|ボット|봇|机器人|機器人)[,，、،:：]")

# By text that is meant for it.
SPEAKS_OF_A_MODEL = re.compile(
    r"(?i:\bass?[iy]st[aeê]n|\bchatbot|ас+истент|помощник|مساعد|सहायक|ผู้ช่วย|助手|助理|アシスタント|어시스턴트)"
    r"|(?<![A-Za-z_])(?:AI|KI|IA|LLM|ИИ)s?(?![A-Za-z_])"
)
