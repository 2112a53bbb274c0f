"""A document in which every line is an option."""

from textual.message import Message

from hansard_tui.tui.widgets.document import Document


class Picker(Document):
    class Picked(Message):
        def __init__(self, number: int) -> None:
            super().__init__()
            self.number = number

    options = range(0)  # which lines can be picked

    def is_stop(self, number: int) -> bool:
        return number in self.options

    def action_choose(self) -> None:
        if self.selected is not None and self.is_stop(self.selected):
            self.choose(self.selected)

    def choose(self, number: int) -> None:
        self.post_message(self.Picked(number - self.options.start))
