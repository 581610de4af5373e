"""What the stores with typed columns share: LanceDB and ClickHouse both answer in Arrow."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timezone
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from ..workers.errors import RefusedError
from .conditions import AllOf, AnyOf, Compare, Condition, IsIn, IsNull, Value
from .store import ChoiceError, Location, Rows, the_one

Kind = Literal["integer", "float32", "real", "text", "boolean", "time"]
Columns = Mapping[str, Kind]  # those that a filter can test
USUAL_TEXT_COLUMNS = ("text", "document", "content", "page_content")
BATCH_BYTES = 8 << 20
FLOAT32_MAX = float(np.finfo(np.float32).max)


def batch_rows(dim: int) -> int:
    return min(8192, max(1, BATCH_BYTES // (4 * dim)))


def expect_index(where: Location, names: Sequence[str]) -> None:
    if where.index_name is not None:
        the_one("vector index", "--index-name", where.index_name, names)


def vector_column(where: Location, names: Sequence[str], indexed: Sequence[str]) -> str:
    """Among several, the only one with an index needs no naming."""
    if where.column is None and len(set(indexed)) == 1:
        return indexed[0]
    return the_one("vector column", "--column", where.column, names)


def id_column(
    where: Location, columns: Columns, is_key: Callable[[str], bool], notices: list[str]
) -> str | None:
    """None if rows go by their places. `is_key` says that no value is null or repeated."""
    usable = [name for name, kind in columns.items() if kind in ("integer", "text")]
    if where.id_column == "none":
        return None
    if where.id_column is not None:
        name = the_one("column of integers or strings", "--id-column", where.id_column, usable)
        if not is_key(name):
            raise ChoiceError(f"column '{name}' has nulls or repeats; give another --id-column")
        return name
    if "id" in usable and is_key("id"):
        return "id"
    cause = "column 'id' has nulls or repeats" if "id" in usable else "it has no column 'id'"
    notices.append(
        f"{cause}, so rows go by their places, which change when the table is compacted; "
        "name a key with --id-column"
    )
    return None


def text_column(where: Location, columns: Columns, likely: Sequence[str] = ()) -> str | None:
    names = [name for name, kind in columns.items() if kind == "text"]
    if where.text_column is not None:
        return the_one("column of strings", "--text-column", where.text_column, names)
    return next((name for name in (*likely, *USUAL_TEXT_COLUMNS) if name in names), None)


def short_time(moment: datetime) -> str:
    """Without midnight, or zeros that end a fraction."""
    return str(moment).rstrip("0") if moment.microsecond else str(moment).removesuffix(" 00:00:00")


def attribute_values(column: Any) -> list[Any]:
    if pa.types.is_float32(column.type):
        # A filter's 0.1 is rounded to float32, so the row's value must read as 0.1 too.
        column = column.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_decimal(column.type) or pa.types.is_float16(column.type):
        column = column.cast(pa.float64())
    elif pa.types.is_temporal(column.type):
        moments = column.cast(pa.timestamp("us"), safe=False).to_pylist()  # in UTC
        return [moment and short_time(moment) for moment in moments]
    values: list[Any] = column.to_pylist()
    return values


def rows_of(ids: Any, vectors: Any, attributes: Mapping[str, Any], dim: int) -> Rows:
    """Takes Arrow arrays, in which every row has a vector."""
    values = vectors.flatten()
    if len(values) != len(ids) * dim or values.null_count:
        raise RefusedError(f"it has vectors with a null, or without {dim} dimensions")
    columns = [attribute_values(column) for column in attributes.values()]
    rows = [dict(zip(attributes, row, strict=True)) for row in zip(*columns, strict=True)]
    return Rows(ids.to_pylist(), values.to_numpy().reshape(-1, dim), rows or [{}] * len(ids))


class Dialect(NamedTuple):
    """Each gives SQL in which its argument stays text."""

    name: Callable[[str], str]
    text: Callable[[str], str]
    time: Callable[[datetime], str]  # in UTC

    def value(self, given: Value, kind: Kind) -> str:
        if kind == "time":
            return self.time(read_time(str(given)))
        if isinstance(given, str):
            return self.text(given)
        if kind == "float32":  # as annvil rounds it
            return repr(float(np.float32(min(max(given, -FLOAT32_MAX), FLOAT32_MAX))))
        return str(bool(given)).lower() if kind == "boolean" else repr(given + 0)

    def where(self, condition: Condition, columns: Columns) -> str:
        if isinstance(condition, AllOf | AnyOf):
            word = " AND " if isinstance(condition, AllOf) else " OR "
            return word.join(f"({self.where(part, columns)})" for part in condition.parts)
        kind = columns[the_one("column", "--where", condition.column, list(columns))]
        name = self.name(condition.column)
        # To annvil a number that is not finite is null.
        is_finite = f" AND {name} - {name} = 0" if kind in ("float32", "real") else ""
        match condition:
            case IsIn(column, values) if kind == "time":  # IN would cut a time down to a date
                return self.where(AnyOf(tuple(Compare(column, "=", v) for v in values)), columns)
            case IsIn(_, values):
                return f"{name} IN ({', '.join(self.value(v, kind) for v in values)})"
            case Compare(_, operator, given):
                return f"{name} {operator} {self.value(given, kind)}{is_finite}"
            case IsNull(_, negated):
                return f"{'' if negated else 'NOT '}({name} IS NOT NULL{is_finite})"


def read_time(text: str) -> datetime:
    """annvil's truth compares the texts, which agrees with the times only in their short form."""
    whole, _, fraction = text.partition(".")
    try:
        moment = datetime.fromisoformat(f"{whole}.{fraction:0<6}" if fraction else whole)
    except ValueError:
        raise ChoiceError(f"--where has '{text}' for a time; write '2024-01-31 12:00:00'") from None
    moment = moment.astimezone(timezone.utc).replace(tzinfo=None) if moment.tzinfo else moment
    if short_time(moment) != text:
        raise ChoiceError(f"in --where, write the time '{text}' as '{short_time(moment)}'")
    return moment
