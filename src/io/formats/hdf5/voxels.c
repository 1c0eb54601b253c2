/* Serving slabs of HDF5 datasets. libhdf5 works on one thread, so it is asked for as little as may be: plain datasets
 * are read by offset, and chunks with known filters are fetched packed and decoded in parallel. */
#include "base/convert.h"
#include "io/formats/hdf5/hdf5.h"

#include <inttypes.h>
#include <string.h>

/* For libhdf5's metadata and conversion buffers. */
#define LIBRARY_BYTES (4 * VXM_MIB)

typedef struct source {
    vxm_array *array;
    hid_t file;
    const char *pattern;
    vxm_hdf5_dataset first;
    int outer; /* dimensions that count datasets */
    vxm_chunk_source chunks;

    /* Changed only within the library's lock. */
    vxm_owner owner;
    int64_t frame; /* whose dataset is open; -1 if none is */
    hid_t dataset;
    bool direct;            /* its chunks are as `chunks` says */
    int64_t loaded, absent; /* chunks */
} source;

/* False unless voxmill can decode the chunks itself. */
static bool list_codecs(hid_t settings, vxm_codecs *codecs)
{
    unsigned options = 0;
    const int count = vxm_h5->H5Pget_nfilters(settings);
    if (vxm_h5->H5Pget_layout(settings) != H5D_CHUNKED || count < 0 || count > VXM_MOST_CODECS ||
        vxm_h5->H5Pget_chunk_opts(settings, &options) < 0 || options)
        return false;
    for (int i = 0; i < count; i++) {
        const int codec =
            vxm_hdf5_codec(vxm_h5->H5Pget_filter2(settings, (unsigned)i, NULL, NULL, NULL, 0, NULL, NULL));
        if (codec < 0)
            return false;
        codecs->step[i] = (vxm_codec)codec;
    }
    codecs->count = count;
    return true;
}

static vxm_status select_part(source *all, const int64_t *first)
{
    const int64_t frame = all->outer ? first[0] * all->array->shape[1] + first[1] : 0;
    if (frame == all->frame)
        return VXM_OK;
    vxm_empty(&all->owner);
    all->frame = -1;
    vxm_hdf5_dataset found = all->first;
    if (frame) {
        const vxm_phrase name = vxm_phrase_of(all->pattern, (int)first[0], (int)first[1]);
        const hid_t object = vxm_hdf5_own(&all->owner, vxm_h5->H5Oopen(all->file, name.text, H5P_DEFAULT));
        if (object < 0 || !vxm_hdf5_look(&all->owner, object, &found))
            return VXM_HDF5_FAILURE(all->array);
        found.settings = vxm_hdf5_own(&all->owner, vxm_h5->H5Dget_create_plist(object));
    }
    vxm_codecs codecs = {.value_bytes = all->chunks.codecs.value_bytes};
    hsize_t chunk[VXM_MAX_RANK] = {0};
    all->direct = found.plain && found.big_endian == all->first.big_endian && list_codecs(found.settings, &codecs) &&
                  memcmp(&codecs, &all->chunks.codecs, sizeof codecs) == 0 &&
                  vxm_h5->H5Pget_chunk(found.settings, found.rank, chunk) >= 0 &&
                  memcmp(chunk, all->first.chunk, sizeof chunk) == 0;
    all->dataset = found.id;
    all->frame = frame;
    return vxm_check_cancelled(all->owner.runtime);
}

/* Has libhdf5 read a slab into the corner of an array of the size `room`. */
static vxm_status read_through(source *all, const vxm_slab *slab, const int64_t *room, void *to)
{
    const hsize_t corner[VXM_MAX_RANK] = {0};
    hsize_t first[VXM_MAX_RANK];
    hsize_t count[VXM_MAX_RANK];
    hsize_t sides[VXM_MAX_RANK];
    for (int d = 0; d < all->first.rank; d++) {
        first[d] = (hsize_t)slab->first[all->outer + d];
        count[d] = (hsize_t)slab->count[all->outer + d];
        sides[d] = (hsize_t)room[all->outer + d];
    }
    vxm_owner owner = {.runtime = all->owner.runtime};
    vxm_hdf5_enter();
    vxm_status status = select_part(all, slab->first);
    const hid_t stored = vxm_hdf5_own(&owner, vxm_h5->H5Dget_space(all->dataset));
    const hid_t memory = vxm_hdf5_own(&owner, vxm_h5->H5Screate_simple(all->first.rank, sides, NULL));
    if (status == VXM_OK &&
        (vxm_h5->H5Sselect_hyperslab(stored, H5S_SELECT_SET, first, NULL, count, NULL) < 0 ||
         vxm_h5->H5Sselect_hyperslab(memory, H5S_SELECT_SET, corner, NULL, count, NULL) < 0 ||
         vxm_h5->H5Dread(all->dataset, all->first.memory_type, memory, stored, H5P_DEFAULT, to) < 0))
        status = VXM_HDF5_FAILURE(all->array);
    vxm_empty(&owner);
    vxm_hdf5_leave();
    return status;
}

