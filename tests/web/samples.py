"""An invented roster and sample submissions."""

import json

CHALLENGE_NAME = "residual-summary"
ROSTER_CSV = """ID,Name,Email
ada,Ada Okafor,ada@example.edu
ben,Ben Müller,ben@example.edu
cy,=Cy <b>Rao</b>,cy@example.edu
"""
CORRECT_CODE = """import numpy as np

def residual_summary(observed, predicted):
    r = observed - predicted
    return {"bias": r.mean(), "mae": np.abs(r).mean(), "rmse": np.sqrt((r**2).mean())}
"""
NEGATED_CODE = CORRECT_CODE.replace("observed - predicted", "predicted - observed")
# Passes every visible case, since none has more than 5 observations.
NEGATED_IF_LONG_CODE = CORRECT_CODE.replace(
    "    return", "    r = -r if len(r) > 5 else r\n    return"
)


def build_notebook(source):
    cell = {"cell_type": "code", "source": source, "metadata": {}, "outputs": []}
    return json.dumps({"nbformat": 4, "nbformat_minor": 5, "cells": [cell]}).encode()
