"""Files that earlier releases saved. Never write these again: add a folder with write_files.py."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tabular_pretrain import load
from tabular_pretrain.io.archive import FORMAT_VERSION
from tests.saving.write_files import behavior, output

HERE = Path(__file__).parent
FILES = sorted(
    file for file in HERE.glob("format*/*.model") if file.with_name("outputs.npz").exists()
)


def test_each_format_has_its_files():
    assert {f"format{n + 1}" for n in range(FORMAT_VERSION)} <= {file.parent.name for file in FILES}


@pytest.mark.parametrize("is_saved_again", [False, True])
@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_they_give_what_they_gave(file, is_saved_again, tmp_path):
    rows, estimator = pd.read_csv(file.with_name("rows.csv")), load(file)
    if is_saved_again:
        estimator.save(tmp_path / "model")
        estimator = load(tmp_path / "model")
    expected = np.load(file.with_name("outputs.npz"))[file.stem]
    np.testing.assert_allclose(output(estimator, rows), expected, atol=1e-4, rtol=1e-4)
    if file.stem.startswith(("fine_tuned", "several_targets", "mostly_zeros", "training_only")):
        return
    assert type(estimator).__name__ == file.stem
    assert estimator.column_report_.index.tolist() == list(rows)
    assert estimator.get_params()["max_steps"] == estimator.n_steps_
    if (recorded := file.with_name("behaviors.json")).exists():
        # Format 2's warning about unusual rows came only once, and said so.
        text = recorded.read_text(encoding="utf-8").replace(" This is said once.", "")
        assert behavior(estimator, rows) == json.loads(text)[file.stem]


@pytest.mark.parametrize("name", ["MCLTransformer", "AMCLTransformer", "DAETransformer"])
def test_their_nets_can_be_trained_further(name):
    transformer = load(HERE / "format1" / f"{name}.model")
    rows = transformer.preprocessor_.transform(pd.read_csv(HERE / "format1" / "rows.csv"))
    n_steps = transformer.n_steps_
    assert transformer.net_.partial_fit(rows).n_steps_ == 2 * n_steps
