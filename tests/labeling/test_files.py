"""No file or pickle ties a label to a row, and a loaded model still counts and accepts."""

import copy
import io
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tabular_pretrain import (
    ContrastiveMixupClassifier,
    PretrainedRegressor,
    auto_label,
    estimate_mean,
    load,
)
from tabular_pretrain import io as saving

pytestmark = pytest.mark.usefixtures("short_searches")

N_ROWS = 127  # no layer or summary has this length by chance
RELEASED = Path(__file__).parents[1] / "saving" / "format2_release"


def saved(model):
    file = io.BytesIO()
    saving.write(model, file)
    with zipfile.ZipFile(file) as archive:
        return b"".join(map(archive.read, archive.namelist()))


def pickled_arrays(model):
    """Every array and tensor that goes into a pickle."""
    found = []

    class Spy(pickle.Pickler):
        def reducer_override(self, value):
            if isinstance(value, np.ndarray):
                found.append(value)
            elif hasattr(value, "detach") and not isinstance(value, type):
                found.append(value.detach().numpy())
            return NotImplemented

    Spy(io.BytesIO()).dump(model)
    return found


@pytest.fixture(params=["classifier", "regressor", "fine-tuned", "mixup"])
def fitted(request, shop):
    if request.param == "fine-tuned":
        return request.getfixturevalue("fine_tuned_pipeline")[1]
    X, pool = shop.X[:N_ROWS], shop.pool[:300]
    small = {"hidden_layer_sizes": (8,), "max_steps": 5, "random_state": 0}
    model = {
        "classifier": shop.make(**shop.THOROUGH),
        "regressor": shop.make(PretrainedRegressor, **shop.THOROUGH),
        "mixup": ContrastiveMixupClassifier(pretraining_steps=5, cv=2, **small),
    }[request.param]
    y = shop.bills if request.param == "regressor" else shop.plans
    return model.fit(X, y[:N_ROWS], X_unlabeled=pool)


def test_nothing_that_is_written_follows_the_rows(shop, fitted):
    hashes = getattr(fitted._fitted, "model", fitted._fitted).evaluation.seen.hashes
    assert len(hashes) == N_ROWS
    for content in (saved(fitted), pickle.dumps(fitted)):
        assert not any(each.tobytes() in content for each in hashes)
        assert sum(each.tobytes() in content for each in shop.bills[:N_ROWS]) <= 2  # the range
    by_row = [each for each in pickled_arrays(fitted) if N_ROWS in each.shape]
    assert by_row
    assert all(each.ndim == 1 and (np.diff(each) >= 0).all() for each in by_row)


def test_only_the_fitted_object_and_its_copies_keep_the_record(shop, of_plans, tmp_path):
    expected = of_plans.held_out_predictions_
    of_plans.save(tmp_path / "model")
    for model in (load(tmp_path / "model"), pickle.loads(pickle.dumps(of_plans))):
        with pytest.raises(ValueError, match=r"would reveal their labels.*n_jobs"):
            model.held_out_predictions_  # noqa: B018
        assert not hasattr(model, "held_out_predictions_")
        assert model.held_out_scores_.equals(of_plans.held_out_scores_)
        for call in (estimate_mean, auto_label):
            assert call(model, shop.pool).equals(call(of_plans, shop.pool))
            y = np.where(np.arange(3000) < shop.n, shop.plans, None)
            with pytest.raises(ValueError, match="fitted on"):
                call(model, shop.table[::-1], y[::-1])
    for model in (of_plans, copy.deepcopy(of_plans)):
        np.testing.assert_array_equal(model.held_out_predictions_, expected)


def test_each_class_keeps_its_sorted_probabilities(shop, of_plans):
    (summary,) = pickle.loads(pickle.dumps(of_plans))._model.evaluation.summaries
    chances, is_basic = of_plans.held_out_predictions_[:, 0], shop.plans[: shop.n] == "basic"
    np.testing.assert_array_equal(summary.by_class[0].members.scores, np.sort(chances[is_basic]))
    np.testing.assert_array_equal(summary.by_class[0].others.scores, np.sort(chances[~is_basic]))


def test_no_row_is_known_by_its_own_probability_or_its_weight(shop, rng):
    model = shop.make(cv="auto", max_steps=1, learning_rate=1e-6)
    weights = rng.uniform(1, 2, shop.n)
    model.fit(shop.X, shop.plans[: shop.n], shop.pool, sample_weight=weights)
    own = model.predict_proba(shop.X)
    assert np.allclose(own, model.held_out_predictions_, atol=1e-5)  # it is worse than its teachers
    stored = np.abs(np.concatenate([x for x in pickled_arrays(model) if x.dtype == float], None))
    for secrets in (own.ravel(), weights / weights.mean()):
        assert np.isclose(secrets[:, None], stored, rtol=0, atol=1e-8).any(axis=1).mean() < 0.02


@pytest.mark.filterwarnings("ignore:These rows are unlike")
def test_an_earlier_file_loses_its_hashes_when_it_is_saved_again(tmp_path):
    model = load(RELEASED / "weights_and_groups.model")
    hashes = model._model.evaluation.seen.hashes
    assert len(hashes) == np.isfinite(model.held_out_predictions_[:, 0]).sum() > 0
    with pytest.warns(UserWarning, match="only a new fit removes them"):
        model.save(tmp_path / "model")
    content = saved(model) + pickle.dumps(model)
    assert not any(each.tobytes() in content for each in hashes)
    rows = pd.read_csv(RELEASED / "rows.csv")
    assert estimate_mean(load(tmp_path / "model"), rows).equals(estimate_mean(model, rows))
