"""Voltage spikes that only a model can tell from a load step's own transient."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import median_filter

from pemfc_embedded.train.hybrid.design import Grouped
from pemfc_embedded.train.hybrid.readout import fit_readouts, held_out_residuals
from pemfc_embedded.train.hybrid.sample import Sample
from pemfc_embedded.train.hybrid.search import PROBE_TRUST, PROBE_WHITENING

SPIKE_V = 0.04
"""Per cell."""
SPIKE_USUAL_ERRORS = 20.0
NEIGHBOURS = 7


def without_spikes(sample: Sample, grouped: Grouped, horizon: int) -> Sample:
    """Drop brief errors that a readout fitted on the other folds cannot explain. Recurring ones, it can."""
    table = sample.read(grouped.features)
    (fit,) = fit_readouts(sample, grouped, table, PROBE_WHITENING, [PROBE_TRUST], horizon, None)
    errors = [held_out_residuals(sample, table, fit.fold_weights), sample.residual_v]
    # The physics must miss the row too, or it is the readout that has jumped.
    brief = np.min([abs(error - median_filter(error, NEIGHBOURS, mode="mirror")) for error in errors], axis=0)
    is_spike = brief > max(SPIKE_V * sample.physics.cells, SPIKE_USUAL_ERRORS * float(np.median(brief)))
    if not is_spike.any():
        return sample
    stretches = []
    for stretch, rows, spiked in zip(sample.stretches, sample.measured, sample.split(is_spike), strict=True):
        stretches.append(stretch._replace(voltage=stretch.voltage.copy()))
        stretches[-1].voltage[rows[spiked]] = np.nan
    return replace(sample, stretches=stretches)
