"""The order of the classes, for a runtime that reads no metadata."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest

from tabular_pretrain import LabelsUnlikePoolWarning, MCLTransformer
from tabular_pretrain.io.onnx.export import add_classes_output
from tabular_pretrain.io.onnx.graph import Graph, table_info


@pytest.mark.usefixtures("short_searches_once", "short_solver")
def test_the_classes_are_a_second_output_of_a_graph_with_every_optional_part(
    subject_named, pool, tmp_path
):
    """An export is slow, so this one also has a corrector, thresholds and novel rows."""
    X = pool.rename(columns={"age": "classes", "income": "classes.1"})
    local = X[X["city"] == "Bonn"]
    model = subject_named("PretrainedClassifier").make(max_steps=30, teachers=["boosting"])
    with pytest.warns(LabelsUnlikePoolWarning):
        model.fit(local, local["job"], X_unlabeled=X)
    assert model._fitted.imputer.corrector is not None
    assert model.net_.heads_["student"].thresholds is not None
    assert not model.is_like_labeled(X).all()
    model.to_onnx(path := tmp_path / "model.onnx", output_classes=True)
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    assert [each.name for each in session.get_outputs()] == ["probabilities", "classes.2"]
    probabilities, classes = session.run(None, model.onnx_inputs(X))
    np.testing.assert_allclose(probabilities, model.predict_proba(X), atol=1e-5)
    assert classes.tolist() == ["cook", "nurse", "pilot"]


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        (np.array([2, 10], np.uint8), np.array([2, 10], np.int64)),
        (np.array([2, 10], object), np.array([2, 10], np.int64)),
        (np.array([False, True]), np.array([False, True])),
        (np.array([1, 2], np.float32), np.array([1.0, 2.0])),
        (np.array(["Málaga", "7"]), np.array(["Málaga", "7"], object)),
        (np.array([1, 2**63 + 1], np.uint64), np.array(["1", str(2**63 + 1)], object)),
        (np.array([pd.Interval(0, 1)]), np.array(["(0, 1]"], object)),
    ],
)
def test_a_class_keeps_its_type_where_onnx_has_it(classes, expected):
    graph = Graph(["x"])
    graph.add_input("x", np.float64, 1, "")
    model = graph.model(table_info(graph("Identity", "x"), np.dtype(np.float64), [1]))
    add_classes_output(model, classes)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    (output,) = session.run(["classes"], {"x": [[0.0]]})
    np.testing.assert_array_equal(output, expected, strict=True)


def test_only_a_classifier_has_classes(rows, quick, tmp_path):
    with pytest.raises(ValueError, match="output_classes needs a classifier"):
        MCLTransformer(**quick).fit(rows).to_onnx(tmp_path / "model.onnx", output_classes=True)
