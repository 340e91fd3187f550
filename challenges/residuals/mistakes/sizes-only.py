"""You returned the absolute value of each residual. Keep its sign too: the sign says whether the
prediction was too low or too high."""


def residuals(observed, predicted):
    return abs(observed - predicted)
