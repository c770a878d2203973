"""Labels as classes or as quantities."""

import re

import numpy as np
import pandas as pd

from ...support.limits import MAX_CLASSES, check_limit
from ...support.warning import warn_the_caller
from ...tables.cells.amounts import is_number
from ...tables.columns.target import read_as_numbers
from ...tables.labels import class_codes

# As Python, pandas, databases and spreadsheets print a gap. "none" and "NA" are often classes.
_MARKS_OF_NO_LABEL = {
    "nan",
    "NaN",
    "NaT",
    "None",
    "<NA>",
    "null",
    "NULL",
    "?",
    "n/a",
    "N/A",
    "#N/A",
}
_SHORTEST_WORD = 4  # shorter ones differ by a letter on purpose, as in "type A" and "type B"
_TIMES_RARER = 10  # than the class that it may be a slip for
REGRESSOR = "PretrainedRegressor"


def class_positions(labels: pd.Series | np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each label's position among `classes`, or -1 for a new class of the same type."""
    known = {name: position for position, name in enumerate(pd.Index(classes).tolist())}
    codes, names = pd.factorize(pd.Series(labels))
    example = next(iter(known))
    for name in (name for name in names if name not in known):
        is_fraction = isinstance(name, float) and name % 1 and classes.dtype != object
        if is_fraction or isinstance(name, str) != isinstance(example, str):
            raise ValueError(f"y holds {name!r}, but the classes are such as {example!r}.")
    return np.array([known.get(name, -1) for name in names])[codes]


def encode_classes(
    labels: pd.Series, estimator_name: str, otherwise: str = REGRESSOR
) -> tuple[np.ndarray, np.ndarray]:
    """`class_codes`, of labels that can be learned as classes. `otherwise` takes a quantity."""
    classes, codes = class_codes(labels)
    if classes.dtype.kind == "f" and np.isinf(classes).any():
        raise ValueError("Input y contains infinity.")
    is_fractional = classes.dtype.kind == "f" and (classes % 1).any()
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
    warn_of_typos(classes, codes)
    if are_numbers and len(classes) > max(len(codes) / 10, 20):
        warn_the_caller(
            f"{estimator_name} reads y as {len(classes)} classes, with few rows each. If it is a "
            f"quantity, use {otherwise}."
        )
    return classes, codes


def warn_of_typos(classes: np.ndarray, codes: np.ndarray) -> None:
    spellings: dict[str, list[str]] = {}
    for name in (name for name in classes.tolist() if isinstance(name, str)):
        bare = " ".join(name.split())
        # As classes, the letters "a" and "A" may well differ.
        spellings.setdefault(bare.casefold() if len(bare) > 1 else bare, []).append(name)
        if bare in _MARKS_OF_NO_LABEL:
            warn_the_caller(
                f"y holds the text {name!r}, which is read as a class. Mark an unlabelled row with "
                "None; a numpy array of strings turns NaN into text."
            )
    if alike := [names for names in spellings.values() if len(names) > 1]:
        warn_the_caller(
            f"y has classes that differ only in case or spaces, such as {alike[0]}. They are kept "
            "apart. If they are one class, spell them alike."
        )
    elif slip := _misspelling(classes, np.bincount(codes)):
        warn_the_caller(
            f"y holds the rare class {slip[0]!r}, which is one letter from {slip[1]!r}. They are "
            "kept apart. If they are one class, spell them alike."
        )


def _misspelling(classes: np.ndarray, counts: np.ndarray) -> tuple[str, str] | None:
    """A rare class and a common one that are the same once each has lost at most one letter."""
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
    """Return labels without gaps as finite floats. Text is read as the front end reads it."""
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
    return values
