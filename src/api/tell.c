/* The notes that end a job from files to files. */
#include "api/context.h"
#include "engine/graph/result_set.h"

#include <inttypes.h>

static vxm_phrase plural(int64_t count, const char *noun)
{
    return vxm_phrase_of("%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
}

/* A resumed job does not count the rows of earlier runs. */
static vxm_phrase size_of(const vxm_node *node, int64_t rows, bool resumed)
{
    if (node->type == VXM_IMAGE)
        return vxm_phrase_of(" (%s)", vxm_size_text(node->info.size).text);
    return node->columns && (rows || !resumed) ? vxm_phrase_of(" (%s)", plural(rows, "row").text) : (vxm_phrase){""};
}

void vxm_tell_of_outputs(vxm_volume *const *volumes, const char *const *paths, int count, const char *const *options)
{
    vxm_runtime *runtime = volumes[0]->graph->runtime;
    const vxm_record *record = &volumes[0]->graph->engine->record;
    const char *part = vxm_option(options, "part");
    if (record->sharing.parts && record->sharing.pass + 1 < record->sharing.passes && !record->dry_run) {
        vxm_notify(runtime, VXM_NOTE, "did pass %d of part %s of %s in %.2f s", record->sharing.pass, part, paths[0],
                   record->seconds);
        return;
    }
    for (int i = 0, file = 0; i < count && !record->dry_run; i++) {
        const vxm_result_set *set = volumes[i]->type == VXM_RESULTS ? volumes[i]->graph->results : NULL;
        const bool last = i + 1 == count && *record->device;
        const vxm_phrase end =
            last ? vxm_phrase_of(" on %s in %.2f s", record->device, record->seconds) : (vxm_phrase){""};
        if (set && !set->count)
            continue;
        if (part)
            vxm_notify(runtime, VXM_NOTE, "%s part %s of %s%s", set ? "did" : "wrote", part, paths[i], end.text);
        else if (set)
            vxm_notify(runtime, VXM_NOTE, "wrote %s named %s_*%s", plural(set->count, "file").text, paths[i], end.text);
        else
            vxm_notify(runtime, VXM_NOTE, "wrote %s%s%s", paths[i],
                       size_of(volumes[i], record->table_rows[file++], vxm_option(options, "resume")).text, end.text);
    }
}
