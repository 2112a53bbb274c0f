"""The evidence that a task was done for a message, as numbers. `weights` says how much each counts.

Each function gives its clues in the order of the names above it. Nothing here knows any word of any language.
"""

from collections.abc import Iterable, Set
from functools import lru_cache
from math import exp, fsum, log, log1p

from hansard_tui.attribution.weighing.talk import Said, Talk, log_seconds
from hansard_tui.attribution.weighing.tasks import Comeback, Work
from hansard_tui.text.terms import is_id

Clues = tuple[float, ...]

CONTENT = (
    "shared_words",  # the task's terms that are in the message, the rare ones counting most
    "shared_values",
    "coverage",  # the share of the arguments' terms that are in the message
    "shared_ids",
    "topic_words",  # the same for its thread: earlier messages, and the results of actions taken for them
    "topic_values",
    "topic_size",  # a long thread or message shares more by chance
    "message_size",
    "told_words",  # the task's terms that somebody else had just said to the author
    "addressed",  # the reply opens with the author's name
    "named",
    "same_addressee",  # the reply and the message are for the same third person
)


def content_clues(talk: Talk, work: Work, candidates: list[Said]) -> list[Clues]:
    terms, values, address = work.terms, work.values, work.address
    weigh = _weights(talk, terms).__getitem__

    def worth(shared: Set[bytes]) -> float:
        return log1p(fsum(map(weigh, shared))) if shared else 0.0  # exact, so the order of a set cannot matter

    ids = frozenset(filter(is_id, terms))
    size = log1p(len(terms)) / 10
    rows: list[Clues] = []
    for said in candidates:
        author = said.author
        shared = terms & said.terms
        shared_values = shared & values
        in_topic = (terms & said.topic) - shared
        rows.append(
            (
                worth(shared),
                worth(shared_values),
                len(shared_values) / (len(values) or 1),
                worth(ids & said.topic),
                worth(in_topic),
                worth(in_topic & values),
                log1p(len(said.topic)) * size,
                log1p(len(said.terms)) * size,
                worth(terms & author.was_told),
                author is address.opens_with,
                author in address.named,
                said.address.opens_with in address.named,
            )
        )
    return rows


def _weights(talk: Talk, terms: Iterable[bytes]) -> dict[bytes, float]:
    frequency, rarities = talk.frequency, _rarities(talk.texts)
    return {term: rarities[frequency.get(term, 0)] * min(len(term), 5) ** 2 for term in terms}


@lru_cache(maxsize=1024)
def _rarities(texts: int) -> list[float]:
    """By the number of texts that have a term, what it weighs for the square of its length."""
    most = log(texts + 8)
    return [0.12 * (log((texts + 8) / (count + 0.5)) / most) ** 2 for count in range(texts + 1)]


STANDING = (
    "unanswered",
    "was_in_view",  # an earlier turn could see it
    "superseded",  # its author has written again
    "attention",  # the agent has been working for its author
    "same_turn",  # this turn's last task was for it
    "same_turn_habit",
)


def standing_clues(talk: Talk, said: Said, in_same_turn: float) -> Clues:
    return (
        log(1.02 - said.answered + in_same_turn * said.answered),
        said.was_in_view * (1 - in_same_turn),
        said.author.latest > said.number >= 0,
        log1p(4 * talk.attention(said.author)),
        in_same_turn,
        in_same_turn * (talk.habits.stays.mean - 0.5),
    )


SEQUEL = (
    "wrote_meanwhile",  # its author wrote again before the reply, and so was not waiting for it
    "speaks_next",  # they write before the agent's next reply
    "speaks_soon",
    "takes_up_words",  # what they then write has words that the reply brought in
)


def sequel_clues(talk: Talk, work: Work, said: Said, comeback: Comeback | None) -> Clues:
    if comeback is None or comeback.is_early:
        return comeback is not None, 0.0, 0.0, 0.0
    taken_up = (work.told & talk.content(comeback.message).terms) - said.topic
    weight = fsum(_weights(talk, taken_up).values())
    return 0.0, comeback.replies_since == 0, 1 / (1 + comeback.replies_since), log1p(weight)


