"""Record what a release promises: `python -m tools.record_release tests/data/VERSION`.

The tests in tests/promises hold every later version to each record.
"""

import inspect
import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import numpy as np
import typer
import xarray as xr

import sgdatlas as sa
from samples import CALLS, LAWS, LINKS, SMALL, SWEEPS, UNFINISHED
from sgdatlas.formulas.vocabulary import ARGUMENT_COUNTS
from sgdatlas.model.catalogue import NAMED
from sgdatlas.model.computation import REQUIRED
from sgdatlas.model.settings import Choice, Number, Numbers, Setting, Switch
from sgdatlas.studies.catalogue import computations
from sgdatlas.studies.running.journal import journal_path, open_journal
from sgdatlas.studies.running.workers import compute_batch
from sgdatlas.studies.study_files import read_study
from sgdatlas.studies.values import plain
from sgdatlas_app.cli import cli
from sgdatlas_app.hosting.contents import WholeState
from sgdatlas_app.lessons.reading import Lesson
from sgdatlas_app.lessons.scenes import CONTROLS, PLOTS, Scene
from sgdatlas_app.lessons.shelf import SHIPPED, shelf
from sgdatlas_app.state import links

ROOT = Path(__file__).parents[1]
FIELDS, DEFAULTS = WholeState.settings(), WholeState.defaults()


def parameters(function: Any) -> list[list[str]]:
    """Return each parameter's name, kind and default."""
    found = inspect.signature(function).parameters.values()
    return [[p.name, p.kind.name, "" if p.default is p.empty else repr(p.default)] for p in found]


def signatures() -> dict[str, list[list[str]]]:
    names = [name for name in sa.__all__ if callable(getattr(sa, name))]
    found = {name: parameters(getattr(sa, name)) for name in names}
    for area in ("retrieval", "planted"):
        package = getattr(sa, area)
        found |= {f"{area}.{name}": parameters(getattr(package, name)) for name in package.__all__}
    return found | {"Setup.replace": parameters(sa.Setup.replace)}


def extremes(setting: Setting) -> list[Any]:
    """Return the ends of a range, or every option."""
    entry = setting.entry if isinstance(setting, Numbers) else setting
    if isinstance(entry, Number):
        return [entry.low, entry.high]
    if isinstance(entry, Switch):
        return [False, True]
    return list(entry.options) if isinstance(entry, Choice) else []


def settings() -> dict[str, dict[str, Any]]:
    """Each setting has its default, which is "required" if there is none, and its extremes."""
    found: dict[str, dict[str, Any]] = {}
    for name, computation in computations().items():
        defaults = {k: "required" if x is REQUIRED else x for k, x in computation.defaults.items()}
        found[name] = {
            k: [plain(defaults[k]), extremes(x)] for k, x in computation.settings.items()
        }
    return found


def flags() -> dict[str, list[list[Any]]]:
    """Each parameter of each command has its spellings, its variable and its default."""
    program: Any = typer.main.get_command(cli)
    return {
        name: [
            [p.opts if p.param_type_name == "option" else ["argument"], p.envvar, p.default]
            for p in command.params
        ]
        for name, command in {"": program, **program.commands}.items()
    }


def changed(values: Any) -> dict[str, Any]:
    return {name: plain(value) for name, value in values.items() if value != DEFAULTS[name]}


def link_meaning(query: str) -> dict[str, Any]:
    state = WholeState()
    complaints = links.load(state, dict(parse_qsl(query, keep_blank_values=True)))
    fields = changed({name: getattr(state, name) for name in FIELDS})
    return {"fields": fields, "pins": list(map(changed, state.pins)), "complaints": complaints}


def _scene_meaning(scene: Scene) -> list[Any]:
    return [
        changed(scene.values),
        list(map(changed, scene.pins)),
        list(scene.plots),
        list(scene.controls),
    ]


def lesson_meaning(lesson: Lesson) -> list[list[Any]]:
    """Return each step's title and scene and, if it has an answer, its choices and scene."""
    steps = []
    for step in lesson.steps:
        steps.append([step.title, _scene_meaning(step.scene)])
        if step.answer:
            steps[-1] += [list(map(list, step.answer.choices)), _scene_meaning(step.answer.scene)]
    return steps


def _written(query: str) -> str:
    state = WholeState()
    assert not links.load(state, dict(parse_qsl(query, keep_blank_values=True))), query
    return links.to_query(state)


def _interface() -> dict[str, Any]:
    return {
        "signatures": signatures(),
        "computations": settings(),
        "flags": flags(),
        "link_fields": {
            name: [plain(DEFAULTS[name]), [field.text(x) for x in extremes(field)]]
            for name, field in FIELDS.items()
        },
        "links": {query: link_meaning(query) for query in map(_written, LINKS)},
        "lessons": {name: lesson_meaning(lesson) for name, lesson in shelf().lessons.items()},
        "names": {
            "activations": list(NAMED),
            "functions": ARGUMENT_COUNTS,
            "plots": list(PLOTS),
            "controls": list(CONTROLS),
        },
    }


def runs_of(ensemble: xr.Dataset) -> xr.Dataset:
    """Return the variables that have runs. What a diverged run leaves unknown ranks last."""
    names = [name for name in ensemble if "run" in ensemble[name].dims]
    return ensemble[names].astype(float).fillna(np.inf)


def quantiles(ensemble: xr.Dataset) -> xr.Dataset:
    found = runs_of(ensemble).quantile(np.arange(1, 20) / 20, "run", method="inverted_cdf")
    return found.drop_attrs().assign_attrs(runs=ensemble.sizes["run"])


def _write_results(folder: Path) -> None:
    for name in ("calls", "laws", "studies", "unfinished"):
        (folder / name).mkdir()
    for name, call in CALLS.items():
        sa.save(call(), folder / f"calls/{name}.nc")
    for name, ensemble in LAWS.items():
        sa.save(quantiles(ensemble()), folder / f"laws/{name}.nc")
    every = {name: (name, values) for name, values in SMALL.items()}
    for name, (computation, values) in (every | SWEEPS).items():
        result = sa.sweep(computation, out=folder / f"studies/{name}.nc", **values)
        (folder / f"studies/{name}.toml").write_text(result.study, encoding="utf-8")

    study = read_study(folder / f"studies/{UNFINISHED}.toml")
    out = folder / f"unfinished/{UNFINISHED}.nc"
    with open_journal(journal_path(out), study.text(titled=False), False) as journal:
        for cell in range(0, study.cells, 2):
            batch = [(cell, study.values_at(cell))]
            journal.add(compute_batch(study.computation.name, study.keep, batch))


def _one_entry_a_line(interface: dict[str, dict[str, Any]]) -> str:
    def line(name: str, value: Any) -> str:
        return f"  {json.dumps(name)}: {json.dumps(value, ensure_ascii=False)}"

    parts = [
        f'"{part}": {{\n' + ",\n".join(line(*entry) for entry in entries.items()) + "\n}"
        for part, entries in interface.items()
    ]
    return "{\n" + ",\n".join(parts) + "\n}\n"


def record(target: Path) -> None:
    target.mkdir()
    (target / "interface.json").write_text(_one_entry_a_line(_interface()), encoding="utf-8")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _write_results(folder)
        shutil.copytree(SHIPPED, folder / "lessons")
        shutil.copytree(ROOT / "examples", folder / "examples")
        shutil.make_archive(str(target / "files"), "xztar", folder, owner="root", group="root")


if __name__ == "__main__":
    record(Path(sys.argv[1]))
