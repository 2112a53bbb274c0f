"""The command palette: every key of the current screen, by name."""

from functools import partial

from rich.text import Text
from textual.command import DiscoveryHit, Hit, Hits, Provider

from hansard_tui.tui.keys import Key


class KeyCommands(Provider):
    async def discover(self) -> Hits:
        for key in self._keys():
            yield DiscoveryHit(self._label(key), partial(self.screen.run_action, key.action), text=key.help)

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for key in self._keys():
            if score := matcher.match(key.help):
                yield Hit(score, self._label(key), partial(self.screen.run_action, key.action), text=key.help)

    def _keys(self) -> list[Key]:
        keys: list[Key] = getattr(self.screen, "KEYS", [])
        return [key for key in keys if key.shown and not key.action.startswith(("move", "page", "app.command"))]

    def _label(self, key: Key) -> Text:
        return Text.assemble((f"{key.shown:<7}", "bold"), key.help)
