# Wrong solutions for measuring diagnosis: benchmarks/diagnosis.py prints the shares.
# Model-written and model-labelled, without sight of the challenges' mistakes/.
# Each variant is `correct_source` with `edit` applied (old text: new text). `expected_ids` lists
# the diagnosis ids that apply to it; an authored id was added after reading its message.
# An `unrelated` variant is wrong in an arbitrary way and must get no diagnosis.

residuals:
  correct_source: |
    import numpy as np
    def residuals(observed, predicted):
        return np.subtract(observed, predicted)
  variants:
    - {mistake: predicted minus observed, edit: {"(observed, predicted)\n": "(predicted, observed)\n"}, expected_ids: [sign]}
    - {mistake: absolute values, edit: {"return np.subtract(observed, predicted)": "return [abs(o - p) for o, p in zip(observed, predicted)]"}, expected_ids: [sizes-only]}
    - {mistake: squares them, edit: {"np.subtract(observed, predicted)": "(observed - predicted) ** 2"}, expected_ids: [squared]}
    - {mistake: rounds to two decimals, edit: {"np.subtract(observed, predicted)": "np.round(observed - predicted, 2)"}, expected_ids: [rounded]}
    - {mistake: casts to integers, edit: {"np.subtract(observed, predicted)": "(observed - predicted).astype(int)"}, expected_ids: [rounded]}
    - {mistake: single precision, edit: {"np.subtract(observed, predicted)": "np.float32(observed) - np.float32(predicted)"}, expected_ids: [float32]}
    - {mistake: broadcasts a column, edit: {"np.subtract(observed, predicted)": "observed.reshape(-1, 1) - predicted"}, expected_ids: [shape]}
    - {mistake: returns a column, edit: {"np.subtract(observed, predicted)": "(observed - predicted)[:, None]"}, expected_ids: [shape]}
    - {mistake: returns the mean, edit: {"np.subtract(observed, predicted)": "np.mean(observed - predicted)"}, expected_ids: [shape, averaged]}
    - {mistake: prints, edit: {"return np.subtract(observed, predicted)": "print(observed - predicted)"}, expected_ids: [printed]}
    - {mistake: subtracts in place, edit: {"(observed, predicted)\n": "(observed, predicted, out=observed)\n"}, expected_ids: [changed-input]}
    - {mistake: singular name, edit: {"def residuals": "def residual"}, expected_ids: [misnamed]}
    - {mistake: appends to a default list, edit: {"predicted):": "predicted, out=[]):", "return np.subtract(observed, predicted)": "out.extend(observed - predicted); return out"}, expected_ids: [keeps-state]}
    - {mistake: hard-codes the example, edit: {"np.subtract(observed, predicted)": "np.array([2, -2])"}, expected_ids: [constant]}
    - {mistake: off by one, edit: {"np.subtract(observed, predicted)": "[observed[i] - predicted[i] for i in range(len(observed) - 1)]"}, expected_ids: [shape]}
    - {mistake: adds, edit: {"np.subtract": "np.add"}, expected_ids: []}
    - {mistake: relative error, edit: {"np.subtract(observed, predicted)": "(observed - predicted) / observed"}, expected_ids: []}
    - {unrelated: true, edit: {"np.subtract(observed, predicted)": "np.sin(observed) * predicted"}}
    - {unrelated: true, edit: {"np.subtract(observed, predicted)": "np.cumsum(observed - predicted)"}}
    - {unrelated: true, edit: {"np.subtract(observed, predicted)": "observed - predicted + 1e-6"}}
    - {unrelated: true, edit: {"np.subtract(observed, predicted)": "np.clip(observed - predicted, -2, 2)"}}
    - {unrelated: true, edit: {"np.subtract(observed, predicted)": "np.random.normal(size=len(observed))"}}
    - {unrelated: true, edit: {"np.subtract(observed, predicted)": "np.floor(observed)"}}

