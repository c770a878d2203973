"""Classify handwritten digits from 100 labels, with and without the unlabelled rows."""

from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split

from tabular_pretrain import PretrainedClassifier

digits, labels = load_digits(return_X_y=True, as_frame=True)
rest, X_test, y_rest, y_test = train_test_split(digits, labels, test_size=500, random_state=0)
X, pool, y, _ = train_test_split(rest, y_rest, train_size=100, stratify=y_rest, random_state=0)

boosting = HistGradientBoostingClassifier(min_samples_leaf=4, max_features=0.3, random_state=0)
boosting.fit(X, y)
pretrained = PretrainedClassifier(random_state=0, verbose=1).fit(X, y, X_unlabeled=pool)

print(f"{len(X)} labelled rows, {len(pool)} unlabelled, {len(X_test)} to test on")
print(f"accuracy of gradient boosting:    {boosting.score(X_test, y_test):.3f}")
print(f"accuracy of PretrainedClassifier: {pretrained.score(X_test, y_test):.3f}")
