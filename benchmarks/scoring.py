"""Plain features, linear heads and scores."""

import warnings

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from .tables import Task


def plain_encoder(scaler=None) -> ColumnTransformer:
    """What a careful user would write without this library."""
    scaler = scaler or make_pipeline(
        StandardScaler(), FunctionTransformer(np.clip, kw_args={"a_min": -5, "a_max": 5})
    )
    fill = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    one_hot = OneHotEncoder(
        min_frequency=10, max_categories=40, handle_unknown="infrequent_if_exist"
    )
    return ColumnTransformer(
        [
            ("numbers", make_pipeline(fill, scaler), make_column_selector(dtype_include="number")),
            ("categories", one_hot, make_column_selector(dtype_exclude="number")),
        ],
        sparse_threshold=0,
    )


def fitted_on_all_rows(encoder, task: Task):
    return encoder.fit(pd.concat([task.X, task.pool]))


def plain_features(task: Task, scaler=None) -> tuple[np.ndarray, np.ndarray]:
    encoder = fitted_on_all_rows(plain_encoder(scaler), task)
    return encoder.transform(task.X), encoder.transform(task.X_test)


def learned_features(task: Task, transformer, use_pool: bool = True):
    transformer.set_params(random_state=task.seed)
    pool = task.pool if use_pool else None
    return transformer.fit_transform(task.X, task.y, X_unlabeled=pool), transformer.transform(
        task.X_test
    )


def log_loss(model, X, y) -> float:
    """A class that the model never saw, or rules out, is given a chance of 1 in 10,000."""
    chances = (model.predict_proba(X) * (y[:, None] == model.classes_)).sum(axis=1)
    return float(-np.log(np.maximum(chances, 1e-4)).mean())


def scores(model, X, y) -> dict[str, float]:
    """Error rate and log loss for classes; MAE and RMSE for a quantity."""
    predicted = np.ravel(model.predict(X))  # CatBoost gives a column for more than two classes
    if y.dtype.kind == "f":
        residuals = predicted - y
        return {"error": np.abs(residuals).mean(), "loss": np.sqrt(np.square(residuals).mean())}
    return {"error": np.mean(predicted != y), "loss": log_loss(model, X, y)}


def scores_with_outage(model, task: Task, read=lambda rows: rows) -> dict[str, float]:
    """Return the scores on the test rows, and the error once some of their cells are emptied."""
    found = scores(model, read(task.X_test), task.y_test)
    if task.X_outage is not None:
        found["outage error"] = scores(model, read(task.X_outage), task.y_test)["error"]
    return found


def predictor_scores(cls, task: Task, **parameters) -> dict:
    model = cls(random_state=task.seed, **parameters).fit(task.X, task.y, X_unlabeled=task.pool)
    return scores(model, task.X_test, task.y_test)


def with_head(head, task: Task, features: np.ndarray, test_features: np.ndarray) -> dict:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return scores(head.fit(features, task.y), test_features, task.y_test)


def with_tuned_linear_head(task: Task, features: np.ndarray, test_features: np.ndarray) -> dict:
    """Ridge or logistic regression, with the penalty that cross-validation prefers."""
    if task.is_regression:
        head = RidgeCV(np.logspace(-3, 3, 13))
    else:
        head = GridSearchCV(
            LogisticRegression(max_iter=300),
            {"C": [0.3, 1, 3, 10, 30, 100, 300]},
            scoring=lambda *args: -log_loss(*args),
            cv=KFold(3, shuffle=True, random_state=0),
        )
    center, size = features.mean(axis=0), np.sqrt(features.var(axis=0).sum())
    return with_head(head, task, (features - center) / size, (test_features - center) / size)
