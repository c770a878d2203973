"""Read digits from 50 careful labels, and from hasty ones that new images will not have."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from tabular_pretrain import PretrainedClassifier

digits, labels = load_digits(return_X_y=True, as_frame=True)
rest, X_test, y_rest, y_test = train_test_split(digits, labels, test_size=500, random_state=0)
X, pool, y, hidden = train_test_split(rest, y_rest, train_size=50, stratify=y_rest, random_state=0)

# The hasty labels are simulated: three in ten are a random digit.
rng = np.random.default_rng(0)
hasty = hidden.mask(rng.random(len(pool)) < 0.3, rng.integers(10, size=len(pool)))
pool = pool.assign(hasty_label=hasty.astype("category"))

losses = pd.Series(dtype=float)
for name, columns in {"without": None, "with": ["hasty_label"]}.items():
    model = PretrainedClassifier(training_only_features=columns, random_state=0)
    model.fit(X, y, X_unlabeled=pool)
    losses[name] = log_loss(y_test, model.predict_proba(X_test))  # X_test has no hasty labels
    accuracy = model.score(X_test, y_test)
    print(f"{name} the hasty labels: accuracy {accuracy:.3f}, log loss {losses[name]:.3f}")
print(f"The held-out rows put the ratio of the losses at {model.training_only_gain_:.2f}.")

figure, axes = plt.subplots(figsize=(6, 2), layout="constrained")
axes.barh(losses.index + " the hasty labels", losses)
axes.set(xlabel="log loss on 500 new images")
figure.savefig("training_only.png")
