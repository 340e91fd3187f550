import numpy as np


def steps(observed, predicted, costs):
    if not observed.shape[1] == predicted.shape[1] == len(costs) == 2:
        raise ValueError("give two costs, and two numbers for each morning")
    if costs.min() < 0:
        raise ValueError("a cost cannot be negative")
    residuals = observed - predicted
    mae = np.abs(residuals).mean(axis=0)
    values = {"morning": np.arange(len(observed)) + 1, "penalty": costs @ mae}
    for column, output in enumerate(["heat", "bill"]):
        residual = residuals[:, column]
        values |= {
            f"{output}_observed": observed[:, column],
            f"{output}_predicted": predicted[:, column],
            f"{output}_residual": residual,
            f"{output}_bias": residual.mean(),
            f"{output}_mae": mae[column],
            f"{output}_rmse": np.sqrt(np.mean(residual**2)),
            f"{output}_penalty": costs[column] * mae[column],
        }
    return values
