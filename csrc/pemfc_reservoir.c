#ifndef PEMFC_RESERVOIR_C
#define PEMFC_RESERVOIR_C

#include "pemfc_reservoir.h"
#include "pemfc_tanh.h"

/* The next values of the neurons from `first` on. It reads no state before `first`. */
PEMFC_INLINE pemfc_lanes reservoir_advance(const pemfc_reservoir_model *model, const float *state,
                                           const float *u, size_t first) {
    const size_t n = model->n_neurons;
    const float *own = &state[first];
    const float *weights = &model->input_weights[first];
    pemfc_lanes drive = pemfc_lanes_load(&model->bias[first]);
    pemfc_lanes x;
    for (size_t k = 0u; k < model->n_inputs; k++) {
        drive = pemfc_lanes_add(drive, pemfc_lanes_scaled(&weights[k * n], u[k]));
    }
    weights = &model->diagonals[first];
    for (size_t k = 0u; k < model->n_diagonals; k++) {
        drive = pemfc_lanes_add(drive, pemfc_lanes_product(&weights[k * n], &own[model->offsets[k]]));
    }
    drive = pemfc_lanes_tanh(drive);
    x = pemfc_lanes_load(own);
    return pemfc_lanes_mul_add(pemfc_lanes_load(&model->leak[first]), pemfc_lanes_sub(drive, x), x);
}

PEMFC_API void pemfc_reservoir_step(const pemfc_reservoir_model *model, float *state, const float *u) {
    const pemfc_reservoir_model sizes = *model; /* a copy, which stores to the state cannot alias */
    const size_t n = sizes.n_neurons;
#if PEMFC_LANES > 4u
    /* The last lanes end at N, and so may repeat the work of their neighbours. */
    const size_t end = n - PEMFC_LANES;
    const pemfc_lanes last = reservoir_advance(&sizes, state, u, end);
#else
    const size_t end = n;
#endif
    /* In place: later neurons find the old values of earlier ones in the second copy. */
    for (size_t i = 0u; i < end; i += PEMFC_LANES) {
        pemfc_lanes_store(&state[i], reservoir_advance(&sizes, state, u, i));
    }
    for (size_t i = 0u; i < end; i += PEMFC_LANES) {
        pemfc_lanes_move(&state[n + i], &state[i]);
    }
#if PEMFC_LANES > 4u
    pemfc_lanes_store(&state[end], last);
    pemfc_lanes_store(&state[n + end], last);
#endif
}

#endif
