"""Diagnose tumours from 60 labels, with a gradient booster that learns from the predictor."""

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from tabular_pretrain import PretrainedClassifier, distill

table, diagnoses = load_breast_cancer(return_X_y=True, as_frame=True)
rest, X_test, y_rest, y_test = train_test_split(table, diagnoses, test_size=200, random_state=0)
X, pool, y, _ = train_test_split(rest, y_rest, train_size=60, stratify=y_rest, random_state=0)

booster = HistGradientBoostingClassifier(max_iter=50, max_leaf_nodes=8, min_samples_leaf=10)
model = PretrainedClassifier(random_state=0).fit(X, y, X_unlabeled=pool)

# `rest` holds the labelled rows and the pool, whose labels are missing.
taught = distill(model, booster, rest, y.reindex(rest.index), random_state=0)

candidates = {
    "booster, fitted on the labels": booster.fit(X, y),
    "booster, distilled": taught,
    "PretrainedClassifier": model,
}
losses = pd.Series(
    {name: log_loss(y_test, each.predict_proba(X_test)) for name, each in candidates.items()}
)
print(losses.round(3).to_string())

figure, axes = plt.subplots(figsize=(7, 2.2), layout="constrained")
losses[::-1].plot.barh(ax=axes, xlabel="log loss on 200 test rows (lower is better)")
figure.savefig("distill_to_boosting.png")
