"""Reading labels as classes or as quantities, and refusing those that would be misread."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from ...support.limits import MAX_CLASSES, check_limit
from ...support.types import Vector
from ...support.warning import warn_the_caller
from ...tables.cells.amounts import is_number
from ...tables.columns.target import read_as_numbers
from ...tables.hashing import cell_hashes
from ...tables.labels import (
    class_codes,
    find_unlabeled_marks,
    is_minus_one,
    refuse_minus_one,
    refuse_unlabeled_marks,
)

REGRESSOR = "PretrainedRegressor"
# This is how Python, pandas, databases and spreadsheets print a missing value. "none" and "NA" are
# left out, because they are often classes.
_PRINTED_MISSING_VALUES = frozenset(
    ["nan", "NaN", "NaT", "None", "<NA>", "null", "NULL", "?", "n/a", "N/A", "#N/A"]
)
_SHORTEST_WORD = 4  # shorter ones differ by a letter on purpose, as in "type A" and "type B"
_TIMES_RARER = 10  # a misspelt class is at least this much rarer than the right one
# Whole numbers may be classes if they have at most this many values, or ten rows for each.
_FEW_VALUES = 30
_ROWS_PER_CLASS = 10
# A value is rare if it has fewer rows than this, and this many times fewer than the commonest.
_RARE = 5
_RARE_VALUES_IN_A_TAIL = 3  # a set of classes often has one or two
# In fewer rows, or in a smaller share, -1 may be a quantity's lowest value by chance.
_FEWEST_MARKED_ROWS = 5
_LEAST_MARKED_SHARE = 0.05


def is_quantity(y: Vector, labels: pd.Series) -> bool:
    """Return whether `fine_tune=True` learns y as a quantity, and refuse it if that is unclear.

    `y` is as the user passed it, and `labels` are those of its entries that are not missing.
    """
    if labels.dtype.kind in "mM":
        return True  # reading it as one then fails with the remedy
    counts = labels.value_counts()
    if len(counts) <= 2 or isinstance(labels.dtype, pd.CategoricalDtype):
        return False
    entries = np.asarray(y, object).ravel()
    kind = infer_dtype(entries)  # `labels` have had their integers restored
    has_few_values = len(counts) <= max(_FEW_VALUES, len(labels) / _ROWS_PER_CLASS)
    if kind in ("floating", "mixed-integer-float", "decimal"):
        if len(entries) == len(labels) or not has_few_values or (labels.to_numpy(float) % 1).any():
            return True
        cause = f"{len(counts)} whole numbers, which its missing labels may have turned into floats"
    else:
        n_rare = ((counts < _RARE) & (counts * _RARE <= counts.max())).sum()
        if kind != "integer" or (has_few_values and n_rare < _RARE_VALUES_IN_A_TAIL):
            return False
        cause = f"{len(counts)} integers, of which many are rare, as in a count"
    raise ValueError(
        f"fine_tune=True cannot tell whether y holds classes or a quantity: it has {cause}. Pass "
        'fine_tune="classification" or fine_tune="regression".'
    )


def class_positions(labels: pd.Series | np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return each label's position among `classes`, or -1 for a new class of the same type."""
    known = {name: position for position, name in enumerate(pd.Index(classes).tolist())}
    codes, names = pd.factorize(pd.Series(labels))
    example = next(iter(known))
    refuse_new_minus_one(pd.Series(names), pd.Series(classes), "y")
    spellings = {_folded(name): name for name in known if isinstance(name, str)}
    for name in (name for name in names if name not in known):
        if isinstance(name, str) and (own := spellings.get(_folded(name))):
            raise ValueError(
                f"y holds {name!r}, but the model's class is {own!r}. Spell the labels as the "
                "model's classes_ does."
            )
        is_fraction = isinstance(name, float) and name % 1 and classes.dtype != object
        if is_fraction or isinstance(name, str) != isinstance(example, str):
            raise ValueError(
                f"y holds {name!r}, but the classes are such as {example!r}. Spell the labels as "
                "the model's classes_ does."
            )
    return np.array([known.get(name, -1) for name in names])[codes]


def position_of_class(name: Hashable, classes: list[Hashable], parameter: str) -> int | None:
    """Return the position of a class that the user names, or None if it is a new one.

    1, 1.0, True and "1" name the same class. A name that cannot be meant as a new one is refused.
    """
    if name in classes:
        return classes.index(name)
    if not classes:
        return None
    keys = cell_hashes(pd.Series([name, *classes], dtype=object))
    if (is_same := keys[1:] == keys[0]).any():
        return int(is_same.argmax())
    mismatch = f"{parameter} is {name!r}, but the classes so far are {classes[:10]}."
    if isinstance(name, str) != isinstance(classes[0], str) or _folded(name) in map(
        _folded, classes
    ):
        raise ValueError(f"{mismatch} Spell it as the labels do.")
    counts = np.r_[1, np.full(len(classes), _TIMES_RARER)]
    if slip := _misspelling(np.array([name, *classes], object), counts):
        warn_the_caller(f"{mismatch} It is taken for a new class, and not for {slip[1]!r}.")
    return None


