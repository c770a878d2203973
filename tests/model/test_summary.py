import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tabular_pretrain.model.residuals import Answers, Sample, Tally
from tabular_pretrain.model.summary import SampleSummary, pooled
from tabular_pretrain.tables.hashing import level_hashes


def sample_of(truths, predicted=None, weights=None, groups=None):
    rows, predicted = np.arange(len(truths)), truths if predicted is None else predicted
    weights = np.ones(len(rows)) if weights is None else weights
    answers = Answers(predicted, predicted, 0 * rows, 0 * rows)
    return Sample(truths, answers, weights, rows if groups is None else groups)


def test_a_tally_of_independent_rows_has_the_usual_moments(rng):
    values = rng.lognormal(size=(90, 1))
    found = Tally.fit(values, sample_of(values), np.arange(90) % 2, 3)
    own = values[1::2, 0]
    expected = 45, 45, 45, own.mean(), own.std(), stats.skew(own)
    assert [x[1, 0] for x in vars(found).values()] == pytest.approx(expected)
    assert not any(x[2, 0] for x in vars(found).values())


def test_rows_that_err_together_count_as_fewer(rng):
    groups = np.arange(2000) // 4
    shared, own = rng.normal(size=(500, 1))[groups], rng.normal(size=(2000, 1))
    found = Tally.fit(np.c_[shared, shared + own, own], sample_of(own, groups=groups))
    assert found.n_effective[0] == pytest.approx([500, 2000 / (1 + 3 * 0.5), 2000], rel=0.1)


def test_levels_are_tallied_as_a_groupby_would_but_only_common_ones(rng):
    frame = pd.DataFrame({"a": rng.geometric(0.3, 80), "b": rng.choice([1, 2], 80)})
    truths, weights = rng.normal(size=(80, 1)), rng.uniform(1, 2, 80)
    sample = sample_of(truths, truths + rng.normal(size=(80, 1)), weights)
    summary = SampleSummary.fit(sample).with_levels(sample, frame)
    slope = np.polyfit(sample.answers.means[:, 0], truths[:, 0], 1, w=weights**0.5)[0]
    residuals = truths[:, 0] - slope * sample.answers.means[:, 0]
    for name in frame:
        for value, rows in frame.groupby(name).indices.items():
            place = pd.Index(summary.levels).get_indexer(level_hashes(name, pd.Series([value])))
            mean = np.average(residuals[rows], weights=weights[rows])
            assert summary.by_level.take(place).means.item() == pytest.approx(
                mean * (len(rows) > 4)
            )


def test_the_levels_are_too_few_to_solve_for_the_labels(rng):
    sample, frame = sample_of(rng.normal(size=(80, 1))), pd.DataFrame(rng.random((80, 99)) < 0.5)
    summary = SampleSummary.fit(sample).with_levels(sample, frame.rename(columns=str))
    assert len(summary.levels) == 20


def test_pooled_weights_keep_their_sum():
    assert pooled(np.arange(11.0)).tolist() == [2.5] * 6 + [8] * 5
