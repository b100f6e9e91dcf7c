"""Small PyTorch networks of different families, with random weights. `NETWORKS` gives each with its input's shape."""

import torch
from torch import nn
from torch.nn import functional


def layer(inputs, outputs, kernel=3, stride=1, groups=1, activation=nn.ReLU):
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), activation())


def classifier(channels):
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 10))


class Wired(nn.Module):
    """Modules that are joined by a function of them and the input."""

    def __init__(self, wiring, *parts):
        super().__init__()
        self.wiring, self.parts = wiring, nn.ModuleList(parts)

    def forward(self, x):
        return self.wiring(x, *self.parts)


def residual(*parts):
    return Wired(lambda x, body: x + body(x), nn.Sequential(*parts))


def resnet():
    def block(inputs, outputs, stride):
        body = nn.Sequential(layer(inputs, outputs, 3, stride), layer(outputs, outputs, activation=nn.Identity))
        shortcut = layer(inputs, outputs, 1, stride, activation=nn.Identity) if stride > 1 else nn.Identity()
        return Wired(lambda x, body, shortcut: functional.relu(body(x) + shortcut(x)), body, shortcut)

    stem = layer(3, 16, 7, 2), nn.MaxPool2d(3, 2, 1)
    return nn.Sequential(*stem, block(16, 16, 1), block(16, 32, 2), block(32, 64, 2), classifier(64))


def keyword_spotter():
    separable = [part for _ in range(3) for part in (layer(64, 64, groups=64), layer(64, 64, 1))]
    return nn.Sequential(nn.Conv2d(1, 64, (10, 4), 2, (5, 1)), nn.ReLU(), *separable, classifier(64), nn.Softmax(1))


def temporal():
    def block(dilation):
        causal = nn.ConstantPad1d((2 * dilation, 0), 0.0), nn.Conv1d(32, 32, 3, dilation=dilation)
        return residual(*causal, nn.BatchNorm1d(32), nn.ReLU())

    pooled = Wired(lambda x, head: head(x.mean(-1)), nn.Linear(32, 6))
    return nn.Sequential(nn.Conv1d(6, 32, 5, padding=2), nn.ReLU(), *map(block, (1, 2, 4)), pooled)


def autoencoder():
    widths = (640, 128, 128, 8, 128, 128)
    hidden = [part for at in range(5) for part in (nn.Linear(*widths[at : at + 2]), nn.ReLU())]
    return nn.Sequential(*hidden, nn.Linear(128, 640))


