"""How much each clue counts, in each manner of working. Written by `tests/accuracy/fit.py`."""

from typing import Final

CHAT: Final = "chat"  # it joins in now and then
QUEUE: Final = "queue"  # it takes up most messages, one in each turn
BATCH: Final = "batch"  # the same, with several replies in a turn
CONTEXT: Final = "context"  # its turn recorded what it could see
MANNERS: Final = (CHAT, QUEUE, BATCH, CONTEXT)

WEIGHTS: Final = {
    "shared_words": (1.64, 2.41, 2.22, 1.81),
    "shared_values": (1.77, 2.36, 1.89, 1.21),
    "coverage": (2.12, 2.19, 2.25, 2.04),
    "shared_ids": (0.24, 0.86, 0.46, -0.15),
    "topic_words": (0.64, 1.01, 0.92, 1.07),
    "topic_values": (3.11, 2.77, 2.62, 1.98),
    "topic_size": (-1.54, -2.09, -1.89, -2.17),
    "message_size": (0.36, -1.43, -0.57, -1.07),
    "told_words": (0.99, 0.91, 0.84, 0.84),
    "addressed": (2.03, 1.29, 1.47, 1.47),
    "named": (3.84, 2.68, 2.9, 2.9),
    "same_addressee": (1.81, 1.36, 1.41, 1.41),
    "unanswered": (-0.17, 1.21, 0.78, 1.55),
    "was_in_view": (-2.67, -2.67, -2.67, -3.33),
    "superseded": (-0.65, -0.65, -1.34, -1.39),
    "attention": (0.4, -0.07, -0.13, 0.65),
    "same_turn": (-1.47, -1.38, -0.36, -2.66),
    "same_turn_habit": (1.47, 1.47, 1.74, 1.57),
    "wrote_meanwhile": (-1.57, -0.18, -1.21, -0.92),
    "speaks_next": (-0.28, -0.65, -0.82, -0.14),
    "speaks_soon": (0.78, 1.76, 1.64, 1.43),
    "takes_up_words": (0.23, 1.34, 1.11, 1.66),
    "delay": (-0.85, -0.57, -0.35, -0.47),
    "slower": (-0.16, -1.57, -0.93, -0.82),
    "faster": (-1.13, -0.52, -0.71, -0.72),
    "at_once": (1.3, 1.54, 1.14, 1.23),
    "distance": (-0.18, 0.18, -0.57, -0.17),
    "distance_if_long": (0.15, -0.13, 0.39, 0.11),
    "tasks_since": (-0.45, 0.11, 0.48, 0.05),
    "overtaken": (-0.39, -0.51, -0.61, -0.47),
    "older_waiting": (-0.13, -1.24, -1.16, -0.78),
    "newer_waiting": (0.12, 0.1, 0.03, 0.07),
    "queue_habit": (0.59, 0.7, 0.37, 0.51),
    "after_start": (-3.15, -2.99, -3.39, -2.93),
    "after_start_habit": (3.54, 4.44, 3.55, 3.55),
    "heeded": (-0.07, 0.89, 1.6, 0.74),
    "served_before": (0.26, 0.2, 0.13, 0.18),
    "comes_back": (-0.05, 0.42, 0.4, 0.24),
    "just_served": (1.49, -0.17, 0.48, 0.55),
    "calls_agent": (0.38, 0.76, -0.04, 0.34),
    "calls_agent_unanswered": (1.46, -0.44, 0.51, 0.47),
    "talks_to_agent": (0.77, 0.76, 0.13, 0.51),
    "calls_stranger": (1.36, -0.07, 0.0, 0.4),
    "calls_someone_else": (0.58, -0.12, 0.05, 0.16),
    "names_a_person": (-1.15, -3.11, -1.9, -1.9),
    "names_the_served": (1.0, 0.71, 0.76, 0.76),
    "prompted": (-0.48, -0.11, -0.26, -0.26),
    "open_question": (0.19, -0.45, -0.27, -0.17),
    "nobody": (-4.16, -5.76, -5.34, -4.7),
    "nobody_though_addressed": (2.25, 1.75, 1.77, 1.77),
    "nobody_at_pace": (-0.7, -0.53, 0.12, -0.35),
}
