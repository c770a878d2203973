import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from tabular_pretrain import (
    MCLTransformer,
    PretrainedClassifier,
    PretrainedRegressor,
    UnlabeledRows,
    load,
    rows_to_label,
)
from tabular_pretrain.learn.training_set import FeatureRows
from tabular_pretrain.tables.text import ngrams, word_vectors


@pytest.mark.usefixtures("short_searches_once")
def test_a_table_of_text_alone_fits_and_saves(kind, tickets, tmp_path):
    (X, topics), pool = tickets(40), tickets(200, seed=1)[0]
    settings = {"teachers": ["gaussian_process"]} if "Pretrained" in kind.name else {}
    y = (topics == "bug") * 1
    estimator = kind.make(**settings).fit(X[["body"]], y, X_unlabeled=pool)
    estimator.save(tmp_path / "model")
    output = kind.output(estimator, pool)
    assert len(np.unique(output, axis=0)) > 150
    assert_array_equal(kind.output(load(tmp_path / "model"), pool), output)


def test_the_pool_teaches_words_that_no_labeled_row_has(tickets, quick):
    (X, y), (test, truth), pool = tickets(40), tickets(200, seed=1), tickets(1500, seed=2)[0]
    X["body"] = X["body"].replace(
        "receipt|card|price|account|update|login|button|window", "", regex=True
    )
    test["body"] = test["body"].replace(
        "invoice|refund|charge|payment|crash|error|screen|freeze", "", regex=True
    )
    pipe = make_pipeline(MCLTransformer(**quick | {"max_steps": 100}), LogisticRegression())
    with_pool = pipe.fit(X[["body"]], y, mcltransformer__X_unlabeled=pool).score(test, truth)
    assert with_pool > 0.75 > pipe.fit(X[["body"]], y).score(test, truth)


@pytest.mark.parametrize("cls", [PretrainedClassifier, PretrainedRegressor])
@pytest.mark.usefixtures("short_searches_once")
def test_the_student_follows_a_teacher_that_reads_the_words(
    cls, tickets, quick, monkeypatch, ensembles
):
    monkeypatch.setattr(ngrams, "N_COMPONENTS", 1)  # which cannot hold the answer
    monkeypatch.setattr(word_vectors, "N_DIMENSIONS", 1)
    X = tickets(500)[0]
    y = X["body"].str.contains("urgent") * 1
    settings = {"teachers": ["linear", "gaussian_process"], "max_steps": 150, "random_state": 0}
    model = cls(transformer=MCLTransformer(**quick), cv=3, **settings).fit(X[:150], y[:150])
    assert np.mean((model.predict(X[150:]) > 0.5) == y[150:]) > 0.95

    rows, (ensemble,) = model._front_end.read(X[150:], "it"), ensembles
    full, bare = (FeatureRows.from_rows(rows, ensemble.data.encoder, x) for x in (True, False))
    scores = [
        ensemble.blend([x.model(rows) for x in ensemble.teachers.values()]) for rows in (full, bare)
    ]
    assert_allclose(scores[0], scores[1] + ensemble.word_effects(full.words), atol=1e-4)


def test_a_parquet_pool_and_its_embedding(tickets, quick, tmp_path):
    pool = tickets(300)[0]
    pool.to_parquet(tmp_path / "pool")
    mcl = MCLTransformer(**quick).fit(UnlabeledRows(tmp_path / "pool"))
    mcl.transform_parquet(tmp_path / "pool", tmp_path / "out", verbose=False)
    assert_array_equal(
        pd.read_parquet(tmp_path / "out"), MCLTransformer(**quick).fit(pool).transform(pool)
    )


def test_chosen_rows_cover_the_topics_of_a_text(tickets, quick):
    model, shares = PretrainedClassifier(transformer=MCLTransformer(**quick)), []
    for seed in range(10):  # one batch of ten may well have none
        X, topics = tickets(400, seed)
        is_kept = (topics == "bill") | (np.arange(400) < 40)
        X, topics = X[["body"]][is_kept], topics[is_kept]
        first = rows_to_label(model, X, n_rows=20, random_state=seed)
        labels = pd.Series(topics).where(np.isin(np.arange(len(X)), first))
        second = rows_to_label(model, X, labels, n_rows=10, random_state=seed)
        assert set(topics[first]) == {"bill", "bug"}
        shares.append([(topics[second] == "bug").mean(), (topics == "bug").mean()])
    chosen, by_chance = np.mean(shares, axis=0)
    assert chosen > 2 * by_chance


@pytest.mark.parametrize("has_labels", [True, False])
def test_a_fit_reads_no_more_rows_than_it_uses(tickets, quick, has_labels):
    X, topics = tickets(2500)
    y = pd.Series(topics).where(X.index % 100 == 0) if has_labels else None
    mcl = MCLTransformer(**quick)
    assert_allclose(mcl.fit_transform(X, y), mcl.transform(X), atol=1e-4)
    assert mcl.n_pretraining_rows_ == 2000
