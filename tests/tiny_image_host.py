"""A Stable Diffusion 1.5 checkpoint with seeded random weights, which the host's own loader reads.

Its UNet has one level and its VAE is TAESD. The loader knows CLIP at one size only, so that is
most of the file's 280 MB. Writing it does not import the host.
"""

import torch
from safetensors.torch import save_file

_WIDTH, _TIME, _TEXT = 320, 1280, 768  # by which the host recognises the family


def save_tiny_checkpoint(path):
    shapes = _under("model.diffusion_model", _unet())
    shapes |= _under("first_stage_model.taesd_decoder", _decoder())
    shapes |= _under("cond_stage_model.transformer.text_model", _clip())
    drawn = torch.randn(100_003, generator=torch.Generator().manual_seed(0))

    def weight(name, shape):
        if len(shape) == 1:
            return torch.full(shape, float(name.endswith("weight")), dtype=torch.half)
        size = torch.Size(shape)
        scaled = (drawn.roll(len(name)) / size[1:].numel() ** 0.5).half()
        return scaled.repeat(size.numel() // len(drawn) + 1)[: size.numel()].view(shape)

    tensors = {name: weight(name, shape) for name, shape in shapes.items()}
    # The last layer is turned down and centred, or every pixel would be black or white.
    tensors["first_stage_model.taesd_decoder.19.weight"] *= 0.05
    tensors["first_stage_model.taesd_decoder.19.bias"] += 0.5
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file(tensors, path)


def _under(prefix, shapes):
    return {f"{prefix}.{name}": shape for name, shape in shapes.items()}


def _layers(shapes):
    return {
        f"{name}.{part}": size
        for name, shape in shapes.items()
        for part, size in (("weight", shape), ("bias", shape[:1]))
    }


def _unet():
    def residual(inputs):
        layers = {
            "in_layers.0": (inputs,),
            "in_layers.2": (_WIDTH, inputs, 3, 3),
            "emb_layers.1": (_WIDTH, _TIME),
            "out_layers.0": (_WIDTH,),
            "out_layers.3": (_WIDTH, _WIDTH, 3, 3),
        }
        skip = {"skip_connection": (_WIDTH, inputs, 1, 1)} if inputs != _WIDTH else {}
        return _layers(layers | skip)

    block = _layers(
        {f"norm{index}": (_WIDTH,) for index in (1, 2, 3)}
        | {f"attn{index}.to_out.0": (_WIDTH, _WIDTH) for index in (1, 2)}
        | {"ff.net.0.proj": (8 * _WIDTH, _WIDTH), "ff.net.2": (_WIDTH, 4 * _WIDTH)}
    )
    for name, context in (("attn1", _WIDTH), ("attn2", _TEXT)):
        block |= {f"{name}.to_{x}.weight": (_WIDTH, _WIDTH if x == "q" else context) for x in "qkv"}
    square = (_WIDTH, _WIDTH, 1, 1)
    attention = _layers({"norm": (_WIDTH,), "proj_in": square, "proj_out": square})
    ends = {
        "time_embed.0": (_TIME, _WIDTH),
        "time_embed.2": (_TIME, _TIME),
        "input_blocks.0.0": (_WIDTH, 4, 3, 3),
        "out.0": (_WIDTH,),
        "out.2": (4, _WIDTH, 3, 3),
    }
    return (
        _layers(ends)
        | _under("input_blocks.1.0", residual(_WIDTH))
        | _under("input_blocks.1.1", attention | _under("transformer_blocks.0", block))
        | _under("output_blocks.0.0", residual(2 * _WIDTH))
        | _under("output_blocks.1.0", residual(2 * _WIDTH))
    )


def _decoder():
    blocks, square = (3, 4, 5, 8, 9, 10, 13, 14, 15, 18), (64, 64, 3, 3)
    inner = {f"{block}.conv.{index}": square for block in blocks for index in (0, 2, 4)}
    ends = {"1": (64, 4, 3, 3), "19": (3, 64, 3, 3)}
    return _layers(inner | ends) | {f"{index}.weight": square for index in (7, 12, 17)}


def _clip():
    layer = _layers(
        {f"self_attn.{name}_proj": (_TEXT, _TEXT) for name in ("q", "k", "v", "out")}
        | {f"layer_norm{index}": (_TEXT,) for index in (1, 2)}
        | {"mlp.fc1": (4 * _TEXT, _TEXT), "mlp.fc2": (_TEXT, 4 * _TEXT)}
    )
    shapes = _layers({"final_layer_norm": (_TEXT,)}) | {
        "embeddings.token_embedding.weight": (49_408, _TEXT),
        "embeddings.position_embedding.weight": (77, _TEXT),
    }
    for index in range(12):
        shapes |= _under(f"encoder.layers.{index}", layer)
    return shapes
