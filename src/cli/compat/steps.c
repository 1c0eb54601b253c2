/* Steps for the commands that are made of several operations. */
#include "cli/compat/compat.h"

#include <inttypes.h>
#include <string.h>

vxm_status cli_apply(cli_old_call *old, const char *operation, vxm_volume *const *inputs, const char *const *parameters,
                     vxm_volume **result)
{
    int count = 0, words = 0;
    while (inputs[count])
        count++;
    while (parameters && parameters[words])
        words += 2;
    const char **given = cli_allocate(old->call, (size_t)words + 1, sizeof *given), **next = given;
    for (int i = 0; i < words; i++) {
        if (parameters[i | 1])
            *next++ = parameters[i];
    }
    VXM_TRY(vxm_apply(old->context, operation, inputs, count, given, result));
    return vxm_own_volume(&old->owner, *result);
}

vxm_status cli_select(cli_old_call *old, vxm_volume *volume, const char *name, vxm_volume **result)
{
    return cli_apply(old, name, CLI_VOLUMES(volume), NULL, result);
}

vxm_status cli_calc(cli_old_call *old, const char *formula, vxm_volume *const *inputs, vxm_volume **result)
{
    return cli_apply(
        old, "calc", inputs,
        CLI_TEXTS("expr", formula, "b", inputs[1] ? "@1" : NULL, "c", inputs[1] && inputs[2] ? "@2" : NULL), result);
}

vxm_status cli_frame(cli_old_call *old, vxm_volume *volume, int64_t channel, int64_t time, vxm_volume **result)
{
    return cli_apply(
        old, "select", CLI_VOLUMES(volume),
        CLI_TEXTS("channel", vxm_phrase_of("%" PRId64, channel).text, "time", vxm_phrase_of("%" PRId64, time).text),
        result);
}

vxm_status cli_wrap_text(cli_old_call *old, const char *name, const vxm_text *text, vxm_volume **table)
{
    VXM_TRY(vxm_first_error(old->runtime, VXM_OK));
    VXM_TRY(vxm_wrap_bytes(old->context, name, VXM_TABLE, text->characters, text->length, table));
    return vxm_own_volume(&old->owner, *table);
}

vxm_status cli_warp(cli_old_call *old, vxm_volume *image, vxm_volume *like, vxm_volume *const *transforms,
                    const char *interpolation, vxm_volume **result)
{
    vxm_volume *second = transforms[1];
    return cli_apply(
        old, "warp", CLI_VOLUMES(image, like, transforms[0], second),
        CLI_TEXTS("like", "@1", "transform", "@2", "transform", second ? "@3" : NULL, "interpolation", interpolation),
        result);
}

typedef struct gatherer {
    vxm_collector bytes;
    int64_t row_bytes;
} gatherer;

static int gather_bytes(void *state, const void *data, size_t bytes)
{
    return vxm_collect(&((gatherer *)state)->bytes, data, (int64_t)bytes) != VXM_OK;
}

static int gather_rows(void *state, const double *values, int64_t rows)
{
    return gather_bytes(state, values, (size_t)(rows * ((gatherer *)state)->row_bytes));
}

vxm_status cli_read_numbers(cli_old_call *old, vxm_volume *table, const double **values)
{
    gatherer all = {.bytes.owner = &old->owner};
    for (const char *const *name = vxm_column_names(table); *name; name++)
        all.row_bytes += (int64_t)sizeof **values;
    VXM_TRY(vxm_read_table(table, gather_rows, &all));
    *values = (const double *)all.bytes.data;
    return VXM_OK;
}

vxm_status cli_read_text(cli_old_call *old, vxm_volume *value, char **text)
{
    gatherer all = {.bytes.owner = &old->owner};
    VXM_TRY(vxm_read_bytes(value, gather_bytes, &all));
    VXM_TRY(vxm_collect(&all.bytes, "", 1));
    *text = all.bytes.data;
    return VXM_OK;
}

vxm_status cli_write_text(cli_old_call *old, const char *path, const vxm_text *text, bool force)
{
    vxm_commit commit = {.owner = &old->owner};
    VXM_TRY(vxm_first_error(old->runtime, VXM_OK));
    VXM_TRY(vxm_commit_add_bytes(&commit, path, text->characters, (int64_t)text->length, force));
    return vxm_commit_run(&commit);
}