def refuse_new_minus_one(labels: pd.Series, known: pd.Series, name: str) -> None:
    """Refuse a -1 among labels that judge a model, unless it is one of the `known` classes."""
    if is_minus_one(labels).any() and not is_minus_one(known).any():
        otherwise = "If -1 really is a class, give it another name."
        refuse_minus_one(name, "although the fit has no such class", otherwise)


def encode_classes(
    labels: pd.Series, estimator_name: str, otherwise: str = REGRESSOR
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes and each label's position, if the labels can be learned as classes.

    `otherwise` is what the errors recommend for a quantity.
    """
    classes, codes = class_codes(labels)
    if classes.dtype.kind == "f" and np.isinf(classes).any():
        raise ValueError("Input y contains infinity.")
    is_fractional = classes.dtype.kind == "f" and len(classes) > 2 and (classes % 1).any()
    are_numbers = classes.dtype.kind in "iuf" or (
        classes.dtype == object and all(is_number(str(name), ".") for name in classes)
    )
    if is_fractional or (are_numbers and len(classes) > max(len(codes) / 2, 20)):
        raise ValueError(
            f"Unknown label type: continuous. {estimator_name} needs classes, but y has "
            f"{len(classes)} values such as {classes[:3].tolist()}. For a quantity, use "
            f"{otherwise}."
        )
    check_limit(len(classes), MAX_CLASSES, "y has {} classes", "Merge the rare ones.")
    if not len(classes):
        raise ValueError(
            f"{estimator_name} needs labels, but all of y is missing. MCLTransformer needs none."
        )
    if len(classes) < 2:
        raise ValueError(
            f"{estimator_name} needs 2 classes or more, but y has 1 class: {classes.tolist()}."
        )
    refuse_unlabeled_marks(labels)
    check_class_names(classes, codes)
    if are_numbers and len(classes) > max(len(codes) / 10, 20):
        warn_the_caller(
            f"{estimator_name} reads y as {len(classes)} classes, with few rows each. If it is a "
            f"quantity, use {otherwise}."
        )
    return classes, codes


def check_class_names(classes: np.ndarray, codes: np.ndarray) -> None:
    """Refuse a printed missing value and one class in two spellings, and warn of a likely typo."""
    spellings: dict[str, list[str]] = {}
    for name in (name for name in classes.tolist() if isinstance(name, str)):
        spellings.setdefault(_folded(name), []).append(name)
        if name.strip() in _PRINTED_MISSING_VALUES:
            raise ValueError(
                f"y holds the text {name!r}, which is how a missing value is printed. If those "
                f"rows have no label, pass pd.Series(y).mask(lambda v: v == {name!r}); a numpy "
                "array of strings turns NaN into text. If it really is a class, give it another "
                "name, such as 'none'."
            )
    if alike := [names for names in spellings.values() if len(names) > 1]:
        raise ValueError(
            f"y has classes that differ only in case or spaces, such as {alike[0]}. If they are "
            "one class, spell them alike, as pd.Series(y).str.strip().str.lower() does. If they "
            "are not, give them names that differ more."
        )
    if slip := _misspelling(classes, np.bincount(codes)):
        warn_the_caller(
            f"y holds the rare class {slip[0]!r}, which is one letter from {slip[1]!r}. They are "
            "kept apart. If they are one class, spell them alike."
        )


def _folded(name: Hashable) -> str:
    """Return a class's name in lower case and without extra spaces."""
    bare = " ".join(str(name).split())
    return bare.casefold() if len(bare) > 1 else bare  # the classes "a" and "A" may well differ


def _misspelling(classes: np.ndarray, counts: np.ndarray) -> tuple[str, str] | None:
    """Return a rare class and a common one that are equal once each has lost at most a letter."""
    commonest: dict[str, tuple[int, str]] = {}
    names = [(n, x) for n, x in zip(counts, classes.tolist(), strict=True) if isinstance(x, str)]
    for count, name in sorted(names, reverse=True):
        words = re.finditer(rf"[^\W\d_]{{{_SHORTEST_WORD},}}", name[:100])
        forms = [name[:n] + name[n + 1 :] for word in words for n in range(*word.span())]
        for form in [name, *forms]:
            n_others, other = commonest.setdefault(form, (count, name))
            if n_others >= _TIMES_RARER * count:
                return name, other
    return None


def as_quantities(labels: pd.Series, name: str, estimator_name: str) -> np.ndarray:
    """Return labels, of which none is missing, as finite floats. Text is read as in a column."""
    labels = labels.infer_objects().rename(name)
    if labels.dtype.kind in "biuf":
        values = labels.to_numpy(np.float64)
    elif labels.dtype.kind in "cmM":
        raise ValueError(f"{estimator_name} needs real numbers, but {name} is {labels.dtype}.")
    else:
        try:
            values = read_as_numbers(labels)
        except ValueError as error:
            raise ValueError(f"{error} For classes, use PretrainedClassifier.") from None
    if not (np.abs(values) < 1e150).all():
        raise ValueError(f"Input {name} contains infinity or a value too large to square.")
    n_marked = find_unlabeled_marks(pd.Series(values)).sum()
    if n_marked >= max(_FEWEST_MARKED_ROWS, _LEAST_MARKED_SHARE * len(values)):
        refuse_minus_one(
            name,
            f"in {n_marked} of {len(values)} rows, and no other negative number",
            "If -1 really is a value, add 1 to the labels, and take it off the predictions.",
        )
    return values
