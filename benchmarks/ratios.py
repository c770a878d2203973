"""Scores as ratios to those of another method on the same splits."""

import numpy as np
import pandas as pd


def ratios(results: pd.DataFrame, against: str) -> pd.DataFrame:
    """For each other method and table, the mean error and loss over those of `against`."""
    means = results.groupby(["method", "table"], sort=False)[["error", "loss"]].mean()
    return means.div(means.loc[against], level="table").drop(against, level="method").dropna()


def summary(by_table: pd.DataFrame) -> pd.DataFrame:
    errors = by_table.groupby("method", sort=False)["error"]
    return np.exp(np.log(by_table).groupby("method", sort=False).mean()).assign(
        median=errors.median(),
        worst=errors.max(),
        wins=errors.agg(lambda each: f"{(each < 1).sum()}/{len(each)}"),
    )


def report(results: pd.DataFrame, against: str) -> None:
    by_table = ratios(results, against)
    print(f"\nAgainst {against}:")
    print(by_table["error"].unstack("method").round(2).to_string(), end="\n\n")
    print(summary(by_table).round(3).to_string())
