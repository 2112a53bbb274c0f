"""The cold tier's objects. This is the only module that talks to a store."""

import filecmp
import glob
import os
import re
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from importlib.util import find_spec
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote

from hansard_tui.errors import HansardError
from hansard_tui.record.files import flush, make_folder
from hansard_tui.storage.layout import WARM_SUFFIX
from hansard_tui.storage.pack import Manifest, manifest_in
from hansard_tui.storage.settings import Settings, Store, remembered
from hansard_tui.storage.stub import DAY_PATTERN, KEY_PATTERN, SLUG_PATTERN, STUB_VERSION, ColdCopy

_RETRIES = {"max_retries": 3, "retry_timeout": timedelta(seconds=20)}
# A large archive may take long, so the limit is on silence and not on the whole request.
_TIMEOUTS = {"timeout": "1h", "connect_timeout": "10s", "read_timeout": "30s"}
_ENDPOINT_OPTION = "(aws_)?endpoint(_url)?(_s3)?"
_ENDPOINT_VARIABLES = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
_ENVIRONMENT = threading.Lock()


class Unreachable(HansardError):
    """The store refused us or did not answer."""


class Missing(HansardError):
    """The store answered that it has no such object."""


def slug_of(name: str) -> str:
    """A session's name as every store can spell it. It is only a label: keys keep sessions apart."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:100]


def new_key(last: datetime) -> str:
    """Random, so that hosts need not agree on anything and none can overwrite another's session."""
    moment = last.astimezone(UTC)
    return f"{moment.year:04}{moment:%m%dT%H%M%SZ}-{token_hex(16)}"


def local_folder(store: Store) -> Path | None:
    return Path(unquote(store.url.removeprefix("file://"))) if store.url.startswith("file://") else None


def _with_endpoint(store: Store) -> Store:
    """What the user said of this store comes before what the environment says of S3."""
    if not store.url.startswith("s3"):
        return store
    options = dict(store.options)
    in_options = [options.pop(name) for name in list(options) if re.fullmatch(_ENDPOINT_OPTION, name.lower())]
    with _ENVIRONMENT:
        choices = [store.endpoint, *map(str, in_options), *map(os.environ.get, _ENDPOINT_VARIABLES)]
    return Store(store.url, next(filter(None, choices), None), options)


@contextmanager
def _without_s3_endpoint_variable() -> Iterator[None]:
    """obstore puts this variable before the endpoint that it is given, and no setting overrides it."""
    with _ENVIRONMENT:
        hidden = {name: os.environ.pop(name) for name in _ENDPOINT_VARIABLES[:1] if name in os.environ}
        try:
            yield
        finally:
            os.environ.update(hidden)


