"""Write docs/settings.md from the declarations of the settings."""

from pathlib import Path

from sgdatlas import Setup
from sgdatlas.model.setup import SETTINGS
from sgdatlas_app.state import DEFAULTS, FIELDS

PAGE = Path(__file__).parents[1] / "docs/settings.md"


def render() -> str:
    header = "| name | meaning | allowed | default |\n|---|---|---|---|"
    library = [
        f"| `{s.name}` | {s.help} | {s.allowed} | `{getattr(Setup(), s.name)!r}` |"
        for s in SETTINGS
    ]
    link = [
        f"| `{name}` | {s.help} | {s.allowed} | `{s.text(DEFAULTS[name]) or None}` |"
        for name, s in FIELDS.items()
    ]
    return "\n".join(
        [
            "# Settings\n",
            "`make docs` writes this page from the declarations in the source.\n",
            "## Fields of `Setup`\n",
            "`start` may also be `None` or an `Overlaps`: see [the API](api.md#setup).\n",
            header,
            *library,
            "\n## Fields of a link\n",
            "A switch is written 1 or 0. [The dashboard](dashboard.md#links) explains links.\n",
            header,
            *link,
            "",
        ]
    )


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
