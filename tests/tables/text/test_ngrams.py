import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer

from tabular_pretrain import MCLTransformer
from tabular_pretrain.tables.columns import texts
from tabular_pretrain.tables.text import ngrams
from tabular_pretrain.tables.text.ngrams import Ngrams
from tabular_pretrain.tables.text.word_vectors import association


def test_they_are_scikit_learns_tf_idf_and_its_leading_axes(tickets, monkeypatch):
    monkeypatch.setattr(ngrams, "N_COMPONENTS", 2)
    bodies = tickets(200)[0]["body"].tolist()
    fitted, matrix = Ngrams.fit(bodies, np.ones(200), np.arange(200))
    components = fitted.components(matrix)
    shared = {"min_df": 5, "sublinear_tf": True}
    halves = [
        TfidfVectorizer(ngram_range=(1, 2), **shared),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), **shared),
    ]
    expected = np.hstack([half.fit_transform(bodies).toarray() for half in halves]) / 2**0.5
    assert_allclose(fitted.matrix(bodies).toarray(), expected, atol=1e-6)
    projected = expected @ np.linalg.svd(expected)[2][:2].T
    projected /= np.linalg.norm(projected, axis=1, keepdims=True)
    assert_allclose(np.abs(components), np.abs(projected), atol=0.02)


def test_association_is_positive_pointwise_mutual_information():
    rng = np.random.default_rng(0)
    is_present = (rng.random((40, 3)) < 0.1).repeat(2, axis=1) | (rng.random((40, 6)) < 0.05)
    met = np.array(
        [[sum(row[i] and row[j] for row in is_present) for i in range(6)] for j in range(6)]
    )
    expected = np.zeros((6, 6))
    for i, j in zip(*met.nonzero(), strict=True):
        information = np.log(met[i, j] * met.sum() / (met[i].sum() * met[j].sum()))
        expected[i, j] = (i != j) * max(information, 0) * min(met[i, j] / 5, 1)
    assert expected.any()
    assert_allclose(association(sparse.csr_array(is_present * 1.0)).toarray(), expected)


def test_a_text_is_one_source_column_without_bins(tickets, quick):
    X = tickets(300)[0]
    mcl = MCLTransformer(**quick).fit(X)
    inputs = mcl.net_.module_.inputs
    assert mcl.column_report_.loc["body", "width"] == (inputs.sources == 0).sum() < 66
    assert inputs.n_columns == 2
    assert_allclose(
        clone(mcl.preprocessor_).fit_transform(X), mcl.preprocessor_.transform(X), atol=1e-5
    )


def test_a_cell_is_read_as_when_alone(tickets, quick, monkeypatch):
    monkeypatch.setattr(texts, "_MAX_TEXTS", 50)
    monkeypatch.setattr(ngrams, "_CHARACTERS_PER_BLOCK", 500)
    X = tickets(120)[0]
    mcl = MCLTransformer(**quick)
    assert_allclose(mcl.fit_transform(X), mcl.transform(X), atol=1e-4)
    read = mcl.preprocessor_.transform
    assert_array_equal(read(X), np.vstack([read(X[n : n + 1]) for n in range(120)]))
    assert_array_equal(read(X), read(X.assign(body=X["body"].str.upper().astype("category"))))
    gaps = read(X[:4].assign(body=[None, "", " ", "n/a"], age=1))
    assert_array_equal(gaps, gaps[[0] * 4])


def test_words_that_only_x_has_get_a_component(tickets, quick):
    X, pool = tickets(100)[0], tickets(3000, seed=1)[0]
    assert MCLTransformer(**quick).fit(X, X_unlabeled=pool).n_pretraining_rows_ == 2000
    is_new = np.arange(100) % 5 == 0
    X["body"] += np.where(is_new, " zzyzx", "")
    rows = MCLTransformer(**quick).fit(X, X_unlabeled=pool).preprocessor_.transform(X)
    rows = np.c_[rows, np.ones(100)]
    fitted = rows @ np.linalg.lstsq(rows, is_new * 1.0, rcond=None)[0]
    assert_array_equal(fitted > 0.5, is_new)


def test_only_the_start_of_a_huge_cell_is_read(tickets, quick):
    X = tickets(60)[0]
    X.loc[0, "body"] = "refund " * 1_500_000
    read = MCLTransformer(**quick).fit(X).preprocessor_.transform
    assert_array_equal(read(X[:1]), read(X[:1].assign(body="refund " * 2000)))


@pytest.mark.parametrize("cells", [["...", "--"], ["a", "b"], [1.5, 2.5], ["\ud800 a", "a"]])
def test_declared_text_with_hardly_a_word_fits(cells, quick):
    X = pd.DataFrame({"c": pd.Series(cells, dtype=object), "n": [1, 2]})
    assert np.isfinite(MCLTransformer(**quick, text_features=["c"]).fit_transform(X)).all()


@pytest.mark.parametrize(
    ("body", "fault"), [("совсем другой язык", "without a word that"), (None, "is all missing")]
)
def test_text_unlike_the_fit_is_told(tickets, quick, body, fault):
    mcl, X = MCLTransformer(**quick).fit(tickets(300)[0]), tickets(20, seed=1)[0]
    mcl.transform(X)
    assert not mcl.check_rows(X).any(axis=None)
    assert mcl.check_rows(X.assign(body=body))["body"].all()
    with pytest.warns(UserWarning, match=f"'body' .*{fault}"):
        mcl.transform(X.assign(body=body))
