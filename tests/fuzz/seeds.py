"""Small, good files that use as much of each format as they can. All are model-written."""

import gzip
import io
import tempfile
import warnings
from datetime import date, datetime, time
from decimal import Decimal
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import scipy.sparse
import xlsxwriter

import deciban as db
from tests.classify.made_up import tickets
from tests.fuzz.mutations import as_zip

EXAMPLES = Path(__file__).parents[2] / "examples"


def examples(*names):
    return [(Path(name).name, (EXAMPLES / name).read_bytes()) for name in names]


def written(name, write):
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        write(Path(folder, name))
        return name, Path(folder, name).read_bytes()


def delimited():
    return [
        ("a.csv", b'id,text,amount,day\n1,"a, ""b""\nc",1.5,2024-03-25\n2,5" nail,,2024-03-26\n3,x,7,\n'),
        ("a.csv", "Orders\r\n\r\ncode;price;note\r\n;€;\r\n007;1.234,50;é\r\n8;2;\r\nTotal;9;\r\n".encode()),
        ("a.tsv", b'# made by hand\ntext\tlabel\n"one\tyes\ntwo\tno\n\nthree\tno'),
        ("a.txt", b"sep=|\na|b|\n1|2|\n3|4|\n"),
        ("a.txt", b"text\nfirst line\nsecond, longer line\n"),
    ]


def json_lines():
    return [
        ("a.jsonl", b'{"a": 1, "b": "x\\u00e9", "c": true}\n{"a": 2.5, "b": null, "c": false}\n\n{"a": 3}\n'),
        ("a.jsonl", b'{"a": [1, {"b": 2}], "c": {"d": "e"}}\n{"a": "1,5", "c": 10}\n'),
        ("a.json", b'[{"a": 1, "b": "x"},\n {"a": 2, "b": "y", "c": 1e3}]'),
    ]


def packed():
    return [(f"{name}.gz", gzip.compress(data, mtime=0)) for name, data in delimited() + json_lines()]


def training_files():
    rows = [
        f"{'cheap meds now' if n % 2 else 'notes for the meeting'} {n},{n * 1.5},2024-03-{10 + n},"
        f"{'xy'[n % 3 > 0]},{'spam' if n % 2 else 'ham'}\n"
        for n in range(6)
    ]
    names = "text,amount,day,kind,label\n", "*,^a.*,,[b],label\n"  # like patterns to Polars and to rich
    return [("a.csv", "".join([header, *rows]).encode()) for header in names]


def cells():
    columns = [
        "1.234,50 €|(7)|7-|12%|N/A|−1 234,5",
        "1,234.5|12,34,567|$5|5 USD|1e3|1'234.5",
        "25/03/2024 14:30|01/02/2024 2:30:15 PM|31/12/99",
        "2024-03-25T14:30:15.123+01:00|2024-03-25 01:00Z|2024-03|2024年3月25日",
        "March 25th, 2024|25-Mar-24 10:00 EST|3 févr. 2024",
        "yes|No|TRUE|?",
    ]
    return [("cells", column.encode()) for column in columns]


OPEN_SHEET = (
    b'<office:document-content xmlns:office="o" xmlns:table="t" xmlns:text="x"><office:body>'
    b'<office:spreadsheet><table:table table:name="May"><table:table-row>'
    b'<table:table-cell office:value-type="string"><text:p>a<text:s text:c="2"/>b</text:p></table:table-cell>'
    b'<table:table-cell office:value-type="string"><text:p>c</text:p></table:table-cell></table:table-row>'
    b'<table:table-row table:number-rows-repeated="3">'
    b'<table:table-cell table:number-columns-repeated="2" office:value-type="float" office:value="1.5"/>'
    b"</table:table-row></table:table></office:spreadsheet></office:body></office:document-content>"
)


def open_document(sheet):
    kind = b"application/vnd.oasis.opendocument.spreadsheet"
    return as_zip({"mimetype": kind, "META-INF/manifest.xml": b"<manifest:manifest/>", "content.xml": sheet})


def workbooks():
    rows = [["text", "n", "day", "mixed", "hour"], ["a", 1.5, date(2024, 3, 25), True, 0.5]]
    rows += [[], ["é", 2, datetime(2024, 3, 26, 9), "NA", 0.25], ["=1+1", 3, None, 7, None]]
    with xlsxwriter.Workbook(content := io.BytesIO(), {"default_date_format": "yyyy-mm-dd"}) as book:
        book.set_properties({"created": datetime(2024, 1, 1)})
        book.add_worksheet("Cover").write(0, 0, "Hello")
        sheet = book.add_worksheet("May")
        for at, row in enumerate(rows):
            sheet.write_row(at + 1, 1, row)
    return [("a.xlsx", content.getvalue())] * 3 + [("a.ods", open_document(OPEN_SHEET))]


