"""A cell is read by itself, as the value that it was, or its column is named."""

import datetime
import io
import re
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tabular_pretrain import load

COUNTS = list(range(1, 41))


def written(pattern, values=COUNTS):
    return [pattern.format(value) for value in values]


def follow(error, number=0, **names):
    """Run a piece of a message's advice."""
    calls = re.findall(r"(?:pandas\.to_\w+|column\.replace)\((?:[^()]|\([^()]*\))*\)", str(error))
    return eval(calls[number], {"pandas": pd} | names)


def test_a_time_does_not_take_its_neighbors_offset(fit):
    fitted = fit(pd.date_range("2020-01-01", periods=50, freq="31h").astype(str))
    batch = ["2020-05-01T10:00:00+09:00", "2020-05-01T10:00:00", "2020-05-01 10:00Z", "2020-05-01"]
    expected = pd.to_datetime([f"2020-05-01 {hour:02}:00" for hour in (1, 10, 10, 0)])
    assert_array_equal(fitted(batch), fitted(expected))


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%b %d, %Y"])
def test_dates_may_differ_in_their_clocks(fit, form):
    days = pd.date_range("2020-01-01", periods=48, freq="36h")
    texts = [day.strftime(form + " %H:%M" * bool(day.hour)) for day in days]
    assert_array_equal(fit(texts).rows, fit(days).rows)
    assert_array_equal(fit(texts[1:]).rows, fit(days[1:]).rows)


def test_a_format_that_only_pandas_knows(fit):
    days = pd.date_range("2020-01-01", periods=48, freq="31h")
    assert_array_equal(fit(days.strftime("%a %b %d %H:%M:%S %Y")).rows, fit(days).rows)


def test_today_is_no_date(fit):
    with pytest.raises(ValueError, match=r"'c' is read as dates .* holds 'today'"):
        fit(pd.date_range("2020-01-01", periods=5))(["today"])


@pytest.mark.parametrize(
    ("pattern", "other"),
    [("{} kg", "50 lb"), ("{} kg", "50k"), ("${}", "€50"), ("{}k", "50 kg"), ("{} MW", "50 mW")],
)
def test_another_unit_is_named(fit, pattern, other):
    fitted = fit(written(pattern))
    with pytest.raises((ValueError, UserWarning), match=f"'c' .*{other!r}"):
        fitted([other])
    assert fitted.odd([pattern.format(5), other])["c"].tolist() == [False, True]


@pytest.mark.parametrize(
    ("pattern", "text", "number"),
    [
        ("{}k", "50M", 50e6),
        ("{}k", "1.5m", 1.5e6),
        ("{}", "2 million", 2e6),
        ("{} Million", "2 Billion", 2e9),
        ("{} €", "2.50 €", 2.5),
        ("${}M", "$1.5bn", 1.5e9),
        ("{} €", "3M€", 3e6),
        ("{} m", "1.5m", 1.5),
        ("{} kg", "7KG", 7),
        ("{} kg", "7", 7),
        ("{} years", "1 year", 1),
        ("{} years", "10+ years", 10),
        ("{} m²", "12 m2", 12),
        ("{},000+", "1,000,000+", 1e6),
        ("{},50", Decimal("2.125"), 2.125),
        ("{},50", 2.125, 2.125),
    ],
)
def test_what_a_cell_is_worth(fit, pattern, text, number):
    fitted = fit([*written(pattern), "?"])
    assert_array_equal(fitted([text, pattern.format(1)])[0], fitted([number])[0])
    assert fitted([number])[0, 0] != fitted([number * 1.1])[0, 0]


