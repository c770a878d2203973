"""Predict the course of diabetes from 150 labels, with intervals, explanations and ONNX."""

import matplotlib.pyplot as plt
import numpy as np
import onnxruntime
from sklearn.datasets import load_diabetes

from tabular_pretrain import PretrainedRegressor
from tabular_pretrain.inspection import ContributionDisplay

table, target = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
X, y, pool = table[:150], target[:150], table[150:340]
X_test, y_test = table[340:], target[340:].to_numpy()

model = PretrainedRegressor(random_state=0).fit(X, y, X_unlabeled=pool)
print(model.held_out_scores_.round(2))

predicted = model.predict(X_test)
low, high = model.predict_interval(X_test, coverage=0.9).T
is_covered = (low <= y_test) & (y_test <= high)
print(f"share of test rows inside their 90% interval: {is_covered.mean():.2f}")

model.to_onnx("diabetes.onnx", quantiles=[0.05, 0.95])  # the ends of that interval
session = onnxruntime.InferenceSession("diabetes.onnx")
served, ends = session.run(None, model.onnx_inputs(X_test))
print(f"largest difference between ONNX and predict: {abs(served.ravel() - predicted).max():.1e}")
print(f"the first patient's interval from ONNX: {ends[0]}, and from Python: {low[0]} to {high[0]}")

figure, (left, right) = plt.subplots(ncols=2, figsize=(10, 4), layout="constrained")
order, ranks = predicted.argsort(), np.arange(len(predicted))
left.fill_between(ranks, low[order], high[order], alpha=0.2, label="90% interval")
left.plot(ranks, predicted[order], label="prediction")
left.plot(ranks, y_test[order], ".", color="black", label="true value")
left.set(xlabel="test patients, by prediction", ylabel="progression after a year")
left.legend()
ContributionDisplay.from_estimator(model, X_test.iloc[[order[-1]]], ax=right)
right.set_xlabel("the highest prediction, column by column")
figure.savefig("intervals_to_onnx.png")
