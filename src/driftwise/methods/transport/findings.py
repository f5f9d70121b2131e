"""What `transport` found, in the user's own column names and units."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import orth

from driftwise.data.domains import Domains
from driftwise.drift.maps import Ageing, Alignment, Flow, Shift, Turn, Wander
from driftwise.drift.maps.concept import LabelShift
from driftwise.drift.maps.mixture import ClassDensities
from driftwise.drift.maps.pipeline import DriftPipeline
from driftwise.drift.series import Curve
from driftwise.methods.ensemble import Ensemble
from driftwise.methods.transport.learners import Mixture
from driftwise.wording import counted, listed

if TYPE_CHECKING:
    from driftwise.drift.maps.warps import Warp

_MOST_NAMED = 4
_listed = partial(listed, at_most=_MOST_NAMED)
NO_DRIFT = "Found no drift that it could forecast."


def describe_table(drift: DriftPipeline, learners: Ensemble, data: Domains, since: int) -> list[str]:
    names = np.array([column.name for column in data.columns], object)
    found = _describe_map(drift.alignment, names[drift.alignment.columns])
    if drift.terms is not None:
        how = f"repeats {_every(drift.terms.rates)}" if len(drift.terms.rates) else "changes at a steady pace"
        found.append(f"The rule that links the columns to the label {how}.")
    first = learners.members[0]
    for densities in [first.learner.densities_] if isinstance(first.learner, Mixture) else first.transforms:
        if isinstance(densities, ClassDensities) and densities.moving:
            found += _describe_classes(densities, data)
    if drift.label_shift is not None:
        found.append(_describe_shares(drift.label_shift, data))
    if since:
        age = counted(int(data.period.max()) - since + 1, "period")
        found.append(f"A new regime holds in the last {age}; older rows do not teach the rule.")
    return found or [NO_DRIFT]


def describe_warp(warp: "Warp", shape: tuple[int, int, int]) -> list[str]:
    (xx, xy, right), (yx, yy, down) = warp.generator
    turn = np.sign(yx) * min(abs(yx), abs(xy)) * (yx * xy < 0)
    pixels = max(shape[1:]) / 2
    parts = [
        (turn, f"turn {np.degrees(abs(turn)):.1f}° a period {'clockwise' if turn > 0 else 'anticlockwise'}"),
        ((xx + yy) / 2, f"{'grow' if xx + yy > 0 else 'shrink'} {abs(np.expm1((xx + yy) / 2)):.1%} a period"),
        ((xx - yy) / 2, f"stretch {'sideways' if xx > yy else 'upright'} by {abs(xx - yy):.1%} a period"),
        (xy + yx, f"shear by {np.degrees(abs(xy + yx)):.1f}° a period"),
        (right, f"slide {abs(right) * pixels:.2g} pixels a period {'right' if right > 0 else 'left'}"),
        (down, f"slide {abs(down) * pixels:.2g} pixels a period {'down' if down > 0 else 'up'}"),
    ]
    largest = max(abs(size) for size, _ in parts)
    found = [f"The images {phrase}." for size, phrase in parts if abs(size) > 0.25 * largest]
    if warp.tones is not None:
        dark, light, darkening, lightening, _ = warp.tones
        change = (lightening - darkening) / (light - dark)
        found.append(
            f"The images {'fade' if change < 0 else 'change tone'}: contrast {change:+.1%} a period, "
            f"brightness {(lightening + darkening) / 2:+.1%} of the full range."
        )
    return found or [NO_DRIFT]


def _describe_map(alignment: Alignment, names: np.ndarray) -> list[str]:
    moving = alignment.map
    if moving is None:
        return []
    if isinstance(moving, Wander):
        return ["The columns' centre wanders; the future's is forecast from the latest periods."]
    assert isinstance(moving, Shift | Ageing | Flow)
    span = moving.span
    if isinstance(moving, Shift):
        coefficients = moving.coefficients * moving.used
        found = _slides("The data", coefficients[0] / span, alignment.scale, names)
        for rate, waves in zip(moving.rates, coefficients[1:].reshape(-1, 2, len(names)), strict=True):
            swing = np.hypot(*waves)
            amounts = _listed(
                [f"{names[at]} by ±{swing[at] * alignment.scale[at]:.3g}" for at in _leading(swing)]
            )
            found += [f"The data cycles {_every([rate / span])}: {amounts}."] * bool(swing.any())
        return found
    if isinstance(moving, Ageing):
        gains = _listed([f"{names[at]} {moving.growth[at] / span:+.1%}" for at in _leading(moving.growth)])
        return [
            f"Gains change each period: {gains}.",
            *_slides("The data", moving.velocity / span, alignment.scale, names),
        ]
    assert alignment.basis is not None
    generator = moving.generator() / span
    rates, vectors = np.linalg.eig(generator)
    found = [
        f"The data turns {np.degrees(rate.imag):.1f}° a period in {_plane(alignment.basis @ vector, names)}."
        for rate, vector in zip(rates, vectors.T, strict=True)
        if rate.imag > 1e-6
    ]
    if not isinstance(moving, Turn):
        low, high = np.linalg.eigvalsh((generator + generator.T) / 2)[[0, -1]]
        found.append(f"It stretches by {low:+.1%} to {high:+.1%} a period, depending on the direction.")
    if moving.glides:
        found += _slides(
            "The centre of the turn", alignment.basis @ moving.glide / span, alignment.scale, names
        )
    return found


def _plane(vector: np.ndarray, names: np.ndarray) -> str:
    shares = (orth(np.column_stack([vector.real, vector.imag])) ** 2).sum(axis=1)
    first, second = np.sort(np.argsort(-shares)[:2])
    if shares[first] + shares[second] > 1.8:
        return f"the plane of {names[first]} and {names[second]}"
    return f"a plane made mostly of {_listed(list(names[_leading(shares)]))}"


def _describe_classes(densities: ClassDensities, data: Domains) -> list[str]:
    moves = []
    for own in densities.classes:
        path, label = own.path, data.classes[own.label]
        speed = np.linalg.norm(path.coefficients[1])
        how = [f"travels {speed:.2g} standard deviations a period"] * bool(speed)
        how += [f"cycles {_every(path.rates)}"] * bool(len(path.rates))
        moves.append((speed, f"Class {label!r} {' and '.join(how) or 'stands still'}."))
    fastest = sorted(moves, key=lambda move: -move[0])[:_MOST_NAMED]
    return ["The classes move separately.", *(sentence for _, sentence in fastest)]


def _describe_shares(shares: LabelShift, data: Domains) -> str:
    overall, ahead = np.exp(shares.learned), shares.at(np.array([data.time.max() + 1]))[0]
    label = int((ahead - overall).argmax())
    path = shares.path
    how = f"cycle {_every(path.rates)}" if isinstance(path, Curve) and len(path.rates) else "change"
    return (
        f"Class shares {how}: {data.classes[label]!r} was {overall[label]:.0%} of the past, "
        f"and is forecast at {ahead[label]:.0%} next period."
    )


def _slides(subject: str, velocity: np.ndarray, scale: np.ndarray, names: np.ndarray) -> list[str]:
    amounts = [f"{names[at]} by {velocity[at] * scale[at]:+.3g}" for at in _leading(velocity)]
    return [f"{subject} shifts each period: {_listed(amounts)}."] if amounts else []


def _leading(sizes: np.ndarray) -> np.ndarray:
    order = np.argsort(-abs(sizes))[:_MOST_NAMED]
    return order[abs(sizes[order]) > 0.15 * abs(sizes).max()]


def _every(rates: Iterable[float]) -> str:
    return f"every {_listed([f'{2 * np.pi / abs(rate):.3g}' for rate in rates])} periods"
