/* Fetching the chunks of a Zarr array from their files or shards. One that is absent is the fill value, so care is
 * taken that a wrong layout or a broken copy does not read as a blank image. */
#include "base/checksum.h"
#include "base/convert.h"
#include "io/formats/zarr/zarr.h"

#include <inttypes.h>
#include <string.h>

typedef struct store {
    const vxm_array *array;
    vxm_zarr_layout layout;
    vxm_zarr_remote *remote; /* or NULL */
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

vxm_status vxm_zarr_damaged(vxm_runtime *runtime, const char *path, const char *cause)
{
    return VXM_FAIL(runtime, VXM_ERROR_INPUT, "%s is damaged or truncated: %s. Copy or export it again", path, cause);
}

void vxm_zarr_chunk_path(const vxm_zarr_layout *layout, char separator, const int64_t *place, char path[VXM_PATH_SIZE])
{
    path[0] = '\0';
    vxm_append(path, VXM_PATH_SIZE, "%s%s", layout->path, layout->prefixed ? "/c" : "");
    for (int i = 0; i < layout->rank; i++) {
        const int d = layout->is_n5 ? layout->rank - 1 - i : i;
        vxm_append(path, VXM_PATH_SIZE, "%c%" PRId64, i || layout->prefixed ? separator : '/',
                   place[d] / layout->per_shard[d]);
    }
}

vxm_status vxm_zarr_check_index(vxm_runtime *runtime, const vxm_zarr_layout *layout, const char *path, uint64_t *index)
{
    if (layout->index_checked && vxm_crc32c(index, layout->index_bytes) != (uint32_t)index[layout->index_bytes / 8])
        return vxm_zarr_damaged(runtime, path, "the checksum of its index is wrong");
    if (layout->index_big_endian)
        vxm_swap_bytes(layout->index_bytes / 8, 8, index);
    return VXM_OK;
}

const uint64_t *vxm_zarr_index_entry(const vxm_zarr_layout *layout, const uint64_t *index, const int64_t *place)
{
    int64_t entry = 0;
    for (int d = 0; d < layout->rank; d++)
        entry = entry * layout->per_shard[d] + place[d] % layout->per_shard[d];
    return index + 2 * entry;
}

static vxm_status read_index(const vxm_zarr_layout *layout, const holder *held)
{
    const vxm_file *file = held->file;
    const int64_t bytes = layout->index_bytes + (layout->index_checked ? 4 : 0);
    if (file->size < bytes)
        return vxm_zarr_damaged(file->runtime, file->path, "it is shorter than its index");
    VXM_TRY(vxm_file_read(file, layout->index_first ? 0 : file->size - bytes, bytes, held->index));
    return vxm_zarr_check_index(file->runtime, layout, file->path, held->index);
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
    vxm_zarr_chunk_path(layout, layout->separator, place, path);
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

/* Into the lane's `packed`. `bytes` is -1 for a chunk that is absent. */
static vxm_status read_packed(const vxm_zarr_layout *layout, vxm_lane *lane, const int64_t *place, int64_t *bytes)
{
    VXM_TRY(hold(layout, lane, place));
    const holder *held = lane->state;
    const vxm_file *file = held->file;
    const uint64_t whole[] = {0, file ? (uint64_t)file->size : 0};
    const uint64_t *entry = layout->sharded ? vxm_zarr_index_entry(layout, held->index, place) : whole;
    *bytes = -1;
    if (!file || (entry[0] == UINT64_MAX && entry[1] == UINT64_MAX))
        return VXM_OK;
    if (entry[0] > whole[1] || entry[1] > whole[1] - entry[0])
        return vxm_zarr_damaged(file->runtime, file->path, "its index points past its end");
    if (entry[1] > (uint64_t)lane->coder.room)
        return vxm_zarr_damaged(file->runtime, file->path, "it holds more than a chunk of the stated size");
    *bytes = (int64_t)entry[1];
    return vxm_file_read(file, (int64_t)entry[0], *bytes, lane->coder.packed);
}

static vxm_status load(const vxm_chunk_source *source, vxm_lane *lane, const int64_t *place, void *to)
{
    store *all = source->state;
    const vxm_zarr_layout *layout = &all->layout;
    int64_t bytes;
    VXM_TRY(all->remote ? vxm_zarr_remote_fetch(all->remote, lane, place, &bytes)
                        : read_packed(layout, lane, place, &bytes));
    all->loaded++;
    if (bytes < 0) {
        all->absent++;
        fill(layout, to);
        return VXM_OK;
    }
    if (!(layout->is_n5 ? vxm_n5_decode(all->array, layout, place, &lane->coder, bytes, to)
                        : vxm_decode(&lane->coder, bytes, to, source->chunk_bytes))) {
        char path[VXM_PATH_SIZE];
        vxm_zarr_chunk_path(layout, layout->separator, place, path);
        return vxm_zarr_damaged(lane->owner.runtime, path, "it does not decode to a chunk of the stated size");
    }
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
    if (all->absent && (all->has_chunks || all->remote))
        vxm_notify(array->runtime, all->remote && all->absent == all->loaded ? VXM_WARNING : VXM_NOTE,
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
    all->array = array;
    if (layout->site)
        VXM_TRY(vxm_zarr_remote_start(array, &all->layout, &all->remote));
    VXM_TRY(vxm_array_use_chunks(array, &all->layout.source));
    array->verify = verify;
    return layout->site ? VXM_OK : check_names(array, all);
}
