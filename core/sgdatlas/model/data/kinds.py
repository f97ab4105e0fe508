"""The kinds of inputs, by the names that text gives them. A new one is one line of `MAKERS`."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from sgdatlas.model.arrays import refuse_decimal_commas
from sgdatlas.model.data.calls import read_call
from sgdatlas.model.data.inputs import Inputs, Spectrum, power_law
from sgdatlas.model.data.spectra import spectrum
from sgdatlas.model.settings import Setting

MAKERS: dict[str, Callable[..., Inputs]] = {
    "spectrum": spectrum,
    "power_law": power_law,
}
_LIST_OF_NUMBERS = re.compile(r"(np\.)?(array|tensor)\(|[\[({\s\ufeff]*[-−+.\d][^\s,;]*[\s,;]+\S")


@dataclass(frozen=True)
class InputsSetting(Setting):
    @property
    def allowed(self) -> str:
        return "None (isotropic), [9, 3, 1], spectrum([4, 1], [0.2, 0.8]) or power_law(1, source=2)"

    def check(self, value: object) -> Inputs | None:
        try:
            found: Any = self._from_text(value) if isinstance(value, str) else value
            if isinstance(found, Mapping):
                found = (spectrum if "eigenvalues" in found else power_law)(**found)
            elif isinstance(found, list | tuple) or hasattr(found, "__array__"):
                found = spectrum(found)
        except TypeError:  # the wrong arguments
            raise self.refusal(value) from None
        if not isinstance(found, Inputs | None):
            raise self.refusal(value)
        return None if isinstance(found, Spectrum) and len(found.shares) == 1 else found

    def _from_text(self, text: str) -> Inputs | None:
        typed = text.strip().lower().removeprefix("sa.")
        if typed in ("isotropic", "none", ""):
            return None
        if _LIST_OF_NUMBERS.match(typed):
            return spectrum(typed)
        if not (call := read_call(self.name, typed)) or call.maker not in MAKERS:
            raise self.refusal(text)
        refuse_decimal_commas(self.name, typed)
        if pair := re.fullmatch(r"power_law\s*\(\s*(\d+),(\d+)\s*\)", typed):
            a, b = pair.groups()
            raise ValueError(
                f"{self.name}: {typed} could mean power_law({a}.{b}) or "
                f"power_law({a}, source={b}), so write one of those"
            )
        return MAKERS[call.maker](*call.arguments, **call.named)

    def text(self, value: Any) -> str:
        return repr(value) if value else "isotropic"
