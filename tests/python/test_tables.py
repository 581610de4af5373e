"""Arrow IPC, wide tables and text. Distances are compared too, so that no value is misread."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather
from support import (
    annvil,
    distances,
    exact,
    list_column,
    peak_kilobytes,
    record,
    refused,
    vectors,
    write_index,
)

CORPUS = np.random.default_rng(0).standard_normal((40, 12))
QUERIES = vectors(3, 12, seed=1)
ROWS = CORPUS.tolist()
NAMES = [f"d{i}" for i in range(12)]
IDS = [f"{row:03}" for row in range(40)]
TRUTH = ["queries.npy", "--metric", "l2", "-k", 5, "-o", "t.parquet"]


@pytest.fixture(autouse=True)
def _queries():
    np.save("queries.npy", QUERIES)


def assert_reads(path, *flags, matrix=CORPUS, ids=None):
    done = annvil("truth", path, *TRUTH, *flags)
    found, right = pq.read_table("t.parquet").to_pydict(), exact(matrix, QUERIES)
    assert found["neighbors"] == right.tolist()
    nearest = np.take_along_axis(distances(matrix, QUERIES, "l2"), right, axis=1)
    np.testing.assert_allclose(found["distances"], nearest, rtol=1e-13)
    assert found.get("neighbors_id") == (ids and [[ids[row] for row in line] for line in right])
    return done.stderr


def assert_refuses(path, *saying):
    refused("truth", path, *TRUTH, saying=[path, *saying])


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def write(path, text, encoding="utf-8"):
    Path(path).write_bytes(text.encode(encoding))
    return path


def labelled(labels, rows=ROWS):
    return [[label, *row] for label, row in zip(labels, rows, strict=True)]


def as_json_lines(objects):
    return "".join(json.dumps(one) + "\n" for one in objects)


def wide(matrix=CORPUS, **others):
    return pa.table({**others, **dict(zip(NAMES, matrix.T, strict=True))})


@pytest.mark.parametrize("compression", [None, "lz4", "zstd"])
@pytest.mark.parametrize("writer", [pa.ipc.new_file, pa.ipc.new_stream])
def test_arrow_ipc(writer, compression):
    ids = pa.array(IDS).dictionary_encode()
    table = pa.table({"meta": [{"a": 1}] * 40, "vector": list_column(CORPUS), "id": ids})
    with writer("c", table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as out:
        out.write_table(table, max_chunksize=7)
    assert_reads("c", ids=IDS)
    Path("c").write_bytes(Path("c").read_bytes()[:-30])
    assert_refuses("c", "truncated")


@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "brotli", "lz4", "zstd"])
def test_parquet_with_any_codec(codec):
    pq.write_table(pa.table({"v": ROWS}), "c.parquet", compression=codec)
    assert_reads("c.parquet")


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i8"])
def test_binary_tables_with_a_column_for_each_dimension(dtype):
    matrix = (CORPUS * 30).astype(dtype)
    table = wide(matrix, id=IDS, label=range(40), __index_level_0__=range(40), text=["x"] * 40)
    pq.write_table(table, "c.parquet", row_group_size=7)
    assert_reads("c.parquet", matrix=matrix, ids=IDS)
    feather.write_feather(table, "c.feather", chunksize=7)
    assert_reads("c.feather", matrix=matrix, ids=IDS)


def test_columns_of_mixed_types_or_with_a_null():
    matrix = CORPUS.copy()
    matrix[:, 3], matrix[:, 4] = np.arange(40) % 3 - 1, CORPUS[:, 4].astype("f4")
    table = wide(matrix).set_column(3, "d3", [matrix[:, 3].astype("i2")])
    pq.write_table(table.set_column(4, "d4", [matrix[:, 4].astype("f4")]), "c.parquet")
    assert_reads("c.parquet", matrix=matrix)
    pq.write_table(table.set_column(4, "d4", [[0.5] * 39 + [None]]), "c.parquet")
    assert_refuses("c.parquet", "row 39", "null", "d4")


def test_numbered_columns_go_by_their_numbers():
    pq.write_table(wide().select(sorted(NAMES)), "c.parquet")
    assert_reads("c.parquet")
    assert_refuses(write("c.csv", as_csv([["d1", *NAMES[1:]], *ROWS])), "same number")


WIDE_LAYOUTS = {
    "bare": ROWS,
    "named": [NAMES, *ROWS],
    "lettered": [list("abcdefghijkl"), *ROWS],
    "pandas": [["", *range(12)], *labelled(range(100, 140))],
    "pandas without index": [range(12), *ROWS],
    "pandas saved twice": [["", "Unnamed: 0", *NAMES], *labelled(range(40), labelled(range(40)))],
    "pandas without header": labelled(range(40)),
    "labels": [["label", *NAMES], *labelled([row % 3 for row in range(40)])],
    "text": [["text", *NAMES], *labelled(['a, "b";\n\tc'] * 40)],
    "trailing delimiter": [[*row, ""] for row in [NAMES, *ROWS]],
    "title": [["Export of 2024"], [], NAMES, *ROWS],
    "padded title": [["Export"] + [""] * 11, NAMES, *ROWS],
    "empty rows": [[], NAMES, *ROWS[:9], [""] * 12, [], *ROWS[9:], []],
}


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("layout", WIDE_LAYOUTS)
def test_a_column_for_each_dimension(layout, delimiter):
    text = as_csv(WIDE_LAYOUTS[layout], delimiter=delimiter)
    assert "warning" not in assert_reads(write("c.csv", text))


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_byte_order_marks_line_endings_and_quotes(ending):
    text = as_csv([["id", *NAMES], *labelled(IDS)], lineterminator=ending, quoting=csv.QUOTE_ALL)
    assert_reads(write("c.csv", text.rstrip(), "utf-8-sig"), ids=IDS)
    assert_refuses(write("c.csv", text, "utf-16"), "UTF-8")


@pytest.mark.parametrize("delimiter", [" ", ", "])
def test_text_as_numpy_saves_it(delimiter):
    np.savetxt("c.txt", CORPUS, delimiter=delimiter)
    assert_reads("c.txt")
    numbered = np.column_stack([np.arange(40) * 7, CORPUS])
    np.savetxt("c.csv", numbered, delimiter=",", header=",".join(["id", *NAMES]))
    assert_reads("c.csv", ids=list(range(0, 280, 7)))


def test_a_title_without_a_header_is_reported():
    assert "before line 2" in assert_reads(write("c.csv", as_csv([["Vectors"], *ROWS])))


def printed(row):
    return np.array2string(np.array(row), floatmode="unique")


@pytest.mark.parametrize("cell", [json.dumps, printed, lambda row: str(list(np.array(row)))])
def test_the_vector_in_one_cell(cell):
    rows = [[i, IDS[i], "[1] a,\nb", [7, 8], cell(row)] for i, row in enumerate(ROWS)]
    assert_reads(write("c.csv", as_csv([["", "id", "text", "tokens", "v"], *rows])), ids=IDS)
    assert_reads(write("c.csv", as_csv([["v"], *([cell(row)] for row in ROWS)])))


@pytest.mark.parametrize(
    "ids",
    [
        [f"1.{row}0" for row in range(40)],
        [*map(str, range(39)), "007"],
        [2**64 - 1 - row for row in range(40)],
        list(range(-20, 20)),
    ],
)
def test_ids_keep_their_text(ids):
    path = write("c.csv", as_csv([["doc_id", *NAMES], *labelled(ids)]))
    annvil("truth", path, *TRUTH)
    found = pq.read_table("t.parquet")["neighbors_id"].to_pylist()
    assert np.array_equal(
        np.array(found, object).astype(str), np.array(ids, str)[exact(CORPUS, QUERIES)]
    )


@pytest.mark.parametrize(
    "value", ["", "n/a", "\u22120.5", "(0.5)", "0.5-", "0x10", "1,234.5", "0,5"]
)
@pytest.mark.parametrize(("header", "column"), [([], 0), ([], 11), ([NAMES], 5)])
def test_a_cell_that_is_not_a_number_is_named(header, column, value):
    rows = CORPUS.tolist()
    rows[35][column] = value
    path = write("c.csv", as_csv(header + rows, delimiter=";"))
    assert_refuses(path, f"line {36 + len(header)} has '{value}'")


def test_decimal_commas_are_refused():
    for delimiter in ";\t":
        text = as_csv(ROWS, delimiter=delimiter).replace(".", ",")
        assert_refuses(write("c.csv", text), "line 1", "decimal comma")


@pytest.mark.parametrize(
    ("cell", "saying"),
    [
        (np.array2string(CORPUS[0], threshold=5), "left out"),
        ("[0,5 1,5]", "not a list"),
        ("[0.5, 1.5", "not a list"),
        ("[0.5, 1.5]", "2 dimensions"),
        ("", "empty"),
    ],
)
def test_a_bad_vector_cell_is_named(cell, saying):
    rows = [[[1, 2], json.dumps(row)] for row in ROWS]
    rows[35][1] = cell
    assert_refuses(write("c.csv", as_csv([["tokens", "v"], *rows])), "line 37", saying)


def test_damaged_rows_are_named():
    assert_refuses(write("c.csv", as_csv([ROWS[0][:5], *ROWS])), "line 1,", "width of 5")
    assert_refuses(write("c.csv", as_csv([*ROWS, ROWS[0][:5]])), "line 41", "width of 5")
    assert_refuses(write("c.csv", as_csv(ROWS) + '"0.5,1\n'), "line 41", "never closed")
    assert_refuses(write("c.csv", as_csv([NAMES, *ROWS, NAMES, *ROWS])), "line 42", "'d0'")
    assert_refuses(write("c.csv", as_csv([NAMES])), "no vectors")


def test_a_column_in_doubt_needs_a_flag():
    years = list(range(1900, 1980, 2))
    path = write("c.csv", as_csv([["year", *NAMES], *labelled(years)]))
    assert_refuses(path, "'year'", "--column 'd[0-9]*'")
    assert_reads(path, "--column", "d[0-9]*")
    write(path, as_csv(labelled(years)))
    assert_refuses(path, "integers among floats", "--id-column 'column1'")
    assert_reads(path, "--id-column", "column1", ids=years)
    whole_first = np.column_stack([np.arange(40) % 3, CORPUS[:, 1:]])
    np.savetxt(path, whole_first, "%.17g", ",")
    assert_reads(path, "--column", "*", matrix=whole_first)


def test_a_first_row_in_doubt_is_refused():
    wavelengths = ["name", *range(400, 520, 10)]
    assert_refuses(write("c.csv", as_csv([wavelengths, *labelled(IDS)])), "header or a row")
    assert_refuses(write("c.csv", as_csv([[0] + [""] * 11, *ROWS])), "line 1")
    assert_reads(write("c.txt", as_csv([range(12), *ROWS], delimiter=" ")))


def test_a_table_of_integers():
    pixels = (CORPUS * 30).astype(int)
    assert_reads(write("c.csv", as_csv(pixels)), matrix=pixels)
    indexed = labelled(range(40), pixels)
    assert_reads(write("c.csv", as_csv([["", *range(12)], *indexed])), matrix=pixels)
    assert_refuses(write("c.csv", as_csv(indexed)), "counts the rows")
    assert_refuses(write("c.csv", as_csv([range(12), *pixels])), "line 1", "header or a row")


@pytest.mark.parametrize("first_line", ["", "40 12\n"])
def test_glove_and_word2vec(first_line):
    tokens = ["{", ",", '"', "007", "1.10", "nan", "#", "[PAD]", ". . .", ";", "id", "é"]
    tokens = (tokens + [f"w{row}" for row in range(40)])[:40]
    text = "".join(" ".join(map(str, row)) + " \n" for row in labelled(tokens))
    write("c.vec", first_line + text)
    annvil("truth", "c.vec", *TRUTH[:3], "-k", 40, "-o", "all.parquet")
    assert sorted(pq.read_table("all.parquet")["neighbors_id"][0].as_py()) == sorted(tokens)
    assert_reads("c.vec", ids=tokens)


def test_word2vec_counts_are_checked_and_its_tokens_are_strings():
    text = as_csv(labelled(range(40)), delimiter=" ")
    assert_reads(write("c.txt", "40 12\n" + text), ids=[str(row) for row in range(40)])
    assert_refuses(write("c.txt", "41 12\n" + text), "declares 41 rows", "truncated")


def test_json_lines():
    dates = [f"2024-01-{1 + row % 20:02} 0{row // 20}:00:00" for row in range(40)]
    objects = [{"meta": {"a": ["]}"]}, "v": row, "id": dates[i]} for i, row in enumerate(ROWS)]
    text = as_json_lines(objects).replace("\n", "\r\n\n")
    assert_reads(write("c.json", text.rstrip(), "utf-8-sig"), ids=dates)
    assert_reads(write("c.jsonl", as_json_lines(ROWS)))


def test_json_types_come_from_the_whole_file():
    matrix = np.vstack([np.full((1500, 12), 9), CORPUS])
    objects = [{"v": [9] * 12}] * 1500 + [{"new": 1, "v": row} for row in ROWS]
    assert_reads(write("c.jsonl", as_json_lines(objects)), matrix=matrix)


@pytest.mark.parametrize(
    ("line", "saying"),
    [
        ('{"v": [0.5, ', "not one whole JSON object"),
        ("null", "not one whole JSON object"),
        ('{"v": [0.5,]}', "valid JSON"),
        ('{"v": "0.5"}', "one type"),
        ('{"m": ' + "[" * 100_000 + "]" * 100_000 + "}", "limit of 64"),
    ],
    ids=["cut", "null", "comma", "type", "nesting"],
)
def test_a_bad_json_line_is_named(line, saying):
    text = as_json_lines([{"v": ROWS[0]}] * 600) + line + "\n" + json.dumps({"v": ROWS[0]})
    assert_refuses(write("c.jsonl", text), "line 601", saying)


def test_limits():
    assert_refuses(write("c.csv", "0.5," * 70_000 + "1\n"), "line 1", "limit is 65536")
    assert_refuses(write("c.csv", as_csv([[[0.5] * 65_537]])), "limit is 65536")
    assert_refuses(write("c.jsonl", '{"a": 1}\n{"a": "' + "x" * 2**24), "line 2", "16 MiB")
    np.savetxt("widest.csv", vectors(2, 65_536), "%.1f", ",")
    annvil("truth", "widest.csv", "widest.csv", "--metric", "l2", "-k", 1, "-o", "t.npy")
    assert np.load("t.npy").tolist() == [[0], [1]]


def test_binary_files_are_not_taken_for_text():
    Path("c.dat").write_bytes(CORPUS.tobytes())
    assert_refuses("c.dat", "not a vector file")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "ids.csv",
            lambda ids: as_csv([["id", "key"], *reversed([[*x[::-1]] for x in enumerate(ids)])]),
        ),
        ("ids.csv", lambda ids: as_csv([["doc_id"], *([one] for one in ids)])),
        ("ids.csv", lambda ids: as_csv([["", "name"], *enumerate(ids)])),
        ("ids.jsonl", lambda ids: as_json_lines({"id": one, "text": "x"} for one in ids)),
        ("ids.txt", "\n".join),
    ],
)
def test_tables_as_lists_of_ids(name, text):
    ids = [f"{row:03}, {row}" for row in range(40)]
    order = np.random.default_rng(2).permutation(40)
    write("c.csv", as_csv([["id", *NAMES], *labelled(ids)]))
    write_index("i.usearch", CORPUS[order].astype("f4"), metric="l2sq")
    write(name, text([ids[row] for row in order]))
    write("gone.tsv", as_csv([["why", "id"], ["old", ids[-1]]], delimiter="\t"))
    inputs = ["i.usearch", "--corpus", "c.csv", "--queries", "queries.npy", "--ids", name]
    audit = ["audit", *inputs, "-k", 5, "--set", "ef=64"]
    result = record(*audit)
    assert (result["points"][0]["recall"], result["warnings"]) == (1, [])
    assert record(*audit, "--deleted", "gone.tsv")["data"]["deleted_rows"] == 1


@pytest.mark.release_build
def test_reading_ids_leaves_the_batches_of_vectors_small():
    """A checkpoint reads an id in the first batch. Ids come 8,192 at a time: 25 MB of rows."""
    rows, dim = 20_000, 768
    column = pa.FixedSizeListArray.from_arrays(np.ones(rows * dim, "f4"), dim)
    pq.write_table(pa.table({"id": np.arange(rows), "vector": column}), "c.parquet")
    np.save("queries.npy", vectors(3, dim, seed=1))
    command = ["truth", "c.parquet", *TRUTH, "--threads", 2, "--id-column"]
    assert peak_kilobytes(*command, "id") < peak_kilobytes(*command, "none") + 15_000
