"""The next step of a pipeline accepts the names of the features, and can rely on them."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from tabular_pretrain import MCLTransformer, load
from tabular_pretrain.learn import teachers

pytestmark = pytest.mark.usefixtures("short_searches")

LEVELS = ["Paris, TX", "Paris: TX", "<30", "[30", '{"a"}', "a b", "a_b", "two\nlines"]


@pytest.mark.parametrize("fine_tune", [False, "classification"])
def test_lightgbm_accepts_any_column_level_and_class(quick, rng, fine_tune, monkeypatch):
    lightgbm = pytest.importorskip("lightgbm")
    monkeypatch.setattr(teachers, "TEACHERS", {"linear": teachers.TEACHERS["linear"]})
    X = pd.DataFrame({"city": LEVELS * 10, "size [m]": rng.normal(size=80)})
    mcl = MCLTransformer(**quick, passthrough=True, fine_tune=fine_tune)
    booster = lightgbm.LGBMClassifier(n_estimators=1, n_jobs=1, verbose=-1)
    make_pipeline(mcl.set_output(transform="pandas"), booster).fit(X, ["a,b", "a<b"] * 40)
    names = mcl.get_feature_names_out()
    assert {"city_Paris_ TX", "city_Paris_ TX.1", "size _m_"} < set(names)
    assert set("".join(names)).isdisjoint("[]<")  # which XGBoost refuses


def test_names_that_are_given_for_an_array_are_made_safe(quick, rng):
    mcl = MCLTransformer(**quick, passthrough=True).fit(rng.normal(size=(40, 2)))
    assert list(mcl.get_feature_names_out(["a<1", "a,1"])[:2]) == ["a_1", "a_1.1"]


def test_a_file_of_an_earlier_release_keeps_its_names(tmp_path):
    released = Path(__file__).parent / "format2" / "DAETransformer.model"
    first = load(released).get_feature_names_out()[0]
    with zipfile.ZipFile(released) as source, zipfile.ZipFile(tmp_path / "old", "w") as changed:
        for name in source.namelist():
            content = source.read(name).replace(json.dumps(first).encode(), b'"age_<30, or so"')
            changed.writestr(name, content)
    old = load(tmp_path / "old")
    assert old.get_feature_names_out()[0] == "age_<30, or so"
    old.save(tmp_path / "new")
    np.testing.assert_array_equal(
        load(tmp_path / "new").get_feature_names_out(), old.get_feature_names_out()
    )
