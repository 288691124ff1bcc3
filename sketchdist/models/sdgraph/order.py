"""Inter-stroke temporal information, which SDGraph leaves out and Table I puts back."""

import torch
from torch import Tensor, nn

from sketchdist.models.layouts import members, starts

MEMORY = 32


def drawn_beside(sketch_offsets: Tensor, strokes: int, k: int) -> Tensor:
    """int32 [strokes, k]: each stroke, the one drawn before it and the one drawn after, or -1 where there is none."""
    _, place, size = members(sketch_offsets, strokes)
    rows = torch.arange(strokes, device=place.device)
    neighbours = [rows, torch.where(place > 0, rows - 1, -1), torch.where(place < size - 1, rows + 1, -1)]
    return torch.stack(neighbours[:k], 1).int()


class StrokeOrder(nn.Module):
    """An LSTM over each sketch's strokes as drawn. It starts afresh every `MEMORY` strokes, so its shapes are fixed."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.cell = nn.LSTMCell(width, width)

    def forward(self, strokes: Tensor, sketch_offsets: Tensor) -> Tensor:
        """`strokes` is packed: [strokes, width]."""
        count = len(strokes)
        first_lines = starts((sketch_offsets.diff() + MEMORY - 1) // MEMORY)
        sketch, turn, _ = members(first_lines, len(sketch_offsets) + count // MEMORY)
        firsts = sketch_offsets[sketch] + turn * MEMORY
        state, outputs = None, []
        for step in range(MEMORY):  # a line that runs past its sketch's end gives outputs that nothing reads
            state = self.cell(strokes[(firsts + step).clamp(max=count - 1)], state)
            outputs.append(state[0])
        sketch, place, _ = members(sketch_offsets, count)
        return torch.stack(outputs, 1)[first_lines[sketch] + place // MEMORY, place % MEMORY].to(strokes.dtype)
