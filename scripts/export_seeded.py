"""Usage: export_seeded.py NAME FILE

Writes a network as ONNX with seeded weights, which cost an engine as much time as trained ones do.
It runs in the environment that make-exporter makes.
"""

import sys
from itertools import pairwise

import torch
from torch import nn
from torchvision.models.video import r3d_18


class Crnn(nn.Module):  # type: ignore[misc]
    """Reads a line of text 32 pixels high: separable convolutions, two two-way LSTMs, and scores for each column."""

    def __init__(self, cells: int = 256, characters: int = 97) -> None:
        super().__init__()
        layers = [nn.Conv2d(3, 16, 3, 2, 1), nn.ReLU()]
        strides = (2, 2), (2, 1), (2, 1), (2, 1)
        for (before, after), stride in zip(pairwise((16, 32, 64, 128, 256)), strides, strict=True):
            layers += [nn.Conv2d(before, before, 3, stride, 1, groups=before), nn.ReLU()]
            layers += [nn.Conv2d(before, after, 1), nn.ReLU()]
        self.features = nn.Sequential(*layers)
        self.context = nn.LSTM(256, cells, num_layers=2, bidirectional=True)
        self.head = nn.Linear(2 * cells, characters)

    def forward(self, line: torch.Tensor) -> torch.Tensor:
        columns = self.features(line)[:, :, 0].permute(2, 0, 1)
        return self.head(self.context(columns)[0]).softmax(-1)


# How each is made, the shape of an input, and the axis whose length is open.
NETWORKS = {"crnn": (Crnn, (1, 3, 32, 320), 3), "r3d-18": (r3d_18, (1, 3, 4, 112, 112), 2)}


def main(name: str, file: str) -> None:
    torch.manual_seed(0)
    make, shape, open_axis = NETWORKS[name]
    network = make().eval()
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):  # With PyTorch's default, the input would fade from layer to layer.
            nn.init.kaiming_normal_(layer.weight)
    names = {"input_names": ["pixel_values"], "dynamic_axes": {"pixel_values": {open_axis: "length"}}}
    torch.onnx.export(network, torch.zeros(shape), file, opset_version=17, dynamo=False, **names)


if __name__ == "__main__":
    main(*sys.argv[1:])
