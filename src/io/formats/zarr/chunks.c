/* Fetching the chunks of a Zarr array from their files or shards. One that is absent is the fill value, so care is
 * taken that a wrong layout or a broken copy does not read as a blank image. */
#include "base/checksum.h"
#include "base/convert.h"
#include "io/formats/zarr/zarr.h"

#include <inttypes.h>
#include <string.h>

typedef struct store {
    vxm_zarr_layout layout;
    atomic_int_fast64_t loaded, absent;
    bool has_chunks;
    vxm_phrase stray; /* a name that looks like a chunk's, but not as the metadata states */
} store;

/* The file that a lane has open: a chunk, or a shard with its index. */
typedef struct holder {
    vxm_owner owner;
    char path[VXM_PATH_SIZE]; /* empty if there is none */
    vxm_file *file;           /* NULL if it is absent */
    uint64_t *index;
} holder;

static void close_holder(void *object)
{
    holder *held = object;
    vxm_empty(&held->owner);
    held->path[0] = '\0';
    held->file = NULL;
}

static vxm_status damaged(const vxm_file *file, const char *cause)
{
    return VXM_FAIL(file->runtime, VXM_ERROR_INPUT, "%s is damaged or truncated: %s. Copy or export it again",
                    file->path, cause);
}

static vxm_status read_index(const vxm_zarr_layout *layout, const holder *held)
{
    const int64_t bytes = layout->index_bytes + (layout->index_checked ? 4 : 0);
    if (held->file->size < bytes)
        return damaged(held->file, "it is shorter than its index");
    VXM_TRY(vxm_file_read(held->file, layout->index_first ? 0 : held->file->size - bytes, bytes, held->index));
    if (layout->index_checked &&
        vxm_crc32c(held->index, layout->index_bytes) != (uint32_t)held->index[layout->index_bytes / 8])
        return damaged(held->file, "the checksum of its index is wrong");
    if (layout->index_big_endian)
        vxm_swap_bytes(layout->index_bytes / 8, 8, held->index);
    return VXM_OK;
}

static vxm_status hold(const vxm_zarr_layout *layout, vxm_lane *lane, const int64_t *place)
{
    holder *held = lane->state;
    if (!held) {
        VXM_NEW(&lane->owner, held, 1);
        VXM_NEW(&lane->owner, held->index, layout->index_bytes / 8 + 1);
        held->owner.runtime = lane->owner.runtime;
        VXM_TRY(vxm_defer(&lane->owner, close_holder, held));
        lane->state = held;
    }
    char path[sizeof held->path];
    path[0] = '\0';
    vxm_append(path, sizeof path, "%s%s", layout->path, layout->prefixed ? "/c" : "");
    for (int d = 0; d < layout->rank; d++)
        vxm_append(path, sizeof path, "%c%" PRId64, d || layout->prefixed ? layout->separator : '/',
                   place[d] / layout->per_shard[d]);
    if (strcmp(path, held->path) == 0)
        return VXM_OK;
    close_holder(held);
    if (!vxm_path_is_absent(path))
        VXM_TRY(vxm_file_open(&held->owner, path, &held->file));
    if (held->file && layout->sharded)
        VXM_TRY(read_index(layout, held));
    memcpy(held->path, path, strlen(path) + 1);
    return VXM_OK;
}

static void fill(const vxm_zarr_layout *layout, char *to)
{
    const int64_t bytes = layout->source.chunk_bytes;
    int64_t done = layout->source.codecs.value_bytes;
    memcpy(to, layout->fill, (size_t)done);
    for (; done < bytes; done *= 2)
        memcpy(to + done, to, (size_t)VXM_MIN(done, bytes - done));
}

