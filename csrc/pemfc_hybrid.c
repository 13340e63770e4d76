#ifndef PEMFC_HYBRID_C
#define PEMFC_HYBRID_C

#include "pemfc_hybrid.h"
#include "pemfc_hybrid_state.h"
#include "pemfc_hybrid_trial.h"

#define HYBRID_SHORT_RATE 0.25f
#define HYBRID_LONG_RATE 0.05f
#define HYBRID_LONG_SAMPLES 20.0f
/* The learner sees each value less this share of its long mean, since errors are strongly autocorrelated. */
#define HYBRID_WHITENING 0.97f
#define HYBRID_PATIENCE 12.0f /* doubtful samples in a row, after which the voltage is believed */
#define HYBRID_MISFIT_RATE 0.002f
#define HYBRID_LARGEST_LEARNED 3.0f /* times the limit of the frozen correction */

/* What the readouts make of one row. */
typedef struct {
    float physics; /* V */
    float frozen;  /* added to the physics */
    float learned; /* added to both */
} hybrid_parts;

PEMFC_API uint32_t pemfc_hybrid_state_floats(const pemfc_hybrid_model *m) {
    return hybrid_layout_of(m).end;
}

/* Scratch starts with room for the kernels and the taps. A spare copy of the features follows. */
PEMFC_INLINE uint32_t hybrid_kernel_floats(const pemfc_hybrid_model *m) {
    const uint32_t for_features = pemfc_features_scratch_floats(&m->features);
    return ((for_features > m->learner.rank) ? for_features : m->learner.rank) + m->learner.n_taps;
}

PEMFC_API uint32_t pemfc_hybrid_scratch_floats(const pemfc_hybrid_model *m) {
    const uint32_t to_predict =
        hybrid_kernel_floats(m) + pemfc_features_state_floats(&m->features) + m->physics.guard.n_inputs;
    const uint32_t to_learn = (3u * m->learner.rank) + pemfc_grbf_scratch_floats(&m->grbf);
    return (to_predict > to_learn) ? to_predict : to_learn;
}

PEMFC_API uint32_t pemfc_hybrid_adapted_floats(const pemfc_hybrid_model *m) {
    return hybrid_layout_of(m).record + HYBRID_RECORD_FLOATS;
}

PEMFC_API uint32_t pemfc_hybrid_members(const pemfc_hybrid_model *m) {
    (void)m;
    return HYBRID_MEMBERS;
}

PEMFC_API void pemfc_hybrid_gap(const pemfc_hybrid_model *m, float *state) {
    const hybrid_layout at = hybrid_layout_of(m);
    float *weights = &state[at.recent + HYBRID_WEIGHTS];
    const float *prior = m->grbf.prior;
    pemfc_fill(&state[at.direction_means], 0.0f, at.guard - at.direction_means);
    pemfc_grbf_init(&m->grbf, &state[at.grbf]);
    for (uint32_t i = 0u; i < HYBRID_MEMBERS; i++) {
        weights[i] = prior[i] / (prior[HYBRID_PHYSICS] + prior[HYBRID_FROZEN] + prior[HYBRID_ADAPTED]);
    }
    pemfc_guard_gap(&m->physics.guard, &state[at.guard]);
}

PEMFC_API void pemfc_hybrid_init(const pemfc_hybrid_model *m, float *state) {
    const hybrid_layout at = hybrid_layout_of(m);
    pemfc_learner_init(&m->learner, state);
    pemfc_fill(&state[at.record], 0.0f, at.direction_means - at.record);
    state[at.record + HYBRID_BAND_SCALE] = 1.0f;
    state[at.record + HYBRID_BAND_STEP] = TRIAL_FIRST_BAND_STEP;
    pemfc_guard_init(&m->physics.guard, &state[at.guard]);
    pemfc_hybrid_gap(m, state);
}

PEMFC_API void pemfc_hybrid_weights(const pemfc_hybrid_model *m, const float *state, float *scratch,
                                    float *weights) {
    const hybrid_layout at = hybrid_layout_of(m);
    const float *recent = &state[at.recent];
    (void)scratch;
    hybrid_shares(m, &state[at.record], recent, recent[HYBRID_SEEN] >= HYBRID_WARM_SAMPLES, weights);
}

/* Copy the good values of a row to `held`, and evaluate the physics on them. */
static uint32_t hybrid_evaluate(const pemfc_hybrid_model *m, float *held, const float *u,
                                pemfc_stack_terms *terms) {
    const uint32_t status = pemfc_guard_inputs(&m->physics.guard, held, u);
    return status | pemfc_stack_evaluate(&m->physics.stack, held, terms);
}

