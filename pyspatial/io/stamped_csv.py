"""CSV files whose rows begin with a timestamp in nanoseconds: frame indexes and IMU samples.

A file is read a block at a time, so that memory holds its numbers and never its text.
"""

import codecs
import math
import re
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import polars as pl

from pyspatial import _native
from pyspatial.errors import DataError, InputError, reading
from pyspatial.schema import Ints
from pyspatial.threads import in_threads

Schema = Mapping[str, type[pl.DataType]]

TIME = "timestamp_ns"
_BLOCK_BYTES = 1 << 22
_MAX_LINE_BYTES = 1 << 16
_SURPLUS = "surplus"
_UNCLOSED_QUOTE = re.compile(rb'(?m)^[^"\n]*(?:"[^"\n]*"[^"\n]*)*"[^"\n]*$')
_LIKE_A_ROW = re.compile(r"[-+]?\d|[^,]*,([-+.\d]+(,|$)|.*\.png$)")
"""A row whose timestamp is damaged must not pass for a header."""


@dataclass(frozen=True)
class Stamped:
    """Rows of `line`, `timestamp_ns` and values, and the file that they came from."""

    path: Path
    rows: pl.DataFrame
    text_start: int | None = None
    """Where the rows begin in `path`, if that is a CSV file of exactly these rows."""
    tidy: bool = False
    """Whether that text is free of quotes, spaces, carriage returns and empty rows."""
    line_word: str = "line"

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def timestamp_ns(self) -> Ints:
        return self.rows[TIME].to_numpy()

    def place(self, row: int) -> str:
        return f"{self.path}: {self.line_word} {self.rows['line'][int(row)]}"

    def require_increasing(self) -> "Stamped":
        stalls = self.rows.lazy().select(pl.arg_where(pl.col(TIME).diff() <= 0)).collect().to_series()
        if len(stalls):
            earlier, later = self.rows[TIME].slice(stalls[0] - 1, 2)
            fault = "repeats the one before it" if earlier == later else f"comes after {earlier}"
            raise DataError(
                f"{self.place(stalls[0])}: timestamp {later} {fault}, but timestamps must increase strictly "
                f"({len(stalls):,} of {len(self):,} rows out of order). Sort the rows, and remove any repeat.",
                "out-of-order",
            )
        return self


def read_stamped(path: Path, schema: Schema, *, exact_header: bool) -> Stamped:
    """The rows, in the file's order. Without `exact_header`, any header or none may stand above them."""
    tables, tidy = [], True
    with reading(path, "CSV", pl.exceptions.PolarsError), path.open("rb") as file:
        line = _pass_header(path, file, list(schema), exact_header)
        text_start = file.tell()
        with in_threads(lambda block: (block, _parse_tidy(block, schema)), _blocks(file), ahead=1) as parsed:
            for block, table in parsed:
                tidy &= table is not None
                tables.append(
                    _parse_loose(path, block, schema, line) if table is None else table.with_row_index("line", line)
                )
                line += block.count(b"\n") if table is None else len(table)
    if not any(map(len, tables)):
        raise DataError(f"{path}: is empty: line {line} is its end, and no row came before. Add its rows.", "no-rows")
    return Stamped(path, pl.concat(tables), text_start, tidy)


def write_stamped(stamped: Stamped, target: Path, header: str) -> None:
    """Write LF-ended rows under `header`. Values that came from CSV keep the digits that they came with."""
    values = stamped.rows.drop("line")
    with target.open("wb") as out:
        out.write(f"{header}\n".encode())
        out.flush()
        if stamped.text_start is None:
            values.write_csv(out, include_header=False)
            return
        with stamped.path.open("rb") as file:
            file.seek(stamped.text_start)
            if stamped.tidy:
                shutil.copyfileobj(file, out, 1 << 20)
                file.seek(-1, 1)
                out.write(b"" if file.read(1) == b"\n" else b"\n")
                return
            for block in _blocks(file):
                fields = _scan_fields(block, values.columns, 0).select(values.columns)
                fields.collect().write_csv(out, include_header=False)


def _pass_header(path: Path, file: BinaryIO, names: list[str], exact: bool) -> int:
    """Move to the first row, and give its line number."""
    if file.read(3) != codecs.BOM_UTF8:
        file.seek(0)
    number = 1
    while line := file.readline(_MAX_LINE_BYTES):
        if b"\0" in line or b"\r" in line.rstrip():
            raise InputError(
                f"{path}: line {number}: is binary, UTF-16, or has lines that end in a bare CR. "
                "Save it as UTF-8 text with LF or CRLF line ends.",
                "unreadable",
            )
        text = line.decode(errors="replace").strip()
        fields = [field.strip(' \t"') for field in text.split(",")]
        if not exact and not text.startswith("# ") and _LIKE_A_ROW.match(",".join(fields)):
            file.seek(-len(line), 1)
            break
        if exact and any(fields):
            if fields != names:
                raise DataError(
                    f"{path}: line {number}: the header must be exactly {','.join(names)!r}, "
                    f"but is {text[:200]!r}. Put that header first, and separate the columns by commas.",
                    "wrong-header",
                )
            return number + 1
        number += 1
    return number


