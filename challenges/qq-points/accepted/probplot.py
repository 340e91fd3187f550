from scipy import stats


def qq_points(residuals):
    return stats.probplot(residuals, fit=False)
