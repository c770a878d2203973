"""Classify handwritten digits from 150 labels in AutoGluon, with MCL beside its own models."""

import tempfile

from autogluon.tabular import TabularPredictor
from sklearn.datasets import load_digits

from tabular_pretrain_autogluon import MCLModel

digits = load_digits(as_frame=True).frame.sample(frac=1, random_state=0)
labeled, test, pool = digits[:150], digits[150:650], digits[650:].drop(columns="target")

with tempfile.TemporaryDirectory() as folder:
    predictor = TabularPredictor(label="target", eval_metric="log_loss", path=folder, verbosity=1)
    predictor.fit(labeled, unlabeled_data=pool, hyperparameters={"GBM": {}, "RF": {}, MCLModel: {}})
    leaderboard = predictor.leaderboard(test, extra_metrics=["accuracy"])
print(leaderboard[["model", "score_test", "accuracy", "fit_time"]].to_string(index=False))
