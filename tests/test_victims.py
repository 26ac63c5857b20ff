import math

import pytest
import torch
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from transformers import BertConfig, BertForSequenceClassification, BertTokenizer, pipeline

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


def spelling(respelled):
    return lambda texts: ["spam" if text.isascii() else respelled for text in texts]


@pytest.mark.parametrize("name", ["homoglyph", "hg1"])
@pytest.mark.parametrize(
    ("respelled", "status"),
    [
        ("Spam", "failed"),
        (" SPAM\n", "failed"),
        ("Spam.", "error"),
        ('"spam"', "error"),
        ("ham", "succeeded"),
    ],
)
def test_a_label_that_is_spelled_otherwise_is_no_flip(name, respelled, status):
    (row,) = llmattack.run(text="Claim a prize", victim=spelling(respelled), attack=name).rows()
    assert row.status == status


@pytest.fixture
def independent():
    torch.manual_seed(0)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "idiot"]
    shape = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "initializer_range": 1.0}
    config = BertConfig(
        vocab_size=6, id2label={0: "toxic", 1: "threat"}, problem_type="multi_label_classification", **shape
    )
    tokenizer = BertTokenizer(vocab={word: index for index, word in enumerate(words)})
    return pipeline("text-classification", BertForSequenceClassification(config).eval(), tokenizer=tokenizer)


def test_a_pipeline_of_independent_labels_needs_one_chosen(independent):
    with pytest.raises(llmattack.InputError, match="--multi-label one of: toxic, threat"):
        llmattack.run(text="idiot", victim=independent, attack="homoglyph")
    (row,) = llmattack.run(text="idiot", victim=independent, attack="homoglyph", multi_label="threat").rows()
    (p,) = (each["score"] for each in independent("idiot", top_k=None) if each["label"] == "threat")
    assert row.predicted == (p > 0.5) and row.margin == pytest.approx(abs(math.log(p / (1 - p))), abs=0.01)


def test_so_does_scikit_learns():
    model = make_pipeline(CountVectorizer(), OneVsRestClassifier(LogisticRegression()))
    model.fit(["good", "poor", "good poor", "day"], [[1, 0], [0, 1], [1, 1], [0, 0]])
    with pytest.raises(llmattack.InputError, match="--multi-label"):
        llmattack.run(text="good", victim=model, attack="homoglyph")


def test_a_victim_that_gives_one_label_to_everything_gets_a_warning(data, caplog):
    best = [{"label": "toxic", "score": 0.01}]
    llmattack.run(data, lambda texts: best * len(texts), attack="homoglyph", ignore_labels=True, budget=3)
    assert "'toxic' to every text" in caplog.text


def test_selecting_class_1_needs_to_know_which_that_is():
    data = write_rows("rows.csv", [("a good thing", "fine"), ("poor", "bad")])

    def named(texts):
        return [("bad", "fine")[label] for label in victims.labels(texts)]

    with pytest.raises(llmattack.InputError, match="--labels"):
        llmattack.run(data, named, attack="homoglyph", select="positive")
    result = llmattack.run(data, named, attack="homoglyph", select="positive", labels="bad,fine")
    assert [row.status for row in result.rows()] == ["succeeded", "skipped"]
