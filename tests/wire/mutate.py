"""Seeded damage to JSON values and to bytes."""

ODD = [
    None,
    True,
    0,
    -1,
    10**30,
    1e308,
    float("nan"),
    "",
    "\ud800",
    "\x1b[2J",
    "tool",
    [],
    [[]],
    [None],
    {},
    {"type": []},
]


def mutated(value, rng, rate=0.04):
    if rng.random() < rate:
        return rng.choice(ODD)
    if isinstance(value, dict):
        return {key: mutated(entry, rng, rate) for key, entry in value.items() if rng.random() > rate}
    if isinstance(value, list):
        return [mutated(entry, rng, rate) for entry in value for _ in range(1 + (rng.random() < rate))]
    return value


def damaged(data, rng):
    start = rng.randrange(len(data))
    return data[:start] + rng.randbytes(rng.randrange(3)) + data[start + rng.randrange(20) :]
