def out_of_fold(x, y, folds):
    """Return {"residuals": ..., "training_rmse": ..., "out_of_fold_rmse": ...}.

    The model is a least-squares line with an intercept. Leave the arguments unchanged.
    """
    raise NotImplementedError
