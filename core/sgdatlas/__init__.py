"""How SGD learns in high dimensions: theory and exact simulation.

The names in `__all__` are the public API. Everything else may change between releases.
"""

from sgdatlas.model.activations import hermite
from sgdatlas.model.formula import formula
from sgdatlas.model.link import link
from sgdatlas.model.overlaps import Overlaps
from sgdatlas.model.setup import Setup
from sgdatlas.online.curves import simulate, theory
from sgdatlas.online.escape import escape_time
from sgdatlas.online.mean_field import mean_field
from sgdatlas.online.phases import phase_diagram
from sgdatlas.online.results import package_version as _package_version
from sgdatlas.online.stability import critical_gamma

__version__ = _package_version()

__all__ = [
    "Overlaps",
    "Setup",
    "critical_gamma",
    "escape_time",
    "formula",
    "hermite",
    "link",
    "mean_field",
    "phase_diagram",
    "simulate",
    "theory",
]
