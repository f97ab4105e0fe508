"""What `sgdatlas run` does, and says."""

from pathlib import Path

import typer

from sgdatlas.model.caveats import caveat_of
from sgdatlas.model.results import size_text
from sgdatlas.numerics.slices import core_count
from sgdatlas.studies import sweeps
from sgdatlas.studies.running.journal import journal_path
from sgdatlas.studies.running.workers import StudyError
from sgdatlas.studies.study_files import read_study
from sgdatlas_app.jobs.limits import duration_text

SOME_CELLS_FAILED, INTERRUPTED = 3, 130


def describe_study(path: Path) -> None:
    study = read_study(path)
    seconds, size = study.estimate()
    grid = " × ".join(f"{count:,} {name}" for name, count in study.sizes.items())
    typer.echo(f"{study.computation.name}: {study.cells:,} cells" + (f" ({grid})" if grid else ""))
    typer.echo(f"result: about {size_text(size)}")
    typer.echo(
        f"cost: about {duration_text(seconds)} of one core if no run ends early, "
        f"so {duration_text(seconds / core_count())} on the {core_count()} here"
    )


def run_study(path: Path, output: Path, overwrite: bool, scheduler: str | None) -> int:
    """Return the exit status."""
    study = read_study(path)
    if output.exists() and output.samefile(path):
        raise ValueError(f"{output} is the study file: choose another output with -o")
    try:
        result = sweeps.run(study, output, overwrite, scheduler)
    except KeyboardInterrupt:
        kept = f"Finished cells are in {journal_path(output)}"
        typer.echo(f"Interrupted. {kept}: the same command resumes.", err=True)
        return INTERRUPTED
    except StudyError as error:
        raise ValueError(f"{path}: {error}") from None
    typer.echo(f"{output} holds {study.cells:,} {'cell' if study.cells == 1 else 'cells'}.")
    if caveat := caveat_of(result):
        typer.echo(f"Warning: {caveat}.", err=True)
    if failed := result.attrs.get("failed_cells"):
        first = next(reason for reason in result.failure.values.flat if reason)
        typer.echo(f"{failed:,} failed, as its variable 'failure' records. One: {first}", err=True)
        if journal_path(output).exists():
            typer.echo("The cause may pass: the same command tries them again.", err=True)
    return SOME_CELLS_FAILED if failed else 0
