import numpy as np
import pytest
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import log_loss

from tabular_pretrain import ContrastiveMixupClassifier, ContrastiveMixupTransformer
from tabular_pretrain.pretrain.nets.contrastive_mixup import ContrastiveMixupNet

pytestmark = pytest.mark.usefixtures("short_searches")

SMALL = {"hidden_layer_sizes": (64, 32), "batch_size": 128, "max_steps": 100, "random_state": 0}


def test_probabilities_of_noise_are_honest():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1600, 10)), rng.integers(2, size=1600)
    model = ContrastiveMixupClassifier(
        **SMALL | {"max_steps": 60}, cv=2, pretraining_steps=10, n_propagations=2
    )
    model.fit(X[:120], y[:120], X_unlabeled=X[120:400])
    assert log_loss(y[800:], model.predict_proba(X[800:])) < 0.72


def test_pseudo_labels_carry_a_few_labels_along_two_moons():
    X, y = make_moons(800, noise=0.05, random_state=0)

    def accuracy(weight):
        model = ContrastiveMixupClassifier(**SMALL, cv=None, pseudo_label_weight=weight)
        model.set_params(mask_probability=0, n_neighbors=10)
        return model.fit(X[:6], y[:6], X_unlabeled=X[6:]).score(X, y)

    assert accuracy(1) > accuracy(0) + 0.05


def test_one_label_a_class_still_gives_decided_probabilities():
    X, y = make_blobs(300, centers=8 * np.eye(3), random_state=0)
    first = np.unique(y, return_index=True)[1]
    model = ContrastiveMixupClassifier(
        **SMALL | {"max_steps": 50}, pretraining_steps=10, n_propagations=2
    )
    model.fit(X[first], y[first], X_unlabeled=X)
    assert log_loss(y, model.predict_proba(X)) < 0.3


def test_score_takes_the_missing_labels_that_fit_takes(X, hasty_mixup):
    y = X["job"].where(X.index % 2 == 0)
    model = ContrastiveMixupClassifier(**hasty_mixup).fit(X, y)
    assert model.score(X, y) == np.mean(model.predict(X[::2]) == X["job"][::2])


@pytest.mark.parametrize("cls", [ContrastiveMixupClassifier, ContrastiveMixupTransformer])
def test_a_fit_that_outlasts_max_time_says_why(cls, X, y, pool, hasty_mixup, now, monkeypatch):
    model = cls(**hasty_mixup | {"cv": None}, max_time=5)
    pseudo_label = ContrastiveMixupNet.pseudo_label
    model.fit(X, y, X_unlabeled=pool)

    def slowly(*args):
        now[0] += 10
        return pseudo_label(*args)

    monkeypatch.setattr(ContrastiveMixupNet, "pseudo_label", slowly)
    with pytest.warns(UserWarning, match="though max_time=5.*sample of the pool"):
        model.fit(X, y, X_unlabeled=pool)
