"""How much each clue counts, in each manner of working. Written by `tests/accuracy/fit.py`."""

from typing import Final

CHAT: Final = "chat"  # it joins in now and then
QUEUE: Final = "queue"  # it takes up most messages, one in each turn
BATCH: Final = "batch"  # the same, with several replies in a turn
CONTEXT: Final = "context"  # its turn recorded what it could see
MANNERS: Final = (CHAT, QUEUE, BATCH, CONTEXT)

WEIGHTS: Final = {
    "shared_words": (1.64, 2.28, 2.21, 1.86),
    "shared_values": (2.49, 2.79, 2.52, 2.21),
    "coverage": (1.49, 1.59, 1.71, 1.4),
    "shared_ids": (0.15, 0.93, 0.41, -0.25),
    "topic_words": (0.66, 0.97, 0.99, 1.11),
    "topic_values": (2.92, 2.86, 2.59, 2.05),
    "topic_size": (-1.53, -2.28, -1.85, -2.17),
    "message_size": (0.36, -1.2, -0.47, -0.79),
    "told_words": (0.92, 1.11, 0.9, 0.9),
    "addressed": (2.09, 1.98, 1.81, 1.81),
    "named": (3.9, 3.42, 3.25, 3.25),
    "same_addressee": (1.85, 1.55, 1.51, 1.51),
    "unanswered": (-0.12, 1.1, 0.82, 1.54),
    "was_in_view": (-2.72, -2.72, -2.72, -3.4),
    "superseded": (-0.59, -0.63, -1.38, -1.36),
    "attention": (0.34, -0.17, 0.04, 0.68),
    "same_turn": (-1.53, -1.44, -0.41, -2.75),
    "same_turn_habit": (1.44, 1.44, 1.7, 1.54),
    "wrote_meanwhile": (-0.35, 0.07, -0.76, -0.33),
    "speaks_next": (-0.25, -0.61, -0.96, -0.29),
    "speaks_soon": (2.3, 1.58, 1.91, 1.72),
    "takes_up_words": (0.66, 1.3, 1.16, 1.72),
    "delay": (-0.86, -0.56, -0.33, -0.47),
    "slower": (-0.25, -1.57, -0.94, -0.85),
    "faster": (-1.0, -0.54, -0.65, -0.67),
    "at_once": (1.3, 1.39, 1.14, 1.18),
    "distance": (-0.14, 0.09, -0.58, -0.18),
    "distance_if_long": (0.14, -0.07, 0.42, 0.13),
    "tasks_since": (-0.51, 0.13, 0.45, 0.03),
    "overtaken": (-0.43, -0.55, -0.66, -0.51),
    "older_waiting": (-0.1, -1.12, -1.08, -0.7),
    "newer_waiting": (0.13, 0.05, 0.08, 0.08),
    "queue_habit": (0.38, 0.64, 0.41, 0.44),
    "after_start": (-3.85, -3.23, -3.73, -3.33),
    "after_start_habit": (3.81, 4.77, 3.82, 3.82),
    "heeded": (-0.08, 0.57, 1.69, 0.67),
    "served_before": (0.58, 0.29, -0.05, 0.25),
    "comes_back": (-0.2, 0.66, 0.23, 0.21),
    "just_served": (1.49, -0.14, 0.05, 0.43),
    "calls_agent": (0.37, 0.84, -0.02, 0.37),
    "calls_agent_unanswered": (1.41, -0.47, 0.64, 0.49),
    "talks_to_agent": (0.79, 0.15, 0.04, 0.3),
    "calls_stranger": (1.42, 0.37, 0.09, 0.58),
    "calls_someone_else": (0.47, -0.3, -0.04, 0.04),
    "names_a_person": (-1.15, -2.33, -1.56, -1.56),
    "names_the_served": (0.97, 0.57, 0.69, 0.69),
    "prompted": (-0.5, 0.18, -0.14, -0.14),
    "open_question": (0.19, -0.48, -0.31, -0.18),
    "nobody": (-4.41, -5.76, -5.44, -4.81),
    "nobody_though_addressed": (2.24, 1.74, 1.77, 1.77),
    "nobody_at_pace": (-0.72, -0.51, 0.12, -0.34),
}
