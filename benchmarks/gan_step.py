"""Time a DCGAN training step beside plain eager PyTorch on the same nets, in one run.

python benchmarks/gan_step.py [--widths 8 64] [--device auto] [--repeats 5]
"""

import argparse
import time
from collections.abc import Callable
from contextlib import nullcontext

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from psrvet.training.checkpoint import choose_device
from psrvet.training.images.data import Dataset
from psrvet.training.images.gan import PAPER_BATCH, Gan
from psrvet.training.images.nets import LATENT_SIZE, Discriminator, Generator
from psrvet.training.images.runtime import LEARNING_RATE, Run

SIZE, BATCH = 64, PAPER_BATCH


class SinglePrecision(Run):
    def mixed_precision(self):
        return nullcontext()


def plain_step(width: int, device: torch.device) -> Callable:
    """The textbook loop: default memory layout and optimiser, in single precision."""
    generator, discriminator = Generator(SIZE, width), Discriminator(SIZE, width)
    generator_adam, discriminator_adam = (
        torch.optim.Adam(net.to(device).parameters(), LEARNING_RATE, (0.5, 0.999))
        for net in (generator, discriminator)
    )
    # Our nets hand over channels-last views, which would choose that layout for every layer.
    generator.layers.register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous())
    ones = torch.ones(BATCH, device=device)

    def step(real, condition, noise):
        fake = generator(noise, condition)
        discriminator_adam.zero_grad()
        cross_entropy(discriminator(real, condition), ones).backward()
        cross_entropy(discriminator(fake.detach(), condition), 1 - ones).backward()
        discriminator_adam.step()
        generator_adam.zero_grad()
        cross_entropy(discriminator(fake, condition), ones).backward()
        generator_adam.step()

    return step


def seconds(step: Callable, inputs: tuple, device: torch.device) -> float:
    """CPU time on a CPU, so that other work on the machine counts for less."""
    clock = time.process_time if device.type == "cpu" else time.perf_counter
    started = clock()
    step(*inputs)
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return clock() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--widths", type=int, nargs="+", default=[8, 64])
    parser.add_argument("--device", default="auto")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    device = choose_device(arguments.device)
    real = (2 * torch.rand(BATCH, SIZE, SIZE) - 1).numpy()
    condition, noise = torch.zeros(BATCH).to(device), torch.rand(BATCH, LATENT_SIZE).to(device)
    datasets = [Dataset(real, np.arange(BATCH))]
    plain = (torch.from_numpy(real[:, None]).to(device), condition, noise)
    for width in arguments.widths:
        options = {"width": width, "device": arguments.device, "as_published": True}
        cases = {
            "plain": (plain_step(width, device), plain),
            "tuned, single precision": (Gan(datasets, SinglePrecision(**options)).step, ()),
            "tuned": (Gan(datasets, Run(**options)).step, ()),
        }
        rounds = [
            [seconds(*case, device) for case in cases.values()]
            for _ in range(1 + arguments.repeats)
        ]
        times = torch.tensor(rounds[1:]).median(dim=0).values.tolist()
        for name, taken in zip(cases, times, strict=True):
            print(f"width {width}, {name}: {taken:.3f} s, {times[0] / taken:.2f} times as fast")


if __name__ == "__main__":
    main()
