/* The table of operations. Each is one line here. */
#include "api/operations.h"

#include <strings.h>

/* clang-format off */
#define OPERATIONS(X) \
    X(gaussian) \
    X(minimum) \
    X(maximum) \
    X(top_hat) \
    X(threshold) \
    X(phantom)
/* clang-format on */

#define DECLARE(name) extern const vxm_operation vxm_op_##name;
#define LIST(name) &vxm_op_##name,
OPERATIONS(DECLARE)
const vxm_operation *const vxm_operations[] = {OPERATIONS(LIST) NULL};
_Static_assert(VXM_COUNT(vxm_operations) < VXM_MAX_OPERATIONS, "raise VXM_MAX_OPERATIONS");

const vxm_operation *vxm_find_operation(const char *name)
{
    for (const vxm_operation *const *entry = vxm_operations; *entry; entry++) {
        if (strcasecmp(name, (*entry)->name) == 0 || ((*entry)->alias && strcasecmp(name, (*entry)->alias) == 0))
            return *entry;
    }
    return NULL;
}

void vxm_list_operation_names(const char **names)
{
    for (const vxm_operation *const *entry = vxm_operations; *entry; entry++) {
        *names++ = (*entry)->name;
        if ((*entry)->alias)
            *names++ = (*entry)->alias;
    }
    *names = NULL;
}
