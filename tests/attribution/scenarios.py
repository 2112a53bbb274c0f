"""Seeded sessions that crowd every awkward case into a few dozen events."""

import random

from tests.logs import Story

PEOPLE = ["amara", "bao", "chidi"]


def scenario(seed, *, hostile=False):
    """Well-formed, unless `hostile`: then also unreadable times, repeated ids and corrections that move events."""
    rng = random.Random(seed)
    story = Story()
    turns, actions, ids = [], [], []
    now = 100.0

    def cited():
        if rng.random() < 0.62:
            return None
        return [f"m_{rng.randint(1, max(2, messages + 1))}" for _ in range(rng.choice([0, 1, 1, 1, 2, 3]))]

    messages = 0
    for number in range(rng.randint(8, 60)):
        now += rng.choice([0, 0.25, 0.25, 0.5, 1, 2, 5])
        common = {"t": now - (rng.choice([1, 4, 9]) if rng.random() < 0.07 else 0)}
        if hostile and rng.random() < 0.03:
            common["ts"] = "noon"
        agent = {"w": rng.choice(["w_agent"] * 5 + ["w_helper"]), **common}
        in_turn = {"turn_id": rng.choice(turns[-1:] * 6 + turns + ["t_next"]), **agent}
        kind = rng.choices(["message", "turn", "action", "result", "output", "end", "fix"], [5, 3, 6, 6, 1, 3, 1.3])[0]
        if kind == "message":
            messages += not (hostile and messages and rng.random() < 0.08)
            w = rng.choice(["w_agent", "w_a", "w_b"])
            ids.append(story.message(f"m_{messages}", rng.choice(PEOPLE), w=w, **common))
        elif kind == "turn":
            name = "t_next" if "t_next" not in turns and rng.random() < 0.1 else f"t_{number}"
            turns.append(story.turn(name, cited(), **agent))
            ids.append(name)
        elif kind == "action":
            actions.append(story.action(f"a_{len(actions)}", rng.choice(["run", "read"]), cited(), **in_turn))
            ids.append(actions[-1])
        elif kind == "result":
            target = rng.choice(actions[-1:] * 5 + actions + [f"a_{len(actions)}"])
            ids.append(story.result(target, rng.choice(["ok", "error", "error"]), f"r_{number}", **in_turn))
        elif kind == "output":
            ids.append(story.output(f"e_{number}", caused_by=cited(), **in_turn))
        elif kind == "end":
            ids.append(story.end(**in_turn))
        elif ids:
            target = rng.choice([*ids, f"a_{len(actions)}"])
            options = {
                "m": [("user_id", rng.choice(PEOPLE))],
                "t": [("context_message_ids", cited())],
                "r": [("status", rng.choice(["ok", "error"]))],
            }.get(target[0], [("caused_by", cited())])
            if hostile:
                options += [("turn_id", in_turn["turn_id"]), ("action_id", rng.choice([*actions, "a_0"]))]
            story.correct(target, *rng.choice(options), f"c_{number}", **common)
    return story


def interleaving(story, rng):
    """Batches of records, each segment's in its own order, as a follower might meet them."""
    queues = [list(segment) for segment in story.segments.values()]
    in_time = rng.random() < 0.3
    while queues := [queue for queue in queues if queue]:
        batch = []
        for _ in range(rng.choice([1, 1, 1, 2, 7])):
            if waiting := [queue for queue in queues if queue]:
                queue = min(waiting, key=lambda queue: queue[0]["mono"]) if in_time else rng.choice(waiting)
                batch.append(queue.pop(0))
        yield batch
