"""The shortcuts that save time or memory change no result."""

import copy

import pytest
import torch
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForMaskedLM,
    AutoModelForSequenceClassification,
)

from llmattack.inference.first_token import finish_first_token_only
from llmattack.inference.hardware import prepare
from llmattack.inference.widening import widen


@pytest.mark.parametrize("kind", ["bert", "roberta", "distilbert"])
def test_finishing_the_first_token_only(kind):
    torch.manual_seed(0)
    config = AutoConfig.for_model(
        kind, vocab_size=50, hidden_size=24, num_hidden_layers=2, num_attention_heads=2, initializer_range=0.3
    )
    model = AutoModelForSequenceClassification.from_config(config).eval()
    ids = torch.randint(3, 50, (3, 7))
    whole = model(ids).logits
    finish_first_token_only(model)
    torch.testing.assert_close(model(ids).logits, whole)
    assert model.base_model(ids).last_hidden_state.shape == (3, 1, 24)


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