def squeeze_excite(activation=nn.Hardswish, gate=nn.Hardsigmoid):
    def block(inputs, wide, outputs, kernel, stride):
        squeeze = nn.AdaptiveAvgPool2d(1), nn.Conv2d(wide, wide // 4, 1), nn.ReLU(), nn.Conv2d(wide // 4, wide, 1)
        return (residual if inputs == outputs else nn.Sequential)(
            layer(inputs, wide, 1, activation=activation),
            layer(wide, wide, kernel, stride, wide, activation),
            Wired(lambda x, weigh: x * weigh(x), nn.Sequential(*squeeze, gate())),
            layer(wide, outputs, 1, activation=nn.Identity),
        )

    blocks = block(16, 64, 24, 3, 2), block(24, 96, 24, 5, 1), block(24, 96, 40, 5, 2)
    return nn.Sequential(layer(3, 16, 3, 2, activation=activation), *blocks, classifier(40))


def detector():
    def unit(inputs, outputs, kernel=1, stride=1):
        return layer(inputs, outputs, kernel, stride, activation=nn.SiLU)

    def cross_stage(x, first, inner, last):
        kept, worked = first(x).chunk(2, 1)
        return last(torch.cat([kept, worked, inner(worked)], 1))

    def pyramid(x, pool, last):
        return last(torch.cat([x, once := pool(x), pool(once)], 1))

    return nn.Sequential(
        unit(3, 16, 3, 2),
        unit(16, 32, 3, 2),
        Wired(cross_stage, unit(32, 32), residual(unit(16, 16, 3)), unit(48, 32)),
        unit(32, 48, 3, 2),
        Wired(pyramid, nn.MaxPool2d(5, 1, 2), unit(144, 48)),
        Wired(lambda x, head: head(x).flatten(2).transpose(1, 2).sigmoid(), nn.Conv2d(48, 18, 1)),
    )


def shufflenet():
    def shuffled(x, branch):
        kept, worked = x.chunk(2, 1)
        joined = torch.cat([kept, branch(worked)], 1)
        batch, channels, *plane = joined.shape
        return joined.view(batch, 2, channels // 2, *plane).transpose(1, 2).reshape(joined.shape)

    def unit():
        return Wired(shuffled, nn.Sequential(layer(24, 24, 1), layer(24, 24, 3, 1, 24, nn.Identity), layer(24, 24, 1)))

    return nn.Sequential(layer(3, 24, 3, 2), layer(24, 48, 3, 2, groups=2), unit(), unit(), classifier(48))


def densenet():
    def grown(inputs):
        body = nn.Sequential(nn.BatchNorm2d(inputs), nn.ReLU(), nn.Conv2d(inputs, 12, 3, padding=1))
        return Wired(lambda x, body: torch.cat([x, body(x)], 1), body)

    transition = layer(48, 24, 1), nn.AvgPool2d(2)
    return nn.Sequential(nn.Conv2d(3, 24, 3, padding=1), grown(24), grown(36), *transition, grown(24), classifier(36))


def generator():
    down = nn.Conv2d(3, 16, 4, 2, 1), nn.LeakyReLU(0.2), nn.Conv2d(16, 32, 4, 2, 1), nn.LeakyReLU(0.2)
    return nn.Sequential(
        *down, nn.ConvTranspose2d(32, 16, 4, 2, 1), nn.ReLU(), nn.ConvTranspose2d(16, 3, 2, 2), nn.Tanh()
    )


def super_resolution():
    body = residual(nn.Conv2d(32, 32, 3, padding=1), nn.PReLU(32), nn.Conv2d(32, 32, 3, padding=1))
    return nn.Sequential(
        nn.Conv2d(3, 32, 5, padding=2), nn.ReLU(), body, nn.Conv2d(32, 12, 3, padding=1), nn.PixelShuffle(2)
    )


def segmenter():
    def head(x, near, far, last):
        scores = last(torch.cat([near(x), far(x)], 1))
        return functional.interpolate(scores, scale_factor=4, mode="bilinear")

    dilated = [nn.Conv2d(32, 16, 3, padding=gap, dilation=gap) for gap in (1, 2)]
    return nn.Sequential(layer(3, 16, 3, 2), layer(16, 32, 3, 2), Wired(head, *dilated, nn.Conv2d(32, 8, 1)))


def convnext():
    def block():
        mixing = nn.Sequential(nn.LayerNorm(32), nn.Linear(32, 128), nn.GELU(), nn.Linear(128, 32))
        channels_last = Wired(lambda x, body: body(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2), mixing)
        return residual(nn.Conv2d(32, 32, 7, padding=3, groups=32), channels_last)

    return nn.Sequential(nn.Conv2d(3, 32, 2, 2), block(), block(), classifier(32))


def mixer():
    def perceptron(width):
        return nn.Sequential(nn.Linear(width, 96), nn.GELU(), nn.Linear(96, width))

    across_tokens = Wired(lambda x, body: body(x.transpose(1, 2)).transpose(1, 2), perceptron(36))
    blocks = residual(nn.LayerNorm(48), across_tokens), residual(nn.LayerNorm(48), perceptron(48))
    return nn.Sequential(nn.Linear(64, 48), *blocks, Wired(lambda x, head: head(x.mean(1)), nn.Linear(48, 10)))


def encoder():
    return nn.Sequential(nn.Linear(40, 64), nn.TransformerEncoderLayer(64, 4, 128, 0.0, batch_first=True))


def mobilevit():
    def attend(x, norm, together, output):
        tokens = x.flatten(2).transpose(1, 2)
        query, key, value = together(norm(tokens)).view(1, -1, 3, 2, 16).permute(2, 0, 3, 1, 4)
        mixed = ((query @ key.transpose(2, 3)) * 0.25).softmax(-1) @ value
        return (tokens + output(mixed.transpose(1, 2).flatten(2))).transpose(1, 2).reshape(x.shape)

    stem = nn.Conv2d(3, 24, 4, 4), nn.GELU(), layer(24, 32, 3, 2, activation=nn.SiLU)
    attention = Wired(attend, nn.LayerNorm(32), nn.Linear(32, 96), nn.Linear(32, 32))
    return nn.Sequential(*stem, attention, layer(32, 64, 1), classifier(64))


class Rotary(nn.Module):
    def __init__(self, positions, width):
        super().__init__()
        angles = torch.outer(torch.arange(positions), 1e4 ** -torch.linspace(0, 1, width // 2)).repeat(1, 2)
        self.register_buffer("cos", angles.cos())
        self.register_buffer("sin", angles.sin())

    def forward(self, x):
        first, second = x.chunk(2, -1)
        return x * self.cos + torch.cat([-second, first], -1) * self.sin


def llama():
    def attend(x, query, key, value, rotate, output):
        query, key, value = (part(x).view(1, 32, -1, 16).transpose(1, 2) for part in (query, key, value))
        key, value = (part.repeat_interleave(2, 1) for part in (rotate(key), value))
        mixed = functional.scaled_dot_product_attention(rotate(query), key, value)
        return output(mixed.transpose(1, 2).flatten(2))

    def dense(inputs, outputs):
        return nn.Linear(inputs, outputs, bias=False)

    attention = Wired(attend, dense(64, 64), dense(64, 32), dense(64, 32), Rotary(32, 16), dense(64, 64))
    gated = Wired(
        lambda x, gate, up, down: down(functional.silu(gate(x)) * up(x)), dense(64, 160), dense(64, 160), dense(160, 64)
    )
    return nn.Sequential(residual(nn.RMSNorm(64, 1e-5), attention), residual(nn.RMSNorm(64, 1e-5), gated))


def recurrent():
    return Wired(lambda x, cell, head: head(cell(x)[0][:, -1]), nn.GRU(40, 64, batch_first=True), nn.Linear(64, 8))


NETWORKS = {
    build.__name__: (build, shape)
    for build, shape in (
        (resnet, (1, 3, 96, 96)),
        (keyword_spotter, (1, 1, 49, 10)),
        (temporal, (1, 6, 128)),
        (autoencoder, (1, 640)),
        (squeeze_excite, (1, 3, 64, 64)),
        (detector, (1, 3, 96, 96)),
        (shufflenet, (1, 3, 64, 64)),
        (densenet, (1, 3, 32, 32)),
        (generator, (1, 3, 64, 64)),
        (super_resolution, (1, 3, 32, 32)),
        (segmenter, (1, 3, 64, 64)),
        (convnext, (1, 3, 32, 32)),
        (mixer, (1, 36, 64)),
        (encoder, (1, 32, 40)),
        (mobilevit, (1, 3, 64, 64)),
        (llama, (1, 32, 64)),
        (recurrent, (1, 4, 40)),
    )
}
