"""`text_encoder`."""

import json
import pickle
import shutil
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import FunctionTransformer

from tabular_pretrain import MCLTransformer, PretrainedClassifier, load
from tabular_pretrain.preprocessing.text import embeddings, language_model
from tabular_pretrain.preprocessing.text.language_model import LanguageModel

NAME = "sentence-transformers/all-MiniLM-L6-v2"


def test_each_string_that_is_used_is_encoded_once(subject, tickets, vowels):
    (X, topics), pool = tickets(40), tickets(300, seed=1)[0]
    X.loc[0, "body"], pool["body"] = None, pool["body"] + " " + (pool.index % 2).astype(str)
    X["body"] += " zzyzx"  # so that the front end is fitted twice
    estimator = subject.make(text_encoder=vowels)
    getattr(estimator, "fit_transform", estimator.fit)(
        X, (topics == "bug") * 1, X_unlabeled=pd.concat([pool, pool])
    )
    assert vowels.seen == dict.fromkeys([*X["body"][1:], *pool["body"]], 1)


def test_rows_that_the_fit_cannot_use_are_not_encoded(tickets, quick, vowels):
    MCLTransformer(**quick, text_encoder=vowels).fit(tickets(3000)[0])
    assert len(vowels.seen) == 2000


def test_encoding_keeps_to_max_time(tickets, quick, vowels, now, monkeypatch):
    transform = type(vowels).transform

    def slowly(self, texts):
        now[0] += 0.05 * len(texts)
        return transform(self, texts)

    monkeypatch.setattr(type(vowels), "transform", slowly)
    (X, y), pool = tickets(30), tickets(1500, seed=1)[0]
    settings = {"transformer": MCLTransformer(**quick), "teachers": ["linear"], "max_steps": 30}
    model = PretrainedClassifier(**settings, text_encoder=vowels, max_time=60)
    model.fit(X, y, X_unlabeled=pool)
    assert now[0] < 60
    assert 100 < model.n_unlabeled_rows_ == len(vowels.seen) - 30


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("cls", [MCLTransformer, PretrainedClassifier])
def test_an_encoder_that_makes_the_fit_late_is_named(cls, tickets, vowels, now, monkeypatch):
    def slowly(self, texts, y=None):
        now[0] += 30
        return self

    monkeypatch.setattr(type(vowels), "fit", slowly)
    with pytest.warns(UserWarning, match="though max_time=10.*text_encoder"):
        cls(text_encoder=vowels, max_time=10, max_steps=5).fit(*tickets(30))


def test_progress_is_shown(tickets, quick, vowels, capsys):
    MCLTransformer(**quick, text_encoder=vowels, verbose=1).fit(tickets(50)[0])
    assert "encoding body: 100%" in capsys.readouterr().err


def test_the_encoders_output_is_kept_up_to_rotation_and_scale(tickets, quick, vowels):
    X = tickets(100)[0]
    rows = MCLTransformer(**quick, text_encoder=vowels).fit(X).preprocessor_.transform(X)[:, -6:-1]
    counts = vowels.transform(X["body"])
    counts = (counts - counts.mean(axis=0)) / counts.var(axis=0).sum() ** 0.5
    assert_allclose(rows @ rows.T, counts @ counts.T, atol=1e-4)


def test_a_sparse_encoder_is_saved_without_the_strings_of_the_fit(tickets, quick, tmp_path):
    X, encoder = tickets(100)[0], TfidfVectorizer()
    mcl = MCLTransformer(**quick, text_encoder=encoder).fit(X)
    mcl.save(tmp_path / "model")
    assert_allclose(load(tmp_path / "model").transform(X), mcl.transform(X), atol=1e-4)
    assert X["body"][0].encode() not in pickle.dumps(mcl)
    assert not hasattr(encoder, "vocabulary_")


@pytest.mark.parametrize("output", [lambda x: x, lambda x: x.str.len() * np.nan, lambda x: [[1]]])
def test_an_encoder_that_gives_no_numbers_is_named(tickets, quick, output):
    with pytest.raises(ValueError, match=r"text_encoder must return .* of 'body'"):
        MCLTransformer(**quick, text_encoder=FunctionTransformer(output)).fit(tickets(50)[0])


def test_only_a_named_model_needs_the_extra(tickets, quick, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    MCLTransformer(**quick).fit(X := tickets(50)[0])
    with pytest.raises(ImportError, match=r"\.\[text\]"):
        MCLTransformer(**quick, text_encoder=NAME).fit(X)


@pytest.fixture(scope="module")
def minilm():
    pytest.importorskip("sentence_transformers")
    try:
        return LanguageModel.named(NAME)
    except OSError as error:
        pytest.skip(f"{NAME} cannot be had: {error}")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_language_model_by_name_and_from_a_folder(minilm, tickets, quick, tmp_path):
    X = tickets(60)[0]
    mcl = MCLTransformer(**quick, text_encoder=NAME).fit(X)
    words = pd.DataFrame({"body": ["my invoice", "billing", "malfunction", "the crash"], "age": 1})
    rows = mcl.preprocessor_.transform(words)[:, -1 - embeddings.N_COMPONENTS : -1]
    assert (rows[1:3] @ rows[[0, 3]].T).argmax(axis=1).tolist() == [0, 1]  # words new to the fit
    mcl.save(tmp_path / "named")
    loaded = load(tmp_path / "named")
    assert loaded.fitted_encoder_.front_end.text_reader.embeddings["body"].encoder == minilm
    assert len(minilm.revision) == 40
    assert_allclose(loaded.transform(X), mcl.transform(X), atol=1e-3)

    language_model._loaded(minilm, "cpu")[0].save(str(folder := tmp_path / "copy"))
    MCLTransformer(**quick, text_encoder=folder).fit(X).save(tmp_path / "local")
    assert_allclose(load(tmp_path / "local").transform(X), mcl.transform(X), atol=1e-3)

    modules = json.loads((folder / "modules.json").read_text())
    (folder / "modules.json").write_text(json.dumps([modules[0] | {"type": "own.Module"}]))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    with pytest.raises(OSError, match=r"cannot be loaded: .*third-party code"):
        MCLTransformer(**quick, text_encoder=folder).fit(X)
    assert not (tmp_path / "ran").exists()
    language_model._loaded.cache_clear()
    with pytest.raises(OSError, match=r"copy', at revision sha256:\w+, .*holds other files"):
        load(tmp_path / "local").transform(X)
    shutil.rmtree(folder)
    with pytest.raises(OSError, match="no such folder"):
        load(tmp_path / "local").transform(X)


def test_a_model_that_is_not_to_be_had_is_named(minilm, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(OSError, match="'some/model' is neither a folder nor"):
        LanguageModel.named("some/model")
    with pytest.raises(OSError, match=f"{NAME}', at revision 0+, cannot be loaded"):
        replace(minilm, revision="0" * 40).encode(["a"], "cpu")
