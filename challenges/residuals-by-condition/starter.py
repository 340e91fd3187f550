def residuals_by_condition(records):
    """Return a DataFrame indexed by heater setting, with columns count, bias, mae and rmse.

    records has the columns id, time, heater, predicted and observed. Leave it unchanged.
    """
    raise NotImplementedError
