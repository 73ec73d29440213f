import csv
import gzip
import io
import pickle
import subprocess
import sys

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from deciban import DecibanError
from deciban.tables import ReadOptions, TableFile, match_columns, read_table, streams

CLEAN = 'text,team,code\n"Café, closed",NA,007\n"two\nlines",None,\nyes,EU,12\n'
ROWS = [("Café, closed", "NA", "007"), ("two\nlines", "None", None), ("yes", "EU", "12")]
reuses_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def spelt(delimiter=",", line_end="\n", after="", quoting=csv.QUOTE_MINIMAL):
    lines = []
    for row in [("text", "team", "code"), *ROWS]:
        line = io.StringIO()
        csv.writer(line, delimiter=delimiter, quoting=quoting).writerow(row)
        lines.append(line.getvalue().removesuffix("\r\n") + after + line_end)
    return "".join(lines)


SAVED_AS = {
    "clean": CLEAN,
    "no last line end": CLEAN.rstrip(),
    "semicolons": spelt(";"),
    "tabs": spelt("\t"),
    "pipes": spelt("|"),
    "crlf": spelt(line_end="\r\n"),
    "cr": spelt(line_end="\r"),
    "crcrlf": spelt(line_end="\r\r\n"),
    "all quoted": spelt(quoting=csv.QUOTE_ALL),
    "every row ends in a comma": spelt(after=","),
    "only the data ends in commas": spelt(after=",").replace("code,", "code"),
    "one row ends in commas": CLEAN.replace("12", "12,,,"),
    "double spaced": spelt(line_end="\n\n"),
    "blank rows": "\n" + CLEAN.replace("yes", ",,\n  \nyes") + "\n\n",
    "title": "Tickets\n" + CLEAN,
    "padded title": "Tickets,,\n,,\n" + CLEAN,
    "title with commas": "Tickets, May 2024, all teams\n\n" + CLEAN,
    "title with commas above semicolons": "Tickets, May\n" + spelt(";"),
    "facts above": "Exported:,2024-05-01\nBy,Ann\n\n" + CLEAN,
    "comment": "# made by a script, in May, by Ann\n" + CLEAN,
    "declared": "sep=;\n" + spelt(";"),
    "spaced names": CLEAN.replace("text,team", " text , team"),
    "total": CLEAN + "Total,,19\n",
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "cp1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode("utf-16")),
}


