"""TabICL as a teacher. The tests run its code on a tiny checkpoint with random weights."""

import sys

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.neighbors import KNeighborsClassifier

from tabular_pretrain import PretrainedClassifier, PretrainedRegressor, load
from tabular_pretrain.learn.teachers import tabicl as teacher_module
from tabular_pretrain.learn.transfer_set import make_transfer_set
from tabular_pretrain.support import deadline

tabicl = pytest.importorskip("tabicl")
pytestmark = pytest.mark.usefixtures("short_searches")
TINY = {"embed_dim": 8, "num_quantiles": 9, "col_num_inds": 2, "row_num_cls": 1}
TINY |= {
    f"{stage}_{size}": 1 for stage in ("col", "row", "icl") for size in ("num_blocks", "nhead")
}


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    from tabicl._model.tabicl import TabICL

    paths = {kind: tmp_path_factory.mktemp(kind) / "ckpt" for kind in ("classifier", "regressor")}
    for path, max_classes in zip(paths.values(), (10, 0), strict=True):
        config = TINY | {"max_classes": max_classes}
        with torch.random.fork_rng():
            torch.manual_seed(0)
            torch.save({"config": config, "state_dict": TabICL(**config).state_dict()}, path)
    return paths


@pytest.fixture(autouse=True)
def downloads(checkpoints, monkeypatch):
    """The checkpoints that were asked of the hub, which answers with the tiny ones."""
    asked = []

    def download(repo_id, filename, **options):
        asked.append(filename)
        return checkpoints[filename.split("-")[1]]

    for kind in checkpoints:
        monkeypatch.setattr(f"tabicl._sklearn.{kind}.hf_hub_download", download)
    return asked


@pytest.fixture
def nearest(monkeypatch):
    """TabICL's classifier repeats the nearest label in its context, as the trained one may."""

    def fit(self, X, y):
        self.nearest_, self.classes_ = KNeighborsClassifier(1).fit(X, y), np.unique(y)
        return self

    monkeypatch.setattr(tabicl.TabICLClassifier, "fit", fit)
    monkeypatch.setattr(
        tabicl.TabICLClassifier, "predict_proba", lambda self, X: self.nearest_.predict_proba(X)
    )


def test_it_joins_the_default_teachers_and_the_file_does_not_need_it(
    brief, X, y, pool, downloads, tmp_path, monkeypatch
):
    model = PretrainedClassifier(**brief | {"teachers": ["auto"], "cv": 2}).fit(X, y, pool)
    defaults = list(model.teacher_weights_.index)
    assert not downloads
    state = torch.get_rng_state()
    model.set_params(teachers=["auto", "tabicl"]).fit(X, y, pool).save(tmp_path / "model")
    assert list(model.teacher_weights_.index) == [*defaults, "tabicl"]
    assert downloads
    assert torch.equal(state, torch.get_rng_state())

    monkeypatch.setitem(sys.modules, "tabicl", None)
    loaded = load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(pool), model.predict_proba(pool))
    with pytest.raises(ImportError, match="pip install tabicl"):
        loaded.fit(X, y)


def test_a_local_checkpoint_needs_no_download(brief, X, checkpoints, downloads, tmp_path):
    own = tabicl.TabICLRegressor(model_path=checkpoints["regressor"], n_estimators=1)
    model = PretrainedRegressor(**brief | {"teachers": [own], "cv": 2})
    with pytest.warns(UserWarning, match="TabICLRegressor takes no sample_weight"):
        model.fit(X, X["age"] / 7, sample_weight=X.index + 1).save(tmp_path / "model")
    assert np.isfinite(model.predict(X)).all()
    assert load(tmp_path / "model").teachers == ["TabICLRegressor"]
    assert not hasattr(own, "model_")

    own.set_params(model_path=tmp_path / "mistyped")
    with pytest.raises(FileNotFoundError, match="mistyped', is not a file"):
        model.fit(X, X["age"] / 7)
    assert not downloads


def test_a_failed_download_names_the_remedy(brief, X, y, monkeypatch):
    def offline(**options):
        raise OSError("no network")

    monkeypatch.setattr("tabicl._sklearn.classifier.hf_hub_download", offline)
    with pytest.raises(ValueError, match=r"no network.*TabICLClassifier\(model_path="):
        PretrainedClassifier(**brief | {"teachers": ["linear", "tabicl"]}).fit(X, y)


def test_a_checkpoint_of_the_other_kind_is_refused(brief, X, y, checkpoints):
    for cls, own, other in [
        (PretrainedClassifier, tabicl.TabICLClassifier, "regressor"),
        (PretrainedRegressor, tabicl.TabICLRegressor, "classifier"),
    ]:
        with pytest.raises(ValueError, match=f"needs the checkpoint of a (?!{other})"):
            cls(**brief | {"teachers": [own(model_path=checkpoints[other])]}).fit(X, y)


def test_the_student_learns_what_it_says_about_dates(able, nearest, rng):
    days = pd.DataFrame({"day": pd.to_datetime(rng.integers(3000, size=600), unit="D")})
    is_late = days["day"] > "1974"
    model = PretrainedClassifier(**able | {"teachers": [tabicl.TabICLClassifier()]})
    assert model.fit(days[:150], is_late[:150], days[150:]).score(days, is_late) > 0.9


def test_it_cannot_look_up_the_label_of_a_row_or_of_one_invented_near_it(
    brief, nearest, ensembles, rng
):
    X, noise = rng.normal(size=(200, 20)), rng.integers(2, size=200)
    PretrainedClassifier(**brief | {"teachers": ["tabicl"]}).fit(X, noise)
    model, data = ensembles[0].teachers["tabicl"].model, ensembles[0].data
    assert (model(data.labeled).argmax(axis=1) == noise).all()  # these rows have no origins
    rows = make_transfer_set(data, 1000, needs_frames=False).rows
    assert (rows.values == data.labeled.values[rows.origins]).mean() > 0.75
    assert (model(rows).argmax(axis=1) == noise[rows.origins]).mean() < 0.6


@pytest.fixture
def members(nearest, now, monkeypatch):
    """The size of the ensemble in each call. Each member takes a millisecond for each row."""
    sizes, predict_proba = [], tabicl.TabICLClassifier.predict_proba

    def slowly(self, X):
        sizes.append(self.n_estimators)
        now[0] += self.n_estimators * (self.nearest_.n_samples_fit_ + len(X)) / 1000
        return predict_proba(self, X)

    monkeypatch.setattr(teacher_module, "monotonic", deadline.monotonic)
    monkeypatch.setattr(tabicl.TabICLClassifier, "predict_proba", slowly)
    return sizes


@pytest.mark.parametrize(("max_time", "is_whole"), [(60, False), (600, True)])
def test_its_ensemble_shrinks_to_keep_to_max_time(brief, rng, members, now, max_time, is_whole):
    X = rng.normal(size=(9000, 3))
    model = PretrainedClassifier(**brief | {"teachers": ["tabicl"]}, max_time=max_time)
    model.set_params(batch_size=2048).fit(X[:200], X[:200, 0] > 0, X[200:])
    assert now[0] < max_time
    assert (members[-1] == 8) == is_whole


def test_it_is_left_out_with_a_warning_if_one_member_is_too_slow(brief, X, y, pool, members, now):
    model = PretrainedClassifier(**brief | {"teachers": ["linear", "tabicl"]}, max_time=10)
    with pytest.warns(UserWarning, match="tabicl was left out, since max_time is too short"):
        model.fit(X, y, pool)
    assert list(model.teacher_weights_.index) == ["linear"]
    assert now[0] < 10
