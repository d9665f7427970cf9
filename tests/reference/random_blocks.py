"""GGUF files of random blocks, which reach every bit of a format as no quantiser would."""

import gguf
import numpy as np
import torch
from gguf import GGMLQuantizationType as Type
from tiny_models import gain_of

FLOAT_TYPES = [Type.F32, Type.F16, Type.BF16]
# The offsets in a block of its f16 scale, and of the f16 scale of its minimums.
SCALE_OFFSETS = {
    Type.Q8_0: [0],
    Type.Q4_0: [0],
    Type.Q4_1: [0, 2],
    Type.Q5_0: [0],
    Type.Q5_1: [0, 2],
    Type.Q2_K: [80, 82],
    Type.Q3_K: [108],
    Type.Q4_K: [0, 2],
    Type.Q5_K: [0, 2],
    Type.Q6_K: [208],
    Type.IQ4_NL: [0],
    Type.IQ4_XS: [0],
}
TYPES = [*FLOAT_TYPES, *SCALE_OFFSETS, Type.MXFP4]


def with_scales(blocks, kind, scales):
    for offset, scale in zip(SCALE_OFFSETS[kind], scales, strict=False):
        halves = np.broadcast_to(scale, len(blocks)).astype(np.float16)
        blocks[:, offset : offset + 2] = halves.view(np.uint8).reshape(-1, 2)
    return blocks


def random_matrix(rng, kind, shape, spread):
    """Stored rows whose values centre on zero and spread by about `spread`."""
    if kind in FLOAT_TYPES:
        return gguf.quantize(rng.normal(0, spread, shape).astype(np.float32), kind)
    elements, size = gguf.GGML_QUANT_SIZES[kind]
    count = shape[0] * shape[1] // elements
    blocks = rng.integers(0, 256, (count, size), np.uint8)
    if kind == Type.MXFP4:  # Its scale is a power of two, and its values spread by 3.
        blocks[:, 0] = 127 + round(np.log2(spread / 4)) + rng.integers(-1, 2, count)
        return blocks.reshape(shape[0], -1)

    unit = gguf.dequantize(with_scales(blocks, kind, [1, 0]), kind)
    scales = [spread / unit.std() * rng.uniform(0.5, 1.3, count) * rng.choice([-1, 1], count)]
    if len(SCALE_OFFSETS[kind]) == 2:
        minimums = gguf.dequantize(with_scales(blocks, kind, [0, 1]), kind)
        scales.append(-scales[0] * unit.mean() / minimums.mean() * rng.uniform(0.8, 1.2, count))
    return with_scales(blocks, kind, scales).reshape(shape[0], -1)


def interleave_halves(rows, head_size):
    """The order in which a Llama GGUF keeps the rows of Q and K."""
    return rows.reshape(-1, 2, head_size // 2, rows.shape[1]).swapaxes(1, 2).reshape(rows.shape)


def write_settings(writer, config):
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)


@torch.no_grad()
def write_random_gguf(path, model, kinds):
    """Each matrix takes the next of `kinds`. The model gets the gguf package's reading of it."""
    rng = np.random.default_rng(1)
    config = model.config
    names = gguf.get_tensor_name_map(
        gguf.MODEL_ARCH[config.model_type.upper()], config.num_hidden_layers
    )
    writer = gguf.GGUFWriter(path, config.model_type)
    write_settings(writer, config)
    for name, parameter in model.named_parameters():
        gguf_name = names.get_name(name, try_suffixes=[".weight"])
        if parameter.dim() == 1:
            writer.add_tensor(gguf_name, parameter.detach().numpy())
            continue
        kind = next(kinds)
        rows = random_matrix(rng, kind, parameter.shape, gain_of(name) / parameter.shape[1] ** 0.5)
        parameter.copy_(torch.from_numpy(gguf.dequantize(rows, kind)))
        if name.endswith((".q_proj.weight", ".k_proj.weight")):
            rows = interleave_halves(rows, config.head_dim)
        writer.add_tensor(gguf_name, rows, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
