/* The self-test's expected results. It needs no tuned variant. */
#include "device/self_test.cl"
#include "device/simd.h"

#define self_test_tuned self_test_plain

VXM_CPU_VARIANTS(self_test);
