def several_outputs(observed, predicted, costs):
    """Return {"bias": ..., "mae": ..., "rmse": ..., "penalty": ...}.

    Rows are mornings; the columns are temperature and electricity. The first three results hold
    one number for each column. Leave the arguments unchanged.
    """
    raise NotImplementedError