/* Advance the features by a row. Gives all parts but the learned one. */
static hybrid_parts hybrid_advance(const pemfc_hybrid_model *m, float *features, float *scratch,
                                   const float *held, const pemfc_stack_terms *terms) {
    hybrid_parts parts;
    pemfc_features_advance(&m->features, features, scratch, held, terms);
    parts.physics = terms->stack_voltage;
    parts.frozen = pemfc_dot(m->readout, features, pemfc_features_count(&m->features));
    parts.learned = 0.0f;
    return parts;
}

/* False for NaN too. */
PEMFC_INLINE bool hybrid_is_sane(const pemfc_hybrid_model *m, const hybrid_parts *parts) {
    const float limit = m->limits[PEMFC_LIMIT_CORRECTION];
    return (pemfc_abs(parts->frozen) <= limit) &&
           (pemfc_abs(parts->learned) <= (HYBRID_LARGEST_LEARNED * limit));
}

PEMFC_INLINE float hybrid_merge(const pemfc_hybrid_model *m, const float *record, const float *recent,
                                const hybrid_parts *parts, bool is_warm, uint32_t lead_row) {
    const float added[HYBRID_MEMBERS] = {0.0f, parts->frozen, parts->frozen + parts->learned};
    float shares[HYBRID_MEMBERS];
    float correction = 0.0f;
    hybrid_shares(m, record, recent, is_warm, shares);
    for (uint32_t i = 0u; i < HYBRID_MEMBERS; i++) {
        correction += shares[i] * (added[i] + hybrid_feedback(m, &recent[HYBRID_ERRORS], i, lead_row));
    }
    return pemfc_clamp(parts->physics + correction, 0.0f, m->physics.guard.voltage_range[1]);
}

/* mean[n] += rate * (x[n] - mean[n]), for a multiple of 16. */
PEMFC_INLINE void hybrid_follow(float *mean, float rate, const float *x, uint32_t n) {
    for (uint32_t i = 0u; i < n; i += PEMFC_LANES) {
        const pemfc_lanes old = pemfc_lanes_load(&mean[i]);
        const pemfc_lanes excess = pemfc_lanes_sub(pemfc_lanes_load(&x[i]), old);
        pemfc_lanes_store(&mean[i], pemfc_lanes_mul_add(excess, pemfc_lanes_splat(rate), old));
    }
}

/* Take in a voltage that is believed. Scratch starts with this row's directions. */
static void hybrid_observe(const pemfc_hybrid_model *m, const hybrid_layout *at, float *state, float *scratch,
                           const hybrid_parts *parts, float voltage, bool may_learn) {
    const uint32_t rank = (m->adapt != 0u) ? m->learner.rank : 0u;
    const float *directions = scratch;
    float *regressor = &scratch[rank];
    float *short_means = &state[at->direction_means];
    float *long_means = &short_means[rank];
    float *recent = &state[at->recent];
    float *frozen = &recent[HYBRID_ERRORS + (HYBRID_FROZEN * HYBRID_LEVELS)];
    float *adapted = &recent[HYBRID_ERRORS + (HYBRID_ADAPTED * HYBRID_LEVELS)];
    float *misfit = &state[at->record + HYBRID_MISFIT];
    /* The first few errors are averaged evenly, so that the means have no start to forget. */
    const float even_rate = 1.0f / (recent[HYBRID_MEASURED] + 1.0f);
    const float short_rate = pemfc_max(even_rate, HYBRID_SHORT_RATE);
    const float long_rate = pemfc_max(even_rate, HYBRID_LONG_RATE);
    float residuals[HYBRID_MEMBERS];
    residuals[HYBRID_PHYSICS] = voltage - parts->physics;
    residuals[HYBRID_FROZEN] = residuals[HYBRID_PHYSICS] - parts->frozen;
    residuals[HYBRID_ADAPTED] =
        residuals[HYBRID_FROZEN] - pemfc_dot(&state[at->trial_weights], directions, rank);

    recent[HYBRID_LAST_PHYSICS] = parts->physics;
    if (state[at->trial + HYBRID_TRIAL_LEFT] > 0.0f) {
        trial_check(m, at, state, regressor, residuals);
    }
    if (may_learn && (rank > 0u) && (recent[HYBRID_MEASURED] > 0.0f)) {
        pemfc_copy(regressor, directions, rank);
        pemfc_axpy(regressor, -HYBRID_WHITENING, long_means, rank);
        pemfc_learner_update(&m->learner, state, &regressor[rank], regressor,
                             residuals[HYBRID_FROZEN] - (HYBRID_WHITENING * frozen[HYBRID_LONG]));
    }

    for (uint32_t i = 0u; i < HYBRID_ADAPTED; i++) {
        float *level = &recent[HYBRID_ERRORS + (i * HYBRID_LEVELS)];
        level[HYBRID_LAST] = residuals[i];
        level[HYBRID_SHORT] += short_rate * (residuals[i] - level[HYBRID_SHORT]);
        level[HYBRID_LONG] += long_rate * (residuals[i] - level[HYBRID_LONG]);
    }
    /* The adapted member's past errors are those that today's weights would have made. */
    hybrid_follow(short_means, short_rate, directions, rank);
    hybrid_follow(long_means, long_rate, directions, rank);
    adapted[HYBRID_LAST] = frozen[HYBRID_LAST] - pemfc_dot(state, directions, rank);
    adapted[HYBRID_SHORT] = frozen[HYBRID_SHORT] - pemfc_dot(state, short_means, rank);
    adapted[HYBRID_LONG] = frozen[HYBRID_LONG] - pemfc_dot(state, long_means, rank);

    *misfit += HYBRID_MISFIT_RATE * ((frozen[HYBRID_LAST] * frozen[HYBRID_LAST]) - *misfit);
    recent[HYBRID_MEASURED] = pemfc_min(recent[HYBRID_MEASURED] + 1.0f, HYBRID_LONG_SAMPLES);
    recent[HYBRID_AGE] = 0.0f;
}

