"""Three planted models, where message passing can succeed while local dynamics does not."""

from sgdatlas.planted import (
    aging,
    block_runs,
    glass,
    graphs,
    population,
    sparse,
    sparse_runs,
    tensor,
    tensor_runs,
)

__all__ = [
    "belief_propagation",
    "block_model",
    "block_race",
    "block_theory",
    "block_thresholds",
    "langevin_theory",
    "sparse_complexity",
    "sparse_race",
    "sparse_theory",
    "sparse_thresholds",
    "tensor_race",
    "tensor_theory",
    "tensor_thresholds",
]

belief_propagation = block_runs.belief_propagation.function()
block_model = graphs.block_model.function()
block_race = block_runs.block_race.function()
block_theory = population.block_theory.function()
block_thresholds = population.block_thresholds.function()
langevin_theory = aging.langevin_theory.function()
sparse_complexity = glass.sparse_complexity.function()
sparse_race = sparse_runs.sparse_race.function()
sparse_theory = sparse.sparse_theory.function()
sparse_thresholds = sparse.sparse_thresholds.function()
tensor_race = tensor_runs.tensor_race.function()
tensor_theory = tensor.tensor_theory.function()
tensor_thresholds = tensor.tensor_thresholds.function()
