"""An invented class for `residual-summary`: every file is distinct, and 30% are incorrect."""

import json
import random
import zipfile
from pathlib import Path

CHALLENGE, FILE_NAME = "residual-summary", "residual_summary.py"
INCORRECT_FRACTION = 0.3

_SOURCE_TEMPLATES = [
    """import numpy as np


def residual_summary(observed, predicted):
    {errors} = {difference}
    return {{"bias": np.mean({errors}), "mae": np.mean({absolute_errors}), "rmse": {rmse}}}
""",
    '''import numpy as np


def residual_summary(observed, predicted):
    """Bias, mean absolute error and root mean squared error."""
    observed, predicted = np.asarray(observed), np.asarray(predicted)
    {errors} = {difference}
    summary = {{}}
    summary["bias"] = float({errors}.mean())
    summary["mae"] = float(({absolute_errors}).sum() / len({errors}))
    summary["rmse"] = float({rmse})
    return summary
''',
    """import numpy as np


def average(values):
    total = 0.0
    for value in values:
        total += value
    return total / len(values)


def residual_summary(observed, predicted):
    {errors} = {difference}
    return dict(bias=average({errors}), mae=average({absolute_errors}), rmse={rmse})


if __name__ == "__main__":
    print(residual_summary(np.array([12.0, 16.0]), np.array([10.0, 18.0])))
""",
]
_CORRECT_EXPRESSIONS = {
    "difference": "observed - predicted",
    "absolute_errors": "np.abs({errors})",
    "rmse": "np.sqrt(np.mean({errors} ** 2))",
}
_MUTATIONS = [
    {"difference": "predicted - observed"},
    {"difference": "predicted - observed"},
    {"difference": "observed - predicted.mean()"},
    {"absolute_errors": "{errors}"},
    {"rmse": "np.mean({errors} ** 2)"},
    {"rmse": "np.sqrt(np.sum({errors} ** 2))"},
    {"rmse": "np.std({errors})"},
    {"rmse": "round(np.sqrt(np.mean({errors} ** 2)), 2)"},
    {"rmse": "np.sqrt(np.mean({errors}.square()))"},
    {"rmse": "np.sqrt(np.mean({errors} ** 2) + {offset})"},  # a distinct result per submission
]
INFINITE_LOOP_SOURCE = "def residual_summary(observed, predicted):\n    while True:\n        pass\n"
# A bare loop, and four in which the index stops advancing.
ENDLESS_LOOP_SOURCES = [
    f"def residual_summary(observed, predicted):\n    index = total = 0\n{loop}\n"
    for loop in (
        "    while True:\n        pass",
        "    while index < len(observed):\n        total += observed[index] - predicted[index]",
        "    while index < len(observed):\n        error = abs(observed[index] - predicted[index])"
        "\n        total += error\n    index += 1",
        "    while index < len(observed):\n        if observed[index] == predicted[index]:"
        "\n            index += 1",
        "    while index < len(observed):\n        total = total + abs(observed[index])",
    )
]


def generate_sources(class_size: int) -> list[tuple[str, bool]]:
    """Return each learner's source and whether it is correct."""
    rng = random.Random(class_size)
    incorrect_indices = set(rng.sample(range(class_size), round(class_size * INCORRECT_FRACTION)))
    labelled_sources = []
    for index in range(class_size):
        name = f"{rng.choice(['errors', 'residuals', 'r', 'diff'])}_{index}"
        expressions = _CORRECT_EXPRESSIONS | (
            rng.choice(_MUTATIONS) if index in incorrect_indices else {}
        )
        expressions = {
            key: source.format(errors=name, offset=rng.uniform(0.1, 1))
            for key, source in expressions.items()
        }
        labelled_sources.append(
            (
                rng.choice(_SOURCE_TEMPLATES).format(errors=name, **expressions),
                index not in incorrect_indices,
            )
        )
    return labelled_sources


def write_class_directory(directory: Path, sources: list[str], file_name: str = FILE_NAME) -> Path:
    for index, source in enumerate(sources):
        (directory / f"learner{index:05}").mkdir(parents=True)
        (directory / f"learner{index:05}" / file_name).write_text(source)
    return directory


def write_canvas_download(directory: Path, sources: list[str]) -> tuple[Path, Path]:
    """Write a Canvas submissions zip and gradebook export, and return their paths."""
    download, roster = directory / "submissions.zip", directory / "gradebook.csv"
    rows = ["Student,ID,Section,Residual summary (771)", "    Points Possible,,,12"]
    with zipfile.ZipFile(download, "w", zipfile.ZIP_DEFLATED) as archive:
        for index, source in enumerate(sources, 40_000):
            archive.writestr(f"learnerinvented_{index}_9{index}_{FILE_NAME}", source)
            rows.append(f'"Learner, Invented {index}",{index},A,')
    roster.write_text("\n".join(rows))
    return download, roster


def build_notebook(*cells: str) -> str:
    cell_template = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    code_cells = [cell_template | {"source": cell} for cell in cells]
    header = {"metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps({"cells": code_cells, **header})
