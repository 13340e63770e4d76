/* Plain C, as on a microcontroller, and the choice of an instruction set. */
#define PEMFC_PRIVATE
#include "estimator.h"

#if !defined(PEMFC_PLAIN_C)
#define PEMFC_PLAIN_C
#endif
#define PEMFC_SET pemfc_scalar_kernels
#define PEMFC_SET_NAME "scalar"
#include "estimator_kernels.h"

extern const pemfc_kernels pemfc_avx512_kernels, pemfc_avx2_kernels, pemfc_baseline_kernels;

const pemfc_kernels *pemfc_supported_kernels(size_t rank) {
    const pemfc_kernels *supported[4];
    size_t n = 0u;
#if defined(PEMFC_HOST_X86)
    if (__builtin_cpu_supports("avx512f")) {
        supported[n++] = &pemfc_avx512_kernels;
    }
    if (__builtin_cpu_supports("avx2")) {
        supported[n++] = &pemfc_avx2_kernels;
    }
#endif
#if defined(PEMFC_HOST_X86) || defined(PEMFC_HOST_NEON)
    supported[n++] = &pemfc_baseline_kernels;
#endif
    supported[n++] = &pemfc_scalar_kernels;
    return (rank < n) ? supported[rank] : NULL;
}
