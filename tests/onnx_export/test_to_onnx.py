import json
import logging
import sys
import warnings

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import torch
from sklearn.exceptions import NotFittedError
from sklearn.preprocessing import StandardScaler
from torch import nn

from tabular_pretrain import MCLTransformer
from tabular_pretrain.io.onnx.export import _module_to_export
from tabular_pretrain.io.onnx.inputs import network_inputs
from tests.saving.write_files import orders

pytestmark = pytest.mark.usefixtures("short_searches", "short_solver")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def session_of(estimator, path):
    estimator.to_onnx(path)
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


def global_state():
    seed = torch.get_rng_state().tolist()
    return list(warnings.filters), logging.root.manager.disable, logging.root.handlers[:], seed


def test_the_network_that_is_exported_is_the_estimators_own(subject):
    X, rows = orders(60, seed=0), orders(4, seed=1)
    estimator = subject.make().fit(X, X["items"] % 2)
    module, _ = _module_to_export(estimator._fitted)
    inputs = network_inputs(estimator._fitted)(estimator._front_end.read(rows, "test"))
    output = module(torch.tensor(inputs))
    np.testing.assert_allclose(output, subject.output(estimator, rows), atol=1e-5)


def test_a_classifier(subject_named, path):
    X, rows = orders(90, seed=0), orders(30, seed=1).assign(shop=["Oslo", None, " LYON"] * 10)
    rows.loc[2, "note"] = None
    y = np.array(["a", "b", "c"])[X["note"].str.count("red").clip(0, 2)]
    parameters = {"teachers": ["gaussian_process"], "class_weight": "balanced", "max_steps": 30}
    model = subject_named("PretrainedClassifier").make(**parameters)
    model.fit(X, y, X_unlabeled=orders(600, seed=2))
    before, session = global_state(), session_of(model, path)
    assert global_state() == before
    for some in (rows[:1], rows[1:5]):
        (output,) = session.run(["probabilities"], model.onnx_inputs(some))
        np.testing.assert_allclose(output, model.predict_proba(some), atol=1e-5)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == ["a", "b", "c"]
    assert b"site-packages" not in path.read_bytes()


def test_the_file_names_no_level_of_fewer_than_five_rows(quick, rng, path):
    common = [f"common{n}" for n in range(120) for _ in range(5)]
    rare = [f"secret{n}" for n in range(40) for _ in range(1 + n % 4)]
    X = pd.DataFrame({"email": common + rare, "age": rng.normal(size=700)})
    model = MCLTransformer(**quick, categorical_features=["email"]).fit(X)
    model.to_onnx(path, levels_from=X)
    assert (b"common119" in path.read_bytes(), b"secret" in path.read_bytes()) == (True, False)


def test_a_regressor_with_awkward_names_and_a_refused_row(subject_named, X, path):
    X = X.set_axis(["prediction", "_node0", "ß/ x", "numbers"], axis=1).assign(code=["7", "8"] * 30)
    model = subject_named("PretrainedRegressor").make().fit(X, 1e9 + X["prediction"])
    session, inputs = session_of(model, path), model.onnx_inputs(X)
    assert {each.name: each.shape for each in session.get_inputs()} == {x: ["n_rows", 1] for x in X}
    inputs["code"][0] = "+07"
    expected = np.r_[np.nan, model.predict(X)[1:]]
    np.testing.assert_allclose(session.run(None, inputs)[0], expected, rtol=0, atol=1e-4)


def test_a_transformer_of_an_array_with_an_encoder_of_ones_own(rows, quick, path):
    encoder = nn.Sequential(nn.LazyLinear(4), nn.BatchNorm1d(4), nn.Dropout())
    mcl = MCLTransformer(**quick, encoder=encoder, passthrough=True).fit(rows)
    inputs = {f"x{n}": rows[:, [n]].astype(float) for n in range(5)}
    (features,) = session_of(mcl, path).run(["features"], inputs)
    np.testing.assert_allclose(features, mcl.transform(rows), atol=1e-4)


class Branching(nn.Linear):
    def forward(self, rows):
        return super().forward(rows if rows.max() < 3 else rows / 2)


class Doubled(MCLTransformer):
    def transform(self, X):
        return 2 * super().transform(X)


def test_what_cannot_go_inside_is_refused_by_name(rows, quick, path):
    path.write_text("older")
    for name, estimator in {
        "preprocessor, StandardScaler": MCLTransformer(**quick, preprocessor=StandardScaler()),
        "Doubled.transform": Doubled(**quick),
        "encoder, Branching": MCLTransformer(**quick, encoder=lambda n: Branching(n, 3)),
    }.items():
        with pytest.raises(ValueError, match=f"Your own {name}"):
            estimator.fit(rows).to_onnx(path)
    with pytest.raises(ValueError, match="named ''"):
        MCLTransformer(**quick).fit(pd.DataFrame({"": rows[:, 0]})).to_onnx(path)
    assert [each.read_text() for each in path.parent.iterdir()] == ["older"]


def test_it_needs_a_fit_and_the_extra(rows, quick, path, monkeypatch):
    with pytest.raises(NotFittedError):
        MCLTransformer().to_onnx(path)
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(ImportError, match="extra `onnx`"):
        MCLTransformer(**quick).fit(rows).to_onnx(path)
