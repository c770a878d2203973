"""Training-only columns reach our models alone, and never give away a validation label."""

import numpy as np
import pandas as pd
import pytest
from autogluon.tabular import TabularPredictor

from tabular_pretrain import MCLTransformer
from tabular_pretrain.learn import training_set
from tabular_pretrain.pretrain import training_only
from tabular_pretrain_autogluon import MCLFeatureGenerator, MCLModel, with_pretraining

pytestmark = pytest.mark.usefixtures("short_searches")

BAG = {"num_bag_folds": 2, "ag_args_ensemble": {"fold_fitting_strategy": "sequential_local"}}


@pytest.fixture
def table(rng):
    """The label follows a rule that no linear model finds, and the verdict is a copy of it."""
    table = pd.DataFrame(rng.normal(size=(600, 3)), columns=list("abc"))
    table["target"] = ((table["a"] > -0.4) ^ (table["b"] > 0.3)).astype(int)
    return table.assign(verdict=np.where(table["target"], "approved", "declined"))


@pytest.fixture
def fit_hinted(fit, brief, monkeypatch):
    monkeypatch.setattr(training_only, "_MOST_IN_A_BAG", 1)

    def fit_hinted(train, pool, others=None, names=("verdict",), **arguments):
        portfolio = with_pretraining(
            {MCLModel: brief | {"fine_tuning__max_steps": 10}} | (others or {}),
            training_only_features=names,
        )
        return fit(train_data=train, unlabeled_data=pool, hyperparameters=portfolio, **arguments)

    return fit_hinted


@pytest.fixture
def rows_read(monkeypatch):
    """Column `a` of the rows from which each fit learns the training-only columns."""
    seen, make_examples = [], training_set.make_examples

    def recorded(known, *args):
        seen.append(set(known.rows["a"]))
        return make_examples(known, *args)

    monkeypatch.setattr(training_set, "make_examples", recorded)
    return seen


def test_a_bag_and_its_refit_gain_and_nothing_else_sees_them(fit_hinted, fit, table, estimators):
    train, new = table[:80], table[500:].drop(columns="verdict")
    fitted = fit_hinted(train, table[80:500], {"GBM": {"num_boost_round": 3}}, **BAG)
    fitted.refit_full()
    predictor = TabularPredictor.load(fitted.path)
    assert predictor.features() == list(predictor.load_data_internal("train")[0]) == list("abc")
    assert [each.training_only_gain_ < 0.8 for each in estimators(predictor)] == [True] * 3
    scores = predictor.leaderboard(new).set_index("model")["score_test"]
    assert min(scores["MCL_BAG_L1"], scores["MCL_BAG_L1_FULL"]) > 0.85
    assert predictor.predict(new).equals(predictor.predict(table[500:]))

    later = fit(train_data=train, unlabeled_data=table[80:500], hyperparameters={"DUMMY": {}})
    assert "verdict" in later.features()
    with pytest.raises(ValueError, match="first fit did not set apart"):
        later.fit_extra(with_pretraining({}, training_only_features=["verdict"]))


def test_no_fold_reads_the_value_of_a_labelled_row(fit_hinted, table, rows_read):
    """The folds are not told of `tuning_data`, and the pool holds those rows too."""
    train, tuning = table[:60].drop(columns="verdict"), table[60:100]
    fit_hinted(train, table[:200], tuning_data=tuning, use_bag_holdout=True, **BAG)
    assert rows_read == [set(table["a"][100:200])] * 2


def test_no_fit_reads_a_value_in_the_group_of_a_labelled_row(fit_hinted, table, rows_read):
    table = table[:200].assign(person=np.arange(200) // 2)
    fit_hinted(table[:120:2], table[1::2], validation_structure={"group_on": "person"})
    assert rows_read == [set(table["a"][121::2])]


@pytest.mark.parametrize("has_pool", [True, False])
def test_a_column_that_only_the_labelled_rows_have_changes_nothing(
    has_pool, fit_hinted, table, estimators
):
    pool = table[60:200].drop(columns="verdict") if has_pool else None
    predictor = fit_hinted(table[:60], pool)
    assert predictor.features() == list("abc")
    assert estimators(predictor)[0].training_only_gain_ == 1


def test_bad_names_are_refused(fit_hinted, table):
    for names in (["verdikt"], ["target"]):
        with pytest.raises(ValueError, match=f"holds .'{names[0]}'.. Each must be a column"):
            fit_hinted(table[:60], table[60:], names=names)
    with pytest.raises(ValueError, match="must be a list of column names"):
        with_pretraining(training_only_features="verdict")
    with pytest.raises(ValueError, match="Name them in with_pretraining"):
        MCLFeatureGenerator(transformer=MCLTransformer(training_only_features=["verdict"]))
