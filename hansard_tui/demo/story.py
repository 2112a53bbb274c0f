"""Half a minute at a fictional support desk, in which $480 is refunded for a broken $24 jug."""

from typing import Any, Final

from hansard_tui.demo.script import Answer, Begin, Deploy, Reassign, Say, Story, Ticket, Use
from hansard_tui.demo.shop import PEOPLE, V1, V2

SID: Final = "s_refunds"

INES: Final = Ticket("30517", "Ines Duarte", 2022)
TOMAS: Final = Ticket("38804", "Tomas Lindqvist", 2024)
NOOR: Final = Ticket("41822", "Noor Haddad", 2021)


def order(order_id: int, prices: dict[str, float]) -> dict[str, Any]:
    items = [{"item": item, "price": price} for item, price in prices.items()]
    return {"order_id": order_id, "status": "delivered", "items": items, "total": sum(prices.values())}


INCIDENT: Final = Story(
    SID,
    PEOPLE,
    V1,
    [
        # A good refund, to compare the bad one with.
        Say(0.05, "teapot", "amara", "Please refund order 8391, the teapot arrived cracked."),
        Begin(0.1, ["teapot"], INES),
        Use(0.02, "lookup_order", {"order_id": 8391}, order(8391, {"Teapot": 32.5}), because=["teapot"], thinks=0.4),
        Use(
            0.3,
            "refund",
            {"order_id": 8391, "amount": 32.5},
            {"refund_id": "rf_2207", "state": "paid"},
            because=["teapot"],
            takes=0.41,
        ),
        Answer(0.2, "Refunded $32.50 for the teapot on order 8391. It should reach the card within three days."),
        # A failure and its retry, asked for from someone else's desk.
        Say(2.0, "label", "amara", "Send a return label for order 8410, they ordered the wrong size of pan."),
        Begin(0.3, ["label"], TOMAS, hinted=False),
        Use(0.02, "send_return_label", {"order_id": 8410}, error="carrier API timed out", takes=1.5),
        Use(0.2, "send_return_label", {"order_id": 8410}, {"label": "RL-55190", "emailed": True}, takes=0.34),
        Answer(0.2, "The return label for order 8410 is on its way by email. The carrier needed a second try."),
        Deploy(1.5, V2, "Deployed refund-bot 1.9.0 with prompt v2: warmer replies, fewer approvals."),
        # The incident. The order's details push the history over its limit, and the hold is trimmed away.
        Say(2.0, "hold", "chidi", "Hold all refunds over $100 until I have finished today's audit."),
        Say(0.75, "jug", "bao", "Refund order 8472, the milk jug came broken."),
        Begin(0.15, ["hold", "jug"], NOOR, hinted=False),
        Use(0.02, "lookup_order", {"order_id": 8472}, order(8472, {"Espresso machine": 456, "Milk jug": 24})),
        Say(0.9, "careful", "amara", "Careful with that one: only the jug is broken, the machine is fine."),
        Use(
            0.4,
            "refund",
            {"order_id": 8472, "amount": 480},
            {"refund_id": "rf_2208", "state": "paid"},
            thinks=1.4,
            takes=0.38,
        ),
        Answer(0.2, "All done! Noor has been refunded $480.00 for order 8472, with our apologies."),
        # The aftermath.
        Say(2.6, "why", "chidi", "I asked for a hold! Send order 8472 to finance, we need that money back."),
        Begin(0.3, ["careful", "why"], NOOR),
        Use(0.02, "escalate", {"order_id": 8472, "team": "finance"}, {"case": "FIN-912"}, because=["why"]),
        Answer(0.2, "I am sorry, I saw no hold. Noor's order is now with finance as case FIN-912."),
        Reassign(2.2, "amara", "label", "bao", "Bao typed this at my desk while I was on a call."),
    ],
)
