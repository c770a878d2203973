"""Files that earlier releases saved. Never write these again: add a folder for a new format."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tabular_pretrain import load
from tabular_pretrain.saving.archive import FORMAT_VERSION


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_they_give_what_they_gave(subject, version):
    folder = Path(__file__).parent / f"format{version}"
    rows, estimator = pd.read_csv(folder / "rows.csv"), load(folder / f"{subject.name}.model")
    expected = np.load(folder / "outputs.npz")[subject.name]
    np.testing.assert_allclose(subject.output(estimator, rows), expected, atol=1e-4)
    assert type(estimator).__name__ == subject.name
    assert estimator.column_report_.index.tolist() == list(rows)
    assert estimator.get_params()["max_steps"] == estimator.n_steps_
