"""Predictors that an earlier release saved. Never write these again."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from autogluon.tabular import TabularPredictor

from tests.autogluon_models.write_predictors import answers
from tests.saving.write_answers import assert_same

FOLDER = Path(__file__).parent / "released"


@pytest.mark.parametrize("name", ["models", "text", "generator", "fine_tuned_generator"])
def test_they_predict_what_they_predicted(name, tmp_path):
    shutil.unpack_archive(FOLDER / f"{name}.zip", tmp_path)
    with np.load(FOLDER / f"{name}.npz") as recorded:
        expected = dict(recorded)

    # Python 3.11 wrote them. Their pickles hold no bytecode, so other versions read them too.
    predictor = TabularPredictor.load(tmp_path, require_py_version_match=False)
    assert_same(answers(predictor), expected)

    predictor.save()
    predictor.save_space()  # This saves each model again, which `save` does not.
    assert_same(answers(TabularPredictor.load(tmp_path, require_py_version_match=False)), expected)
