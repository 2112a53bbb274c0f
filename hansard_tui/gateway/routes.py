"""Where each request goes on to, and the environment that makes a program send it to us."""

import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from msgspec import Struct

from hansard_tui.errors import HansardError
from hansard_tui.text.hosts import http_url, is_loopback

OPENAI = "https://api.openai.com/v1"
ANTHROPIC = "https://api.anthropic.com"
SIGNALS = ("traces", "logs", "metrics")

# The SDK's own variable comes first. LangChain, LlamaIndex and LiteLLM prefer the others.
_BASE_URLS = {
    OPENAI: ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    ANTHROPIC: ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"),
}
_OTLP = "OTEL_EXPORTER_OTLP_"
_GRPC_PORT = 4317
_DOTENV_FILES = (".env", ".env.local")


class Upstream(Struct, frozen=True):
    origin: str
    host: str
    path: str
    query: str
    proxy: str | None

    @classmethod
    def at(cls, url: str, given_as: str) -> "Upstream":
        parts = http_url(url.strip())
        if not parts or not parts.hostname:
            raise HansardError(f"{given_as} must be an http or https URL")
        proxy = None
        if not is_loopback(parts.hostname) and not proxy_bypass(parts.hostname):
            proxy = getproxies().get(parts.scheme) or getproxies().get("all")
        return cls(f"{parts.scheme}://{parts.netloc}", parts.hostname, parts.path.rstrip("/"), parts.query, proxy)

    def url(self, path: str, query: str) -> str:
        """`path` is empty or starts with a slash, so it cannot change the host."""
        if self.path.endswith("/v1") and path.startswith("/v1/"):
            path = path.removeprefix("/v1")
        elif self.origin + self.path == ANTHROPIC and path.startswith("/messages"):
            path = "/v1" + path  # Vercel's SDK takes the version to be part of any base URL but this one
        queries = "&".join(filter(None, (self.query, query)))
        return f"{self.origin}{self.path}{path}?{queries}".removesuffix("?")


class Routes:
    """All the places that the gateway may send to. They are fixed when it starts."""

    def __init__(self, upstream: str | None, environment: Mapping[str, str] | None) -> None:
        """`environment` is that of the command, if there is one."""
        self.collectors: dict[str, Upstream] = {}  # by signal, where the command's OTLP was going
        self.keeps_grpc = False
        self._environment = dict(environment or {})
        self._fallback = Upstream.at(upstream, "--upstream") if upstream else None
        self._by_prefix: dict[str, Upstream] = {}
        self._paths: dict[str, str] = {}  # for each variable that is set, the path of ours that it names
        if environment is not None:
            self._redirect_models()
            self._redirect_otlp()

    def find(self, path: str) -> tuple[Upstream, str] | None:
        """The upstream of a request, and the path to ask it for."""
        if self._fallback:
            return self._fallback, path
        prefix = path.split("/")[1]
        if prefix not in self._by_prefix:
            return None
        return self._by_prefix[prefix], path.removeprefix(f"/{prefix}")

    def environment(self, url: str) -> dict[str, str]:
        """For the command, when the gateway is at `url`."""
        changed = {variable: url + path for variable, path in self._paths.items()}
        unproxied = self._environment.get("no_proxy") or self._environment.get("NO_PROXY")
        if unproxied != "*" and any(name.lower().endswith("_proxy") for name in self._environment):
            changed["no_proxy"] = changed["NO_PROXY"] = ",".join(filter(None, (unproxied, urlsplit(url).hostname)))
        return self._environment | changed

    def refuse_hidden_settings(self, folder: Path) -> None:
        """A `.env` file does not override what we set, so a key meant for its server would go to the provider."""
        unset = [variable for variable in self._paths if not self._environment.get(variable)]
        if self._fallback:
            unset = [variable for variable in unset if variable.startswith(_OTLP)]
        for file in (folder / name for name in _DOTENV_FILES):
            if not unset or not file.is_file():
                continue
            text = file.read_text(encoding="utf-8-sig", errors="replace")
            for variable in unset:
                if re.search(rf"(?m)^\s*(?:export\s+)?{variable}[ \t]*=[ \t]*[\"']?[^\s\"'#]", text):
                    raise HansardError(
                        f"{file.name} sets {variable}, which the command would no longer take from there; "
                        "export it, so that calls go on to the right place"
                    )

    def _redirect_models(self) -> None:
        for default, variables in _BASE_URLS.items():
            given = {name: self._environment[name] for name in variables if self._environment.get(name)}
            if self._fallback:
                self._paths |= dict.fromkeys(variables, "/v1" if default == OPENAI else "")
                continue
            # An unset variable would hide one that is set, from a library that prefers it.
            urls = {variables[0]: default} | given if given else dict.fromkeys(variables, default)
            for variable, url in urls.items():
                self._paths[variable] = f"/{variable.lower()}"
                self._by_prefix[variable.lower()] = Upstream.at(url, variable)

    def _redirect_otlp(self) -> None:
        given = {name.removeprefix(_OTLP): url for name, url in self._environment.items() if name.startswith(_OTLP)}
        for name, value in given.items():
            is_grpc_port = name.endswith("ENDPOINT") and f":{_GRPC_PORT}" in value
            if is_grpc_port or (name.endswith("PROTOCOL") and value.strip() == "grpc"):
                self.keeps_grpc = True
                return
        self._paths[f"{_OTLP}ENDPOINT"] = ""
        self._environment.setdefault(f"{_OTLP}PROTOCOL", "http/protobuf")
        for signal in SIGNALS:
            own = f"{signal.upper()}_ENDPOINT"
            if given.get(own):
                self._paths[_OTLP + own] = f"/v1/{signal}"
                self.collectors[signal] = Upstream.at(given[own], _OTLP + own)
            elif shared := given.get("ENDPOINT"):
                self.collectors[signal] = Upstream.at(f"{shared.rstrip('/')}/v1/{signal}", f"{_OTLP}ENDPOINT")
