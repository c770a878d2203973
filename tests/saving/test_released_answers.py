"""Saved models give every answer that they gave in the last release of their format.

Never write the answers or the models again. `write_answers.py` records those of a new folder.
"""

import json
import re
import zipfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import torch

from tabular_pretrain.io.onnx.export import _module_to_export, _PassingOnNaN
from tabular_pretrain.io.onnx.inputs import network_inputs
from tests.onnx_export.test_front_end_graph import reader_of
from tests.saving.write_answers import (
    EXPORTED,
    RARE_LEVELS,
    as_arrays,
    ask,
    assert_same,
    hard_rows,
    load,
)

HERE = Path(__file__).parent
FOLDERS = [
    "format1_every_kind",
    "format2",
    "format2_text",
    "format2_release",
    "format3_intervals",
    "format4",
]
MODELS = [
    f"{name}/{file.stem}" for name in FOLDERS for file in sorted((HERE / name).glob("*.model"))
]

# Only `language_model` is left out, since it needs a download.
KINDS_OF_FORMAT_2 = """
    AMCLNet AMCLTransformer ContrastiveMixupClassifier ContrastiveMixupNet
    ContrastiveMixupTransformer DAENet DAETransformer MCLNet MCLTransformer PretrainedClassifier
    PretrainedRegressor VIMENet VIMETransformer blend categories_step category_embedding
    clusters_block column_facts column_reconstruction column_transformer components_block
    counts_step cuts dates_step difficulty discriminator drift_check emphasized_features features
    fidelity fine_tuned fitted_encoder found_reach front_end gap_cost gap_decoder gap_filler
    gap_inputs held_out held_out_labels held_out_traces input_encoding inputs_block layer_block
    layout linear_guess linear_path mask_copula misses mixup_predictor_net mlp ngrams notation
    numbers_step prediction_features prototypes_block quantity_scale reach row_encoder schema slot
    sources_block student_head student_net tally text_embedding texts_step two_stage_features
    typical_rows usual_values vocabulary word_effects word_vectors
"""


def recorded(name):
    """A model's arrays, by the question that they answer."""
    folder, model = name.split("/")
    found = defaultdict(dict)
    with np.load(HERE / folder / "answers.npz") as arrays:
        for key in arrays:
            owner, question, part = key.split("/")
            if owner == model:
                found[question][f"{question}/{part}"] = arrays[key]
    return dict(found)


def saved_again(model, folder):
    model.save(folder / "model")
    return load(folder / "model")


def test_every_kind_of_format_2_has_a_frozen_file():
    kinds = set()
    for file in (HERE / "format2_release").glob("*.model"):
        with zipfile.ZipFile(file) as archive:
            assert json.loads(archive.read("tabular_pretrain.json"))["format"] == 2
            kinds.update(re.findall(r'\["part", "(\w+)"', archive.read("estimator.json").decode()))
    assert kinds == set(KINDS_OF_FORMAT_2.split())


@pytest.mark.parametrize("folder", FOLDERS)
def test_no_model_with_answers_has_been_deleted(folder):
    with np.load(HERE / folder / "answers.npz") as arrays:
        assert {f"{folder}/{key.partition('/')[0]}" for key in arrays} <= set(MODELS)


@pytest.mark.parametrize("name", MODELS)
def test_they_answer_what_they_answered(name, tmp_path):
    file, answers = HERE / f"{name}.model", recorded(name)
    answers.pop("graph", None)
    assert {"predict", "transform"} & set(answers)
    rows, model = hard_rows(file.parent), load(file)
    for each in (model, saved_again(model, tmp_path)):
        for question, expected in answers.items():
            assert_same(ask(each, question, rows), expected)


def test_the_graph_of_the_oldest_format_gives_what_it_gave(tmp_path):
    file = HERE / f"{EXPORTED[0]}.model"
    model = saved_again(load(file), tmp_path)
    assert_same(ask(model, "graph", hard_rows(file.parent)), recorded(EXPORTED[0])["graph"])


@pytest.mark.filterwarnings("ignore::UserWarning")  # the rows are hard on purpose
@pytest.mark.parametrize("name", EXPORTED[1:])
def test_the_two_halves_of_their_graphs_give_what_they_gave(name, tmp_path):
    """torch is slow to export a module, so here Python runs it, behind the front end's graph."""
    file = HERE / f"{name}.model"
    model = saved_again(load(file), tmp_path)
    rows = hard_rows(file.parent)[list(model.feature_names_in_)]
    read = reader_of(network_inputs(model._fitted), RARE_LEVELS)
    module, outputs = _module_to_export(model._fitted)
    found = _PassingOnNaN(module)(torch.tensor(read(model.onnx_inputs(rows))))
    answer = {output: each.detach().numpy() for output, each in zip(outputs, found, strict=True)}
    assert_same(as_arrays("graph", answer), recorded(name)["graph"])


@pytest.mark.parametrize("name", ["format2/PretrainedRegressor", "format3_intervals/counts"])
def test_they_must_be_fitted_again_for_quantiles(name, tmp_path):
    file = HERE / f"{name}.model"
    model = saved_again(load(file), tmp_path)
    with pytest.raises(ValueError, match="Fit it again"):
        ask(model, "predict_quantiles", hard_rows(file.parent))
    with pytest.raises(ValueError, match="Fit it again"):
        model.to_onnx(tmp_path / "model.onnx", quantiles=[0.5])
