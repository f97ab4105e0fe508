import re
from pathlib import Path

import pytest

import sgdatlas as sa
from tools import settings_page

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def read(page):
    return page.read_text(encoding="utf-8")


def test_the_settings_page_is_current():
    assert read(settings_page.PAGE) == settings_page.render(), "run make docs"


def test_every_public_name_is_documented():
    assert [name for name in sa.__all__ if f"sa.{name}(" not in read(ROOT / "docs/api.md")] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", read(page))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in read(page)], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", read(page), re.DOTALL):
        exec(example, names)
    assert names["sa"] is sa
