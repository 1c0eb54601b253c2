#include "workflow/clij/mosaic.h"

#include "ops/input/open.h"

#include <string.h>

/* With more patches than this, or with twice its own bytes in them, a mosaic becomes one patch. */
enum { MOST_PATCHES = 4096 };

typedef struct held_patch {
    vxm_graph *holder; /* of the values, and of nothing else */
    char *values;
    vxm_box box;
} held_patch;

typedef struct mosaic {
    vxm_reader reader;
    vxm_graph *graph;
    held_patch *patches; /* the oldest first */
    int count;
    int64_t bytes;
} mosaic;

static vxm_status read_mosaic(vxm_reader *reader, const vxm_box *box, void *to)
{
    const mosaic *m = reader->state;
    const int voxel_bytes = vxm_type_size(reader->info.type);
    memset(to, 0, (size_t)(vxm_box_voxels(box) * voxel_bytes));
    for (const held_patch *patch = m->patches; patch < m->patches + m->count; patch++) {
        vxm_box shared = *box;
        bool meets = true;
        for (int axis = 0; axis < 3; axis++) {
            shared.first[axis] = VXM_MAX(box->first[axis], patch->box.first[axis]);
            shared.end[axis] = VXM_MIN(box->end[axis], patch->box.end[axis]);
            meets &= shared.first[axis] < shared.end[axis];
        }
        if (meets)
            VXM_TRY(vxm_box_copy(m->graph->runtime, &shared, voxel_bytes, patch->values, &patch->box, to, box));
    }
    return VXM_OK;
}

/* A part of a mosaic has its reader too, but belongs to another step. */
static const mosaic *mosaic_of(const vxm_volume *image)
{
    const vxm_reader *reader = vxm_is_source(image) ? image->source.reader : NULL;
    const mosaic *m = reader && reader->read == read_mosaic ? reader->state : NULL;
    return m && m->graph == image->graph ? m : NULL;
}

static vxm_status share_patch(mosaic *m, const held_patch *patch)
{
    patch->holder->references++;
    VXM_TRY(vxm_defer(&m->graph->owner, vxm_graph_release, patch->holder));
    m->patches[m->count++] = *patch;
    m->bytes += vxm_box_voxels(&patch->box) * vxm_type_size(m->reader.info.type);
    return VXM_OK;
}

static vxm_status fill_patch(held_patch *patch, vxm_volume *image)
{
    VXM_NEW(&patch->holder->owner, patch->values, vxm_info_bytes(&image->info));
    return vxm_read(image, patch->values, image->info.type, (size_t)vxm_info_bytes(&image->info));
}

static vxm_status compute_patch(mosaic *m, vxm_volume *image, const int64_t at[VXM_AXES])
{
    const vxm_box whole = vxm_box_of(image->info.size);
    held_patch patch = {.box = vxm_box_shift(&whole, at)};
    VXM_TRY(vxm_graph_create(m->graph->engine, &patch.holder));
    vxm_status status = fill_patch(&patch, image);
    if (status == VXM_OK)
        status = share_patch(m, &patch);
    vxm_graph_release(patch.holder);
    return status;
}

static vxm_status start_mosaic(vxm_graph *graph, const vxm_volume *like, int room, mosaic **made)
{
    mosaic *m;
    VXM_NEW(&graph->owner, m, 1);
    VXM_NEW(&graph->owner, m->patches, room);
    m->graph = graph;
    m->reader = (vxm_reader){{.type = like->info.type}, "the image",         "memory",
                             .access.chunk = {1, 1, 1}, .read = read_mosaic, .state = m};
    memcpy(m->reader.info.size, like->info.size, sizeof like->info.size);
    *made = m;
    const vxm_store store = vxm_store_of_reader(&m->reader);
    return vxm_add_input(graph, &m->reader.info, &store, NULL);
}

vxm_status vxm_blank_mosaic(const vxm_volume *like, vxm_volume **result)
{
    vxm_graph *graph;
    mosaic *m;
    VXM_TRY(vxm_begin_graph(vxm_context_of(like), &graph, result));
    return vxm_end_graph(graph, start_mosaic(graph, like, 1, &m), result);
}

/* Without a mosaic to go on from, the image is the first patch. */
static vxm_status extend(vxm_graph *graph, const mosaic *before, vxm_volume *image, vxm_volume *patch,
                         const int64_t at[VXM_AXES])
{
    mosaic *m;
    VXM_TRY(start_mosaic(graph, image, (before ? before->count : 1) + 1, &m));
    VXM_TRY(before ? VXM_OK : compute_patch(m, image, (const int64_t[VXM_AXES]){0}));
    for (int i = 0; before && i < before->count; i++)
        VXM_TRY(share_patch(m, &before->patches[i]));
    return compute_patch(m, patch, at);
}

vxm_status vxm_add_to_mosaic(vxm_volume *image, vxm_volume *patch, const int64_t at[VXM_AXES], vxm_volume **result)
{
    vxm_engine *engine = image->graph->engine;
    const mosaic *before = mosaic_of(image);
    vxm_graph *graph;
    if (before && (before->count >= MOST_PATCHES || before->bytes / 2 >= vxm_info_bytes(&image->info)))
        before = NULL;
    const int64_t more = vxm_info_bytes(&patch->info) + (before ? 0 : vxm_info_bytes(&image->info));
    *result = NULL;
    if (vxm_info_bytes(&patch->info) > vxm_info_bytes(&image->info) / 4 ||
        more > vxm_engine_host_budget(engine) / 2 - vxm_engine_host_in_use(engine))
        return VXM_OK;
    VXM_TRY(vxm_begin_graph(vxm_context_of(image), &graph, result));
    return vxm_end_graph(graph, extend(graph, before, image, patch, at), result);
}
