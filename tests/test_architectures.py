"""A local victim answers as the stock pipeline does, whatever its architecture."""

from functools import cache

import pytest
import torch
from transformers import pipeline

from llmattack.inference.batching import Batcher
from llmattack.inference.encoder import Encoder, token_limit
from tests import tiny

LONG = "on and on it goes " * 9
TEXTS = [(text,) for text in ("so good", "too bad", "fine", "what a long wait it was", LONG[:55], LONG)]
PAIRS = [("it rains", "wet"), ("dry", "it rains"), ("a", "few more words"), (LONG, "short"), (LONG, LONG)]


@cache
def stock(kind):
    classify = pipeline("text-classification", tiny.model(kind), tokenizer=tiny.tokenizer(kind), device="cpu")
    options = {"top_k": None, "function_to_apply": "none", "truncation": True, "max_length": tiny.LIMIT}
    answers = [
        classify(dict(zip(("text", "text_pair"), texts, strict=False)), **options) for texts in TEXTS + PAIRS
    ]
    return torch.tensor(
        [[each["score"] for each in sorted(answer, key=lambda each: each["label"])] for answer in answers]
    )


def ask(victim, exact):
    return tiny.logits(each for rows in (TEXTS, PAIRS) for each in victim.predict(victim.encode(rows), exact))


def batch_with(monkeypatch, step):
    monkeypatch.setattr(Batcher, "for_device", lambda *args, **options: Batcher(step, 32768))


@pytest.mark.parametrize("step", [1, 16], ids=["cpu", "gpu"])
@pytest.mark.parametrize("kind", tiny.ARCHITECTURES)
def test_the_logits_are_the_pipelines(kind, step, monkeypatch, caplog):
    batch_with(monkeypatch, step)
    victim, wanted = tiny.victim(kind), stock(kind)
    size = float(wanted.abs().max())
    assert wanted.std(dim=0).max() > 1e-3 * size, "this model would hide a fault"
    torch.testing.assert_close(ask(victim, exact=True), wanted, rtol=0, atol=1e-4 * size)
    assert torch.equal(tiny.logits(victim.confirm(victim.encode(TEXTS[:2]))), wanted[:2])
    assert "failed its check" not in caplog.text
    assert victim.trim(("so good",)) == ("so good",)
    assert victim.reach((LONG,)) in (None, (tiny.LIMIT - 2,))


@pytest.mark.parametrize("kind", ["bert", "convbert", "fnet", "llama", "xlnet"])
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_a_lower_precision_stays_near_or_is_given_up(kind, precision, monkeypatch):
    batch_with(monkeypatch, 16)
    victim, wanted = tiny.victim(kind, precision), stock(kind)
    assert (ask(victim, exact=False) - wanted).norm() < 0.08 * wanted.norm()
    torch.testing.assert_close(ask(victim, exact=True), wanted, rtol=0, atol=1e-4)
    if kind in ("bert", "fnet"):  # torch has no Fourier transform in 16 bits on a CPU
        assert victim.approximates == (kind == "bert")


@pytest.mark.parametrize(("kind", "step"), [("electra", 16), ("llama", 16), ("convbert", 1), ("xlnet", 1)])
def test_only_models_that_read_padding_lose_it(kind, step, monkeypatch):
    batch_with(monkeypatch, 16)
    encoder = Encoder(lambda: tiny.model(kind), tiny.tokenizer(kind), torch.device("cpu"))
    assert encoder.patched and encoder.batcher == Batcher(step, 32768)


@pytest.mark.parametrize(("stated", "limit"), [(int(1e30), 512), (2048, 2048)])
@pytest.mark.parametrize("kind", ["t5", "xlnet"])
def test_a_model_with_no_limit_takes_its_tokenizers(kind, stated, limit):
    tokenizer = tiny.tokenizer(kind)
    tokenizer.model_max_length = stated
    assert token_limit(tiny.model(kind), tokenizer) == limit


@pytest.mark.parametrize("precision", ["full", "bf16"])
def test_a_model_that_takes_no_pairs_still_reads_single_texts(precision):
    victim = tiny.victim("electra", precision, type_vocab_size=1)
    assert tiny.logits(victim.predict(victim.encode(TEXTS), exact=False)).shape == (len(TEXTS), 3)