@pytest.mark.parametrize(
    ("values", "cell", "message"),
    [
        (written("{}%"), 0.5, "was in '%' in fit"),
        (COUNTS, "50%", "had no unit in fit"),
        (written("{},50"), "2.125", "had decimal commas in fit"),
        (COUNTS, pd.Timedelta("1h"), "was read as numbers in fit, but holds durations"),
        (written("{}:05"), "1:02:10", "was written as mm:ss in fit"),
        (written("{}:05", range(20)), "1:05:00", "was written as h:mm in fit"),
        (written("{} €"), "1.200 €", "had no points in fit, and that in '1.200 €'"),
        (written("1:{:02}:10"), "4:05", "was written as h:mm:ss in fit"),
    ],
)
def test_a_cell_with_two_readings_draws_a_warning(fit, values, cell, message):
    fitted = fit(values)
    with pytest.warns(UserWarning, match=f"Column 'c' {message}"):
        fitted([cell])


def test_several_units_are_several_numbers(fit):
    fitted = fit(written("{} kg") + written("{} lb", range(30)))
    assert fitted.front_end.layout.names == ("c_kg", "c_kg_missing", "c_lb", "c_lb_missing")
    assert_array_equal(fitted(["7 kg"])[0], [*fit([*COUNTS, None])([7])[0], 0, 1])
    assert "units 'kg', 'lb'" in fitted.read_as
    with pytest.raises(ValueError, match="'c' was in 'kg' or 'lb' in fit, but holds '7'"):
        fitted([7])


def test_numbers_that_came_as_numbers_are_never_ambiguous(fit):
    assert_array_equal(fit([97.622, 250.0, "?"]).rows, fit([97.622, 250.0, None]).rows)


@pytest.mark.parametrize(
    ("levels", "served"),
    [
        (["01234", "98765"], [1234, 98765]),
        ([10, 20], ["10.0", "2e1"]),
        ([True, False], [1, 0]),
        ([True, False], [1.0, 0.0]),
        ([1, 0], ["true", "FALSE"]),
        ([0.1, 0.2, 1 / 3], np.float32([0.1, 0.2, 1 / 3])),
        (np.float32([0.1, 0.2]), [0.1, 0.2]),
        ([2.5, 3.0], [Decimal("2.50"), Decimal("3.00")]),
        (["NA", "US"], [None, "US"]),
        ([None, "US"], ["nan", "US"]),
        (pd.to_datetime(["2020-01-01", "2020-02-01"]), ["2020-01-01T00:00:00.000Z", "2020-02-01"]),
        (["14:09", "08:00"], [datetime.time(14, 9), datetime.time(8)]),
        (written("{:04}", range(150)), range(150)),
    ],
)
def test_a_level_is_found_in_another_type(fit, levels, served):
    fitted = fit(
        pd.concat([pd.Series(levels)] * 5 + [pd.Series(levels)[::2]] * 3), categories=["c"]
    )
    assert_array_equal(fitted(served), fitted(levels))
    assert not fitted.odd(served)["c"].any()


def test_a_level_that_may_be_several_or_has_lost_digits_draws_a_warning(fit):
    fitted = fit(["01", "001", "123456789"] * 5)
    assert len(np.unique(fitted.rows)) == 3
    with pytest.warns(UserWarning, match="'c' holds '1', which may be any of several levels"):
        fitted([1])
    with pytest.warns(UserWarning, match="'c' holds codes .* as floats, which drop digits"):
        fitted(np.float32([123456789]))


def test_a_time_of_day_is_the_same_as_text_and_as_an_object(fit):
    times = [datetime.time(hour, 9) for hour in range(24)]
    texts = [time.strftime("%H:%M") for time in times]
    for fitted in (fit(texts), fit(times), fit(texts[:9], pool=times * 2)):
        assert_array_equal(fitted(times), fitted(texts))
        assert_allclose(np.diff(fitted(texts)[:, 0], 2), 0, atol=1e-6)


def test_durations_as_pandas_and_people_spell_them(fit):
    texts = ["P1DT2H0M0S", "1h 30m", "45 min", "PT1.5S", "P-1DT23H0M0S"]
    assert_array_equal(fit(texts).rows, fit([93_600, 5400, 2700, 1.5, -3600]).rows)