class Bucket:
    def __init__(self, store: Store, *, create: bool = False) -> None:
        if not (find_spec("obstore") and find_spec("pyarrow")):
            raise HansardError("the cold tier needs the archive extra: pip install 'hansard-tui[archive]'")
        self.store = store = _with_endpoint(store)
        self.url = store.url
        self._folder = local_folder(store)
        self._failure: Unreachable | None = None
        with self._asking():
            self._client = self._connect(store, create)

    def _connect(self, store: Store, create: bool) -> Any:
        from obstore.store import LocalStore, from_url

        if self._folder is None:
            endpoint = store.endpoint or ""
            if endpoint and not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./%~-]*)?", endpoint, re.ASCII):
                raise ValueError("an endpoint is http://HOST:PORT or https://HOST, with no password or query")
            config = store.options | ({"endpoint": endpoint} if endpoint else {})
            plain_http = {"allow_http": True} if endpoint.startswith("http://") else {}
            arguments: Any = {"config": config, "client_options": _TIMEOUTS | plain_http, "retry_config": _RETRIES}
            with _without_s3_endpoint_variable():
                return from_url(store.url, **arguments)
        # A folder that was there before and is gone now is an unmounted disk, not a new store.
        if create and not remembered(store.url):
            make_folder(self._folder)
        if not self._folder.is_dir():
            raise OSError("there is no such folder; is it mounted?")
        return LocalStore(self._folder, automatic_cleanup=True)

    @contextmanager
    def _asking(self, name: str | None = None) -> Iterator[None]:
        from obstore.exceptions import BaseError

        # After one outage, a run over many sessions does not wait for it again and again.
        if self._failure:
            raise self._failure
        try:
            yield
        except BaseException as error:
            # obstore panics on a setting that makes no URL, and that class cannot be imported.
            if not isinstance(error, BaseError | OSError | ValueError) and type(error).__name__ != "PanicException":
                raise
            if name and isinstance(error, FileNotFoundError):
                raise Missing(f"{self.url}/{name} is missing") from None
            reason = str(error).partition("\n")[0]
            self._failure = Unreachable(f"cannot use {self.url}: {reason}")
            raise self._failure from None

    def probe(self) -> None:
        """Raises `Unreachable` unless the bucket exists and lets us in."""
        self.objects("index/v1/probe")

    def copies(self, slug: str = "") -> list[ColdCopy]:
        """The sessions in the bucket, from every host, without their `days`."""
        pattern = re.compile(f"sessions/({SLUG_PATTERN})/({KEY_PATTERN}){re.escape(WARM_SUFFIX)}")
        found = ((pattern.fullmatch(name), size) for name, size in self.objects(f"sessions/{slug}"))
        return [ColdCopy(STUB_VERSION, self.url, match[1], match[2], [], size) for match, size in found if match]

    def has(self, copy: ColdCopy) -> bool:
        return any(other.key == copy.key for other in self.copies(copy.slug))

    def indexed_copies(self) -> list[ColdCopy]:
        # An archive is written after its tables and deleted before them, so it is listed first.
        copies, days = self.copies(), defaultdict(list)
        pattern = re.compile(rf"index/v1/day=({DAY_PATTERN})/({KEY_PATTERN})\.parquet")
        for name, _ in self.objects("index/v1"):
            if match := pattern.fullmatch(name):
                days[match[2]].append(match[1])
        for copy in copies:
            copy.days = days[copy.key]
        return copies

    def read(self, name: str) -> bytes:
        with self._asking(name):
            return bytes(self._client.get(name).bytes())

    def manifest(self, copy: ColdCopy) -> Manifest:
        """From the start of its archive, without downloading the rest."""
        from obstore import open_reader

        with self._asking(copy.archive):
            reader: Any = open_reader(self._client, copy.archive, buffer_size=128 * 1024)
            return manifest_in(reader, f"{self.url}/{copy.archive}")

    def write(self, name: str, data: bytes) -> None:
        with TemporaryDirectory() as folder:
            Path(folder, "object").write_bytes(data)
            self.upload(Path(folder, "object"), name)

    def download(self, name: str, target: Path) -> None:
        with target.open("wb") as file:
            file.writelines(self._blocks(name))

    def upload(self, source: Path, name: str) -> None:
        """Raises unless the object reads back as the same bytes."""
        with self._asking():
            mode = make_folder((self._folder / name).parent) if self._folder else 0
            self._client.put(name, source)
            if self._folder:  # obstore leaves a local file open to all, and in the page cache
                (self._folder / name).chmod(mode)
                flush(self._folder / name, *(self._folder / parent for parent in Path(name).parents))
        echo = source.with_name(f"{token_hex(8)}.echo")
        self.download(name, echo)
        if not filecmp.cmp(source, echo, shallow=False):
            raise HansardError(f"{self.url}/{name} did not read back as it was written")
        echo.unlink()

    def discard(self, copy: ColdCopy, *, archive_last: bool = False) -> None:
        """Delete a copy, or whatever was written of it."""
        self.probe()
        tables = list(map(copy.table, copy.days))
        names = [*tables, copy.archive] if archive_last else [copy.archive, *tables]
        for name in names:
            self.delete(name)

    def delete(self, name: str) -> None:
        with self._asking(), suppress(FileNotFoundError):
            if self._folder:  # a put that was killed leaves NAME#1 behind
                for draft in self._folder.glob(f"{glob.escape(name)}#*"):
                    draft.unlink()
            self._client.delete(name)

    def _blocks(self, name: str) -> Iterator[bytes]:
        with self._asking(name):
            yield from self._client.get(name).stream()

    def objects(self, prefix: str) -> list[tuple[str, int]]:
        with self._asking():
            return sorted((item["path"], item["size"]) for item in self._client.list(prefix.rstrip("/")).collect())


class Buckets:
    """Connects to each store once, when it is first needed."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._open: dict[str, Bucket] = {}

    def at(self, store: Store, *, create: bool = False) -> Bucket:
        if store.url not in self._open:
            self._open[store.url] = Bucket(store, create=create)
        return self._open[store.url]

    def bucket_of(self, copy: ColdCopy) -> Bucket:
        """The store that a stub names or, if the objects have been moved since, the user's current one."""
        stores = self.settings.stores_for(copy.store)
        if len(stores) > 1:
            for store in stores:
                with suppress(Unreachable):
                    if self.at(store).has(copy):
                        return self.at(store)
        return self.at(stores[0])

    def still_has(self, copy: ColdCopy) -> bool:
        bucket = self.bucket_of(copy)
        if bucket.has(copy):
            return True
        # Absence from some other store is no proof that the copy is gone.
        if bucket.url != copy.store:
            raise HansardError(f"it is not in {bucket.url}, and you have not named {copy.store}")
        return False

    def discard(self, copy: ColdCopy) -> None:
        if self.bucket_of(copy).url == copy.store or self.still_has(copy):
            self.bucket_of(copy).discard(copy)
