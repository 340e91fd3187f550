"""You averaged the residuals into one number. Return them all, one for each morning."""


def residuals(observed, predicted):
    return (observed - predicted).mean()
