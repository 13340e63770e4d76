/* The vectors that every processor of the architecture has. */
#define PEMFC_PRIVATE
#include "estimator.h"

#if defined(PEMFC_HOST_X86)
#define PEMFC_SET_NAME "sse2"
#elif defined(PEMFC_HOST_NEON)
#define PEMFC_SET_NAME "neon"
#endif

#if defined(PEMFC_SET_NAME)
#define PEMFC_LANES 4u
#define PEMFC_SET pemfc_baseline_kernels
#include "estimator_kernels.h"
#endif
