from scipy.stats import norm


def qq_points(residuals):
    n = len(residuals)
    positions = []
    for rank in range(1, n + 1):
        if rank == n:
            positions.append(0.5 ** (1 / n))
        elif rank == 1:
            positions.append(1 - 0.5 ** (1 / n))
        else:
            positions.append((rank - 0.3175) / (n + 0.365))
    return norm.ppf(positions), sorted(residuals)
