"""Loaders for the shipped challenges, their references and external data."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from judge.spec.catalog import SHIPPED_DIRECTORY
from judge.spec.loader import load_challenge

CHALLENGE_NAMES = [
    "residuals",
    "residual-summary",
    "aligned-residuals",
    "residuals-by-condition",
    "residuals-in-time",
    "spread-and-tail",
    "several-outputs",
    "baseline-against-candidate",
    "variance-decomposition",
    "fit-through-origin",
    "qq-points",
    "out-of-fold",
    "diagnostic-figure",
]
parametrize_challenges = pytest.mark.parametrize("name", CHALLENGE_NAMES)


def load_shipped_challenge(name):
    return load_challenge(SHIPPED_DIRECTORY / name)


def load_reference(name):
    return runpy.run_path(SHIPPED_DIRECTORY / name / "reference.py")[name.replace("-", "_")]


def require_data_file(name):
    path = Path(__file__).parents[3] / "shared" / "data" / name
    if not path.is_file():
        pytest.skip(f"../shared/data/{name} is absent")
    return path


def generate_quadratic_data():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=100)
    return x, 2 * x**2 + rng.normal(0, 0.25, 100)
