"""How often the promises of `estimate_mean`, `auto_label` and `choose_threshold` hold.

No network is trained, since the promises must hold for any model's predictions. Each case makes a
new table for every 50 draws, and draws a sample of it to pass as y. The truth is the table's own.
`--only` runs one of the four studies.
"""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

from tabular_pretrain import auto_label, choose_threshold, estimate_mean

from .runs import make_parser, run_all

SHARES = {"class of 50%": 0.5, "class of 10%": 0.1, "class of 2%": 0.02}
TARGETS = ["normal", "log-normal", "80% zeros", *SHARES]
# Each sample is a design and a number of labels.
SAMPLES = [("random", 50), ("random", 200), ("random", 1000), ("groups", 200), ("unequal", 200)]
MODELS = {50: ["good", "poor", "wild"], 200: ["good", "wild"], 1000: ["good", "poor"]}
# These have a `max_rare_lost` too.
SAMPLES_TO_ACCEPT = [
    ("random", 200, 1),
    ("random", 1000, 1),
    ("groups", 1000, 1),
    ("unequal", 1000, 1),
    ("random", 400, 0.2),
]
# The chance of an error at rank u of the confidence, from 0 to 1. 5% is what may be wrong.
ERRORS = {
    "calibrated": lambda u: 0.4 * u**4,
    "just too many, rising": lambda u: 0.05 + 0.4 * u**4,
    "just too many, flat": lambda u: 0.052 + 0 * u,
}
# Each case of a rare class is a target, a model, a design and a number of labels.
RARE_CASES = [
    ("class of 10%", "good", "random", 200),
    ("class of 10%", "poor", "random", 1000),
    ("class of 10%", "blind", "random", 1000),
    ("class of 10%", "wild", "random", 1000),
    ("class of 10%", "good", "groups", 1000),
    ("class of 10%", "good", "unequal", 1000),
    ("class of 10%", "good", "top fifth", 1000),
    *((target, "good", "random", 1000) for target in SHARES),
]
N_ROWS, GROUP_SIZE, DRAWS_PER_TABLE = 10_000, 4, 50


class Column:
    """A regressor whose prediction is the table's only column."""

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X[:, 0]


class Probability(Column):
    """A classifier whose probability of the class 1 is the table's only column."""

    classes_ = np.array([0, 1])

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return np.c_[1 - X, X]


class Drawn(NamedTuple):
    y: pd.Series  # indexed by position
    groups: np.ndarray | None = None
    sample_weight: np.ndarray | None = None


