"""Classify handwritten digits from 100 labels, with and without the unlabelled rows."""

from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tabular_pretrain import MCLTransformer

digits, labels = load_digits(return_X_y=True, as_frame=True)
rest, X_test, y_rest, y_test = train_test_split(digits, labels, test_size=500, random_state=0)
X, pool, y, _ = train_test_split(rest, y_rest, train_size=100, stratify=y_rest, random_state=0)

plain = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)

pretrained = make_pipeline(MCLTransformer(random_state=0, verbose=1), LogisticRegression())
pretrained.fit(X, y, mcltransformer__X_unlabeled=pool)

print(f"{len(X)} labelled rows, {len(pool)} unlabelled, {len(X_test)} to test on")
print(f"accuracy without pretraining: {plain.score(X_test, y_test):.3f}")
print(f"accuracy with pretraining:    {pretrained.score(X_test, y_test):.3f}")
