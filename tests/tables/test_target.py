"""A target of quantities is read as a feature is, but nothing in it is left to a guess."""

import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from tabular_pretrain.tables.columns.target import read_as_numbers

MANY = [f"{n}.5" for n in range(200)]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["974k", "1.2m"], [974_000, 1_200_000]),
        (["860k", "1.25m", "2m"], [860_000, 1_250_000, 2_000_000]),
        (["860k", "1.25m", "2m", "12m"] * 50, [860_000, 1_250_000, 2e6, 12e6] * 50),
        (["$1,200", "$3,400"], [1200, 3400]),
        (["$1,200", "$950", "$1,200,000"], [1200, 950, 1_200_000]),
        (["1.234,50", "7"], [1234.5, 7]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["01", "02", "01"], [1, 2, 1]),
        (["5", "5"], [5, 5]),
        (["5%", "7.5%"], [5, 7.5]),
        ([Decimal("2.125"), 3, "4.5"], [2.125, 3, 4.5]),
        ([True, False], [1, 0]),
        (pd.Categorical(["5 kg", "7 kg"]), [5, 7]),
        (pd.Categorical([5, 7]), [5, 7]),
    ],
)
def test_what_is_read(cells, numbers):
    values = read_as_numbers(pd.Series(cells))
    assert values.dtype == np.float64
    assert values.tolist() == numbers


@pytest.mark.parametrize(
    ("cells", "shown"),
    [
        (["1", "2", "many"], "'many'"),
        ([*MANY, "many"], "'many'"),
        ([*MANY, "12B"], "'12B'"),
        (["1", "2", "3", "12B"], "'12B'"),
        (["1", "?"], "'?'"),
        (["100m", "400m", "5K"], "'5K', which can be read in more than one way. Convert"),
        ([f"{n} kg" for n in range(30)] + [f"{n} lb" for n in range(9)], "'0 lb'"),
        (["1,234", "950"], "'1,234'"),
        (["1,234", "2,345"], "'1,234'"),
        (["250.000 €", "300.000 €"], "'250.000 €'"),
        (["<=50K", ">50K"], "'<=50K'"),
        (["1", "inf"], "infinity"),
        (pd.to_datetime(["2020-01-01", "2020-01-02"]), "'2020-01-01"),
    ],
)
def test_what_is_refused_is_shown(cells, shown):
    with pytest.raises(ValueError, match=f"^price .*{re.escape(shown)}"):
        read_as_numbers(pd.Series(cells, name="price"))
