"""The keys of the file format are those that docs/format.md lists, whatever the code's names."""

import io
import json
import re
import zipfile
from collections import defaultdict
from pathlib import Path

import pytest
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer

from tabular_pretrain import MultiTargetPredictor, PretrainedClassifier, load
from tabular_pretrain import io as saving
from tabular_pretrain.io.archive import FORMAT_VERSION
from tabular_pretrain.io.encoding import TreeWriter
from tabular_pretrain.support.deadline import Deadline
from tabular_pretrain.tables.text.embeddings import Embedding
from tabular_pretrain.tables.text.language_model import LanguageModel
from tests.saving import write_files
from tests.saving.write_files import orders

HERE = Path(__file__).parent
PLAIN = ["items", "price", "shop"]


def parts_in(node):
    if isinstance(node, list) and node[:1] == ["part"]:
        yield node[1], node[2]
    if isinstance(node, list | dict):
        for child in node.values() if isinstance(node, dict) else node:
            yield from parts_in(child)


@pytest.fixture
def written(short_searches_once, few_trees, monkeypatch):
    """Each kind's keys, in files that today's code writes."""

    def shortened(pool, estimators=write_files.estimators):
        models = estimators(pool)
        short = {"max_steps": 2, "pretraining_steps": 2, "n_propagations": 1}
        short["transformer__max_steps"] = 2
        for model in models.values():
            if not isinstance(model, PretrainedClassifier):  # its student must learn its cuts
                model.set_params(**{key: short[key] for key in short.keys() & model.get_params()})
        return models

    monkeypatch.setattr(write_files, "estimators", shortened)
    # Reading every kind of column is slow, so only a few models do it.
    monkeypatch.setattr(write_files, "orders", lambda n_rows, seed: orders(n_rows, seed)[PLAIN])
    keys, models = defaultdict(set), write_files.fitted()
    X, pool = orders(60, seed=0), orders(600, seed=1)
    for name in ("ContrastiveMixupTransformer", "PretrainedRegressor"):
        models[f"wide {name}"] = clone(models[name]).fit(X, X["items"] // 21, X_unlabeled=pool)
    several = MultiTargetPredictor(models["PretrainedRegressor"])
    several.estimators_ = {"amount": models["PretrainedRegressor"]}
    for estimator in [*models.values(), several]:
        file = io.BytesIO()
        saving.write(estimator, file)
        for kind, state in parts_in(json.loads(zipfile.ZipFile(file).read("estimator.json"))):
            keys[kind] |= set(state)
            assert state.get("attributes", ["dict"]) == ["dict"], "state without a key"
    embedding = Embedding("note", CountVectorizer(), ["an", "it"], Deadline(None), "cpu", False)
    others = [embedding, LanguageModel("name", "commit")]
    for kind, state in parts_in(TreeWriter().encode(others)):
        keys[kind] |= set(state)
    return keys


def documented():
    page = (HERE.parents[1] / "docs" / "format.md").read_text(encoding="utf-8")
    keys = defaultdict(set)
    for row in re.findall(r"^\| (`.+?) \| (.*) \|$", page.partition("## Parts")[2], re.MULTILINE):
        kinds, of_row = (re.findall(r"`(\w+)`", cell) for cell in row)
        for kind in kinds:
            keys[kind] |= set(of_row)
    return keys


def test_files_hold_the_documented_keys_and_no_others(written):
    listed = documented()
    for keys in (*written.values(), *listed.values()):
        keys.discard("output")  # only after set_output
    assert written == listed


def test_no_key_of_a_saved_file_has_left_the_format():
    for file in HERE.glob(f"format{FORMAT_VERSION}*/*.model"):
        for kind, state in parts_in(json.loads(zipfile.ZipFile(file).read("estimator.json"))):
            assert set(state) <= documented()[kind] | {"output"}, (file, kind)


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ('"is_named"', '"is_signed"', "the keys .'is_signed'"),
        ('"schema", {', '"scheme", {', "kind 'scheme'"),
        ('"mask_probability"', '"mask_odds"', "other parameters .*mask_odds"),
        ('"reading_rules": ', '"reading_rules": 9', "version 9.* of the rules"),
    ],
)
def test_what_a_later_release_added_is_named_and_not_skipped(old, new, named, tmp_path):
    with (
        zipfile.ZipFile(HERE / "format2" / "DAETransformer.model") as source,
        zipfile.ZipFile(tmp_path / "model", "w") as changed,
    ):
        for name in source.namelist():
            changed.writestr(name, source.read(name).replace(old.encode(), new.encode()))
    with pytest.raises(ValueError, match=f"{named}.*Upgrade"):
        load(tmp_path / "model")
