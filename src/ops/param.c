/* Looking up parameters, and checking the names that a user gave. */
#include "ops/param.h"

#include <strings.h>

enum { MOST_NAMES = 256 };

const vxm_param *vxm_find_param(const vxm_param *params, const char *name)
{
    for (; params && params->name; params++) {
        if (strcasecmp(params->name, name) == 0 || (params->alias && strcasecmp(params->alias, name) == 0))
            return params;
    }
    return NULL;
}

static vxm_status refuse_name(vxm_runtime *runtime, const char *whose, const char *name, const vxm_param *const *lists)
{
    const char *names[MOST_NAMES] = {0};
    int count = 0;
    for (; *lists; lists++) {
        for (const vxm_param *param = *lists; param->name; param++) {
            if (!param->hidden)
                names[count++] = param->name;
            if (param->alias)
                names[count++] = param->alias;
        }
    }
    return vxm_check_options(runtime, whose, (const char *const[]){name, "", NULL}, names);
}

vxm_status vxm_check_given(vxm_runtime *runtime, const char *whose, const char *const *given,
                           const vxm_param *const *lists)
{
    for (const char *const *pair = given; pair && *pair; pair += 2) {
        const vxm_param *param = NULL;
        for (const vxm_param *const *list = lists; *list && !param; list++)
            param = vxm_find_param(*list, *pair);
        if (!param)
            return refuse_name(runtime, whose, *pair, lists);
        if (!pair[1])
            return VXM_FAIL(runtime, VXM_ERROR_USAGE, "--%s needs a value", param->name);
        if (!(param->list && vxm_is_value(param)) && vxm_option(pair + 2, *pair))
            return VXM_FAIL(runtime, VXM_ERROR_USAGE, "--%s is given twice; keep one", param->name);
    }
    return VXM_OK;
}

const char *vxm_metavar_of(const vxm_param *param)
{
    static const char *const forms[] = {[VXM_NUMBER] = "NUMBER",  [VXM_INTEGER] = "N",
                                        [VXM_CHOICE] = "NAME",    [VXM_INTERVAL] = "LOW,HIGH",
                                        [VXM_LENGTHS] = "X,Y,Z",  [VXM_WHOLE_LENGTHS] = "X,Y,Z",
                                        [VXM_INTEGERS] = "X,Y,Z", [VXM_NUMBERS] = "X,Y,Z",
                                        [VXM_TEXT] = "TEXT",      [VXM_SWITCH] = ""};
    if (param->metavar)
        return param->metavar;
    if (vxm_is_value(param))
        return param->list ? "FILE..." : "FILE";
    return forms[param->kind];
}

void vxm_pick_option(vxm_option_list *list, const char *const *given, const char *name)
{
    if (!vxm_option(given, name) || vxm_option(list->pairs, name))
        return;
    list->pairs[list->count++] = name;
    list->pairs[list->count++] = vxm_option(given, name);
}

void vxm_pick_options(vxm_option_list *list, const char *const *given, const vxm_param *params)
{
    for (; params->name; params++)
        vxm_pick_option(list, given, params->name);
}
