import pytest
import torch
from transformers import AutoConfig, AutoModelForSequenceClassification

from llmattack.inference.first_token import finish_first_token_only


@pytest.mark.parametrize("kind", ["bert", "roberta", "distilbert"])
def test_the_shortcut_leaves_the_logits_as_they_were(kind):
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
