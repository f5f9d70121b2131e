from dataclasses import replace

import numpy as np
import pytest

from driftwise import DriftwiseError
from driftwise.data.domains import Domains
from driftwise.drift.series.cycles import find_cycles
from driftwise.methods import Context, Seasonal, Trees


def swinging(time, length, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(len(time), 3))
    swing = 2 * np.sin(2 * np.pi * time / length) if length else 0
    return Domains.from_arrays(x, x[:, 0] + swing + 0.3 * rng.normal(size=len(time)) > 0, time)


@pytest.mark.parametrize("length", [4, 7.4, 13])
def test_a_cycle_is_found_in_the_data_across_gaps(length):
    periods = np.delete(np.arange(60), [5, 6, 7, 30, 41])
    assert find_cycles(swinging(np.repeat(periods, 50), length)) == [pytest.approx(length, rel=0.02)]


@pytest.mark.parametrize("seed", range(5))
def test_noise_has_no_cycle(seed):
    assert find_cycles(swinging(np.repeat(np.arange(60), 50), None, seed)) == []


@pytest.mark.parametrize(("name", "days", "span"), [("week", 7, 100), ("year", 365.2425, 900)])
def test_calendar_cycles_are_named_and_carried_into_the_future(name, days, span, accuracy):
    day = np.repeat(np.arange(span), 2000 // span)
    data = replace(swinging(day, days), days=19_000.0 + day)
    past, future = data.split(int(0.75 * span))
    method = Seasonal().fit(past, Context())
    assert method.findings()[0] == f"The data repeats every {name}."
    assert accuracy(method, future) > max(0.88, 0.1 + accuracy(Trees().fit(past, Context()), future))


@pytest.mark.parametrize("cycles", [0, [7, -1], "weekly"])
def test_impossible_lengths_are_refused(cycles):
    with pytest.raises(DriftwiseError, match="cycles"):
        Seasonal(cycles=cycles).fit(swinging(np.arange(50), 5), Context())
