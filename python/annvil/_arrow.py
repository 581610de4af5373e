"""libannvil's table of Arrow functions (src/formats/arrow/arrow_module.h), filled from whatever
pyarrow is installed. Only the Arrow C interfaces cross over, so no version is compiled in."""

import bisect
import csv
import ctypes
import functools
import io
import itertools
import os
from collections.abc import Callable, Iterator
from ctypes import (
    CFUNCTYPE,
    POINTER,
    c_bool,
    c_char,
    c_char_p,
    c_int,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
)
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ERROR_BYTES = 1024
# The sizes of the C interfaces' structs, and where each has its `release`.
LAYOUTS = {b"arrow_schema": (72, 56), b"arrow_array": (80, 64), b"arrow_array_stream": (40, 24)}
COLUMN_TYPES = ("int64", "uint64", "float64", "float32", "float16", "int8", "uint8", "string")
capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
Out = Any  # a ctypes pointer to write through


class Column(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("type", c_int), ("list_size", c_uint32), ("values", c_void_p))


@dataclass
class Reader:
    schema: Any
    # From the columns' places, the rows in a batch and the first row.
    batches: Callable[[list[int], int, int], Iterator[Any]]
    starts: list[int] = field(default_factory=lambda: [0])  # the rows where reading can start


# What the C side holds is a key of this.
handles: dict[int, Any] = {}
keys = itertools.count(1)


def keep(value: object, out: Out) -> None:
    out[0] = key = next(keys)
    handles[key] = value


def move(capsule: object, kind: bytes, destination: int) -> None:
    size, release = LAYOUTS[kind]
    source = capsule_pointer(capsule, kind)
    ctypes.memmove(destination, source, size)
    c_void_p.from_address(source + release).value = None


def open_parquet(path: bytes, reader: Out, rows: Out) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    # Without these settings a whole row group is read into memory at once.
    opened = functools.partial(
        pq.ParquetFile,
        pa.OSFile(path),
        buffer_size=1 << 20,
        pre_buffer=False,
        page_checksum_verification=True,
    )
    file = opened()
    sizes = [file.metadata.row_group(i).num_rows for i in range(file.num_row_groups)]
    schema, starts = file.schema_arrow, [0, *itertools.accumulate(sizes[:-1])]

    def batches(columns: list[int], batch_rows: int, first_row: int) -> Iterator[Any]:
        group, names = (
            bisect.bisect_right(starts, first_row) - 1,
            [schema.names[i] for i in columns],
        )
        # Threads walk row groups side by side, and a reader serves one walk at a time.
        own = opened(metadata=file.metadata)
        yield from own.iter_batches(batch_rows, [group], names, use_threads=False)

    rows[0] = file.metadata.num_rows
    keep(Reader(schema, batches, starts), reader)


def open_ipc(path: bytes, has_footer: bool, reader: Out, rows: Out) -> None:
    import pyarrow as pa

    def opened(columns: list[int]) -> Any:
        options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=columns)
        return (pa.ipc.open_file if has_footer else pa.ipc.open_stream)(
            pa.OSFile(path), options=options
        )

    def batches(columns: list[int], *_: int) -> Iterator[Any]:
        file = opened(columns)
        return map(file.get_batch, range(file.num_record_batches)) if has_footer else iter(file)

    schema = opened([]).schema
    rows[0] = sum(batch.num_rows for batch in batches([0] if len(schema) else []))
    keep(Reader(schema, batches), reader)


def export_schema(reader: int, schema: int) -> None:
    move(handles[reader].schema.__arrow_c_schema__(), b"arrow_schema", schema)


def start_before(reader: int, row: int) -> int:
    starts: list[int] = handles[reader].starts
    return starts[bisect.bisect_right(starts, row) - 1]


def start_after(reader: int, row: int) -> int:
    starts: list[int] = handles[reader].starts
    return starts[bisect.bisect_right(starts, row)] if row < starts[-1] else 2**64 - 1


def validated(batch: Any) -> Any:
    """The C side indexes buffers by what a batch says of itself."""
    batch.validate(full=True)
    return batch


def stream(
    reader: int, columns: Out, count: int, batch_rows: int, first_row: int, out: int
) -> None:
    import pyarrow as pa

    source = handles[reader]
    schema = pa.schema([source.schema.field(i) for i in columns[:count]])
    batches = map(validated, source.batches(columns[:count], batch_rows, first_row))
    move(
        pa.RecordBatchReader.from_batches(schema, batches).__arrow_c_stream__(),
        b"arrow_array_stream",
        out,
    )


def close(reader: int) -> None:
    del handles[reader]


