"""Folders whose Parquet files are not the table: a log says which of them still count."""

from pathlib import PurePosixPath

from pyarrow import fs

_LOGS = {"_delta_log": "a Delta", ".hoodie": "a Hudi", "metadata/*.metadata.json": "an Iceberg"}


def refuse_logged_tables(filesystem: fs.FileSystem, root: str) -> None:
    """`root` may be such a table, hold one, or be its folder of data or one of its partitions."""
    table = PurePosixPath(root)
    while "=" in table.name:
        table = table.parent
    selectors = [fs.FileSelector(root, recursive=True), fs.FileSelector(str(table))]
    if table.name == "data":
        selectors.append(fs.FileSelector(str(table.with_name("metadata")), allow_not_found=True))
    for entry in (each for selector in selectors for each in filesystem.get_file_info(selector)):
        for pattern, kind in _LOGS.items():
            if PurePosixPath(entry.path).match(pattern):
                raise ValueError(
                    f"{entry.path} is the log of {kind} table, whose folder keeps files that the "
                    "table has removed. Write its current rows to a new folder first. For Delta, "
                    "that is pyarrow.dataset.write_dataset(deltalake.DeltaTable(path)"
                    '.to_pyarrow_dataset(), folder, format="parquet").'
                )
