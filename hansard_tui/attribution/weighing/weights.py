"""How much each clue counts, in each manner of working. Written by `tests/accuracy/fit.py`."""

from typing import Final

CHAT: Final = "chat"  # it joins in now and then
QUEUE: Final = "queue"  # it takes up most messages, one in each turn
BATCH: Final = "batch"  # the same, with several replies in a turn
CONTEXT: Final = "context"  # its turn recorded what it could see
MANNERS: Final = (CHAT, QUEUE, BATCH, CONTEXT)

WEIGHTS: Final = {
    "shared_words": (1.66, 2.35, 2.21, 1.87),
    "shared_values": (1.93, 2.24, 2.03, 1.73),
    "coverage": (1.7, 1.69, 1.85, 1.55),
    "shared_ids": (0.21, 1.16, 0.42, 0.03),
    "topic_words": (0.65, 0.7, 0.82, 0.98),
    "topic_values": (3.18, 2.99, 2.77, 2.1),
    "topic_size": (-1.41, -1.63, -1.99, -2.28),
    "message_size": (0.33, -1.09, -0.29, -0.74),
    "told_words": (0.97, 1.04, 0.89, 0.89),
    "addressed": (2.08, 1.37, 1.53, 1.53),
    "named": (3.89, 2.76, 2.96, 2.96),
    "same_addressee": (1.82, 1.37, 1.42, 1.42),
    "unanswered": (-0.13, 1.06, 0.84, 1.5),
    "was_in_view": (-2.51, -2.51, -2.51, -3.14),
    "superseded": (-0.6, -0.92, -1.67, -1.74),
    "attention": (0.35, -0.08, 0.03, 0.58),
    "same_turn": (-1.14, -1.06, -0.16, -2.15),
    "same_turn_habit": (1.93, 1.93, 2.28, 2.07),
    "delay": (-0.89, -0.6, -0.44, -0.51),
    "slower": (-0.32, -1.52, -0.85, -0.83),
    "faster": (-1.14, -0.64, -0.79, -0.79),
    "at_once": (1.58, 1.64, 1.42, 1.43),
    "distance": (-0.12, 0.21, -0.55, -0.13),
    "distance_if_long": (0.14, -0.11, 0.42, 0.12),
    "tasks_since": (-0.46, -0.03, 0.36, -0.04),
    "overtaken": (-0.41, -0.39, -0.46, -0.39),
    "older_waiting": (-0.14, -1.22, -1.2, -0.79),
    "newer_waiting": (0.08, -0.0, 0.08, 0.05),
    "queue_habit": (0.44, 0.65, 0.46, 0.48),
    "after_start": (-4.29, -4.18, -4.29, -3.92),
    "after_start_habit": (4.34, 5.43, 4.34, 4.34),
    "heeded": (-0.07, 0.72, 1.43, 0.64),
    "served_before": (0.5, 0.32, 0.23, 0.33),
    "comes_back": (-0.14, 0.39, 0.52, 0.24),
    "just_served": (1.53, -0.31, 0.18, 0.43),
    "calls_agent": (0.39, 0.7, 0.22, 0.41),
    "calls_agent_unanswered": (1.43, -0.42, 0.54, 0.48),
    "talks_to_agent": (0.8, 0.39, -0.08, 0.34),
    "calls_stranger": (1.38, -0.1, -0.93, 0.11),
    "calls_someone_else": (0.63, -0.02, -0.02, 0.18),
    "names_a_person": (-1.12, -3.14, -1.9, -1.9),
    "names_the_served": (1.0, 0.63, 0.72, 0.72),
    "prompted": (-0.44, -0.19, -0.28, -0.28),
    "open_question": (0.19, -0.4, -0.34, -0.17),
    "nobody": (-4.47, -6.06, -5.57, -4.95),
    "nobody_though_addressed": (2.25, 1.73, 1.77, 1.77),
    "nobody_at_pace": (-0.72, -0.51, 0.11, -0.35),
}
