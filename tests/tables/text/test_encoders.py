"""`text_encoder`."""

import json
import pickle
import shutil
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import FunctionTransformer

from tabular_pretrain import MCLTransformer, PretrainedClassifier, load
from tabular_pretrain.tables.text import embeddings, language_model
from tabular_pretrain.tables.text.language_model import LanguageModel

pytestmark = pytest.mark.usefixtures("short_searches")

NAME = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.mark.filterwarnings("ignore::tabular_pretrain.LabelsUnlikePoolWarning")
def test_each_string_that_is_used_is_encoded_once(kind, tickets, vowels):
    (X, topics), pool = tickets(40), tickets(300, seed=1)[0]
    X.loc[0, "body"], pool["body"] = None, pool["body"] + " " + (pool.index % 2).astype(str)
    X["body"] += " zzyzx"  # so that the front end is fitted twice
    estimator = kind.make(text_encoder=vowels)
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
    assert loaded._front_end.text_reader.embeddings["body"].encoder == minilm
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


@pytest.fixture
def stand_in(monkeypatch):
    """For sentence-transformers. It notes its arguments and its texts."""

    class Model:
        default_prompt_name = None

        def __init__(self, name, **options):
            Model.options = options

        def encode(self, texts, prompt, show_progress_bar):
            Model.texts = [(prompt or "") + text for text in texts]
            return np.array([[text.count(vowel) for vowel in "aeiou"] for text in texts], float)

    package = SimpleNamespace(SentenceTransformer=Model)
    monkeypatch.setitem(sys.modules, "sentence_transformers", package)
    yield Model
    language_model._loaded.cache_clear()


def model_folder(path, content="weights"):
    path.mkdir(parents=True)
    (path / "model.safetensors").write_text(content)
    return path


def test_a_moved_folder_is_accepted_if_its_files_are_the_same(reader, tickets, stand_in, tmp_path):
    (X, topics), new = tickets(40), tickets(5, seed=1)[0]
    old, other = model_folder(tmp_path / "old"), model_folder(tmp_path / "other", "others")
    fitted = reader.make(text_encoder=old).fit(X, topics)
    expected = reader.output(fitted, new)
    fitted.save(tmp_path / "model")
    moved = old.rename(tmp_path / "moved")
    for model in (fitted, load(tmp_path / "model")):
        language_model._loaded.cache_clear()
        with pytest.raises(OSError, match=r"no such folder.*same files with set_params"):
            reader.output(model.set_params(text_encoder=other), new)
        assert_allclose(reader.output(model.set_params(text_encoder=moved), new), expected)
    model.save(tmp_path / "model")
    assert_allclose(reader.output(load(tmp_path / "model"), new), expected)


@pytest.mark.parametrize(
    ("name", "own_prompt", "text"),
    [
        ("multilingual-e5-base", None, "query: a"),
        ("e5-small-v2", "theirs", "a"),
        ("multilingual-e5-large-instruct", None, "a"),
        ("all-MiniLM-L6-v2", None, "a"),
    ],
)
def test_e5_gets_its_prompt(name, own_prompt, text, stand_in, tmp_path_factory):
    stand_in.default_prompt_name = own_prompt
    LanguageModel.named(model_folder(tmp_path_factory.mktemp("models") / name)).encode(["a"], "cpu")
    assert stand_in.texts == [text]


def test_a_file_from_before_prompts_gets_none(stand_in):
    state = {"name": "intfloat/e5-small-v2", "revision": "0" * 40}
    LanguageModel.from_state(state).encode(["a"], "cpu")
    assert stand_in.texts == ["a"]


def test_no_kernels_are_fetched(stand_in, tmp_path):
    LanguageModel.named(model_folder(tmp_path / "model")).encode(["a"], "cpu")
    assert stand_in.options["model_kwargs"] == {"use_kernels": False}


def test_offline_a_model_is_found_in_sentence_transformers_home(stand_in, tmp_path, monkeypatch):
    cached, commit = tmp_path / "models--some--model", "1" * 40
    (model_folder(cached / "snapshots" / commit) / "modules.json").write_text("[]")
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setenv("SENTENCE_TRANSFORMERS_HOME", str(tmp_path))
    assert LanguageModel.named("some/model").revision == commit
