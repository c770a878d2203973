"""On every path through AutoGluon, the pool is used or its loss is reported."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from autogluon.tabular import TabularPredictor

from tabular_pretrain import LabelsUnlikePoolWarning, PretrainedClassifier
from tabular_pretrain.learn.student_net import StudentNet
from tabular_pretrain_autogluon import (
    AMCLModel,
    ContrastiveMixupModel,
    MCLModel,
    with_pretraining,
)

pytestmark = pytest.mark.usefixtures("short_searches")

TUNING = {"num_trials": 2, "scheduler": "local", "searcher": "random"}
SEQUENTIAL = {"fold_fitting_strategy": "sequential_local"}
FOREST = {"RF": {"n_estimators": 5}}


@pytest.fixture
def brief(brief):
    """With fewer steps, the student would take only a part of the pool."""
    return brief | {"fine_tuning__max_steps": 10}


@pytest.fixture
def assert_pool_used(estimators, pool):
    def check(predictor, n_estimators, part=""):
        counts = [
            (each.transformer_.n_pretraining_rows_, each.n_unlabeled_rows_)
            for each in estimators(predictor, part)
        ]
        assert counts == [(len(pool), len(pool))] * n_estimators

    return check


def test_holdout_and_its_refit(fit, brief, brief_mixup, assert_pool_used):
    models = {AMCLModel: brief, ContrastiveMixupModel: brief_mixup}
    predictor = fit(hyperparameters=models, fit_weighted_ensemble=True)
    assert_pool_used(predictor, 2)
    predictor.refit_full()
    assert_pool_used(predictor, 2, "_FULL")


@pytest.mark.parametrize(("cls", "n_sets"), [(MCLModel, 2), (ContrastiveMixupModel, 1)])
def test_a_bag_pretrains_once(
    cls, n_sets, fit, brief, brief_mixup, labeled, assert_pool_used, estimators, pretrainings
):
    predictor = fit(
        {"sample_weight": "weight"},
        train_data=labeled.assign(weight=1.0 + labeled.index % 2),
        hyperparameters={cls: brief if cls is MCLModel else brief_mixup},
        num_bag_folds=2,
        num_bag_sets=n_sets,
        delay_bag_sets=True,
    )
    assert len(pretrainings) == 1
    assert_pool_used(predictor, 2 * n_sets)
    seen = predictor.transform_features(labeled.drop(columns="target"))
    first, *others = (each.transformer_.transform(seen) for each in estimators(predictor))
    assert all(np.array_equal(first, other) == (cls is MCLModel) for other in others)
    predictor.refit_full()
    assert_pool_used(predictor, 1, "_FULL")


def test_biased_labels_draw_one_warning_for_all_folds_refits_and_trial_fits(fit, pool):
    labeled = pool[pool["job"] == "cook"].assign(target=lambda rows: rows["age"] > 40)
    labeled = labeled.dropna(subset="income")
    trial = {"memory_safe_fits": False, "enable_ray_logging": False}
    stacking = {"num_stack_levels": 1, "dynamic_stacking": True, "ds_args": trial}
    with pytest.warns(LabelsUnlikePoolWarning) as caught:
        fit(
            train_data=labeled, num_bag_folds=2, fit_weighted_ensemble=True, **stacking
        ).refit_full()
    assert [each.category for each in caught].count(LabelsUnlikePoolWarning) == 1


@pytest.mark.parametrize("bagging", [{}, {"use_bag_holdout": True, "num_bag_folds": 2}])
def test_a_refit_has_the_pool_the_fits_time_and_the_mean_weight_for_tuning_rows(
    fit, labeled, bagging, assert_pool_used, estimators, monkeypatch
):
    train = labeled[:40].assign(weight=10.0 + 20 * (labeled.index[:40] % 2))
    init = {"sample_weight": "weight"}
    predictor = fit(init, train_data=train, tuning_data=labeled[40:], time_limit=1000, **bagging)
    seen, real_fit = {}, PretrainedClassifier.fit
    monkeypatch.setattr(
        PretrainedClassifier, "fit", lambda *args, **kw: seen.update(kw) or real_fit(*args, **kw)
    )
    predictor.refit_full()
    np.testing.assert_allclose(seen["sample_weight"], [0.5, 1.5] * 20 + [1] * 20)
    assert_pool_used(predictor, 1, "_FULL")
    first, *_, refitted = estimators(predictor)
    assert refitted.transformer_.max_time == pytest.approx(first.transformer_.max_time, rel=0.05)
    assert first.max_time * 0.95 < refitted.max_time < 1000


@pytest.mark.parametrize(
    "guard",
    [
        {"ag.max_rows": 10},
        {"ag.max_features": 2},
        {"ag.problem_types": ["regression"]},
        {"ag.max_memory_usage_ratio": 1e-9},
        {"ag.max_time_limit": 0},
        {"ag_args_ensemble": {"ag.max_classes": 1}},
    ],
    ids=str,
)
def test_a_bag_that_autogluon_skips_does_not_pretrain(fit, brief, guard, pretrainings):
    lenient = {"raise_on_model_failure": False, "raise_on_no_models_fitted": False}
    predictor = fit(hyperparameters={MCLModel: brief | guard}, num_bag_folds=2, **lenient)
    assert (predictor.model_names(), pretrainings) == ([], [])


def test_what_a_bag_shares_has_seen_no_label(fit, brief_mixup, labeled, estimators):
    def shared_embedding(table):
        models = {ContrastiveMixupModel: brief_mixup}
        predictor = fit(train_data=table, hyperparameters=models, num_bag_folds=2)
        features = predictor.transform_features(labeled)
        return estimators(predictor)[0].transformer_.pretrained.transform(features)

    shuffled = labeled.assign(target=labeled["target"].to_numpy()[::-1])
    np.testing.assert_array_equal(shared_embedding(labeled), shared_embedding(shuffled))


def test_stacking(fit, brief, assert_pool_used):
    stacker = brief | {"ag_args": {"valid_stacker": True, "name_suffix": "Stacker"}}
    models = {MCLModel: [brief, stacker], **FOREST}
    predictor = fit(hyperparameters=models, num_bag_folds=2, num_stack_levels=1)
    assert_pool_used(predictor, 4, "L1")
    assert_pool_used(predictor, 2, "L2")
    assert "MCL_BAG_L2" not in predictor.model_names()


@pytest.mark.parametrize(("n_folds", "n_estimators"), [(0, 2), (2, 4)])
def test_tuning(fit, n_folds, n_estimators, assert_pool_used, pretrainings):
    predictor = fit(hyperparameter_tune_kwargs=TUNING, num_bag_folds=n_folds)
    assert_pool_used(predictor, n_estimators)
    assert len(set(pretrainings)) == len(pretrainings) == 2


def test_fit_extra_on_a_copied_predictor(fit, brief, assert_pool_used, tmp_path):
    copy = shutil.copytree(fit().path, tmp_path / "copy", copy_function=shutil.copyfile)
    predictor = TabularPredictor.load(str(copy)).fit_extra({AMCLModel: brief})
    assert_pool_used(predictor, 1, "AMCL")


@pytest.mark.parametrize("n_folds", [0, 2])
def test_fit_extra_after_other_models_has_the_pool(fit, brief, n_folds, assert_pool_used, tmp_path):
    predictor = fit(hyperparameters=FOREST, num_bag_folds=n_folds)
    assert_pool_used(predictor.fit_extra({MCLModel: brief}), n_folds or 1)
    shutil.rmtree(tmp_path / "predictor" / "utils" / "attr" / "tabular_pretrain")
    with pytest.warns(UserWarning, match="WITHOUT unlabeled_data") as caught:
        predictor.fit_extra({AMCLModel: brief})
    assert sum("WITHOUT" in str(each.message) for each in caught) == 1


def test_fit_extra_has_the_pool_that_no_earlier_model_saw(fit, brief, assert_pool_used):
    models = {"GBM": {"num_boost_round": 3}}
    predictor = fit(hyperparameters=models, hyperparameter_tune_kwargs=TUNING)
    assert_pool_used(predictor.fit_extra({MCLModel: brief}, fit_weighted_ensemble=False), 1)


def test_tuning_without_a_cache_warns(fit):
    with pytest.warns(UserWarning, match="WITHOUT unlabeled_data"):
        fit({"learner_kwargs": {"cache_data": False}}, hyperparameter_tune_kwargs=TUNING)


def test_an_earlier_fit_into_the_same_folder_lends_no_pool(fit, estimators):
    fit()
    predictor = fit(unlabeled_data=None)
    predictor.refit_full()
    assert [each.n_unlabeled_rows_ for each in estimators(predictor)] == [0, 0]


def test_presets(fit, brief, assert_pool_used):
    """The preset "good" takes every step that "best" does, and then refits."""
    settings = {"ds_args": {"memory_safe_fits": False, "enable_ray_logging": False}}
    settings |= {"num_bag_folds": 2, "ag_args_ensemble": SEQUENTIAL, "fit_weighted_ensemble": True}
    models = with_pretraining({MCLModel: brief, **FOREST})
    assert_pool_used(fit(presets="good", hyperparameters=models, **settings), 1)


def test_feature_importance(fit, brief, labeled, assert_pool_used):
    models = {MCLModel: brief | {"fine_tuning__max_steps": 60}}
    predictor = fit({"eval_metric": "log_loss"}, hyperparameters=models)
    assert predictor.feature_importance(labeled, num_shuffle_sets=2).index[0] == "job"
    assert_pool_used(predictor, 1)


@pytest.mark.parametrize("n_folds", [0, 2])
def test_a_deployed_predictor_holds_no_pool(
    fit, brief_mixup, with_gaps, pool, n_folds, tmp_path, assert_pool_used
):
    def share_of_pool_in(folder):
        stored = b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())
        incomes = pool["income"].dropna().to_numpy()
        return np.mean([income.tobytes() in stored for income in incomes])

    models = {ContrastiveMixupModel: brief_mixup}
    predictor = fit(train_data=with_gaps, hyperparameters=models, num_bag_folds=n_folds)
    deployed = predictor.clone_for_deployment(str(tmp_path / "deployed"), return_clone=True)
    assert share_of_pool_in(tmp_path / "predictor") == 1
    assert share_of_pool_in(tmp_path / "deployed") < 0.01  # a median may be one of them
    pd.testing.assert_frame_equal(deployed.predict_proba(pool), predictor.predict_proba(pool))
    assert_pool_used(deployed, n_folds or 1)


def test_loading_in_a_new_process(fit, with_gaps, pool, tmp_path, assert_pool_used):
    predictor = fit(train_data=with_gaps, fit_weighted_ensemble=True)
    pool.to_pickle(tmp_path / "rows.pkl")
    script = (
        "import pandas as pd; from autogluon.tabular import TabularPredictor\n"
        "from autogluon.tabular.trainer.abstract_trainer import AbstractTabularTrainer as Trainer\n"
        "fit_level = Trainer.stack_new_level_core\n"
        "predictor = TabularPredictor.load('predictor')\n"
        "assert Trainer.stack_new_level_core is fit_level  # the import leaves it alone\n"
        "predictor.predict_proba(pd.read_pickle('rows.pkl')).to_pickle('answers.pkl')\n"
        "predictor.refit_full()"
    )
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    pd.testing.assert_frame_equal(
        pd.read_pickle(tmp_path / "answers.pkl"), predictor.predict_proba(pool)
    )
    assert_pool_used(TabularPredictor.load(predictor.path), 1, "_FULL")


def test_a_bag_on_ray(
    local_ray, fit, assert_pool_used, estimators, pretrainings, n_cores, monkeypatch
):
    n_cores(2)
    monkeypatch.delattr(StudentNet, "batch_loss")  # so that only a worker can fit a fold
    parallel = {"fold_fitting_strategy": "parallel_local"}
    predictor = fit(num_bag_folds=2, num_cpus=2, ag_args_ensemble=parallel)
    assert_pool_used(predictor, 2)
    assert len(pretrainings) == 1
    first, second = (each.transformer_.net_.seed_ for each in estimators(predictor))
    assert first == second
