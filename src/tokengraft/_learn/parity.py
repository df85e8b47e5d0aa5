"""Fairness for BPE, whose merges build on one another: learn again with other weights, until the costs even out.

A language's tokens per line fall about as a power of its weight. Each round takes one Newton step towards the
weights at which log(weight) = strength * log(cost / mean cost), where the strength rises to infinity at parity.
"""

import math
from collections.abc import Mapping
from statistics import fmean, pstdev

_ELASTICITY = 0.13  # doubling a language's weight cuts its tokens by about 2 ** -0.13
_STRENGTH = 7.0  # at a fairness of one half
_LARGEST_LOG = 5.0
_ONE_STEP = 0.75  # past this fairness, a single step from the plain weights misses by too much
_PARITY_STEPS = 4  # the most at a fairness of 1
_SPREAD_TOLERANCE = 0.1  # as a share of the spread under the plain weights


def levels_to(fairness: float) -> list[float]:
    """The fairness of each round. Every run takes the same path, so that runs share their rounds in the cache.

    >>> levels_to(1), levels_to(0.25)
    ([0.75, 1, 1, 1, 1], [0.25])
    """
    return [_ONE_STEP] * (fairness > _ONE_STEP) + [fairness] * (_PARITY_STEPS if fairness == 1 else 1)


def at_parity(plain: Mapping[str, float], costs: Mapping[str, float]) -> bool:
    """Whether so little is left of the plain weights' spread that another round is not worth its time."""
    return spread(costs) <= _SPREAD_TOLERANCE * spread(plain)


def spread(costs: Mapping[str, float]) -> float:
    return pstdev(map(math.log, costs.values()))


def next_multipliers(
    multipliers: Mapping[str, float],
    costs: Mapping[str, float],
    masses: Mapping[str, float],
    fairness: float,
    step: float = 1.0,
) -> dict[str, float]:
    """New multipliers for the weights, given the `costs` that `multipliers` led to.

    Together the languages keep their mass, so that a source with no dev text keeps its share. Rounding makes
    the result the same on every machine.
    """
    logs, excess = (_centred({code: math.log(values[code]) for code in costs}) for values in (multipliers, costs))
    pull, hold = fairness * _STRENGTH, 1 - fairness
    wanted = {x: logs[x] + step * (pull * excess[x] - hold * logs[x]) / (hold + pull * _ELASTICITY) for x in costs}
    new = {code: math.exp(max(-_LARGEST_LOG, min(log, _LARGEST_LOG))) for code, log in wanted.items()}
    scale = math.fsum(masses[code] for code in new) / math.fsum(masses[code] * new[code] for code in new)
    return {code: float(f"{multiplier * scale:.4g}") for code, multiplier in new.items()}


def _centred(values: dict[str, float]) -> dict[str, float]:
    return {code: value - fmean(values.values()) for code, value in values.items()}