@pytest.mark.parametrize(
    ("unit", "per_day"), [("s", 86_400), ("ms", 864 * 10**5), ("ns", 864 * 10**11)]
)
def test_dates_that_became_numbers_get_advice_that_works(fit, unit, per_day):
    days = pd.Series(range(18_000, 18_030))
    fitted = fit(pd.to_datetime(days, unit="D"))
    with pytest.raises(ValueError, match=r"'c' is read as dates.*writes 'ms'") as caught:
        fitted(days * per_day)
    advice = str(caught.value).replace("...", repr(unit))
    assert_array_equal(fitted(follow(advice, column=days * per_day)), fitted.rows)


def test_durations_that_became_numbers_get_advice_that_works(fit):
    seconds = pd.Series(COUNTS)
    fitted = fit(pd.to_timedelta(seconds, "s"))
    with pytest.warns(UserWarning, match="'c' is read as durations.*to_json writes 'ms'") as caught:
        assert_array_equal(fitted(seconds), fitted.rows)
    advice = str(caught[0].message).replace("...", "'ms'")
    assert_array_equal(fitted(follow(advice, column=seconds * 1000)), fitted.rows)


@pytest.mark.parametrize(
    ("texts", "thousands", "decimals"),
    [
        (["$1,234", "$12", "?", "($5,678)"], [1234, 12, None, -5678], [1.234, 12, None, -5.678]),
        (["950 €", "1.200 €", None], [950, 1200, None], [950, 1.2, None]),
        (["97,622", "250", "8,001"], [97_622, 250, 8001], [97.622, 250, 8.001]),
    ],
)
def test_both_pieces_of_advice_on_a_doubtful_mark_work(fit, texts, thousands, decimals):
    with pytest.raises(ValueError, match="may mark thousands or decimals") as caught:
        fit(texts)
    for number, meant in enumerate([thousands, decimals]):
        mended = follow(caught.value, number, column=pd.Series(texts))
        assert_array_equal(fit(mended.where(mended.notna(), "?")).rows, fit(meant).rows)


def test_the_advice_on_doubtful_or_unread_dates_works(fit):
    texts = pd.Series(["01/02/2020", "03/02/2020 10:00", "?"])
    with pytest.raises(ValueError, match="'c' holds dates such as") as caught:
        fit(texts)
    meant = pd.to_datetime(["2020-02-01 00:00", "2020-02-03 10:00", None])
    assert follow(caught.value, column=texts).equals(pd.Series(meant))

    texts = pd.Series(["13/01/2020", *written("01/{}/2020", range(1, 30))] * 5)
    with pytest.warns(UserWarning, match="'c' holds times like '13/01/2020'") as warned:
        fit(texts)
    advice = str(warned[0].message).replace("dayfirst=True", "dayfirst=False")
    assert follow(advice, column=texts).dt.day.tolist() == [13, *range(1, 30)] * 5
    assert fit(texts, categories=["c"]).read_as == "category"


def test_one_message_names_every_column_and_no_record(fit):
    table = pd.DataFrame(
        {
            "fee": ["1,234", "12"],
            "day": ["01/02/2020", "02/02/2020"],
            "who": [{"name": "secret"}, None],
            "age": [1, 2],
        }
    )
    with pytest.raises(
        ValueError, match=r"(?s)'fee' holds.*'day' holds.*'who' holds a dict"
    ) as caught:
        fit(table)
    assert "secret" not in str(caught.value)
    fitted = fit(pd.DataFrame({"a": [1, 2], "b": [1, 2]}))
    with pytest.raises(ValueError, match=r"(?s)'a' was read.*'b' was read") as caught:
        fitted(pd.DataFrame({"a": ["x"], "b": ["y" * 10_000]}))
    assert len(str(caught.value)) < 300


