import inspect
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags

import tabular_pretrain
from tabular_pretrain.support.parameters import RULES
from tests.estimators.distinct_checks import with_distinct_checks

pytestmark = pytest.mark.usefixtures("short_searches")

EVERY_CLASS = [
    getattr(tabular_pretrain, x) for x in tabular_pretrain.__all__ if x.endswith("Transformer")
]
CLASSES = [cls for cls in EVERY_CLASS if not get_tags(cls()).target_tags.required]
MCL_FIRST = sorted(CLASSES, key=lambda cls: cls is not tabular_pretrain.MCLTransformer)


@pytest.fixture(params=CLASSES)
def transformer(request, quick):
    return request.param(**quick)


@with_distinct_checks(*[cls(max_steps=2, hidden_layer_sizes=(16, 8)) for cls in MCL_FIRST])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_same_seed_same_features(transformer, X, pool):
    features = transformer.fit_transform(X, X_unlabeled=pool)
    np.testing.assert_array_equal(clone(transformer).fit_transform(X, X_unlabeled=pool), features)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(transformer)).transform(X), features)
    other = transformer.set_params(random_state=1).fit_transform(X, X_unlabeled=pool)
    assert not np.allclose(other, features)


def test_fits_in_threads_do_not_share_random_draws(transformer, X):
    transformer.set_params(max_steps=15)
    with ThreadPoolExecutor(3) as threads:
        results = list(threads.map(lambda _: clone(transformer).fit_transform(X), range(3)))
    expected = transformer.fit_transform(X)
    for result in results:
        np.testing.assert_allclose(result, expected, atol=1e-4)


def test_a_row_embeds_the_same_alone(transformer, X, pool):
    transformer.set_params(hidden_layer_sizes=(256, 256)).fit(X)
    alone = np.vstack([transformer.transform(pool[i : i + 1]) for i in range(0, 600, 61)])
    np.testing.assert_allclose(alone, transformer.transform(pool)[::61], atol=1e-6)


def test_global_random_state_is_left_alone(transformer, X):
    def state():
        return pickle.dumps((np.random.get_state(), random.getstate())), torch.get_rng_state()  # noqa: NPY002

    before = state()
    transformer.fit_transform(X)
    assert state()[0] == before[0]
    assert torch.equal(state()[1], before[1])


def test_pandas_output_keeps_the_index_and_the_values(transformer, X):
    X = X.set_axis(range(100, 160)).rename(columns={"age": "embedding0"})
    plain = transformer.fit_transform(X)
    with config_context(transform_output="pandas"):
        frame = transformer.fit_transform(X)
    assert frame.index.equals(X.index)
    assert frame.columns.is_unique
    assert list(frame.columns) == list(transformer.get_feature_names_out())
    np.testing.assert_array_equal(frame, plain)


def test_an_arrays_features_take_the_names_given(transformer, rows):
    transformer.set_params(passthrough=True).fit(rows)
    assert list(transformer.get_feature_names_out(list("abcde"))[:6]) == [*"abcde", "embedding0"]


def test_the_pool_is_routed_by_default_through_a_column_transformer(transformer, X, y, pool):
    with config_context(enable_metadata_routing=True):
        columns = make_column_transformer((transformer, ["age", "job"]))
        pipe = make_pipeline(columns, LogisticRegression()).fit(X, y, X_unlabeled=pool)
    fitted = pipe[0].transformers_[0][1]
    assert (fitted.n_pretraining_rows_, fitted.n_features_in_) == (600, 2)


def test_frozen_it_is_shared_by_parallel_folds(transformer, X, y, pool):
    pipe = make_pipeline(FrozenEstimator(transformer.fit(pool)), LogisticRegression())
    results = cross_validate(pipe, X, y, cv=2, n_jobs=2, return_estimator=True)
    for fitted in results["estimator"]:
        np.testing.assert_array_equal(fitted[0].transform(X), transformer.transform(X))


@pytest.mark.parametrize("verbose", [0, 1])
def test_verbose_alone_shows_a_progress_bar(transformer, X, capsys, verbose):
    transformer.set_params(verbose=verbose).fit(X)
    output = capsys.readouterr()
    assert not output.out
    assert ("5/5" in output.err) if verbose else not output.err


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("mask_probability", 1.5),
        ("mask_probability", float("nan")),
        ("numeric_encoding", "log"),
        ("hidden_layer_sizes", (8, 0)),
        ("batch_size", 1),
        ("max_steps", 2.5),
        ("max_time", 0),
        ("device", "cuda:99"),
        ("device", "gpu"),
        ("passthrough", "yes"),
        ("categorical_features", "job"),
        ("random_state", -1),
    ],
)
def test_a_bad_parameter_is_named_with_its_value(transformer, X, name, value):
    with pytest.raises(
        ValueError, match=f"'{name}' parameter of {type(transformer).__name__}"
    ) as e:
        transformer.set_params(**{name: value}).fit(X)
    assert repr(value) in str(e.value)


@pytest.mark.parametrize("cls", EVERY_CLASS)
def test_every_parameter_is_checked_documented_and_has_the_nets_default(cls):
    parameters, of_net = cls().get_params(), inspect.signature(cls._net_class).parameters
    for name, default in parameters.items():
        assert name in RULES | cls().own_rules or name == "pretrained"
        assert f"\n{name} : " in cls.__doc__
        assert name not in of_net or of_net[name].default == default
