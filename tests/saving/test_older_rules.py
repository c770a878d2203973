"""A saved model reads cells by the rules that it was fitted with."""

from pathlib import Path

import numpy as np
import pytest

from tabular_pretrain import load
from tests.saving.write_rules import later_rows


@pytest.mark.filterwarnings("ignore:Column '")
@pytest.mark.parametrize("version", [2, 3])
def test_cells_that_are_read_otherwise_today(version, tmp_path):
    folder = Path(__file__).parent / f"rules{version}"
    load(folder / "DAETransformer.model").save(tmp_path / "model")
    for file in (folder / "DAETransformer.model", tmp_path / "model"):
        rows = load(file).preprocessor_.transform(later_rows(version))
        np.testing.assert_allclose(rows, np.load(folder / "rows.npy"), rtol=1e-6, atol=1e-12)
