"""Train the network that reads the text of plots. It sees made-up text only, and no real plot.

pip install ".[train,plots]" Hershey-Fonts
python tools/train_recogniser.py src/psrvet/formats/plots/recogniser.onnx
"""

import argparse
import random
import time

import numpy as np
import torch
from lettering import page_of_lines
from torch import nn

from psrvet.formats.plots.recogniser import ALPHABET, ROWS, network_input

BATCH, PAGES_A_POOL, CHANNELS = 24, 48, 96
WEIGHT_DECAY = 0.02


def layer(inputs, outputs, kernel, stride=1, dilation=1):
    padding = (0, dilation * (kernel[1] // 2))
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class Recogniser(nn.Module):
    """Three layers find strokes and glyphs; the others look two characters to either side."""

    def __init__(self):
        super().__init__()
        self.glyphs = nn.Sequential(
            layer(1, 24, (6, 5), (2, 3)), layer(24, 32, (4, 3), (2, 1)), layer(32, CHANNELS, (4, 3))
        )
        self.context = nn.ModuleList(layer(CHANNELS, CHANNELS, (1, 3), 1, gap) for gap in (1, 2, 4))
        self.letters = nn.Conv2d(CHANNELS, len(ALPHABET), 1)

    def forward(self, lines):
        features = self.glyphs(lines)
        for block in self.context:
            features = features + block(features)
        return self.letters(features)[:, :, 0].transpose(1, 2)


def batches():
    """Lines of about one length go together, so that little is padding."""
    while True:
        pool = [line for _ in range(PAGES_A_POOL) for line in page_of_lines()]
        pool = [(text, network_input(writing)) for text, writing in pool]
        pool.sort(key=lambda line: line[1].shape[1])
        starts = range(0, len(pool), BATCH)
        for start in random.sample(starts, len(starts)):
            yield zip(*pool[start : start + BATCH], strict=True)


def loss_of(network, texts, lines):
    # Few widths, since torch prepares its convolutions anew for each.
    padded = np.zeros((len(lines), 1, ROWS, -(-lines[-1].shape[1] // 24) * 24), np.float32)
    for slot, line in zip(padded, lines, strict=True):
        slot[0, :, : line.shape[1]] = line
    odds = network(torch.from_numpy(padded)).log_softmax(2).transpose(0, 1)
    letters = torch.tensor([ALPHABET.index(letter) for letter in "".join(texts)])
    guesses, lengths = [-(-line.shape[1] // 3) for line in lines], [len(text) for text in texts]
    loss = nn.functional.ctc_loss(odds, letters, guesses, lengths, 0, "sum", zero_infinity=True)
    return loss / len(letters)


class Muon(torch.optim.Optimizer):
    """Momentum whose steps are made orthogonal (Jordan et al. 2024), for weights of any shape."""

    def __init__(self, weights, lr):
        super().__init__(weights, {"lr": lr})

    @torch.no_grad()
    def step(self):
        (group,) = self.param_groups
        for weight in group["params"]:
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            momentum.lerp_(weight.grad, 0.1)
            change = weight.grad.lerp(momentum, 0.9).flatten(1)
            change /= change.norm() + 1e-9
            for _ in range(4):
                gram = change @ change.T
                change = 3.4445 * change + (2.0315 * gram @ gram - 4.775 * gram) @ change
            weight -= group["lr"] * (change.view(weight.shape) + WEIGHT_DECAY * weight)


def train(network, steps):
    *kernels, last = (weight for weight in network.parameters() if weight.ndim == 4)
    others = [last, *(weight for weight in network.parameters() if weight.ndim == 1)]
    optimisers = Muon(kernels, 0.012), torch.optim.Adam(others, 4e-3, fused=True)
    schedules = [torch.optim.lr_scheduler.LinearLR(each, 1, 0, steps) for each in optimisers]
    losses = []
    for step, (texts, lines) in zip(range(1, steps + 1), batches(), strict=False):
        loss = loss_of(network, texts, lines)
        network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1)
        for each in (*optimisers, *schedules):
            each.step()
        losses.append(loss.item())
        if step % 250 == 0:
            print(f"{step}: loss {np.mean(losses[-250:]):.4f}, CPU {time.process_time():.0f} s")


def export(network, path):
    torch.onnx.export(
        nn.Sequential(network, nn.Softmax(2)).eval(),
        (torch.zeros(1, 1, ROWS, 96),),
        path,
        input_names=["line"],
        output_names=["odds"],
        dynamic_axes={"line": {3: "columns"}, "odds": {1: "guesses"}},
        opset_version=17,
        dynamo=False,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output")
    parser.add_argument("--steps", type=int, default=22_500)
    options = parser.parse_args()
    random.seed(0)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    network = Recogniser().to(memory_format=torch.channels_last)
    train(network, options.steps)
    export(network, options.output)


if __name__ == "__main__":
    main()
