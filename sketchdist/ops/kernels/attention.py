"""Vector attention: one warp for each node, with its edges in registers and its sums over them on tensor cores.

The gradient of `v` sums over the edges that arrive at a node. Rather than add C channels atomically for each edge, the
backward pass reverses the neighbour table with a counting sort and gathers, just as the forward pass does.

Upper-case names are sizes: those of `sketchdist.ops.attention`, and `SLOTS`, `GROUPS` and `EDGE` for K, G and E padded
to what a matrix product takes. `CHUNK` channels are handled at a time.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

_RUN = 4  # nodes that one program of the backward pass takes, summing their gradients of `rho` and `bias`


def forward(
    q: Tensor, k: Tensor, v: Tensor, position: Tensor, bias: Tensor, rho: Tensor, neighbours: Tensor
) -> tuple[Tensor, Tensor]:
    """See `sketchdist.ops.attention.vector_attention`."""
    values, edges = v.new_empty(v.shape), v.new_empty(len(v), *rho.shape)
    with torch.cuda.device_of(v):
        _forward[(len(v),)](
            *_inputs(q, k, v, position, bias, rho, neighbours), values, edges, **_sizes(v, rho, neighbours)
        )
    return values, edges


def backward(
    q: Tensor, k: Tensor, v: Tensor, position: Tensor, bias: Tensor, rho: Tensor, neighbours: Tensor,
    d_values: Tensor, d_edges: Tensor,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]:  # fmt: skip
    """The gradients of the six float inputs of `forward`, given those of its results."""
    (nodes, count), (groups, edge), sizes = neighbours.shape, rho.shape, _sizes(v, rho, neighbours)
    neighbours, d_values, runs = neighbours.contiguous(), d_values.contiguous(), triton.cdiv(nodes, _RUN)
    d_q, d_v = q.new_empty(q.shape), v.new_empty(v.shape)
    d_k, d_position = (v.new_zeros(nodes, edge, dtype=torch.float32) for _ in range(2))
    d_parameters = v.new_empty(runs, groups + 1, edge, dtype=torch.float32)
    weights, degrees = v.new_empty(nodes, count, groups), neighbours.new_zeros(nodes + 1, dtype=torch.int32)
    ranks, arrivals = (degrees.new_empty(nodes * count) for _ in range(2))
    with torch.cuda.device_of(v):
        _backward_edges[(runs,)](
            *_inputs(q, k, v, position, bias, rho, neighbours), d_values, d_edges.contiguous(),
            d_q, d_k, d_position, d_parameters, weights, degrees, ranks, nodes, RUN=_RUN, **sizes,
        )  # fmt: skip
        starts = degrees.cumsum(0, dtype=torch.int32)
        _reverse[(triton.cdiv(len(ranks), 1024),)](neighbours, starts, ranks, arrivals, len(ranks), TILE=1024)
        _backward_values[(nodes,)](
            d_values, weights, starts, arrivals, d_v,
            **{name: size for name, size in sizes.items() if name not in ("E", "EDGE")},
        )  # fmt: skip
    d_rho, d_bias = d_parameters[:, :groups].sum(0), d_parameters[:, groups].sum(0)
    return d_q, d_k.to(k.dtype), d_v, d_position.to(position.dtype), d_bias.to(bias.dtype), d_rho.to(rho.dtype)


def _inputs(
    q: Tensor, k: Tensor, v: Tensor, position: Tensor, bias: Tensor, rho: Tensor, neighbours: Tensor
) -> list[Tensor | int]:
    """The arguments that the forward and backward kernels share. Slices of columns are read where they lie."""
    tables = [x if x.stride(1) == 1 else x.contiguous() for x in (q, k, v, position)]
    strides = [x.stride(0) for x in tables]
    if len(v) * max(*strides, v.shape[1], rho.numel(), neighbours.shape[1] * len(rho)) >= 2**31:
        raise ValueError(f"{len(v)} nodes are too many for the 32-bit indices of vector attention: use a smaller batch")
    return [*tables, bias.contiguous(), rho.contiguous(), neighbours.contiguous(), *strides]


def _sizes(v: Tensor, rho: Tensor, neighbours: Tensor) -> dict[str, Any]:
    def padded(size: int) -> int:
        return max(16, triton.next_power_of_2(size))

    channels, count, (groups, edge), exact = v.shape[1], neighbours.shape[1], rho.shape, v.dtype == torch.float32
    return {
        "C": channels, "K": count, "G": groups, "E": edge,
        "CHUNK": min(padded(channels), 32 if exact else 64),
        "SLOTS": padded(count), "GROUPS": max(8, triton.next_power_of_2(groups)), "EDGE": padded(edge),
        "num_warps": 1, "num_stages": 1,
    }  # fmt: skip


@triton.jit
def _forward(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, position: tl.tensor, bias: tl.tensor, rho: tl.tensor,
    neighbours: tl.tensor, q_stride: tl.tensor, k_stride: tl.tensor, v_stride: tl.tensor, position_stride: tl.tensor,
    values: tl.tensor, edges: tl.tensor,
    C: tl.constexpr, K: tl.constexpr, G: tl.constexpr, E: tl.constexpr,
    CHUNK: tl.constexpr, SLOTS: tl.constexpr, GROUPS: tl.constexpr, EDGE: tl.constexpr,
) -> None:  # fmt: skip
    i, n, g, e = tl.program_id(0), tl.arange(0, SLOTS), tl.arange(0, GROUPS)[None, :], tl.arange(0, EDGE)
    j = tl.load(neighbours + i * K + n, n < K, -1)
    d, _, w = _edges(q, k, position, bias, rho, q_stride, k_stride, position_stride, i, j, e, g, G, E)
    w = w.to(v.dtype.element_ty)
    tl.store(edges + (i * G + g) * E + e[:, None], _dot(tl.trans(d.to(w.dtype)), w), (g < G) & (e[:, None] < E))
    for first in range(0, C, CHUNK):
        c = first + tl.arange(0, CHUNK)
        tl.store(values + i * C + c, _weighted_sum(w, v, v_stride, j, c, C, G), c < C)


@triton.jit
def _backward_edges(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, position: tl.tensor, bias: tl.tensor, rho: tl.tensor,
    neighbours: tl.tensor, q_stride: tl.tensor, k_stride: tl.tensor, v_stride: tl.tensor, position_stride: tl.tensor,
    d_values: tl.tensor, d_edges: tl.tensor, d_q: tl.tensor, d_k: tl.tensor, d_position: tl.tensor,
    d_parameters: tl.tensor, weights: tl.tensor, degrees: tl.tensor, ranks: tl.tensor, nodes: tl.tensor,
    RUN: tl.constexpr, C: tl.constexpr, K: tl.constexpr, G: tl.constexpr, E: tl.constexpr,
    CHUNK: tl.constexpr, SLOTS: tl.constexpr, GROUPS: tl.constexpr, EDGE: tl.constexpr,
) -> None:  # fmt: skip
    """Every gradient but that of `v`, for which it leaves the weights and each edge's rank among its target's."""
    run, n, g, e = tl.program_id(0), tl.arange(0, SLOTS), tl.arange(0, GROUPS)[None, :], tl.arange(0, EDGE)
    dtype: tl.constexpr = v.dtype.element_ty
    d_rho, d_bias = tl.zeros((EDGE, GROUPS), tl.float32), tl.zeros((EDGE,), tl.float32)
    i = run * RUN
    while i < tl.minimum(run * RUN + RUN, nodes):
        j = tl.load(neighbours + i * K + n, n < K, -1)
        d_w = tl.zeros((SLOTS, GROUPS), tl.float32)
        for first in range(0, C, CHUNK):
            c = first + tl.arange(0, CHUNK)
            d_value = tl.load(d_values + i * C + c, c < C, 0.0)[:, None]
            grouped = tl.where(c[:, None] // (C // G) == g, d_value, tl.zeros_like(d_value))
            d_w += _dot(_rows(v, v_stride, j, c, C), grouped)

        d, hidden, w = _edges(q, k, position, bias, rho, q_stride, k_stride, position_stride, i, j, e, g, G, E)
        d_edge = tl.load(d_edges + (i * G + g) * E + e[:, None], (g < G) & (e[:, None] < E), 0.0)
        d_w += _dot(d.to(dtype), d_edge)
        d_logits = (w * (d_w - tl.sum(w * d_w, 0, keep_dims=True))).to(dtype)
        d_rho += _dot(tl.trans(hidden.to(dtype)), d_logits)
        d_hidden = tl.where(hidden > 0, _mix(d_logits, rho, e, G, E), 0.0)
        d_d = tl.where(d > 0, d_hidden + _mix(w.to(dtype), d_edges + i * G * E, e, G, E), 0.0)

        d_own, targets, real = tl.sum(d_d, 0), j[:, None] * E + e[None, :], (j[:, None] >= 0) & (e[None, :] < E)
        tl.store(d_q + i * E + e, tl.sum(d_hidden, 0), e < E)
        tl.atomic_add(d_k + targets, -d_hidden, real, sem="relaxed")
        tl.atomic_add(d_position + targets, d_d, real, sem="relaxed")
        tl.atomic_add(d_position + i * E + e, -d_own, e < E, sem="relaxed")
        tl.store(weights + (i * K + n[:, None]) * G + g, w, (n[:, None] < K) & (g < G))
        tl.store(ranks + i * K + n, tl.atomic_add(degrees + j + 1, 1, j >= 0, sem="relaxed"), j >= 0)
        d_bias += d_own
        i += 1
    tl.store(d_parameters + (run * (G + 1) + g) * E + e[:, None], d_rho, (g < G) & (e[:, None] < E))
    tl.store(d_parameters + (run * (G + 1) + G) * E + e, d_bias, e < E)


@triton.jit
def _reverse(
    neighbours: tl.tensor, starts: tl.tensor, ranks: tl.tensor, arrivals: tl.tensor, count: tl.tensor,
    TILE: tl.constexpr,
) -> None:  # fmt: skip
    """Lists the edges that end at node j, each as i * K + n, in `arrivals[starts[j]:starts[j + 1]]`."""
    edge = tl.program_id(0) * TILE + tl.arange(0, TILE)
    j = tl.load(neighbours + edge, edge < count, -1)
    tl.store(arrivals + tl.load(starts + j, j >= 0, 0) + tl.load(ranks + edge, edge < count, 0), edge, j >= 0)


@triton.jit
def _backward_values(
    d_values: tl.tensor, weights: tl.tensor, starts: tl.tensor, arrivals: tl.tensor, d_v: tl.tensor,
    C: tl.constexpr, K: tl.constexpr, G: tl.constexpr,
    CHUNK: tl.constexpr, SLOTS: tl.constexpr, GROUPS: tl.constexpr,
) -> None:  # fmt: skip
    j, n, g = tl.program_id(0), tl.arange(0, SLOTS), tl.arange(0, GROUPS)
    start, end = tl.load(starts + j), tl.load(starts + j + 1)
    for first in range(0, C, CHUNK):
        c = first + tl.arange(0, CHUNK)
        total, at = tl.zeros((CHUNK,), tl.float32), start
        while at < end:
            edge = tl.load(arrivals + at + n, at + n < end, -K)
            total += _weighted_sum(_rows(weights, G, edge, g, G), d_values, C, edge // K, c, C, G)
            at += SLOTS
        tl.store(d_v + j * C + c, total, c < C)


@triton.jit
def _edges(
    q: tl.tensor, k: tl.tensor, position: tl.tensor, bias: tl.tensor, rho: tl.tensor,
    q_stride: tl.tensor, k_stride: tl.tensor, position_stride: tl.tensor,
    i: tl.tensor, j: tl.tensor, e: tl.tensor, g: tl.tensor, G: tl.constexpr, E: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:  # fmt: skip
    """From node i to rows j [SLOTS]: d and the input of rho, both [SLOTS, EDGE], and the weights [SLOTS, GROUPS]."""
    absent = j[:, None] < 0
    shift = tl.load(bias + e, e < E, 0.0).to(tl.float32)
    shift -= tl.load(position + i * position_stride + e, e < E, 0.0).to(tl.float32)
    query = tl.load(q + i * q_stride + e, e < E, 0.0).to(tl.float32)
    d = _rows(position, position_stride, j, e, E).to(tl.float32) + shift[None, :]
    d = tl.where((d < 0) | absent, 0.0, d)
    hidden = query[None, :] - _rows(k, k_stride, j, e, E).to(tl.float32) + d
    hidden = tl.where((hidden < 0) | absent, 0.0, hidden)
    mixing = tl.load(rho + g * E + e[:, None], (g < G) & (e[:, None] < E), 0.0).to(tl.float32)
    logits = tl.dot(hidden, mixing, input_precision="tf32x3" if q.dtype.element_ty == tl.float32 else "tf32")
    logits = tl.where(absent, -1e30, logits)
    w = tl.exp(logits - tl.max(logits, 0, keep_dims=True))
    return d, hidden, tl.where(absent, 0.0, w * (1 / tl.sum(w, 0, keep_dims=True)))


@triton.jit
def _weighted_sum(
    w: tl.tensor, table: tl.tensor, stride: tl.tensor, rows: tl.tensor, c: tl.tensor, C: tl.constexpr, G: tl.constexpr
) -> tl.tensor:
    """Sums channels `c` [CHUNK] of `rows` [SLOTS] under every group's weights, and keeps each channel's own group."""
    sums = _dot(tl.trans(_rows(table, stride, rows, c, C)), w)
    return tl.sum(tl.where(c[:, None] // (C // G) == tl.arange(0, w.shape[1])[None, :], sums, 0.0), 1)


@triton.jit
def _mix(x: tl.tensor, matrix: tl.tensor, e: tl.tensor, G: tl.constexpr, E: tl.constexpr) -> tl.tensor:
    """x [SLOTS, GROUPS] @ matrix [G, E], with zeros between the groups, since a product must sum at least 16 terms."""
    spaced, g = tl.interleave(x, tl.zeros_like(x)), tl.arange(0, 2 * x.shape[1]) // 2
    return _dot(spaced, _rows(matrix, E, tl.where(g < G, g, -1), e, E).to(x.dtype))


@triton.jit
def _dot(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    """A matrix product that sums in float32, and keeps nearly all the precision of float32 inputs."""
    return tl.dot(a, b, input_precision="tf32x3" if a.dtype == tl.float32 else None)


@triton.jit
def _rows(table: tl.tensor, stride: tl.tensor, rows: tl.tensor, columns: tl.tensor, WIDTH: tl.constexpr) -> tl.tensor:
    """table[rows, columns], with zeros for negative rows and for columns from WIDTH on."""
    real = (rows[:, None] >= 0) & (columns[None, :] < WIDTH)
    return tl.load(table + rows[:, None] * stride + columns[None, :], real, 0.0)
