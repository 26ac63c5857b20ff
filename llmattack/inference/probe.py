"""Whether a faster way to run a model gives the answers that the model gives to each text alone."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from llmattack.errors import describe
from llmattack.inference.batching import Batcher

log = logging.getLogger(__name__)

Probe = Callable[[Any, Batcher], Sequence[torch.Tensor]]
"""A model's outputs for a few fixed inputs, in the batches that the batcher makes."""

# Two of one length share a batch, the others need padding, and pairs have tokens of both types.
PAIRS = [("Good", "Bad"), ("Bad", "Good"), ("Not bad", "Fine"), ("The train left late", "It was on time")]

# Shares of the outputs' size. A different order of sums moves them by about 1e-6 in 32 bits,
# and by a few of the format's rounding steps in 16.
_LEAST_TOLERANCE = 1e-4
_ROUNDING_STEPS = 10


def fault(
    model: Any, run: Callable[[], Sequence[torch.Tensor]], wanted: Sequence[torch.Tensor]
) -> str | None:
    """What is wrong with `run`, unless it gives `wanted` as nearly as the model's precision allows."""
    try:
        expected = torch.stack(list(wanted))
        distance = float((torch.stack(list(run())) - expected).norm() / expected.norm())
    except Exception as error:
        return describe(error, 100)
    step = max(torch.finfo(each.dtype).eps for each in model.parameters() if each.is_floating_point())
    close = distance <= max(_LEAST_TOLERANCE, _ROUNDING_STEPS * step)  # which NaN is not
    return None if close else f"its outputs move by {distance:.2%}"


def safe_batcher(model: Any, probe: Probe, wanted: Sequence[torch.Tensor], wished: Batcher) -> Batcher:
    """`wished` if the model ignores padding, else batches of one length, else one text at a time.

    Convolutions, Fourier transforms and pooling read padding whatever the mask says, XLNet's head reads
    the last token, and a decoder with no padding token takes no batch at all.
    """
    for batcher in (wished, Batcher(1, wished.max_tokens)):
        if not (reason := fault(model, partial(probe, model, batcher), wanted)):
            return batcher
        log.debug("%s can't be run with %s: %s.", type(model).__name__, batcher, reason)
    return Batcher.alone()
