"""A fit reads no more than it needs."""

import subprocess
import sys

import numpy as np
import pytest

from tabular_pretrain import MCLTransformer
from tabular_pretrain.pretrain import encoding, pretraining


@pytest.fixture
def front_ends(monkeypatch):
    """Return a list that gets the number of rows of each front end that is fitted."""
    seen, fit = [], encoding.fit_front_end

    def counted(frame, *args):
        seen.append(len(frame))
        return fit(frame, *args)

    monkeypatch.setattr(encoding, "fit_front_end", counted)
    return seen


def test_of_a_long_frame_only_a_sample_is_read(quick, X, y, pool, front_ends, monkeypatch):
    monkeypatch.setattr(pretraining, "_ROWS_ALWAYS_READ", 200)
    mcl, partly = MCLTransformer(**quick), np.where(np.arange(600) % 20, np.nan, 1.0)
    for arguments in [(X, y, pool), (pool,), (pool, partly)]:
        features = mcl.fit_transform(*arguments)
        np.testing.assert_array_equal(features, mcl.transform(arguments[0]))
        assert 200 <= front_ends[-1] <= 260
        assert mcl.n_pretraining_rows_ >= 570


def test_candidates_share_the_front_end(quick, X, pool, front_ends, tmp_path):
    mcl = MCLTransformer(**quick, memory=tmp_path).fit(X, X_unlabeled=pool)
    features = mcl.set_params(mask_probability=0.6).fit_transform(X, X_unlabeled=pool)
    assert front_ends == [600]
    mcl.fit(X, X_unlabeled=pool.assign(age=pool["age"] + 1))
    assert front_ends == [600, 600]
    afresh = mcl.set_params(memory=None).fit_transform(X, X_unlabeled=pool)
    np.testing.assert_array_equal(features, afresh)


def test_importing_the_package_does_not_load_torch():
    code = """
import sys, tabular_pretrain as tp
tp.UnlabeledRows, tp.datasets, tp.__version__
assert "torch" not in sys.modules and "load" in dir(tp) and not hasattr(tp, "nothing")
tp.load("tests/saving/format1/PretrainedRegressor.model")
"""
    subprocess.run([sys.executable, "-c", code], check=True)
