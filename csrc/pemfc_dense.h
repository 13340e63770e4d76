/* Operations on short dense vectors, for the QP and the controller. Sums run from the first element. */
#ifndef PEMFC_DENSE_H
#define PEMFC_DENSE_H

#include "pemfc_math.h"

static inline float pemfc_dense_dot(const float *a, const float *b, uint32_t n) {
    float sum = 0.0f;
    for (uint32_t i = 0u; i < n; i++) {
        sum += a[i] * b[i];
    }
    return sum;
}

/* The largest dot product of `a` with a vector whose elements are at most `size` in magnitude. */
static inline float pemfc_dense_reach(const float *a, const float *size, uint32_t n) {
    float sum = 0.0f;
    for (uint32_t i = 0u; i < n; i++) {
        sum += pemfc_abs(a[i]) * size[i];
    }
    return sum;
}

/* target += factor * source */
static inline void pemfc_dense_add(float *target, float factor, const float *source, uint32_t n) {
    for (uint32_t i = 0u; i < n; i++) {
        target[i] += factor * source[i];
    }
}

static inline void pemfc_dense_fill(float *target, float value, uint32_t n) {
    for (uint32_t i = 0u; i < n; i++) {
        target[i] = value;
    }
}

static inline void pemfc_dense_copy(float *target, const float *source, uint32_t n) {
    for (uint32_t i = 0u; i < n; i++) {
        target[i] = source[i];
    }
}

#endif
