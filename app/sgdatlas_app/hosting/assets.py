"""Scripts, styles and fonts: compressed once for each process, and kept by the browser."""

import asyncio
import gzip
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import panel_material_ui  # noqa: F401  It lists its folder, which is asked for before any page is built.
from bokeh.embed.bundle import extension_dirs
from bokeh.settings import settings
from tornado.web import HTTPError, StaticFileHandler

ROUTE = r"/static/((?:js|extensions)/.*)"
_TEXT = (".js", ".css", ".svg")
_SECONDS_WITH_A_VERSION, _SECONDS_WITHOUT = 365 * 86400, 86400
_compressor = ThreadPoolExecutor(1, thread_name_prefix="sgdatlas-gzip")


@cache
def _compressed(path: str) -> Future[bytes]:
    return _compressor.submit(lambda: gzip.compress(Path(path).read_bytes(), 6, mtime=0))


class Asset(StaticFileHandler):
    """Bokeh's own files are under js/, and each extension's are under extensions/NAME/."""

    def initialize(self, **_: Any) -> None:  # type: ignore[override]
        super().initialize(str(Path(settings.bokehjs_path(), "js")))

    async def get(self, path: str, include_body: bool = True) -> None:
        kind, _, path = path.partition("/")
        if kind == "extensions":
            name, _, path = path.partition("/")
            if name not in extension_dirs:
                raise HTTPError(404)
            self.root = str(extension_dirs[name])
        self.set_header("Vary", "Accept-Encoding")
        if not (path.endswith(_TEXT) and "gzip" in self.request.headers.get("Accept-Encoding", "")):
            return await super().get(path, include_body)
        self.path = self.parse_url_path(path)
        self.absolute_path = self.validate_absolute_path(
            self.root, self.get_absolute_path(self.root, self.path)
        )
        self.modified = self.get_modified_time()
        self.set_headers()
        if self.should_return_304():
            return self.set_status(304)
        self.set_header("Content-Encoding", "gzip")
        self.write(await asyncio.wrap_future(_compressed(self.absolute_path)))

    def compute_etag(self) -> str:
        return f"W/{super().compute_etag()}"  # the same for both encodings

    def get_cache_time(self, *_: Any) -> int:
        return _SECONDS_WITH_A_VERSION if self.request.query else _SECONDS_WITHOUT
