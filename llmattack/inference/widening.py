"""Computing in 32 bits on weights that stay in the 16 in which they were published."""

from typing import Any

import torch
from torch import nn

from llmattack.inference.hardware import has_onednn, onednn_linear

_ROWS_AT_ONCE = 4096  # of a weight; the vocabulary's would be 200 MB in one piece


class _WideningLinear(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        parts = [onednn_linear(inputs, part.float(), None) for part in self.weight.split(_ROWS_AT_ONCE)]
        result = torch.cat(parts, dim=-1) if parts[1:] else parts[0]
        return result if self.bias is None else result + self.bias


def widen_lookups(table: nn.Module) -> None:
    """Have a 16-bit embedding table give its vectors in 32 bits."""
    table.register_forward_hook(lambda module, inputs, vectors: vectors.float())


def widen(model: Any, device: torch.device) -> Any:
    """`model.float()`, in half the memory where the model has 16-bit weights and runs on oneDNN."""
    if model.dtype == torch.float32 or not has_onednn(device):
        return model.float()
    for name, module in list(model.named_modules()):
        if type(module) is nn.Linear:
            model.set_submodule(name, _WideningLinear(module))
        elif type(module) is nn.Embedding:
            widen_lookups(module)
        else:
            for tensor in (*module.parameters(recurse=False), *module.buffers(recurse=False)):
                if tensor.is_floating_point():
                    tensor.data = tensor.data.float()
    return model
