"""Comparison criteria, and the difference that a failed comparison returns."""

from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from judge.comparison.display import format_value
from judge.spec.model import Equality, Tolerance

DEFAULT_RTOL = 1e-9
MIN_ATOL = 1e-12


class Criteria(Struct, frozen=True):
    tolerance: Tolerance
    default_atol: float  # the atol when the tolerance gives none
    any_order: bool = False
    figure: tuple[str, ...] = ()  # the figure aspects to compare; empty for all
    equality: Equality = "default"

    @property
    def rtol(self) -> float:
        return DEFAULT_RTOL if self.tolerance.rtol is None else self.tolerance.rtol

    @property
    def atol(self) -> float:
        return self.default_atol if self.tolerance.atol is None else self.tolerance.atol

    def select_key(self, key: Any) -> "Criteria":
        """Return the criteria for the value under the key or column `key`."""
        keys = self.tolerance.keys
        key_tolerance = (
            keys.get(key if isinstance(key, str) else format_value(key)) if keys else None
        )
        if key_tolerance is None:
            return self
        rtol = self.rtol if key_tolerance.rtol is None else key_tolerance.rtol
        atol = self.atol if key_tolerance.atol is None else key_tolerance.atol
        return replace(
            self, tolerance=Tolerance(rtol=rtol, atol=atol, keys=keys | key_tolerance.keys)
        )

    def require_order(self) -> "Criteria":
        """Return criteria with `any_order` off: it applies only to the outermost collection."""
        return replace(self, any_order=False) if self.any_order else self


class Difference(Struct, frozen=True):
    """The first difference between two values."""

    type: Literal["value", "type", "shape", "keys"]
    problem: str  # starts in lower case and has no full stop
    path: str = ""

    @property
    def message(self) -> str:
        if self.path:
            return f"At {self.path}: {self.problem}."
        return f"{self.problem[0].upper()}{self.problem[1:]}."

    def prepend_path(self, segment: str) -> "Difference":
        return replace(self, path=segment + self.path)


Comparator = Callable[[Any, Any, Criteria], Difference | None]
