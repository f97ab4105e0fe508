"""The optimizers, one to a file. A new one is one line of `OPTIMIZERS`."""

from sgdatlas.model.optimizers import adam, sgd, sign
from sgdatlas.model.optimizers.base import Algorithm

OPTIMIZERS: dict[str, Algorithm] = {
    "sgd": sgd.ALGORITHM,
    "adam": adam.ALGORITHM,
    "sign": sign.ALGORITHM,
}
