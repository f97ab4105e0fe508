"""A lesson's formulas: their comments, the macros that they define, and their faults."""

import re
from functools import cache
from pathlib import Path

import quickjs
from bokeh.util.paths import static_path

_COMMENT = re.compile(r"(\\.)|%.*")
_COMMAND = r"\\(?:[a-zA-Z]+|.)"
# Each has the name that it defines, and is followed by this many groups in braces.
_DEFINITIONS = {
    re.compile(rf"\\{head}"): groups
    for head, groups in {
        rf"(?:re)?newcommand\*?\s*\{{?\s*({_COMMAND})\s*\}}?(?:\s*\[[^\]]*\])*": 1,
        rf"DeclareMathOperator\*?\s*\{{?\s*({_COMMAND})\s*\}}?": 1,
        rf"def\s*({_COMMAND})[^{{}}]*": 1,
        rf"let\s*({_COMMAND})\s*=?\s*{_COMMAND}": 0,
        r"(?:re)?newenvironment\s*(\{\w+\})(?:\s*\[[^\]]*\])*": 2,
    }.items()
}
_GROUP_OR_COMMAND = re.compile(rf"\s*(?:(\{{)|{_COMMAND})")


def end_of_definition(text: str, start: int) -> int:
    """Return where the definition of a macro that begins at `start` ends, or 0 if there is none."""
    return _definition_at(text, start)[1]


def _definition_at(text: str, start: int) -> tuple[str, int]:
    for pattern, groups in _DEFINITIONS.items():
        if head := pattern.match(text, start):
            end = head.end()
            for _ in range(groups):
                end = end and _end_of_group(text, end)
            return head[1], end
    return "", 0


def _end_of_group(text: str, start: int) -> int:
    opening = _GROUP_OR_COMMAND.match(text, start)
    if not (opening and opening[1]):
        return opening.end() if opening else 0
    depth = 0
    for sign in re.compile(r"\\.|[{}]").finditer(text, start):
        depth += {"{": 1, "}": -1}.get(sign[0], 0)
        if not depth:
            return sign.end()
    return 0


class Macros:
    """The page typesets each formula by itself, so each is given the definitions that it uses."""

    def __init__(self) -> None:
        # The page has every extension already, and \bm is what papers call \boldsymbol.
        self._definitions = [
            (r"\require", r"\newcommand{\require}[1]{}"),
            (r"\bm", r"\newcommand{\bm}[1]{\boldsymbol{#1}}"),
        ]

    def self_contained(self, formula: str) -> str:
        """Return a formula in one line, or "" if it only defines macros, which are then kept."""
        text = " ".join(_COMMENT.sub(lambda found: found[1] or "", formula).split("\n"))
        body, place = "", 0
        for command in re.finditer(_COMMAND, text):
            name, end = _definition_at(text, command.start())
            if end and command.start() >= place:
                self._definitions.append((name, text[command.start() : end]))
                body, place = body + text[place : command.start()], end
        body += text[place:]
        return self._needed_by(body) + body.lstrip() if body.strip() else ""

    def _needed_by(self, body: str) -> str:
        names: set[str] = set()
        needed = ""
        while names != (used := set(re.findall(rf"{_COMMAND}|\{{\w+\}}", needed + body))):
            names = used
            needed = "".join(f"{text} " for name, text in self._definitions if name in names)
        return needed


def fault_of(formula: str, is_displayed: bool) -> str:
    """Return what the page's own MathJax finds wrong with a formula, or ""."""
    if reference := re.search(r"\\(eq)?ref\b", formula):
        return rf"{reference[0]} cannot see other formulas, so write the number that \tag gave"
    try:
        return str(_mathjax()(formula, is_displayed, run_gc=False))
    except quickjs.JSException as error:
        return str(error).partition("\n")[0]


@cache
def _mathjax() -> quickjs.Function:
    """The formula is passed to this parser as data. It never runs as a script."""
    scripts = Path(__file__).with_name("tex_check.js"), static_path() / "js/bokeh-mathjax.min.js"
    return quickjs.Function("faultOf", "\n".join(path.read_text("utf-8") for path in scripts))
