"""A program written against a release keeps working."""

import json
import re
from operator import attrgetter
from urllib.parse import urlencode

import pytest
from releases import RELEASES, interface_of, recorded

import sgdatlas as sa
from sgdatlas.studies.migrations import FIRST_DEFAULTS
from tools import record_release as today

POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def superseded(name, key):
    """A default may change only if stored studies keep the old one."""
    return FIRST_DEFAULTS.get(name, {}).get(key, ...)


@pytest.mark.parametrize(("name", "before"), recorded("signatures"))
def test_a_function_takes_the_same_arguments(name, before):
    assert name in today.signatures(), "it has left __all__"
    now = {entry[0]: entry for entry in today.parameters(attrgetter(name)(sa))}
    positional = [entry[0] for entry in before if entry[1] in POSITIONAL]
    assert [key for key in now if now[key][1] in POSITIONAL][: len(positional)] == positional
    for key, kind, default in before:
        _, new_kind, new_default = now.pop(key)
        assert new_kind in (kind, "POSITIONAL_OR_KEYWORD"), key
        assert default in ("", new_default) or default == repr(superseded(name, key)), key
    newly_required = [
        key for key, kind, default in now.values() if not default and "VAR" not in kind
    ]
    assert newly_required == []


def test_a_setup_and_its_overlaps_give_back_their_arguments():
    start = sa.Overlaps(P=[[2]], M=[[0.5, 0]], Q=[[1, 0], [0, 3]], a=[1, -1])
    assert start.covariance.tolist() == [[2, 0.5, 0], [0.5, 1, 0], [0, 0, 3]]
    assert (start.P.tolist(), start.M.tolist()) == ([[2]], [[0.5, 0]])
    assert (start.Q.tolist(), start.a.tolist()) == ([[1, 0], [0, 3]], [1, -1])
    assert sa.Setup(start=start).start == start
    for release in RELEASES:
        for name, _, default in interface_of(release)["signatures"]["Setup"]:
            assert repr(getattr(sa.Setup(), name)) == default


@pytest.mark.parametrize(("name", "before"), recorded("computations"))
def test_a_computation_keeps_its_settings_with_their_defaults_and_ranges(name, before):
    computation, now = today.computations()[name], today.settings()[name]
    for key, (default, extremes) in before.items():
        new_default, _ = now.pop(key)
        assert default in ("required", new_default, superseded(name, key)), key
        for value in extremes:
            assert computation.setting(key).read(value) in (value, (value,))
    assert [key for key, (default, _) in now.items() if default == "required"] == []


@pytest.mark.parametrize(("command", "before"), recorded("flags"))
def test_a_command_keeps_its_flags(command, before):
    now = today.flags()[command]
    for spellings, variable, default in before:
        [(_, new_variable, new_default)] = [x for x in now if set(spellings) <= set(x[0])]
        assert variable in (None, new_variable)
        assert new_default == default


@pytest.mark.parametrize(("name", "before"), recorded("link_fields"))
def test_a_field_of_a_link_keeps_its_default_and_its_range(name, before):
    default, extremes = before
    assert today.plain(getattr(today.WholeState(), name)) == default
    for text in extremes:
        # Alone it may clash with another field's default, but it is not out of range.
        assert today.FIELDS[name].text(today.FIELDS[name].parse(text)) == text


@pytest.mark.parametrize(("query", "meaning"), recorded("links"))
def test_a_link_means_the_same(query, meaning):
    """A product that was only implied may have gained its *, but no brackets."""
    now, before = (json.dumps(x, sort_keys=True) for x in (today.link_meaning(query), meaning))
    assert re.sub(r"(?<=\d)[* ]", "", now) == re.sub(r"(?<=\d)[* ]", "", before)


@pytest.mark.parametrize(("lesson", "steps"), recorded("lessons"))
def test_a_link_to_the_last_step_of_a_shipped_lesson_still_leads_there(lesson, steps):
    place = {"page": "lessons", "lesson": lesson, "step": len(steps), "revealed": True}
    meaning = today.link_meaning(urlencode({"v": 1, **place}))
    assert meaning["complaints"] == []
    assert place.items() <= meaning["fields"].items()
    assert len(today.shelf().lessons[lesson].steps) >= len(steps)


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_the_names_in_formulas_and_lessons_remain(release):
    names = interface_of(release)["names"]
    for activation in names["activations"]:
        assert sa.Setup(teacher=activation).teacher == activation
    assert names["functions"].items() <= today.ARGUMENT_COUNTS.items()
    assert set(names["plots"]) <= set(today.PLOTS)
    assert set(names["controls"]) <= set(today.CONTROLS)
