def several_outputs(observed, predicted, costs):
    result = {"bias": [], "mae": [], "rmse": [], "penalty": 0}
    for column, cost in enumerate(costs):
        residuals = observed[:, column] - predicted[:, column]
        result["bias"].append(sum(residuals) / len(residuals))
        result["mae"].append(sum(abs(residuals)) / len(residuals))
        result["rmse"].append((sum(residuals * residuals) / len(residuals)) ** 0.5)
        result["penalty"] += cost * result["mae"][-1]
    return result