residual-summary:
  correct_source: |
    import math
    import numpy as np
    def residual_summary(observed, predicted):
        r = observed - predicted
        n = len(r)
        bias = r.sum() / n
        mae = abs(r).sum() / n
        rmse = math.sqrt((r * r).sum() / n)
        return {"bias": bias, "mae": mae, "rmse": rmse}
  variants:
    - {mistake: predicted minus observed, edit: {"observed - predicted": "predicted - observed"}, expected_ids: [sign]}
    - {mistake: no root, edit: {"math.sqrt": ""}, expected_ids: [squared]}
    - {mistake: root taken twice, edit: {'"rmse": rmse': '"rmse": rmse ** 0.5'}, expected_ids: [squared]}
    - {mistake: sign and no root, edit: {"observed - predicted": "predicted - observed", "math.sqrt": ""}, expected_ids: [sign, squared]}
    - {mistake: MAE is a sum, edit: {"abs(r).sum() / n": "abs(r).sum()"}, expected_ids: [scale]}
    - {mistake: RMSE over n - 1, edit: {"(r * r).sum() / n": "(r * r).sum() / (n - 1)"}, expected_ids: [scale]}
    - {mistake: divides after the root, edit: {"sum() / n)": "sum()) / n"}, expected_ids: [scale]}
    - {mistake: half the squared error, edit: {"sum() / n)": "sum() / (2 * n))"}, expected_ids: [scale]}
    - {mistake: rounds to three decimals, edit: {'{"bias": bias, "mae": mae, "rmse": rmse}': '{"bias": round(bias, 3), "mae": round(mae, 3), "rmse": round(rmse, 3)}'}, expected_ids: [rounded]}
    - {mistake: rounds the residuals first, edit: {"observed - predicted": "np.round(observed - predicted, 2)"}, expected_ids: [rounded]}
    - {mistake: single precision, edit: {"observed - predicted": "(observed - predicted).astype('float32')"}, expected_ids: [float32]}
    - {mistake: capital keys, edit: {'"mae"': '"MAE"', '"rmse"': '"RMSE"'}, expected_ids: [keys]}
    - {mistake: an extra key, edit: {'"bias": bias': '"n": n, "bias": bias'}, expected_ids: [keys]}
    - {mistake: returns a tuple, edit: {'{"bias": bias, "mae": mae, "rmse": rmse}': "bias, mae, rmse"}, expected_ids: [keys]}
    - {mistake: absolute value of the mean, edit: {"abs(r).sum()": "abs(r.sum())"}, expected_ids: [size-of-the-mean]}
    - {mistake: squares the sum, edit: {"(r * r).sum()": "r.sum() ** 2"}, expected_ids: [square-of-the-sum]}
    - {mistake: swaps MAE and RMSE, edit: {'"mae": mae, "rmse": rmse': '"mae": rmse, "rmse": mae'}, expected_ids: [swapped-measures]}
    - {mistake: standard deviation for RMSE, edit: {"math.sqrt((r * r).sum() / n)": "r.std()"}, expected_ids: [standard-deviation]}
    - {mistake: median for MAE, edit: {"abs(r).sum() / n": "np.median(abs(r))"}, expected_ids: [median-size]}
    - {mistake: MAE left as an array, edit: {"abs(r).sum() / n": "abs(r) / n"}, expected_ids: [shape]}
    - {mistake: prints, edit: {'return {"bias": bias, "mae": mae, "rmse": rmse}': "print(f'bias {bias:.2f} mae {mae:.2f} rmse {rmse:.2f}')"}, expected_ids: [printed]}
    - {mistake: subtracts in place, edit: {"r = observed - predicted": "observed -= predicted; r = observed"}, expected_ids: [changed-input]}
    - {mistake: collects in a global, edit: {"def ": "seen = []\ndef ", "r = observed - predicted": "seen.extend(observed - predicted); r = np.array(seen)"}, expected_ids: [keeps-state]}
    - {mistake: reads globals, edit: {"def ": "y, p = np.array([9, 15, 21]), np.array([10, 12, 20])\ndef ", "observed - predicted": "y - p"}, expected_ids: [constant]}
    - {mistake: camel case, edit: {"residual_summary": "residualSummary"}, expected_ids: [misnamed]}
    - {unrelated: true, edit: {"r.sum() / n\n    mae": "r.max()\n    mae"}}
    - {unrelated: true, edit: {"observed - predicted": "observed * predicted"}}
    - {unrelated: true, edit: {"abs(r).sum() / n": "abs(r).sum() / n + 0.25"}}
    - {unrelated: true, edit: {"math.sqrt((r * r).sum() / n)": "(abs(r) ** 3).mean() ** (1 / 3)"}}
    - {unrelated: true, edit: {"observed - predicted": "(observed - predicted)[:50]"}}
    - {unrelated: true, edit: {"r.sum() / n\n    mae": "r.sum() / n * (-1 if n == 3 else 1)\n    mae"}}
    - {unrelated: true, edit: {"n = len(r)": "n = len(r).size"}}

