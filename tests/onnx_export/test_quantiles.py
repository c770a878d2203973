import numpy as np
import onnxruntime
import pandas as pd
import pytest

from tabular_pretrain import PretrainedClassifier, PretrainedRegressor


@pytest.mark.usefixtures("short_searches_once", "short_solver")
@pytest.mark.filterwarnings("ignore:These rows are unlike")
def test_the_graph_gives_the_quantiles_of_usual_incomplete_and_novel_rows(able, rng, tmp_path):
    X = pd.DataFrame(rng.normal(size=(260, 2)), columns=["a", "quantiles"])
    X = X.assign(twin=X["a"] + 0.01 * rng.normal(size=260), code=["7", "8"] * 130)
    y = (X["a"] > -0.3) * np.exp(2 * X["a"] + 0.3 * rng.normal(size=260))
    model = PretrainedRegressor(**able | {"max_steps": 60}).fit(X[:200], y[:200])
    new, levels = X[200:].copy(), [0.05, 0.5, 0.95]
    new.iloc[:10, [0, 2]], new.iloc[10:20, 0], new.iloc[20:25, [0, 2]] = np.nan, np.nan, 6
    model.to_onnx(tmp_path / "model.onnx", quantiles=levels)

    session, inputs = onnxruntime.InferenceSession(tmp_path / "model.onnx"), model.onnx_inputs(new)
    inputs["code"][-1] = "+07"  # the graph refuses this row
    means, found = session.run(["prediction", "quantiles.1"], inputs)
    expected = model.predict_quantiles(new, levels)[:-1]
    assert 0.2 < (expected == 0).mean() < 0.8
    np.testing.assert_allclose(found[:-1], expected, rtol=1e-3)  # so a zero must be exact
    np.testing.assert_allclose(means[:-1], model.predict(new)[:-1], rtol=1e-4, atol=1e-4)
    assert np.isnan(found[-1]).all()


def test_a_classifier_has_no_quantiles(brief, X, y, tmp_path):
    with pytest.raises(ValueError, match="quantiles needs a regressor"):
        PretrainedClassifier(**brief).fit(X, y).to_onnx(tmp_path / "model.onnx", quantiles=[0.5])
