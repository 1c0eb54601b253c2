/* Telling whether a volume that is made again reads the same files. */
#include "api/context.h"
#include "api/registry.h"
#include "base/checksum.h"
#include "base/fingerprint.h"

enum { BLOCK_BYTES = 1 << 16, SAMPLE_BYTES = 1 << 18 /* of an image, which opening it must not wait for */ };

static vxm_status add_contents(vxm_owner *owner, const char *path, uint64_t *stamp)
{
    vxm_file *file;
    char *block;
    VXM_NEW(owner, block, BLOCK_BYTES);
    VXM_TRY(vxm_file_open(owner, path, &file));
    for (int64_t at = 0; at < file->size; at += BLOCK_BYTES) {
        const int64_t bytes = VXM_MIN(BLOCK_BYTES, file->size - at);
        VXM_TRY(vxm_file_read(file, at, bytes, block));
        *stamp = vxm_crc64(*stamp, block, bytes);
    }
    return VXM_OK;
}

static vxm_status add_files(const vxm_graph *graph, uint64_t *stamp)
{
    for (const char *const *path = graph->files; path && *path; path++) {
        const vxm_path_facts facts = vxm_path_look(*path);
        vxm_owner owner = {.runtime = graph->runtime};
        const vxm_status status = facts.exists && !facts.folder ? add_contents(&owner, *path, stamp) : VXM_OK;
        vxm_empty(&owner);
        VXM_TRY(status);
    }
    return VXM_OK;
}

static vxm_status add_images(vxm_owner *owner, const vxm_file_link *links, uint64_t *stamp)
{
    vxm_fingerprint files = {.owner = owner};
    uint64_t sum;
    for (const vxm_file_link *link = links; link; link = link->next) {
        *stamp = vxm_crc64(*stamp, &link->stamp, sizeof link->stamp);
        if (link->path && !link->chunks)
            VXM_TRY(vxm_fingerprint_add(&files, link->path));
    }
    VXM_TRY(vxm_fingerprint_take(&files, SAMPLE_BYTES, &sum));
    *stamp = vxm_crc64(*stamp, &sum, sizeof sum);
    return VXM_OK;
}

static vxm_status add_source(const vxm_node *source, uint64_t *stamp)
{
    vxm_owner owner = {.runtime = source->graph->runtime};
    const vxm_status status = source->source.reader ? add_images(&owner, source->source.reader->files, stamp) : VXM_OK;
    vxm_empty(&owner);
    return status;
}

static vxm_status add_step(void *stamp, vxm_graph *step)
{
    if (step->origin)
        VXM_TRY(add_source(step->origin, stamp));
    return add_files(step, stamp);
}

vxm_status vxm_stamp_files(vxm_volume *volume, uint64_t *stamp)
{
    vxm_begin_call(vxm_context_of(volume));
    *stamp = 0;
    return vxm_visit_steps(&volume, 1, add_step, stamp);
}