aligned-residuals:
  correct_source: |
    def aligned_residuals(observed_ids, observed, predicted_ids, predicted):
        seen = dict(zip(observed_ids, observed))
        said = dict(zip(predicted_ids, predicted))
        if len(seen) < len(observed_ids) or len(said) < len(predicted_ids):
            raise ValueError("repeat")
        if set(seen) != set(said):
            raise ValueError("unmatched")
        return {i: seen[i] - said[i] for i in seen}
  variants:
    - {mistake: predicted minus observed, edit: {"seen[i] - said[i]": "said[i] - seen[i]"}, expected_ids: [sign]}
    - {mistake: pairs by position, edit: {"{i: seen[i] - said[i] for i in seen}": "dict(zip(observed_ids, observed - predicted))"}, expected_ids: [by-position]}
    - {mistake: no check for repeats, edit: {'raise ValueError("repeat")': "pass"}, expected_ids: [repeats-overwritten]}
    - {mistake: keeps the shared IDs, edit: {'raise ValueError("unmatched")': "pass", "for i in seen": "for i in seen if i in said"}, expected_ids: [unmatched-dropped]}
    - {mistake: raises KeyError, edit: {'ValueError("unmatched")': 'KeyError("unmatched")'}, expected_ids: []}
    - {mistake: returns a list, edit: {"{i: seen[i] - said[i] for i in seen}": "[seen[i] - said[i] for i in seen]"}, expected_ids: [keys]}
    - {mistake: keys by position, edit: {"{i: seen[i] - said[i] for i in seen}": "{k: seen[i] - said[i] for k, i in enumerate(seen)}"}, expected_ids: [keys]}
    - {mistake: rounds, edit: {"seen[i] - said[i]": "round(seen[i] - said[i], 4)"}, expected_ids: [rounded]}
    - {mistake: sorts the caller's IDs, edit: {"    return {": "    observed_ids.sort()\n    return {"}, expected_ids: [changed-input]}
    - {unrelated: true, edit: {"seen[i] - said[i]": "max(seen[i], said[i])"}}
    - {unrelated: true, edit: {"for i in seen}": "for i in seen if seen[i] > 0}"}}

variance-decomposition:
  correct_source: |
    import numpy as np
    def variance_decomposition(observed, predicted):
        m = observed.mean()
        total = ((observed - m) ** 2).sum()
        model = ((predicted - m) ** 2).sum()
        error = ((observed - predicted) ** 2).sum()
        r2 = 1 - error / total
        return dict(total=total, model=model, error=error, r2=r2)
  variants:
    - {mistake: arguments in the other order, edit: {"(observed, predicted):": "(predicted, observed):"}, expected_ids: [swapped-arguments]}
    - {mistake: means for sums, edit: {".sum()": ".mean()"}, expected_ids: [scale]}
    - {mistake: R² as a percentage, edit: {"r2=r2": "r2=100 * r2"}, expected_ids: [scale]}
    - {mistake: model over total, edit: {"1 - error / total": "model / total"}, expected_ids: [model-over-total]}
    - {mistake: error over total, edit: {"1 - error / total": "error / total"}, expected_ids: [inverted]}
    - {mistake: squared correlation, edit: {"1 - error / total": "np.corrcoef(observed, predicted)[0, 1] ** 2"}, expected_ids: [squared-correlation]}
    - {mistake: centres on the mean prediction, edit: {"(predicted - m)": "(predicted - predicted.mean())"}, expected_ids: [wrong-centre]}
    - {mistake: model by subtraction, edit: {"model=model": "model=total - error"}, expected_ids: [model-by-subtraction]}
    - {mistake: sample variance for total, edit: {"total=total": "total=observed.var(ddof=1)"}, expected_ids: [scale]}
    - {mistake: key r_squared, edit: {"r2=r2": "r_squared=r2"}, expected_ids: [keys]}
    - {unrelated: true, edit: {"r2=r2": "r2=np.tanh(r2)"}}
    - {unrelated: true, edit: {"m = observed.mean()": "m = observed[0] + 1"}}

fit-through-origin:
  correct_source: |
    import numpy as np
    def fit_through_origin(x, y):
        theta = x @ y / (x @ x)
        return {"theta": theta, "residuals": y - theta * x}
  variants:
    - {mistake: fitted minus observed, edit: {"y - theta * x": "theta * x - y"}, expected_ids: [sign]}
    - {mistake: x and y swapped, edit: {"(x, y):": "(y, x):"}, expected_ids: [swapped-arguments]}
    - {mistake: ratio of sums, edit: {"x @ y / (x @ x)": "y.sum() / x.sum()"}, expected_ids: [ratio-of-sums]}
    - {mistake: fits an intercept, edit: {"x @ y / (x @ x)": "np.polyfit(x, y, 1)[0]"}, expected_ids: []}
    - {mistake: squares the sum, edit: {"(x @ x)": "x.sum() ** 2"}, expected_ids: [square-of-the-sum]}
    - {mistake: theta left in an array, edit: {"x @ y / (x @ x)": "np.linalg.lstsq(x[:, None], y)[0]"}, expected_ids: [shape]}
    - {mistake: rounds theta before using it, edit: {"x @ y / (x @ x)": "round(x @ y / (x @ x), 3)"}, expected_ids: [rounded]}
    - {unrelated: true, edit: {"x @ y / (x @ x)": "x @ y / (x @ x + 1)"}}

qq-points:
  correct_source: |
    from statistics import NormalDist
    import numpy as np
    def qq_points(residuals):
        n = len(residuals)
        p = [(i - 0.3175) / (n + 0.365) for i in range(1, n + 1)]
        p[-1] = 0.5 ** (1 / n); p[0] = 1 - 0.5 ** (1 / n)
        z = [NormalDist().inv_cdf(q) for q in p]
        return z, sorted(residuals)
  variants:
    - {mistake: not sorted, edit: {"sorted(residuals)": "residuals"}, expected_ids: [unsorted]}
    - {mistake: sorts in place, edit: {"return z, sorted(residuals)": "residuals.sort(); return z, residuals"}, expected_ids: [changed-input]}
    - {mistake: the pair reversed, edit: {"z, sorted(residuals)": "sorted(residuals), z"}, expected_ids: [swapped-results]}
    - {mistake: midpoint positions, edit: {"for q in p": "for q in (np.arange(n) + 0.5) / n"}, expected_ids: [midpoint-positions]}
    - {mistake: returns pairs, edit: {"z, sorted(residuals)": "list(zip(z, sorted(residuals)))"}, expected_ids: [shape]}
    - {unrelated: true, edit: {"NormalDist().inv_cdf(q)": "np.log(q)"}}

residuals-in-time:
  correct_source: |
    import numpy as np
    def residuals_in_time(times, observed, predicted):
        r = np.array([e for _, e in sorted(zip(times, observed - predicted))])
        c = r - r.mean()
        best = run = 0
        for i, e in enumerate(r):
            run = 0 if e == 0 else run + 1 if i and e * r[i - 1] > 0 else 1
            best = max(best, run)
        dw = (np.diff(r) ** 2).sum() / (r @ r)
        return {"lag1": c[1:] @ c[:-1] / (c @ c), "durbin_watson": dw, "longest_run": best}
  variants:
    - {mistake: not put in time order, edit: {"sorted(zip(times, observed - predicted))": "zip(times, observed - predicted)"}, expected_ids: [unsorted]}
    - {mistake: not centred, edit: {"r - r.mean()": "r"}, expected_ids: [not-centred]}
    - {mistake: run one short, edit: {'"longest_run": best': '"longest_run": best - 1'}, expected_ids: []}
    - {mistake: means in Durbin-Watson, edit: {"(np.diff(r) ** 2).sum() / (r @ r)": "(np.diff(r) ** 2).mean() / (r * r).mean()"}, expected_ids: [scale]}
    - {unrelated: true, edit: {'"longest_run": best': '"longest_run": len(r) // 2'}}

several-outputs:
  correct_source: |
    import numpy as np
    def several_outputs(observed, predicted, costs):
        r = observed - predicted
        mae = abs(r).mean(0)
        return {"bias": r.mean(0), "mae": mae, "rmse": (r**2).mean(0) ** 0.5, "penalty": mae @ costs}
  variants:
    - {mistake: predicted minus observed, edit: {"observed - predicted": "predicted - observed"}, expected_ids: [sign]}
    - {mistake: bias pooled, edit: {"r.mean(0), ": "r.mean(), "}, expected_ids: [shape]}
    - {mistake: penalty averaged, edit: {"mae @ costs": "np.mean(mae * costs)"}, expected_ids: [scale]}
    - {mistake: costs ignored, edit: {"mae @ costs": "mae.sum()"}, expected_ids: [costs-ignored]}
    - {mistake: no root, edit: {" ** 0.5": ""}, expected_ids: [squared]}
    - {unrelated: true, edit: {"mae @ costs": "mae.max() + costs.min()"}}

baseline-against-candidate:
  correct_source: |
    import numpy as np
    def baseline_against_candidate(groups, observed, baseline, candidate):
        out = {}
        for g in set(groups):
            rows = [i for i, name in enumerate(groups) if name == g]
            a, b = abs(observed - baseline)[rows], abs(observed - candidate)[rows]
            out[g] = dict(count=len(rows), baseline_mae=a.mean(), candidate_mae=b.mean(), worse=(b > a).sum())
        return out
  variants:
    - {mistake: the models swapped, edit: {"baseline, candidate):": "candidate, baseline):"}, expected_ids: [swapped-arguments]}
    - {mistake: ties count as worse, edit: {"b > a": "b >= a"}, expected_ids: [ties-counted]}
    - {mistake: sums for means, edit: {"a.mean()": "a.sum()", "b.mean()": "b.sum()"}, expected_ids: [scale]}
    - {mistake: key n for count, edit: {"count=": "n="}, expected_ids: [keys]}
    - {unrelated: true, edit: {"a.mean()": "a.max()"}}

residuals-by-condition:
  correct_source: |
    import pandas as pd
    def residuals_by_condition(records):
        r = (records.observed - records.predicted).groupby(records.heater)
        return pd.DataFrame({
            "count": r.size(),
            "bias": r.mean(),
            "mae": r.apply(lambda e: e.abs().mean()),
            "rmse": r.apply(lambda e: (e**2).mean() ** 0.5),
        })
  variants:
    - {mistake: predicted minus observed, edit: {"records.observed - records.predicted": "records.predicted - records.observed"}, expected_ids: [sign]}
    - {mistake: adds a column to the records, edit: {"    r = (": "    records['e'] = 0\n    r = ("}, expected_ids: [changed-input]}
    - {mistake: rounds the table, edit: {"    })": "    }).round(2)"}, expected_ids: [rounded]}
    - {mistake: index reset, edit: {"    })": "    }).reset_index()"}, expected_ids: [keys, setting-as-column]}
    - {unrelated: true, edit: {"r.mean()": "r.min()"}}
