import numpy as np
import pandas as pd
import pytest
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder

from tests.tables.conftest import Fitted

NUMBERS = pd.Series(np.r_[np.random.default_rng(0).lognormal(7, 1, 199).round(2), np.nan])


def fit_front_end(frame, preprocessor=None, categorical_features=None):
    fitted = Fitted(frame, categories=categorical_features, preprocessor=preprocessor)
    return fitted.front_end.transformer, fitted.front_end.layout, fitted.rows


def fit_one(values, **kwargs):
    return fit_front_end(pd.DataFrame({"c": values}), **kwargs)


def encode(transformer, values):
    return transformer.transform(pd.DataFrame({"c": values}))


def test_layout_traces_every_slot_to_its_column(pool):
    transformer, layout, rows = fit_front_end(pool)
    assert isinstance(transformer, ColumnTransformer)
    assert rows.dtype == np.float32
    assert layout.columns == tuple(pool.columns)
    assert layout.names == ("age", "income", "income_missing", "job", "city")
    assert layout.sources == (0, 2, 2, 1, 3)
    assert set(layout.levels[4]) == {"Bonn", "Lyon", "Málaga", "missing"}


@pytest.mark.parametrize(
    "spell",
    [
        lambda v: f"{v}",
        lambda v: f" {v:,.2f} ",
        lambda v: f"${v:,.2f}",
        lambda v: f"{v}%",
        lambda v: f"R$ {v}",
        lambda v: f"{v:_.2f} kg".replace("_", "'"),
        lambda v: f"{v:.2f} €".replace(".", ","),
        lambda v: f"{v:_.2f}".replace(".", ",").replace("_", "."),
        lambda v: v if v > 1000 else str(v),
    ],
)
@pytest.mark.parametrize("blank", [" ", "?", None])
def test_numbers_in_text_are_the_same_numbers(spell, blank):
    text = [blank if np.isnan(value) else spell(value) for value in NUMBERS]
    np.testing.assert_array_equal(fit_one(text)[2], fit_one(NUMBERS)[2])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["1,234", "12", "5,678"], "'c' holds '1,234', where the comma"),
        (["950 €", "1.200 €"], "'c' holds '1.200 €', where the point"),
    ],
)
def test_doubtful_numbers_are_an_error_that_names_the_value(values, message):
    with pytest.raises(ValueError, match=message):
        fit_one(values)


@pytest.mark.parametrize(
    "values", [["MAT 101", "BIO 101"], ["32B", "34C"], ["1", "1+"], ["01000", "?", "01001"]]
)
def test_codes_that_look_like_numbers_are_levels(values):
    assert set(fit_one(values * 5)[1].levels[0]) == set(values)


def test_a_file_read_with_the_wrong_separator_is_refused():
    with pytest.raises(ValueError, match="sep=';'"):
        fit_front_end(pd.DataFrame({"a;b": ["1;2", "3;4"]}))


@pytest.mark.parametrize("form", ["%Y-%m", "%m/%Y", "%b-%y", "%d%b%Y", "%A, %B %d, %Y"])
def test_months_in_text(form):
    months = pd.Series(pd.date_range("2020-01-01", periods=30, freq="MS"))
    np.testing.assert_array_equal(fit_one(months.dt.strftime(form))[2], fit_one(months)[2])


def test_text_where_fit_saw_numbers_is_named():
    with pytest.raises(ValueError, match=r"'c' was read as numbers in fit, but holds 'many'"):
        encode(fit_one(NUMBERS)[0], ["3", "many"])


@pytest.mark.parametrize(
    "values",
    [
        np.r_[np.arange(99.0), 1e30],
        np.r_[np.arange(95.0), [-1e308] * 5],
        np.arange(100) + 2**40,
        np.arange(100) * 1e-20,
    ],
)
def test_outliers_and_offsets_leave_the_other_rows_their_resolution(values):
    scaled = fit_one(values)[2][:, 0]
    assert np.abs(scaled).max() <= 20
    assert len(np.unique(scaled[:95])) == 95


def test_a_rare_flag_is_not_blown_up():
    assert set(fit_one(np.arange(1000) < 3)[2][:, 0]) == {0, 1}


def test_infinity_is_missing_with_a_warning():
    with pytest.warns(UserWarning, match="'c' holds infinity"):
        rows = fit_one(NUMBERS.fillna(np.inf))[2]
    np.testing.assert_array_equal(rows, fit_one(NUMBERS)[2])


def test_rare_and_unseen_levels_share_a_code():
    transformer, layout, _ = fit_one(["a"] * 600 + ["b"] * 398 + ["x", "y"])
    assert layout.levels == (("a", "b", "infrequent"),)
    assert encode(transformer, ["b", "x", "y", "new", None])[:, 0].tolist() == [1, 2, 2, 2, 2]


def test_other_spellings_find_their_level_unless_fit_saw_several():
    transformer, layout, _ = fit_one(["Málaga"] * 7 + ["us"] * 6 + ["US"] * 5)
    assert layout.levels == (("Málaga", "us", "US"),)
    codes = encode(transformer, [" ma\u0301laga ", "us", "US", "Us"])[:, 0]
    assert codes.tolist() == [0, 1, 2, -1]


@pytest.mark.parametrize("form", [[10, 20], [10.0, 20.0], ["10", "20"], pd.Categorical([10, 20])])
def test_a_code_is_the_same_level_in_any_dtype(form):
    transformer, _, _ = fit_one([10, 10, 20] * 5, categorical_features=["c"])
    assert encode(transformer, form)[:, 0].tolist() == [0, 1]


