"""Where models run, at which precision, and with which kernels."""

import time
from typing import TypeVar

import torch
from torch import nn

from llmattack.errors import InputError, describe

DTYPES = {"full": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_WORTHWHILE_GAIN = 1.25

ModuleT = TypeVar("ModuleT", bound=nn.Module)


def pick_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(
            f"The device {name!r} can't be used ({describe(error, 100)}). Try --device auto or --device cpu."
        ) from error


def has_onednn(device: torch.device) -> bool:
    return (
        device.type == "cpu"
        and torch.backends.cpu.get_cpu_capability().startswith("AVX")
        and torch.backends.mkldnn.is_available()
        and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    )


def onednn_linear(inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    """On x86 this is up to twice as fast as torch's default, and a row's result is the same to the last
    bit whatever else is in the batch. torch.compile emits these operators too, but needs a compiler.
    """
    if inputs.numel() == inputs.shape[-1]:  # a lone row takes another kernel, which rounds otherwise
        twice = inputs.reshape(1, -1).repeat(2, 1)
        return onednn_linear(twice, weight, bias)[0].reshape(*inputs.shape[:-1], -1)
    result: torch.Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return result


class _PackedLinear(nn.Module):
    """A linear layer on oneDNN, with its weights rearranged once unless they are to stay `shared`."""

    def __init__(self, layer: nn.Linear, shared: bool) -> None:
        super().__init__()
        reorder = torch.ops.mkldnn._reorder_linear_weight
        self._packed = layer.weight if shared else reorder(layer.weight.detach().contiguous(), 256)
        self.bias = layer.bias
        # Some models ask their layers' weights for the dtype or the device.
        self.weight = layer.weight.new_empty(0)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return onednn_linear(inputs, self._packed, self.bias)


def _can_pack(layer: nn.Module) -> bool:
    if type(layer) is not nn.Linear or not has_onednn(layer.weight.device):
        return False
    dtype = layer.weight.dtype
    return dtype == torch.float32 or (
        dtype == torch.bfloat16 and bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    )


def prepare(model: ModuleT, device: torch.device) -> ModuleT:
    """Move a model to its device and make it fast there. It can't be trained or saved afterwards."""
    model.to(device).eval().requires_grad_(False)
    # An output layer that is tied to the vocabulary's vectors is too large to copy in 32 bits.
    tables = {id(each.weight) for each in model.modules() if isinstance(each, nn.Embedding)}
    for parent in [module for module in model.modules() if any(module.children())]:
        for name in [name for name, child in parent.named_children() if _can_pack(child)]:
            layer = getattr(parent, name)
            shared = id(layer.weight) in tables and layer.weight.dtype == torch.float32
            setattr(parent, name, _PackedLinear(layer, shared))
    if device.type == "cpu":
        # One tensor that still points into the checkpoint's file would keep all of it in memory.
        for tensor in (*model.parameters(), *model.buffers()):
            tensor.data = tensor.data.clone()
    return model


def _seconds(device: torch.device, dtype: torch.dtype) -> float:
    """The best of a few timings of one transformer-sized layer."""
    layer = prepare(nn.Sequential(nn.Linear(768, 3072, dtype=dtype)), device)
    inputs = torch.ones(256 if device.type == "cpu" else 8192, 768, device=device, dtype=dtype)
    timings = []
    with torch.inference_mode():
        for _ in range(6):
            start = time.perf_counter()
            layer(inputs)[0, 0].item()  # reading a value waits for a GPU
            timings.append(time.perf_counter() - start)
            if timings[-1] > 0.25 and len(timings) > 1:  # emulated, and plainly slow
                break
    return min(timings)


def fastest_precision(device: torch.device) -> str:
    """A 16-bit precision if a short measurement shows it to be clearly faster here, else `full`."""
    old_gpu = device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False)
    lower = "fp16" if old_gpu else "bf16"
    gain = _seconds(device, torch.float32) / _seconds(device, DTYPES[lower])
    return lower if gain >= _WORTHWHILE_GAIN else "full"
