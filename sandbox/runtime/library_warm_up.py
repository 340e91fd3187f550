"""Exercise the loaded libraries before forking.

They import modules and fill caches on first use, which every child would otherwise repeat.
"""

import contextlib
import io
import sys
import warnings
from typing import Any

import numpy

_CSV = "x,y,group\n1,2.5,a\n2,4.0,b\n3,6.5,a\n4,7.0,b\n5,9.5,a\n"


def warm_up_libraries() -> None:
    # BLAS allocates its buffers on first use, and hangs if the memory limit prevents that.
    matrix = numpy.ones((128, 128))
    matrix @ matrix
    if "scipy.linalg" in sys.modules:
        sys.modules["scipy.linalg"].blas.dgemm(1.0, matrix, matrix)
    for name, warm_up in _WARM_UPS.items():
        if name in sys.modules:
            # Other versions of a library may lack these calls.
            with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
                warm_up(sys.modules[name])


def _read_table() -> Any:
    return sys.modules["pandas"].read_csv(io.BytesIO(_CSV.encode()))


def _warm_up_pandas(pandas: Any) -> None:
    table = _read_table().dropna()
    table[table.x > 1].groupby("group").y.mean().sort_values()
    (table.y - table.x**2).mean()
    repr(table[["x", "y"]].describe())


def _warm_up_sklearn(linear_model: Any) -> None:
    features, target = numpy.eye(3), numpy.arange(3.0)
    if "pandas" in sys.modules:
        table = _read_table()
        features, target = table[["x"]], table.y
    linear_model.LinearRegression().fit(features, target).score(features, target)


def _warm_up_statsmodels(formula: Any) -> None:
    formula.ols("y ~ x", _read_table()).fit().conf_int()


def _warm_up_matplotlib(pyplot: Any) -> None:
    figure, axes = pyplot.subplots()
    try:
        axes.plot([0, 1])
        axes.scatter([0, 1], [1, 0])
        axes.axhline(0)
        figure.tight_layout()
    finally:
        pyplot.close(figure)


_WARM_UPS = {
    "pandas": _warm_up_pandas,
    "sklearn.linear_model": _warm_up_sklearn,
    "statsmodels.formula.api": _warm_up_statsmodels,
    "matplotlib.pyplot": _warm_up_matplotlib,
}
