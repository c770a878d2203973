import numpy as np
import pytest

from tabular_pretrain.tables import stream
from tabular_pretrain.tables import table as table_module


@pytest.fixture
def write(tmp_path):
    def write(table, n_files=3, name="pool"):
        folder = tmp_path / name
        folder.mkdir()
        for number, positions in enumerate(np.array_split(np.arange(len(table)), n_files)):
            part = table.iloc[positions]
            part.to_parquet(folder / f"{number}.parquet", index=False, row_group_size=50)
        return folder

    return write


@pytest.fixture
def little_memory(monkeypatch):
    """A sample of 200 rows, and windows of 1,000 cells."""
    monkeypatch.setattr(table_module, "MAX_SAMPLE_ROWS", 200)
    monkeypatch.setattr(stream, "WINDOW_CELLS", 1000)
