"""A classifier's linear layers in 8-bit integers, for x86 CPUs on which 16-bit floats gain nothing."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

_LEVELS = 255  # of an input
_LARGEST_WEIGHT = 127
_TINY = 1e-12


def _balance(sample: torch.Tensor) -> torch.Tensor:
    """By how much each input column is shrunk, and its weights grown.

    A transformer has a few columns that are huge in every token, and would take all the levels. The square
    root shares that error between inputs and weights, as in SmoothQuant (Xiao et al. 2023).
    """
    tokens = sample.flatten(0, -2)
    sizes = (tokens / tokens.abs().amax(1, keepdim=True).clamp(min=_TINY)).square().mean(0).sqrt()
    return (sizes / sizes.median().clamp(min=1e-3)).clamp(min=1).sqrt()


def _steps(weight: torch.Tensor) -> torch.Tensor:
    """Each output's finest step. AVX2 adds neighbouring products in 16 bits, so a pair shares the range."""
    pairs = nn.functional.pad(weight, (0, weight.shape[1] % 2)).unflatten(1, (-1, 2))
    largest = torch.maximum(pairs.sum(2).abs().amax(1), weight.abs().amax(1))
    return largest.clamp(min=_TINY) / _LARGEST_WEIGHT


class IntegerLinear(nn.Module):
    """Each token has a range of its own, so that no text's answer depends on the others in its batch."""

    def __init__(self, layer: nn.Linear, sample: torch.Tensor) -> None:
        super().__init__()
        balance = _balance(sample)
        weight = layer.weight.detach() * balance
        self._shrink = 1 / balance
        self._steps = _steps(weight)
        whole = (weight / self._steps[:, None]).round()
        self._packed = torch.ops.onednn.qlinear_prepack(whole.to(torch.int8), None)
        self._zeros = torch.zeros(len(whole), dtype=torch.long)
        self._sums = whole.sum(1) * self._steps
        self._bias = torch.zeros(len(whole)) if layer.bias is None else layer.bias.detach()
        self.weight = layer.weight.new_empty(0)  # some models ask it for the dtype or the device

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        tokens = inputs.flatten(0, -2) * self._shrink
        lowest = tokens.amin(1, keepdim=True)
        step = (tokens.amax(1, keepdim=True) - lowest).clamp_(min=_TINY) / _LEVELS
        levels = tokens.sub_(lowest - step / 2).div_(step).to(torch.uint8)
        products = torch.ops.onednn.qlinear_pointwise(
            levels,
            1.0,
            0,
            self._packed,
            self._steps,
            self._zeros,
            None,
            1.0,
            0,
            torch.float32,
            "none",
            [],
            "",
        )
        result: torch.Tensor = products.mul_(step).addcmul_(lowest, self._sums).add_(self._bias)
        return result.view(*inputs.shape[:-1], -1)


def quantize(read_sample: Callable[[Any], object], model: Any) -> None:
    """The last layer stays as it is, and so do those that see one token of a text: they cost nothing."""
    layers = {
        each: name
        for name, each in model.named_modules()
        if type(each) is nn.Linear and each.out_features != model.config.num_labels
    }
    samples: dict[nn.Linear, torch.Tensor] = {}

    def note(layer: Any, inputs: tuple[torch.Tensor]) -> None:
        samples[layer] = inputs[0]

    hooks = [layer.register_forward_pre_hook(note) for layer in layers]
    read_sample(model)
    for hook in hooks:
        hook.remove()
    for layer, sample in samples.items():
        if sample.numel() > layer.in_features:
            model.set_submodule(layers[layer], IntegerLinear(layer, sample))
