import math

import pytest
import torch
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import llmattack
from llmattack.inference.batching import Batcher
from llmattack.victims.bilstm import BiLSTM
from llmattack.victims.head import Head
from tests import victims
from tests.conftest import review, write_rows


def test_one_output_is_a_sigmoid():
    head = Head(("toxic",))
    assert head.labels == ("not toxic", "toxic")
    assert [head.from_logits([value]).label for value in (-0.1, 0.1)] == [0, 1]


def test_a_threshold_moves_the_decision_and_the_margin():
    head = Head(("a", "b"), threshold=0.8)
    assert [head.from_probabilities([1 - p, p]).label for p in (0.79, 0.8)] == [0, 1]
    low, high = head.from_probabilities([0.2, 0.8]).logits
    assert low == pytest.approx(high)


def test_one_of_several_labels():
    head = Head(("spam", "rude"), multi_label="Rude")
    assert [head.from_probabilities(values).label for values in ([0.9, 0.6], [0.1, 0.4])] == [1, 0]
    with pytest.raises(llmattack.ModelError, match="--multi-label"):
        Head(("spam", "rude")).from_probabilities([0.9, 0.6])


@pytest.mark.parametrize("answer", [[math.nan, 1], [2.0, -1.0], None, [], ["a", "b"]])
def test_a_doubtful_answer_is_never_a_result(answer):
    with pytest.raises(llmattack.ModelError):
        llmattack.run(text="good", victim=lambda texts: [answer] * len(texts), attack="hg1")


def test_a_scikit_learn_pipeline_with_named_labels_in_another_case():
    texts, labels = zip(*map(review, range(30)), strict=True)
    names = [("bad", "fine")[label] for label in labels]
    model = make_pipeline(CountVectorizer(), LogisticRegression()).fit(texts, names)
    data = write_rows("rows.csv", zip(texts, map(str.upper, names), strict=True))
    result = llmattack.run(data, model, attack="homoglyph")
    flipped = [row for row in result.rows() if row.succeeded]
    assert result.summary["clean_accuracy"] == 1 and flipped
    assert all(model.predict([row.adversarial_text]) != model.predict([row.text]) for row in flipped)


def test_labels_the_wrong_way_round_get_a_warning(caplog):
    data = write_rows("rows.csv", ((text, 1 - label) for text, label in map(review, range(12))))
    llmattack.run(data, victims.scores, attack="homoglyph")
    assert "below chance" in caplog.text


def test_a_bilstms_answer_does_not_depend_on_its_batch():
    torch.manual_seed(0)
    model, ids = BiLSTM(50, "ab").eval(), torch.randint(1, 50, (3, 9))
    mask = (torch.arange(9) < torch.tensor([[9], [4], [1]])).long()
    together = model(ids * mask, mask).logits
    for row, length in enumerate((9, 4, 1)):
        _, (hidden, _) = model.lstm_layer(model.embedding_layer(ids[row : row + 1, :length]))
        torch.testing.assert_close(together[row], model.linear_layer(hidden.reshape(-1)))


def test_a_batch_halves_when_memory_runs_out():
    sizes = []

    def forward(batch, width):
        if len(batch) > 3:
            raise torch.OutOfMemoryError
        sizes.append(len(batch))
        return [(item, width) for item in batch]

    items = ["abc"] * 10 + ["a" * 5, "a"]
    assert Batcher(4, 100).run(items, len, forward) == [(item, 8 if len(item) > 4 else 4) for item in items]
    assert max(sizes) <= 3
