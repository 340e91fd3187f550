def residuals_by_condition(records):
    table = records.assign(residual=records.observed - records.predicted)
    return table.groupby("heater", sort=False)["residual"].agg(
        bias="mean",
        mae=lambda residuals: residuals.abs().mean(),
        rmse=lambda residuals: residuals.pow(2).mean() ** 0.5,
        count="size",
    )
