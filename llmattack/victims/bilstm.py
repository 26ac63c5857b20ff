"""BODEGA's BiLSTM."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import torch
from torch import nn

TOKENIZER = "google-bert/bert-base-uncased"
MAX_TOKENS, _HIDDEN = 512, 128  # BODEGA's


class BiLSTM(nn.Module):
    """The layers have BODEGA's names, so its state dicts load as they are.

    It is called as a transformers classifier is. Unlike the original it masks padding, so a text's answer
    is the original's for that text alone, whatever else is in the batch.
    """

    dtype = torch.float32

    def __init__(self, vocabulary: int, labels: Sequence[str]) -> None:
        super().__init__()
        self.config = SimpleNamespace(
            num_labels=len(labels),
            id2label=dict(enumerate(labels)),
            pad_token_id=0,
            max_position_embeddings=MAX_TOKENS,
        )
        self.embedding_layer = nn.Embedding(vocabulary, 32, padding_idx=0)
        self.lstm_layer = nn.LSTM(32, _HIDDEN, batch_first=True, bidirectional=True)
        self.linear_layer = nn.Linear(2 * _HIDDEN, len(labels))

    def start_with_long_memory(self) -> None:
        """Set the gates to keep what they have read (chrono initialisation; Tallec and Ollivier 2018).

        At torch's defaults the final states know only a text's last words, and articles teach them nothing.
        """
        for bias in (self.lstm_layer.bias_ih_l0, self.lstm_layer.bias_ih_l0_reverse):
            admit, keep, _, _ = torch.as_tensor(bias).data.chunk(4)
            admit.copy_(-keep.uniform_(1, MAX_TOKENS - 1).log_())

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor, **_: Any) -> SimpleNamespace:
        if attention_mask.all():
            _, ((onward, backward), _) = self.lstm_layer(self.embedding_layer(input_ids))
        else:
            # Each direction reads a copy whose padding comes last for it. Packing is much slower on a CPU.
            (size, width), lengths = input_ids.shape, attention_mask.sum(dim=1)
            rows, columns = (torch.arange(count, device=lengths.device) for count in (size, width))
            right_aligned = input_ids.gather(1, (columns + lengths[:, None]) % width)
            states, _ = self.lstm_layer(self.embedding_layer(torch.cat([input_ids, right_aligned])))
            onward, backward = (
                states[rows, lengths - 1, :_HIDDEN],
                states[size + rows, width - lengths, _HIDDEN:],
            )
        return SimpleNamespace(logits=self.linear_layer(torch.cat([onward, backward], dim=1)))
