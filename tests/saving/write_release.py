"""Write models with every kind of part: python -m tests.saving.write_release FOLDER

It uses public names only. `write_answers.py` then records what the models answer.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import tabular_pretrain as tp
from tests.saving.own_types import Residual
from tests.saving.write_files import orders

FEW = ["items", "price", "shop"]  # Few columns keep a file small.
WITH_TEXT = [*FEW, "note"]
SHORT = {"max_steps": 30, "batch_size": 32, "random_state": 0, "precision": "float32"}
SMALL = SHORT | {"hidden_layer_sizes": (6, 4)}
CONTRASTIVE = SMALL | {"projection_size": 4}
TAUGHT = SHORT | {"max_steps": 300, "teachers": ["linear"], "cv": 2}


def sizes(X):
    """Three classes that overlap, so that prediction sets differ from row to row."""
    noisy = X["items"] + np.random.default_rng(0).normal(0, 8, len(X))
    return np.array(["small", "medium", "large"])[np.digitize(noisy, [20, 42])]


def costs(X):
    """A skewed quantity, which a missing price and a word in the note both raise."""
    noise = np.random.default_rng(0).normal(0, 0.2, len(X))
    return np.exp(X["items"] / 15 + 2 * X["price"].isna() + X["note"].str.count("red") / 3 + noise)


def transformers(X, pool):
    classes, rare = sizes(X), X["items"] > 54
    is_red = X["note"].str.count("red") > 1
    noisy = np.random.default_rng(0).random(len(X)) < X["items"] / 200 + 0.3
    for_trees = CONTRASTIVE | {"fine_tune": True, "passthrough": True}
    for name, model, columns, y in [
        (
            "fine_tuned_classes",
            tp.DAETransformer(**SMALL, fine_tune=True),
            WITH_TEXT,
            is_red ^ rare,
        ),
        (
            "fine_tuned_classes_for_trees",
            tp.MCLTransformer(**for_trees),
            FEW,
            np.where(rare, "huge", classes),
        ),
        ("fine_tuned_quantity", tp.VIMETransformer(**SMALL, fine_tune=True), FEW, costs(X)),
        ("fine_tuned_quantity_for_trees", tp.AMCLTransformer(**for_trees), FEW, X["items"] / 2 - 9),
        ("emphasized", tp.MCLTransformer(**CONTRASTIVE), FEW, noisy),
        ("mixup_transformer", tp.ContrastiveMixupTransformer(**CONTRASTIVE, cv=2), FEW, classes),
    ]:
        yield name, model.set_output(transform="pandas").fit(X[columns], y, pool[columns])


def mixup_predictors(X, pool):
    few, classes, pool = X[FEW], sizes(X), pool[FEW]
    for name, cv, passthrough in [
        ("mixup_with_folds", 2, "auto"),
        ("mixup_without_folds", None, False),
    ]:
        model = tp.ContrastiveMixupClassifier(**CONTRASTIVE, cv=cv, passthrough=passthrough)
        yield name, model.set_params(max_steps=60, learning_rate=0.02).fit(few, classes, pool)
    mixup = tp.ContrastiveMixupTransformer(**CONTRASTIVE, cv=2)
    yield "on_mixup", tp.PretrainedClassifier(**TAUGHT, transformer=mixup).fit(few, classes, pool)


def classifiers(X, pool):
    few, classes, mcl = X[FEW], sizes(X), tp.MCLTransformer(**CONTRASTIVE)

    def classifier(**parameters):
        return tp.PretrainedClassifier(**TAUGHT | {"transformer": mcl} | parameters)

    # Trees give the student cuts, and labels from one corner of the pool give it a discriminator.
    plain = pool.drop(columns="note")
    plain.loc[::15, "weight"] = "not weighed"
    local = plain[(plain["items"] < 30) & (plain["shop"] != "Lyon")][:150]
    noisy = local["items"] + np.random.default_rng(0).normal(0, 3, len(local))
    y = (noisy > 18) ^ (local["shop"] == "Bonn")
    biased = classifier(teachers=["boosting"], class_weight="balanced")
    yield "biased_labels", biased.fit(local, y, plain)

    texts, wordy = X[["items", "note"]], classifier(teachers=["gaussian_process"])
    y, numbers = 10 * (X["note"].str.count("red") + X["items"] / 30 > 2), np.arange(len(X))
    validation = {"X_val": texts[70:], "y_val": y[70:], "sample_weight_val": 1 + numbers[70:] % 2}
    yield (
        "validation_rows_with_text",
        wordy.fit(texts[:70], y[:70], pool[list(texts)], **validation),
    )

    pool = pool[FEW]
    frozen = FrozenEstimator(tp.DAETransformer(**SMALL).fit(pool))
    yield (
        "frozen_transformer",
        classifier(transformer=frozen, teachers="auto").fit(few, classes, pool),
    )

    preprocessor = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["items", "price"]),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["shop"]),
    )
    own = tp.MCLTransformer(**CONTRASTIVE, preprocessor=preprocessor, encoder=Residual)
    filled = {"shop": "Bonn"}
    yield (
        "own_parts",
        classifier(transformer=own).fit(few.fillna(filled), classes, pool.fillna(filled)),
    )

    weighted = classifier(class_weight={"small": 3, "medium": 1, "large": 0.5})
    yield (
        "weights_and_groups",
        weighted.fit(few, classes, pool, sample_weight=numbers % 4, groups=numbers // 3),
    )


def regressors(X, pool):
    taught = TAUGHT | {"transformer": tp.MCLTransformer(**CONTRASTIVE)}
    model = tp.PretrainedRegressor(**taught | {"teachers": ["linear", "gaussian_process"]})
    yield "log_scale_with_text", model.fit(X[WITH_TEXT], costs(X), pool[WITH_TEXT])

    model = tp.PretrainedRegressor(**taught, text_encoder=TfidfVectorizer())
    y = X["note"].str.count("red") - X["items"] / 20
    yield "text_encoder", model.fit(X[["items", "note"]], y, pool[["items", "note"]])

    mostly_zeros = costs(X) * (np.random.default_rng(1).random(len(X)) < X["items"] / 100)
    yield "mostly_zeros_without_a_pool", tp.PretrainedRegressor(**taught).fit(X[FEW], mostly_zeros)


def main(folder):
    folder.mkdir()
    rows = orders(24, seed=2)
    rows.loc[0, "weight"] = "not weighed"
    rows.to_csv(folder / "rows.csv", index=False)
    X, pool = orders(120, seed=0), orders(600, seed=1)
    with warnings.catch_warnings(action="ignore", category=tp.LabelsUnlikePoolWarning):
        for fitted in (transformers, mixup_predictors, classifiers, regressors):
            for name, model in fitted(X, pool):
                model.save(folder / f"{name}.model")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
