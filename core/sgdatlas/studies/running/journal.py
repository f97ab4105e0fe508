"""The cells of an unfinished sweep, kept safe from a kill or a full disk by SQLite."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import starmap
from pathlib import Path
from typing import NamedTuple

from sgdatlas.studies.writing import in_the_way

OVERWRITE = "--overwrite (in Python, overwrite=True)"
RESUME_AFTER_MAKING_ROOM = "free some space and run it again, to resume"


class Cell(NamedTuple):
    number: int
    data: bytes = b""
    failure: str = ""
    may_pass: bool = False  # the failure was the machine's, not the settings'. It is not stored


class Journal:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def study(self) -> str:
        """Return the text with which it was begun."""
        return next((text for (text,) in self._database.execute("SELECT text FROM study")), "")

    def finished(self) -> list[int]:
        """Failed cells are left out, so that a resumed sweep tries them again."""
        return [n for (n,) in self._database.execute("SELECT number FROM cells WHERE failure = ''")]

    def add(self, cells: Sequence[Cell]) -> None:
        with self._database:
            self._database.executemany(
                "REPLACE INTO cells VALUES (?, ?, ?)", (c[:3] for c in cells)
            )

    def __iter__(self) -> Iterator[Cell]:
        return starmap(Cell, self._database.execute("SELECT * FROM cells ORDER BY number"))


def journal_path(result: Path) -> Path:
    return result.with_name(result.name + ".partial")


@contextmanager
def open_journal(
    path: Path | None, study: str, overwrite: bool, resumes: Callable[[str], object] | None = None
) -> Iterator[Journal]:
    """Hold the journal of `study` for this process alone. Without a path it is temporary.

    `resumes` says whether another text is the same study, as an earlier release wrote it.
    """
    database = None
    try:
        database = sqlite3.connect(path or "", timeout=0.5)
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        if {name for (name,) in tables} - {"study", "cells"}:
            raise FileExistsError(f"{path} is another program's database: choose another output")
        database.executescript(
            "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE;"
            "CREATE TABLE IF NOT EXISTS study (text TEXT);"
            "CREATE TABLE IF NOT EXISTS cells (number INTEGER PRIMARY KEY, data, failure);"
        )
        with database:
            journal = Journal(database)
            if journal.study() != study and not (resumes and resumes(journal.study())):
                if journal.finished() and not overwrite:
                    reason = "holds unfinished work of a different study"
                    raise in_the_way(path, reason, OVERWRITE)
                database.execute("DELETE FROM cells")
                database.execute("DELETE FROM study")
                database.execute("INSERT INTO study VALUES (?)", (study,))
        yield journal
    except sqlite3.DatabaseError as error:
        raise OSError(f"{path or 'the temporary folder'}: {_explain(error)}") from None
    finally:
        if database:
            database.close()


def _explain(error: sqlite3.DatabaseError) -> str:
    code = error.sqlite_errorcode & 0xFF
    if code == sqlite3.SQLITE_BUSY:
        return "another run is writing to it: wait for that one, or choose another output"
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return "the stored cells are damaged, or it is another file: move it away to start again"
    if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        return f"cannot be written ({error}): {RESUME_AFTER_MAKING_ROOM}"
    return f"cannot be written ({error}): check that the folder exists and is writable"