/* A voltage that is an outlier, or comes with a bad input, is ignored. If that goes on, the stack has more
 * likely changed or a sensor died, and the error levels start again from it. */
PEMFC_INLINE bool hybrid_believes(float *recent, float *trial, bool is_doubtful) {
    const float doubted = is_doubtful ? (recent[HYBRID_DOUBTED] + 1.0f) : 0.0f;
    const bool is_lasting = doubted > HYBRID_PATIENCE;
    if (is_lasting && !(recent[HYBRID_DOUBTED] > HYBRID_PATIENCE)) {
        recent[HYBRID_MEASURED] = 0.0f;
        trial[HYBRID_TRIAL_LEFT] = 0.0f;
    }
    recent[HYBRID_DOUBTED] = pemfc_min(doubted, 2.0f * HYBRID_PATIENCE);
    return is_lasting || !is_doubtful;
}

/* Hand this sample to the physics, and start again whichever part went wrong. */
static void hybrid_recover(const pemfc_hybrid_model *m, const hybrid_layout *at, float *state,
                           hybrid_parts *parts, float *directions) {
    if (pemfc_abs(parts->frozen) <= m->limits[PEMFC_LIMIT_CORRECTION]) {
        pemfc_learner_init(&m->learner, state);
        pemfc_hybrid_gap(m, state);
    }
    pemfc_fill(&state[at->features], 0.0f, pemfc_features_state_floats(&m->features));
    pemfc_fill(directions, 0.0f, m->learner.rank);
    state[at->recent + HYBRID_SEEN] = -1.0f; /* this sample does not count */
    parts->frozen = 0.0f;
    parts->learned = 0.0f;
}

