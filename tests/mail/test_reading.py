import base64
import gzip
import io
import mailbox
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deciban import DecibanError
from deciban.mail import mailboxes, read_messages
from deciban.mail.letter import FIRST_PART, Letter
from deciban.mail.passages import MOST_ENCLOSED, MOST_TEXT_BYTES, TEXT, passages, visible_text
from tests.mail.examples import FOLDER, HAM, MEETING, SPAM, maildir

SEPARATOR = b"From a@example.org Mon Mar  2 12:00:00 2026\n"


def digests(messages):
    return [Letter.of(raw).digest() for raw in messages]


def digests_in(source):
    return digests(message.raw for message in read_messages(source))


def read(raw):
    return passages(Letter.of(raw))


@pytest.mark.parametrize(
    "copy",
    [
        MEETING.replace(b"\n", b"\r\n"),
        MEETING + b"\n\n",
        b"\xef\xbb\xbf" + MEETING.rstrip(),
        SEPARATOR + MEETING,
        b"X-Deciban: ham\nx-DECIBAN: spam;\n\tprobability=1\n" + MEETING,
        b"Return-Path: <a@example.org>\nDelivered-To: me\nStatus: RO\nX-Spam-Flag: YES\n" + MEETING,
    ],
)
def test_delivery_changes_neither_digest_nor_evidence(copy):
    assert digests([copy]) == digests([MEETING])
    assert read(copy) == read(MEETING)


def test_digest_sees_what_the_sender_wrote_and_no_more():
    others = [MEETING.replace(old, b"x" + old) for old in (b"h16@", b"budget", b"Notes", b"planning")]
    assert len(set(digests([MEETING, *others, b"no header", b"none either"]))) == 7
    quoted, folded = MEETING + b">From here\n", MEETING.replace(b"Notes for", b"Notes\n\tfor")
    assert digests([quoted, folded]) == digests([MEETING + b"From here\n", b"Received: by a\n" + MEETING])


def test_only_the_first_hop_of_the_route_counts():
    route = (
        b"Received: from relay.example by mx.example\nReceived: from home.example\n by relay.example; 1 May\n"
    )
    assert read(route + MEETING) == read(MEETING) | {"origin": "home.example"}


def test_encodings_markup_links_and_attachments():
    page = base64.encodebytes(
        '<p>Gr\xfc<b>n</b>er</p><a href="http://x@shop.example/1">Tee</a>'.encode("cp1252")
    )
    found = read(
        b"Subject: =?utf-8?q?Caf=C3=A9?=\nContent-Type: multipart/mixed; boundary=b\n\n"
        b"--b\nContent-Type: text/html; charset=cp1252\nContent-Transfer-Encoding: base64\n\n"
        + page
        + b"--b\n"
        b"Content-Type: application/zip; name=bill.zip\n\nPK\n"
        b"--b\nContent-Type: message/rfc822\n\nSubject: Inner\n\nwords\n--b--\n"
    )
    assert found[TEXT].split() == ["Café", "Grüner", "Tee", "Inner", "words"]
    assert found["link"] == "shop.example"
    assert "application/zip zip" in found["parts"]


@pytest.mark.parametrize("depth", [MOST_ENCLOSED, MOST_ENCLOSED + 1])
def test_enclosed_messages_are_read_to_a_depth(depth):
    found = read(b"Content-Type: message/rfc822\n\n" * depth + b"Subject: inner\n\nwords")
    assert ("words" in found[TEXT]) == (depth <= MOST_ENCLOSED)


def test_a_broken_body_is_read_as_it_stands():
    found = read(b"Subject: Hi\nContent-Type: multipart/mixed; boundary=right\n\n--wrong\n\ncheap pills\n")
    assert found["subject"] == "Hi" and "cheap pills" in found[TEXT]
    assert "cheap pills" in read(b"Subject: Hi\ncheap pills\n")[TEXT]


def test_padding_does_not_hide_words_and_long_text_is_cut():
    assert read(b"Subject: a\n\nb" + b" \n" * 100_000 + b"pills")[TEXT] == "a b pills"
    assert len(read(b"Subject: a\n\n" + "退款".encode() * 99_999)[TEXT].encode()) <= MOST_TEXT_BYTES
    assert visible_text("&#" + "0" * 5000 + "65;&#" + "9" * 5000) == "A�"


@pytest.mark.parametrize(("before", "after"), [(0, 9000), (9000, 0), (1000, 1000)])
def test_harmless_text_around_the_words_does_not_hide_them(before, after):
    text = read(b"Subject: a\n\n" + b"notes " * before + b"pills " * 300 + b"notes " * after)[TEXT]
    assert text.startswith("a ") and "pills" in text and len(text) <= MOST_TEXT_BYTES