TIMING = (
    "delay",  # from the message to the turn
    "slower",  # than this session's habit
    "faster",
    "at_once",  # in a session whose turns begin at once
    "distance",  # in messages
    "distance_if_long",  # a long reply reaches further back
    "tasks_since",
    "overtaken",  # the agent has taken up later messages
    "older_waiting",
    "newer_waiting",
    "queue_habit",  # its place in the queue, in a session that serves the oldest or the newest first
    "after_start",  # it seems to have come after the turn began
    "after_start_habit",
    "heeded",  # the agent takes up what its author writes
    "served_before",
    "comes_back",  # its author has written since they were served
    "just_served",
    "calls_agent",
    "calls_agent_unanswered",
    "talks_to_agent",
    "calls_stranger",  # it opens with a name that may be the agent's
    "calls_someone_else",  # it opens with another name, and the agent's is known
    "names_a_person",
    "names_the_served",
    "prompted",  # somebody else had just addressed its author
    "open_question",
)


def timing_clues(talk: Talk, work: Work, candidates: list[Said]) -> list[Clues]:
    """`candidates` are oldest first."""
    began, count = work.began, len(talk.messages)
    waiting = [waits(said) if said.time <= began else 0.0 for said in candidates]
    older, newer = 0.0, sum(waiting)
    habit_known = talk.habits.delay.count / (talk.habits.delay.count + 2)
    instant = talk.instant
    length = log1p(len(work.terms))
    recently = 1 / (1 + abs(began - talk.last_task_time) / 30)
    knows_name = talk.names.agent is not None
    rows: list[Clues] = []
    for said, own in zip(candidates, waiting, strict=True):
        author, address = said.author, said.address
        newer -= own
        is_late = said.time > began
        age = abs(began - said.time)
        delay = log_seconds(age)
        unusual = (delay - talk.habits.delay.mean) * habit_known
        distance = log(count - said.number) if said.number >= 0 else log1p(count) * (not is_late)
        ahead, behind = min(older, 1.5), min(newer, 1.5)
        calls_agent = talk.calls_agent(said)
        calls_stranger = bool(address.stranger) and address.is_marked and not calls_agent
        rows.append(
            (
                delay,
                max(0.0, unusual - 1),
                max(0.0, -unusual - 1),
                talk.habits.is_prompt.mean * exp(-age / instant),
                distance,
                distance * length,
                log1p(talk.tasks - said.tasks_before) * (not is_late),
                log1p(3 * said.overtaken),
                ahead,
                behind,
                (behind - ahead) * (talk.habits.takes_oldest.mean - 0.5) * (1 - said.answered),
                is_late,
                is_late * talk.habits.is_early.mean,
                log(author.heeded),
                author.served_at >= 0,
                0 <= author.served_at <= said.number,
                min(1.0, author.attention) * recently * (author.attention_at == talk.tasks),
                calls_agent,
                calls_agent * (1 - said.answered),
                said.in_talk_with_agent,
                calls_stranger and not knows_name,
                calls_stranger and knows_name,
                bool(address.named),
                min(1.0, talk.attention(address.named[0])) if address.named else 0.0,
                said.prompted and not address.named and not calls_agent,
                said.asks * (1 - said.answered),
            )
        )
        older += own
    return rows


NOBODY = ("nobody", "nobody_though_addressed", "nobody_at_pace")
NAMES = (*CONTENT, *STANDING, *SEQUEL, *TIMING, *NOBODY)


def nobody_clues(talk: Talk, work: Work) -> Clues:
    """For a turn that no message set off, such as a timer's."""
    own = 1.0, bool(work.address.named), log_seconds(talk.instant)
    return (0.0,) * (len(NAMES) - len(own)) + own


def waits(said: Said) -> float:
    """The chance that a message is in the agent's queue."""
    return (1 - said.answered) * said.author.heeded / (1 + 2 * said.overtaken**2)
