"""Skipping work whose result a classifier's head never reads."""

from typing import Any

# For classifiers whose head reads the first token alone: their layers, and the module of a layer after
# which tokens no longer see each other.
_LAST_MIXING = {
    "BertForSequenceClassification": ("encoder.layer", "attention.output"),
    "RobertaForSequenceClassification": ("encoder.layer", "attention.output"),
    "DistilBertForSequenceClassification": ("transformer.layer", "sa_layer_norm"),
}


def finish_first_token_only(model: Any) -> None:
    """Run the last feed-forward block on the first token alone. The logits stay the same."""
    places = _LAST_MIXING.get(type(model).__name__)
    if places and not model.config.chunk_size_feed_forward:
        layers, mixing = places
        last = model.base_model.get_submodule(layers)[-1]
        last.get_submodule(mixing).register_forward_hook(lambda module, inputs, states: states[:, :1])
