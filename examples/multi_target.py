"""Diagnose tumours from 20 labels, beside a second target that is known for many more."""

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import log_loss

from tabular_pretrain import MultiTargetPredictor, PretrainedClassifier, PretrainedRegressor

table = load_breast_cancer(as_frame=True).frame.sample(frac=1, random_state=0)
# Suppose that only the shapes and textures of the cells are at hand, and not their sizes.
columns = table.filter(regex="texture|smoothness|compactness|symmetry|fractal").columns
train, test = table[:350], table[350:]
X, X_test = train[columns], test[columns]
Y = pd.DataFrame({"benign": train["target"][:20], "radius": train["worst radius"]}, X.index)

classifier, regressor = PretrainedClassifier(random_state=0), PretrainedRegressor(random_state=0)
model = MultiTargetPredictor({"benign": classifier, "radius": regressor}).fit(X, Y)
print(model.predict(X_test).head())
print(model.estimators_["radius"].held_out_scores_)

probabilities = {
    "alone": classifier.fit(X, Y["benign"]).predict_proba(X_test),
    "beside the radius": model.predict_proba(X_test)["benign"],
}
losses = pd.Series({name: log_loss(test["target"], each) for name, each in probabilities.items()})
print(losses)

figure, axes = plt.subplots(figsize=(6, 2), layout="constrained")
axes.barh(losses.index, losses)
axes.set(xlabel=f"log loss of the diagnosis on {len(test)} new tumours")
figure.savefig("multi_target.png")