PIECES = [b"\n", b"\r", b"\n\n", b" ", b"From ", b"Subject:", b"=?utf-8?b?", b"?=", b"--b", b"<", b">", b"&#"]
PIECES += [
    b"Content-Type: multipart/mixed; boundary=b\n",
    b"Content-Type: message/rfc822\n",
    b"Received: from ",
]
PIECES += [b"Content-Transfer-Encoding: base64\n", b"Content-Type: text/html; charset=", b"utf-16", b"\xff"]


@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=8), max_size=30).map(b"".join))
def test_any_bytes_can_be_read(raw):
    assert all(text.encode() is not None for text in read(raw).values())
    plain = raw.replace(b"\r", b"")
    assert digests([plain]) == digests([plain.replace(b"\n", b"\r\n")])


def test_mbox_is_split_as_the_standard_library_splits_it(tmp_path):
    box = mailbox.mbox(FOLDER / "spam.mbox", create=False)
    expected = digests(box.get_bytes(key) for key in box.iterkeys())
    box.close()
    whole = (FOLDER / "spam.mbox").read_bytes()
    dateless = whole.replace(b" Mon Mar  2 12:00:00 2026", b"")
    for form in (whole, gzip.compress(whole), b"\n" + whole, dateless, dateless.replace(b"\n", b"\r\n")):
        (tmp_path / "box").write_bytes(form)
        assert digests_in(tmp_path / "box") == expected


@given(st.integers(1, 900), st.lists(st.integers(0, 1500), min_size=1, max_size=6))
def test_splitting_does_not_depend_on_where_reads_end(step, sizes):
    messages = [
        SEPARATOR + b"Subject: a\n\n" + b"x" * size + b"\n\nFrom here on\nPS: b\n\n" for size in sizes
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mailboxes, "_READ_AT_ONCE", step)
        assert list(mailboxes._split_mbox(b"", io.BytesIO(b"".join(messages)))) == messages


def test_a_huge_message_in_an_mbox_is_cut_and_the_next_is_found(tmp_path):
    huge = MEETING + b"and more\n" * FIRST_PART
    (tmp_path / "box").write_bytes(SEPARATOR + huge + b"\n" + SEPARATOR + SPAM[0])
    assert digests_in(tmp_path / "box") == digests([huge.replace(b"\n", b"\r\n"), SPAM[0]])


def test_folders_leave_out_subfolders_and_deleted_mail(tmp_path):
    inbox = maildir(tmp_path / "inbox", HAM[:2])
    maildir(inbox / ".Junk", SPAM)
    for name, raw in {"new/a": HAM[2], "tmp/b": HAM[3], "cur/c:2,ST": HAM[4], "dovecot.index": b"x"}.items():
        (inbox / name).write_bytes(raw)
    assert digests_in(inbox) == digests([HAM[2], *HAM[:2]])
    assert digests_in(inbox / "tmp") == digests([HAM[3]])
    marks = [b"X-Mozilla-Status: 0009\n", b"X-Status: AD\n", b"X-Mozilla-Status: 0001\n"]
    (tmp_path / "box").write_bytes(b"".join(SEPARATOR + mark + MEETING + b"\n" for mark in marks))
    assert [message.source[-5:] for message in read_messages(tmp_path / "box")] == ["box:3"]


def test_unreadable_sources_are_named(tmp_path):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(MEETING)[:-20])
    (tmp_path / "tree" / "inner").mkdir(parents=True)
    (tmp_path / "mac").write_bytes((SEPARATOR + MEETING).replace(b"\n", b"\r"))
    causes = {"cut.gz": "damaged gzip", "absent": "No such file", "tree": "no messages", "mac": "lone CR"}
    for name, words in causes.items():
        with pytest.raises(DecibanError, match=f"{name}.*{words}"):
            digests_in(tmp_path / name)
    with pytest.raises(DecibanError, match="as bytes"):
        digests_in(MEETING.decode())


def test_a_named_pipe_is_read_to_its_end_and_its_marks_are_not_trusted(tmp_path):
    for raw in (SEPARATOR + b"X-Status: D\n" + MEETING, MEETING + b"line\n" * FIRST_PART):
        (tmp_path / "mail").write_bytes(raw)
        with subprocess.Popen(["cat", tmp_path / "mail"], stdout=subprocess.PIPE) as job:
            assert digests_in(f"/dev/fd/{job.stdout.fileno()}") == digests([raw])
            assert job.stdout.read() == b""
