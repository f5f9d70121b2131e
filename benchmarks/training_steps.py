"""The cost of one training step of the `paper` networks, each as a ratio to a reference timed beside it.

Run `python benchmarks/speed.py steps`. It uses one thread and counts CPU time.
"""

import copy
import statistics
import time
from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np
import torch
from timing import Ratio
from torch import nn

from driftwise.data.domains import Domains
from driftwise.data.images import Images
from driftwise.datasets import load_benchmark
from driftwise.methods import Context, make_method
from driftwise.methods.neural import NeuralMethod
from driftwise.nn.architectures import UpsampledConvTranspose
from driftwise.nn.device import seeded
from driftwise.nn.training import Training

Step = Callable[[], object]

PLAIN_BASELINES = [
    *("erm-scalar", "erm-onehot", "erm-outer", "mixup", "mmd", "coral", "mldg", "irm", "vrex"),
    *("groupdro", "rsc", "mtl", "sagnet", "sd", "protonet"),
]
# These need a gradient for each period, or extra networks.
HEAVY_BASELINES = ["andmask", "diva", "dirl"]
# The paper's 48 digits a period take half a minute a step, and the cost is in proportion to the digits.
DIGITS_A_PERIOD = 6


def measure() -> list[Ratio]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with seeded(0):
            return [lssae_on_circle(), lssae_on_digits(), *baselines()]
    finally:
        torch.set_num_threads(threads)


def lssae_on_circle() -> Ratio:
    training = prepare("lssae", load_benchmark("circle").source)
    ours, bare, ratio = compare(stepper(training), bare_products(training), rounds=40)
    return Ratio(
        "One `lssae` step on `circle`", "its bare matrix products", ratio, 1.5, milliseconds(ours, bare)
    )


def lssae_on_digits() -> Ratio:
    """Random pixels in the shape of rmnist's sources: what a step costs does not depend on them."""
    rng = np.random.default_rng(0)
    images = Images.of(rng.integers(256, size=(1000, 1, 28, 28), dtype=np.uint8))
    data = Domains.from_arrays(images, np.arange(1000) % 10, np.arange(1000) // 100)
    training = prepare("lssae", data, batch_size=DIGITS_A_PERIOD)
    plain = copy.copy(training)
    plain.net = layer_by_layer(training.net)
    plain.optimizer = torch.optim.Adam(plain.net.parameter_groups(plain.plan.lr))
    require_same_outputs(training, plain)
    slow, fast, ratio = compare(stepper(plain), stepper(training), rounds=3)
    detail = f"{milliseconds(fast, slow)}, {DIGITS_A_PERIOD} digits a period"
    return Ratio(
        "Speed-up of one `lssae` step on `rmnist`",
        "a layer-by-layer build",
        ratio,
        1.6,
        detail,
        at_least=True,
    )


def baselines() -> list[Ratio]:
    data = load_benchmark("circle").source
    data = Domains.from_arrays(data.x, data.y, np.arange(len(data)) * 30 // len(data))
    erm = stepper(prepare("erm", data))
    rows = []
    for kind, names, bound in (("plain", PLAIN_BASELINES, 2), ("heavy", HEAVY_BASELINES, 4)):
        ratios = {name: compare(stepper(prepare(name, data)), erm, rounds=9)[2] for name in names}
        slowest = sorted(ratios, key=ratios.__getitem__, reverse=True)
        detail = ", ".join(f"{name} {ratios[name]:.2f}" for name in slowest)
        what = f"One step of the slowest {kind} baseline, 30 periods"
        rows.append(Ratio(what, "an `erm` step", ratios[slowest[0]], bound, detail))
    return rows


def prepare(name: str, data: Domains, **settings: Any) -> Training:
    method = make_method(name, preset="paper", **settings)
    assert isinstance(method, NeuralMethod)
    return method.prepare(data, Context(device="cpu"))


def stepper(training: Training) -> Step:
    numbers = count()
    return lambda: training.step(next(numbers))


def bare_products(training: Training) -> Step:
    """For each weight matrix, the forward product and both backward ones, into memory that is set aside."""
    n_rows = training.plan.rows_per_step
    weights = [value.detach() for value in training.net.parameters() if value.ndim == 2]
    operands = [
        (weight, torch.randn(n_rows, weight.shape[1]), torch.randn(n_rows, len(weight))) for weight in weights
    ]
    results = [[torch.empty_like(value) for value in layer] for layer in operands]

    def step() -> None:
        for (weight, x, upstream), (weight_gradient, x_gradient, output) in zip(
            operands, results, strict=True
        ):
            torch.mm(x, weight.T, out=output)
            torch.mm(upstream, weight, out=x_gradient)
            torch.mm(upstream.T, x, out=weight_gradient)

    return step


def layer_by_layer(net: Any) -> Any:
    """A copy with tables 8 and 9 as they are printed: separate upsampling, and torch's default layout."""
    plain = copy.deepcopy(net)
    for encoder in (plain.static_encoder[0], plain.covariate_encoder):
        encoder.layers.register_forward_pre_hook(
            lambda _, x: x[0].clone(memory_format=torch.contiguous_format)
        )
    layers: list[nn.Module] = []
    for layer in plain.decoder:
        if isinstance(layer, UpsampledConvTranspose):
            layers += [nn.Upsample(scale_factor=layer.factor), layer.plain]
        elif type(layer).__module__.startswith("torch."):
            layers.append(layer)
    plain.decoder = nn.Sequential(*layers)
    return plain.to(memory_format=torch.contiguous_format)


@torch.no_grad()
def require_same_outputs(*trainings: Training) -> None:
    batch, terms = trainings[0].sampler.draw(0), []
    for training in trainings:
        net: Any = training.net
        with seeded(0):
            terms.append(net.terms(batch, alpha=0.05))
    torch.testing.assert_close(*terms, rtol=1e-3, atol=1e-4)


def compare(first: Step, second: Step, rounds: int) -> tuple[float, float, float]:
    """The median seconds of each and the median of their ratio, taking turns after a round to warm up."""
    times = [(seconds(first), seconds(second)) for _ in range(rounds + 1)][1:]
    firsts, others = zip(*times, strict=True)
    return statistics.median(firsts), statistics.median(others), statistics.median(a / b for a, b in times)


def seconds(step: Step) -> float:
    started = time.process_time()
    step()
    return time.process_time() - started


def milliseconds(ours: float, reference: float) -> str:
    return f"{1000 * ours:,.0f} ms against {1000 * reference:,.0f} ms"
