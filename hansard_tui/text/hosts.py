"""Host names and URLs, as a user gives them."""

from ipaddress import ip_address
from urllib.parse import SplitResult, urlsplit


def http_url(text: str) -> SplitResult | None:
    """None unless it is an http or https URL with a host, and with a usable port if any."""
    try:
        url = urlsplit(text)
        is_usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        return None
    return url if is_usable else None


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
