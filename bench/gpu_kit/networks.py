"""The benchmark's networks in PyTorch, layer for layer as in their ONNX files, with weights of their own."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from lstm_model import FEATURES, UNITS


class HandWrittenLstm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.from_input = nn.Linear(FEATURES, 4 * UNITS)
        self.from_state = nn.Linear(UNITS, 4 * UNITS, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        h = c = x.new_zeros(x.shape[0], UNITS)
        for frame in x.unbind(1):
            i, f, g, o = (self.from_input(frame) + self.from_state(h)).chunk(4, 1)
            c = f.sigmoid() * c + i.sigmoid() * g.tanh()
            h = o.sigmoid() * c.tanh()
        return h


class CudnnLstm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(FEATURES, UNITS, batch_first=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.lstm(x)[1][0][0]


class Bottleneck(nn.Module):
    """Batch normalisation is folded into the convolutions, as the exporter has done."""

    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.path = nn.Sequential(
            nn.Conv2d(inputs, width, 1),
            nn.ReLU(inplace=True),
            nn.Conv2d(width, width, 3, stride, 1),
            nn.ReLU(inplace=True),
            nn.Conv2d(width, 4 * width, 1),
        )
        self.shortcut = nn.Identity() if inputs == 4 * width else nn.Conv2d(inputs, 4 * width, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu_(self.path(x) + self.shortcut(x))


class ResNet50(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers = [nn.Conv2d(3, 64, 7, 2, 3), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
        inputs = 64
        for width, blocks, stride in (64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2):
            for block in range(blocks):
                layers.append(Bottleneck(inputs, width, stride if block == 0 else 1))
                inputs = 4 * width
        self.layers = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, 1000))
        self.layers.to(memory_format=torch.channels_last)

    def forward(self, image: Tensor) -> Tensor:
        return self.layers(image.contiguous(memory_format=torch.channels_last))


class BertLayer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.projections, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.feed_forward = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
        self.first_norm, self.second_norm = nn.LayerNorm(width, 1e-12), nn.LayerNorm(width, 1e-12)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        q, k, v = self.projections(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2)
        x = self.first_norm(x + self.merge(attended))
        return self.second_norm(x + self.feed_forward(x))


class BertBase(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words, self.positions, self.segments = (nn.Embedding(count, 768) for count in (30522, 512, 2))
        self.norm = nn.LayerNorm(768, 1e-12)
        self.layers = nn.ModuleList(BertLayer(768, 12) for _ in range(12))

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        x = self.norm(self.words(input_ids) + self.positions.weight[: input_ids.shape[1]] + self.segments.weight[0])
        mask = attention_mask[:, None, None, :] != 0
        for layer in self.layers:
            x = layer(x, mask)
        return x
