from types import SimpleNamespace

import pytest
from tornado.httputil import HTTPHeaders

from sgdatlas_app.hosting.hosts import is_from_this_machine

HERE, ELSEWHERE = ("127.0.0.1", 4000), ("192.0.2.1", 4000)


@pytest.mark.parametrize(
    ("peer", "headers", "is_local"),
    [
        (HERE, {}, True),
        (("::1", 4000, 0, 0), {"Host": "[::1]:5006"}, True),
        (HERE, {"X-Forwarded-For": "127.0.0.1, ::1", "Forwarded": 'for="[::1]:80"'}, True),
        (ELSEWHERE, {}, False),
        (ELSEWHERE, {"X-Real-Ip": "127.0.0.1", "X-Forwarded-For": "127.0.0.1"}, False),
        ("", {}, False),
        (HERE, {"Host": "atlas.example"}, False),
        (HERE, {"Host": "atlas.example", "X-Forwarded-Host": "localhost"}, False),
        (HERE, {"X-Forwarded-Host": "atlas.example"}, False),
        (HERE, {"X-Forwarded-For": "127.0.0.1, 192.0.2.1"}, False),
        (HERE, {"X-Real-Ip": "2001:db8::1"}, False),
        (HERE, {"Forwarded": "proto=http;For=192.0.2.1"}, False),
    ],
)
def test_a_visitor_is_local_only_if_the_socket_and_every_proxy_say_so(peer, headers, is_local):
    request = SimpleNamespace(
        connection=SimpleNamespace(context=SimpleNamespace(address=peer)),
        headers=HTTPHeaders(headers),
        host=headers.get("Host", "localhost:5006"),
    )
    assert is_from_this_machine(request) == is_local
