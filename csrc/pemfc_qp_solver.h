/* The QP solver's working state, shared by its iteration (pemfc_qp.c) and its checks (pemfc_qp_solver.c). */
#ifndef PEMFC_QP_SOLVER_H
#define PEMFC_QP_SOLVER_H

#include "pemfc_dense.h"
#include "pemfc_qp.h"
#include "pemfc_qp_factor.h"

#define PEMFC_QP_RUNNING 5u
#define PEMFC_QP_ROUNDING (2.0f * FLT_EPSILON) /* of a short sum, relative to the size of its terms */
#define PEMFC_QP_DEPENDENT 1e-11f /* squared sine of the angle below which a normal counts as dependent */

#define PEMFC_QP_FREE 0.0f
#define PEMFC_QP_ACTIVE 1.0f
#define PEMFC_QP_IMPLIED 2.0f /* depends on the active constraints, and is violated by rounding alone */

/* A constraint is named by its code, as in `active`. Its normal points away from the feasible side. */
typedef struct {
    const pemfc_qp *qp;
    pemfc_qp_factor factor;
    uint32_t status;
    uint32_t iterations;
    bool refined; /* x has not moved since its last refinement */
    float *x;
    float *active;
    float *multipliers;
    float *size; /* of each x, for its rounding error: it remembers the larger values that x has passed */
    float *image;
    float *direction;
    float *release; /* how fast each multiplier falls as the new one rises */
    float *spare;
    float *role; /* of each constraint */
} pemfc_qp_solver;

/* One Newton step on the optimality conditions, from the problem's own data. It removes the error that the
 * iterations have gathered in x and the multipliers. */
PEMFC_API void pemfc_qp_refine(pemfc_qp_solver *s);

/* After a refinement: whether rounding errors leave x within PEMFC_QP_TOLERANCE. */
PEMFC_API bool pemfc_qp_prove(pemfc_qp_solver *s);

static inline uint32_t pemfc_qp_index(float code) {
    return (uint32_t)pemfc_abs(code) - 1u;
}

static inline const float *pemfc_qp_row(const pemfc_qp *qp, uint32_t index) {
    return &qp->rows[(index - qp->n_variables) * qp->n_variables];
}

static inline float pemfc_qp_value(const pemfc_qp *qp, uint32_t index, const float *x) {
    return (index < qp->n_variables) ? x[index]
                                     : pemfc_dense_dot(pemfc_qp_row(qp, index), x, qp->n_variables);
}

static inline float pemfc_qp_violation(const pemfc_qp_solver *s, float code) {
    const uint32_t index = pemfc_qp_index(code);
    const float value = pemfc_qp_value(s->qp, index, s->x);
    return (code > 0.0f) ? (value - s->qp->upper[index]) : (s->qp->lower[index] - value);
}

/* The rounding error of a constraint's value. */
static inline float pemfc_qp_blur(const pemfc_qp_solver *s, uint32_t index) {
    const uint32_t n = s->qp->n_variables;
    const float terms =
        (index < n) ? s->size[index] : pemfc_dense_reach(pemfc_qp_row(s->qp, index), s->size, n);
    return PEMFC_QP_ROUNDING * terms;
}

static inline void pemfc_qp_move(pemfc_qp_solver *s, float step) {
    for (uint32_t j = 0u; j < s->qp->n_variables; j++) {
        s->x[j] -= step * s->direction[j];
        s->size[j] = pemfc_max(pemfc_min(s->size[j], 1.0f), pemfc_abs(s->x[j]));
    }
}

/* Set `image` to B times a constraint's normal. Returns the squared length that its free part must pass for
 * the normal to count as independent of the active ones. */
static inline float pemfc_qp_project(pemfc_qp_solver *s, float code) {
    const uint32_t n = s->qp->n_variables;
    const uint32_t index = pemfc_qp_index(code);
    const float side = (code > 0.0f) ? 1.0f : -1.0f;
    float length2 = 0.0f;
    for (uint32_t k = 0u; k < n; k++) {
        const float element = side * pemfc_qp_value(s->qp, index, &s->factor.basis[k * n]);
        s->image[k] = element;
        length2 += element * element;
    }
    return pemfc_max(PEMFC_QP_DEPENDENT * length2, FLT_MIN);
}

/* The place of the multiplier that reaches zero first, within `step`, which it shortens; or `count`. */
static inline uint32_t pemfc_qp_blocking(pemfc_qp_solver *s, float *step) {
    const uint32_t count = s->factor.count;
    uint32_t place = count;
    pemfc_dense_copy(s->release, s->image, count);
    pemfc_qp_factor_solve(&s->factor, s->release);
    for (uint32_t k = 0u; k < count; k++) {
        if ((s->release[k] > 0.0f) && (s->multipliers[k] < (*step * s->release[k]))) {
            *step = pemfc_max(s->multipliers[k], 0.0f) / s->release[k];
            place = k;
        }
    }
    return place;
}

#endif
