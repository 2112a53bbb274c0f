"""Where calls go, and which key goes with them. Both come from the user, never from a log."""

import os
import re
from collections.abc import Mapping
from urllib.parse import SplitResult

from hansard_tui.errors import HansardError
from hansard_tui.text.hosts import http_url, is_loopback
from hansard_tui.version import __version__
from hansard_tui.wire import PATHS, api_for_path
from hansard_tui.wire.model import CHAT, MESSAGES, RESPONSES

KEY_VARIABLE = "HANSARD_API_KEY"

# A provider's variable is often set for other programs, so it goes to that provider's own host and no other.
_PROVIDER_KEYS = {"api.openai.com": "OPENAI_API_KEY", "api.anthropic.com": "ANTHROPIC_API_KEY"}
_PROVIDER_APIS = {"api.openai.com": (CHAT, RESPONSES), "api.anthropic.com": (MESSAGES, CHAT)}
_AZURE_HOST = re.compile(r"\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)$|\.azure-api\.net$")
_AZURE_ROUTE = re.compile(r"/openai/deployments/|[?&]api-version=")  # behind a gateway of any name
_REPEATED_HEADERS = ("anthropic-version", "anthropic-beta", "openai-beta")
_ANTHROPIC_VERSION = "2023-06-01"
_SHORTEST_SECRET = 8  # below this it is a placeholder such as "none", and masking it would garble replies


def checked_url(base_url: str) -> SplitResult:
    url = http_url(base_url)
    if not url or not base_url.isprintable() or " " in base_url:
        raise HansardError("the endpoint must be an http or https URL, such as http://127.0.0.1:8080/v1")
    if "@" in url.netloc:
        raise HansardError(f"the endpoint's URL may not hold a password: put the key in {KEY_VARIABLE}")
    return url._replace(path=url.path.rstrip("/"), fragment="")


def _fits_header(value: object) -> bool:
    return isinstance(value, str) and re.fullmatch(r"[!-~]([ -~]*[!-~])?", value) is not None


class Endpoint:
    def __init__(self, base_url: str, *, api: str | None = None, key_variable: str | None = None) -> None:
        self._url = checked_url(base_url)
        self._host = self._url.hostname or ""
        self._api_in_url = api_for_path(self._url.path)
        if api and self._api_in_url not in (None, api):
            raise HansardError(f"API mismatch: {self} is the path of {self._api_in_url}, not of {api}")
        named = api or self._api_in_url
        self._apis = (named,) if named else _PROVIDER_APIS.get(self._host, tuple(PATHS))
        self.key_variable = key_variable or self._default_key_variable()
        self._key = os.environ.get(self.key_variable, "").strip() if self.key_variable else ""
        if self.key_variable and not self._key:
            # Its name is not repeated, in case the key itself was given in its place.
            raise HansardError("the environment variable named for the key is not set")
        if self._key and not _fits_header(self._key):
            raise HansardError(f"{self.key_variable} holds characters that cannot be part of a key")

    def __str__(self) -> str:
        """Without the query, which some gateways use for a token."""
        return self._url._replace(query="").geturl()

    @property
    def identity(self) -> str:
        """The whole URL: to be hashed, and never shown or stored."""
        return self._url.geturl()

    @property
    def loopback(self) -> bool:
        return is_loopback(self._host)

    def _default_key_variable(self) -> str | None:
        encrypted = self._url.scheme == "https"
        candidates = (_PROVIDER_KEYS.get(self._host) if encrypted else None, KEY_VARIABLE)
        variable = next((name for name in candidates if name and os.environ.get(name, "").strip()), None)
        if variable and not encrypted and not self.loopback:
            raise HansardError(
                f"{variable} would travel unencrypted to {self._host}: "
                "use https, or name it as the key variable (--key-env) to allow that"
            )
        return variable

    def url(self, api: str) -> str:
        """Raises if the endpoint is known not to speak this API. Requests are never translated."""
        if api not in self._apis:
            raise HansardError(f"API mismatch: the call is {api}, and {self} speaks {' and '.join(self._apis)}")
        path = self._url.path
        if not self._api_in_url:
            # OpenAI's base URLs include the version, and Anthropic's leave it out.
            unversioned = not path or (api == MESSAGES and not re.search(r"/v\d\w*$", path))
            path += ("/v1" if unversioned else "") + PATHS[api]
        return self._url._replace(path=path).geturl()

    def headers(self, api: str, recorded: Mapping[str, object]) -> dict[str, str]:
        headers = {"content-type": "application/json", "user-agent": f"hansard-tui/{__version__}"}
        if api == MESSAGES:
            headers["anthropic-version"] = _ANTHROPIC_VERSION
        headers |= {name: str(recorded[name]) for name in _REPEATED_HEADERS if _fits_header(recorded.get(name))}
        if self._key:
            headers |= self._key_header(api)
        return headers

    def _key_header(self, api: str) -> dict[str, str]:
        bearer = {"authorization": f"Bearer {self._key}"}
        on_azure = _AZURE_HOST.search(self._host) or _AZURE_ROUTE.search(self.identity)
        if on_azure and self._key.startswith("eyJ"):  # a token from Entra ID, and not a key
            return bearer
        if api == MESSAGES:
            return {"x-api-key": self._key}
        return {"api-key": self._key} if on_azure else bearer

    def mask_key(self, data: bytes) -> bytes:
        """Servers quote a key that they reject, and what they say is shown and stored."""
        return data.replace(self._key.encode(), b"[key]") if len(self._key) >= _SHORTEST_SECRET else data
