"""Write a folder for `test_released_files.py`: python tests/saving/write_files.py FOLDER

It uses public names only.
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import KFold
from torch import nn

import tabular_pretrain as tp


def orders(n_rows, seed):
    """A column of each kind."""
    rng = np.random.default_rng(seed)
    day = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(900, size=n_rows), "D")
    return pd.DataFrame(
        {
            "items": rng.integers(1, 60, n_rows),
            "price": np.where(
                rng.random(n_rows) < 0.1, np.nan, rng.lognormal(3, 1, n_rows).round(2)
            ),
            "weight": [f"{each:.1f} kg".replace(".", ",") for each in rng.uniform(1, 90, n_rows)],
            "budget": [f"{each}k" for each in rng.integers(10, 400, n_rows)],
            "day": day.strftime("%d/%m/%Y"),
            "wait": [f"{each // 60}:{each % 60:02}" for each in rng.integers(3000, size=n_rows)],
            "shop": rng.choice(np.array(["Bonn", "Lyon", "Málaga", None]), n_rows),
            "product": [f"p{each}" for each in (rng.random(n_rows) ** 4 * 400).astype(int)],
            "order": [f"o{seed}-{each}" for each in range(n_rows)],
            "year": 2021,
            "note": map(" ".join, rng.choice(["left", "at", "the", "red", "door"], (n_rows, 6))),
        }
    )


def estimators(pool):
    short = {"max_steps": 30, "batch_size": 32, "random_state": 0, "precision": "float32"}
    small = short | {"hidden_layer_sizes": (6, 4)}
    mixup = small | {"projection_size": 4, "cv": 2, "passthrough": False}
    taught = short | {"teachers": ["linear"], "cv": KFold(2)}
    mcl = tp.MCLTransformer(**small, projection_size=4)
    own = {"encoder": lambda width: nn.Sequential(nn.Linear(width, 4), nn.BatchNorm1d(4))}
    return {
        "MCLTransformer": tp.MCLTransformer(**small, **own).set_output(transform="pandas"),
        "AMCLTransformer": tp.AMCLTransformer(**small, projection_size=4, passthrough=True),
        "DAETransformer": tp.DAETransformer(**small, passthrough=False),
        "VIMETransformer": tp.VIMETransformer(**small, passthrough=False),
        "ContrastiveMixupTransformer": tp.ContrastiveMixupTransformer(
            **mixup | {"passthrough": "auto"}
        ),
        "ContrastiveMixupClassifier": tp.ContrastiveMixupClassifier(**mixup),
        "PretrainedClassifier": tp.PretrainedClassifier(
            **taught, transformer=FrozenEstimator(mcl.fit(pool)), class_weight="balanced"
        ),
        "PretrainedRegressor": tp.PretrainedRegressor(
            **taught | {"teachers": ["gaussian_process"]}, transformer=mcl
        ),
    }


def output(estimator, rows):
    names = ("transform", "predict_proba", "predict")
    return next(getattr(estimator, name) for name in names if hasattr(estimator, name))(rows)


def behavior(estimator, rows):
    """What a user can see of a fitted estimator beside its output, as plain values."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        output(estimator, rows.assign(items=rows["items"] * 1000, price=np.nan, shop="Oslo"))
    transformer = getattr(estimator, "transformer_", estimator)
    facts = {
        "warnings": [str(each.message) for each in caught],
        "report": estimator.column_report_.to_csv(lineterminator="\n"),
        "output_type": type(output(estimator, rows)).__name__,
        "features": " ".join(transformer.get_feature_names_out()),
        "last_loss": transformer.net_.history[-1, "train_loss"],
    }
    for name in (
        *("classes_", "feature_names_in_", "n_features_in_", "n_pretraining_rows_", "n_steps_"),
        *("n_unlabeled_rows_", "predictor_share_", "teacher_weights_", "unused_columns_"),
    ):
        if hasattr(estimator, name):
            facts[name] = np.asarray(getattr(estimator, name)).tolist()
    return facts


def fitted():
    X, pool = orders(60, seed=0), orders(600, seed=1)
    classes, quantities = np.where(X["items"] > 20, "a", "b"), np.exp(X["items"] / 9)
    models = {
        name: estimator.fit(X, quantities if "Regressor" in name else classes, X_unlabeled=pool)
        for name, estimator in estimators(pool).items()
    }
    taught = tp.DAETransformer(**models["DAETransformer"].get_params() | {"fine_tune": True})
    models["fine_tuned"] = taught.fit(X, classes, X_unlabeled=pool)
    for name in ("DAETransformer", "ContrastiveMixupClassifier"):
        hinted = clone(models[name]).set_params(training_only_features=["is_large"])
        models[f"training_only_{name}"] = hinted.fit(X, classes, pool.eval("is_large = items > 30"))
    # Trees give the student cuts, and labels from one shop leave a gap.
    local = pool[pool["shop"] == "Bonn"]
    with warnings.catch_warnings(action="ignore"):
        biased = clone(models["PretrainedClassifier"]).set_params(teachers=["boosting"])
        models["PretrainedClassifier"] = biased.fit(local, local["items"] > 20, X_unlabeled=pool)
    return models


def several_targets():
    X = orders(200, seed=0)
    Y = pd.DataFrame({"scarce": X["items"][:60] // 5, "common": np.log(X["items"])})
    regressor = estimators(X)["PretrainedRegressor"].set_params(teachers=["linear"])
    return tp.MultiTargetPredictor(regressor).fit(X, Y)


def mostly_zeros():
    """A regressor with a common value, and enough other labels to learn their spread and skew."""
    X = orders(200, seed=0)
    y = (X["items"] > 25) * np.exp(X["items"] / 15) * X["price"].fillna(20)
    return estimators(X)["PretrainedRegressor"].set_params(teachers=["linear"]).fit(X, y)


def main(folder):
    folder.mkdir()
    orders(24, seed=2).to_csv(folder / "rows.csv", index=False)
    rows, outputs, behaviors = pd.read_csv(folder / "rows.csv"), {}, {}
    others = {"several_targets": several_targets(), "mostly_zeros": mostly_zeros()}
    for name, estimator in (fitted() | others).items():
        estimator.save(folder / f"{name}.model")
        outputs[name] = output(estimator, rows)
        if name == type(estimator).__name__:
            behaviors[name] = behavior(estimator, rows)
    np.savez_compressed(folder / "outputs.npz", **outputs)
    (folder / "behaviors.json").write_text(json.dumps(behaviors, indent=1), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
