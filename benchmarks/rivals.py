"""Other libraries' models, set up for a few hundred labels. They need the extra `bench`."""

import tempfile

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

from .scoring import (
    fitted_on_all_rows,
    plain_encoder,
    plain_features,
    scores_with_outage,
    with_tuned_linear_head,
)
from .tables import Task


def make_lightgbm(task: Task):
    """Its defaults overfit a few hundred rows, so the trees are small until there are thousands."""
    import lightgbm

    size = {"n_estimators": 150, "num_leaves": 8, "min_child_samples": 8}
    if len(task.y) > 1000:
        size = {"n_estimators": 300, "num_leaves": 24, "min_child_samples": 20}
    cls = lightgbm.LGBMRegressor if task.is_regression else lightgbm.LGBMClassifier
    sampling = {"colsample_bytree": 0.6, "subsample": 0.8, "subsample_freq": 1}
    return cls(**size, **sampling, learning_rate=0.04, random_state=task.seed, n_jobs=1, verbose=-1)


def lightgbm(task: Task, encoder=None) -> dict:
    encoder = fitted_on_all_rows(encoder or plain_encoder(), task)

    def read(rows):
        return np.asarray(encoder.transform(rows), float)

    return scores_with_outage(make_lightgbm(task).fit(read(task.X), task.y), task, read)


def skrub_lightgbm(task: Task) -> dict:
    from skrub import StringEncoder, TableVectorizer

    return lightgbm(task, TableVectorizer(high_cardinality=StringEncoder(random_state=0)))


def tfidf_linear(task: Task) -> dict:
    """Score a linear model on the plain features and the words of each many-valued column."""
    train, test = ([each / each.shape[1] ** 0.5] for each in plain_features(task))
    strings = pd.concat([task.X, task.pool]).select_dtypes(exclude="number")
    for name in strings.columns[strings.nunique() > 100]:
        known, *texts = (
            x[name].astype("string").fillna("") for x in (strings, task.X, task.X_test)
        )
        counter = TfidfVectorizer(min_df=3, max_features=3000, sublinear_tf=True).fit(known)
        for blocks, text in zip((train, test), texts, strict=True):
            blocks.append(counter.transform(text).toarray())
    train, test = np.hstack(train), np.hstack(test)
    span = np.linalg.qr((train - train.mean(axis=0)).T)[0]  # all that a penalised model can use
    return with_tuned_linear_head(task, train @ span, test @ span)


def catboost(task: Task) -> dict:
    import catboost

    categories = task.X.select_dtypes(exclude="number").columns.tolist()
    settings = {"cat_features": categories, "random_seed": task.seed, "thread_count": 1}
    if task.X.shape[1] > 500:  # or it takes an hour
        settings |= {"border_count": 32, "rsm": 0.1}

    def filled(frame):
        as_text = frame.astype(dict.fromkeys(categories, object))
        return as_text.fillna(dict.fromkeys(categories, "missing"))

    cls = catboost.CatBoostRegressor if task.is_regression else catboost.CatBoostClassifier
    model = cls(**settings, verbose=0, allow_writing_files=False).fit(filled(task.X), task.y)
    return scores_with_outage(model, task, filled)


class AsEstimator:
    def __init__(self, predictor):
        self.predictor = predictor
        self.classes_ = np.array(predictor.class_labels)

    def predict(self, X):
        return self.predictor.predict(X).to_numpy()

    def predict_proba(self, X):
        return self.predictor.predict_proba(X)[self.classes_].to_numpy()


def autogluon(task: Task, more_models=(), **fit_arguments) -> dict:
    """The weighted ensemble of seven models, each a bag of five, with no time limit."""
    from autogluon.tabular import TabularPredictor

    models = {key: {} for key in ["XGB", "RF", "XT", "NN_TORCH", "LR", *more_models]}
    models["GBM"] = [{}, {"extra_trees": True, "ag_args": {"name_suffix": "XT"}}]
    kind = "binary" if task.y.max() == 1 else "multiclass"
    with tempfile.TemporaryDirectory() as folder:
        predictor = TabularPredictor(
            label="target__",
            problem_type="regression" if task.is_regression else kind,
            eval_metric="mae" if task.is_regression else "log_loss",
            learner_kwargs={"label_count_threshold": 2},
            path=folder,
            verbosity=0,
        )
        predictor.fit(
            task.X.assign(target__=task.y),
            hyperparameters=models,
            num_bag_folds=5,
            num_cpus=1,
            ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
            **fit_arguments,
        )
        return scores_with_outage(AsEstimator(predictor), task)
