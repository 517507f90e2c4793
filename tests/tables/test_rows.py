from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from pyspatial.errors import DataError, InputError, PyspatialError
from pyspatial.formats.profiles.frame_files import read_index
from pyspatial.io.rows import format_rows, parse_rows, parse_timestamps_ns, read_records, read_rows

STAMPS = [1403715273262142976, 1403715273312143104]
A, B = "1403715273.262142976", "1403715273.312143104"


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / "données [1].txt"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_rows(path, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        f"{A} 1.5 -2\n{B} 3 0.004",
        f"\ufeff{A},1.5,-2\r\n{B},3,0.004\r\n",
        f"{A}\t1.5\t-2\r{B}\t3\t0.004\r",
        f"sep=;\n{A} ; 1.5 ; -2;;\n;;;;\n{B};3;0.004;;\n",
        f"{A};1,5;-2\n{B};3;0,004\n".replace(".", ","),
        f"{A}\t1,5\t-2\n{B}\t3\t0,004\n".replace(".", ","),
        f'"Time","X","Y"\n"{A}","1.5","-2"\n"{B}", "3" ,"0.004"\n',
        f'"# one, cell",,\n"{A} 1.5 -2",,\n"{B} 3 0.004",,\n',
        f"Run 7, 2024-05-01\n-----\n\nt x y\n  {A}  1.5  -2 # a, b\n% pause\n// again\n{B} 3 0.004\n\n",
        "1.403715273262142976e+09 +15E-1 -2.\n1403715273312143104e-9 3 .4e-2\n",
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, text):
    rows = read(text, time_unit="s")
    assert rows.timestamp_ns.tolist() == STAMPS
    assert rows.values[:, 1:].tolist() == [[1.5, -2], [3, 0.004]]


@pytest.mark.parametrize(
    "text",
    [
        f"image,t,x,y\na b.png,{A},1.5,-2\n7,{B},3,0.004\nc.png,{B},0,0",
        f'note,t,x,y\r\n"lost, found",{A},1.5,-2\r\n,{B},3,0.004,,\r\n',
        f"# state t x y\nOK {A} 1.5 -2 # a remark\nLOST  {B} 3 0.004\n",
        f"date\tt\tx\ty\n2024-05-01 12:00\t{A}\t1.5\t-2\n2024-05-01 12:01\t{B}\t3\t0.004\n",
        f"image,t,x,y,\na.png,{A},1.5,-2,\nb.png,{B},3,0.004,\n",
        f"image;t;x;y\na.png;{A};1,5;-2\nb.png;{B};3;0,004\n",
    ],
)
def test_a_named_column_may_be_text(read, text):
    rows = read(text, time_unit="s", time_column=1)
    assert (rows.timestamp_ns[:2].tolist(), rows.text_columns, rows.header[1:]) == (STAMPS, [0], ["t", "x", "y"])
    assert rows.values[:2, 2:].tolist() == [[1.5, -2], [3, 0.004]]


def test_a_first_row_with_many_words_is_no_title(read):
    assert len(read("caption,x,y,z,qx,qy,qz,qw\n" + "a cat on a mat in the sun,1,2,3,0,0,0,1\n" * 2)) == 2


