/* Tests as users type them: "faces - houses", "0.5*a + 0.5*b - c", and with commas between rows, an F-test. */
#ifndef VXM_OPS_STATS_GLM_CONTRAST_H
#define VXM_OPS_STATS_GLM_CONTRAST_H

#include "base/memory.h"

enum { VXM_MOST_TYPED_TESTS = 1000 };

typedef struct vxm_typed_test {
    const char *text;
    bool is_f;
    int rows;
    double *weights; /* of each name, row after row */
} vxm_typed_test;

/* Semicolons part the tests. A name may hold any character, since the longest that fits is taken. */
vxm_status vxm_parse_tests(vxm_owner *owner, const char *text, const char *const *names, vxm_typed_test **tests,
                           int *count);

#endif
