"""A reading needs the support of the whole column, and a few odd cells change no other."""

import datetime
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression

from tabular_pretrain import PretrainedClassifier, load
from tabular_pretrain.tables.columns.kinds import KINDS
from tabular_pretrain.tables.columns.scaling import Scaler
from tabular_pretrain.tables.parsing import ParsedTables

N_ROWS = 100
WORDS = ["late", "broken", "parcel", "refund", "thanks", "friendly", "again", "never", "quick"]


def day(n):
    return pd.Timestamp("2020-01-01") + pd.Timedelta(days=n)


# Each writes a cell, given a number from 0 to 999.
NUMERIC = {
    "floats": lambda n: n / 7,
    "few integers": lambda n: n % 5,
    "bools": lambda n: n % 2 == 0,
    "digits": lambda n: str(n),
    "few digits": lambda n: str(n % 5),
    "padded digits": lambda n: f"{n % 40:05}",
    "points": lambda n: f"{n}.5",
    "few points": lambda n: f"{n % 5}.5",
    "commas": lambda n: f"{n},25",
    "doubtful points": lambda n: f"{n + 1}.000 €",
    "doubtful commas": lambda n: f"{n + 1},500",
    "thousands": lambda n: f"${n * 4321:,}",
    "percent": lambda n: f"{n % 100}%",
    "kilograms": lambda n: f"{n} kg" if n % 9 else str(n),
    "metres": lambda n: f"{n}m",
    "kelvin": lambda n: f"{n} K",
    "magnitudes": lambda n: f"{n}k" if n % 2 else f"{n / 100}m",
    "house numbers": lambda n: f"{n}B" if n % 10 == 0 else str(n),
    "limits": lambda n: "<0.5" if n % 10 == 0 else f"{n}.7",
    "codes": lambda n: f"V{n % 30}",
}
DATES = {
    "timestamps": day,
    "iso dates": lambda n: f"{day(n):%Y-%m-%d}",
    "day first": lambda n: f"{day(n):%d/%m/%Y}",
    "month first": lambda n: f"{day(n):%m/%d/%Y}",
    "few dates": lambda n: f"{day(n % 8 * 9):%d.%m.%Y}",
    "months": lambda n: f"{day(n):%b-%y}",
}
DURATIONS = {
    "timedeltas": lambda n: pd.Timedelta(hours=n),
    "times of day": lambda n: f"{8 + n % 12}:{n % 60:02}",
    "half days": lambda n: f"{1 + n % 12}:30 {'AP'[n % 5 % 2]}M",
    "time objects": lambda n: datetime.time(n % 24, 30, 15),
    "songs": lambda n: f"{2 + n % 4}:{n % 60:02}",
    "minutes": lambda n: f"{n % 59}:{n % 60:02}",
    "three parts": lambda n: f"{n % 3}:{n % 60:02}:10",
    "iso durations": lambda n: f"P{n}D",
    "iso months": lambda n: f"P{n % 12}M",
    "spelled": lambda n: f"{n % 5}h {n % 60}m",
}
STRINGS = {
    "levels": lambda n: WORDS[n % 4],
    "many levels": lambda n: f"shop{n % 150}",
    "prose": lambda n: " ".join(WORDS[n // 9**k % 9] for k in range(4)),
    "identifiers": lambda n: f"u{np.random.default_rng(n).bytes(6).hex()}{n}",
}
FORMS = NUMERIC | DATES | DURATIONS | STRINGS
# One cell of these is like one of another form.
REPEATS = {"few digits", "few points", "few dates", "many levels"}


def intruders(form):
    """The form's own family, which is the likeliest to sway it, and in turn a fifth of the rest."""
    (family,) = (each for each in (NUMERIC, DATES, DURATIONS, STRINGS) if form in each)
    others = [name for name in FORMS if name != form and name not in REPEATS]
    rest = [name for name in others if name not in family]
    return [name for name in others if name in family] + rest[list(FORMS).index(form) % 5 :: 5]


def column_of(form, numbers):
    return pd.Series([FORMS[form](int(n)) for n in numbers])


def read(column):
    """Its kinds, its values before scaling (None if it has none), and what the fit says."""
    table = pd.DataFrame({"c": column})
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            parsed = ParsedTables.of(table, table[:0], None)
        except ValueError as error:
            return None, None, str(error)
    first, values = parsed.readings["c"][0], None
    if first.steps and issubclass(first.steps[0], Scaler):
        step = first.steps[0]({"c": first.form}, {"c": first.notation})
        values = step.unscaled([parsed.labeled["c"]])["c"]
    return type(first), values, " ".join(str(each.message) for each in caught)


def test_the_forms_cover_every_kind():
    assert {read(column_of(form, range(1000)))[0] for form in FORMS} >= set(KINDS)


@pytest.mark.parametrize("form", FORMS)
def test_one_cell_in_a_hundred_changes_no_other_unless_the_fit_says_so(form):
    rng = np.random.default_rng(0)
    column = column_of(form, rng.permutation(1000)[:N_ROWS])
    kind, values, _ = read(column)
    assert kind is not None
    for other in intruders(form):
        is_odd = rng.permutation(N_ROWS) < N_ROWS // 100
        changed = column.astype(object)
        changed[is_odd] = column_of(other, rng.integers(1000, size=is_odd.sum())).tolist()
        new_kind, new_values, said = read(changed)
        is_same = new_kind is kind and (
            values is None or np.array_equal(new_values[~is_odd], values[~is_odd], equal_nan=True)
        )
        is_refused = new_kind is None and said.startswith("Column 'c'")
        assert is_same or is_refused or said.startswith("Column 'c' holds"), other


NUMBERS = [str(n) for n in range(1, 201)]
TIMES = ["9:30", "14:30", "17:05"]


@pytest.mark.parametrize("n_copies", [1, 100])
@pytest.mark.parametrize(("odd", "seconds"), [("2:30 PM", 52_200), ("9:30:15", 34_215)])
def test_times_of_day_beside_one_in_another_form(odd, seconds, n_copies):
    _, values, said = read([*TIMES * n_copies, odd])
    assert (values.tolist(), said) == ([34_200, 52_200, 61_500] * n_copies + [seconds], "")


@pytest.mark.parametrize(
    ("cells", "expected", "told"),
    [
        ([*NUMBERS, "12B"], [200, np.nan], "'12B'"),
        ([*NUMBERS, "500G"], [200, np.nan], "'500G'"),
        ([*NUMBERS, "50k"], [200, np.nan], "'50k'"),
        ([*NUMBERS, "E909"], [200, np.nan], "'E909'"),
        ([*NUMBERS[:9], *["12B"] * 5], [12, 12], "the unit 'B' in only some cells"),
        ([*NUMBERS[:9], "12B"], [9, np.nan], "'12B', which is read as missing"),
        ([*NUMBERS[:60], "\uff13\uff19"], [60, 39], "among digits, which are read as numbers"),
        ([*NUMBERS, "2 million"], [200, 2e6], ""),
        ([*NUMBERS, "$5k"], [200, 5000], ""),
        (["280 K", "300 K"] * 3, [280, 300], ""),
        (["250G", "500G"] * 3, [250, 500], ""),
        (["50K", "60K"], [5e4, 6e4], ""),
        (["974k", "1.2m"], [974e3, 1.2e6], ""),
        (["300 M", "1.5 B"], [3e8, 1.5e9], ""),
        ([*(f"{n}m" for n in NUMBERS), "5K"], [200, np.nan], "'5K'"),
        ([*NUMBERS, *["<0.5", ">60"] * 30], [0.5, 60], ""),
        ([*["1.5", "2.5"] * 50, "≤0.5", ">= 60"], [0.5, 60], ""),
        ([*(f"P{n}D" for n in NUMBERS), "P3M"], [200 * 86_400, np.nan], "'P3M'"),
        (["P3D", "PT3M"], [259_200, 180], ""),
        ([*["PT45M", "PT90M"] * 50, "PT120M", "PT1.5H"], [7200, 5400], ""),
        (["-P1DT2H", "1 hour 30 minutes"], [-93_600, 5400], ""),
        ([*["3:45", "4:10"] * 50, "1:02:10"], [250, 3730], "read as minutes and seconds"),
        ([*TIMES * 50, "1:02:10"], [61_500, 3730], "read as hours and minutes"),
        ([*["1.234", "2.345"] * 50, "2,5"], [2345, 2.5], "read as marking thousands"),
        ([*["13/01/2020", "14/01/2020"] * 50, "12/25/2020"], [18_275, np.nan], "'12/25/2020'"),
        ([*["01/02/2020"] * 99, "01/13/2020"], [18_263, 18_274], "for the sake of a few cells"),
        (["Mar-15", "Mar-98"], [16_495, 10_286], ""),
        (["01.2015", "02.2015"], [16_436, 16_467], ""),
        # Just too many to be odd, and so they have a say, but not in silence.
        ([*(f"{n}m" for n in NUMBERS), *["5K"] * 6], [5000, 5000], "'1m', whose letter is read"),
        (["100m", "400m", "1500m", "5K", "10K"], [5000, 10_000], "'100m', whose letter is read"),
        ([*NUMBERS, *["12K"] * 6], [12_000, 12_000], "'12K', whose letter is read"),
        ([*NUMBERS[:9], "12M"], [9, 12e6], "'12M', whose letter is read"),
        ([*NUMBERS, *["1.5K", "2M"] * 30], [1500, 2e6], ""),
        ([*["2,5"] * 3, *["1.234", "2.345"] * 50], [1234, 2345], "read as marking thousands"),
        ([*["01/13/2020"] * 3, *["01/02/2020"] * 97], [18_263] * 2, "for the sake of a few cells"),
        ([*["25:30"] * 5, *TIMES * 30, "9:30:15"], [1025, 34_215], "read as minutes and seconds"),
        # What says something of a value does not become a gap in silence.
        ([*NUMBERS, *["below 0.5", "above 60"] * 9], [np.nan, np.nan], "'above 60'"),
        ([*NUMBERS, *["< LOD", "> ULOQ"] * 9], [np.nan, np.nan], "'< LOD'"),
        ([*NUMBERS, *["1O5"] * 9], [np.nan, np.nan], "'1O5'"),
        ([*(f"P{n}D" for n in NUMBERS), "P3W"], [200 * 86_400, np.nan], "'P3W'"),
    ],
)
def test_what_the_last_two_cells_are_worth(cells, expected, told):
    _, values, said = read(cells)
    assert_array_equal(values[-2:], expected)
    assert told in said if told else not said


@pytest.mark.parametrize(
    "levels", [["P3M", "P3D"], ["<=50K", ">50K"], ["<5", "5", "6"], ["12B", "14K", "7B"]]
)
def test_what_only_looks_like_values_is_a_category(fit, levels):
    assert fit(levels * 30).read_as == "category"


@pytest.mark.parametrize("n_days", [19, 365])
def test_days_of_a_month_are_not_taken_for_years(fit, n_days):
    days = pd.date_range("2021-03-15", periods=n_days).strftime("%b-%d").tolist()
    with pytest.warns(UserWarning, match="'c' holds dates such as 'Mar-15', whose number may be"):
        assert fit(days * 5).read_as.startswith("category")


def test_a_magnitude_that_the_fit_did_not_show_is_refused(fit):
    with pytest.raises(ValueError, match="'c' was in plain numbers in fit, but holds '12B'"):
        fit(range(40))(["12B"])


@pytest.mark.parametrize(
    "cells", [["250.000 €", "50 €"], ["1.250 €", "1500 €"], ["$1,250", "$1500"], ["1,250", "1500"]]
)
def test_numbers_without_a_mark_do_not_settle_it(fit, cells):
    with pytest.raises(ValueError, match="may mark thousands or decimals"):
        fit(cells * 30)


@pytest.mark.parametrize("start", ["", "Ticket {}. ", "Sent 14:30, no. {}. "])
def test_prose_behind_a_banner_is_text(fit, start):
    rng = np.random.default_rng(0)
    banner = "CAUTION: this mail comes from outside. Open no links unless you know the sender. " * 5
    bodies = [" ".join(rng.choice(WORDS, 6)) for _ in range(400)]
    fitted = fit([start.format(n) + banner + body for n, body in enumerate(bodies)])
    y = np.array(["refund" in body for body in bodies])
    model = LogisticRegression(C=100, max_iter=1000).fit(fitted.rows[:300], y[:300])
    assert fitted.read_as.startswith("text")
    assert model.score(fitted.rows[300:], y[300:]) > 0.95


@pytest.mark.parametrize("dtype", [object, "category", "string[python]"])
def test_levels_with_a_lone_surrogate_stay_apart(fit, dtype):
    levels = pd.Series(["b\udce9", "b\udcfc", "d\udce9"], dtype=object)
    if dtype == "category":  # pandas 3's astype would hand the strings to Arrow, which refuses them
        column = pd.Series(pd.Categorical.from_codes([0, 1, 2] * 9, pd.Index(levels, dtype=object)))
    else:
        column = pd.concat([levels] * 9).astype(dtype)
    fitted = fit(column)
    assert fitted(column[:3])[:, 0].tolist() == [0, 1, 2]
    assert fitted(column[2:3]).item() == 2
    assert column.iloc[0] == "b\udce9"


def test_text_with_a_lone_surrogate_is_fitted_and_saved(tmp_path):
    notes = [FORMS["prose"](n) + " \ud83d" * (n % 2) for n in range(60)]
    X = pd.DataFrame({"c": pd.Series(notes, dtype=object)})
    model = PretrainedClassifier(max_steps=2, teachers=["linear"], cv=2).fit(X, np.arange(60) < 30)
    model.save(tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict_proba(X), model.predict_proba(X))
