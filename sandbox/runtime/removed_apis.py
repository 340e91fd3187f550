"""Library names that course notebooks still use although later releases have removed them."""

import builtins
import math
import sys
from typing import Any

import numpy

_BUILTIN_TYPE_NAMES = ("int", "float", "complex", "object", "str")
# By module, and by class within it: each removed name with the name that replaced it.
_RENAMED_ATTRIBUTES = {
    ("numpy", ""): {
        **dict.fromkeys(["NaN", "NAN"], "nan"),
        **dict.fromkeys(["Inf", "Infinity", "infty"], "inf"),
        "float_": "float64",
        "complex_": "complex128",
        "string_": "bytes_",
        "unicode_": "str_",
        "alltrue": "all",
        "sometrue": "any",
        "product": "prod",
        "cumproduct": "cumprod",
        "round_": "round",
        "mat": "asmatrix",
        "row_stack": "vstack",
        "trapz": "trapezoid",
    },
    ("pandas", "DataFrame"): {"applymap": "map", "iteritems": "items"},
    ("pandas", "Series"): {"iteritems": "items"},
    ("scipy.integrate", ""): {
        "trapz": "trapezoid",
        "cumtrapz": "cumulative_trapezoid",
        "simps": "simpson",
    },
}


def restore_removed_apis() -> None:
    """Add the removed names to the libraries that are imported. No existing name is replaced."""
    additions: dict[Any, dict[str, Any]] = {
        numpy: {name: getattr(builtins, name) for name in _BUILTIN_TYPE_NAMES}
        | {"VisibleDeprecationWarning": numpy.exceptions.VisibleDeprecationWarning, "math": math}
    }
    for (module_name, class_name), new_names in _RENAMED_ATTRIBUTES.items():
        if module := sys.modules.get(module_name):
            owner = getattr(module, class_name) if class_name else module
            additions.setdefault(owner, {}).update(
                (name, getattr(owner, new_name))
                for name, new_name in new_names.items()
                if hasattr(owner, new_name)
            )
    if pandas := sys.modules.get("pandas"):
        additions[pandas.DataFrame]["append"] = additions[pandas.Series]["append"] = _append_rows
    for owner, attributes in additions.items():
        for name in attributes.keys() - vars(owner).keys():
            setattr(owner, name, attributes[name])
    if style := sys.modules.get("matplotlib.style"):
        for name, settings in list(style.library.items()):
            style.library.setdefault(name.replace("seaborn-v0_8", "seaborn"), settings)


def _append_rows(self: Any, other: Any, ignore_index: bool = False, **options: Any) -> Any:
    """`DataFrame.append` and `Series.append` of pandas 1."""
    pandas = sys.modules["pandas"]
    parts = other if isinstance(other, list | tuple) else [other]
    if isinstance(self, pandas.DataFrame) and not all(
        isinstance(part, pandas.DataFrame) for part in parts
    ):
        parts = [pandas.DataFrame(parts)]
    return pandas.concat([self, *parts], ignore_index=ignore_index, **options)
