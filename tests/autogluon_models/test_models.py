import io
import logging
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from autogluon.common.utils.resource_utils import ResourceManager
from autogluon.features.generators import AutoMLPipelineFeatureGenerator
from autogluon.tabular.configs.hyperparameter_configs import get_hyperparameter_config
from autogluon.tabular.registry import ag_model_registry
from autogluon.tabular.testing import FitHelper

from tabular_pretrain import ContrastiveMixupTransformer, MCLTransformer, PretrainedClassifier
from tabular_pretrain_autogluon import (
    AMCLModel,
    ContrastiveMixupModel,
    KeepPoolCallback,
    MCLFeatureGenerator,
    MCLModel,
    register,
    with_pretraining,
)
from tests.simulated_gpu import simulated_gpu

pytestmark = pytest.mark.usefixtures("short_searches")


# AMCLModel differs from MCLModel only in its transformer, and test_paths.py fits and refits it.
@pytest.mark.parametrize(
    ("cls", "problem_types", "options"),
    [
        (MCLModel, ["binary", "regression"], {}),
        # Its tables hold out two labels, which are too few for the quartiles that it would ask for.
        (MCLModel, ["quantile"], {"init_args": {"quantile_levels": [0.4, 0.5, 0.6]}, "bag": False}),
        (ContrastiveMixupModel, ["multiclass"], {"bag": False}),
    ],
)
def test_autogluons_own_checks(cls, problem_types, options, brief, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FitHelper.verify_model(cls, brief, problem_types=problem_types, **options)


def test_the_estimator_gets_what_autogluon_grants(fit, brief, labeled, n_cores, monkeypatch):
    n_cores(2)
    seen, real_fit = {}, PretrainedClassifier.fit

    def recorded(estimator, X, y, **arguments):
        seen.update(arguments, X=X, threads=torch.get_num_threads(), **estimator.get_params())
        return real_fit(estimator, X, y, **arguments)

    monkeypatch.setattr(PretrainedClassifier, "fit", recorded)
    table = labeled.assign(weight=1.0 + labeled.index % 2)
    fit(
        {"sample_weight": "weight", "weight_evaluation": True},
        train_data=table[:40],
        tuning_data=table[40:],
        hyperparameters={MCLModel: brief | {"random_state": 7, "ag.max_time_limit": 500}},
        num_cpus=2,
    )
    assert list(seen["X_val"].index) == list(range(40, 60))
    assert "weight" not in seen["X"]
    np.testing.assert_allclose(seen["sample_weight"], table["weight"][:40] / 1.5)
    np.testing.assert_allclose(seen["sample_weight_val"], table["weight"][40:] / 1.5)
    assert (seen["random_state"], seen["device"], seen["threads"]) == (7, "cpu", 2)
    assert seen["transformer"].max_time < seen["max_time"] < 500
    assert torch.get_num_threads() == 1


def test_a_refit_takes_the_steps_that_the_time_limit_allowed(fit, brief, estimators, now):
    endless = brief | {"max_steps": 10**7, "early_stopping": False, "max_time": 0.8}
    predictor = fit(hyperparameters={MCLModel: endless}, time_limit=1000)
    predictor.refit_full()
    first, refitted = estimators(predictor)
    assert refitted.max_steps == first.n_steps_
    assert refitted.transformer_.max_steps == first.transformer_.n_steps_


def test_a_prefix_names_one_stage(fit, brief, estimators):
    settings = {"pretraining__max_steps": 3, "mixup__max_steps": 4, "mask_probability": 0.5}
    (model,) = estimators(fit(hyperparameters={ContrastiveMixupModel: settings | brief}))
    mixup, mcl = model.transformer_, model.transformer_.pretrained
    assert (mcl.n_steps_, mixup.n_steps_, model.n_steps_) == (3, 4, 2)
    assert mcl.mask_probability == mixup.mask_probability == 0.5


@pytest.mark.parametrize("settings", [{"mask_probabilty": 0.5}, {"mask_probability": 2}])
def test_a_bad_hyperparameter_is_named(fit, settings):
    with pytest.raises(ValueError, match=f"'{next(iter(settings))}'"):
        fit(hyperparameters={MCLModel: settings})


@pytest.mark.parametrize(
    ("n_rows", "words"),
    [
        (0, "the 48 training rows, as there are no unlabelled ones"),
        (100, "100 unlabelled rows and the 48 training rows"),
        (600, "600 unlabelled rows"),
    ],
)
def test_the_log_says_which_rows_were_used(fit, pool, n_rows, words, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("autogluon"), "propagate", True)
    fit({"verbosity": 2}, unlabeled_data=pool[:n_rows] if n_rows else None)
    assert f"Pretrained for 2 steps on {words}." in caplog.text


def test_the_memory_estimate_counts_the_pool(X, y, pool, tmp_path):
    model = MCLModel(path=str(tmp_path), name="MCL", problem_type="binary", eval_metric="accuracy")
    model.initialize(X=X)
    more = model.estimate_memory_usage(X, X_unlabeled=pool) - model.estimate_memory_usage(X)
    assert more > 8 * pool.size


def test_missing_columns_are_named_before_any_model_trains(fit, pool, tmp_path):
    with pytest.raises(ValueError, match=r"lacks the columns \['age', 'city'\]"):
        fit(unlabeled_data=pool.drop(columns=["age", "city"]))
    assert not (tmp_path / "predictor" / "models").exists()


def test_a_pools_order_index_and_other_columns_do_not_matter(fit, labeled, X, pool):
    def predictions(pool):
        table = labeled.assign(weight=1.0, group=labeled.index % 2)
        init = {"sample_weight": "weight", "groups": "group"}
        return fit(init, train_data=table, unlabeled_data=pool).predict_proba(X)

    untidy = pool[pool.columns[::-1]].assign(weight=2.0, id=pool.index).set_axis([0] * len(pool))
    np.testing.assert_array_equal(predictions(untidy), predictions(pool))


def test_many_classes_with_few_rows_keep_their_places(fit, brief):
    table = pd.DataFrame(
        {"kind": [f"k{n % 30}" for n in range(150)], "target": np.arange(150) % 30}
    )
    predictor = fit(
        {"problem_type": "multiclass", "learner_kwargs": {"label_count_threshold": 2}},
        train_data=table,
        tuning_data=table,
        unlabeled_data=None,
        hyperparameters={MCLModel: brief | {"fine_tuning__max_steps": 100}},
    )
    assert predictor.evaluate(table)["accuracy"] > 0.9


def test_the_pickle_holds_the_estimator_as_data(fit):
    content = Path(fit().path, "models", "MCL", "model.pkl").read_bytes()
    assert b"tabular_pretrain.json" in content
    assert b"tabular_pretrain.estimators" not in content


def test_the_pickle_holds_no_rare_level_and_no_record_of_the_rows(fit, labeled):
    towns = ["Bonn"] * 26 + ["Lyon"] * 26 + ["Tisno"] * 4 + ["Wee"] * 4
    table = labeled.assign(
        city=towns, note=[f"a box from {town} came {n} days late" for n, town in enumerate(towns)]
    )
    predictor = fit(train_data=table, unlabeled_data=None)
    model = pickle.loads(Path(predictor.path, "models", "MCL", "model.pkl").read_bytes())
    with zipfile.ZipFile(io.BytesIO(model.__getstate__()["model"][0])) as file:
        content = b"".join(map(file.read, file.namelist())).lower()
    assert (b"lyon" in content, b"tisno" in content) == (True, False)
    # AutoGluon has turned the towns into codes, and the two rare ones are read alike.
    cities = predictor.transform_features(table)["city"]
    rows = model.preprocess(predictor.transform_features(table[:1])).iloc[[0] * 60]
    predicted = model.model.predict_proba(rows.assign(city=cities.array))[:, 0]
    assert predicted[0] != predicted[26] != predicted[52] == predicted[56]
    with pytest.raises(ValueError, match="held"):
        model.model.held_out_predictions_  # noqa: B018


def test_registered_keys():
    register()
    register()
    classes = map(ag_model_registry.key_to_cls, ["MCL", "AMCL", "CMIXUP"])
    assert list(classes) == [MCLModel, AMCLModel, ContrastiveMixupModel]


def test_the_portfolio_gains_models_and_loses_none():
    portfolio = with_pretraining("light", models=["AMCL", MCLModel])
    assert portfolio == get_hyperparameter_config("light") | {AMCLModel: {}, MCLModel: {}}
    assert with_pretraining({1: {"RF": {}}, 2: {}}) == {1: {"RF": {}, MCLModel: {}}, 2: {}}
    with pytest.raises(ValueError, match="models must be a list"):
        with_pretraining(models="MCL")


def test_the_feature_generator_learns_from_every_row(fit, quick, labeled, pool):
    generator = MCLFeatureGenerator(transformer=MCLTransformer(**quick, passthrough=True))
    pipeline = AutoMLPipelineFeatureGenerator(custom_feature_generators=[generator])
    predictor = fit(hyperparameters={"RF": {"n_estimators": 5}}, feature_generator=pipeline)
    features = predictor.transform_features(labeled)
    assert set(features) == {*pool, "mcl_embedding0", "mcl_embedding1"}
    assert generator.transformer_.n_pretraining_rows_ == len(labeled) + len(pool)
    assert predictor.predict(labeled[:1]).iloc[0] == predictor.predict(labeled).iloc[0]


def test_the_fine_tuned_generator_learns_the_training_labels_alone(
    fit, quick, labeled, pool, ensembles, only_teachers
):
    only_teachers("forest")
    mcl = MCLTransformer(**quick, passthrough=True)
    generator = MCLFeatureGenerator(transformer=mcl, fine_tune=True)
    predictor = fit(
        hyperparameters={"RF": {"n_estimators": 5}},
        feature_generator=AutoMLPipelineFeatureGenerator(custom_feature_generators=[generator]),
        tuning_data=pool[:30].assign(target=[0, 1] * 15),
    )
    assert len(ensembles[0].data.target) == len(labeled)
    predicted = predictor.transform_features(pool).filter(like="mcl_predicted").iloc[:, 0]
    assert abs(predicted.corr(pool["job"] == "pilot")) > 0.95


@pytest.mark.usefixtures("hasty")
def test_the_fine_tuned_generator_returns_cross_fitted_columns(quick, X, rng, only_teachers):
    only_teachers("forest")
    mcl, y = MCLTransformer(**quick, passthrough=True, fine_tune=True), X["age"] + rng.random(60)
    columns = MCLFeatureGenerator(transformer=mcl).fit_transform(X, y)
    np.testing.assert_allclose(columns["mcl_predicted"], mcl.fit_transform(X, y)[:, -1], atol=1e-5)


@pytest.fixture
def gpu(monkeypatch):
    for name in ("get_gpu_count", "get_gpu_count_torch"):
        monkeypatch.setattr(ResourceManager, name, lambda *args, **kwargs: 1)
    with simulated_gpu() as gpu:
        yield gpu


@pytest.mark.parametrize(
    ("arguments", "hyperparameters", "is_used"),
    [
        ({}, {}, False),
        ({}, {"ag.num_gpus": 1}, True),
        ({"num_gpus": 1}, {"ag.num_gpus": 0}, False),
        ({"num_gpus": 1, "num_bag_folds": 2}, {}, True),
    ],
)
def test_a_model_takes_a_gpu_only_if_granted(
    fit, brief, with_gaps, gpu, arguments, hyperparameters, is_used
):
    fit(train_data=with_gaps, hyperparameters={MCLModel: brief | hyperparameters}, **arguments)
    assert bool(gpu.n_results) == is_used


@pytest.mark.parametrize(
    ("limits", "device", "max_time"),
    [
        ({"num_gpus": 0, "time_limit": 1000}, "cpu", 300),
        ({"time_limit": 1000, "time_limit_preprocessing": 0.5}, "cuda", 150),
    ],
)
def test_the_feature_generator_keeps_to_the_fits_limits(
    fit, quick, gpu, now, limits, device, max_time, monkeypatch
):
    threads, real_fit = [], MCLTransformer.fit
    monkeypatch.setattr(
        MCLTransformer,
        "fit",
        lambda *args: threads.append(torch.get_num_threads()) or real_fit(*args),
    )
    generator = MCLFeatureGenerator(transformer=MCLTransformer(**quick))
    pipeline = AutoMLPipelineFeatureGenerator(custom_feature_generators=[generator])
    fit(hyperparameters={"DUMMY": {}}, feature_generator=pipeline, num_cpus=2, **limits)
    assert (generator.transformer_.net_.device_, threads) == (device, [2])
    assert generator.transformer_.max_time == pytest.approx(max_time, abs=1)


def test_the_feature_generator_works_outside_a_predictor(quick, X):
    generator = MCLFeatureGenerator(transformer=MCLTransformer(**quick, passthrough=False))
    assert generator.fit_transform(X).shape == (60, 8)


def test_only_a_fit_with_a_part_of_ours_has_its_pool_matched_by_name(fit, brief, quick, pool):
    register()
    generator = MCLFeatureGenerator(transformer=MCLTransformer(**quick))
    plain = {"hyperparameters": {"DUMMY": {}}, "unlabeled_data": pool[pool.columns[::-1]]}
    with pytest.raises(ValueError, match="Column names must match"):
        fit(**plain)
    for ours in [
        {"hyperparameters": {1: {"MCL": [brief]}}},
        {"callbacks": [KeepPoolCallback()]},
        {
            "feature_generator": AutoMLPipelineFeatureGenerator(
                custom_feature_generators=[generator]
            )
        },
    ]:
        assert fit(**plain | ours).model_names()


def test_the_feature_generator_refuses_to_see_labels():
    with pytest.raises(ValueError, match="validation rows"):
        MCLFeatureGenerator(transformer=ContrastiveMixupTransformer())


def test_without_the_extra_the_core_imports_and_the_plugin_says_what_to_install():
    script = (
        "import sys; sys.modules['autogluon'] = None\n"
        "import tabular_pretrain; print('core'); import tabular_pretrain_autogluon"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "core\n"
    assert "with its extra `autogluon`" in result.stderr


@pytest.mark.parametrize("bagging", [{}, {"num_bag_folds": 2}])
def test_a_model_reads_text_as_it_was_written(fit, brief, estimators, bagging, pretrainings):
    def with_notes(n_rows):
        words = np.random.default_rng(n_rows).choice(
            ["good", "bad", "late", "box", "the"], (n_rows, 6)
        )
        return pd.DataFrame({"note": map(" ".join, words), "age": np.arange(n_rows) % 7})

    labeled = with_notes(60).assign(target=lambda table: table["note"].str.contains("bad"))
    in_turn = {"fold_fitting_strategy": "sequential_local"}  # or it would start Ray
    models = {MCLModel: brief, "GBM": {"num_boost_round": 2, "ag_args_ensemble": in_turn}}
    predictor = fit(
        train_data=labeled, unlabeled_data=with_notes(600), hyperparameters=models, **bagging
    )
    for estimator in estimators(predictor):
        read_as = estimator.column_report_["read_as"].str[:4].to_dict()
        assert (read_as, estimator.n_unlabeled_rows_ > 100) == (
            {"age": "numb", "note": "text"},
            True,
        )
    assert len(pretrainings) == 1
    assert predictor.predict_proba(with_notes(30), predictor.model_names()[1]).nunique().min() > 20


def test_quantiles_are_those_of_the_regressors_also_after_a_refit(fit, estimators, X):
    levels = [0.2, 0.5, 0.8]
    predictor = fit(
        {"problem_type": "quantile", "quantile_levels": levels},
        train_data=X.assign(target=X["age"].fillna(0) + np.arange(len(X)) / 7),
        num_bag_folds=2,
        calibrate=False,
    )
    (name,) = [each for each in predictor.model_names() if each.startswith("MCL")]
    rows = predictor.transform_features(X)
    own = [each.predict_quantiles(rows, levels) for each in estimators(predictor)]
    np.testing.assert_allclose(predictor.predict(X, model=name), np.mean(own, axis=0), rtol=1e-5)
    refitted = predictor.predict(X, model=predictor.refit_full(name)[name])
    assert (np.diff(refitted) > 0).all()
