"""A faster and smaller DeBERTa for short texts."""

from typing import Any

import torch

from llmattack.inference.widening import widen_lookups


def _narrow(layer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
    middle = len(kwargs["rel_embeddings"]) // 2
    span = layer.attention.self.pos_ebd_size = min(args[0].shape[1], middle)
    return args, kwargs | {"rel_embeddings": kwargs["rel_embeddings"][middle - span : middle + span]}


def narrow_positions(model: Any) -> None:
    """Give each layer only the distances that occur in its batch. It would copy all 512 for every text."""
    for layer in model.base_model.encoder.layer:
        layer.register_forward_pre_hook(_narrow, with_kwargs=True)


def halve_word_vectors(model: Any) -> None:
    """Store them in 16 bits. They are two thirds of the model, and the sums stay in 32."""
    table = model.get_input_embeddings()
    if table.weight.dtype == torch.float32:
        widen_lookups(table.half())