@pytest.mark.parametrize("n_lettered", [5, 30])
def test_codes_among_numbers_are_a_category(fit, n_lettered):
    codes = ["250.83", "E909", *written("{}", range(300, 500)), *written("V{}", range(n_lettered))]
    fitted = fit(codes * 5)
    assert fitted.read_as == "category with counts (numbers among other cells)"
    assert fitted.front_end.report.loc["c", "missing_share"] == 0


@pytest.mark.parametrize(
    ("texts", "clean"),
    [
        (
            written("{}M") + written("{}.5k"),
            [n * 1e6 for n in COUNTS] + [n * 1e3 + 500 for n in COUNTS],
        ),
        (written("{}"), COUNTS),
        (written("2020-01-{:02}", range(1, 29)), list(pd.date_range("2020-01-01", periods=28))),
        ([*written("0:{:02}:00"), "0:00:01"], [60 * n for n in COUNTS] + [1]),
    ],
)
def test_a_few_phrases_among_values_are_missing_and_in_the_report(fit, texts, clean):
    fitted = fit([*texts, *["Varies with device", "ask us"] * 5])
    assert_array_equal(fitted.rows, fit([*clean, *[None] * 10]).rows)
    assert "'Varies with device', 'ask us' as missing" in fitted.read_as
    assert_array_equal(fitted(["Varies with device"]), fitted([None]))
    with pytest.warns(UserWarning, match="'c' holds 'many', which is read as missing"):
        assert_array_equal(fitted(["many"]), fitted([None]))


def test_numbers_in_too_many_units_are_not_left_out_in_silence(fit):
    texts = [f"{n} {unit}" for n in range(10) for unit in ("g", "kg", "oz", "lb", "ml")]
    table = pd.DataFrame({"c": texts, "other": range(50)})
    with pytest.warns(UserWarning, match="'c' holds numbers, but also '0 kg'.* left out"):
        fit(table)
    assert (
        fit(pd.DataFrame({"c": texts * 5, "other": np.arange(250) / 2}), categories=["c"]).read_as
        == "category"
    )


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize(("mark", "decimal"), [(";", ","), (";", "."), ("\t", ","), ("|", ".")])
def test_a_file_split_at_the_wrong_character_is_refused(fit, mark, decimal, header):
    table = pd.DataFrame({"a": np.arange(30) + 0.5, "b": np.arange(30) + 0.25, "c": 1.5})
    text = table.to_csv(sep=mark, decimal=decimal, index=False, header=header)
    names = "infer" if header else None
    with pytest.raises(ValueError, match=re.escape(f"sep={mark!r}")):
        fit(pd.read_csv(io.StringIO(text), header=names))
    mended = pd.read_csv(io.StringIO(text), header=names, sep=mark)
    assert_array_equal(fit(mended).rows, fit(table).rows)


def test_a_separator_inside_one_column_is_ordinary(fit):
    assert fit(pd.DataFrame({"c": ["a;b", "a;c"] * 5, "x;y": range(10)})).read_as == "category"


def test_a_model_of_the_first_rules_keeps_its_reading_and_gains_the_corrections():
    folder = Path(__file__).parents[1] / "saving" / "format1_every_kind"
    model, row = load(folder / "DAETransformer.model"), pd.read_csv(folder / "rows.csv")[:1]
    for served, same in [
        ({"budget": "50k"}, {"budget": 50}),
        ({"weight": Decimal("2.125")}, {"weight": "2,125 kg"}),
    ]:
        assert_array_equal(
            model.transform(row.assign(**served)), model.transform(row.assign(**same))
        )
    assert model.check_rows(row.assign(items=-999, shop="Oslo")).sum().to_numpy().nonzero()[
        0
    ].tolist() == [0, 6]


def test_whole_days_are_durations(fit):
    days = pd.to_timedelta(COUNTS, "D")
    assert_array_equal(fit(written("{} days")).rows, fit(days).rows)
    assert_array_equal(fit(days)(["5 days"]), fit(days).rows[[4]])


