/* Stamps of the files behind each source, taken before and after the work. */
#include "engine/exec/inputs.h"

#include "base/random.h"
#include "engine/storage/state.h"

/* A job that reads less than this share of a folder of chunks does not look at every chunk twice. */
enum { LEAST_SHARE = 16 };

typedef struct vxm_watched_input {
    const vxm_reader *reader;
    bool every_chunk;
    uint64_t stamp;
    struct vxm_watched_input *previous;
} watched;

static vxm_status refuse(vxm_runtime *runtime, const char *name, const char *when)
{
    return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                    "%s was changed, replaced or moved %s, so the result could mix two versions. Open it and run this "
                    "again, once nothing writes to it",
                    name, when);
}

/* A file that is held open stays as it was when another takes its name. */
static bool is_as_opened(const vxm_file_link *link, const vxm_path_facts *now)
{
    if (now->exists && vxm_same_file(link->id, now->id))
        return now->stamp == link->stamp;
    return link->held;
}

static vxm_status take_stamp(vxm_runtime *runtime, const watched *input, bool first, uint64_t *stamp)
{
    *stamp = 0;
    for (const vxm_file_link *link = input->reader->files; link; link = link->next) {
        uint64_t chunks = 0;
        if (!link->path)
            continue;
        const vxm_path_facts now = vxm_path_look(link->path);
        if (first && !is_as_opened(link, &now))
            return refuse(runtime, link->path, "since it was opened");
        if (link->chunks && input->every_chunk && now.exists)
            VXM_TRY(vxm_folder_stamp(runtime, link->path, &chunks));
        *stamp = vxm_scramble(*stamp + now.id.number) + now.stamp + chunks;
    }
    return VXM_OK;
}

static vxm_status watch_source(vxm_input_watch *watch, const vxm_node *source, bool partly)
{
    const vxm_reader *reader = source->source.reader;
    watched *made;
    if (!reader || !reader->files || (watch->last && watch->last->reader == reader))
        return VXM_OK;
    VXM_NEW(watch->owner, made, 1);
    *made = (watched){reader, !partly && LEAST_SHARE * vxm_info_voxels(&source->info) >= vxm_info_voxels(&reader->info),
                      .previous = watch->last};
    watch->last = made;
    return take_stamp(watch->owner->runtime, made, true, &made->stamp);
}

vxm_status vxm_watch_inputs(vxm_input_watch *watch, vxm_node *const *volumes, int count, bool partly)
{
    vxm_node_list list;
    VXM_TRY(vxm_list_nodes(volumes, count, true, &list));
    for (int i = 0; i < list.count; i++) {
        for (const vxm_node *node = list.nodes[i]; node && vxm_is_source(node) && !node->state->ready;
             node = node->viewed)
            VXM_TRY(watch_source(watch, node, partly));
    }
    return VXM_OK;
}

vxm_status vxm_check_inputs(const vxm_input_watch *watch)
{
    for (const watched *input = watch->last; input; input = input->previous) {
        uint64_t stamp;
        VXM_TRY(take_stamp(watch->owner->runtime, input, false, &stamp));
        if (stamp != input->stamp)
            return refuse(watch->owner->runtime, input->reader->name, "while it was being read");
    }
    return VXM_OK;
}
