"""Files as people save them give the clean file's table, or a message that says why not."""

import bz2
import contextlib
import gzip
import lzma

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpubn import GpubnWarning, InputError
from gpubn.tables.levels import encode
from gpubn.tables.load import load_table

CLEAN = "a,b,c\n1.5,2,-3\n4,NA,6e2\n0.25,8,9\n7.5,8,1\n"
VALUES = [[1.5, 4, 0.25, 7.5], [2, np.nan, 8, 8], [-3, 600, 9, 1]]
GENES = "gene\ts1\ts2\ts3\n007\t1.5\t2\t3\nNA\t4\t5.5\t6\n1-Mar\t7\t8\t9.5\n"
SAME_AS_CLEAN = {
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " "),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas between tabs": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("0.25", '"0,25"').replace("7.5", '"7,5"'),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.strip(),
    "empty rows": "\n" + CLEAN.replace("\n4", "\n\n  \n,,\n4") + ",,\n\n",
    "title": "Growth on glucose\n\n" + CLEAN,
    "padded title": "Growth on glucose,,\n,,\n" + CLEAN,
    "comments": "# made by hand, in May, twice\n# units: mg\n" + CLEAN + "# the end\n",
    "separator hint": "sep=,\n" + CLEAN,
    "NumPy's header": "# " + CLEAN,
    "padded cells": CLEAN.replace(",", " , "),
    "all quoted": "".join(",".join(f'"{cell}"' for cell in line.split(",")) + "\n" for line in CLEAN.split()),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace("c,", "c"),
    "minus sign": CLEAN.replace("-", "−"),
    **{f"missing as {marker!r}": CLEAN.replace("NA", marker) for marker in ("", "NaN", "N/A", "#N/A", "?", ".")},
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_table(tmp_path / name, **options)

    return read


def assert_clean(table):
    assert table.names == ["a", "b", "c"]
    np.testing.assert_array_equal(table.values, VALUES)
    assert not table.categorical.any()


@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_forms_of_one_table(read, form):
    assert_clean(read(SAME_AS_CLEAN[form]))


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compression(read, suffix, module):
    packed = module.compress(CLEAN.encode())
    assert_clean(read(packed, f"table.csv.{suffix}"))
    with pytest.raises(InputError, match="whole file"):
        read(packed[:-12], f"table.csv.{suffix}")


@pytest.mark.parametrize(("header", "separator"), [('"a" "b" "c"', " "), ('"","a","b","c"', ","), ("id,a,b,c", ",")])
def test_row_names_need_an_orientation(read, header, separator):
    rows = (separator.join([f'"r{i}"', *line.split(",")]) for i, line in enumerate(CLEAN.split()[1:]))
    text = "\n".join([header, *rows])
    with pytest.raises(InputError, match="'r0'.*--variables rows.*--variables columns"):
        read(text)
    assert_clean(read(text, variables="columns"))


def test_gene_names_stay_text(read):
    table = read(GENES, variables="rows")
    assert table.names == ["007", "NA", "1-Mar"]
    assert table.values.tolist() == [[1.5, 2, 3], [4, 5.5, 6], [7, 8, 9.5]]


def test_annotations_and_totals_are_left_out(read):
    text = "s1,gene,s2,note\n1.5,g1,2,fine\n3,g2,4.5,\n4.5,Total,6.5,\n"
    with pytest.warns(GpubnWarning, match="left out") as caught:
        table = read(text, variables="rows")
    assert (table.names, table.values.tolist(), len(caught)) == (["g1", "g2"], [[1.5, 2], [3, 4.5]], 2)


@pytest.mark.parametrize("text", ['a,b\n"1,981.5",2.5\n3,4', "a;b\n1.981,5;2,5\n3;4", "a;b\n1\xa0981,5;2,5\n3;4"])
def test_thousands_beside_decimals(read, text):
    assert read(text).values.tolist() == [[1981.5, 3], [2.5, 4]]


def test_spellings_of_one_level(read):
    text = "gene,size\n" + "AA,tr\u00e8s\nAa,tre\u0300s\nAA,small\n" * 30 + "aa,small\n"
    assert encode(read(text), None, 3, 1).levels.tolist() == [3, 2]
    with pytest.raises(InputError, match="'size' has both 'small' and 'Small'"):
        read(text + "AA,Small\n")


def test_entrez_ids_are_labels(read):
    text = "id,s1,s2\n7157,0.5,2\n672,1.5,1\n1956,2.5,3\n"
    with pytest.raises(InputError, match="--variables"):
        read(text)
    assert read(text, variables="rows").names == ["7157", "672", "1956"]
    with pytest.warns(GpubnWarning, match="'id' labels the rows"):
        assert read(text, variables="columns").names == ["s1", "s2"]


def test_a_first_column_of_counts_is_kept(read):
    counts = pd.DataFrame(np.random.default_rng(0).permutation(90).reshape(30, 3), columns=["a", "b", "c"])
    assert read(counts.to_csv(index=False), variables="columns").names == ["a", "b", "c"]


def test_words_are_levels(read):
    table = read('x,y,"n,1"\nNone,TRUE,0\nlow,FALSE,3+\n None ,,0\n"a\nb",TRUE,3+\nlow,TRUE,1\n' + "low,TRUE,0\n" * 10)
    codes = encode(table, None, 3, 1).codes[:, :5]
    assert table.names == ["x", "y", "n,1"]
    assert [pd.factorize(row)[0].tolist() for row in codes] == [[0, 1, 0, 2, 1], [0, 1, 2, 0, 0], [0, 1, 0, 1, 2]]
    assert codes[1, 2] == 255