def test_many_levels_have_a_bounded_width_and_a_count():
    values = [f"v{level}" for level in range(300) for _ in range(10 + level // 10)]
    transformer, layout, _ = fit_one(values)
    assert layout.names == ("c_count", "c")
    assert len(layout.levels[1]) == 101
    unseen, rare, common = encode(transformer, ["new", "v0", "v299"])[:, 0]
    assert unseen < rare < common


def test_identifiers_and_constants_are_left_out(pool):
    extra = pool.assign(id=[f"u{i}" for i in range(600)], one=1, empty=np.nan, same="x", none=None)
    assert fit_front_end(extra)[1].columns == tuple(pool.columns)
    with pytest.raises(ValueError, match="nothing to learn from"):
        fit_front_end(extra[["id", "one"]])


def test_dates_read_the_same_as_text_or_in_any_time_zone():
    dates = pd.Series(pd.date_range("2020-01-01", periods=50, freq="31h"))
    _, layout, rows = fit_one(dates)
    assert layout.names == ("c", "c_day_of_year", "c_weekday", "c_time_of_day")
    elsewhere = dates.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    for form in (dates.astype(str), dates.dt.strftime("%Y%m%dT%H%M%S"), elsewhere):
        np.testing.assert_allclose(fit_one(form)[2], rows, atol=1e-6)


@pytest.mark.parametrize(
    "form",
    [
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y %H:%M:%S",
        "%b %d, %Y %H:%M",
        "%Y/%m/%d %H:%M %z",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%d-%B-%Y, %H:%M",
        "%Y-%m-%d %H:%M:%S UTC",
    ],
)
def test_dates_in_any_one_format_are_the_same_dates(form):
    dates = pd.Series(pd.date_range("2020-01-01", periods=150, freq="31h", tz="UTC"))
    transformer, _, rows = fit_one(dates.dt.strftime(form))
    np.testing.assert_array_equal(rows, fit_one(dates)[2])
    # The first days alone would be ambiguous, but the fit has settled the format.
    for later in (dates.dt.strftime(form), dates.astype(str), dates):
        np.testing.assert_array_equal(encode(transformer, later[:5]), rows[:5])


def test_dates_that_may_swap_day_and_month_are_an_error_but_versions_are_levels():
    with pytest.raises(ValueError, match="'c' holds dates such as '01/02/2020', which may be"):
        fit_one(["01/01/2020", "01/02/2020"])
    assert fit_one(["1.2.10", "1.3.11"] * 5)[1].levels == (("1.2.10", "1.3.11"),)


def test_durations_in_text_are_their_seconds():
    texts = [
        "2 days 03:00:00",
        "1 day, 0:00:01.5",
        "1:02:10",
        "59:30",
        "3 days",
        "-1 days +23:00:00",
    ]
    seconds = [183_600, 86_401.5, 3730, 3570, 259_200, -3600]
    np.testing.assert_array_equal(fit_one(texts)[2], fit_one(seconds)[2])


def test_durations_are_numbers():
    seconds = np.arange(30.0)
    durations = pd.Series(pd.to_timedelta(seconds, "s"))
    for form in (durations, durations.convert_dtypes(dtype_backend="pyarrow")):
        np.testing.assert_array_equal(fit_one(form)[2], fit_one(seconds)[2])


def test_lists_in_cells_are_an_error_that_names_the_column():
    with pytest.raises(TypeError, match=r"Column 'c' holds \[1\]"):
        fit_one(["a", [1]])


@pytest.mark.parametrize("declared", [["age"], [0], [True, False, False, False]])
def test_categorical_features_by_name_position_or_mask(pool, declared):
    layout = fit_front_end(pool, categorical_features=declared)[1]
    assert layout.levels[layout.names.index("age")]


def test_an_unknown_categorical_feature_is_named(pool):
    with pytest.raises(ValueError, match="categorical_features holds 'agee'"):
        fit_front_end(pool, categorical_features=["agee"])


def test_own_preprocessors_outputs_are_traced_to_their_columns(pool):
    own = make_column_transformer(
        (OneHotEncoder(), ["job"]), (SimpleImputer(add_indicator=True), ["income", "job_age"])
    )
    fitted, layout, _ = fit_front_end(pool.rename(columns={"age": "job_age"}), own)
    assert [layout.columns[source] for source in layout.sources] == [
        *["job"] * 3,
        *["income", "job_age", "income"],
    ]
    assert fitted is not own


def test_own_preprocessor_must_fill_gaps(pool):
    with pytest.raises(ValueError, match="preprocessor returned NaN"):
        fit_front_end(pool[["income"]], StandardScaler())


@pytest.mark.parametrize("spelling", ["(₹{:,.2f})", "\u2212{}", "{}-", "-{} EUR"])
def test_negative_amounts_as_accountants_write_them(spelling):
    text = ["#DIV/0!" if np.isnan(value) else spelling.format(value) for value in NUMBERS]
    np.testing.assert_array_equal(fit_one(text)[2], fit_one(-NUMBERS)[2])


def test_own_preprocessor_may_be_frozen_but_not_supervised(pool):
    scaler = StandardScaler().fit(pool[["age"]][:10])
    rows = fit_front_end(pool[["age"]], FrozenEstimator(scaler))[2]
    np.testing.assert_allclose(rows, scaler.transform(pool[["age"]]), rtol=1e-6)
    with pytest.raises(ValueError, match="preprocessor is fitted without labels"):
        fit_front_end(pool[["job"]], TargetEncoder())
