"""Transformers of a realistic width and length, with random weights. Most have only a few of their like layers.

No rule may be drawn from `LEFT_OUT`.
"""

import torch
from torch import nn
from torch.nn import functional
from torch_networks import Rotary, Wired, layer, residual


def in_heads(tokens, heads):
    return tokens.unflatten(-1, (heads, -1)).transpose(1, 2)


def side_by_side(heads):
    return heads.transpose(1, 2).flatten(2)


def across_time(*parts):
    """Layers that take their channels first, on tokens."""
    return Wired(lambda x, body: body(x.transpose(1, 2)).transpose(1, 2), nn.Sequential(*parts))


def feed_forward(width, activation=nn.GELU):
    return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 4 * width), activation(), nn.Linear(4 * width, width))


class Offset(nn.Module):
    """Adds a learnt table, such as that of the positions."""

    def __init__(self, *shape):
        super().__init__()
        self.table = nn.Parameter(torch.randn(shape))

    def forward(self, x):
        return x + self.table


class RelativeAttention(nn.Module):
    """Scores a query against each key, and against each distance to one."""

    def __init__(self, tokens, width, heads):
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))
        self.for_keys, self.for_distances = (Offset(1, heads, 1, width // heads) for _ in range(2))
        self.register_buffer("distances", torch.randn(1, heads, width // heads, 2 * tokens - 1))

    def forward(self, x):
        query, key, value = (in_heads(part(x), self.heads) for part in (self.query, self.key, self.value))
        tokens = x.shape[1]
        # One more column, and rows of the old length, move each row one place further along.
        padded = functional.pad(self.for_distances(query) @ self.distances, (1, 0)).view(1, self.heads, -1, tokens)
        by_distance = padded[:, :, 1:].reshape(1, self.heads, tokens, -1)[..., :tokens]
        scores = (self.for_keys(query) @ key.transpose(2, 3) + by_distance) * query.shape[-1] ** -0.5
        return self.output(side_by_side(scores.softmax(-1) @ value))


def conformer(layers=2, width=144, tokens=174):
    def half_step():
        return Wired(lambda x, body: x + 0.5 * body(x), feed_forward(width, nn.SiLU))

    def block():
        gated = nn.Conv1d(width, 2 * width, 1), nn.GLU(1)
        along = nn.Conv1d(width, width, 31, padding=15, groups=width), nn.BatchNorm1d(width), nn.SiLU()
        return nn.Sequential(
            half_step(),
            residual(nn.LayerNorm(width), RelativeAttention(tokens, width, 4)),
            residual(nn.LayerNorm(width), across_time(*gated, *along, nn.Conv1d(width, width, 1))),
            half_step(),
            nn.LayerNorm(width),
        )

    shorten = nn.Sequential(nn.Conv2d(1, width, 3, 2), nn.ReLU(), nn.Conv2d(width, width, 3, 2), nn.ReLU())
    stem = Wired(lambda x, body: side_by_side(body(x.unsqueeze(1))), shorten)
    return nn.Sequential(stem, nn.Linear(19 * width, width), *(block() for _ in range(layers)), nn.Linear(width, 129))


def whole_conformer():
    """About ten million weights."""
    return conformer(layers=16)


def attention(width, heads, is_causal=False):
    def attend(x, query, key, value, output):
        parts = (in_heads(part(x), heads) for part in (query, key, value))
        return output(side_by_side(functional.scaled_dot_product_attention(*parts, is_causal=is_causal)))

    return Wired(attend, *(nn.Linear(width, width) for _ in range(4)))


def speech_encoder(width=384):
    """Whisper's smallest encoder, on ten seconds."""
    stem = nn.Conv1d(80, width, 3, padding=1), nn.GELU(), nn.Conv1d(width, width, 3, 2, 1), nn.GELU()
    blocks = (
        part
        for _ in range(2)
        for part in (residual(nn.LayerNorm(width), attention(width, 6)), residual(feed_forward(width)))
    )
    tokens = Wired(lambda x, body: body(x).transpose(1, 2), nn.Sequential(*stem))
    return nn.Sequential(tokens, Offset(500, width), *blocks, nn.LayerNorm(width))


class Patches(nn.Module):
    """An image as tokens, after one that stands for its class."""

    def __init__(self, width):
        super().__init__()
        self.embed, self.first = nn.Conv2d(3, width, 16, 16), nn.Parameter(torch.randn(1, 1, width))

    def forward(self, x):
        return torch.cat([self.first, self.embed(x).flatten(2).transpose(1, 2)], 1)


def vit(width=192, heads=3):
    def attend(x, together, output):
        query, key, value = together(x).unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4).unbind()
        return output(side_by_side(functional.scaled_dot_product_attention(query, key, value)))

    def block():
        mixing = Wired(attend, nn.Linear(width, 3 * width), nn.Linear(width, width))
        return nn.Sequential(residual(nn.LayerNorm(width), mixing), residual(feed_forward(width)))

    head = Wired(lambda x, dense: dense(x[:, 0]), nn.Linear(width, 1000))
    return nn.Sequential(Patches(width), Offset(1, 197, width), block(), block(), block(), nn.LayerNorm(width), head)


def decoder(width=256, heads=4):
    """Like GPT-2, on a prompt that is already embedded."""

    def attend(x, together, output):
        parts = (in_heads(part, heads) for part in together(x).split(width, 2))
        return output(side_by_side(functional.scaled_dot_product_attention(*parts, is_causal=True)))

    def block():
        mixing = Wired(attend, nn.Linear(width, 3 * width), nn.Linear(width, width))
        return nn.Sequential(residual(nn.LayerNorm(width), mixing), residual(feed_forward(width)))

    head = Wired(lambda x, dense: dense(x[:, -1]), nn.Linear(width, 4096, bias=False))
    return nn.Sequential(Offset(64, width), block(), block(), block(), nn.LayerNorm(width), head)


def text_encoder(width=312):
    """Like TinyBERT, in PyTorch's own layer."""
    block = nn.TransformerEncoderLayer(width, 12, 1200, 0.0, "gelu", batch_first=True)
    head = Wired(lambda x, dense: dense(x[:, 0]).tanh(), nn.Linear(width, width))
    return nn.Sequential(nn.LayerNorm(width), block, head)


def windowed(width=96, side=28, window=7):
    """Like Swin's first stage, with no shift."""
    count = side // window

    def in_windows(x, body):
        windows = x.view(count, window, count, window, width).transpose(1, 2).reshape(count**2, window**2, width)
        return body(windows).view(count, count, window, window, width).transpose(1, 2).reshape(x.shape)

    def attend(x, together, bias, output):
        query, key, value = (in_heads(part, 3) for part in together(x).chunk(3, -1))
        return output(side_by_side(bias((query * 32**-0.5) @ key.transpose(2, 3)).softmax(-1) @ value))

    mixing = Wired(attend, nn.Linear(width, 3 * width), Offset(3, window**2, window**2), nn.Linear(width, width))
    block = residual(nn.LayerNorm(width), Wired(in_windows, mixing)), residual(feed_forward(width))
    stem = Wired(lambda x, embed: embed(x).flatten(2).transpose(1, 2), nn.Conv2d(3, width, 4, 4))
    head = Wired(lambda x, dense: dense(x.mean(1)), nn.Linear(width, 1000))
    return nn.Sequential(stem, nn.LayerNorm(width), *block, head)


class RootMeanSquare(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.gain = nn.Parameter(torch.rand(width))

    def forward(self, x):
        return self.gain * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-5))


def rotary_decoder(width=288, tokens=128):
    """Like Llama, with two queries to a key."""

    def attend(x, query, key, value, rotate, output):
        key, value = (part.repeat_interleave(2, 1) for part in (rotate(in_heads(key(x), 3)), in_heads(value(x), 3)))
        query = rotate(in_heads(query(x), 6))
        return output(side_by_side(functional.scaled_dot_product_attention(query, key, value, is_causal=True)))

    def dense(inputs, outputs):
        return nn.Linear(inputs, outputs, bias=False)

    projections = dense(width, width), dense(width, width // 2), dense(width, width // 2)
    mixing = Wired(attend, *projections, Rotary(tokens, width // 6), dense(width, width))
    wide = dense(width, 768), dense(width, 768), dense(768, width)
    gated = Wired(lambda x, gate, up, down: down(functional.silu(gate(x)) * up(x)), *wide)
    block = residual(RootMeanSquare(width), mixing), residual(RootMeanSquare(width), gated)
    return nn.Sequential(*block, RootMeanSquare(width))


def waveform_encoder(width=256):
    """Like wav2vec 2.0, on two seconds of samples."""
    strided = [(1, 128, 10, 5), *[(128, 128, 3, 2)] * 4, *[(128, 128, 2, 2)] * 2]
    stem = nn.Sequential(*(part for shape in strided for part in (nn.Conv1d(*shape), nn.GELU())))
    positions = residual(across_time(nn.Conv1d(width, width, 15, padding=7, groups=4), nn.GELU()))
    block = residual(attention(width, 4)), residual(feed_forward(width)), nn.LayerNorm(width)
    tokens = Wired(lambda x, body: body(x).transpose(1, 2), stem)
    return nn.Sequential(tokens, nn.LayerNorm(128), nn.Linear(128, width), positions, *block, nn.Linear(width, 32))


def hybrid(width=160):
    """Like SegFormer: convolutions between the layers, and keys from a smaller image."""

    def as_image(x, body):
        return body(x.transpose(1, 2).unflatten(2, (16, 16))).flatten(2).transpose(1, 2)

    def attend(x, shrink, query, key, value, output):
        fewer = shrink(x)
        scores = in_heads(query(x), 5) @ in_heads(key(fewer), 5).transpose(2, 3) / 32**0.5
        return output(side_by_side(scores.softmax(-1) @ in_heads(value(fewer), 5)))

    shrink = nn.Sequential(Wired(as_image, nn.Conv2d(width, width, 2, 2)), nn.LayerNorm(width))
    mixing = Wired(attend, shrink, *(nn.Linear(width, width) for _ in range(4)))
    local = Wired(as_image, nn.Conv2d(4 * width, 4 * width, 3, padding=1, groups=4 * width))
    widened = nn.Linear(width, 4 * width), local, nn.GELU(), nn.Linear(4 * width, width)
    block = residual(nn.LayerNorm(width), mixing), residual(nn.LayerNorm(width), *widened)
    stem = nn.Sequential(layer(3, 32, 3, 2), layer(32, 64, 3, 2), nn.Conv2d(64, width, 3, 2, 1))
    tokens = Wired(lambda x, body: body(x).flatten(2).transpose(1, 2), stem)
    return nn.Sequential(tokens, *block, Wired(as_image, nn.Conv2d(width, 21, 1)))


def by_hand(width, heads, queries=None):
    """Attention as products, of the input with itself or of other queries with it."""

    def attend(x, ask, query, key, value, output):
        scores = in_heads(query(ask(x)), heads) @ in_heads(key(x), heads).transpose(2, 3) * (width // heads) ** -0.5
        return output(side_by_side(scores.softmax(-1) @ in_heads(value(x), heads)))

    return Wired(attend, queries or nn.Identity(), *(nn.Linear(width, width) for _ in range(4)))


def keyword_transformer(width=192):
    """Like KWT-3, which normalises after each sum."""
    block = residual(by_hand(width, 3)), nn.LayerNorm(width), residual(*feed_forward(width)[1:])
    head = Wired(lambda x, dense: dense(x.mean(1)), nn.Linear(width, 35))
    return nn.Sequential(nn.Linear(40, width), Offset(98, width), *block, nn.LayerNorm(width), head)


def set_detector(width=256):
    """Like DETR's decoder: a few queries attend to the positions of an image."""
    stem = nn.Sequential(layer(3, 32, 3, 2), layer(32, 64, 3, 2), layer(64, 128, 3, 2), nn.Conv2d(128, width, 1))
    tokens = Wired(lambda x, body: body(x).flatten(2).transpose(1, 2), stem)
    queries = Wired(lambda x, offset: offset(x[:, :50]), Offset(50, width))
    block = by_hand(width, 8, queries), residual(feed_forward(width, nn.ReLU))
    return nn.Sequential(tokens, Offset(400, width), *block, nn.Linear(width, 24), nn.Sigmoid())


def forecaster(width=128):
    """Like PatchTST: seven series as a batch, each cut into patches."""
    patches = Wired(lambda x, embed: embed(x.view(7, 64, 8)), nn.Linear(8, width))
    block = residual(nn.LayerNorm(width), by_hand(width, 8)), residual(feed_forward(width))
    return nn.Sequential(patches, Offset(64, width), *block, nn.Flatten(), nn.Linear(64 * width, 96))


LEARNT_FROM = {
    build.__name__: (build, shape)
    for build, shape in (
        (conformer, (1, 700, 80)),
        (whole_conformer, (1, 700, 80)),
        (speech_encoder, (1, 80, 1000)),
        (vit, (1, 3, 224, 224)),
        (decoder, (1, 64, 256)),
        (windowed, (1, 3, 112, 112)),
        (hybrid, (1, 3, 128, 128)),
    )
}
LEFT_OUT = {
    build.__name__: (build, shape)
    for build, shape in (
        (text_encoder, (1, 128, 312)),
        (rotary_decoder, (1, 128, 288)),
        (waveform_encoder, (1, 1, 32000)),
        (keyword_transformer, (1, 98, 40)),
        (set_detector, (1, 3, 160, 160)),
        (forecaster, (1, 7, 512)),
    )
}
