import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

import deciban as db
from deciban.classify import tokenize
from deciban.classify.characters import fold_text
from deciban.server import messages
from deciban.server.highlights import token_spans
from tests.server.running import client_of, refused

TICKET = {"created": "2025-03-04 10:30", "subject": "Charged TWICE", "channel": "email", "amount": 42.5}


@pytest.fixture(scope="module")
def desk(tickets):
    return client_of(tickets)


def served(model, folder):
    model.save(folder / "model.deciban")
    return client_of(folder / "model.deciban")


def test_texts_get_the_textbook_answer(spam):
    client = client_of(spam)
    first, unknown = client.post("/predict", json={"rows": ["cheap meds now", "zzz"]}).json()
    assert first == {"prediction": "spam", "probability": pytest.approx(6 / 7), "informed": True}
    assert unknown["informed"] is False
    assert client.post("/predict", json={"row": {"Text": "cheap meds now"}}).json() == first
    assert client.post("/predict", json={"rows": []}).json() == []
    rare = {"row": "cheap meds now", "prior": {"spam": "1 in 7"}, "probabilities": True}
    assert client.post("/predict", json=rare).json()["probabilities"] == pytest.approx(
        {"spam": 0.5, "ham": 0.5}
    )


def test_a_batch_of_rows_agrees_with_python_and_with_single_rows(desk, tickets, examples):
    import polars as pl

    rows, model = pl.read_csv(examples / "tickets.csv").to_dicts(), db.Classifier.load(tickets)
    answers = desk.post("/predict", json={"rows": rows, "probabilities": True}).json()
    chances = [list(answer["probabilities"].values()) for answer in answers]
    np.testing.assert_allclose(chances, model.predict_proba(rows), atol=1e-9)
    assert [answer["decision"] for answer in answers] == model.decide(rows).tolist()
    for row, answer in zip(rows[:20], answers, strict=False):
        single = desk.post("/predict", json={"row": row}).json()
        assert single["probability"] == pytest.approx(answer["probability"])


def test_columns_may_differ_in_case_be_extra_or_be_left_out_of_some_rows(desk):
    shouting = {name.upper(): cell for name, cell in TICKET.items()}
    sparse = {name: cell for name, cell in TICKET.items() if name != "amount"}
    rows = [TICKET, shouting, TICKET | {"colour": "red"}, TICKET | {"amount": None}, sparse]
    answers = desk.post("/predict", json={"rows": rows}).json()
    assert answers[0] == answers[1] == answers[2] != answers[3] == answers[4]


def test_steps_add_up_and_point_into_the_typed_row(desk):
    belief = desk.post("/explain", json={"row": TICKET, "against": "account"}).json()
    assert (belief["hypothesis"], belief["against"]) == ("billing", "account")
    assert math.fsum(step["decibans"] for step in belief["steps"]) == pytest.approx(belief["decibans"])
    answer = desk.post("/predict", json={"row": TICKET}).json()
    assert belief["probabilities"]["billing"] == pytest.approx(answer["probability"])
    assert belief["decision"] == answer["decision"]
    places = {belief["steps"][place.pop("step")]["name"]: place for place in belief["highlights"]}
    assert places["twice"] == {"column": "subject", "start": 8, "end": 13}
    assert places["channel = email"] == {"column": "channel"}


def test_the_word_prior_is_not_taken_for_the_prior(tmp_path):
    client = served(db.Classifier(kind="multinomial").fit(["prior art", "new art"], [0, 1]), tmp_path)
    belief = client.post("/explain", json={"row": "Prior prior", "against": 1}).json()
    assert [(place["step"], place["start"]) for place in belief["highlights"]] == [(1, 0), (1, 6)]
    assert client.post("/predict", json={"row": "new"}).json()["prediction"] == 1


def test_conclusive_evidence_is_still_json(tmp_path):
    client = served(db.Classifier(kind="multinomial", alpha=0).fit(["a b", "b c"], [True, False]), tmp_path)
    assert client.post("/explain", json={"row": "a"}).json()["decibans"] == "Infinity"
    assert "impossible" in refused(client.post("/predict", json={"row": "a c"}), 422)
    assert [label["name"] for label in client.get("/model").json()["classes"]] == ["false", "true"]


