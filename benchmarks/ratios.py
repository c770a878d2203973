"""Scores as ratios to those of another method on the same splits."""

import numpy as np
import pandas as pd


def ratios(results: pd.DataFrame, against: str, scores=("error", "loss")) -> pd.DataFrame:
    """For each other method and table, the mean scores over those of `against`.

    Only the splits that both methods have are compared.
    """
    scores = list(scores)
    results, split = results.dropna(subset=scores), ["table", "seed"]
    is_rival = results["method"] == against
    both = results[~is_rival].join(
        results[is_rival].set_index(split)[scores], split, "inner", rsuffix="'"
    )
    by_table = both.groupby(["method", "table"], sort=False)
    return by_table[scores].mean() / by_table[[f"{name}'" for name in scores]].mean().to_numpy()


def summary(by_table: pd.DataFrame) -> pd.DataFrame:
    """Return each score's geometric mean, and the median, worst and wins of the first."""
    first = by_table.iloc[:, 0].groupby("method", sort=False)
    return np.exp(np.log(by_table).groupby("method", sort=False).mean()).assign(
        median=first.median(),
        worst=first.max(),
        wins=first.agg(lambda each: f"{(each < 1).sum()}/{len(each)}"),
    )


def report(results: pd.DataFrame, against: str, scores=("error", "loss")) -> None:
    by_table = ratios(results, against, scores)
    if len(by_table):
        print(f"\n{scores[0].capitalize()} against {against}:")
        print(by_table[scores[0]].unstack("method").round(2).to_string(), end="\n\n")
        print(summary(by_table).round(3).to_string())