/* Returns 0 for a chunk that is left to libhdf5: one that is absent, or was stored without some of its filters. */
static int64_t fetch_packed(source *all, const vxm_slab *slab, const vxm_coder *coder, bool *absent)
{
    hsize_t first[VXM_MAX_RANK];
    hsize_t bytes = 0;
    uint32_t skipped = 0;
    for (int d = 0; d < all->first.rank; d++)
        first[d] = (hsize_t)slab->first[all->outer + d];
    vxm_hdf5_enter();
    const bool chunked = select_part(all, slab->first) == VXM_OK && all->first.layout == H5D_CHUNKED;
    *absent = chunked && (vxm_h5->H5Dget_chunk_storage_size(all->dataset, first, &bytes) < 0 || bytes == 0);
    all->loaded++;
    all->absent += *absent;
    const bool fetched = chunked && !*absent && all->direct && bytes <= (hsize_t)coder->room &&
                         vxm_h5->H5Dread_chunk(all->dataset, H5P_DEFAULT, first, &skipped, coder->packed) >= 0;
    vxm_hdf5_leave();
    return fetched && !skipped ? (int64_t)bytes : 0;
}

static vxm_status load_chunk(const vxm_chunk_source *chunks, vxm_lane *lane, const int64_t *place, void *to)
{
    source *all = chunks->state;
    const vxm_array *array = all->array;
    vxm_slab slab = {0};
    for (int d = 0; d < array->rank; d++) {
        slab.first[d] = place[d] * array->chunk[d];
        slab.count[d] = VXM_MIN(array->chunk[d], array->shape[d] - slab.first[d]);
    }
    bool absent;
    const int64_t bytes = fetch_packed(all, &slab, &lane->coder, &absent);
    /* If the dataset says never to fill, libhdf5 leaves what was not written as it finds it. */
    if (absent || all->first.layout == H5D_VIRTUAL)
        memset(to, 0, (size_t)chunks->chunk_bytes);
    if (!bytes)
        return read_through(all, &slab, array->chunk, to);
    if (!vxm_decode(&lane->coder, bytes, to, chunks->chunk_bytes))
        return VXM_BAD_FILE(array, "is damaged: one of its chunks does not decode. Copy or export it again");
    if (all->first.big_endian)
        vxm_swap_bytes(chunks->chunk_bytes / chunks->codecs.value_bytes, chunks->codecs.value_bytes, to);
    return VXM_OK;
}

static vxm_status read_slab(vxm_array *array, const vxm_slab *slab, void *to)
{
    source *all = array->state;
    const int64_t frames = vxm_slab_values(slab, all->outer);
    const int64_t bytes = vxm_slab_values(slab, array->rank) / frames * vxm_type_size(array->info.type);
    memset(to, 0, (size_t)(frames * bytes));
    for (int64_t i = 0; i < frames; i++) {
        vxm_slab part = *slab;
        part.first[0] += all->outer ? i / slab->count[1] : 0;
        part.first[1] += all->outer ? i % slab->count[1] : 0;
        VXM_TRY(read_through(all, &part, slab->count, (char *)to + i * bytes));
    }
    return VXM_OK;
}

static vxm_status report_absent(vxm_array *array)
{
    source *all = vxm_chunk_source_of(array)->state;
    if (all->absent)
        vxm_notify(array->runtime, VXM_NOTE,
                   "%" PRId64 " of %" PRId64 " chunks read from %s were never written, and so hold the fill value",
                   all->absent, all->loaded, array->path);
    all->absent = all->loaded = 0;
    return VXM_OK;
}

static void close_source(void *object)
{
    vxm_empty(&((source *)object)->owner);
}

vxm_status vxm_hdf5_serve(vxm_array *array, const vxm_hdf5_image *image, const vxm_hdf5_dataset *first,
                          vxm_stream stream)
{
    if (!image->pattern && first->layout == H5D_CONTIGUOUS && first->plain && first->in_own_file &&
        vxm_h5->H5Pget_external_count(first->settings) == 0 && vxm_h5->H5Dget_storage_size(first->id) > 0)
        return vxm_array_use_raw(array, stream, (int64_t)vxm_h5->H5Dget_offset(first->id), first->big_endian);
    source *all;
    VXM_NEW(array->owner, all, 1);
    *all = (source){.array = array,
                    .file = image->file,
                    .pattern = image->pattern,
                    .first = *first,
                    .outer = array->rank - first->rank,
                    .chunks = {.load = load_chunk, .state = all},
                    .owner.runtime = array->runtime,
                    .frame = -1};
    VXM_TRY(vxm_defer(array->owner, close_source, all));
    array->access.workspace_bytes = VXM_MIN(LIBRARY_BYTES, array->options->workspace_limit / 4);
    if (!first->chunk[0]) {
        if (first->layout == H5D_CONTIGUOUS && vxm_h5->H5Pget_external_count(first->settings) == 0 &&
            vxm_h5->H5Dget_storage_size(first->id) == 0)
            VXM_FILE_NOTICE(array, VXM_WARNING, "%s:%s was never written, so every voxel is the fill value",
                            array->path, image->name);
        array->access.by_rows = true;
        array->read = read_slab;
        array->state = all;
        return VXM_OK;
    }
    const bool direct = list_codecs(first->settings, &all->chunks.codecs);
    if (!direct)
        all->chunks.codecs = (vxm_codecs){0};
    VXM_TRY(vxm_array_use_chunks(array, &all->chunks));
    array->verify = report_absent;
    if (!direct) {
        array->access.seconds_per_byte = 4e-9 * array->runtime->threads;
        array->access.workspace_bytes += 2 * all->chunks.chunk_bytes;
    }
    return VXM_OK;
}