@pytest.mark.parametrize(
    ("values", "cell", "seconds"),
    [
        (written("{}:05"), "1:05:00", 3900),
        (written("{}:05"), "00:45:00", 2700),
        (written("{}:05", range(9)), "1:05:00", 3900),
        (written("{:02}:05", range(9)), pd.Timedelta("14h 9min"), 50_940),
        (written("{:02}:05", range(9)), "PT14H9M", 50_940),
    ],
)
def test_another_form_among_two_parts_draws_a_warning(fit, values, cell, seconds):
    fitted = fit(values)
    with pytest.warns(UserWarning, match="Column 'c' was written as"):
        assert_array_equal(fitted([cell]), fitted([f"{seconds // 60}:00"]))


def test_times_of_day_in_several_forms(fit):
    fitted = fit(written("{:02}:09", range(24)), pool=written("{:02}:09:30", range(24)))
    assert_array_equal(fitted(["14:09", "2:09 PM", "12:09am"]), fitted.rows[[14, 14, 0]])


@pytest.mark.parametrize(
    ("X", "pool", "message"),
    [
        (
            [*written("{}"), *written("{} km", range(5))],
            None,
            "has the unit 'km' in only some cells",
        ),
        (COUNTS[:5], written("{} lb"), "has the unit 'lb' in only some cells"),
        (written("{}.125"), written("{},25"), "has decimal commas in X_unlabeled"),
    ],
)
def test_a_notation_that_other_cells_impose_draws_a_warning(fit, X, pool, message):
    with pytest.warns(UserWarning, match=f"Column 'c' {message}"):
        fit(X, pool)


@pytest.mark.parametrize(
    ("values", "read_as"),
    [
        (written("{}00m") + written("{} km"), "one for each of the units 'km', 'm'"),
        (written("5'{}", range(12)) * 5, "category"),
        (written("{} mWh") + written("{} MWh"), "units 'MWh', 'mWh'"),
        (written("{} Mb") + written("{} MB"), "units 'MB', 'Mb'"),
    ],
)
def test_what_looks_alike_is_kept_apart(fit, values, read_as):
    assert read_as in fit(values).read_as


def test_a_year_of_two_digits_in_front_gets_advice_that_works(fit):
    days = pd.Series(pd.date_range("2020-01-01", periods=400))
    with pytest.raises(ValueError, match="may begin with the day or the year") as caught:
        fit(texts := days.dt.strftime("%y-%m-%d")[days.dt.day < 29])
    assert (follow(caught.value, column=texts) == days[texts.index]).all()


def test_dates_of_the_pool_that_became_numbers_are_named(fit):
    days = pd.date_range("2020-01-01", periods=9)
    with pytest.raises(ValueError, match=r"'c' holds numbers in X_unlabeled.*to_datetime"):
        fit(days, pool=range(9))


def test_a_pool_may_have_one_phrase_for_a_number(fit):
    assert len(np.unique(fit(COUNTS, pool=["not asked"] * 50).rows[:, 0])) == len(COUNTS)


@pytest.mark.parametrize(
    ("text", "mark"),
    [
        ("weight, kg;height, m;c\n0,5;0,25;a\n1,5;1,25;b\n", ";"),
        ("0,5;7,25\n1,5;1,25\n2,5;2,25\n", ";"),
        ("Report\nby me\n" + "1;2.5;3\n4;5.5;6\n" * 10, ";"),
        ("a b c\n1 2 3\n4 5 6\n", " "),
    ],
)
def test_other_files_that_are_split_wrongly(fit, text, mark):
    with pytest.raises(ValueError, match=f"sep={mark!r}"):
        fit(pd.read_csv(io.StringIO(text)))


@pytest.mark.parametrize("first", ["sep=,", "Report,,", "```csv"])
def test_a_line_above_the_header_draws_a_warning(fit, first):
    with pytest.warns(UserWarning, match="skiprows="):
        fit(pd.read_csv(io.StringIO(f"{first}\na,b,c\n" + "1,2,x\n3,4,y\n" * 5)))


