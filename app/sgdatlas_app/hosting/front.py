"""The page that a GET returns. It only loads the scripts and opens the websocket.

The dashboard is built when that opens, so a link preview costs nothing, and any process of any
replica can take any visitor.
"""

import base64
import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from panel.io.resources import DIST_DIR
from tornado.escape import parse_qs_bytes
from tornado.template import Template

from sgdatlas_app.controls.components import ICON

_SUMMARY = "How SGD learns in high dimensions: theory and exact simulation, live."
# Panel's script needs Bokeh's widgets. Nothing here uses WebGL, and MathJax loads on demand.
_BOKEH_SCRIPTS = "bokeh", "bokeh-widgets", "bokeh-tables"
_MATERIAL = "panel-material-ui"


def _encoded(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


# Bokeh's client wants a token that names a session. This one names none, and carries the link.
_NEW_VISIT = _encoded(b'{"session_id": "new"}') + "."


def link_in(token: str) -> dict[str, list[bytes]]:
    """Return the fields of the link that a page was loaded with. Any other token has none."""
    if not token.startswith(_NEW_VISIT):
        return {}
    try:
        query = base64.urlsafe_b64decode(token.removeprefix(_NEW_VISIT) + "==")
    except ValueError:
        return {}
    fields = parse_qs_bytes(query, keep_blank_values=True)
    # With these, a link could tell Panel to load its scripts from another site.
    return {name: texts for name, texts in fields.items() if not name.startswith("bokeh-")}


def page(query: str, is_dark: bool) -> bytes:
    template, parts = _fixed_parts()
    token = _NEW_VISIT + _encoded(query.encode("latin-1"))
    return template.generate(token=token, is_dark=is_dark, **parts)


@cache
def _fixed_parts() -> tuple[Template, dict[str, Any]]:
    def address(package: str, file: str) -> str:
        folder = "js" if package == "bokeh" else f"extensions/{package}"
        return f"static/{folder}/{file}?v={version(package)}"

    [shims] = DIST_DIR.glob("bundled/**/es-module-shims.min.js")
    # The address by which Material will ask for its script, so that it can be loaded beforehand.
    release = hashlib.md5(version(_MATERIAL).encode(), usedforsecurity=False).hexdigest()
    parts = {
        "summary": _SUMMARY,
        "icon": f"data:image/svg+xml;base64,{base64.b64encode(ICON.read_bytes()).decode()}",
        "material": f"./static/extensions/{_MATERIAL}/{_MATERIAL}.bundle.js?{release}",
        "styles": [
            address(_MATERIAL, f"{_MATERIAL}.bundle.css"),
            address(_MATERIAL, "material-icons.css"),
            address("panel", "bundled/theme/default.css"),
            address("panel", "bundled/theme/material_variables.css"),
        ],
        "scripts": [
            address("panel", shims.relative_to(DIST_DIR).as_posix()),
            *(address("bokeh", f"{name}.min.js") for name in _BOKEH_SCRIPTS),
            address("panel", "panel.min.js"),
        ],
    }
    return Template(Path(__file__).with_suffix(".html").read_text(encoding="utf-8")), parts
