"""Missing cells, when a model is fitted and when it serves."""

import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator

from tabular_pretrain import MCLTransformer, PretrainedClassifier, PretrainedRegressor, load
from tabular_pretrain.learn import training_set
from tabular_pretrain.learn.student_net import StudentNet

pytestmark = [
    pytest.mark.usefixtures("short_searches"),
    pytest.mark.filterwarnings("ignore:These rows are unlike"),
]

SMALL = {"hidden_layer_sizes": (32, 32), "max_steps": 20, "random_state": 0}
ABLE = {"teachers": ["linear"], "max_steps": 150, "learning_rate": 0.02, "random_state": 0}


def sensors(n_rows, seed):
    """Eight readings of three causes, and a quantity that hangs on their faintest."""
    rng, mixing = np.random.default_rng(seed), np.random.default_rng(9).normal(size=(3, 8))
    causes = rng.normal(size=(n_rows, 3))
    readings = causes * [5, 5, 1] @ mixing + 0.05 * rng.normal(size=(n_rows, 8))
    table = pd.DataFrame(readings, columns=list("abcdefgh")).assign(noise=rng.normal(size=n_rows))
    return table, causes[:, 2] + 0.1 * rng.normal(size=n_rows)


def with_missing(table, share):
    return table.mask(np.random.default_rng(len(table)).random(table.shape) < share)


(X, Y), (POOL, _), (X_TEST, Y_TEST) = sensors(300, 0), sensors(2000, 1), sensors(1000, 2)


@pytest.fixture(scope="module")
def regressor():
    return PretrainedRegressor(transformer=MCLTransformer(**SMALL), **ABLE).fit(X, Y, POOL)


def error(model, table):
    return np.abs(model.predict(table) - Y_TEST).mean()


def test_lost_columns_are_made_up_for_by_related_ones(regressor):
    lost = ["a", "d"]
    whole = error(regressor, X_TEST)
    assert error(regressor, X_TEST.assign(**dict.fromkeys(lost, np.nan))) < 1.3 * whole
    assert error(regressor, X_TEST.assign(**X[lost].median())) > 2 * whole


@pytest.mark.parametrize("share", [0.2, 0.6, 1.0])
def test_intervals_widen_with_missing_values_and_still_cover(regressor, share):
    incomplete = with_missing(X_TEST, share)
    low, high = regressor.predict_interval(incomplete).T
    whole = np.ptp(regressor.predict_interval(X_TEST), axis=1)
    assert ((low <= Y_TEST) & (high >= Y_TEST)).mean() > 0.85
    assert (high - low).mean() > whole.mean() * (1 + 2 * share**3)


def test_only_missing_values_that_cost_make_a_row_unlike_the_labelled(regressor):
    assert regressor.is_like_labeled(X_TEST.assign(noise=np.nan)).mean() > 0.95
    assert not regressor.is_like_labeled(X_TEST.assign(**dict.fromkeys("abcdefg", np.nan))).any()


def test_a_row_with_missing_values_is_answered_alone_as_in_a_batch_and_after_loading(
    regressor, tmp_path
):
    incomplete = with_missing(X_TEST[:20], 0.4)
    regressor.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    alone = [loaded.predict_interval(row)[0] for row in incomplete.to_dict("records")]
    np.testing.assert_allclose(alone, regressor.predict_interval(incomplete), atol=1e-6)


def test_explanations_add_up_with_missing(regressor):
    parts = regressor.explain(incomplete := with_missing(X_TEST[:20], 0.4))
    gains = regressor.predict(incomplete) - regressor.baseline_prediction_
    np.testing.assert_allclose(parts.sum(axis=1), gains, atol=1e-6)
    assert parts["noise"].abs().max() < 0.2


def colors(n_rows, seed):
    """A class, and two noisy witnesses of it, which the teachers have no need of."""
    rng = np.random.default_rng(seed)
    y = rng.integers(4, size=n_rows)
    seen = np.where(
        rng.random((n_rows, 3)) < [0, 0.4, 0.4], rng.integers(4, size=(n_rows, 3)), y[:, None]
    )
    return pd.DataFrame(np.array(["red", "green", "blue", "gray"])[seen], columns=list("abc")), y


