"""A user's column may have any name that we or AutoGluon derive."""

import pickle

import numpy as np
import pandas as pd
import pytest
from autogluon.features.generators import AutoMLPipelineFeatureGenerator, IdentityFeatureGenerator

from tabular_pretrain import MCLTransformer
from tabular_pretrain_autogluon import MCLFeatureGenerator, MCLModel

pytestmark = pytest.mark.usefixtures("short_searches")

WORDS = ["good", "bad", "late", "box", "the"]


def table_of(numbers=(), texts=()):
    rng = np.random.default_rng(0)
    columns = {name: rng.normal(size=60) for name in numbers}
    columns |= {name: list(map(" ".join, rng.choice(WORDS, (60, 6)))) for name in texts}
    table = pd.DataFrame(columns)
    return pd.concat([table, table[:20]], ignore_index=True).assign(target=np.arange(80) % 2)


@pytest.mark.parametrize(
    ("numbers", "texts", "options"),
    [
        (["price", "price_raw_text", "__nlp__score"], [], {}),
        (["price", "note_raw_text", "__nlp__.x"], ["note", "price_raw_text"], {}),
        (["age"], ["note", "note_raw_text", "note_raw_text_"], {"num_bag_folds": 2}),
        (["price"], ["price_raw_text"], {"feature_generator": IdentityFeatureGenerator()}),
    ],
)
def test_a_model_reads_each_column_once(fit, estimators, numbers, texts, options):
    table = table_of(numbers, texts)
    predictor = fit(train_data=table, unlabeled_data=None, **options)
    if len(texts) > 1:  # where a refit has the most names to confuse
        predictor.refit_full()
    for estimator in estimators(predictor):
        read_as = estimator.column_report_["read_as"].str[:4].to_dict()
        assert read_as == dict.fromkeys(numbers, "numb") | dict.fromkeys(texts, "text")
    model = predictor._trainer.load_model(predictor.model_names()[0])
    model = model.load_child(model.models[0]) if "num_bag_folds" in options else model
    seen = model.preprocess(predictor.transform_features(table))
    pd.testing.assert_frame_equal(seen, table.drop(columns="target"), check_like=True)


def test_a_model_of_an_earlier_release_keeps_the_columns_that_it_was_fitted_on(tmp_path):
    X = table_of(["price", "price_raw_text", "__nlp__score"]).drop(columns="target")
    model = MCLModel(path=str(tmp_path), name="MCL", problem_type="binary", eval_metric="accuracy")
    model.initialize(X=X)
    del model._columns
    model = pickle.loads(pickle.dumps(model))
    assert model.preprocess(X).equals(X["price_raw_text"].to_frame("price"))


@pytest.mark.parametrize("role", ["feature", "unread", "sample_weight"])
def test_learned_columns_give_way_to_a_users_own(fit, quick, role):
    table = table_of(["a", "b", "mcl_embedding0"]).abs()
    generator = MCLFeatureGenerator(
        transformer=MCLTransformer(**quick, passthrough=True),
        features_in=["a", "b"] if role == "unread" else None,
    )
    predictor = fit(
        {"sample_weight": "mcl_embedding0"} if role == "sample_weight" else {},
        train_data=table,
        unlabeled_data=None,
        hyperparameters={"DUMMY": {}},
        feature_generator=AutoMLPipelineFeatureGenerator(custom_feature_generators=[generator]),
    )
    features = predictor.transform_features(table)
    assert "mcl__embedding0" in features
    if role != "sample_weight":
        assert features["mcl_embedding0"].equals(table["mcl_embedding0"])
