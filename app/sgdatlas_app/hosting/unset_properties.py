"""Spare Bokeh the properties that nobody has set, which are most of them.

To find a model's children or to send it, Bokeh reads every property. For each unset one it looks
up, copies and validates the default again, and a page is walked several times before it is sent.
A fixed default holds no model and is never sent, so leaving it out changes nothing but the time.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from bokeh.core.has_props import HasProps
from bokeh.core.property.descriptors import PropertyDescriptor
from bokeh.model import Model, util

_usual_values = HasProps.properties_with_values
_usual_is_made_anew = PropertyDescriptor.has_unstable_default
_overridden_defaults: Any = cache(vars(HasProps)["_overridden_defaults"].__func__)
_made_anew: dict[tuple[Any, type], bool] = {}


def skip_them(replace: Callable[[Any, str, Any], None] = setattr) -> None:
    """It holds for the whole process, unless `replace` keeps a way back."""
    replace(util, "visit_immediate_value_references", _visit_children)
    replace(HasProps, "properties_with_values", _values)
    # These only read what Bokeh would find by a longer way.
    replace(PropertyDescriptor, "has_unstable_default", _is_made_anew)
    replace(HasProps, "themed_values", lambda model: vars(model).get("__themed_values__"))
    replace(HasProps, "_overridden_defaults", classmethod(_overridden_defaults))


def _names_in_use(model: HasProps) -> set[str]:
    """A default that is made anew for each model, such as a list or a ticker, counts as set."""
    themed = model.themed_values() or ()
    return {*model._property_values, *model._unstable_default_values, *themed}


def _visit_children(value: Any, visitor: Callable[[Model], None]) -> None:
    if not isinstance(value, HasProps):
        return util.visit_value_and_its_immediate_references(value, visitor)
    in_use = _names_in_use(value)
    for name in value.properties_with_refs():
        if name in in_use:
            util.visit_value_and_its_immediate_references(getattr(value, name), visitor)


def _values(model: HasProps, *, include_defaults: bool = True, **how: bool) -> dict[str, Any]:
    if include_defaults:
        return _usual_values(model, **how)
    in_use = _names_in_use(model)
    return model.query_properties_with_values(
        lambda each: each.name in in_use and each.serialized, include_defaults=False, **how
    )


def _is_made_anew(descriptor: PropertyDescriptor[Any], model: HasProps) -> bool:
    if (key := (descriptor, type(model))) not in _made_anew:
        _made_anew[key] = _usual_is_made_anew(descriptor, model)
    return _made_anew[key]