def test_a_file_without_a_header_may_have_a_space_after_each_separator(fit):
    with pytest.raises(ValueError, match="sep=';'"):
        fit(pd.read_csv(io.StringIO("39; clerk; 0; 40\n50; cook; 7; 13\n"), header=None))


def test_points_that_pandas_took_for_decimals_draw_a_warning(fit):
    text = "area;rooms\n1.185;2,5\n950;1\n12.050;7,25\n"
    with pytest.warns(UserWarning, match=r"points in \['area'\] may have marked thousands"):
        fit(pd.read_csv(io.StringIO(text), sep=";"))
    fit(pd.read_csv(io.StringIO(text.replace("1.185", "0.185")), sep=";"))


@pytest.mark.parametrize("cell", ["by\xa0post", "\uff42y post", "By post."])
def test_a_new_level_that_looks_like_a_known_one_draws_a_warning(fit, cell):
    with pytest.warns(UserWarning, match="'c' holds .* looks like one of the fit"):
        assert fit(["by post", "by card"] * 9)([cell]).item() == -1


@pytest.mark.parametrize(("pattern", "cell"), [("{}0.000 €", "950 €"), ("${}0,000", "$950")])
def test_a_cell_that_casts_doubt_on_the_mark_of_the_fit_is_refused(fit, pattern, cell):
    fitted = fit(written(pattern))
    with pytest.raises(ValueError, match=r"'c' had a '.' before the last three digits"):
        fitted([cell])
    assert np.isfinite(fitted([950])).all()


@pytest.mark.parametrize(
    "years",
    [[1955, 1984], [1955, 2010], range(1920, 2006), range(1930, 1956), range(2020, 2056)],
)
def test_years_of_two_digits_get_the_century_that_keeps_them_together(fit, years):
    days = pd.to_datetime([f"{year}-03-25" for year in years] * 3)
    fitted = fit(texts := days.strftime("%d/%m/%y"))
    assert_array_equal(fitted.rows, fit(days).rows)
    for later in (texts[:1], days[:1], days[:1].astype(str)):
        assert_array_equal(fitted(later), fitted.rows[:1])


@pytest.mark.parametrize("others", [[], written("{}")])
def test_opposite_limits_are_two_levels(fit, others):
    fitted = fit(["<60", ">60"] * 100 + others * 5)
    assert fitted.read_as.startswith("category")
    assert (fitted.rows[0] != fitted.rows[1]).any()


@pytest.mark.parametrize("numbers", [["01"], ["24"], ["01", "03"]])
def test_months_with_a_number_that_may_be_a_day_are_a_category(fit, numbers):
    months = pd.date_range("2021-01-01", periods=12, freq="MS").strftime("%b")
    with pytest.warns(UserWarning, match="whose number may be a day or a year"):
        fitted = fit([f"{month}-{number}" for month in months for number in numbers] * 10)
    assert fitted.read_as.startswith("category")


@pytest.mark.parametrize("pattern", ["13:99:{}", "13:45:{}", "{}:75", "123-45-{:04}"])
def test_ids_that_only_resemble_times_are_ids(fit, pattern):
    table = pd.DataFrame({"c": written(pattern, range(100, 300)), "other": range(200)})
    assert "identifier" in fit(table).front_end.report.loc["c", "left_out_because"]


@pytest.mark.parametrize("other", ["Málaga ", " Málaga", "MÁLAGA", "ma\u0301laga"])
def test_spellings_that_are_one_level_later_are_one_in_the_fit(fit, other):
    fitted = fit(["Málaga", other, "Málaga", "Lyon"] * 20)
    assert fitted.front_end.layout.levels == (("Málaga", "Lyon"),)
    assert fitted.rows[:4, 0].tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize("codes", [["a", "A"], ["mWh", "MWh"]])
def test_codes_that_differ_in_case_stay_apart(fit, codes):
    assert set(fit(codes * 20).front_end.layout.levels[0]) == set(codes)
