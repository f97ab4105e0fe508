"""From the cells of a table to numbers and labels. A fault is named by its row and its column."""

import re
import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from sgdatlas.model.data.fixed.tables import Table
from sgdatlas.numerics.jit import Array

LARGEST_LABEL = 1e100  # so that sums of squares do not overflow
_UNNAMED = re.compile(r"|unnamed: 0|index|idx?|row|#|no\.?|nr\.?")
_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-")
_USUAL_LABELS = ("label", "target", "y", "class")
_FEWEST_COUNTED = 5  # rows, for 1, 2, 3 and so on to be no coincidence


def tidied(table: Table) -> Table:
    """Leave out the empty rows, and the empty columns that have no name."""
    if table.origin == "array":
        return table
    cells = table.cells
    is_empty = cells.isna()
    for place in np.flatnonzero([dtype.kind == "O" for dtype in cells.dtypes]):
        is_empty.iloc[:, place] |= cells.iloc[:, place].astype(str).str.strip() == ""
    is_named = [isinstance(name, str) and not name.startswith("Unnamed: ") for name in cells]
    is_needed = ~is_empty.all(axis=0).to_numpy() | (
        np.array(is_named, bool) & (cells.columns != "")
    )
    return table._replace(cells=cells.loc[~is_empty.all(axis=1).to_numpy(), is_needed])


def column_names(table: Table) -> list[str]:
    return [str(name) for name in table.cells.columns]


def usual_label(table: Table) -> int:
    """Return the place of the column that is named like a label, or else of the last."""
    names = [name.casefold() for name in column_names(table)]
    return next((names.index(name) for name in _USUAL_LABELS if name in names), len(names) - 1)


def place_of(table: Table, column: str | int) -> int:
    """Return the place of a column that is given by its name, or as Python counts."""
    names = column_names(table)
    if not isinstance(column, str):
        if table.origin == "frame" and column in table.cells.columns:
            return list(table.cells.columns).index(column)
        if not -len(names) <= column < len(names):
            raise ValueError(f"has {len(names)} columns, so y cannot be column {column}")
        return column % len(names)
    wanted = column.strip()
    found = [n for n, name in enumerate(names) if name == wanted]
    found = found or [n for n, name in enumerate(names) if name.casefold() == wanted.casefold()]
    if len(found) != 1:
        count = f"{len(found)} columns" if found else "no column"
        raise ValueError(
            f"has {count} named {reprlib.repr(column)}. Its columns are {reprlib.repr(names)}: "
            "give a name, or a place such as y=-1 for the last"
        )
    return found[0]


def input_places(table: Table, label: int | None) -> list[int]:
    """Return the places of the inputs: all columns but the label, and a first that is an index."""
    places = [n for n in range(table.cells.shape[1]) if n != label]
    if table.origin == "array" or not places or places[0]:
        return places
    first, name = table.cells.iloc[:, 0], column_names(table)[0].strip().casefold()
    steps = pd.to_numeric(first, errors="coerce").to_numpy(float) - np.arange(len(first))
    counts = len(first) >= _FEWEST_COUNTED and steps[0] in (0, 1) and (steps == steps[0]).all()
    return places[1:] if counts or (_UNNAMED.fullmatch(name) and first.is_unique) else places


def fault(table: Table, row: int, place: int, what: str) -> ValueError:
    cells = table.cells
    name = cells.columns[place]
    column = (
        reprlib.repr(name) if isinstance(name, str) and name else place + (table.origin == "file")
    )
    counted = " (counting from 0)" * (table.origin == "array")
    return ValueError(
        f"{what.replace('{}', f'row {cells.index[row]}, column {column}{counted}', 1)}"
    )


def _words(table: Table, place: int) -> pd.Series:
    return table.cells.iloc[:, place].astype(object).fillna("").astype(str).str.strip()