PEMFC_API uint32_t pemfc_hybrid_step(const pemfc_hybrid_model *m, float *state, float *scratch,
                                     const float *u, float voltage, float *predicted) {
    const hybrid_layout at = hybrid_layout_of(m);
    const uint32_t n_feature_floats = pemfc_features_state_floats(&m->features);
    const float outlier_v = m->limits[PEMFC_LIMIT_OUTLIER];
    const float refit_v = m->limits[PEMFC_LIMIT_REFIT];
    float *recent = &state[at.recent];
    float *trial = &state[at.trial];
    float *features_before = &scratch[hybrid_kernel_floats(m)];
    pemfc_stack_terms terms;
    uint32_t status = hybrid_evaluate(m, &state[at.guard], u, &terms);
    const float swing = pemfc_abs(terms.stack_voltage - recent[HYBRID_LAST_PHYSICS]);
    const bool is_leap = swing > outlier_v;
    hybrid_parts parts;
    bool is_warm;
    bool is_believed = false;

    if (is_leap) {
        pemfc_copy(features_before, &state[at.features], n_feature_floats);
    }
    parts = hybrid_advance(m, &state[at.features], scratch, &state[at.guard], &terms);
    if (m->adapt != 0u) {
        pemfc_learner_project(&m->learner, &state[at.features], &scratch[m->learner.rank], scratch);
        parts.learned = pemfc_dot(state, scratch, m->learner.rank);
    }
    if (!hybrid_is_sane(m, &parts)) {
        hybrid_recover(m, &at, state, &parts, scratch);
        status |= PEMFC_PHYSICS_ONLY;
    }
    is_warm = recent[HYBRID_SEEN] >= HYBRID_WARM_SAMPLES;
    *predicted = hybrid_merge(m, &state[at.record], recent, &parts, is_warm,
                              hybrid_lead_row(m, (uint32_t)recent[HYBRID_AGE]));
    recent[HYBRID_SEEN] = pemfc_min(recent[HYBRID_SEEN] + 1.0f, HYBRID_WARM_SAMPLES);
    recent[HYBRID_AGE] = pemfc_min(recent[HYBRID_AGE] + 1.0f, (float)m->n_leads);

    status |= pemfc_guard_voltage(&m->physics.guard, &state[at.guard], voltage, parts.physics);
    if ((status & PEMFC_VOLTAGE_FAULTS) == 0u) {
        /* After a real leap of the load, the model is likelier to be wrong than the voltage. But a leap that
         * the voltage does not follow is a dropout of an input, and the features must forget it. */
        const float last_voltage = recent[HYBRID_LAST_PHYSICS] + recent[HYBRID_ERRORS + HYBRID_LAST];
        const bool is_unfollowed =
            is_warm && is_leap && (pemfc_abs(voltage - last_voltage) < (0.25f * swing));
        const float gate = is_unfollowed ? outlier_v : (outlier_v + (0.5f * swing));
        if ((recent[HYBRID_MEASURED] > 0.0f) && (pemfc_abs(voltage - *predicted) > gate)) {
            status |= PEMFC_VOLTAGE_OUTLIER;
        }
        is_believed =
            hybrid_believes(recent, trial, (status & (PEMFC_INPUT_FAULTS | PEMFC_VOLTAGE_OUTLIER)) != 0u);
        if (is_unfollowed && !is_believed) {
            pemfc_copy(&state[at.features], features_before, n_feature_floats);
        }
    }
    if (is_believed) {
        const bool may_learn = is_warm && ((status & ~(uint32_t)PEMFC_INPUT_UNTRAINED) == 0u);
        hybrid_observe(m, &at, state, scratch, &parts, voltage, may_learn);
    }
    trial[HYBRID_TRIAL_LEFT] = pemfc_max(trial[HYBRID_TRIAL_LEFT] - 1.0f, 0.0f);
    if (is_believed && is_warm && !(trial[HYBRID_TRIAL_LEFT] > 0.0f)) {
        trial_start(m, &at, state);
    }
    if (state[at.record + HYBRID_MISFIT] > (refit_v * refit_v)) {
        status |= PEMFC_REFIT_DUE;
    }
    return status;
}

PEMFC_API uint32_t pemfc_hybrid_forecast(const pemfc_hybrid_model *m, const float *state, float *scratch,
                                         const float *rows, uint32_t n_rows, float *voltage,
                                         float *half_band) {
    const hybrid_layout at = hybrid_layout_of(m);
    const size_t n_inputs = m->physics.guard.n_inputs;
    const float *recent = &state[at.recent];
    float *tap_weights = &scratch[pemfc_features_scratch_floats(&m->features)];
    float *features = &scratch[hybrid_kernel_floats(m)];
    float *held = &features[pemfc_features_state_floats(&m->features)];
    float seen = recent[HYBRID_SEEN];
    uint32_t lead_row = hybrid_lead_row(m, (uint32_t)recent[HYBRID_AGE]);
    float origin_v = recent[HYBRID_LAST_PHYSICS];
    float swing = 0.0f;
    uint32_t status = 0u;
    pemfc_copy(features, &state[at.features], pemfc_features_state_floats(&m->features));
    pemfc_copy(held, &state[at.guard], m->physics.guard.n_inputs);
    pemfc_learner_fold(&m->learner, state, tap_weights);

    for (size_t row = 0u; row < n_rows; row++) {
        pemfc_stack_terms terms;
        hybrid_parts parts;
        status |= hybrid_evaluate(m, held, &rows[row * n_inputs], &terms);
        parts = hybrid_advance(m, features, scratch, held, &terms);
        if (m->adapt != 0u) {
            parts.learned = pemfc_learner_read(&m->learner, tap_weights, features);
        }
        if (!hybrid_is_sane(m, &parts)) {
            parts.frozen = 0.0f;
            parts.learned = 0.0f;
            seen = 0.0f;
            status |= PEMFC_PHYSICS_ONLY;
        }
        voltage[row] =
            hybrid_merge(m, &state[at.record], recent, &parts, seen >= HYBRID_WARM_SAMPLES, lead_row);
        if (half_band != NULL) {
            origin_v = (origin_v > 0.0f) ? origin_v : parts.physics; /* if no voltage was ever measured */
            swing = pemfc_max(pemfc_abs(parts.physics - origin_v), swing);
            half_band[row] = state[at.record + HYBRID_BAND_SCALE] * hybrid_half_band(m, lead_row, swing);
        }
        lead_row = hybrid_lead_row(m, lead_row + 1u);
        seen += 1.0f;
    }
    return status;
}

#endif
