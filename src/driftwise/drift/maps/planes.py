"""Finds the planes in which the data turns, and the rates, however wide the table."""

from dataclasses import replace
from itertools import combinations

import numpy as np
from sklearn.utils.extmath import randomized_svd

from driftwise.drift.maps import Flow, Turn
from driftwise.drift.maps.descent import SigmaPoints
from driftwise.drift.moments import Moments, group_means

_WIDEST_COVARIANCE = 48
_WIDEST_FLOW = 10
_MOST_PLANES = 3
_COST_OF_A_PARAMETER = 4.0
# A further plane must explain this share of what the planes before it did.
_WORTHWHILE_SHARE = 0.03


def restless_subspace(moments: Moments) -> np.ndarray:
    """Orthonormal columns that span where the classes lie and where anything changes."""
    basis = np.eye(moments.mean.shape[1])
    if len(basis) > _WIDEST_COVARIANCE:
        spread = moments.residuals[:: 1 + len(moments.residuals) // 3000]
        centred = (moments.mean - moments.mean.mean(axis=0)) * np.sqrt(moments.count)[:, None]
        basis = _orthonormal(_main_axes(centred, 16), _main_axes(spread, _WIDEST_COVARIANCE - 16))
    if basis.shape[1] <= _WIDEST_FLOW:
        return basis
    return basis @ _informative_directions(moments.projected(basis), _WIDEST_FLOW - 3, 3)


def fit_turn(moments: Moments, points: SigmaPoints, span: float) -> Turn:
    """Add planes, each found in what the earlier ones leave unexplained, while they pay their way."""
    width, rows = moments.mean.shape[1], moments.count.sum()
    turn, explained = no_turn(width, span), 0.0
    for planes in range(min(_MOST_PLANES, width // 2)):
        wider = points.aligned(with_another_plane(turn, moments))
        gain = points.gain(wider) - explained
        if planes and gain < max(_COST_OF_A_PARAMETER * 2 * width / rows, _WORTHWHILE_SHARE * explained):
            break
        turn, explained = wider, explained + gain
    return turn


def no_turn(width: int, span: float) -> Turn:
    none, zero = np.zeros((width, 0)), np.zeros(width)
    return Turn(span=span, p=none, q=none, push=zero, glide=zero, glides=False)


def with_another_plane(turn: Turn, moments: Moments) -> Turn:
    """A first guess, in closed form, among the directions that do not turn yet."""
    free = np.linalg.svd(np.hstack([turn.p, turn.q, np.zeros((len(turn.p), 1))]))[0][:, 2 * turn.p.shape[1] :]
    plane, rate, centre = _search(moments.projected(free))
    plane, reach = free @ plane, np.sqrt(abs(rate) * turn.span)
    pushed = plane @ [centre.imag, -centre.real] * rate * turn.span
    p = np.column_stack([turn.p, reach * plane[:, 0]])
    q = np.column_stack([turn.q, reach * plane[:, 1] * np.sign(rate)])
    return replace(turn, p=p, q=q, push=turn.push - plane @ (plane.T @ turn.push) + pushed)


def with_glide(turn: Turn, points: SigmaPoints) -> Turn:
    """The turn, refitted with a centre that travels."""
    return points.aligned(replace(turn, glides=True))


def loosened(turn: Turn, points: SigmaPoints) -> Flow:
    """The turn, refitted so that it may also stretch and shear."""
    p, q = np.hstack([turn.q, -turn.p]), np.hstack([turn.p, turn.q])
    return points.aligned(replace(Flow(**vars(turn)), p=p, q=q))


def _main_axes(points: np.ndarray, count: int) -> np.ndarray:
    return randomized_svd(points, min(count, *points.shape), n_iter=3, random_state=0)[2].T


def _orthonormal(*directions: np.ndarray) -> np.ndarray:
    return np.linalg.qr(np.hstack(directions))[0]


def _informative_directions(moments: Moments, changing: int, fixed: int) -> np.ndarray:
    """The directions in which means and covariances change most, then those in which classes differ.

    A slow turn shows only its direction of travel; the other side of its plane is where the classes lie.
    """
    covariances = moments.covariances()
    flat = covariances.reshape(len(covariances), -1)
    swings = (flat - group_means(flat, moments.label, moments.count)[moments.label]).reshape(
        covariances.shape
    )
    swings, moves = swings / np.sqrt(2 * moments.variance), moments.moves()
    change = (moves.T * moments.count) @ moves
    # Products of a class's neighbouring periods have no bias from noise, which grows with the width.
    order = np.lexsort((moments.block, moments.label))
    earlier, later = order[:-1], order[1:]
    weight = np.minimum(moments.count[earlier], moments.count[later]) * (
        moments.label[earlier] == moments.label[later]
    )
    lagged = np.tensordot(swings[earlier] * weight[:, None, None], swings[later], ([0, 2], [0, 2]))
    axes = np.linalg.eigh(change + (lagged + lagged.T) / 2)[1][:, ::-1]
    return _orthonormal(
        axes[:, :changing], _main_axes(moments.contrasts() * np.sqrt(moments.count)[:, None], fixed)
    )


def _search(moments: Moments) -> tuple[np.ndarray, float, complex]:
    """The plane, rate and centre that best explain how the means circle and the covariances spin."""
    times = np.unique(moments.time)
    fastest = np.pi / np.median(np.diff(times))
    count = min(int(2.5 * fastest * np.ptp(times)) + 1, 500)
    speeds = (np.arange(count) + 0.5) * fastest / count
    rates = np.column_stack([speeds, -speeds]).ravel()
    undo = np.exp(-1j * rates[:, None] * moments.time)
    members = ((moments.label == np.unique(moments.label)[:, None]) * moments.count).T
    sizes, turning = members.sum(axis=0), undo @ members
    covariances = moments.covariances()

    found = []
    for pair in combinations(_informative_directions(moments, 3, 2).T, 2):
        axis = pair[0] + 1j * pair[1]
        variance = np.average((covariances @ axis @ axis.conj()).real, weights=moments.count) / 2 + 1e-9
        place, stretch = moments.mean @ axis, covariances @ axis @ axis
        sums = (undo * place) @ members
        centre = (moments.count @ place - (turning.conj() * sums / sizes).sum(1)) / (
            sizes.sum() * (1 + 1e-9) - (abs(turning) ** 2 / sizes).sum(1)
        )
        left = abs(place - centre[:, None]) ** 2 @ moments.count - (
            abs(sums - centre[:, None] * turning) ** 2 / sizes
        ).sum(1)
        before = abs(moments.moves() @ axis) ** 2 @ moments.count
        spun = ((abs((undo**2 * stretch) @ members) ** 2 - abs(stretch @ members) ** 2) / sizes).sum(1)
        # Covariances alone cannot tell a rate from one half a turn faster, so the slower gets the edge.
        gain = (before - left) / variance + spun / (4 * variance**2) - 10 * abs(rates) / fastest
        best = int(gain.argmax())
        found.append((gain[best], np.column_stack(pair), float(rates[best]), complex(centre[best])))
    return max(found, key=lambda entry: entry[0])[1:]
