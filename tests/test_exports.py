"""An export has the format that its name promises."""

from pathlib import Path

from tests.conftest import VICTIM, rows_in, write_rows
from tests.test_data import read


def attack(cli, *texts):
    data = write_rows("rows.csv", [(text, "and so", 1) for text in texts], ("text", "text_pair", "label"))
    cli("run", "--data", data, "--victim", VICTIM, "--attack", "hg1", "--out", "out")
    return [(row["adversarial_text"], row["adversarial_text_pair"], "1") for row in rows_in("out")]


def test_training_data_reads_back_exactly(cli):
    rows = attack(cli, 'A "good",\r\nx;text;label;a;b\tthing ', " a good\rthing")
    for name in ("a.csv", "a.CSV", "a.json", "a.jsonl", "a.ndjson"):
        assert cli("report", "out", "--format", "training", "--out", name).status == 0
        assert read(name) == rows


def test_a_formula_is_neither_run_nor_changed(cli):
    attack(cli, "=SUM(1) good thing")
    cli("report", "out", "--format", "training", "--out", "a.csv").refused(2, "formula", "a.jsonl")
    assert not list(Path().glob("*a.csv*"))


def test_a_name_of_another_format_is_refused(cli):
    attack(cli, "a good thing")
    for form, name in [("training", "a.tsv"), ("csv", "a.xlsx"), ("submission", "a.csv"), ("html", "a.csv")]:
        cli("report", "out", "--format", form, "--out", name).refused(2, "can't be written as")
        assert not Path(name).exists()
    assert cli("report", "out", "--format", "training", "--out", "a.out").status == 0