def parquet():
    plain = pl.DataFrame({"text": ["a", "é", None] * 3, "n": range(9), "x": [0.5, None, 2.0] * 3})
    rich = pl.DataFrame(
        {
            "day": [date(2024, 3, 25), None],
            "moment": pl.Series([datetime(2024, 3, 25, 9)] * 2).dt.replace_time_zone("Europe/Paris"),
            "hour": [time(9), time(10)],
            "price": [Decimal("1.50"), None],
            "level": pl.Series(["a", "b"], dtype=pl.Categorical),
            "nested": [[{"a": 1}], []],
            "flag": [True, None],
        }
    )
    return [
        written("a.parquet", lambda path: plain.write_parquet(path, row_group_size=5)),
        written("a.parquet", lambda path: plain.write_parquet(path, compression="uncompressed")),
        written("a.parquet", lambda path: rich.write_parquet(path, compression="uncompressed")),
    ]


def typed_numbers():
    lines = [
        "rule|--prior=a=2%|--evidence=e=0,6:1 in 500|--ratio=r=1e3|--threshold=1/3|--vary",
        "rule|--prior=1/50,000|--evidence=70 per cent|--evidence-probability=1 in a hundred",
        "screen|--prevalence=0.1%|--sensitivity=99%|--specificity=.99|--people=1 000|--results=+-",
        "screen|--prevalence=1%|--tp=45|--fn=5|--fp=5|--tn=45|--level=90%",
        "rate|7/20|12 of 25|--prior=2:8|--above=0.3",
    ]
    return [(name, rest.encode()) for name, _, rest in (line.partition("|") for line in lines)]


def costs():
    long = "action;state;cost\nact;a;(1,5)\nact;b;€2\nwait;a;0\nwait;b;9\n"
    return [*examples("costs.csv", "treatment-costs.csv"), ("long.csv", long.encode())]


_BY_HAND = {
    ".bif": b"""network n { property "a;b"; }
variable a { type discrete [ 2 ] { "x y", z }; property p = 1; } // a comment
variable b { type discrete [ 2 ] { 0, 1 }; }
variable c { type discrete [ 2 ] { u, v }; }
probability ( a ) { table 0.2, 0.8; } /* another */
probability ( b | a ) { table 0.1 0.3 0.9 0.7; }
probability ( c | a, b ) { default 0.5, 0.5; (z, 1) 1, 0; }""",
    ".net": b"""net { HR_x = "1"; } % a comment
discrete node a { states = ("x" "y"); position = (1 2); }
decision d { states = ("go" "stay"); } utility u { }
potential (a) { data = (20 80); } potential (d | a) { }
potential (u | a d) { data = ((1 -2) (3 4)); }""",
    ".xdsl": b"""<smile><nodes>
<cpt id="a"><state id="x"/><state id="y"/><probabilities>0.2 0.8</probabilities></cpt>
<deterministic id="b"><state id="u"/><state id="v"/><parents>a</parents>
<resultingstates>v u</resultingstates></deterministic>
<noisymax id="c"><state id="on"/><state id="off"/><parents>b</parents><strengths>0 1</strengths>
<parameters>0.9 0.1 0 1 0.1 0.9</parameters></noisymax>
<decision id="d"><state id="go"/><state id="stay"/><parents>c</parents></decision>
<utility id="u"><parents>a d</parents><utilities>1 -2 3 4</utilities></utility>
<mau id="m"><parents>u</parents><weights>2</weights></mau>
</nodes><extensions><genie app="GeNIe 4"/></extensions></smile>""",
    ".xml": b"""<BIF><NETWORK><VARIABLE><NAME>a</NAME><VALUE>x</VALUE><VALUE>y</VALUE></VARIABLE>
<VARIABLE TYPE="decision"><NAME>d</NAME><OUTCOME>go</OUTCOME><OUTCOME>stay</OUTCOME></VARIABLE>
<VARIABLE TYPE="utility"><NAME>u</NAME><PROPERTY>p</PROPERTY></VARIABLE>
<DEFINITION><FOR>a</FOR><TABLE>0.2 0.8</TABLE></DEFINITION>
<DEFINITION><FOR>d</FOR><GIVEN>a</GIVEN></DEFINITION>
<DEFINITION><FOR>u</FOR><GIVEN>a</GIVEN><GIVEN>d</GIVEN><TABLE>1 -2 3 4</TABLE></DEFINITION>
</NETWORK></BIF>""",
    ".uai": b"BAYES\n2\n2 3 \n2\n1 0   # a\n2 0 1   # b\n\n\n2\n0.2 0.8\n6\n0.1 0.2 0.7 1 0 0\n",
    ".yaml": b"""variables:
  a: {probabilities: &row {x: 1/5, y: 80%}, weight: 10}
  b: {states: [x, y], parents: [a], rows: [{when: {a: x}, then: *row, weight: 2}, {otherwise: [1, 0]}]}
  c: {states: [none, mild, bad], noisy_max: {leak: {mild: 0.1}, causes: {a: {x: {mild: 0.3, bad: 0.5}}}}}
""",
}


