"""A cell that can be read in two ways is read as in training, or refused."""

from decimal import Decimal

import pytest

import deciban as db

PRICES = [f"{low},50" for low in range(2, 52)] + [f"1.{high}" for high in range(400, 600, 4)]


@pytest.fixture(scope="module")
def model():
    return db.Classifier().fit({"price": PRICES}, ["low"] * 50 + ["high"] * 50)


def test_a_row_alone_is_spelt_as_in_training(model):
    assert model.predict([{"price": "1.500"}]).tolist() == ["high"]


@pytest.mark.parametrize("number", [1.512, Decimal("1.512")])
def test_a_typed_number_keeps_its_value(model, number):
    assert model.predict([{"price": number}, {"price": "2,10"}]).tolist() == ["low", "low"]


def test_files_that_speak_against_the_model(model, cli, tmp_path):
    model.save(saved := tmp_path / "model")
    (rows := tmp_path / "rows.csv").write_text("price,shop\n1.500,a\n")
    assert "--decimal" in cli("predict", saved, rows).err
    assert ",high," in cli("predict", saved, rows, "--decimal", "comma").out
    for flags, answer in ([], "high"), (["--decimal", "point"], "low"):
        assert (
            cli("explain", saved, "--cell", "price=1.500", "--json", *flags).json["most_probable"] == answer
        )
    (lines := tmp_path / "rows.jsonl").write_text('{"price": 1.512}\n{"price": "2,10"}\n')
    assert cli("predict", saved, lines).status == 2


def test_a_custom_that_no_cell_used_is_not_learnt(cli, tmp_path):
    rows = "".join(
        f"{price};{'high' if price > 900 else 'low'}\n" for price in [*range(40), *range(1480, 1520)]
    )
    (tmp_path / "rows.csv").write_text("price;label\n" + rows)
    cli("train", tmp_path / "rows.csv", "-o", tmp_path / "model", "--role", "price=number")
    assert db.Classifier.load(tmp_path / "model").predict([{"price": "1.500"}]).tolist() == ["low"]


def test_full_stops_do_not_overrule_a_month_first_model():
    days = [f"{month:02}.{day:02}.2024" for month in (1, 9) for day in range(1, 29)]
    model = db.Classifier().fit({"day": days}, ["january"] * 28 + ["september"] * 28)
    with pytest.raises(db.DecibanError, match="two ways"):
        model.predict([{"day": "01.09.2024"}])


def test_a_closing_fence_is_no_row(tmp_path):
    (tmp_path / "rows.csv").write_text("```csv\ntext,label\nhello,a\nbye,b\n```\n")
    assert sum(map(len, db.TableFile(tmp_path / "rows.csv").batches())) == 2
