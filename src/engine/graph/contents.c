/* The names of the types of values, and their bytes. */
#include "engine/graph/contents.h"

#include "base/text.h"
#include "io/model.h"

#include <string.h>

static const struct {
    const char *noun, *extension;
} types[] = {[VXM_IMAGE] = {"an image", NULL},
             [VXM_TABLE] = {"a table", ".csv"},
             [VXM_TRANSFORM] = {"a transform", ".txt"},
             [VXM_MODEL] = {"a model", VXM_MODEL_EXTENSION},
             [VXM_PICTURE] = {"a picture", ".png"},
             [VXM_LIST] = {"a list of numbers", NULL},
             [VXM_MESH] = {"a mesh", NULL},
             [VXM_RESULTS] = {"a set of results", NULL}};

const char *vxm_value_noun(vxm_value_type type)
{
    return types[type].noun;
}

const char *vxm_value_extension(vxm_value_type type)
{
    return types[type].extension;
}

vxm_status vxm_collect(void *collector, const void *data, int64_t bytes)
{
    vxm_collector *all = collector;
    if (all->bytes + bytes > all->room) {
        const char *before = all->data;
        all->room = 2 * (all->bytes + bytes) + 4 * VXM_KIB;
        VXM_NEW(all->owner, all->data, all->room);
        if (all->bytes)
            memcpy(all->data, before, (size_t)all->bytes);
    }
    memcpy(all->data + all->bytes, data, (size_t)bytes);
    all->bytes += bytes;
    return VXM_OK;
}

static vxm_status write_matrix(const vxm_affine *matrix, const vxm_sink *sink)
{
    char text[512] = "";
    for (int i = 0; i < 12; i++)
        vxm_append(text, sizeof text, "%.17g%c", matrix->m[i / 4][i % 4], i % 4 < 3 ? ' ' : '\n');
    vxm_append(text, sizeof text, "0 0 0 1\n");
    return sink->write(sink->state, text, (int64_t)strlen(text));
}

vxm_status vxm_write_contents(vxm_runtime *runtime, const vxm_contents *contents, const vxm_sink *sink)
{
    if (contents->matrix)
        return write_matrix(contents->matrix, sink);
    if (contents->stored)
        return sink->write(sink->state, contents->stored, contents->stored_bytes);
    vxm_owner owner = {.runtime = runtime};
    const vxm_status status = contents->bytes(contents->state, &owner, sink);
    vxm_empty(&owner);
    return status;
}