def normals(design: str, rng: np.random.Generator) -> np.ndarray:
    """Return a standard normal value for each row. Rows of a group share half of its variance."""
    own = rng.normal(size=N_ROWS)
    shared = rng.normal(size=N_ROWS // GROUP_SIZE).repeat(GROUP_SIZE)
    return (own + shared) / 2**0.5 if design == "groups" else own


def make_table(target: str, model: str, design: str, rng: np.random.Generator) -> tuple:
    """Return the predictions, the labels, and a variable by which rows are likelier sampled.

    A good model sees 80% of the variance behind the labels, and a poor one 10%. A wild one is the
    good one with one prediction in 500 replaced by a huge one, or for classes 5% turned around. A
    blind one is the good one's predictions in random order.
    """
    seen = 0.1 if model == "poor" else 0.8
    signal = seen**0.5 * normals(design, rng)
    latent = signal + (1 - seen) ** 0.5 * normals(design, rng)
    if target == "normal":
        predicted, truth = signal, latent
    elif target == "log-normal":
        predicted, truth = np.exp(signal + (1 - seen) / 2), np.exp(latent)
    else:
        edge = stats.norm.isf(SHARES.get(target, 0.2))
        predicted, truth = stats.norm.cdf((signal - edge) / (1 - seen) ** 0.5), (latent > edge) * 1
        if target == "80% zeros":  # the other values are log-normal
            predicted, truth = predicted * np.exp(0.5), truth * np.exp(normals(design, rng))
    if model == "wild" and target in SHARES:
        predicted = np.where(rng.random(N_ROWS) < 0.05, predicted < 0.5, predicted)
    elif model == "blind":
        predicted = rng.permutation(predicted)
    elif model == "wild":
        predicted = np.where(rng.random(N_ROWS) < 0.002, 1000 * truth.std(), predicted)
    return predicted, truth, signal / seen**0.5


def draw(
    truth: np.ndarray, favored: np.ndarray, design: str, n_labels: int, rng: np.random.Generator
) -> Drawn:
    """Draw about `n_labels` labels.

    "unequal" chances differ by up to a factor of five. The "top fifth" is twenty times as likely
    to be drawn as the rest, as when a person looks for a rare class.
    """
    if design in ("unequal", "top fifth"):
        is_top = favored > stats.norm.isf(0.2)
        chances = 1 + (4 * expit(2 * favored) if design == "unequal" else 19.0 * is_top)
        chances *= n_labels / chances.sum()
        rows = np.flatnonzero(rng.random(N_ROWS) < chances)
        return Drawn(pd.Series(truth[rows], rows), sample_weight=1 / chances[rows])
    size = GROUP_SIZE if design == "groups" else 1
    chosen = np.sort(rng.choice(N_ROWS // size, n_labels // size, replace=False))
    rows = (chosen[:, None] * size + np.arange(size)).ravel()
    return Drawn(pd.Series(truth[rows], rows), rows // size if size > 1 else None)


def samples(n_draws: int, target: str, model: str, design: str, n_labels: int) -> Iterator[tuple]:
    """Yield the predictions and the labels of a table, and a sample of it, for each draw."""
    rng = np.random.default_rng(n_labels)
    for number in range(n_draws):
        if not number % DRAWS_PER_TABLE:
            predicted, truth, favored = make_table(target, model, design, rng)
        yield predicted, truth, draw(truth, favored, design, n_labels, rng)


def plain_width(drawn: Drawn) -> float:
    """Return the width of the normal interval from the labels alone, under the same design."""
    y = drawn.y.to_numpy()
    weights = np.ones(len(y)) if drawn.sample_weight is None else drawn.sample_weight
    parts = weights * (y - np.average(y, weights=weights)) / weights.sum()
    totals = parts if drawn.groups is None else np.bincount(drawn.groups, parts)
    return 2 * 1.96 * np.sqrt(totals @ totals)


def attempt(call, model, predicted: np.ndarray, drawn: Drawn) -> tuple[object, dict]:
    """Return the call's result or None, and why it refused, if it did."""
    try:
        with warnings.catch_warnings(action="ignore"):
            found = call(model, predicted[:, None], **drawn._asdict())
    except ValueError as error:
        is_unfair = "no random sample" in str(error)
        return None, {"unfair": is_unfair, "too few": not is_unfair}
    return found, {"unfair": False, "too few": False}


def measure_mean(n_draws: int, target: str, design: str, model: str, n_labels: int) -> dict:
    rows, widths = [], []
    for predicted, truth, drawn in samples(n_draws, target, model, design, n_labels):
        estimator = Probability() if target in SHARES else Column()
        found, row = attempt(estimate_mean, estimator, predicted, drawn)
        if found is not None:
            _, low, high = found.iloc[-1]
            row["holds"] = low - 1e-12 <= truth.mean() <= high + 1e-12
            widths.append((high - low, plain_width(drawn)))
        rows.append(row)
    ours, plain = np.median(widths, axis=0) if widths else (np.nan, np.nan)
    return pd.DataFrame(rows).astype(float).mean().to_dict() | {"width": ours / plain}


def measure_accepting(
    n_draws: int, errors: str, design: str, n_labels: int, max_rare_lost: float = 1
) -> dict:
    rng, rows = np.random.default_rng(n_labels), []
    for number in range(n_draws):
        if not number % DRAWS_PER_TABLE:
            favored = normals(design, rng)
            ranks = stats.norm.cdf(favored)
            truth = (stats.norm.cdf(normals(design, rng)) >= ERRORS[errors](ranks)) * 1
        drawn = draw(truth, favored, design, n_labels, rng)
        call = partial(auto_label, max_rare_lost=max_rare_lost)  # its errors are the rarer class
        found, row = attempt(call, Probability(), 1 - ranks / 2, drawn)
        if found is not None:
            accepted = np.setdiff1d(np.flatnonzero(found.notna()), drawn.y.index)
            row["fails"] = len(accepted) > 0 and truth[accepted].mean() < 0.95
            row["accepted"] = len(accepted) / (N_ROWS - len(drawn.y))
        rows.append(row)
    return pd.DataFrame(rows).astype(float).mean().to_dict()


def measure_rare_lost(n_draws: int, **case) -> dict:
    rows = []
    for predicted, truth, drawn in samples(n_draws, **case):
        found, row = attempt(auto_label, Probability(), predicted, drawn)
        row["fails"] = row["inaccurate"] = False
        if found is not None:
            given = np.delete(found.cat.codes.to_numpy(), drawn.y.index)
            truth = np.delete(truth, drawn.y.index)
            row["fails"] = (given[truth == 1] == 0).mean() > 0.2
            row["inaccurate"] = (given == truth).sum() < 0.95 * (given >= 0).sum()
            row["accepted"] = (given >= 0).mean()
        rows.append(row)
    return pd.DataFrame(rows).astype(float).mean().to_dict()


def measure_threshold(n_draws: int, aim: str, **case) -> dict:
    """Ask for a recall of 0.8, or for ten points less precision than at a recall of 0.5.

    The precision is at least a little more than flagging every row would give.
    """
    rows = []
    for predicted, truth, drawn in samples(n_draws, **case):
        at_half = truth[predicted >= np.median(predicted[truth == 1])].mean()
        wanted = 0.8 if aim == "recall" else max(at_half - 0.1, 1.02 * truth.mean())
        call = partial(choose_threshold, pos_label=1, **{aim: wanted})
        found, row = attempt(call, Probability(), predicted, drawn)
        row["fails"] = False
        if found is not None:
            is_flagged = predicted >= found["threshold"]
            reached = {"recall": is_flagged[truth == 1], "precision": truth[is_flagged]}
            row |= {name: each.mean() for name, each in reached.items()}
            row["fails"] = row[aim] < wanted
        rows.append(row | {"wanted": wanted})
    return pd.DataFrame(rows).astype(float).mean().to_dict()


def main(argv=None) -> None:
    parser = make_parser(__doc__, n_seeds=1000)
    parser.add_argument("--only", choices=["mean", "accepting", "rare_lost", "threshold"])
    args = parser.parse_args(argv)
    of_means = [
        {"target": target, "model": model, "design": design, "n_labels": n}
        for design, n in SAMPLES
        for target in TARGETS
        for model in MODELS[n]
    ]
    of_accepting = [
        {"errors": errors, "design": design, "n_labels": n, "max_rare_lost": most}
        for design, n, most in SAMPLES_TO_ACCEPT
        for errors in ERRORS
    ]
    of_rare = [
        dict(zip(("target", "model", "design", "n_labels"), case, strict=True))
        for case in RARE_CASES
    ]
    studies = {
        measure_mean: of_means,
        measure_accepting: of_accepting,
        measure_rare_lost: of_rare,
        measure_threshold: [{"aim": x} | case for x in ("recall", "precision") for case in of_rare],
    }
    for measure, cases in studies.items():
        if args.only and measure.__name__ != f"measure_{args.only}":
            continue
        file = args.results / f"simulation-{measure.__name__}-{args.seeds}.json"
        rows = run_all(partial(measure, args.seeds), cases, file, args.jobs)
        print(rows.round(3).to_string(index=False))


if __name__ == "__main__":
    main()
