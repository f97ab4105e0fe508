"""All the pages of the dashboard, and the state that has the fields of them all."""

from functools import cached_property

from param.parameterized import no_instance_params

from sgdatlas_app import pages
from sgdatlas_app.lessons.fields import LessonFields
from sgdatlas_app.lessons.page import LessonsPage
from sgdatlas_app.lessons.shelf import Shelf, shelf
from sgdatlas_app.pages.results import ResultsPage
from sgdatlas_app.state import Baseline
from sgdatlas_app.state.field import choice

PAGES = pages.PAGES | {"lessons": LessonsPage, "results": ResultsPage}


@no_instance_params  # or each visit would copy the declaration of every field
class WholeState(LessonFields, pages.PagesState):  # type: ignore[valid-type, misc]
    page: str = choice(
        "page", "Page", "The page on show.", {name: page.title for name, page in PAGES.items()}
    )

    @cached_property
    def _shelf(self) -> Shelf:
        """A visit keeps the lessons that it first saw, so a move reads no folder."""
        return shelf()

    def baseline(self) -> Baseline:
        scene = self.scene(self._shelf.lessons) if self.page == "lessons" else None
        return Baseline(scene.values, scene.pins) if scene else super().baseline()
