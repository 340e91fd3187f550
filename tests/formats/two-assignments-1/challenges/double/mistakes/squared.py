"""You squared x."""


def double(x):
    return x * x
