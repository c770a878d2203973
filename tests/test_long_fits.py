"""Checkpoints, failed training, and a cache that processes share."""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pytest
import torch
from sklearn.frozen import FrozenEstimator
from torch import nn

from tabular_pretrain import MCLTransformer, UnlabeledRows, load
from tabular_pretrain.learn.ensemble import Ensemble
from tabular_pretrain.pretrain import encoding
from tabular_pretrain.pretrain.cache import computed_once
from tabular_pretrain.pretrain.nets import loop
from tabular_pretrain.pretrain.nets.encoder_net import EncoderNet

pytestmark = pytest.mark.usefixtures("short_searches")


@pytest.fixture
def steps(monkeypatch):
    """Counts steps in epochs of three, and interrupts training once `limit` have been taken."""
    state, train_step = {"taken": 0, "limit": np.inf}, EncoderNet.train_step

    def counted(net, batch):
        if hasattr(net, "n_classes"):  # Mixup's last, short net is not checkpointed
            return train_step(net, batch)
        if state["taken"] >= state["limit"]:
            raise KeyboardInterrupt
        state["taken"] += 1
        return train_step(net, batch)

    monkeypatch.setattr(loop.StepSchedule, "steps_per_epoch", 3)
    monkeypatch.setattr(EncoderNet, "train_step", counted)
    return state


