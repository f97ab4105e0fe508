"""A visitor without a browser: it speaks Bokeh's protocol over a real websocket."""

import asyncio
import json
import re
import time
import uuid

from tornado.httpclient import AsyncHTTPClient
from tornado.websocket import websocket_connect

from waiting import PATIENCE

_SOURCE = "risk_curves"


def _objects(value):
    if isinstance(value, dict) and value.get("type") == "object":
        yield value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _objects(inner)


def _map(**entries):
    return {"type": "map", "entries": list(entries.items())}


class Visitor:
    def __init__(self):
        self.errors, self.source, self._dials = [], None, []

    async def open(self, url, query):
        """Load the page, and wait for the first data of its risk plot."""
        await self.connect(url, query)
        return await self.draw()

    async def connect(self, url, query):
        """Pull the document. While the server warms up, that has only a card that says so."""
        page = await AsyncHTTPClient(max_clients=100).fetch(f"{url}?{query}", request_timeout=300)
        token = re.search(r'"token":\s*"([^"]+)"', page.body.decode())[1]
        address = url.replace("http", "ws", 1).rstrip("/") + "/ws"
        self._socket = await websocket_connect(
            address, subprotocols=["bokeh", token], connect_timeout=300
        )
        self._socket.protocol.set_nodelay(True)  # as browsers do
        await self._socket.read_message()  # the server is ready once it acknowledges
        self._send("PULL-DOC-REQ", {})
        while not (text := await self._socket.read_message()).startswith('{"doc"'):
            pass
        self.document = text
        self.came_drawn = self._learn(text)
        return self

    async def draw(self):
        """Say that the document is drawn, as a browser does, and wait for the plot's data."""
        self._reader = asyncio.create_task(self._read())
        await self._ask("document_ready", _map(), waits=not self.came_drawn)
        return self

    async def move(self, field, value, waits=True):
        """Move a slider, and return the seconds until the plot's new data have arrived."""
        owners = [(len(text), id) for id, text in self._dials if f'["name", "{field}"]' in text]
        data = _map(name=field, text=str(value))
        return await self._ask("data_event", _map(model={"id": min(owners)[1]}, data=data), waits)

    def close(self):
        self._reader.cancel()
        self._socket.close(1001)  # "going away", as a browser says

    def _send(self, kind, content):
        for part in ({"msgid": uuid.uuid4().hex, "msgtype": kind}, {}, content):
            self._socket.write_message(json.dumps(part))

    async def _ask(self, name, values, waits=True):
        event = {"type": "event", "name": name, "values": values}
        began, self._awaited = time.perf_counter(), asyncio.get_running_loop().create_future()
        self._send(
            "PATCH-DOC",
            {"events": [{"kind": "MessageSent", "msg_type": "bokeh_event", "msg_data": event}]},
        )
        return await asyncio.wait_for(self._awaited, PATIENCE) - began if waits else 0

    def _learn(self, text):
        """Note the dials and the plot among a message's models. Return whether it has data."""
        models = list(_objects(json.loads(text)))
        self._dials += [
            (m["id"], json.dumps(m)) for m in models if m["name"].endswith("ReactiveESM")
        ]
        for model in models:
            if model.get("attributes", {}).get("name") == _SOURCE:
                self.source = model["id"]
                return any(column for _, column in model["attributes"]["data"]["entries"])
        return False

    def _has_data(self, text):
        if self.source is None:
            return self._learn(text)
        return re.search(rf'"model":\s*{{"id":\s*"{self.source}"', text)

    async def _read(self):
        while (text := await self._socket.read_message()) is not None:
            if isinstance(text, bytes):
                continue
            if re.search(r'"ERROR"|computation failed|Cannot compute|server allows', text):
                self.errors.append(text[:300])
            if self._has_data(text) and not self._awaited.done():
                self._awaited.set_result(time.perf_counter())
        self.errors.append("the server closed the connection")