def split_csv(
    text: int, size: int, delimiter: bytes, cells: int, cells_size: Out, used: Out
) -> None:
    lines = io.StringIO(ctypes.string_at(text, size).decode("latin-1"), newline="")
    limit = csv.field_size_limit(max(size, csv.field_size_limit()))
    try:
        # A line more shows whether the record would go on.
        records = csv.reader(itertools.chain(lines, ["\n"]), delimiter=delimiter.decode("latin-1"))
        joined = "".join(cell + "\0" for cell in next(records)).encode("latin-1")
    finally:
        csv.field_size_limit(limit)
    is_whole = records.line_num <= len(
        lines.getvalue()[: lines.tell()].encode("latin-1").splitlines()
    )
    used[0], cells_size[0] = (lines.tell(), len(joined)) if is_whole else (0, 0)
    ctypes.memmove(cells, joined, cells_size[0])


def parse_json(text: int, size: int, wanted: int, out: int) -> None:
    import pyarrow as pa
    import pyarrow.json as json

    table = json.read_json(
        pa.BufferReader(ctypes.string_at(text, size)),
        json.ReadOptions(use_threads=False, block_size=size + 1),
        json.ParseOptions(pa.Schema._import_from_c(wanted), unexpected_field_behavior="ignore"),
    )
    (batch,) = table.combine_chunks().to_batches()
    move(validated(batch).__arrow_c_array__()[1], b"arrow_array", out)


def column_array(column: Column, rows: int) -> Any:
    import pyarrow as pa

    kind, count = getattr(pa, COLUMN_TYPES[column.type])(), rows * max(column.list_size, 1)
    if kind == pa.string():
        flat = pa.array(ctypes.cast(column.values, POINTER(c_char_p))[:count], kind)
    else:
        values = pa.foreign_buffer(column.values, count * kind.bit_width // 8)
        flat = pa.Array.from_buffers(kind, count, [None, values])
    return pa.FixedSizeListArray.from_arrays(flat, column.list_size) if column.list_size else flat


def append(
    writer: Out,
    descriptor: int,
    columns: Out,
    count: int,
    rows: int,
    other_types: int | None,
    others: int | None,
) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pa.table({c.name.decode(): column_array(c, rows) for c in columns[:count]})
    if others:
        batch = pa.RecordBatch._import_from_c(others, other_types)
        table = pa.table(
            [*table.columns, *batch.columns], schema=pa.schema([*table.schema, *batch.schema])
        )
    if not writer[0]:
        file = os.fdopen(os.dup(descriptor), "wb")
        keep(
            (
                pq.ParquetWriter(
                    file,
                    table.schema,
                    compression="none",
                    use_dictionary=False,
                    store_schema=bool(others),
                ),
                file,
            ),
            writer,
        )
    handles[writer[0]][0].write_table(validated(table), rows)


def finish(writer: int | None) -> None:
    if writer:
        parquet, file = handles.pop(writer)
        with file:
            parquet.close()


def guarded(function: Callable[..., None], *types: Any) -> Any:
    """Returns false on failure, with the reason in a further argument."""

    def call(*arguments: Any) -> bool:
        try:
            function(*arguments[:-1])
        except Exception as error:
            message = str(error).encode(errors="replace")[: ERROR_BYTES - 1] + b"\0"
            ctypes.memmove(arguments[-1], message, len(message))
            return False
        return True

    return CFUNCTYPE(c_bool, *types, c_void_p)(call)


Handle, Count, Size, Places = (
    POINTER(c_void_p),
    POINTER(c_uint64),
    POINTER(c_size_t),
    POINTER(c_int),
)
TABLE = (
    guarded(open_parquet, c_char_p, Handle, Count),
    guarded(open_ipc, c_char_p, c_bool, Handle, Count),
    guarded(export_schema, c_void_p, c_void_p),
    CFUNCTYPE(c_uint64, c_void_p, c_uint64)(start_before),
    CFUNCTYPE(c_uint64, c_void_p, c_uint64)(start_after),
    guarded(stream, c_void_p, Places, c_size_t, c_int64, c_uint64, c_void_p),
    CFUNCTYPE(None, c_void_p)(close),
    guarded(split_csv, c_void_p, c_size_t, c_char, c_void_p, Size, Size),
    guarded(parse_json, c_void_p, c_size_t, c_void_p, c_void_p),
    guarded(append, Handle, c_int, POINTER(Column), c_size_t, c_size_t, c_void_p, c_void_p),
    guarded(finish, c_void_p),
)


def install(module: Path) -> None:
    slots = (c_void_p * len(TABLE)).in_dll(ctypes.CDLL(str(module)), "annvil_arrow_module")
    slots[:] = [ctypes.cast(function, c_void_p).value for function in TABLE]