@pytest.mark.parametrize(
    "name",
    [
        *(f"{task}Transformer" for task in ("MCL", "AMCL", "DAE", "VIME")),
        "ContrastiveMixupClassifier",
        "PretrainedClassifier",
    ],
)
def test_a_fit_that_is_broken_again_and_again_ends_as_an_unbroken_one(
    subject_named, name, X, y, pool, steps, tmp_path
):
    subject, settings = subject_named(name), {"max_steps": 8}
    if "Mixup" in subject.name:
        settings |= {"max_graph_rows": 100, "pretraining_steps": 4}
        pool = pool[:150]
    expected, n_steps = subject.fit_output(X, y, pool, **settings), steps["taken"]
    for _ in range(n_steps // 3 + 1):  # only enough attempts if each builds on the last
        steps.update(taken=0, limit=5)
        try:
            output = subject.fit_output(X, y, pool, **settings, checkpoint=tmp_path)
            break
        except KeyboardInterrupt:
            output = None
    np.testing.assert_array_equal(output, expected)


def test_early_stopping_remembers_its_best_epoch(quick, pool, steps, tmp_path):
    mcl = MCLTransformer(**quick | {"max_steps": 3000}, learning_rate=0.1)
    expected, n_steps = mcl.fit_transform(pool), steps["taken"]
    steps.update(taken=0, limit=n_steps - 2)
    with pytest.raises(KeyboardInterrupt):
        mcl.set_params(checkpoint=tmp_path).fit(pool)
    for n_left in (3, 0):
        steps.update(taken=0, limit=np.inf)
        np.testing.assert_array_equal(mcl.fit_transform(pool), expected)
        assert (steps["taken"], mcl.n_steps_) == (n_left, n_steps)
    assert n_steps < 3000


def test_a_checkpoint_of_other_data_or_parameters_is_refused(reader, X, y, pool, tmp_path):
    pool = pool[:100]
    expected = reader.fit_output(X, y, pool, checkpoint=tmp_path, random_state=None)
    for table, rest, parameters in [
        (X[::-1], pool, {}),
        (X, pool[1:], {}),
        (X, pool, {"learning_rate": 0.0123}),
        (X, pool, {"encoder": nn.LazyLinear(8)}),
    ]:
        with pytest.raises(ValueError, match="from other data or parameters"):
            reader.fit_output(table, y, rest, checkpoint=tmp_path, random_state=None, **parameters)
    again = reader.fit_output(X, y, pool, checkpoint=tmp_path, random_state=None)
    np.testing.assert_array_equal(again, expected)
    with pytest.raises(ValueError, match="budget of steps"):
        reader.fit_output(X, y, pool, checkpoint=tmp_path, max_time=10)


@pytest.mark.parametrize(
    "name", ["MCLTransformer", "ContrastiveMixupTransformer", "PretrainedRegressor"]
)
def test_a_checkpoint_resumes_on_a_machine_that_rounds_otherwise(
    subject_named, name, X, y, pool, steps, tmp_path, monkeypatch
):
    settings = {"max_steps": 8} | ({"pretraining_steps": 2} if "Mixup" in name else {})

    def fit():
        return subject_named(name).fit_output(X, y, pool[:100], checkpoint=tmp_path, **settings)

    def fit_front_end(*args, fit=encoding.fit_front_end):
        front_end, rows = fit(*args)
        nudged = np.where(rows.values % 1, np.nextafter(rows.values, np.float32(9)), rows.values)
        return front_end, replace(rows, values=nudged)

    expected, n_steps = fit(), steps["taken"]
    shutil.rmtree(tmp_path)
    steps.update(taken=0, limit=n_steps - 1)
    with pytest.raises(KeyboardInterrupt):
        fit()
    monkeypatch.setattr(encoding, "fit_front_end", fit_front_end)
    soft_labels = Ensemble.soft_labels
    monkeypatch.setattr(Ensemble, "soft_labels", lambda *args: soft_labels(*args) + 1e-3)
    steps.update(taken=0, limit=np.inf)
    np.testing.assert_allclose(fit(), expected, atol=0.02)
    assert steps["taken"] == 2


def test_a_predictors_checkpoint_knows_all_that_its_teachers_had(subject_named, X, y, tmp_path):
    def fit(settings=None, **arguments):
        frozen = FrozenEstimator(MCLTransformer(max_steps=2, hidden_layer_sizes=(8,)))
        frozen.estimator.set_params(random_state=arguments.pop("seed", 0)).fit(X)
        model = subject_named("PretrainedClassifier").make(transformer=frozen, checkpoint=tmp_path)
        return model.set_params(**settings or {}).fit(X, y, **arguments).predict_proba(X)

    expected = fit()
    for change in [
        {"sample_weight": 1 + 0.1 * (X.index == 7)},
        {"groups": X.index // 3},
        {"X_val": X[:20], "y_val": y[:20]},
        {"settings": {"teachers": ["linear", "propagation"]}},
        {"seed": 1},
    ]:
        with pytest.raises(ValueError, match="from other data or parameters"):
            fit(**change)
    np.testing.assert_array_equal(fit(), expected)


def encoder_class(activation):
    """Each call defines the class anew under one name, as running a notebook's cell again does."""

    class Own(nn.Linear):
        def forward(self, units):
            return activation(super().forward(units))

    return Own


def test_a_checkpoint_notices_an_edit_of_the_users_encoder(quick, X, steps, tmp_path):
    def fit(activation):
        encoder = partial(encoder_class(activation), out_features=4)
        MCLTransformer(**quick, encoder=encoder, checkpoint=tmp_path).fit(X)

    fit(torch.tanh)
    fit(torch.tanh)
    assert steps["taken"] == quick["max_steps"]
    with pytest.raises(ValueError, match="from other data or parameters"):
        fit(torch.relu)


def test_memory_never_answers_for_a_users_encoder(quick, X, tmp_path):
    for activation in (torch.tanh, torch.sin):
        mcl = MCLTransformer(**quick, encoder=partial(encoder_class(activation), out_features=4))
        expected = mcl.fit_transform(X)
        np.testing.assert_array_equal(mcl.set_params(memory=tmp_path).fit_transform(X), expected)


@pytest.mark.parametrize("content", [{"key": "of another release"}, torch.zeros(3)])
def test_a_foreign_checkpoint_is_refused_with_the_remedy(quick, X, content, tmp_path):
    torch.save(content, tmp_path / "pretraining.pt")
    with pytest.raises(ValueError, match=r"another release\. Delete that folder"):
        MCLTransformer(**quick, checkpoint=tmp_path).fit(X)


def test_4_kb_of_zeros_are_noticed_anywhere_in_a_checkpoint(quick, X, tmp_path):
    mcl = MCLTransformer(**quick | {"hidden_layer_sizes": (64, 64)}, checkpoint=tmp_path).fit(X)
    content = (file := tmp_path / "pretraining.pt").read_bytes()
    for start in np.linspace(0, len(content) - 4096, 8, dtype=int):
        file.write_bytes(content[:start] + bytes(4096) + content[start + 4096 :])
        with pytest.raises(ValueError, match=r"pretraining\.pt is damaged"):
            mcl.fit(X)


def test_workers_that_need_the_same_result_compute_it_once(tmp_path):
    calls, is_computing = [], threading.Event()

    def compute():
        calls.append(None)
        is_computing.set()
        time.sleep(0.2)
        return 7

    with ThreadPoolExecutor(1) as executor:
        first = executor.submit(computed_once, tmp_path, "key", compute)
        assert is_computing.wait(60)
        assert computed_once(tmp_path, "key", compute) == first.result() == 7
    assert len(calls) == 1


def test_memory_holds_both_nets_of_contrastive_mixup(subject_named, X, y, pool, steps, tmp_path):
    mixup = subject_named("ContrastiveMixupTransformer").make(memory=tmp_path, pretraining_steps=2)
    pool = pool[:100]
    expected = mixup.fit(X, y, pool).transform(X)
    steps.update(taken=0)
    np.testing.assert_array_equal(mixup.fit(X, y, pool).transform(X), expected)
    assert steps["taken"] == 0


@pytest.mark.parametrize("memory", [str, Path, lambda path: joblib.Memory(path, verbose=0)])
def test_a_tilde_is_the_home_folder_in_every_path(
    memory, subject_named, X, y, tmp_path, monkeypatch
):
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    monkeypatch.chdir(tmp_path)
    X.to_parquet(home / "pool")
    model = subject_named("PretrainedClassifier").make(memory=memory("~/cache"), checkpoint="~/run")
    model.fit(X, y, X_unlabeled=UnlabeledRows("~/pool")).save("~/model")
    load("~/model").transformer_.transform_parquet("~/pool", "~/features", verbose=False)
    assert {each.name for each in home.iterdir()} == {"cache", "features", "model", "pool", "run"}
    assert list(tmp_path.iterdir()) == [home]
    stages = {each.stem for each in (home / "run").rglob("*.pt")}
    assert stages == {"pretraining", "imputer", "fine_tuning"}


def test_a_failed_start_or_a_rebuilt_encoder_is_no_reason_to_refuse(quick, X, tmp_path):
    def fit(table):
        encoder = nn.Sequential(nn.LazyLinear(8), nn.Linear(8, 4))
        return MCLTransformer(**quick, encoder=encoder, checkpoint=tmp_path).fit_transform(table)

    with pytest.raises(ValueError, match="where the comma"):
        fit(X.assign(fee=["1,234", "5"] * 30))
    np.testing.assert_array_equal(fit(X), fit(X))


def test_divergence_is_an_error_with_a_remedy(subject, X, y):
    with pytest.raises(FloatingPointError, match="Lower learning_rate"):
        subject.fit_output(X, y, learning_rate=1e9)


def test_a_collapsed_embedding_warns_and_stays_finite(subject, X, y):
    dead = nn.Sequential(nn.LazyLinear(4), nn.Threshold(1e3, 0))
    with pytest.warns(UserWarning, match="collapsed: 4 of its 4 units"):
        assert np.isfinite(subject.fit_output(X, y, encoder=dead)).all()


def test_two_processes_share_one_memory_folder(quick, X, tmp_path):
    fits = [MCLTransformer(**quick | {"random_state": n // 2}, memory=tmp_path) for n in range(8)]
    results = joblib.Parallel(2, batch_size=1)(
        joblib.delayed(each.fit_transform)(X) for each in fits
    )
    for result, each in zip(results, fits, strict=True):
        np.testing.assert_array_equal(result, each.set_params(memory=None).fit_transform(X))
