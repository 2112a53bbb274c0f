"""What the user has said about storage and alerts: flags, their own TOML file, and the stores they have used before.

Nothing here reads a root. Its files may come from anyone, and must not choose where a request goes.
"""

import hashlib
import os
import re
from pathlib import Path

import msgspec
from msgspec import Struct
from platformdirs import user_config_path, user_data_path

from hansard_tui.errors import HansardError
from hansard_tui.record.files import flush
from hansard_tui.storage.disk import write_private

APP = "hansard-tui"
COLD_VARIABLE = "HANSARD_TUI_COLD"
CONFIG_VARIABLE = "HANSARD_TUI_CONFIG"
SCHEMES = ("s3", "s3a", "gs", "az", "azure", "abfs", "abfss", "file")


class Store(Struct, forbid_unknown_fields=True):
    url: str
    endpoint: str | None = None
    options: dict[str, str | bool] = {}  # passed to obstore, such as `region`

    def __post_init__(self) -> None:
        scheme, _, rest = self.url.partition("://")
        if scheme not in SCHEMES or not rest.strip("/") or (scheme == "file") != rest.startswith("/"):
            raise HansardError("a cold store is s3://BUCKET/PREFIX, gs://..., az://... or file:///ABSOLUTE/PATH")
        # The URL is written into the root and shown in reports.
        if re.search(r"[?#]|^[^/]*:[^/]*@", rest):
            raise HansardError("a cold store's URL cannot hold a password, a query or a fragment")
        self.url = self.url.rstrip("/")

    @property
    def bucket(self) -> str:
        return "/".join(self.url.split("/")[:3])


class TierSettings(Struct, forbid_unknown_fields=True):
    warm_after: str | None = None
    cold_after: str | None = None


class PruneSettings(Struct, forbid_unknown_fields=True):
    older_than: str | None = None
    floor: str | None = None


class WatchSettings(Struct, forbid_unknown_fields=True):
    on: list[str] = []
    exec: str | None = None
    webhook: str | None = None


class Settings(Struct, forbid_unknown_fields=True):
    version: int = 1
    tier: TierSettings = msgspec.field(default_factory=TierSettings)
    prune: PruneSettings = msgspec.field(default_factory=PruneSettings)
    watch: WatchSettings = msgspec.field(default_factory=WatchSettings)
    cold: Store | None = None

    def store_at(self, url: str) -> Store:
        """For a URL that the user typed: with the endpoint and options that they gave it, or else its bucket.

        Otherwise another prefix of a private server's bucket would be asked of the cloud provider.
        """
        store = Store(url)
        if named := self._named(store.url):
            return named
        known = [self.cold, *map(_recalled, sorted(_memory(url).parent.glob("*.json")))]
        sibling = next((other for other in known if other and other.bucket == store.bucket), store)
        return Store(store.url, sibling.endpoint, sibling.options)

    def stores_for(self, claimed_url: str) -> list[Store]:
        """Where to look for what a stub claims: in that store if the user has named it, then in their current one."""
        stores = {store.url: store for store in (self._named(claimed_url), self.cold) if store}
        if not stores:
            raise HansardError(
                f"its stub says that it lies in {claimed_url}, a store that you have not named. If you trust it, "
                f"set {COLD_VARIABLE} to that URL, or put it in {config_path()}"
            )
        return list(stores.values())

    def _named(self, url: str) -> Store | None:
        if self.cold and self.cold.url == url:
            return self.cold
        return remembered(url)


def config_path() -> Path:
    return Path(os.environ.get(CONFIG_VARIABLE) or user_config_path(APP) / "config.toml")


def load_settings(config: Path | None = None, cold: str | None = None, endpoint: str | None = None) -> Settings:
    """Flags come before the environment, and the environment before the file."""
    path, settings = config or config_path(), Settings()
    if config or path.exists():
        try:
            settings = msgspec.toml.decode(path.read_bytes(), type=Settings)
        except (ValueError, HansardError) as error:
            raise HansardError(f"{path}: {error}") from None
        if settings.version != 1:
            raise HansardError(f"{path}: it has version {settings.version}, and this release reads version 1")
    if url := cold or os.environ.get(COLD_VARIABLE):
        settings.cold = settings.store_at(url)
    if endpoint:
        if settings.cold is None:
            raise HansardError("--endpoint needs a store: give --cold URL too")
        settings.cold.endpoint = endpoint
    return settings


def _memory(url: str) -> Path:
    return user_data_path(APP) / "stores" / "v1" / f"{hashlib.sha256(os.fsencode(url)).hexdigest()}.json"


def remembered(url: str) -> Store | None:
    return _recalled(_memory(url))


def _recalled(path: Path) -> Store | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Store)
    except (OSError, ValueError, HansardError):
        return None


def remember(store: Store) -> None:
    """Keep a store that the user named, so that its sessions open with no flag."""
    path = _memory(store.url)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Options can hold keys, which stay only where the user put them.
    region = {name: value for name, value in store.options.items() if name == "region"}
    write_private(path, msgspec.json.encode(Store(store.url, store.endpoint, region)))
    flush(path.parent)
