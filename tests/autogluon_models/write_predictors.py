"""Write predictors for `test_released_predictors.py`.

Run it as: python -m tests.autogluon_models.write_predictors FOLDER

It uses public names only, and nothing that would start Ray.
"""

import contextlib
import os
import shutil
import sys
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
from autogluon.features.generators import AutoMLPipelineFeatureGenerator
from autogluon.tabular import TabularPredictor

from tabular_pretrain import MCLTransformer
from tabular_pretrain_autogluon import ContrastiveMixupModel, MCLFeatureGenerator, MCLModel
from tests.saving.write_answers import as_arrays, hard_rows
from tests.saving.write_files import orders
from tests.saving.write_release import CONTRASTIVE, FEW, WITH_TEXT, costs, sizes

ROWS = Path(__file__).parents[1] / "saving" / "format2_release"


def settings(X):
    """Each predictor's columns, labels and arguments of `fit`."""
    tiny = CONTRASTIVE | {"teachers": ["linear"], "cv": 2, "fine_tuning__max_steps": 150}
    yield (
        "models",
        FEW,
        sizes(X),
        {"hyperparameters": {MCLModel: tiny, ContrastiveMixupModel: tiny}},
    )
    yield "text", WITH_TEXT, costs(X), {"hyperparameters": {MCLModel: tiny}}
    for name, fine_tune in [("generator", False), ("fine_tuned_generator", True)]:
        mcl = MCLTransformer(**CONTRASTIVE, passthrough=True)
        generator = MCLFeatureGenerator(transformer=mcl, fine_tune=fine_tune)
        pipeline = AutoMLPipelineFeatureGenerator(custom_feature_generators=[generator])
        # The pickles of another library's model would tie the folder to that library's version.
        yield (
            name,
            FEW,
            sizes(X),
            {"hyperparameters": {MCLModel: tiny}, "feature_generator": pipeline},
        )


def answers(predictor):
    """The generator's columns and each model's predictions, for rows that draw warnings."""
    rows = hard_rows(ROWS)
    predict = predictor.predict_proba if predictor.can_predict_proba else predictor.predict
    with warnings.catch_warnings(action="ignore"):
        learned = predictor.transform_features(rows).filter(regex="^mcl_")
        found = as_arrays("features", learned) if learned.size else {}
        for model in predictor.model_names():
            found |= as_arrays(model, predict(rows, model=model))
    return found


@contextlib.contextmanager
def in_a_temporary_folder():
    """AutoGluon would record the folder's absolute path, so the predictor's is kept relative."""
    absolute = os.path.abspath

    def unless_the_predictors(path):
        return path if str(path).startswith("predictor") else absolute(path)

    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        mock.patch("os.path.abspath", unless_the_predictors),
    ):
        yield


def main(folder):
    folder.mkdir()
    X, pool = orders(120, seed=0), orders(600, seed=1)
    for name, columns, y, arguments in settings(X):
        with in_a_temporary_folder():
            predictor = TabularPredictor("target", path="predictor", verbosity=0).fit(
                X[columns].assign(target=y),
                unlabeled_data=pool[columns],
                num_cpus=1,
                num_gpus=0,
                raise_on_model_failure=True,
                **arguments,
            )
            # The kept rows are pickled tables, which only some versions of pandas can read.
            predictor.save_space()
            np.savez_compressed(folder / f"{name}.npz", **answers(predictor))
            shutil.make_archive(folder / name, "zip", "predictor")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
