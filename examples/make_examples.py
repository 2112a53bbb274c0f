"""Writes the example logs again, through the real recorder and on a simulated clock. All of it is fictional.

Usage: python examples/make_examples.py [FOLDER]
"""

import shutil
import sys
from datetime import UTC, datetime
from pathlib import Path

from hansard_tui.demo.player import Player
from hansard_tui.demo.script import Answer, Begin, Say, Story, Use
from hansard_tui.demo.shop import PEOPLE, V1
from hansard_tui.demo.stage import Stage
from hansard_tui.demo.story import INCIDENT, INES, TOMAS, order

START = datetime(2025, 11, 4, 14, 22, 45, tzinfo=UTC)


def returns(hinted: bool) -> Story:
    """Two people write at once, and a third interrupts. Only the agent knows which message each action was for."""
    label, apron = {"order_id": 8410}, {"order_id": 8391}
    steps = [
        Say(1.0, "label", "bao", "Send a return label for order 8410."),
        Say(0.4, "status", "amara", "Has order 8391 been delivered?"),
        Begin(0.3, ["label", "status"], TOMAS, hinted),
        Use(0.02, "send_return_label", label, error="carrier API timed out", because=["label"], takes=1.5),
        Use(0.2, "send_return_label", label, {"label": "RL-55190", "emailed": True}, because=["label"]),
        Use(0.2, "lookup_order", apron, order(8391, {"Apron": 18}), because=["status"]),
        Say(0.1, "refund", "chidi", "Refund order 8391, we charged for it twice."),
        Answer(0.2, "The label for order 8410 is sent, and order 8391 was delivered."),
        Say(0.2, "thanks", "bao", "Thanks, that is all from me."),
        Begin(0.6, ["refund", "thanks"], INES, hinted),
        Use(0.02, "refund", apron | {"amount": 18}, {"refund_id": "rf_2190", "state": "paid"}, because=["refund"]),
        Answer(0.2, "Refunded $18.00 on order 8391."),
    ]
    return Story("s_returns", PEOPLE, V1, steps)


def main(folder: Path) -> None:
    for name, story in {"incident": INCIDENT, "with-hints": returns(True), "without-hints": returns(False)}.items():
        for made in (story.sid, "revisions"):
            shutil.rmtree(folder / name / made, ignore_errors=True)
        Player(story, folder / name, Stage(START)).play()
        print(folder / name / story.sid)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
