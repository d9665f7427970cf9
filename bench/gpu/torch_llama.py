"""One step of a Llama with random bfloat16 weights, in as few PyTorch kernels as it can take."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import linear, rms_norm, silu
from torch_kernels import Heads, attend, random, time_attention, time_graph


@dataclass(frozen=True)
class Shape:
    layers: int
    hidden: int
    feed_forward: int
    vocabulary: int
    heads: Heads


def rotate(x: Tensor, cosines: Tensor, signed_sines: Tensor) -> None:
    """In place. The last two dimensions are a head's halves, and the places in a half."""
    swapped = x.flip(-2)
    x.mul_(cosines).addcmul_(swapped, signed_sines)


def gate(both: Tensor) -> Tensor:
    gates, ups = both.chunk(2, -1)
    return silu(gates) * ups


class Llama:
    def __init__(self, shape: Shape, compiled: bool) -> None:
        def stack(rows: int, columns: int) -> Tensor:
            return random(shape.layers, rows, columns, spread=0.02)

        heads = shape.heads
        self.shape = shape
        self.qkv = stack((heads.queries + 2 * heads.keys) * heads.size, shape.hidden)
        self.out = stack(shape.hidden, heads.queries * heads.size)
        self.gate_up = stack(2 * shape.feed_forward, shape.hidden)
        self.down = stack(shape.hidden, shape.feed_forward)
        self.embedding = random(shape.vocabulary, shape.hidden, spread=0.02)
        self.norm_weight = 1 + random(shape.hidden, spread=0.1)
        self.rotate = torch.compile(rotate, dynamic=False) if compiled else rotate
        self.gate = torch.compile(gate, dynamic=False) if compiled else gate

    def norm(self, x: Tensor) -> Tensor:
        return rms_norm(x, [self.shape.hidden], self.norm_weight, 1e-5)

    def time_step(self, batch: int, rows: int, length: int) -> tuple[float, str]:
        """Seconds for the last `rows` of `length` tokens, and the attention kernel that it took."""
        heads = self.shape.heads
        by_kernel = time_attention(heads, batch, rows, length)
        kernel = min(by_kernel, key=by_kernel.__getitem__)
        caches = random(self.shape.layers, batch, 2 * heads.keys, length, heads.size)
        tokens = torch.randint(self.shape.vocabulary, [batch * rows], device="cuda")
        angles = random(rows, 1, 1, heads.size // 2)
        cosines, signed_sines = angles.cos(), torch.cat([-angles.sin(), angles.sin()], -2)

        def mix(layer: int, x: Tensor) -> Tensor:
            qkv = linear(self.norm(x), self.qkv[layer]).view(batch, rows, -1, heads.size)
            rotated = torch.unflatten(qkv[:, :, : heads.queries + heads.keys], -1, [2, -1])
            self.rotate(rotated, cosines, signed_sines)
            by_head = qkv.transpose(1, 2)
            caches[layer, :, :, -rows:] = by_head[:, heads.queries :]
            mixed = attend(kernel, by_head[:, : heads.queries], *caches[layer].chunk(2, 1))
            return mixed.transpose(1, 2).reshape(batch * rows, -1)

        def step(_: int) -> Tensor:
            x = self.embedding[tokens]
            for layer in range(self.shape.layers):
                mixed = mix(layer, x)
                if layer == self.shape.layers - 1:  # As in Weft, only rows with logits go on.
                    x, mixed = x[rows - 1 :: rows].contiguous(), mixed[rows - 1 :: rows]
                x.addmm_(mixed, self.out[layer].T)
                x.addmm_(self.gate(linear(self.norm(x), self.gate_up[layer])), self.down[layer].T)
            return linear(self.norm(x), self.embedding).max(-1).values

        return time_graph(step), kernel
