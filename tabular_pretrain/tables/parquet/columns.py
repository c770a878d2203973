"""One set of columns and types for the files of a folder."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
from pyarrow import types

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"  # how a folder's name spells a missing value
_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")  # a code like 007 stays text
# Arrow's type for each kind of column that pandas infers.
_TYPES = {
    "integer": pa.int64(),
    "floating": pa.float64(),
    "mixed-integer-float": pa.float64(),
    "boolean": pa.bool_(),
}


def partition_values(paths: Sequence[str], root: str) -> dict[str, dict[str, pa.Scalar]]:
    """Return, for each file, the values that its folders' names hold, as in `year=2024/`."""
    texts = {}
    for path in paths:
        folders = PurePosixPath(path).relative_to(root).parts[:-1]
        pairs = [map(unquote, name.split("=", 1)) for name in folders if "=" in name]
        texts[path] = {key: None if text == _NULL_PARTITION else text for key, text in pairs}
    text_keys = {
        key
        for values in texts.values()
        for key, text in values.items()
        if text is not None and not _PLAIN_INTEGER.fullmatch(text)
    }
    return {
        path: {
            key: pa.scalar(text, pa.string()).cast(pa.string() if key in text_keys else pa.int64())
            for key, text in values.items()
        }
        for path, values in texts.items()
    }


def typed_like(
    schema: pa.Schema, partitions: Collection[Mapping[str, pa.Scalar]], like: pd.DataFrame
) -> pa.Schema:
    """Return the schema with the columns from folders' names in the types that `like` has.

    So `month=01` is the number 1 where `like` has numbers, and `paid=true` is a bool beside bools.
    """
    for position, field in enumerate(schema):
        is_folder = all(field.name in each for each in partitions)
        if is_folder and types.is_string(field.type) and field.name in like:
            texts = pa.array([each[field.name].as_py() for each in partitions])
            kind = _TYPES.get(pd.api.types.infer_dtype(like[field.name].astype(object)), field.type)
            with suppress(pa.ArrowInvalid):  # as for `month=unknown`
                schema = schema.set(position, field.with_type(texts.cast(kind).type))
    return schema


@dataclass(frozen=True)
class FileColumns:
    """The columns of one file."""

    schema: pa.Schema
    blank: frozenset[str]  # those without a value, whose types were their writer's guess

    def type_of(self, name: str) -> pa.DataType:
        """Return a column's type, which is null if it holds no value."""
        return pa.null() if name in self.blank else _readable_type(self.schema.field(name).type)


def shared_names(files: Mapping[str, FileColumns]) -> list[str]:
    """Return the columns that every file has, and refuse a file that differs from most others."""
    # pandas writes an index without a name to some files and not to others.
    names = {
        path: [name for name in file.schema.names if not name.startswith("__index_level_")]
        for path, file in files.items()
    }
    usual, *others = _commonest_first({path: frozenset(each) for path, each in names.items()})
    for path in others:
        lacking, extra = set(names[usual]) - set(names[path]), set(names[path]) - set(names[usual])
        faults = [
            f"{verb} {sorted(each)[:10]}"
            for verb, each in (("lacks", lacking), ("adds", extra))
            if each
        ]
        if faults:
            raise ValueError(
                f"The columns of {path} differ from those of {usual}: it {' and '.join(faults)}. "
                "To ignore some, name the others in UnlabeledRows(path, columns=[...])."
            )
    return names[usual]


def shared_schema(files: Mapping[str, FileColumns], names: Sequence[str]) -> pa.Schema:
    """Return the named columns, in types that hold every file's values."""
    for path, file in files.items():
        counts = Counter(file.schema.names)
        if lacking := [name for name in names if not counts[name]]:
            raise ValueError(
                f"{path} lacks the columns {lacking[:10]}. Its first ones are {list(counts)[:10]}."
            )
        if repeated := [name for name in names if counts[name] > 1]:
            raise ValueError(f"{path} has more than one column named {repeated}.")
    return pa.schema({name: _shared_type(files, name) for name in names})


def _shared_type(files: Mapping[str, FileColumns], name: str) -> pa.DataType:
    kinds = {path: file.type_of(name) for path, file in files.items()}
    filled = {path: kind for path, kind in kinds.items() if not types.is_null(kind)}
    if not filled:
        return _readable_type(next(iter(files.values())).schema.field(name).type)
    usual, *others = _commonest_first(filled)
    shared = filled[usual]
    for path in others:
        try:
            shared = _common_type(shared, filled[path])
        except pa.ArrowException:
            raise ValueError(
                f"Column {name!r} is {filled[path]} in {path}, but {filled[usual]} in {usual}."
            ) from None
    return shared


def _commonest_first(values: Mapping[str, Hashable]) -> list[str]:
    counts = Counter(values.values())
    return sorted(values, key=lambda path: -counts[values[path]])


def _readable_type(kind: pa.DataType) -> pa.DataType:
    """Return the type in which to read a column.

    Arrow cannot pick rows from a string view, and the levels of many files overflow a narrow code.
    """
    if types.is_dictionary(kind):
        return pa.dictionary(pa.int32(), _readable_type(kind.value_type))
    return pa.large_string() if types.is_string_view(kind) else kind


def _common_type(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    if first == second:
        return first
    plain = [kind.value_type if types.is_dictionary(kind) else kind for kind in (first, second)]
    schemas = [pa.schema({"": kind}) for kind in plain]
    return pa.unify_schemas(schemas, promote_options="permissive").types[0]
