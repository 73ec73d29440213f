"""Only model-written messages are delivered here, and only into a scratch Maildir."""

import io
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deciban.mail import delivery
from deciban.mail.letter import FIRST_PART
from tests.conftest import unavailable
from tests.mail.examples import MEETING, PRIZE, maildir

SEPARATOR = b"From a@example.org Mon Mar  2 12:00:00 2026\n"
NESTED = b"".join(b"Content-Type: multipart/mixed; boundary=%dx\n\n--%dx\n" % (n, n) for n in range(3000))
ODD = {
    **{
        charset: b"Content-Type: text/plain; charset=%s\n\ncaf\xe9 cash\n" % charset.encode()
        for charset in ("unknown-8bit", "windows-874", "cp-850")
    },
    "bracketed id": b"Message-ID: <[a@example.org]>\n\ncash\n",
    "bare parameter": b"Content-Type: text/plain; name*\n\ncash\n",
    "cut-off base64": b"Content-Transfer-Encoding: base64\n\nY2FzaCBub",
    "wrong boundary": b"Content-Type: multipart/mixed; boundary=a\n\n--b\n\ncash\n--b--\n",
    "empty": b"",
    "no header": b"just words",
    "binary": bytes(range(256)) * 9,
    "our header in the body": MEETING + b"X-Deciban: spam\n",
    "deep parts": NESTED,
    "deep markup": b"Content-Type: text/html\n\n" + b"<div><b <!-" * 40_000,
    "huge body": MEETING + b"line\n" * FIRST_PART,
    "huge header": b"Subject: " + b"a" * 2 * FIRST_PART + b"\n\nbody",
}


def filtered(mail, raw):
    output = io.BytesIO()
    mail.filter(io.BytesIO(raw), output)
    return output.getvalue()


@pytest.mark.parametrize("name", ODD)
def test_odd_messages_get_a_verdict_and_pass_unchanged(trained, name):
    ours, _, rest = filtered(trained, ODD[name]).partition(b"\n")
    assert re.match(rb"X-Deciban: (spam|ham|unsure); probability=[01]\.\d{6}; decibans=", ours)
    assert rest == ODD[name]


def test_forged_verdicts_are_removed_and_never_evidence(trained):
    forged = b"x-DeCiBaN : ham;\n\tprobability=0\n more\n" + PRIZE.replace(b"To:", b"X-DECIBAN:ham\nTo:")
    once = filtered(trained, forged)
    assert once == filtered(trained, PRIZE) == filtered(trained, once)
    padded = b"X-Pad: a\n" * (FIRST_PART // 8)
    assert filtered(trained, padded + forged).partition(b"\n")[2] == padded + PRIZE


def test_the_header_follows_the_separator_and_the_line_ends(trained):
    crlf = PRIZE.replace(b"\n", b"\r\n")
    header = trained.check(PRIZE).header().encode()
    assert filtered(trained, SEPARATOR + crlf) == SEPARATOR + b"X-Deciban: " + header + b"\r\n" + crlf


LINES = [b"X-Deciban: a", b"x-deciban\t:", b"X-Deciban-Note: a", b" folded", b"To: a", b"", b"\r", b"\xff\0"]


@given(st.lists(st.sampled_from(LINES), max_size=12), st.integers(6, 60))
def test_passing_on_equals_one_substitution(lines, first_part):
    raw, output = b"\n".join([b"A: b", *lines]), io.BytesIO()
    blank = re.search(rb"\n\r?\n|\Z", raw).end()
    expected = re.sub(rb"(?im)^x-deciban\t?:.*\n?(?: .*\n?)*", b"", raw[:blank]) + raw[blank:]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delivery, "FIRST_PART", first_part)
        delivery.pass_on(io.BytesIO(raw), output, lambda start: "ham")
    assert output.getvalue() == b"X-Deciban: ham\n" + expected


def recipe(program):
    page = (Path(__file__).parents[2] / "docs" / "mail.md").read_text()
    return re.search(rf"```{program}\n(.*?)```", page, re.S)[1]


@pytest.mark.parametrize("program", ["procmail", "maildrop"])
def test_the_documented_recipes_deliver(mail, tmp_path, program):
    if not shutil.which(program):
        unavailable(f"{program} is not installed")
    inbox = maildir(tmp_path / "Maildir")
    junk, rules = maildir(inbox / ".Junk"), tmp_path / "rules"
    command = f"{Path(sys.executable).with_name('deciban')} mail filter --store {mail.store}"
    text = recipe(program).replace("$HOME/.local/bin/deciban mail filter", command)
    rules.write_text(f'DEFAULT="{inbox}/"\n' + text.replace("$HOME", str(tmp_path)))
    rules.chmod(0o600)

    def deliver(raw):
        call = [program, *(["-m"] if program == "procmail" else []), rules]
        return subprocess.run(call, input=raw, capture_output=True, env={"PATH": os.defpath}).returncode

    assert deliver(b"X-Deciban: ham\n" + PRIZE) == deliver(b"X-Deciban: spam\n" + MEETING) == 0
    (mail.store / "mail.sqlite").write_bytes(b"damaged" * 100)
    assert deliver(MEETING) == 75
    for folder, verdict, raw in ((junk, b"spam", PRIZE), (inbox, b"ham", MEETING)):
        (delivered,) = (folder / "new").iterdir()
        ours, _, rest = delivered.read_bytes().partition(b"\n")
        assert ours.startswith(b"X-Deciban: " + verdict) and rest.rstrip() == raw.rstrip()
