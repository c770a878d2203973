import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from tabular_pretrain import AMCLTransformer, MCLTransformer
from tabular_pretrain.pretrain.layers.blocks import ComponentsBlock
from tabular_pretrain.pretrain.layers.features import total_variance


def test_passthrough_false_is_the_embedding_up_to_shift_and_one_scale(X, quick):
    mcl = MCLTransformer(**quick, passthrough=False).fit(X)
    embedding = mcl.net_.transform(mcl.preprocessor_.transform(X))
    centered = embedding - embedding.mean(0)
    features = mcl.transform(X)
    np.testing.assert_allclose(features / features.std(), centered / centered.std(), atol=1e-4)


def test_passthrough_true_puts_the_encoded_columns_first(X, quick):
    mcl = MCLTransformer(**quick, passthrough=True).set_output(transform="pandas")
    features = mcl.fit_transform(X)
    assert list(features.columns[:3]) == ["age", "income", "income_missing"]
    assert list(features.columns[-2:]) == ["embedding0", "embedding1"]
    assert np.corrcoef(features["age"], X["age"])[0, 1] == pytest.approx(1)
    np.testing.assert_array_equal(features["job_pilot"] > 0, X["job"] == "pilot")


def test_passthrough_true_unmixes_many_numbers_for_trees(quick):
    rng = np.random.default_rng(0)
    sources = rng.laplace(size=(4000, 32))
    X = sources @ rng.normal(size=(32, 32))
    mcl = MCLTransformer(**quick, passthrough=True).set_output(transform="pandas")
    components = mcl.fit_transform(X).filter(like="component")
    correlations = np.corrcoef(sources, components, rowvar=False)[:32, 32:]
    assert np.median(np.abs(correlations).max(axis=1)) > 0.9


def test_default_features_keep_a_direction_of_small_variance(quick):
    rng = np.random.default_rng(0)
    common, faint = rng.normal(size=(2, 1000))
    X = np.c_[common, common + 0.02 * faint, rng.normal(size=(1000, 3))]
    features = MCLTransformer(**quick).fit_transform(X)
    assert features.var(0).sum() == pytest.approx(10 * (7 / 5) ** 0.5, rel=0.03)
    head = LogisticRegression().fit(features[:300], faint[:300] > 0)
    assert head.score(features[300:], faint[300:] > 0) > 0.9


def test_the_scale_grows_with_the_root_of_the_redundancy(rows):
    assert total_variance(torch.eye(4)) == total_variance(torch.empty(4, 0)) == 10
    assert total_variance(torch.tensor(rows[:, :1]).repeat(1, 9)) == pytest.approx(30)


@pytest.mark.parametrize("power", [0, 0.5, 1])
def test_whitening_raises_the_spectrum_to_a_power(rows, power):
    centered = torch.tensor((rows - rows.mean(0)) * np.float32([1, 2, 3, 4, 0]))
    spectrum = np.linalg.eigvalsh(np.cov(centered.T, bias=True))[:0:-1]
    covariance = np.cov(ComponentsBlock(centered, power)(centered, []).T, bias=True)
    np.testing.assert_allclose(covariance, np.diag(spectrum ** (1 - power)), atol=1e-4)


def test_training_improves_the_embedding():
    X, y = load_digits(return_X_y=True)

    def accuracy(n_steps):
        mcl = MCLTransformer(
            hidden_layer_sizes=(64, 16), passthrough=False, max_steps=n_steps, random_state=0
        )
        features = mcl.fit_transform(X)
        return LogisticRegression().fit(features[::18], y[::18]).score(features, y)

    assert accuracy(300) > accuracy(1) + 0.1


def test_mask_correlation_is_labelled_by_source_column(X, quick):
    correlation = AMCLTransformer(**quick).fit(X.assign(constant=1)).mask_correlation_
    assert list(correlation.index) == list(correlation.columns) == list(X.columns)
    np.testing.assert_allclose(correlation, correlation.T)
    assert not hasattr(AMCLTransformer(), "mask_correlation_")


def test_the_features_for_a_linear_head_can_be_turned_back_into_plain_columns(quick, pool):
    encoder = MCLTransformer(**quick).fit(pool)._fitted
    inputs, rows = encoder.module.inputs, encoder.front_end.encode(pool).values
    plain = inputs(torch.tensor(rows))[:, ~inputs.is_bin].numpy()
    rotated = encoder.features_of(rows) * encoder.features.to_plain_columns(inputs)
    np.testing.assert_allclose(rotated @ rotated.T, plain @ plain.T, atol=1e-3)
