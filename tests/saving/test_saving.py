import io
import json
import os
import pickle
import zipfile

import cloudpickle
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import KFold
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from torch import nn

from tabular_pretrain import MCLTransformer, PretrainedClassifier, PretrainedRegressor, load
from tabular_pretrain import io as saving
from tabular_pretrain.io import archive

pytestmark = pytest.mark.usefixtures("short_searches")


class Doubled(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.LazyLinear(4)
        self.memory, self.dtype = nn.GRU(4, 4), torch.float32

    def forward(self, units):
        return 2 * self.memory(self.layer(units).to(self.dtype)[None])[0][0]


class Clipped(PretrainedRegressor):
    def __init__(self, margin, max_steps=5):
        super().__init__(max_steps=max_steps, teachers=["linear"], cv=2, random_state=0)
        self.margin = margin
        self.transformer = MCLTransformer(max_steps=5, encoder=lambda width: nn.Linear(width, 4))

    def fit(self, X, y):
        self.limits_ = np.quantile(y, [self.margin, 1 - self.margin])
        return super().fit(X, y)

    def predict(self, X):
        return super().predict(X).clip(*self.limits_)


class Negated(MCLTransformer):
    def transform(self, X):
        return -super().transform(X)


def ages(frame):
    return frame[["age"]] / 50


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


@pytest.fixture
def mcl(quick, X):
    return MCLTransformer(**quick).fit(X)


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as file:
        members = {each: file.read(each) for each in file.namelist()}
    members[name] = change(members[name].decode())
    with zipfile.ZipFile(path, "w") as file:
        for each, content in members.items():
            file.writestr(each, content)


def test_a_round_trip_changes_no_bit_and_can_be_fitted_again(subject, X, y, pool, path):
    estimator = subject.make().fit(X, y, X_unlabeled=pool)
    expected = subject.output(estimator, pool)
    estimator.save(path)
    state = torch.get_rng_state()
    loaded = load(path)
    assert torch.equal(state, torch.get_rng_state())
    assert repr(loaded) == repr(estimator)
    pd.testing.assert_frame_equal(loaded.column_report_, estimator.column_report_)
    loaded.save(path)
    refitted = clone(loaded).fit(X, y, X_unlabeled=pool)
    # The manual tells users of MLflow to save with cloudpickle.
    copies = [pickle.loads(each.dumps(estimator)) for each in (pickle, cloudpickle)]
    for each in (loaded, load(path), *copies, pickle.loads(pickle.dumps(loaded)), refitted):
        np.testing.assert_array_equal(subject.output(each, pool), expected)
    assert not hasattr(loaded, "pseudo_labels_")


def test_a_loaded_encoder_can_be_trained_further_and_fine_tuned(mcl, X, y, path):
    mcl.save(path)
    loaded = load(path)
    model = PretrainedClassifier(transformer=FrozenEstimator(loaded), cv=KFold(2), max_steps=100)
    model.set_params(teachers=["linear"], random_state=np.random.RandomState(0)).fit(X, y).save(
        path
    )
    assert load(path).score(X, y) > 0.9
    assert repr(load(path).cv) == repr(KFold(2))
    net = loaded.net_.partial_fit(loaded.preprocessor_.transform(X))
    assert net.history[:, "n_steps"] == [5, 10]
    assert not np.allclose(loaded.transform(X), mcl.transform(X))


@pytest.mark.parametrize(
    "classes",
    [
        ["no", "yes"],
        [False, True],
        pd.to_datetime(["2020-01-01", "2021-01-01"]),
        pd.interval_range(0, 2),
    ],
)
def test_classes_come_back_as_they_were(subject_named, X, y, classes, path):
    labels = pd.Series(classes).iloc[y]
    model = subject_named("PretrainedClassifier").make(class_weight={labels.iloc[0]: 2})
    model.fit(X, labels).save(path)
    np.testing.assert_array_equal(load(path).predict(X), model.predict(X), strict=True)
    assert load(path).class_weight == model.class_weight


@pytest.mark.filterwarnings("ignore::tabular_pretrain.LabelsUnlikePoolWarning")
def test_the_file_holds_no_rows_and_does_not_grow_with_the_pool(subject_named, X, y, pool, path):
    def saved(n_copies):
        rows = pd.concat([pool] * n_copies, ignore_index=True)
        rows["note"] = [f"secret {n}" if n % 2 else "none" for n in rows.index]
        mixup = subject_named("ContrastiveMixupClassifier").make(max_graph_rows=200)
        mixup.fit(X.assign(note="none"), y, X_unlabeled=rows).save(path)
        with zipfile.ZipFile(path) as file:
            return b"".join(map(file.read, file.namelist()))

    small, large = saved(4), saved(20)
    assert b"secret" not in small
    assert sum(income.tobytes() in small for income in pool["income"].dropna().to_numpy()) < 2
    assert len(large) < 1.02 * len(small)


@pytest.mark.parametrize(
    "parameters",
    [
        {"encoder": lambda width: nn.Sequential(nn.Linear(width, 4), nn.BatchNorm1d(4))},
        {"encoder": nn.Sequential(nn.LazyLinear(4), nn.Dropout())},
        {
            "preprocessor": make_column_transformer(
                (OneHotEncoder(), ["job"]), (StandardScaler(), ["age"])
            )
        },
    ],
)
def test_parts_from_torch_and_scikit_learn_need_no_trust(parameters, quick, X, path):
    mcl = MCLTransformer(**quick, **parameters).fit(X)
    mcl.save(path)
    np.testing.assert_array_equal(load(path).transform(X), mcl.transform(X))


@pytest.mark.parametrize(
    ("parameters", "own"),
    [({"encoder": Doubled()}, Doubled), ({"preprocessor": FunctionTransformer(ages)}, ages)],
)
def test_the_users_types_load_only_when_named(parameters, own, quick, X, path):
    mcl = MCLTransformer(**quick, **parameters, precision="float32").fit(X)
    mcl.save(path)
    np.testing.assert_array_equal(load(path, trusted=[own]).transform(X), mcl.transform(X))
    with pytest.raises(ValueError, match=rf"{own.__name__}'\].*trusted="):
        load(path)
    rewrite(
        path, "tabular_pretrain.json", lambda text: json.dumps(json.loads(text) | {"trust": []})
    )
    with pytest.raises(ValueError, match=rf"{own.__name__}'\].*trusted="):
        load(path)


def test_a_subclass_keeps_its_own_parameters_and_attributes(X, path):
    model = Clipped(margin=0.49).fit(X, X["age"])
    model.save(path)
    with pytest.raises(ValueError, match=r"Clipped'\].*trusted="):
        load(path)
    loaded = load(path, trusted=[Clipped])
    assert (type(loaded), loaded.get_params()) == (Clipped, {"margin": 0.49, "max_steps": 5})
    np.testing.assert_array_equal(loaded.limits_, model.limits_)
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


def test_a_subclass_can_be_saved_inside_a_predictor(quick, X, y, path):
    model = PretrainedClassifier(transformer=Negated(**quick), teachers=["linear"], max_steps=5)
    model.fit(X, y).save(path)
    loaded = load(path, trusted=[Negated])
    np.testing.assert_array_equal(loaded.transformer_.transform(X), model.transformer_.transform(X))


@pytest.mark.parametrize("reused", [clone, FrozenEstimator])
def test_our_front_end_needs_no_trust_as_a_preprocessor(reused, mcl, quick, X, path):
    again = MCLTransformer(**quick, preprocessor=reused(mcl.preprocessor_)).fit(X)
    again.save(path)
    np.testing.assert_array_equal(clone(load(path)).fit(X).transform(X), again.transform(X))


def test_what_cannot_be_saved_is_refused(quick, X, path):
    with pytest.raises(NotFittedError):
        MCLTransformer().save(path)
    mcl = MCLTransformer(**quick, preprocessor=FunctionTransformer(lambda frame: ages(frame)))
    with pytest.raises(ValueError, match="has no name to be found by"):
        mcl.fit(X).save(path)
    assert not list(path.parent.iterdir())


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file_whole(mcl, path, failure, monkeypatch):
    def fail(descriptor):
        raise failure

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        mcl.save(path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


def test_errors_say_what_is_wrong_with_the_file(mcl, path, monkeypatch):
    mcl.save(path)
    whole, other_zip = path.read_bytes(), io.BytesIO()
    np.savez(other_zip, weights=np.ones(3))
    for content, message in [
        (whole[:-30], "truncated"),
        (b"", "truncated"),
        (pickle.dumps(mcl), "not a file that tabular_pretrain saved"),
        (other_zip.getvalue(), "not a file that tabular_pretrain saved"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            load(path)
    path.write_bytes(whole)
    rewrite(path, "tabular_pretrain.json", lambda _: '{"format": 99, "release": "9.0"}')
    with pytest.raises(ValueError, match=r"newer tabular_pretrain, 9\.0"):
        load(path)
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(ValueError, match=r"unpacks to .* the limit is 1,000"):
        load(path)


def test_random_damage_gives_a_clear_error_or_the_right_model(mcl, X):
    file, expected = io.BytesIO(), mcl.transform(X)
    saving.write(mcl, file)
    whole = file.getvalue()
    # The directory at the end has no checksum, so it gets half of the blows.
    places = st.integers(0, len(whole) - 1) | st.integers(len(whole) - 2000, len(whole) - 1)

    @settings(max_examples=200)
    @given(places, st.integers(0, 3), st.binary(max_size=3))
    def check(start, n_lost, garbage):
        damaged = io.BytesIO(whole[:start] + garbage + whole[start + n_lost :])
        try:
            outcome = saving.read(damaged, [], "it")
        except ValueError as error:
            outcome = str(error)
        if isinstance(outcome, str):
            assert any(words in outcome for words in ("damaged", "not a file that"))
        else:
            np.testing.assert_array_equal(outcome.transform(X), expected)

    check()