def test_a_model_of_counts_takes_arrays(tmp_path):
    client = served(db.Classifier(kind="multinomial").fit(csr_array([[2, 0], [0, 2]]), ["a", "b"]), tmp_path)
    assert client.post("/predict", json={"row": [1, 0]}).json()["probability"] == pytest.approx(0.75)
    assert client.post("/explain", json={"row": [1, 0]}).json()["most_probable"] == "a"
    assert "2 counts" in refused(client.post("/predict", json={"row": "words"}), 422)


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 400, "not valid JSON"),
        (b'{"rows": ["a",]}', 400, "column"),
        (b'{"rows": ["\xff"]}', 400, "not valid JSON"),
        (b'{"rows": ["\\ud800"]}', 400, "not valid JSON"),
        (b'{"rows": [NaN]}', 400, "not valid JSON"),
        pytest.param(b"[" * 100_000, 400, "not valid JSON", id="deep"),
        (b'["a"]', 422, "Send an object"),
        (b"{}", 422, 'Give either "rows"'),
        (b'{"roes": []}', 422, "Did you mean 'rows'?"),
        (b'{"row": [1, 2, 3, 4, 5, 6]}', 422, "6 cells"),
        (b'{"rows": "a"}', 422, "Make it a JSON array"),
        (b'{"rows": ["a", null]}', 422, "Row 2 is a JSON null"),
        (b'{"rows": [{"subjcet": "a"}]}', 422, "Did you mean 'subject'?"),
        (b'{"rows": [{"subject": "a"}]}', 422, "Give null"),
        (b'{"row": {"subject": "a", "channel": "", "created": null, "amount": "lots"}}', 422, "'lots'"),
        (b'{"row": {"subject": "a", "channel": "", "created": null, "amount": true}}', 422, "needs a number"),
        (b'{"row": "a", "prior": {"biling": 0.5}}', 422, "Did you mean 'billing'?"),
    ],
)
def test_bad_requests_are_told_the_cause(desk, body, status, cause):
    assert cause in refused(desk.post("/predict", content=body), status)


def test_limits(desk):
    too_long = b" " * (messages.MOST_BYTES + 1)
    assert "16,777,216 bytes" in refused(desk.post("/predict", content=too_long), 413)
    assert "limit" in refused(desk.post("/predict", content=iter([too_long])), 413)  # with no declared length
    assert "100,000" in refused(desk.post("/predict", json={"rows": [""] * 100_001}), 413)
    assert "262,144 bytes" in refused(desk.post("/explain", json={"row": "a" * 300_000}), 413)


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(st.sampled_from([*TICKET, "billing"]), inner),
    max_leaves=8,
)
ROW = JSON | st.builds(lambda name, cell: TICKET | {name: cell}, st.sampled_from(list(TICKET)), JSON)


@given(row=ROW, other=ROW, prior=st.none() | JSON)
def test_no_json_makes_the_server_fail(desk, row, other, prior):
    assert desk.post("/predict", json={"rows": [row, other], "prior": prior}).status_code in (200, 400, 422)
    assert desk.post("/explain", json={"row": row}).status_code in (200, 400, 422)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("😀 Straße ﬁn", ["😀", "Straße", "ﬁn"]),
        ("cafe\u0301 co\u00adop", ["cafe\u0301", "co\u00adop"]),
        ("ｶﾞｽ \u1112\u1161\u11ab ok", ["ｶﾞ", "ｽ", "\u1112\u1161\u11ab", "ok"]),
        ("½ İz", ["½", "½", "½", "İz"]),
    ],
)
def test_tokens_map_back_to_what_was_typed(text, words):
    assert [text[start:end] for _, start, end in token_spans(text)] == words


@given(
    st.text(max_size=20)
    | st.text("aß ﬁ½e\u0301\u0327\u00ad\u200bｶﾞ\u1112\u1161\u11ab退😀\ufe0f=\u0338", max_size=20)
)
def test_each_token_is_found_in_its_span(text):
    spans = token_spans(text)
    assert [token for token, _, _ in spans] == tokenize(text)
    for token, start, end in spans:
        assert token in "".join(tokenize(fold_text(text[start:end])))


@pytest.mark.parametrize("row_of", [lambda weight: {"weight": weight}, lambda weight: [weight]])
def test_a_json_number_is_not_read_by_its_neighbours_spelling(tmp_path, row_of):
    lines = [f"1,{at:02};light\n{1200 + at},5;heavy\n" for at in range(40)]
    (tmp_path / "parcels.csv").write_text("weight;kind\n" + "".join(lines))
    client = served(db.Classifier().fit(db.LabelledFile(tmp_path / "parcels.csv", "kind")), tmp_path)
    answers = client.post("/predict", json={"rows": [row_of(1.234), row_of("1234,5")]}).json()
    assert [answer["prediction"] for answer in answers] == ["light", "heavy"]


def test_a_body_may_start_with_a_byte_order_mark(spam):
    answer = client_of(spam).post("/predict", content='{"row": "cheap meds now"}'.encode("utf-8-sig"))
    assert answer.json()["probability"] == pytest.approx(6 / 7)
