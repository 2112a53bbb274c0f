"""The shop's other chats, in which nothing goes wrong. Their people and orders are fictional too."""

import random

from hansard_tui.demo.script import Answer, Begin, Say, Step, Story, Ticket, Use
from hansard_tui.demo.shop import V1
from hansard_tui.demo.story import order

_DESKS = ("returns", "lisbon", "trade", "gifts", "oslo", "warranty", "nairobi", "outlet", "osaka", "weekend", "lima")
_STAFF = ("Dalia", "Emre", "Farah", "Goran", "Hana", "Ivo", "Jun", "Kofi", "Lena")
_CUSTOMERS = ("Mira Okafor", "Paulo Reis", "Sana Malik", "Theo Brandt", "Yuki Mori")
_PRICES = {"whisk": 9.5, "ladle": 14, "colander": 18, "grater": 12.5, "skillet": 42, "sieve": 11, "pepper mill": 27}
_REQUESTS = 4


def desk(number: int) -> Story:
    rng = random.Random(number)
    round_, place = divmod(number, len(_DESKS))
    people = {name.lower(): name for name in rng.sample(_STAFF, rng.randint(1, 3))}
    steps: list[Step] = []
    for turn, item in enumerate(rng.sample(sorted(_PRICES), _REQUESTS)):
        pause = rng.uniform(0.1, 1.5) if turn == 0 else rng.uniform(3, 8)
        steps += _request(rng, pause, rng.choice(sorted(people)), item, order_id=9000 + number * _REQUESTS + turn)
    return Story(f"s_{_DESKS[place]}{round_ + 1 if round_ else ''}", people, V1, steps)


def _request(rng: random.Random, pause: float, who: str, item: str, order_id: int) -> list[Step]:
    ticket = Ticket(str(rng.randint(50_000, 59_999)), rng.choice(_CUSTOMERS), rng.randint(2019, 2025))
    price = _PRICES[item]
    args: dict[str, float] = {"order_id": order_id}
    if rng.random() < 0.5:
        text, reply = f"Refund the {item} on order {order_id}.", f"Refunded ${price:.2f} for the {item}."
        uses = [
            Use(0.02, "lookup_order", args, order(order_id, {item.capitalize(): price}), because=[item]),
            Use(0.2, "refund", args | {"amount": price}, {"state": "paid"}, because=[item], takes=0.4),
        ]
    else:
        text, reply = f"Return label for the {item}, order {order_id}.", f"The label for the {item} is on its way."
        uses = [Use(0.02, "send_return_label", args, {"emailed": True}, because=[item], takes=0.3)]
    return [Say(pause, item, who, text), Begin(0.2, [item], ticket), *uses, Answer(0.2, reply)]
