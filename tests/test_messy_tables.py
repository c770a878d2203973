"""Tables as users bring them, in every estimator."""

import inspect

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from tabular_pretrain import MCLTransformer, PretrainedClassifier

pytestmark = pytest.mark.usefixtures("short_searches")


def with_times(frame):
    hours = np.arange(len(frame)) * 31
    return frame.assign(
        seen=pd.Timestamp("2020-01-01") + pd.to_timedelta(hours, "h"),
        stay=pd.to_timedelta(hours % 100, "h"),
        member=hours % 3 == 0,
    )


def written(frame, spell, blank):
    return frame.assign(income=[blank if np.isnan(v) else spell(v) for v in frame["income"]])


# Each changes several columns at once, since each costs a fit.
SPELLINGS = [
    lambda frame: written(frame, str, " ").assign(
        seen=frame["seen"].dt.strftime("%d/%m/%Y %H:%M"),
        age=[str(age) if age % 2 else float(age) for age in frame["age"]],
    ),
    lambda frame: written(frame, "${:,.2f}".format, "?").assign(
        seen=frame["seen"].dt.tz_localize("UTC").dt.tz_convert("Etc/GMT-9"),
        id=[f"u{n}" for n in range(len(frame))],
        one=1,
        nothing=np.nan,
    ),
    lambda frame: written(frame, lambda value: f"{value:.2f} %".replace(".", ","), None).assign(
        stay=frame["stay"].astype(str), seen=frame["seen"].astype(str)
    ),
]
DTYPES = {"job": "category", "city": "string", "member": "boolean", "age": pd.SparseDtype(float)}
CONTAINERS = [
    lambda frame: (
        frame.astype(DTYPES).set_axis(range(frame.shape[1]), axis=1).set_axis([7] * len(frame))
    ),
    lambda frame: frame.convert_dtypes(dtype_backend="pyarrow").set_axis(
        [("a", name) for name in frame], axis=1
    ),
    pl.from_pandas,
]


@pytest.mark.filterwarnings("ignore::tabular_pretrain.LabelsUnlikePoolWarning")
def test_other_forms_of_a_column_give_the_same_result(reader, X, y, pool):
    X, pool = with_times(X), with_times(pool[:200])
    expected = reader.fit_output(X, y, pool)
    # Only the front end reads the cells, but each estimator handles the frame.
    forms = CONTAINERS + SPELLINGS * (reader.name == "PretrainedClassifier")
    for number, form in enumerate(forms):
        result = reader.fit_output(form(X), y, form(pool))
        np.testing.assert_array_equal(result, expected, err_msg=f"form {number}")


@pytest.mark.filterwarnings("ignore::tabular_pretrain.LabelsUnlikePoolWarning")
def test_hostile_columns_give_finite_output_of_bounded_width(reader, X, y, pool):
    def hostile(frame, in_pool):
        n = np.arange(len(frame))
        return frame.assign(
            outlier=np.where(n == 3, 1e30, n),
            heavy=1 / (n + 0.01) ** 3,
            zeros=(n == 5) * 9.0,
            code=2**60 + n * 2**20,
            only_in_pool=n * in_pool,
            text=[f"free text {each // 2}" for each in n],
        )

    X, pool = hostile(X, 0), hostile(pool, 1)
    estimator = reader.make(categorical_features=["age"]).fit(X, y, X_unlabeled=pool)
    assert np.isfinite(reader.output(estimator, pool)).all()
    assert estimator.column_report_.loc["text", "width"] <= 102
    assert estimator.column_report_.loc["age", "read_as"] == "category"


def test_infinity_is_missing_with_a_warning(reader, X, y):
    with pytest.warns(UserWarning, match="'income' holds infinity"):
        result = reader.fit_output(X.fillna({"income": np.inf}), y)
    np.testing.assert_array_equal(result, reader.fit_output(X, y))


