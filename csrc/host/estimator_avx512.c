#define PEMFC_PRIVATE
#include "estimator.h"

#if defined(PEMFC_HOST_X86)
#include <immintrin.h>

/* A pragma, so that this file needs no compiler flag of its own. */
#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx512f"))), apply_to = function)
#else
#pragma GCC target("avx512f")
#endif

#define PEMFC_LANES 16u
#define PEMFC_SET pemfc_avx512_kernels
#define PEMFC_SET_NAME "avx512"
#include "estimator_kernels.h"

#if defined(__clang__)
#pragma clang attribute pop
#endif
#endif
