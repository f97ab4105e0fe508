"""The optimizers, one to a file. A new one is one line of `OPTIMIZERS`."""

from sgdatlas.model.optimizers import sgd
from sgdatlas.model.optimizers.base import Algorithm

OPTIMIZERS: dict[str, Algorithm] = {
    "sgd": sgd.ALGORITHM,
}
