"""One set of columns and types for the files of a folder."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import types

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def partition_values(paths: Sequence[str], root: str) -> dict[str, dict[str, pa.Scalar]]:
    """For each file, the columns that its folders' names hold, as in `year=2024/part.parquet`."""
    texts = {}
    for path in paths:
        folders = PurePosixPath(path).relative_to(root).parts[:-1]
        pairs = [map(unquote, name.split("=", 1)) for name in folders if "=" in name]
        texts[path] = {key: None if text == _NULL_PARTITION else text for key, text in pairs}
    worded = {
        key
        for values in texts.values()
        for key, text in values.items()
        if text is not None and not (text.removeprefix("-").isdecimal() and len(text) < 19)
    }
    return {
        path: {
            key: pa.scalar(text, pa.string()).cast(pa.string() if key in worded else pa.int64())
            for key, text in values.items()
        }
        for path, values in texts.items()
    }


def shared_schema(schemas: Mapping[str, pa.Schema], wanted: Sequence[str] | None) -> pa.Schema:
    """The `wanted` columns, or all, in types that hold every file's values.

    The file that is blamed is one that differs from most of the others.
    """
    columns = {path: _types(path, schema, wanted) for path, schema in schemas.items()}
    counts = Counter(frozenset(each.items()) for each in columns.values())
    usual, *others = sorted(columns, key=lambda path: -counts[frozenset(columns[path].items())])
    shared = dict(columns[usual])
    for path in others:
        lacking = [name for name in shared if name not in columns[path]]
        extra = [name for name in columns[path] if name not in shared]
        if lacking or extra:
            faults = [f"lacks {lacking[:10]}"] * bool(lacking) + [f"adds {extra[:10]}"] * bool(
                extra
            )
            raise ValueError(
                f"The columns of {path} differ from those of {usual}: it {' and '.join(faults)}."
            )
        for name, kind in columns[path].items():
            try:
                shared[name] = _common_type(shared[name], kind)
            except pa.ArrowException:
                raise ValueError(
                    f"Column {name!r} is {kind} in {path}, but {shared[name]} in {usual}."
                ) from None
    return pa.schema(shared)


def _types(path: str, schema: pa.Schema, wanted: Sequence[str] | None) -> dict[str, pa.DataType]:
    if repeated := [name for name, count in Counter(schema.names).items() if count > 1]:
        raise ValueError(f"{path} has more than one column named {repeated}.")
    found = dict(zip(schema.names, schema.types, strict=True))
    if wanted is None:
        # pandas writes an index without a name to some files and not to others.
        wanted = [name for name in found if not name.startswith("__index_level_")]
    if lacking := [name for name in wanted if name not in found]:
        raise ValueError(f"{path} lacks the columns {lacking[:10]}.")
    return {name: _workable(found[name]) for name in wanted}


def _workable(kind: pa.DataType) -> pa.DataType:
    """Arrow cannot pick rows from a string view, and many files' levels overflow a narrow code."""
    if types.is_dictionary(kind):
        return pa.dictionary(pa.int32(), _workable(kind.value_type))
    return pa.large_string() if types.is_string_view(kind) else kind


def _common_type(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    if first == second:
        return first
    plain = [pa.schema({"": getattr(kind, "value_type", kind)}) for kind in (first, second)]
    return pa.unify_schemas(plain, promote_options="permissive").types[0]
