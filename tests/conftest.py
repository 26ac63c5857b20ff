import csv
import json
import logging
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from llmattack.cli import main
from llmattack.text import phrasebook
from tests import victims
from tests.browsers import browser, page  # noqa: F401
from tests.servers import Server

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
VICTIM = f"{victims.__file__}:scores"


class Ended(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def refused(self, status, *words):
        """A short message that names the cause, and no traceback."""
        message = self.err[self.err.index("error: ") :]
        assert self.status == status, self.err
        assert "Traceback" not in self.err and len(message) < 900
        assert all(word in message for word in words), message


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *args, **options: tmp_path)
    yield
    logger = logging.getLogger("llmattack")
    logger.handlers, logger.propagate = [], True


@pytest.fixture
def cli(capsys):
    def call(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as end:
            main([str(argument) for argument in arguments])
        return Ended(end.value.code, *capsys.readouterr())

    return call


@pytest.fixture
def serve():
    servers = []

    def start(answer, port=0):
        servers.append(Server(answer, port))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


def write_rows(path, rows, header=("text", "label")):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def review(number):
    words = ["great", "good", "nice and good", "awful", "poor and slow", "good but slow and great"]
    text = f"The {'thing' if number % 6 not in (3, 4) else 'item'} {number} was {words[number % 6]} today."
    return text, victims.labels([text])[0]


@pytest.fixture
def book(monkeypatch):
    """Empties the phrase book, and gives a function that fills it with other lines."""

    def use(*lines):
        monkeypatch.setattr(phrasebook, "by_first_word", lambda: phrasebook.entries.indexed(lines))

    use()
    return use


@pytest.fixture
def data():
    return write_rows("reviews.csv", map(review, range(30)))


@pytest.fixture
def attack(cli, data):
    """`llmattack run` with the reviews and the word-weight victim, unless others are given."""
    defaults = {"--data": data, "--victim": VICTIM}
    return lambda *more: cli(
        "run", *(each for pair in defaults.items() if pair[0] not in more for each in pair), *more
    )


def rows_in(folder):
    lines = (Path(folder) / "results.jsonl").read_text().splitlines()
    return sorted(map(json.loads, lines), key=lambda row: row["id"])
