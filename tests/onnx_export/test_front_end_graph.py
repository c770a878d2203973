"""The graph reads each cell as the front end does, or else refuses it."""

from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabular_pretrain import MCLTransformer, load
from tabular_pretrain.io.onnx.front_end import front_end_graph
from tabular_pretrain.io.onnx.graph import table_info
from tabular_pretrain.model.network import NetworkInputs
from tests.saving.write_files import orders

RELEASED = Path(__file__).parents[1] / "saving" / "format1_every_kind"
LEVELS = ["Bonn", "Málaga", "Straße", "a.b (c)", "Σοφός", "ab", "AB", "7", "2.5", "0", "-3", "1"]
LEVELS += ["0.00001", "2020-01-05", "14:09", None]


def fitted(table, **parameters):
    return MCLTransformer(max_steps=1, hidden_layer_sizes=(2,), **parameters).fit(table)


def reader(estimator, levels_from=None):
    return reader_of(NetworkInputs(estimator._front_end), levels_from)


def reader_of(network_inputs, levels_from):
    graph, numbers = front_end_graph(network_inputs, levels_from)
    model = graph.model(table_info(numbers, np.dtype(np.float32), [None]))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda inputs: session.run(None, inputs)[0]


def assert_reads_alike(estimator, rows, levels_from=None):
    read = reader(estimator, levels_from)(estimator.onnx_inputs(rows))
    np.testing.assert_allclose(read, estimator.preprocessor_.transform(rows), atol=1e-6)


def test_every_kind_of_column_with_missing_values_and_unseen_levels():
    def table(n_rows, seed):
        rows = orders(n_rows, seed)
        times = pd.Timestamp("1960-01-01", tz="CET") + pd.to_timedelta(rows["price"] * 1e7, "s")
        sizes = rows["items"].astype(str) + np.where(rows["items"] % 2, " kg", " lb")
        return rows.assign(time=times, size=sizes, rate=rows["items"].astype(str) + "%")

    mcl, rows = fitted(table(900, seed=0)), table(200, seed=1)
    rows = rows.mask(np.random.default_rng(0).random(rows.shape) < 0.1)
    rows.loc[:9, ["shop", "product"]], rows.loc[:2, "items"] = "Oslo", [1e300, -1e9, 500]
    assert_reads_alike(mcl, rows)
    widths = {name: each.shape[1] for name, each in mcl.onnx_inputs(rows).items()}
    assert widths.keys() == set(rows) - {"order", "year"}
    assert {name for name in widths if widths[name] > 1} == {"note", "size"}


def test_a_released_file():
    pool = pd.concat([orders(60, seed=0), orders(600, seed=1)])
    rows = pd.read_csv(RELEASED / "rows.csv")
    assert_reads_alike(load(RELEASED / "DAETransformer.model"), rows, pool)


def test_infinity_is_missing_and_text_is_no_number(X):
    read = reader(fitted(X[["income"]]))
    rows = read({"income": [[np.nan], [np.inf], [-np.inf]]})
    assert rows.tolist() == [[0, 1]] * 3
    with pytest.raises(Exception, match="Unexpected input data type"):
        read({"income": np.array([["50 kg"]], object)})


def test_a_date_in_milliseconds_is_refused():
    read = reader(fitted(orders(50, seed=0)[["day"]]))
    assert np.isnan(read({"day": [[1.6e9], [1.6e12], [np.nan]]})).any(1).tolist() == [0, 1, 0]


@pytest.fixture(scope="module", params=["few", "many"])
def both_readings(request):
    others = [f"p{n}" for n in range(150) for _ in range(2 + n % 3)] * (request.param == "many")
    table = pd.DataFrame({"c": LEVELS * 20 + others})
    mcl = fitted(table, categorical_features=["c"], text_features=None)
    read = reader(mcl)
    return lambda texts: (
        read({"c": np.array(texts, object)[:, None]}),
        mcl.preprocessor_.transform(pd.DataFrame({"c": texts})),
    )


def test_spellings_find_the_same_level(both_readings):
    texts = [" BONN\t", "MA\u0301LAGA", "STRASSE", "straße\xa0", "A.B (C)", "axb (c)", "ΣΟΦΌΣ"]
    texts += ["Ab", "AB", "7.0", "True", "false", "N/A", " ", "", "14:09:00", " P17", "p149"]
    texts += ["Oslo", "Bo nn", "8", "0123", "3", "2020-01-06", "infrequent", "missing"]
    np.testing.assert_array_equal(*both_readings(texts))


def test_odd_spellings_of_a_level_are_refused(both_readings):
    texts = ["007.0", "+7", "7e0", "2.50", "2.50000001", "00.", "-03", ".00001", "2020-01-05 00:00"]
    in_graph, read = both_readings([*texts, "\u0667", "Oslo"])
    assert np.isnan(in_graph[:-1]).all()
    assert (read[:-1, -1] != read[-1, -1]).all()


@given(st.lists(st.text("0127.+-e5 3", max_size=5), min_size=50, max_size=50))
def test_no_spelling_is_silently_another_level(both_readings, texts):
    in_graph, read = both_readings(texts)
    np.testing.assert_array_equal(np.where(np.isnan(in_graph), read, in_graph), read)


def test_thousands_of_levels_are_matched_in_silence(capfd):
    levels = [f"{7919 * n:x} {104729 * n:x} street" for n in range(2500)]
    table = pd.DataFrame({"c": levels * 5 + levels[::2]})
    mcl = fitted(table, categorical_features=["c"], text_features=None)
    assert_reads_alike(mcl, pd.DataFrame({"c": [each.upper() for each in levels[-4:]]}))
    assert capfd.readouterr().err == ""


def test_a_saved_model_knows_the_levels_that_it_counted(tmp_path):
    fitted(orders(900, seed=0)[["product"]]).save(tmp_path / "model")
    assert_reads_alike(load(tmp_path / "model"), orders(300, seed=1)[["product"]])


def test_a_model_of_an_earlier_release_must_be_shown_the_levels_that_it_counted():
    model = load(Path(__file__).parents[1] / "saving" / "format2" / "DAETransformer.model")
    with pytest.raises(ValueError, match=r"column 'product'.*levels_from"):
        reader(model)
    table = pd.concat([orders(60, seed=0), orders(600, seed=1)])
    assert_reads_alike(model, orders(30, seed=2), table)
