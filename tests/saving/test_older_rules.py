"""A saved model reads cells by the rules that it was fitted with."""

from pathlib import Path

import numpy as np
import pytest

from tabular_pretrain import load
from tests.saving.write_rules import later_rows

FOLDER = Path(__file__).parent / "rules2"


@pytest.mark.filterwarnings("ignore:Column '")
def test_cells_that_are_read_otherwise_today(tmp_path):
    load(FOLDER / "DAETransformer.model").save(tmp_path / "model")
    for file in (FOLDER / "DAETransformer.model", tmp_path / "model"):
        rows = load(file).preprocessor_.transform(later_rows())
        np.testing.assert_allclose(rows, np.load(FOLDER / "rows.npy"), rtol=1e-6)