def _blocks(file: BinaryIO) -> Iterator[bytes]:
    """Whole lines. A block's end is found first, so that its bytes are copied once."""
    while True:
        start = file.tell()
        file.seek(_BLOCK_BYTES, 1)
        if not (rest := file.readline(_MAX_LINE_BYTES)).endswith(b"\n") and len(rest) == _MAX_LINE_BYTES:
            raise ValueError(f"a line is past the limit of {_MAX_LINE_BYTES:,} bytes")
        file.seek(start)
        if not (block := file.read(_BLOCK_BYTES + len(rest))):
            return
        yield block


def _parse_tidy(block: bytes, schema: Schema) -> pl.DataFrame | None:
    """Parse straight to numbers, which is several times faster. None if anything at all is amiss."""
    if not _native.is_bare(block) or block[-1:] == b",":
        return None
    rows = pl.scan_csv(block, has_header=False, schema=dict(schema), quote_char=None)
    try:
        table = rows.collect()
    except pl.exceptions.PolarsError:
        return None
    # A sum is finite only if its terms are, and takes less time than a query does to start.
    is_finite = all(math.isfinite(column.sum()) for column in table if column.dtype.is_float())
    is_whole = not any(column.has_nulls() for column in table)
    return table if is_whole and is_finite and (table[TIME] >= 0).all() else None


def _parse_loose(path: Path, block: bytes, schema: Schema, first_line: int) -> pl.DataFrame:
    if b'"' in block and (unclosed := _UNCLOSED_QUOTE.search(block)):
        line = first_line + block.count(b"\n", 0, unclosed.start())
        raise DataError(f"{path}: line {line}: a quote is not closed. Close it, or remove it.", "ragged-row")
    fields = _scan_fields(block, list(schema), first_line).collect()
    table = fields.select("line", *(pl.col(name).cast(dtype, strict=False) for name, dtype in schema.items()))
    sound = table.select(_is_sound(name, dtype) for name, dtype in schema.items())
    sound = sound.with_columns(fields[_SURPLUS].is_null())
    if len(faulty := sound.select(pl.arg_where(~pl.all_horizontal(pl.all()))).to_series()):
        column = sound.columns[sound.row(faulty[0]).index(False)]
        cause, code = _describe(column, fields[column][faulty[0]], len(schema))
        raise DataError(f"{path}: line {fields['line'][faulty[0]]}: {cause}", code)
    return table


def _scan_fields(block: bytes, names: list[str], first_line: int) -> pl.LazyFrame:
    """Each row's fields as bare text, null where empty."""
    columns = [*names, _SURPLUS]
    # A header of our own keeps a short or empty first row from setting the number of columns.
    text = f"{','.join(columns)}\n".encode() + block
    fields = pl.col(columns).str.strip_chars(' \t\r"')
    return (
        pl.scan_csv(text, infer_schema=False, truncate_ragged_lines=True)
        .with_row_index("line", first_line)
        .with_columns(pl.when(fields != "").then(fields))
        # An exponent loses nothing if all nineteen digits of an epoch time stand before it.
        .with_columns(pl.col(TIME).str.replace(r"^(\d)\.(\d{18})[eE]\+?18$", "${1}${2}"))
        .filter(pl.any_horizontal(pl.col(columns).is_not_null()))
        # A remark, but not a spreadsheet's #VALUE!, which stands where a timestamp was.
        .filter(~pl.col(TIME).str.contains(r"^#(\s|$)").fill_null(False))
    )


def _is_sound(name: str, dtype: type[pl.DataType]) -> pl.Expr:
    if name == TIME:
        return (pl.col(name) >= 0).fill_null(False)
    return pl.col(name).is_finite().fill_null(False) if dtype is pl.Float64 else pl.col(name).is_not_null()


def _describe(column: str, text: str | None, width: int) -> tuple[str, str]:
    if column == _SURPLUS:
        return (f"has more than {width} fields. Remove the others, and write decimals with a point.", "ragged-row")
    if column == TIME and re.fullmatch(r"\d(\.\d{1,14})?[eE]\+?1\d", text or ""):
        return (
            f"malformed timestamp {text!r}: it was rounded, as a spreadsheet does, and its nanoseconds are lost. "
            "Export it again from its source, with that column kept as text.",
            "rounded-timestamp",
        )
    if column == TIME:
        return (
            f"malformed timestamp {(text or '')[:80]!r}. Write whole nanoseconds, from 0 to 2^63 − 1, "
            "followed by a comma.",
            "bad-timestamp",
        )
    if text is None:
        return f"{column} is missing. Give all {width} fields, or remove the row.", "ragged-row"
    return (f"{column} is {text[:80]!r}, which is not a finite number. Write one, or remove the row.", "not-finite")
