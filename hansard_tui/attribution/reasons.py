"""The facts that an answer rests on. Each can be checked in the log; `present.answers` words them."""

from typing import Final

from msgspec import Struct

from hansard_tui.log.events import Event

RECORDED: Final = "recorded"
CORRECTED: Final = "corrected"
RECORDED_NONE: Final = "recorded_none"
UNRESOLVED: Final = "unresolved"
ONLY_IN_VIEW: Final = "only_in_view"
NEW_IN_VIEW: Final = "new_in_view"
IN_VIEW: Final = "in_view"
ONLY_SOURCE: Final = "only_source"
SHARED_WORDS: Final = "shared_words"
THREAD: Final = "thread"
ADDRESSED: Final = "addressed"
CALLED: Final = "called"
NO_OTHER_CALL: Final = "no_other_call"
SAME_TURN: Final = "same_turn"
IN_TALK: Final = "in_talk"
WROTE_NEXT: Final = "wrote_next"
ONLY_WAITING: Final = "only_waiting"
OLDEST_WAITING: Final = "oldest_waiting"
TIMING: Final = "timing"
LONG_BEFORE: Final = "long_before"
ON_A_SCHEDULE: Final = "on_a_schedule"
NOT_IN_REQUEST: Final = "not_in_request"
IN_REQUEST: Final = "in_request"
NEWEST_IN_REQUEST: Final = "newest_in_request"
REASONING: Final = "reasoning"
NOTHING_ELSE: Final = "nothing_else"
BROKE_IN: Final = "broke_in"
NO_DIFFERENCE: Final = "no_difference"
SAME_WORDS: Final = "same_words"
OBJECTS: Final = "objects"
NOTHING_IN_VIEW: Final = "nothing_in_view"
NOTHING_POINTS: Final = "nothing_points"
NO_MESSAGE: Final = "no_message"
UNREADABLE_TIME: Final = "unreadable_time"
ASKED_BY_TEXT: Final = "asked_by_text"
VALUE_FROM_TEXT: Final = "value_from_text"
NOT_IN_THEIR_WORDS: Final = "not_in_their_words"
RECORDED_RESULT: Final = "recorded_result"
INTERRUPTED: Final = "interrupted"


class Reason(Struct, frozen=True, gc=False):
    kind: str
    link: Event | None = None  # where to check it; a message is corrected
    word: str = ""  # one that the message shares with `step`
    step: Event | None = None  # the action or reply that has the word, or a rival message
    seconds: float = 0.0  # from the message to the turn, or between the runs of a schedule
