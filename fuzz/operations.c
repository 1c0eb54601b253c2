/* A small table of operations for the script parser, with a parameter of each kind. The real one would bring in every
 * kernel. */
#include "api/operations.h"
#include "api/clij2.h"

#include <string.h>

static const vxm_param params[] = {{"number", VXM_NUMBER, .least = -1, .most = 9, .alias = "n"},
                                   {"count", VXM_INTEGER, .default_value = "1"},
                                   {"method", VXM_CHOICE, .choices = (const char *const[]){"a", "b", NULL}},
                                   {"range", .kind = VXM_INTERVAL},
                                   {"sigma", VXM_LENGTHS, .most = 9},
                                   {"radius", VXM_WHOLE_LENGTHS, .most = 9},
                                   {"size", .kind = VXM_INTEGERS},
                                   {"scale", .kind = VXM_NUMBERS},
                                   {"expr", .kind = VXM_TEXT},
                                   {"switch", .kind = VXM_SWITCH},
                                   {"image", .kind = VXM_VOLUME},
                                   {"like", .kind = VXM_GRID},
                                   {"table", .kind = VXM_TABLE_INPUT},
                                   {0}};
static const vxm_operation operations[] = {{"make", .generates = true, .params = params},
                                           {"filter", .params = params},
                                           {"join", .two_inputs = true, .params = params}};

const vxm_operation *vxm_find_operation(const char *name)
{
    for (int i = 0; i < VXM_COUNT(operations); i++) {
        if (strcmp(name, operations[i].name) == 0)
            return &operations[i];
    }
    return NULL;
}

vxm_phrase vxm_suggest_operation(const char *typed, const char *const *others)
{
    (void)others;
    const vxm_counterpart *counterpart = vxm_find_counterpart(typed);
    return vxm_phrase_of("%s", counterpart ? counterpart->chain : "");
}
