"""From a few choices to the hybrid's features, in groups that each get a penalty of their own."""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations_with_replacement
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pemfc_embedded.models.base import Float32, Float64
from pemfc_embedded.models.features import PHYSICS_SOURCES, Features
from pemfc_embedded.models.reservoir import Reservoir
from pemfc_embedded.runtime.physics import voltage_terms
from pemfc_embedded.train.hybrid.sample import Sample
from pemfc_embedded.train.reservoir import random_reservoir

Role = Literal["load", "events", "conditions"]
"""A reservoir sees the load; the load and its last change; or, weakly, the load and every condition."""

LOAD_RATES = (1.0, 0.5, 0.25, 0.1, 0.04, 0.015, 0.005)
CONDITION_RATES = (0.1, 0.02)
CLAMP_SPANS = 0.5
"""Beyond its trained range by this share, a signal stops: the physics alone extrapolates further."""
VOLTAGE_TERMS = PHYSICS_SOURCES[:4]
TERM_CLAMP_V = 0.3
SCALE_SPREAD = 1.7
"""Neurons' input weights differ by up to this factor either way, so that no one scale must be right."""


class Group(NamedTuple):
    """Features that share a penalty, and the conditions that they are made from."""

    form: str
    conditions: tuple[str, ...] = ()


@dataclass(frozen=True)
class ReservoirDesign:
    role: Role
    neurons: int
    input_scale: float = 1.0
    slowest_leak: float = 0.01


@dataclass(frozen=True)
class Design:
    seed: int
    conditions: tuple[str, ...]
    """The inputs, besides the current, that the features read directly."""
    reservoirs: tuple[ReservoirDesign, ...]
    dropped: frozenset[Group] = frozenset()
    """Groups of products that are left out."""


class Grouped(NamedTuple):
    features: Features
    groups: list[Group]
    group_of: NDArray[np.intp]
    """For each feature, its place in `groups`."""
    constant: int
    load: list[int]
    """Places among the features: the constant; log-current and current, along which a stack ages."""


class Scales:
    """How each possible signal is scaled, from its spread in training."""

    def __init__(self, sample: Sample) -> None:
        self.sources = (*PHYSICS_SOURCES, *sample.physics.inputs)
        terms = voltage_terms(sample.physics, sample.inputs)
        table = np.column_stack([*(getattr(terms, name) for name in PHYSICS_SOURCES), sample.inputs])
        table = table.astype(np.float64)
        centre, low, high = table.mean(axis=0), table.min(axis=0), table.max(axis=0)
        # Scaling a regulated signal up to its noise would turn the next small change into a huge one.
        spread = np.maximum(table.std(axis=0), 2e-4 * abs(centre) + 1e-12)
        margin = CLAMP_SPANS * np.maximum(high - low, spread)
        # The terms share one scale, so that one penalty suits them, and they follow the physics far out.
        spread[: len(VOLTAGE_TERMS)], margin[: len(VOLTAGE_TERMS)] = max(spread[0], 1e-3), TERM_CLAMP_V
        self.table = np.column_stack(
            [centre, 1 / spread, (low - margin - centre) / spread, (high + margin - centre) / spread]
        )
        current = self.sources.index("current", len(PHYSICS_SOURCES))
        self.usual_change = max(
            float(np.quantile(abs(np.diff(table[:, current])), 0.9) / spread[current]), 0.01
        )

    def of_inputs(self, names: tuple[str, ...]) -> list[int]:
        return [self.sources.index(name, len(PHYSICS_SOURCES)) for name in names]


def build_features(design: Design, scales: Scales) -> Grouped:
    """Signals end with the conditions, log-current and current, and the first filter is the current's change.
    Each reservoir then reads a consecutive run of them."""
    conditions = design.conditions
    terms = [PHYSICS_SOURCES.index(name) for name in ("voltage", *VOLTAGE_TERMS)]
    load = [PHYSICS_SOURCES.index("log_current"), *scales.of_inputs(("current",))]
    sources, first_condition = [*terms, *scales.of_inputs(conditions), *load], len(terms)
    scaling = scales.table[sources]
    scaling[0] = (0, 0, 1, 1)  # whatever its source, the first signal is a constant
    place = {name: first_condition + index for index, name in enumerate(conditions)}
    log_current, current = len(sources) - 2, len(sources) - 1
    signal_groups = [Group("constant"), Group("physics"), *[Group("losses")] * 3]
    signal_groups += [*(Group("level", (name,)) for name in conditions), Group("load"), Group("load")]

    filters = [(Group("current lag"), current, rate) for rate in LOAD_RATES]
    filters += [(Group("log-current lag"), log_current, rate) for rate in LOAD_RATES]
    filters += [(Group("lag", (name,)), place[name], rate) for name in conditions for rate in CONDITION_RATES]

    # Losses are a resistance or an overpotential times the load, so slow states act through such products.
    products = [
        (
            group._replace(form=f"{group.form} x load"),
            len(sources) + index,
            current if group.conditions else signal,
        )
        for index, (group, signal, _) in enumerate(filters)
    ]
    products += [
        (Group("level x load", (n,)), place[n], factor)
        for n in conditions
        for factor in (log_current, current)
    ]
    products += [
        (Group("pairs"), place[a], place[b]) for a, b in combinations_with_replacement(conditions, 2)
    ]
    products = [product for product in products if product[0] not in design.dropped]

    reservoirs = [_reservoir(design.seed, r, len(conditions), scales.usual_change) for r in design.reservoirs]
    features = Features(
        reservoirs=tuple(reservoirs),
        first_inputs=np.array(
            [first_condition if r.role == "conditions" else log_current for r in design.reservoirs], np.uint32
        ),
        signal_sources=np.array(sources, np.uint32),
        signal_scaling=scaling.astype(np.float32),
        filter_signals=np.array([signal for _, signal, _ in filters], np.uint32),
        filter_rates=np.array([rate for _, _, rate in filters], np.float32),
        product_factors=np.array([factors for _, *factors in products], np.uint32),
    )
    labels = [Group(f"{r.role} reservoir") for r in design.reservoirs for _ in range(r.neurons)]
    labels += [*signal_groups, *(item[0] for item in (*filters, *products))]
    groups = list(dict.fromkeys(labels))
    group_of, first = np.array([groups.index(label) for label in labels]), features.n_neurons
    return Grouped(features, groups, group_of, first, [first + log_current, first + current])


@lru_cache(maxsize=64)
def _reservoir(seed: int, design: ReservoirDesign, n_conditions: int, usual_change: float) -> Reservoir:
    n_seen = n_conditions + 2
    gains, radius, bias = {
        "load": ([1.0, 1.0], 0.8, 1.0),
        "events": ([1.0, 1.0, 1.5 / usual_change], 0.8, 1.0),
        "conditions": ([0.6 / np.sqrt(n_seen)] * n_seen, 0.5, 0.7),
    }[design.role]
    stream = [seed, *design.role.encode()]
    random = np.random.default_rng(stream)
    leak: Float64 = random.permutation(np.geomspace(1.0, design.slowest_leak, design.neurons))
    drawn = random_reservoir(
        stream,
        design.neurons,
        len(gains),
        leak=leak,
        spectral_radius=radius,
        input_scale=gains,
        bias_scale=bias,
    )
    spread: Float32 = (SCALE_SPREAD ** random.uniform(-1, 1, drawn.input_weights.shape)).astype(np.float32)
    return replace(drawn, input_weights=drawn.input_weights * spread * np.float32(design.input_scale))
