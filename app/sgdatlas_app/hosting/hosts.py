"""Where a visitor comes from, and which names in its address bar the server answers to.

Any site can point its own name at this machine, and the browser then calls the connection
same-origin. So the name has to be one that the server was given, or one for loopback.
"""

import re
from collections.abc import Iterable
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from bokeh.server.util import check_allowlist
from tornado.httputil import HTTPServerRequest, split_host_and_port


def is_loopback(host: str) -> bool:
    """`host` is a name or an IP address, with or without a port."""
    name = split_host_and_port(host)[0] if host.count(":") == 1 or "]" in host else host
    try:
        return ip_address(name.strip("[]")).is_loopback
    except ValueError:
        return name == "localhost"


def is_from_this_machine(request: HTTPServerRequest) -> bool:
    """A proxy connects over loopback too, so what it says of the visitor counts as well."""
    connection: Any = request.connection
    peer = connection.context.address  # `remote_ip` may be taken from a header
    if not isinstance(peer, tuple):  # a Unix socket, which only a proxy uses
        return False
    headers = request.headers
    places = [peer[0], request.host, _host(request)]
    for name in ("X-Forwarded-For", "X-Real-Ip"):
        places += re.findall(r"[^\s,]+", headers.get(name, ""))
    places += re.findall(r'\b(?:for|host)="?([^\s,;"]+)', headers.get("Forwarded", "").lower())
    return all(is_loopback(place.lower()) for place in places)


def unlisted_host(request: HTTPServerRequest, listed: Iterable[str]) -> str | None:
    """Return the host that the request is for, or the one that it comes from, if that is barred."""
    allowed = list(listed)
    host = _host(request)
    # Loopback is allowed on any port, which a tunnel or a container's mapping may have changed.
    if not (is_loopback(host) or check_allowlist(host, allowed)):
        return host
    if request.headers.get("Upgrade") and (origin := request.headers.get("Origin")):
        page = urlsplit(origin).netloc.lower() or origin
        return None if page == host or check_allowlist(page, allowed) else page
    return None


def _host(request: HTTPServerRequest) -> str:
    return request.headers.get("X-Forwarded-Host", request.host).partition(",")[0].lower()
