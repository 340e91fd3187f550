import pandas as pd


def residuals_by_condition(records):
    result = pd.DataFrame(columns=["count", "bias", "mae", "rmse"])
    for setting in records["heater"].unique():
        rows = records[records["heater"] == setting]
        residuals = (rows["observed"] - rows["predicted"]).to_numpy()
        result.loc[setting] = [
            len(residuals),
            residuals.mean(),
            abs(residuals).mean(),
            (residuals @ residuals / len(residuals)) ** 0.5,
        ]
    return result