def test_the_header_and_the_lines_are_kept(read):
    rows = read("My run\n# Time [s] X (m) Y\n\n1 nan -inf\n# gap\n2 3 4\n")
    assert rows.header == ["time [s]", "x (m)", "y"]
    assert rows.lines.tolist() == [4, 6]
    np.testing.assert_array_equal(rows.values[0], [1, np.nan, -np.inf])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2 3\n4 5\n", "line 2: has 2 numbers where 3"),
        ("1 2 3\n\n4 5 6 7\n", "line 3: has 4 numbers where 3"),
        ("1,2,3\n4,,6\n", 'line 2: "" is not'),
        ("1 2 3\n4 5-6\n", 'line 2: "5-6" is not'),
        ("1 2 3\nt x y\n4 5 6\n", 'line 2: "t" is not'),
        ("1.5 2 3\n1,234 2.5 3\n", 'line 2: "1,234" is not'),
        ("O.5 2 3\n4 5 6\n", 'line 1: "O.5" is not'),
        ("t x y\n1 NA NA\n4 5 6\n", 'line 2: "NA" is not'),
        ("t x name\n1 2 a\n3 O.5 b\n4 5 c\n", 'line 3: "O.5" is not'),
        ("t x name\n1 2 a\n3 4 b c\n", "line 3: has 4"),
        ("1 2 a\n3 4 b\n", 'line 1: "a" is not'),
        ("#N/A,2,3\n4,5,6\n", 'line 1: "#N/A" is not'),
        ("1 2 3\n#DIV/0! 5 6\n", 'line 2: "#DIV/0!" is not'),
        ("1 2 3\n4 5 1.#QNAN\n", 'line 2: "1.#QNAN" is not'),
        ('"1,5","2,5"\n', 'line 1: "1,5" has a comma'),
        ("0.1x\n0.2\n", 'line 1: "0.1x" is not'),
        ("1 2 3\n".encode("utf-16"), "UTF-16"),
        ("1 " * 50_000 + "\n" + "1\n" * 500_000, "line 2: has 1 numbers"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_damage_is_refused_with_its_line(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(("stamp", "unit"), [("1.40372E+18", "ns"), ("1.40372E+09", "s"), ("2.5E+11", "us")])
def test_a_timestamp_that_a_spreadsheet_rounded_is_refused(read, stamp, unit):
    with pytest.raises(DataError, match=r"line 2: .* spreadsheet"):
        read(f"t,x\n{stamp},1\n", time_unit=unit)


def test_faults_are_placed_across_the_blocks_of_a_large_file(read):
    lines = [f"{row} {row / 4}" if row % 7 else "# remark" for row in range(1, 100_000)]
    rows = read("\n".join(lines), time_unit="ms")
    assert np.array_equal(rows.timestamp_ns, rows.lines * 10**6)
    assert np.array_equal(rows.values[:, 1], rows.lines / 4)
    lines[70_000] = lines[90_000] = "1 2 3"
    with pytest.raises(InputError, match="line 70001"):
        read("\n".join(lines))


@pytest.mark.parametrize("end", "\n\r")
def test_a_file_that_is_mapped_reads_as_one_that_is_read(read, monkeypatch, end):
    monkeypatch.setattr("pyspatial.io.rows._MAPPED_BYTES", 1)
    assert read(f"\ufeffa b{end}1 2{end}3 4").values.tolist() == [[1, 2], [3, 4]]


def test_records_span_lines(tmp_path):
    (path := tmp_path / "a.log").write_text("".join(f"{i}\n1 2\n3 4\n" for i in range(40_000)))
    records = read_records(path, (1, 2, 2))
    assert records.values[-1].tolist() == [39_999, 1, 2, 3, 4]
    assert records.lines[-1] == 119_998
    path.write_text("0\n1 2\n3 4\n1\n1 2\n")
    with pytest.raises(InputError, match="line 4: the last record has 2 of its 3"):
        read_records(path, (1, 2, 2))


@given(st.integers(-(2**63), 2**63 - 1), st.sampled_from([("s", 9), ("ms", 6), ("us", 3), ("ns", 0)]))
def test_timestamps_are_exact_decimals(ns, unit):
    exact = Decimal(ns).scaleb(-unit[1])
    assert parse_timestamps_ns([f"{exact:f}", f" {exact:.25e} "], unit[0]).tolist() == [ns, ns]


@pytest.mark.parametrize("text", ["", ".", "nan", "12:30", "1e", "1_000", "9223372036854775808", "1e30000"])
def test_a_bad_timestamp_is_named(text):
    with pytest.raises(DataError, match="timestamp 1: "):
        parse_timestamps_ns(["5", text], "ns")


@given(arrays(np.float64, (5, 3)), st.sampled_from(" ,"))
def test_written_numbers_read_back_exactly(values, separator):
    text = b"".join(format_rows(values, separator=separator))
    np.testing.assert_array_equal(np.loadtxt(text.replace(b",", b" ").splitlines()), values)
    np.testing.assert_array_equal(parse_rows(text, "text").values, values)


@given(st.text('0123456789.e-, ;\t\r\n"#%xé', max_size=60))
def test_any_text_gives_rows_or_an_error_of_ours(text):
    try:
        rows = parse_rows(text.encode(), "text")
    except PyspatialError as error:
        assert str(error).startswith("text: line ")
    else:
        assert len(rows.values) == len(rows.lines) <= text.count("\n") + 1


@pytest.mark.parametrize(
    "row",
    [
        "1.5 a/1 b.png",
        "1,5;a\\1 b.png",
        '"1.5","a/1 b.png",ok',
        "1,5\ta/1 b.png\tok",
        " 1.5 , a/1 b.png,",
        '"1.5 a/1 b.png"',
    ],
)
def test_a_list_of_frames_reads_alike_however_it_was_saved(tmp_path, row):
    (path := tmp_path / "rgb.txt").write_text(f'# of run.bag\ntime file\n"",""\n{row}\n\n')
    files, stamps = read_index(path, "s")
    assert (files, stamps.tolist()) == ([tmp_path / "a/1 b.png"], [1_500_000_000])


@pytest.mark.parametrize("row", ['"1,305.5",a.png', "a.png,1305.52878", "#DIV/0!,a.png"])
def test_a_listed_frame_without_a_plain_time_is_refused(tmp_path, row):
    (path := tmp_path / "rgb.txt").write_text(row)
    with pytest.raises(DataError, match="line 1"):
        read_index(path, "s")