static vxm_status load(const vxm_chunk_source *source, vxm_lane *lane, const int64_t *place, void *to)
{
    store *all = source->state;
    const vxm_zarr_layout *layout = &all->layout;
    VXM_TRY(hold(layout, lane, place));
    const holder *held = lane->state;
    const uint64_t size = held->file ? (uint64_t)held->file->size : 0;
    int64_t entry = 0;
    for (int d = 0; d < layout->rank; d++)
        entry = entry * layout->per_shard[d] + place[d] % layout->per_shard[d];
    const uint64_t offset = layout->sharded ? held->index[2 * entry] : 0;
    const uint64_t bytes = layout->sharded ? held->index[2 * entry + 1] : size;
    all->loaded++;
    if (!held->file || (offset == UINT64_MAX && bytes == UINT64_MAX)) {
        all->absent++;
        fill(layout, to);
        return VXM_OK;
    }
    if (offset > size || bytes > size - offset)
        return damaged(held->file, "its index points past its end");
    if (bytes > (uint64_t)lane->coder.room)
        return damaged(held->file, "it holds more than a chunk of the stated size");
    VXM_TRY(vxm_file_read(held->file, (int64_t)offset, (int64_t)bytes, lane->coder.packed));
    if (!vxm_decode(&lane->coder, (int64_t)bytes, to, source->chunk_bytes))
        return damaged(held->file, "it does not decode to a chunk of the stated size");
    if (layout->big_endian)
        vxm_swap_bytes(source->chunk_bytes / source->codecs.value_bytes, source->codecs.value_bytes, to);
    return VXM_OK;
}

static vxm_status look_at_name(void *state, const char *name, bool *stop)
{
    store *all = state;
    const vxm_zarr_layout *layout = &all->layout;
    const bool prefixed = name[0] == 'c';
    int dots = 0;
    for (const char *at = name; *at; at++)
        dots += *at == '.';
    if (name[0] == '.' || name[prefixed + strspn(name + prefixed, "0123456789.")])
        return VXM_OK;
    all->stray = vxm_phrase_of("%s", name);
    all->has_chunks = *stop =
        prefixed == layout->prefixed && dots == (layout->separator == '.' ? layout->rank - 1 + prefixed : 0);
    return VXM_OK;
}

static vxm_status check_names(vxm_array *array, store *all)
{
    vxm_zarr_layout *layout = &all->layout;
    VXM_TRY(vxm_folder_visit(array->runtime, layout->path, look_at_name, all));
    if (!all->has_chunks && *all->stray.text && !layout->separator_stated) {
        layout->separator = '/'; /* early writers nested their chunks without saying so */
        VXM_TRY(vxm_folder_visit(array->runtime, layout->path, look_at_name, all));
    }
    if (!all->has_chunks && *all->stray.text)
        return VXM_BAD_FILE(array,
                            "has chunks with names like '%s', which is not how its metadata says they are named. "
                            "Correct the separator there, or export it again",
                            all->stray.text);
    if (!all->has_chunks)
        VXM_FILE_NOTICE(array, VXM_WARNING, "%s has no chunks at all, so every voxel is the fill value", layout->path);
    return VXM_OK;
}

static vxm_status verify(vxm_array *array)
{
    store *all = vxm_chunk_source_of(array)->state;
    if (all->absent && all->has_chunks)
        vxm_notify(array->runtime, VXM_NOTE,
                   "%" PRId64 " of %" PRId64 " chunks read from %s are absent, and so hold the fill value",
                   (int64_t)all->absent, (int64_t)all->loaded, all->layout.path);
    all->absent = all->loaded = 0;
    return VXM_OK;
}

vxm_status vxm_zarr_serve(vxm_array *array, const vxm_zarr_layout *layout)
{
    store *all;
    char *path;
    VXM_NEW(array->owner, all, 1);
    VXM_TRY(vxm_own_text(array->owner, &path, "%s", layout->path));
    all->layout = *layout;
    all->layout.path = path;
    all->layout.source.load = load;
    all->layout.source.state = all;
    VXM_TRY(vxm_array_use_chunks(array, &all->layout.source));
    array->verify = verify;
    return check_names(array, all);
}