def networks(suffix):
    saved = written(f"car{suffix}", db.Network.load(EXAMPLES / "car.yaml").save)
    others = examples("car.yaml", "dentist.yaml") if suffix == ".yaml" else []
    return [saved, (f"by-hand{suffix}", _BY_HAND[suffix]), *others]


@cache
def labelled(name):
    """The rows and labels that the model of this name learnt."""
    rng = np.random.default_rng(0)
    if name == "counts":
        return scipy.sparse.csr_array(rng.poisson(0.7, (12, 5))), [0, 1, 2] * 4
    if name == "pairs":
        frame = pl.DataFrame({"a": rng.choice(["x", "y"], 200), "b": rng.normal(size=200).round(1)})
        return frame, ((frame["a"] == "x") ^ (frame["b"] > 0)).to_list()
    return tickets(30)


def models():
    classifiers = [
        ("table", db.Classifier(min_accuracy=0.5)),
        ("pairs", db.Classifier(costs={"act": {True: 0, False: 3}, "wait": {True: 1, False: 0}})),
        ("table", db.Classifier("multinomial")),
        ("table", db.Classifier("bernoulli")),
        ("counts", db.Classifier("complement")),
        ("counts", db.Classifier()),
    ]
    return [written(name, classifier.fit(*labelled(name)).save) for name, classifier in classifiers]


_MIME = b"""Received: from a.example (b [192.0.2.1]) by c.example; Mon, 2 Mar 2026 09:00:00 +0100
Subject: =?iso-8859-1?q?caf=E9?= =?utf-8?b?6YCA5qy+?=
Message-ID: <1.a@example.org>
Date: Mon, 2 Mar 2026 09:00:00 +0100
Content-Type: multipart/mixed; boundary="b1"

--b1
Content-Type: text/html; charset=windows-1252
Content-Transfer-Encoding: quoted-printable

<style>p {}</style><a href=3D"http://u@example.org/">W<!-- x -->in&#233;&amp; &#x41; cash</a>
--b1
Content-Type: text/plain; charset=utf-16; name*=utf-8''a%20b.txt
Content-Disposition: attachment; filename*0="a"; filename*1=".txt"
Content-Transfer-Encoding: base64

//5oAGkA
--b1
Content-Type: message/rfc822

Subject: Notes

>From the meeting
--b1--
"""


def messages():
    mbox = b"".join(b"From a Mon Mar  2 09:00:00 2026\n%b\n" % raw for raw in (_MIME, b"To: b\n\nHi\n"))
    return [*examples("mail/prize.eml"), ("a.eml", _MIME), ("a.eml", _MIME), ("a.mbox", mbox)]


@cache
def store():
    def learn(path):
        db.SpamFilter(path.parent).learn(spam=EXAMPLES / "mail/spam.mbox", ham=EXAMPLES / "mail/ham.mbox")

    return [written("mail.sqlite", learn)]


def program_data():
    fields = b'{"y": [1, 2.5, null], "x": [[1, 2], [3, 4]], "N": 3, "more": {"z": ["a", "b"], "t": true}}'
    table = b"y,x,group,day,flag\n1,0.5,a,2024-03-25,yes\n2,NA,b,2024-03-26,no\n3,2,A,2024-03-27,no\n"
    return [("data.json", fields), ("data.csv", table), ("data.json", b'[{"y": 1, "x": "a"}]')]
