#define PEMFC_PRIVATE
#include "estimator.h"

#if defined(PEMFC_HOST_X86)
#include <immintrin.h>

/* A pragma, so that this file needs no compiler flag of its own. */
#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2"))), apply_to = function)
#else
#pragma GCC target("avx2")
#endif

#define PEMFC_LANES 8u
#define PEMFC_SET pemfc_avx2_kernels
#define PEMFC_SET_NAME "avx2"
#include "estimator_kernels.h"

#if defined(__clang__)
#pragma clang attribute pop
#endif
#endif
