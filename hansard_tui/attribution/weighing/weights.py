"""How much each clue counts, in each manner of working. Written by `tests/accuracy/fit.py`."""

from typing import Final

CHAT: Final = "chat"  # it joins in now and then
QUEUE: Final = "queue"  # it takes up most messages, one in each turn
BATCH: Final = "batch"  # the same, with several replies in a turn
CONTEXT: Final = "context"  # its turn recorded what it could see
MANNERS: Final = (CHAT, QUEUE, BATCH, CONTEXT)

WEIGHTS: Final = {
    "shared_words": (1.53, 2.26, 1.95, 1.74),
    "shared_values": (1.8, 2.21, 1.9, 1.53),
    "coverage": (1.72, 1.73, 1.87, 1.57),
    "shared_ids": (0.35, 1.19, 0.63, 0.12),
    "topic_words": (0.6, 0.69, 0.71, 0.93),
    "topic_values": (3.1, 2.7, 2.77, 1.8),
    "topic_size": (-1.52, -1.58, -1.88, -2.27),
    "message_size": (0.23, -1.43, -0.53, -0.95),
    "told_words": (0.83, 1.28, 0.94, 0.94),
    "addressed": (2.11, 1.37, 1.55, 1.55),
    "named": (3.92, 2.76, 2.97, 2.97),
    "same_addressee": (1.82, 1.37, 1.42, 1.42),
    "unanswered": (-0.12, 1.09, 0.86, 1.49),
    "was_in_view": (-2.49, -2.49, -2.49, -3.11),
    "superseded": (-0.59, -1.02, -1.69, -1.78),
    "attention": (0.38, -0.06, 0.08, 0.56),
    "same_turn": (-1.12, -1.03, -0.13, -2.1),
    "same_turn_habit": (1.84, 1.84, 2.17, 1.97),
    "delay": (-0.88, -0.58, -0.41, -0.5),
    "slower": (-0.32, -1.55, -0.9, -0.85),
    "faster": (-1.11, -0.68, -0.79, -0.79),
    "at_once": (1.63, 1.79, 1.43, 1.49),
    "distance": (-0.15, 0.09, -0.78, -0.25),
    "distance_if_long": (0.15, -0.08, 0.47, 0.14),
    "tasks_since": (-0.45, 0.04, 0.42, 0.0),
    "overtaken": (-0.4, -0.37, -0.49, -0.39),
    "older_waiting": (-0.13, -1.3, -1.24, -0.82),
    "newer_waiting": (0.09, -0.02, 0.17, 0.07),
    "queue_habit": (0.51, 0.58, 0.31, 0.43),
    "after_start": (-4.3, -4.13, -4.24, -3.9),
    "after_start_habit": (4.3, 5.4, 4.31, 4.31),
    "heeded": (-0.07, 0.42, 1.3, 0.51),
    "served_before": (0.46, 0.35, 0.1, 0.28),
    "comes_back": (-0.14, 0.26, 0.55, 0.21),
    "just_served": (1.48, -0.37, 0.16, 0.39),
    "calls_agent": (0.4, 0.84, 0.21, 0.45),
    "calls_agent_unanswered": (1.4, -0.51, 0.5, 0.43),
    "talks_to_agent": (0.8, 0.49, -0.11, 0.36),
    "calls_stranger": (1.38, -0.12, -0.69, 0.17),
    "calls_someone_else": (0.64, 0.09, -0.0, 0.22),
    "names_a_person": (-1.13, -3.21, -1.94, -1.94),
    "names_the_served": (0.99, 0.52, 0.67, 0.67),
    "prompted": (-0.48, -0.29, -0.35, -0.35),
    "open_question": (0.19, -0.4, -0.34, -0.17),
    "nobody": (-4.49, -5.98, -5.57, -4.94),
    "nobody_though_addressed": (2.24, 1.72, 1.76, 1.76),
    "nobody_at_pace": (-0.71, -0.49, 0.16, -0.32),
}