def test_words_in_rows(read):
    table = read("gene,s1,s2,s3\ng1,up,down,up\ng2,down,down,flat\n", variables="rows")
    assert encode(table, None, 3, 1).levels.tolist() == [2, 2]


def test_missing_replaces_the_markers(read):
    table = read("a,b\nNA,-99\nEU,1\n-99,1\n", missing=["-99"])
    assert np.isnan(table.values).tolist() == [[False, False, True], [True, False, False]]


def test_a_header_of_numbers_is_ambiguous(read):
    text = CLEAN.replace("a,b,c", "1.25,20,30")
    with pytest.raises(InputError, match="line 1.*--header no.*--header yes"):
        read(text)
    assert read(text, header="yes").names == ["1.25", "20", "30"]
    assert read(text, header="no").values[:, 0].tolist() == [1.25, 20, 30]
    assert read("gene,0,10,20\ng1,1,2,3\ng2,4,5,6\n", variables="rows").names == ["g1", "g2"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        (" \n\n", {}, "is empty"),
        ("a,b,c\n", {}, "no rows"),
        ("a,b,c", {}, "no rows"),
        ("a\n1\n2\n", {}, "only one column"),
        (CLEAN + "1,2\n" + CLEAN[6:], {}, "line 6 has 2 cells, but the header has 3"),
        ("Title\n\n" + CLEAN + "1,2,3,4\n", {}, "line 8 has 4 cells"),
        ("a,b,c\n" + "x,y,z,w,v\n" * 5, {}, "line 1 has 3 cells, but most lines have 5"),
        (CLEAN.replace("b", "a"), {}, "repeated: 'a'"),
        (GENES + "NA\t1\t2\t3\n", {"variables": "rows"}, "repeated: 'NA'"),
        (CLEAN.replace("b", ""), {}, "column 2 .* has no name"),
        (CLEAN.replace("0.25", "#DIV/0!"), {}, "'a' holds numbers, but also '#DIV/0!' .observation number 3"),
        (GENES.replace("5.5", "n.d."), {"variables": "rows"}, "'NA' holds numbers, but also 'n.d.' .observation 's2'"),
        ("yes,low\nno,high\nyes,high\nno,low\n", {}, "--header no"),
        ('a\tb\n"1,234"\t2.5\n"5,678"\t3\n', {}, "'1,234' on line 2.*thousands or decimals"),
        (CLEAN.encode("utf-16"), {}, "not UTF-8"),
        (CLEAN.replace("a,", "größe,").encode("cp1252"), {}, "not UTF-8 text .line 1"),
    ],
)
def test_clear_errors(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_a_fault_far_into_a_large_file(read):
    body = b"0.5,1.5,2.5\n" * 700_000
    with pytest.raises(InputError, match="line 700,002 has 2 cells"):
        read(b"a,b,c\n" + body + b"1,2\n")
    with pytest.raises(InputError, match="'b' holds numbers, but also 'x'"):
        read(b"a,b,c\n" + body + b"1,x,2\n")
    with pytest.raises(InputError, match="not UTF-8"):
        read(b"a,b,c\n" + body + b"1,\xff,2\n")


def test_arrays(tmp_path):
    values = np.arange(6).reshape(3, 2)
    np.save(tmp_path / "table.npy", values)
    with pytest.raises(InputError, match="--variables"):
        load_table(tmp_path / "table.npy")
    assert (load_table(tmp_path / "table.npy", "rows").values == values).all()
    assert (load_table(values).values == values.T).all()
    assert load_table(values).names == ["V1", "V2"]
    assert np.isnan(load_table(np.ma.masked_equal(values, 3)).values[1, 1])
    assert load_table([["a", "b"], ["b", "b"]]).categorical.all()
    for wrong in (
        np.arange(5),
        {"a": 1},
        [[1, 2], [3]],
        None,
        tmp_path / "absent.csv",
        tmp_path / "absent.npy",
        tmp_path,
    ):
        with pytest.raises(InputError):
            load_table(wrong, "rows")


def test_frames_of_any_types():
    frame = pd.DataFrame(
        {
            "text": ["x", None, "y", "x"],
            7: pd.array([1, 2, None, 1], "Int64"),
            "flag": [True, False, True, True],
            "unused level": pd.Categorical(list("abab"), categories=list("abc")),
        }
    )
    table = load_table(frame)
    assert table.names == ["text", "7", "flag", "unused level"]
    assert encode(table, None, 3, 1).codes.tolist() == [
        [0, 255, 1, 0],
        [0, 1, 255, 0],
        [0, 1, 0, 0],
        [0, 1, 0, 1],
    ]


PIECES = [*'ab12.,;\t "#\n\r-e', "NA", "\ufeff", "\0", "\n1,2,3\n", "inf", "2020-01-01", "9" * 20, "\x1c", "é"]


@pytest.mark.filterwarnings("ignore::gpubn.GpubnWarning")
@settings(max_examples=600)
@given(
    st.sampled_from([CLEAN, GENES, ""]),
    st.lists(st.tuples(st.integers(0, 60), st.integers(0, 4), st.sampled_from(PIECES)), max_size=8),
    st.sampled_from([None, "rows", "columns"]),
    st.sampled_from([None, "yes", "no"]),
)
def test_fuzzed_files_give_a_table_or_a_clear_error(tmp_path_factory, text, edits, variables, header):
    for at, length, piece in edits:
        text = text[:at] + piece + text[at + length :]
    path = tmp_path_factory.getbasetemp() / "fuzzed.csv"
    path.write_bytes(text.encode())
    with contextlib.suppress(InputError):
        table = load_table(path, variables, header)
        assert len(table.names) == len(table.values) == len(encode(table, "quantile", 3, 1).levels)
