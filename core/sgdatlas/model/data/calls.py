"""Text that is written as a call, such as power_law(1, source=2). Nothing in it is evaluated."""

import ast
from typing import Any, NamedTuple

LONGEST_CALL = 400_000  # characters: the most clusters, with every digit of every coordinate


class TypedCall(NamedTuple):
    maker: str
    arguments: list[Any]
    named: dict[str, Any]


def read_call(name: str, text: str) -> TypedCall | None:
    """Return None unless the text for the setting `name` is one call, on literals only."""
    if len(text) > LONGEST_CALL:
        raise ValueError(
            f"{name} has {len(text):,} characters, and the limit is {LONGEST_CALL:,}: "
            "give fewer digits, or pass the numbers themselves from Python"
        )
    try:
        call: Any = ast.parse(text, mode="eval").body
        named = {word.arg: ast.literal_eval(word.value) for word in call.keywords}
        return TypedCall(call.func.id, list(map(ast.literal_eval, call.args)), named)
    except (SyntaxError, ValueError, TypeError, AttributeError, RecursionError, MemoryError):
        return None