def test_unreadable_tables_are_errors_that_name_the_cause(subject, X, y, pool):
    for table, rest, error, message in [
        (X.assign(fee=["1,234", "12"] * 30), None, ValueError, "'fee' holds '1,234'"),
        (X.assign(day=["01/02/2020", "02/02/2020"] * 30), None, ValueError, "'day' holds dates"),
        (X.assign(tags=[["a"]] * 60), None, TypeError, "'tags' holds"),
        (X.assign(tags=[{"a": 1}] * 60), None, TypeError, "'tags' holds"),
        (X[["age", "age"]], None, ValueError, r"named \['age'\]"),
        (X, pool.drop(columns="job"), ValueError, r"lacks columns .*\['job'\]"),
        (sparse.eye(60, format="csr"), None, TypeError, "Sparse data was passed for X"),
        (np.zeros((60, 10_001)), None, ValueError, "10,001 columns, but the limit is 10,000"),
    ]:
        with pytest.raises(error, match=message):
            subject.make().fit(table, y, X_unlabeled=rest)


def test_later_tables_may_differ_in_form_from_the_fit(reader, X, y, pool):
    X, pool = (frame.assign(code=frame["age"] // 30 * 10) for frame in (X, pool))
    settings = {"categorical_features": ["code"]}
    estimator = reader.make(**settings).fit(X, y, X_unlabeled=pool)
    expected = reader.output(estimator, X)
    forms = [
        lambda frame: frame[frame.columns[::-1]].assign(target=1),
        lambda frame: frame.astype({"age": float, "code": float}),
        lambda frame: frame.astype(
            {"code": str, "job": pd.CategoricalDtype(["pilot", "x", "nurse", "cook"])}
        ),
    ]
    for form in forms:
        np.testing.assert_array_equal(reader.output(estimator, form(X)), expected)
    # All read a pool in the same way, so one stands for them.
    for form in forms * (reader.name == "PretrainedClassifier"):
        np.testing.assert_array_equal(reader.fit_output(X, y, form(pool), **settings), expected)
    typed = X.assign(job=" " + X["job"].str.upper(), city=X["city"].str.normalize("NFD"))
    np.testing.assert_array_equal(reader.output(estimator, typed), expected)
    assert np.isfinite(reader.output(estimator, X[:1].assign(job="poet", age=None))).all()
    with pytest.raises(ValueError, match=r"X lacks columns .*\['age'\]"):
        reader.output(estimator, X.drop(columns="age"))


def test_ten_rows_of_one_column_and_an_empty_pool_still_train(subject, X, y):
    X, y = X[["age"]][:10], X["age"][:10] > 40
    trained = subject.fit_output(X, y, X[:0])
    assert not np.allclose(trained, subject.fit_output(X, y, X[:0], learning_rate=1e-12))


def test_a_missing_label_is_an_unlabelled_row(kind, X, y, pool):
    expected = kind.fit_output(X, y, pool[:50])
    # All find the blanks in the same way, so one is given each of them.
    for blank in (np.nan, None, pd.NA) if kind.name == "PretrainedClassifier" else (None,):
        estimator = kind.make().fit(pd.concat([X, pool[:50]]), [*y, *[blank] * 50])
        np.testing.assert_array_equal(kind.output(estimator, X), expected)


def test_labels(kind, X, y, pool):
    estimator = kind.make()
    assert np.isfinite(kind.fit_output(pool[:200], np.arange(200) < 2)).all()
    assert np.isfinite(kind.fit_output(X[:10], [0] * 9 + [1], pool[:100])).all()
    if not get_tags(estimator).target_tags.required:
        return
    with pytest.raises(ValueError, match="all of y is missing"):
        estimator.fit(X, [None] * 60)
    if "Regressor" in kind.name:
        return
    # Elsewhere, -1 often marks a row without a label.
    for classes in [[-1, 1]] + [["a", "b"], [False, True]] * (kind.name == "PretrainedClassifier"):
        assert estimator.fit(X, pd.Categorical(classes)[y]).classes_.tolist() == classes
        assert not is_classifier(estimator) or set(estimator.predict(X)) <= set(classes)
    for labels, message in [(y * 0, "1 class"), (X["age"] / 7, "continuous")]:
        with pytest.raises(ValueError, match=message):
            estimator.fit(X, labels)


def test_limits_on_classes_and_encoded_width(rng):
    with pytest.raises(ValueError, match="1,001 classes, but the limit is 1,000"):
        PretrainedClassifier().fit(np.eye(1001, 2), [f"c{n}" for n in range(1001)])
    codes = rng.permuted(np.tile(np.arange(100)[:, None], (5, 201)), axis=0)
    with pytest.raises(ValueError, match="20,100 numbers a row, but the limit is 20,000"):
        MCLTransformer(categorical_features=range(201)).fit(codes)


def test_the_report_has_a_row_for_each_column(reader, X, y):
    table = X.assign(
        fee=["1,5", "?", "2,25"] * 20,
        day=["13.01.2020", "14.02.2020"] * 30,
        id=[f"u{n}" for n in range(60)],
        one=1,
        nothing=None,
    )
    report = reader.make().fit(table, y).column_report_
    assert report.index.tolist() == list(table)
    assert report.loc["job"].tolist() == ["category", 3, 0, ""]
    assert report.loc["fee"].tolist() == ["number (decimal comma)", 2, pytest.approx(1 / 3), ""]
    assert report.loc["day"].tolist() == ["date (%d.%m.%Y)", 4, 0, ""]
    assert report.loc["one"].tolist() == ["left out", 0, 0, "constant"]
    assert report.loc["nothing"].tolist() == ["left out", 0, 1, "all missing"]
    assert "identifier" in report.loc["id", "left_out_because"]


CHANGES = {
    "'age' is all missing": lambda X: X.assign(age=np.nan),
    "'job' holds mostly levels": lambda X: X.assign(job="ex-" + X["job"]),
    "'age' has another scale": lambda X: X.assign(age=X["age"] * 12),
    "'income' has another scale": lambda X: X.assign(income=X["income"] / 1000),
}


def test_rows_unlike_those_of_the_fit_draw_a_warning(kind, X, y, pool):
    estimator = kind.make().fit(X, y)
    for ordinary in (pool, pool[pool["age"] > 70], pool.assign(age=30)):
        kind.output(estimator, ordinary)
    for message, change in CHANGES.items():
        kind.output(estimator, change(pool)[:3])
        with pytest.warns(
            UserWarning, match=f"{kind.name} was fitted on: column {message}"
        ) as told:
            kind.output(estimator, change(pool))
        assert told[0].filename == inspect.getfile(type(kind))  # the line that called


def test_a_row_may_be_served_as_a_record_and_without_unused_columns(reader, X, y):
    estimator = reader.make().fit(X.assign(id=[f"u{n}" for n in range(60)], one=1), y)
    expected = reader.output(estimator, X[:3].assign(id="u", one=1))
    records = X[:3].to_dict("records")
    for rows in (X[:3], records, X[:3].to_dict("list"), X[:3].to_dict()):
        np.testing.assert_array_equal(reader.output(estimator, rows), expected)
    np.testing.assert_allclose(reader.output(estimator, records[0]), expected[:1], rtol=1e-12)
    with pytest.raises(ValueError, match=r"X lacks columns .*\['age'\]"):
        reader.output(estimator, X.drop(columns="age").iloc[0].to_dict())
    for flat in (X.iloc[0], X.iloc[0].tolist()):
        with pytest.raises(ValueError, match="one row is a dict") as caught:
            reader.output(estimator, flat)
        assert X["job"][0] not in str(caught.value)


def test_columns_that_can_only_be_matched_by_position_draw_a_warning(reader, X, y):
    with pytest.warns(UserWarning, match=f"valid feature names, but {reader.name} was fitted with"):
        reader.output(reader.make().fit(X, y), X.to_numpy())
    with pytest.warns(
        UserWarning, match=f"X has feature names, but {reader.name} was fitted without"
    ):
        reader.output(reader.make().fit(X.to_numpy(), y), X)