def _parsed(table: Table, place: int) -> Array:
    """Return the column's numbers, with NaN for any other cell."""
    column = table.cells.iloc[:, place]
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=np.nan)
    words = _words(table, place).str.replace("−", "-")
    if table.decimal == ",":  # beside decimal commas, a point could mark thousands
        is_text = column.map(lambda cell: isinstance(cell, str)).to_numpy(bool)
        words = words.mask(is_text & words.str.contains(".", regex=False), "")
        words = words.str.replace(",", ".")
    words = words.str.casefold().replace({"true": "1", "false": "0"})
    return words.where(pd.to_numeric(words, errors="coerce").notna(), "nan").to_numpy(float)


def numbers(table: Table, place: int) -> Array:
    values = _parsed(table, place)
    for row in np.flatnonzero(~np.isfinite(values))[:1]:
        word = _words(table, place).iloc[row]
        if word.casefold() in _MISSING:
            raise fault(table, row, place, "has a missing value in {}: fill it in, or drop the row")
        mark = "comma" if table.decimal == "," else "point"
        hint = f" with a decimal {mark}, and no other marks" * bool(re.search(r"\d[.,\s']\d", word))
        raise fault(table, row, place, f"needs a number{hint} in {{}}, not {reprlib.repr(word)}")
    return values


def raw_labels(table: Table, place: int) -> Array:
    """Return a column of numbers or, if most of its cells are not numbers, of words."""
    words = _words(table, place).str.casefold()
    is_blank = (words == "").to_numpy()
    if 2 * np.isfinite(_parsed(table, place)).sum() >= (~is_blank).sum():
        values = numbers(table, place)
        for row in np.flatnonzero(np.abs(values) > LARGEST_LABEL)[:1]:
            raise fault(table, row, place, f"has a label over {LARGEST_LABEL:g} in {{}}: scale it")
        return values
    for row in np.flatnonzero(is_blank)[:1]:
        raise fault(table, row, place, "has a missing label in {}: fill it in, or drop the row")
    return words.to_numpy(object)


def _commonest_first(labels: Array) -> tuple[Array, Array]:
    """Return each kind of label and its first row. The rarest of three is the likely slip."""
    kinds, firsts, counts = np.unique(labels, return_index=True, return_counts=True)
    order = np.lexsort((firsts, -counts))
    return kinds[order], firsts[order]


def two_classes(table: Table, place: int, words: Array) -> list[str]:
    """Return the two words in alphabetical order."""
    kinds, firsts = _commonest_first(words)
    if kinds.size > 2:
        one, other, third = (reprlib.repr(kind) for kind in kinds[:3])
        what = f"has a third class in {{}}: {third}, beside {one} and {other}. Keep two classes"
        raise fault(table, firsts[2], place, what)
    if kinds.size < 2:
        what = f"has only the class {reprlib.repr(kinds[0])}, from {{}} on: there must be two"
        raise fault(table, 0, place, what)
    return sorted(kinds.tolist())


def refuse_a_third_number(table: Table, place: int, labels: Array) -> None:
    """Beside 0 and 1, or −1 and 1, one more whole number is a class sooner than a measurement."""
    kinds, firsts = _commonest_first(labels)
    is_class = kinds.size == 3 and labels.size >= _FEWEST_COUNTED and not (kinds % 1).any()
    if is_class and 1 in kinds and (0 in kinds or -1 in kinds):
        what = f"has a third class in {{}}: {kinds[2]:g}. Keep two, or halve numbers to be fitted"
        raise fault(table, firsts[2], place, what)


def signs(labels: Array, classes: Sequence[Sequence[Any]]) -> Array:
    """Return +1 for the labels in the first class, −1 for those in the second, and 0 otherwise."""
    is_words = labels.dtype.kind == "O"
    positive, negative = (
        np.isin(labels, [str(x).strip().casefold() for x in kinds] if is_words else kinds)
        for kinds in classes
    )
    return positive.astype(float) - negative
