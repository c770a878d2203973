"""The predictor's groups, time order, weights and classes reach every fit that uses its labels."""

import numpy as np
import pandas as pd
import pytest
from autogluon.features.generators import AutoMLPipelineFeatureGenerator
from sklearn.metrics import roc_auc_score

from tabular_pretrain import MCLTransformer, PretrainedClassifier
from tabular_pretrain_autogluon import MCLFeatureGenerator, MCLModel

pytestmark = pytest.mark.usefixtures("short_searches")

BAG = {"num_bag_folds": 3, "ag_args_ensemble": {"fold_fitting_strategy": "sequential_local"}}
STRUCTURES = {
    "groups": ({"groups": "block"}, BAG),
    "group_on": ({}, {"validation_structure": {"group_on": "person"}} | BAG),
    "time_on": ({}, {"validation_structure": {"time_on": "person"}} | BAG),
    "holdout": ({}, {"validation_structure": {"time_on": "person"}}),
}


@pytest.fixture
def visits(rng):
    """Four near copies of each person, whose label cannot be told from other people's."""
    person = np.arange(240) // 4
    values = rng.normal(size=(60, 4))[person] + rng.normal(0, 0.01, (240, 4))
    target = rng.permutation(np.arange(60) % 2)[person]
    return pd.DataFrame(values, columns=list("abcd")).assign(
        person=person, block=person % 3, target=target
    )


@pytest.fixture
def fit_generator(fit, quick, only_teachers):
    only_teachers("forest")

    def fit_generator(table, init=None, **arguments):
        generator = MCLFeatureGenerator(transformer=MCLTransformer(**quick), fine_tune=True)
        return fit(
            init,
            train_data=table,
            unlabeled_data=None,
            hyperparameters={"DUMMY": {}},
            feature_generator=AutoMLPipelineFeatureGenerator(custom_feature_generators=[generator]),
            **arguments,
        )

    return fit_generator


@pytest.mark.parametrize("name", STRUCTURES)
def test_learned_columns_never_know_the_label_of_a_related_row(fit_generator, visits, name):
    init, arguments = STRUCTURES[name]
    X, y = fit_generator(visits, init, **arguments).load_data_internal("train")
    # AutoGluon drops a probability that is constant. With random folds, its AUC is near 1.
    assert max(roc_auc_score(y, column) for _, column in X.filter(like="mcl_").items()) < 0.8


def test_folds_that_only_look_back_are_refused_with_a_remedy(fit_generator, visits):
    structure = {"time_on": "person", "temporal_forward_only": True}
    with pytest.raises(ValueError, match=r"MCLFeatureGenerator\(fine_tune=False\)"):
        fit_generator(visits, validation_structure=structure, **BAG)


def test_the_generator_ignores_the_labels_of_rows_that_weigh_nothing(fit_generator, rng):
    table = pd.DataFrame({"a": rng.normal(size=240), "weight": np.arange(240) % 3 // 2 * 1.0})
    table["target"] = (table["a"] > 0) == (table["weight"] > 0)
    predictor = fit_generator(table, {"sample_weight": "weight"})
    X, _ = predictor.load_data_internal("train")
    assert roc_auc_score(X["a"] > 0, X["mcl_probability_1"]) > 0.95


@pytest.mark.parametrize(
    ("problem_type", "labels", "n_columns"),
    [
        ("multiclass", [f"kind {n // 2}" for n in range(60)], 30),
        ("binary", [-1] * 50 + [1] * 10, 2),
        ("regression", [-1, 0, 1] * 20, 1),
    ],
)
@pytest.mark.usefixtures("hasty")
def test_the_kind_of_target_is_the_predictors(fit_generator, X, problem_type, labels, n_columns):
    table = X.assign(target=labels)
    init = {"problem_type": problem_type, "learner_kwargs": {"label_count_threshold": 2}}
    stages = fit_generator(table, init, tuning_data=table)._learner.feature_generator.generators
    # AutoGluon goes on to drop constant and repeated columns, so the generator itself is asked.
    (ours,) = (each for stage in stages for each in stage if isinstance(each, MCLFeatureGenerator))
    names = pd.Index(ours.features_out)
    assert names.str.match("mcl_(predicted|probability)").sum() == n_columns


@pytest.mark.parametrize("name", STRUCTURES)
def test_a_model_and_its_refit_hold_out_whole_groups(fit, visits, ensembles, estimators, name):
    init, arguments = STRUCTURES[name]
    people, real_fit = [], PretrainedClassifier.fit

    def recorded(estimator, X, y, **others):
        people.append(pd.concat([X, others["X_val"]])["person"].to_numpy())
        return real_fit(estimator, X, y, **others)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(PretrainedClassifier, "fit", recorded)
        predictor = fit(init, train_data=visits, unlabeled_data=None, **arguments)
        predictor.refit_full()
    assert len(people[-1]) == len(visits)
    for person, ensemble in zip(people, ensembles, strict=True):
        for train, test in ensemble.data.folds.splits:
            assert set(person[train]).isdisjoint(person[test])
    assert estimators(predictor, "_FULL")[0].cv == 2  # and not the fold of each row


def test_class_weight_names_the_users_classes(fit, brief, X):
    def fit_with(weights):
        models = {MCLModel: brief | {"class_weight": weights, "max_steps": 10}}
        return fit(train_data=X.rename(columns={"job": "target"}), hyperparameters=models)

    assert (fit_with({"nurse": 1e6}).predict(X) == "nurse").all()
    with pytest.raises(ValueError, match=r"\['chef'\], but the classes are \['cook', 'nurse'"):
        fit_with({"chef": 2})
