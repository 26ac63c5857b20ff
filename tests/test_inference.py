"""The shortcuts that save time or memory change no result."""

import copy
from types import SimpleNamespace

import pytest
import torch
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForMaskedLM,
    AutoModelForSequenceClassification,
)

from llmattack.inference.classifier import classifier_encoder
from llmattack.inference.hardware import has_onednn, prepare
from llmattack.inference.widening import widen


@pytest.mark.parametrize("kind", ["bert", "roberta", "distilbert"])
def test_a_classifier_answers_a_batch_as_it_does_each_text_alone(kind):
    torch.manual_seed(0)
    config = AutoConfig.for_model(
        kind, vocab_size=50, hidden_size=32, num_hidden_layers=2, num_attention_heads=2, initializer_range=0.3
    )
    model = AutoModelForSequenceClassification.from_config(config).eval()
    # Some texts hold the padding token, and together they are longer than the model's positions.
    texts = [{"input_ids": torch.randint(0, 50, (length,)).tolist()} for length in (7, 2, 300, 7, 290, 400)]
    if kind != "distilbert":
        texts = [text | {"token_type_ids": [token % 2 for token in text["input_ids"]]} for text in texts]
    wanted = [model(**{name: torch.tensor([ids]) for name, ids in text.items()}).logits[0] for text in texts]
    encoder = classifier_encoder(model, SimpleNamespace(model_max_length=512), torch.device("cpu"))
    passes = []
    model.register_forward_hook(lambda *_: passes.append(1))
    together = encoder.forward(texts)
    assert len(passes) == 2
    torch.testing.assert_close(together, wanted, atol=1e-4, rtol=1e-4)
    if has_onednn(torch.device("cpu")):
        torch.testing.assert_close([encoder.forward([text])[0] for text in texts], together, atol=0, rtol=0)


@pytest.mark.parametrize("kind", ["llama", "qwen2"])  # without and with biases
def test_widening_weights_as_they_are_used(kind):
    torch.manual_seed(0)
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2}
    config = AutoConfig.for_model(
        kind, vocab_size=5000, hidden_size=32, intermediate_size=64, num_hidden_layers=2, **heads
    )
    model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval().requires_grad_(False)
    for weight in model.parameters():
        weight.normal_(std=0.2)
    ids = torch.randint(0, 5000, (3, 7))
    wanted = copy.deepcopy(model).float()(ids).logits
    torch.testing.assert_close(widen(model, torch.device("cpu"))(ids).logits, wanted)


def test_preparing_a_model_with_a_tied_output_layer():
    torch.manual_seed(0)
    config = AutoConfig.for_model(
        "roberta", vocab_size=50, hidden_size=24, num_hidden_layers=1, num_attention_heads=2
    )
    model, ids = AutoModelForMaskedLM.from_config(config).eval(), torch.randint(3, 50, (3, 7))
    wanted = model(ids).logits
    torch.testing.assert_close(prepare(model, torch.device("cpu"))(ids).logits, wanted)
