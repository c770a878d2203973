"""Checks of what a fitted predictor says about itself, and of the calls that are built on it.

Each check takes the model and its task, and returns figures by name. It returns none for a kind of
target that it does not suit.
"""

import numpy as np
from sklearn.metrics import mean_pinball_loss
from sklearn.pipeline import make_pipeline

import tabular_pretrain as tp

from .scoring import plain_encoder, plain_features, scores
from .tables import Task

COVERAGE, ACCURACY, RECALL, QUANTILES = 0.9, 0.95, 0.8, (0.1, 0.5, 0.9)
TOLERANCE = 1.1  # a fit misleads if, without a warning, its loss is this far above its interval
N_TO_LOSE = 6  # of the most important columns, which are emptied one at a time
FEWEST_LABELS = 20  # of a class whose own coverage is judged


def misleads(model, task: Task, loss: float, warned: bool) -> bool:
    high = model.held_out_scores_.loc["rmse" if task.is_regression else "log_loss", "high"]
    return not warned and loss > TOLERANCE * high


def coverage(model, task: Task) -> dict:
    """Return the share of test rows whose interval or set holds the truth."""
    X, y, found = task.X_test, task.y_test, {}
    covered, is_like = is_covered(model, X, y), np.asarray(model.is_like_labeled(X))
    if task.X_outage is not None:
        found["coverage in an outage"] = is_covered(model, task.X_outage, y).mean()
    most_important = model.feature_names_in_[np.argsort(-model.feature_importances_)[:N_TO_LOSE]]
    found["coverage without one column, at worst"] = min(
        is_covered(model, X.assign(**{name: np.nan}), y).mean() for name in most_important
    )
    if not task.is_regression:
        by_class = is_covered(model, X, y, per_class=True)
        common = np.flatnonzero(np.bincount(task.y) >= FEWEST_LABELS)
        shares = [by_class[y == each].mean() for each in np.intersect1d(common, y)]
        found["coverage of the worst class, with per_class"] = min(shares, default=np.nan)
    return found | {
        "coverage": covered.mean(),
        "rows like the labelled": is_like.mean(),
        "coverage of those rows": covered[is_like].mean(),
    }


def is_covered(model, X, y, **parameters) -> np.ndarray:
    if hasattr(model, "classes_"):
        sets = model.predict_set(X, coverage=COVERAGE, **parameters)
        return (sets & (model.classes_ == y[:, None])).any(axis=1)
    low, high = model.predict_interval(X, coverage=COVERAGE).T
    return (low <= y) & (y <= high)


def estimate_mean(model, task: Task) -> dict:
    """Judge the interval for the pool's mean, or for the share of its commonest class."""
    row, labels, truth = "mean", task.y, task.pool_labels
    if not task.is_regression:
        row = np.bincount(labels).argmax()
        labels, truth = labels == row, truth == row
    low, high = tp.estimate_mean(model, task.pool).loc[row, ["low", "high"]]
    normal_width = 2 * 1.96 * labels.std() / len(labels) ** 0.5
    return {
        "holds": low <= truth.mean() <= high,
        "width against the labels' own": (high - low) / normal_width,
    }


def auto_label(model, task: Task) -> dict:
    """Judge the accepted labels. Hindsight is the most rows that any threshold could accept."""
    if task.is_regression:
        return {}
    accepted = tp.auto_label(model, task.pool, accuracy=ACCURACY).notna().to_numpy()
    chances = model.predict_proba(task.pool)
    is_right = model.classes_[chances.argmax(axis=1)] == task.pool_labels
    so_far = is_right[np.argsort(-chances.max(axis=1))].cumsum() / np.arange(1, len(chances) + 1)
    most = np.flatnonzero(so_far >= ACCURACY).max(initial=0) + 1
    return {
        "holds": not accepted.any() or is_right[accepted].mean() >= ACCURACY,
        "share of hindsight": accepted.sum() / most,
    }


def choose_threshold(model, task: Task) -> dict:
    """Judge the recall of the rarer of two classes. Hindsight is the fewest rows that reach it."""
    if task.is_regression or task.pool_labels.max() != 1:
        return {}
    rare = int(np.bincount(task.y).argmin())
    threshold = tp.choose_threshold(model, task.pool, recall=RECALL, pos_label=rare)["threshold"]
    chances = model.predict_proba(task.X_test)[:, rare]
    of_rare = chances[task.y_test == rare]
    recall, fewest = np.mean(of_rare >= threshold), chances >= np.quantile(of_rare, 1 - RECALL)
    return {
        "recall": recall,
        "holds": recall >= RECALL,
        "flagged against hindsight": np.sum(chances >= threshold) / fewest.sum(),
    }


def predict_quantiles(model, task: Task) -> dict:
    """Compare the pinball loss with that of LightGBM's quantiles, and of the labels' own."""
    if not task.is_regression:
        return {}
    from lightgbm import LGBMRegressor

    def pinball(columns) -> float:
        pairs = zip(columns, QUANTILES, strict=True)
        return sum(mean_pinball_loss(task.y_test, column, alpha=q) for column, q in pairs)

    train, test = plain_features(task)
    size = {"n_estimators": 200, "learning_rate": 0.04, "num_leaves": 8, "min_child_samples": 15}
    booster = LGBMRegressor(objective="quantile", **size, n_jobs=1, verbose=-1)
    boosted = [booster.set_params(alpha=q).fit(train, task.y).predict(test) for q in QUANTILES]
    constant = [np.full(len(test), np.quantile(task.y, q)) for q in QUANTILES]
    ours = pinball(np.asarray(model.predict_quantiles(task.X_test, QUANTILES)).T)
    return {
        "pinball loss against LightGBM": ours / pinball(boosted),
        "pinball loss against a constant": ours / pinball(constant),
    }


def distill(model, task: Task) -> dict:
    """Score a LightGBM at its defaults that has learned the model's answers on the pool."""
    from lightgbm import LGBMClassifier, LGBMRegressor

    booster = (LGBMRegressor if task.is_regression else LGBMClassifier)(n_jobs=1, verbose=-1)
    pipe = make_pipeline(plain_encoder(), booster)
    clone = tp.distill(model, pipe, task.pool, random_state=task.seed)
    return scores(clone, task.X_test, task.y_test)


CHECKS = {
    each.__name__: each
    for each in (estimate_mean, auto_label, choose_threshold, predict_quantiles, distill)
}
# These calls raise a ValueError where the labels cannot back their promise.
MAY_REFUSE = {"estimate_mean", "auto_label", "choose_threshold"}


def check(name: str, model, task: Task) -> dict[str, float]:
    """Return the figures of one of `CHECKS`, with its name before each of theirs."""
    try:
        found = CHECKS[name](model, task)
        if found and name in MAY_REFUSE:
            found["refuses"] = False
    except ValueError as error:
        if name not in MAY_REFUSE:
            raise
        print(f"{name} refuses: {error}")
        found = {"refuses": True}
    return {f"{name}: {key}": float(value) for key, value in found.items()}
