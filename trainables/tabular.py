"""Rows from the files that people keep tables in, one at a time, each with the words that point to it."""

import csv
import json
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from raysearch.errors import InputError

Row = tuple[str, dict[str, Any]]  # where it is, and its values by tidy column name
SEPARATORS = ",;\t|"
HEADER_WITHIN = 30  # lines
csv.field_size_limit(1 << 24)


def tidy(name: object) -> str:
    return "_".join(str(name).replace("-", " ").lower().split())


def read_rows(file: Path, landmarks: Collection[str]) -> Iterator[Row]:
    """Skips empty rows. In CSV, the header is the first line that has one of the `landmarks` as a column."""
    readers = {".json": _json, ".jsonl": _json_lines, ".ndjson": _json_lines, ".parquet": _parquet}
    suffix = file.suffix.lower()
    if suffix not in (*readers, ".csv", ".tsv", ".txt"):
        raise InputError(f"{file}: the name must end in .csv, .tsv, .json, .jsonl or .parquet")
    try:
        yield from tidy_rows(readers[suffix](file) if suffix in readers else _delimited(file, landmarks))
    except UnicodeDecodeError as error:
        raise InputError(f"{file} is not UTF-8 text; save it as UTF-8 ({error.reason})") from error
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"cannot read {file}: {error}") from error


def tidy_rows(rows: Iterator[tuple[str, Any]], keep_empty: bool = False) -> Iterator[Row]:
    for where, row in rows:
        if not isinstance(row, Mapping):
            raise InputError(f"{where}: expected an object with named fields, not {row!r:.60}")
        if keep_empty or not all(map(is_blank, row.values())):
            yield where, {tidy(name): value for name, value in row.items()}


def table_rows(table: pa.Table, source: str) -> Iterator[Row]:
    return tidy_rows(_numbered(table.to_batches(1000), source))


def is_blank(value: Any) -> bool:
    return (
        value is None or (isinstance(value, str) and not value.strip()) or (isinstance(value, float) and value != value)
    )


def _numbered(batches: Any, source: object) -> Iterator[tuple[str, Any]]:
    rows = (row for batch in batches for row in batch.to_pylist())
    return ((f"{source}, row {number}", row) for number, row in enumerate(rows, 1))


def _parquet(file: Path) -> Iterator[tuple[str, Any]]:
    return _numbered(pq.ParquetFile(file).iter_batches(1000), file)


def _json(file: Path) -> Iterator[tuple[str, Any]]:
    try:
        content = json.loads(file.read_bytes())
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":  # as pandas and `datasets` write it
            return _json_lines(file)
        raise InputError(f"{file}, line {error.lineno}: not valid JSON: {error.msg}") from error
    if isinstance(content, dict):  # one row, or a list of rows under some key
        lists = [
            value for value in content.values() if isinstance(value, list) and value and isinstance(value[0], dict)
        ]
        content = lists[0] if len(lists) == 1 and "question" not in map(tidy, content) else [content]
    return ((f"{file}, row {n}", row) for n, row in enumerate(content if isinstance(content, list) else [content], 1))


def _json_lines(file: Path) -> Iterator[tuple[str, Any]]:
    with file.open(encoding="utf-8-sig") as lines:
        for number, line in ((number, line) for number, line in enumerate(lines, 1) if line.strip()):
            try:
                yield f"{file}, row {number}", json.loads(line)
            except json.JSONDecodeError as error:
                raise InputError(f"{file}, row {number}: not valid JSON: {error.msg}") from error


def _delimited(file: Path, landmarks: Collection[str]) -> Iterator[tuple[str, Any]]:
    with file.open(encoding="utf-8-sig", newline="") as lines:
        skipped, separator, header = _find_header(file, lines, landmarks)
        number = skipped
        try:
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
            for number, cells in enumerate(reader, skipped + 1):
                where = f"{file}, row {number}"
                if any(cell.strip() for cell in cells[len(header) :]):
                    raise InputError(
                        f"{where} has more cells than the header; put quotes around text with a {separator!r}"
                    )
                if list(map(tidy, cells)) != header:  # files that were joined repeat it
                    yield where, dict(zip(header, [*cells, *[""] * len(header)], strict=False))
        except csv.Error as error:
            raise InputError(f"{file}, row {number + 1}: a quotation mark is out of place ({error})") from error


def _find_header(file: Path, lines: Iterator[str], landmarks: Collection[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(islice(lines, HEADER_WITHIN), 1):
        splits = {
            each: list(map(tidy, next(csv.reader([line], delimiter=each, skipinitialspace=True), [])))
            for each in SEPARATORS
        }
        for separator, header in splits.items():
            if sum(map(bool, header)) > 1 and set(header) & set(landmarks):
                for repeated in (name for name in header if name and header.count(name) > 1):
                    raise InputError(f"{file}, row {number}: more than one column is named {repeated}")
                return number, separator, header
    raise InputError(f"{file} has no header with a column named {' or '.join(landmarks)}; see data.columns")
