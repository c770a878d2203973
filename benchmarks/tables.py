"""Public tables, from OpenML or from a folder, and their splits."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.datasets import fetch_openml
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

# Our name: OpenML's name, its version, and whether the target is a quantity.
OPENML = {
    "adult": ("adult", 2, False),
    "bank_marketing": ("bank-marketing", 1, False),
    "cpu_act": ("cpu_act", 1, True),
    "diamonds": ("diamonds", 1, True),
    "letter": ("letter", 1, False),
    "mnist": ("mnist_784", 1, False),
    "phoneme": ("phoneme", 1, False),
    "satimage": ("satimage", 1, False),
    "spambase": ("spambase", 1, False),
    "splice": ("splice", 1, False),
    "texture": ("texture", 1, False),
    "wine_quality_white": ("wine-quality-white", 1, True),
}

# The labels; the log of how much likelier a row at one end is labelled; the share that can be.
SETTINGS = {
    "usual": (400, 0, 1),
    "few": (50, 0, 1),
    "many": (4000, 0, 1),
    "biased": (400, 6, 1),
    "one-part": (400, 1, 0.25),
    "gaps": (400, 0, 1),
    "outage": (400, 0, 1),
}
# The share of cells that are emptied, in the rows of the fit and in the test rows.
GAPS = {"gaps": (0.3, 0.3), "outage": (0, 0.2)}


@dataclass(frozen=True)
class Task:
    X: pd.DataFrame
    y: np.ndarray
    pool: pd.DataFrame
    X_test: pd.DataFrame
    y_test: np.ndarray
    seed: int
    pool_labels: np.ndarray | None = None  # only for a method that asks for some of them

    @property
    def is_regression(self) -> bool:
        return self.y.dtype.kind == "f"


def table_names(folder: Path | None) -> list[str]:
    return list(pd.read_csv(folder / "manifest.csv")["name"] if folder else OPENML)


@lru_cache(maxsize=1)
def load_table(name: str, folder: Path | None) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the columns and the target: floats for a quantity, otherwise class numbers."""
    if folder:
        entry = pd.read_csv(folder / "manifest.csv", index_col="name").loc[name]
        X = pd.read_parquet(folder / f"{name}.parquet")
        target, is_quantity = X.pop(entry["target"]), entry["task"] == "regression"
    else:
        openml_name, version, is_quantity = OPENML[name]
        X, target = fetch_openml(openml_name, version=version, return_X_y=True, as_frame=True)
    return X, target.to_numpy(float) if is_quantity else pd.factorize(target, sort=True)[0]


def make_task(X, y, labeled, unlabeled, test, seed: int) -> Task:
    return Task(
        X.iloc[labeled], y[labeled], X.iloc[unlabeled], X.iloc[test], y[test], seed, y[unlabeled]
    )


def ranks_along_main_axis(X: pd.DataFrame) -> np.ndarray:
    """From 0 to 1, along the first principal component of the columns' ranks or sorted codes."""
    columns = [
        x.rank(pct=True).fillna(0.5) if x.dtype.kind in "iuf" else pd.factorize(x, sort=True)[0]
        for _, x in X.items()
    ]
    scaled = StandardScaler().fit_transform(np.column_stack(columns))
    component = PCA(1, random_state=0).fit_transform(scaled)
    return rankdata(component[:, 0]) / len(X)


def labeled_in(setting: str, name: str, folder: Path | None, seed: int) -> Task:
    """As `few_labels`, with the labels and gaps of one of `SETTINGS`."""
    X, y = load_table(name, folder)
    rng, (n_labels, bias, part) = np.random.default_rng(seed), SETTINGS[setting]
    test, rest = np.split(rng.permutation(len(X)), [min(len(X) // 4, 5000)])
    labeled = rest[: min(n_labels, len(rest) // 2)]
    if bias:
        ranks = ranks_along_main_axis(X.iloc[rest])
        ranks = (ranks, 1 - ranks)[seed % 2]
        odds = np.where(ranks >= 1 - part, np.exp(bias * ranks), 0)
        labeled = rng.choice(rest, min(len(labeled), (odds > 0).sum()), False, odds / odds.sum())
    task = make_task(X, y, labeled, rest[~np.isin(rest, labeled)][:40_000], test, seed)
    at_fit, served = GAPS.get(setting, (0, 0))
    X, pool = emptied(task.X, at_fit, rng), emptied(task.pool, at_fit, rng)
    return replace(task, X=X, pool=pool, X_test=emptied(task.X_test, served, rng))


def emptied(table: pd.DataFrame, share: float, rng: np.random.Generator) -> pd.DataFrame:
    if not share:
        return table
    numbers = table.select_dtypes("number").columns
    return table.astype(dict.fromkeys(numbers, float)).where(rng.random(table.shape) >= share)


def few_labels(name: str, folder: Path | None, seed: int, n_labels: int = 400) -> Task:
    """Labelled rows, up to 40,000 unlabelled, and a quarter (at most 5,000) to test on."""
    X, y = load_table(name, folder)
    shuffled = np.random.default_rng(seed).permutation(len(X))
    test, rest = np.split(shuffled, [min(len(X) // 4, 5000)])
    pool = rest[max(n_labels, 400) :][:40_000]
    return make_task(X, y, rest[:n_labels], pool, test, seed)
