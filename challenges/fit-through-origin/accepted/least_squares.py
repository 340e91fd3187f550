import numpy as np


def fit_through_origin(x, y):
    design = x[:, np.newaxis]
    solution = np.linalg.lstsq(design, y, rcond=None)[0]
    return {"theta": solution[0], "residuals": y - design @ solution}