def test_masked_rows_teach_the_student_to_do_without_a_category():
    (table, y), (test, truth), losses = colors(200, 0), colors(1000, 1), []
    test = test.assign(a=None)
    for probability in 0, 0.3:
        mcl = MCLTransformer(**SMALL, mask_probability=probability)
        model = PretrainedClassifier(transformer=mcl, **ABLE | {"max_steps": 250})
        model.fit(table, y, colors(1000, 2)[0])
        losses.append(-np.log(model.predict_proba(test)[np.arange(1000), truth]).mean())
    assert losses[1] < min(0.9 * losses[0], 0.75)
    for incomplete in test, test.assign(b=None, c=None):
        assert model.predict_set(incomplete)[np.arange(1000), truth].mean() > 0.86


@pytest.mark.parametrize(
    ("masks", "share"),
    [
        ({"mask_probability": 0.1}, 0.1),
        ({"mask_probability": 0.6}, 0.6),
        ({"masking": "complementary"}, 0.5),
        ({"masking": "latent"}, 0),
    ],
)
def test_the_masked_rows_follow_the_transformers_masks(monkeypatch, masks, share):
    seen, loss = [], StudentNet.batch_loss

    def recorded(net, batch, training):
        whole, masked = batch[:, -X.shape[1] :].tensor_split([len(batch) * 3 // 4])
        seen.append(float(masked.mean()))
        assert not whole.any()
        return loss(net, batch, training)

    monkeypatch.setattr(StudentNet, "batch_loss", recorded)
    mcl = MCLTransformer(**SMALL | {"max_steps": 2}, **masks)
    PretrainedRegressor(transformer=mcl, **ABLE | {"max_steps": 10, "cv": 2}).fit(
        X[:60], Y[:60], POOL[:600]
    )
    assert np.mean(seen) == pytest.approx(share, abs=0.03)


def test_on_a_wide_table_the_student_uses_the_transformers_corruption(rng):
    table = rng.normal(size=(60, 130))
    frozen, outputs = FrozenEstimator(MCLTransformer(**SMALL | {"max_steps": 2}).fit(table)), []
    for frozen.estimator.net_.corruption in "marginal", "zero":
        model = PretrainedClassifier(transformer=frozen, **ABLE | {"max_steps": 5, "cv": 2})
        outputs.append(model.fit(table, table[:, 0] > 0).predict_proba(table))
    assert np.abs(outputs[0] - outputs[1]).max() > 1e-3


@pytest.mark.parametrize("column", ["noise", "shop"])
def test_an_informative_missing_value_is_not_imputed_away(column):
    def spoiled(table):
        is_missing = np.random.default_rng(len(table)).random(len(table)) < 0.1
        table = table.assign(shop=np.where(table["noise"] > 0, "Bonn", "Lyon"))
        return table.assign(**{column: table[column].mask(is_missing)}), is_missing

    (table, y), (test, truth) = spoiled(X), spoiled(X_TEST)
    model = PretrainedClassifier(
        transformer=MCLTransformer(**SMALL), **ABLE | {"max_steps": 50, "cv": 2}
    )
    model.fit(table, y, spoiled(POOL)[0])
    assert model.predict_proba(test)[truth, 1].mean() > 0.9
    assert model.score(test, truth) > 0.99
    assert model.informative_gaps_ == [column]


def test_imputed_values_help_the_teachers(monkeypatch):
    def held_out_error():
        model = PretrainedRegressor(
            transformer=MCLTransformer(**SMALL), **ABLE | {"max_steps": 50, "cv": 2}
        )
        return model.fit(with_missing(X, 0.3), Y, with_missing(POOL, 0.3)).held_out_scores_.score[
            "mae"
        ]

    with_imputer = held_out_error()
    monkeypatch.setattr(training_set, "fit_imputer", lambda *_: None)
    assert with_imputer < 0.5 * held_out_error()


def test_the_corrector_imputes_what_no_linear_model_can(rng):
    x = rng.uniform(-2, 2, 3000)
    table = pd.DataFrame({"x": x, "wave": np.abs(x), "noise": rng.normal(size=3000)})
    incomplete = table.assign(wave=table["wave"].mask(rng.random(3000) < 0.3))
    mcl = MCLTransformer(**SMALL | {"max_steps": 300}, batch_size=16, early_stopping=False)
    model = PretrainedRegressor(transformer=mcl, **ABLE | {"max_steps": 20})
    model.fit(incomplete[:100], rng.normal(size=100), incomplete[100:])
    slot = model.transformer_.layout_.names.index("wave")
    truth, imputed = (
        model._fitted.imputer.impute(model._read(each)).values[:, slot]
        for each in (table, table.assign(wave=np.nan))
    )
    assert np.abs(imputed - truth).mean() < 0.2 * np.abs(truth).mean()