@pytest.mark.parametrize("block", [24, 1 << 20])
@pytest.mark.parametrize("form", SAVED_AS)
def test_every_way_of_saving_gives_the_same_cells(form, block, saved, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", block)
    frame = read_table(saved(SAVED_AS[form]))
    assert (frame.columns, frame.rows()) == (["text", "team", "code"], ROWS)


@pytest.mark.parametrize(
    "lines",
    [
        ["Hello, world", "Yes, please", "No, thanks"],
        ["Hello,world"],
        [f"Smith, {name}" for name in "ABCDEFGHIJKL"],
        ["a; b", "plain", "c|d", "e\tf", "one, two, three"],
        ["1,5", "2,5", "3,5"],
        ['"Quoted" at the start', 'a 5" nail', '"never closed', "last"],
        ["x^ starts like zlib"],
    ],
)
def test_a_single_column_is_never_split(lines, saved):
    assert read_table(saved("\n".join(["text", *lines]))).to_dict(as_series=False) == {"text": lines}


def test_a_title_above_a_single_column(saved):
    assert read_table(saved('May report\n""\ntext\nhello\n')).to_dict(as_series=False) == {"text": ["hello"]}


def test_a_plain_header_outranks_a_table_that_another_mark_would_find(saved):
    path = saved("text,label,note\na;b,x\nc;d,y\n")
    assert read_table(path).rows() == [("a;b", "x", None), ("c;d", "y", None)]


def test_without_a_header(saved):
    options = ReadOptions(header_row=0)
    assert read_table(saved("cheap, meds\nhello\n"), options)["text"].to_list() == ["cheap, meds", "hello"]
    assert read_table(saved("1,a\n2,b\n"), options).row(0, named=True) == {"column_1": "1", "column_2": "a"}


def test_stray_quotation_marks_stay_in_their_cells(saved, tiny_blocks):
    cells = ['5" nail', '"Best" ever', '"a "b" c"', '6" nail']
    path = saved("text,label\n" + "".join(f"{cell},x\n" for cell in cells) + 'last, "y, z"\n')
    assert read_table(path).rows() == [*((cell, "x") for cell in cells), ("last", "y, z")]


@pytest.mark.parametrize("last", ['a "word" inside', "plain"])
def test_tab_separated_lines_that_were_never_quoted(last, saved):
    texts = ['"Opens here', "between", 'closes here"', last]
    path = saved("label\ttext\n" + "".join(f"ham\t{text}\n" for text in texts), "sms.tsv")
    assert read_table(path)["text"].to_list() == texts


def test_unnamed_and_repeated_columns_are_kept(saved):
    assert read_table(saved(",a,a\n0,x,y\n")).columns == ["column_1", "a", "a_2"]
    assert read_table(saved(",text\n0,x\n1,y\n")).shape == (2, 2)


def test_units_and_totals_are_skipped_only_with_a_note(saved, tiny_blocks):
    path = saved("name,note,mass\n,,kg\nTotal,,1\nb,x,2\nc,y,3\nTotal,,6\n")
    table = TableFile(path)
    assert pl.concat(table.batches())["mass"].to_list() == ["1", "2", "3"]
    assert "row 2" in table.notes[0] and "row 6" in table.notes[1]
    assert read_table(path, ReadOptions(header_row=1)).height == 5


def test_notes_and_row_names_survive_a_second_pass(saved, tiny_blocks):
    path = saved('Title\n\ntext,label\n"a\nb",x\n\n,\nc,y\n\nshort\nlong enough to end a block,z\n\n')
    table, shares = TableFile(path), []
    first = pl.concat(table.batches(lambda stage, share: shares.append(share)))
    notes = table.notes
    assert pl.concat(table.batches()).equals(first) and table.notes == notes
    assert shares == sorted(shares) and shares[-1] == 1
    assert [table.row_name(index).split()[1] for index in range(4)] == ["4", "7", "9", "10"]
    assert table.rows_from(1)(1) == f"row 9 of {path}"
    assert all(part in " ".join(notes) for part in ["1 title row", "4 blank rows", "starting with row 9"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (" \n\n", "is empty"),
        ("text,label\nfine,a\nhello, world,b\n", "'b'.* row 3"),
        ("text,label,\nfine,a,\nhello, world,b,\nok,c,\n", "'b'.* row 3"),
        ("text,label\n" + "fine,a\n" * 150 + "hello, world,b\n", "'b'.* row 152"),
        ('text,label\nfine,a\n"cut off', "row 3.*never closed"),
        (b"\0\1\2\3" * 9, "not text"),
        (gzip.compress(CLEAN.encode())[:-9], "cut-off gzip"),
        ("text\nПривет, это мой заказ\n".encode("cp1251"), "--encoding"),
        ("a,b\né,é\n".encode() + b"fine,row\n" * 40_000 + b"\xff,x\n", "not utf-8 in row 40,003"),
    ],
    ids=range(10),
)
def test_bad_files_name_the_cause(content, message, saved):
    with pytest.raises(DecibanError, match=message):
        read_table(saved(content))


def test_a_missing_file(tmp_path):
    with pytest.raises(DecibanError, match=r"no file .*absent\.csv"):
        TableFile(tmp_path / "absent.csv")


def test_a_row_past_the_limit_is_refused(saved, tiny_blocks, monkeypatch):
    monkeypatch.setattr(streams, "MAX_ROW_BYTES", 100)
    with pytest.raises(DecibanError, match="no end to row 3"):
        read_table(saved('a,b\n1,2\n"' + "line\n" * 50 + '",3\n'))


def test_encodings(saved):
    late = b"text,label\n" + b"plain,row\n" * 30_000 + "café,x\n".encode("cp1252")
    assert read_table(saved(late))["text"][-1] == "café"
    assert read_table(saved("a\tb\n5 €\t(4)\n"))["a"][0] == "5 €"
    assert (
        read_table(saved("a\n注文\n".encode("shift_jis")), ReadOptions(encoding="shift_jis"))["a"][0]
        == "注文"
    )
    assert read_table(saved("text\n" + "退" * 500_000))["text"][0] == "退" * 500_000


def test_the_file_as_a_whole_settles_spellings(saved):
    def settled(content, **given):
        options = TableFile(saved(content), ReadOptions(**given)).options
        return options.decimal, options.date_order

    assert settled("a;b\n1.234;x\n") == (",", None)
    assert settled("a;b\n1.234;0.5\n") == (".", None)
    assert settled("a\tb\n1.234\t01/02/2024\n") == (None, None)
    assert settled("a,b\n01/02/2024,12/31/2024\n") == (".", "mdy")
    assert settled("a;b\n1.234;0.5\n", decimal="comma") == (",", None)


@pytest.mark.parametrize(
    "given",
    [{"encoding": "rot13"}, {"delimiter": "ab"}, {"decimal": ";"}, {"date_order": "x"}, {"header_row": -1}],
)
def test_bad_options_are_named(given):
    with pytest.raises(DecibanError, match=str(*given.values())):
        ReadOptions(**given)


def test_standard_input_can_be_read_twice(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode()))))
    table = TableFile("-")
    assert [pl.concat(table.batches()).rows() for _ in range(2)] == [ROWS, ROWS]
    assert pickle.loads(pickle.dumps(table.options)) == table.options


def test_the_light_names_do_not_import_polars():
    script = (
        "import sys, deciban.cli.table_options, deciban.cli.table_output;"
        "from deciban.tables import CellType, ReadOptions, check_destination, fold_one, match_columns;"
        "print('polars' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


def test_matching_columns():
    assert match_columns(["a b", "X", "x"], ["A  B ", "x", "X"]) == {"a b": "A  B ", "X": "X", "x": "x"}
    with pytest.raises(DecibanError, match=r"no column 'taem' in t\.csv.*'team'"):
        match_columns(["taem"], ["team"], "t.csv")
    with pytest.raises(DecibanError, match="any of 'Team', 'TEAM'"):
        match_columns(["team"], ["Team", "TEAM"])


@reuses_fixtures
@given(
    rows=st.lists(st.tuples(*[st.text('ab ,;"\n\r\té退', max_size=6)] * 2), max_size=12),
    delimiter=st.sampled_from(",;\t"),
)
def test_whatever_the_standard_library_writes_is_read_back(rows, delimiter, saved, tiny_blocks):
    page = io.StringIO()
    csv.writer(page, delimiter=delimiter).writerows([("one", "two"), *rows])
    expected = [(one or None, two or None) for one, two in rows if (one + two).strip()]
    assert read_table(saved(page.getvalue())).rows() == expected


@reuses_fixtures
@given(content=st.text('a1 ,;"\n\r\t', max_size=60) | st.binary(max_size=40))
def test_the_size_of_a_batch_never_changes_the_outcome(content, saved, monkeypatch):
    outcomes = []
    for block in (3, 1000):
        monkeypatch.setattr(streams, "BLOCK_BYTES", block)
        try:
            outcomes.append(read_table(saved(content)).rows())
        except DecibanError:
            outcomes.append(None)
    assert outcomes[0] == outcomes[1]
