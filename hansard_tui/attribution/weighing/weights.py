"""How much each clue counts, in each manner of working. Written by `tests/accuracy/fit.py`."""

from typing import Final

CHAT: Final = "chat"  # it joins in now and then
QUEUE: Final = "queue"  # it takes up most messages, one in each turn
BATCH: Final = "batch"  # the same, with several replies in a turn
CONTEXT: Final = "context"  # its turn recorded what it could see
MANNERS: Final = (CHAT, QUEUE, BATCH, CONTEXT)

WEIGHTS: Final = {
    "shared_words": (1.65, 2.41, 2.22, 1.88),
    "shared_values": (2.49, 2.84, 2.53, 2.23),
    "coverage": (1.49, 1.61, 1.73, 1.41),
    "shared_ids": (0.13, 0.86, 0.41, -0.27),
    "topic_words": (0.62, 0.93, 0.96, 1.1),
    "topic_values": (2.96, 2.89, 2.64, 2.08),
    "topic_size": (-1.44, -2.1, -1.84, -2.11),
    "message_size": (0.33, -1.37, -0.56, -0.87),
    "told_words": (0.97, 0.89, 0.83, 0.83),
    "addressed": (2.08, 1.21, 1.46, 1.46),
    "named": (3.9, 2.61, 2.89, 2.89),
    "same_addressee": (1.82, 1.38, 1.42, 1.42),
    "unanswered": (-0.13, 1.18, 0.84, 1.54),
    "was_in_view": (-2.71, -2.71, -2.71, -3.38),
    "superseded": (-0.6, -0.72, -1.38, -1.39),
    "attention": (0.32, -0.09, -0.03, 0.68),
    "same_turn": (-1.54, -1.45, -0.43, -2.75),
    "same_turn_habit": (1.45, 1.45, 1.72, 1.55),
    "wrote_meanwhile": (-0.39, -0.0, -0.76, -0.37),
    "speaks_next": (-0.71, -0.73, -1.04, -0.39),
    "speaks_soon": (2.16, 1.76, 1.92, 1.79),
    "takes_up_words": (0.87, 1.27, 1.12, 1.74),
    "delay": (-0.88, -0.57, -0.33, -0.47),
    "slower": (-0.27, -1.56, -0.89, -0.84),
    "faster": (-1.14, -0.5, -0.67, -0.71),
    "at_once": (1.4, 1.6, 1.2, 1.29),
    "distance": (-0.16, 0.22, -0.56, -0.14),
    "distance_if_long": (0.15, -0.13, 0.4, 0.11),
    "tasks_since": (-0.46, 0.12, 0.48, 0.05),
    "overtaken": (-0.41, -0.52, -0.65, -0.49),
    "older_waiting": (-0.12, -1.28, -1.14, -0.78),
    "newer_waiting": (0.12, 0.05, -0.02, 0.04),
    "queue_habit": (0.46, 0.63, 0.62, 0.53),
    "after_start": (-3.8, -3.16, -3.67, -3.27),
    "after_start_habit": (3.7, 4.63, 3.7, 3.7),
    "heeded": (-0.08, 0.86, 1.66, 0.75),
    "served_before": (0.51, 0.4, 0.19, 0.34),
    "comes_back": (-0.1, 0.44, 0.25, 0.18),
    "just_served": (1.6, -0.23, 0.2, 0.48),
    "calls_agent": (0.4, 0.69, -0.05, 0.32),
    "calls_agent_unanswered": (1.39, -0.61, 0.5, 0.39),
    "talks_to_agent": (0.82, 0.78, 0.11, 0.53),
    "calls_stranger": (1.49, -0.07, 0.09, 0.47),
    "calls_someone_else": (0.54, -0.16, 0.04, 0.13),
    "names_a_person": (-1.11, -3.13, -1.89, -1.89),
    "names_the_served": (1.01, 0.71, 0.76, 0.76),
    "prompted": (-0.43, -0.1, -0.24, -0.24),
    "open_question": (0.2, -0.45, -0.29, -0.17),
    "nobody": (-4.41, -5.69, -5.36, -4.76),
    "nobody_though_addressed": (2.24, 1.76, 1.78, 1.78),
    "nobody_at_pace": (-0.72, -0.53, 0.08, -0.36),
}
