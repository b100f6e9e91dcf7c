"""Further families, which were first exported once the rules for ExecuTorch stood. No rule may be drawn from them."""

import torch
from torch import nn
from torch.nn import functional
from torch_networks import Wired, classifier, layer, residual


def side_by_side(*branches):
    return Wired(lambda x, *parts: torch.cat([part(x) for part in parts], 1), *branches)


def inception():
    def block(inputs):
        pooled = nn.Sequential(nn.MaxPool2d(3, 1, 1), layer(inputs, 8, 1))
        narrowed = (nn.Sequential(layer(inputs, 12, 1), layer(12, 16, kernel)) for kernel in (3, 5))
        return side_by_side(layer(inputs, 16, 1), *narrowed, pooled)

    return nn.Sequential(layer(3, 32, 3, 2), block(32), nn.MaxPool2d(2), block(56), classifier(56))


def squeezenet():
    def fire(inputs, narrow, wide):
        return nn.Sequential(layer(inputs, narrow, 1), side_by_side(layer(narrow, wide, 1), layer(narrow, wide)))

    stem = nn.Conv2d(3, 32, 3, 2), nn.ReLU(), nn.MaxPool2d(3, 2)
    return nn.Sequential(*stem, fire(32, 16, 32), fire(64, 16, 64), layer(128, 10, 1), nn.AdaptiveAvgPool2d(1))


def vgg():
    stages = [nn.Sequential(layer(ins, outs), layer(outs, outs), nn.MaxPool2d(2)) for ins, outs in ((3, 16), (16, 32))]
    return nn.Sequential(*stages, nn.Flatten(), nn.Linear(32 * 8 * 8, 64), nn.ReLU(), nn.Linear(64, 10))


def efficientnet():
    def reduction(inputs, wide, outputs):
        # Padded as a model that was ported from TensorFlow is.
        strided = nn.ZeroPad2d((0, 1, 0, 1)), nn.Conv2d(wide, wide, 3, 2, groups=wide), nn.SiLU()
        return nn.Sequential(layer(inputs, wide, 1, activation=nn.SiLU), *strided, nn.Conv2d(wide, outputs, 1))

    fused = residual(layer(16, 48, activation=nn.SiLU), nn.Conv2d(48, 16, 1))
    return nn.Sequential(layer(3, 16, 3, 2), fused, reduction(16, 64, 24), reduction(24, 96, 40), classifier(40))


def ghostnet():
    def ghost(inputs, outputs):
        cheap = Wired(
            lambda x, more: torch.cat([x, more(x)], 1), layer(outputs // 2, outputs // 2, groups=outputs // 2)
        )
        return nn.Sequential(layer(inputs, outputs // 2, 1), cheap)

    return nn.Sequential(layer(3, 32, 3, 2), residual(ghost(32, 96), ghost(96, 32)), ghost(32, 64), classifier(64))


def pyramid():
    def heads(x, fine, coarse, lateral, up, *predictors):
        deep = coarse(shallow := fine(x))
        levels = lateral(shallow) + up(deep), deep
        boxes = (
            head(level).permute(0, 2, 3, 1).reshape(1, -1, 6) for head, level in zip(predictors, levels, strict=True)
        )
        return torch.cat(list(boxes), 1)

    parts = layer(16, 24, 3, 2), layer(24, 32, 3, 2), nn.Conv2d(24, 32, 1), nn.ConvTranspose2d(32, 32, 2, 2)
    return nn.Sequential(layer(3, 16, 3, 2), Wired(heads, *parts, *(nn.Conv2d(32, 18, 3, padding=1) for _ in range(2))))


def matchbox():
    def separable(inputs, outputs, kernel):
        along = nn.Conv1d(inputs, inputs, kernel, padding=kernel // 2, groups=inputs)
        return nn.Sequential(along, nn.Conv1d(inputs, outputs, 1), nn.BatchNorm1d(outputs), nn.ReLU())

    blocks = (residual(separable(64, 64, kernel), separable(64, 64, kernel)) for kernel in (7, 13))
    return nn.Sequential(separable(40, 64, 11), *blocks, Wired(lambda x, head: head(x.mean(2)), nn.Linear(64, 12)))


def stylizer():
    def mirrored(inputs, outputs, stride=1):
        return nn.Sequential(nn.ReflectionPad2d(1), nn.Conv2d(inputs, outputs, 3, stride), nn.ReLU())

    body = residual(mirrored(24, 24), nn.GroupNorm(4, 24))
    return nn.Sequential(mirrored(3, 24, 2), body, nn.Upsample(scale_factor=2), mirrored(24, 3))


def gated():
    def unit(x, together, gate):
        return x + together(x) * functional.sigmoid(gate(x))

    units = (Wired(unit, nn.Linear(96, 96), nn.Linear(96, 96)) for _ in range(3))
    return nn.Sequential(nn.Linear(257, 96), nn.Tanh(), *units, nn.Linear(96, 257), nn.Sigmoid())


NETWORKS = {
    build.__name__: (build, shape)
    for build, shape in (
        (inception, (1, 3, 64, 64)),
        (squeezenet, (1, 3, 96, 96)),
        (vgg, (1, 3, 32, 32)),
        (efficientnet, (1, 3, 64, 64)),
        (ghostnet, (1, 3, 48, 48)),
        (pyramid, (1, 3, 96, 96)),
        (matchbox, (1, 40, 64)),
        (stylizer, (1, 3, 48, 48)),
        (gated, (1, 16, 257)),
    )
}
