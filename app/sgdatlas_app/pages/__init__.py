"""The pages, by the name that links use. Each is built when it is first opened."""

from sgdatlas_app.pages.base import Page
from sgdatlas_app.pages.dynamics import DynamicsPage
from sgdatlas_app.pages.escape import EscapePage
from sgdatlas_app.pages.explore import ExplorePage
from sgdatlas_app.pages.lessons import LessonsPage
from sgdatlas_app.pages.limits import LimitsPage
from sgdatlas_app.pages.planted import PlantedPage
from sgdatlas_app.pages.results import ResultsPage
from sgdatlas_app.pages.retrieval import RetrievalPage

PAGES: dict[str, type[Page]] = {
    "explore": ExplorePage,
    "dynamics": DynamicsPage,
    "escape": EscapePage,
    "limits": LimitsPage,
    "retrieval": RetrievalPage,
    "planted": PlantedPage,
    "lessons": LessonsPage,
    "results": ResultsPage,
}
LessonsPage.sources = PAGES
