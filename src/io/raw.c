/* Slabs of dense arrays. A slab is a number of equal runs of consecutive bytes; plain files are read in parallel. */
#include "io/raw.h"

#include "base/convert.h"
#include "base/pool.h"

#include <inttypes.h>
#include <string.h>

/* Reading through a gap of up to SMALL_GAP bytes is cheaper than another system call. */
enum { TASK_BYTES = 512 << 10, MAPPED_TASK_BYTES = 1 << 20, SPAN_BYTES = 32 << 10, SMALL_GAP = 2 << 10 };

vxm_status vxm_stream_open(vxm_array *array, const char *path, vxm_stream *stream)
{
    vxm_file *file;
    unsigned char magic[2] = {0};
    VXM_TRY(vxm_array_open_file(array, path, &file));
    VXM_TRY(vxm_file_read(file, 0, VXM_MIN(file->size, 2), magic));
    *stream = (vxm_stream){.file = file};
    return magic[0] == 0x1f && magic[1] == 0x8b ? vxm_gzip_open(array->owner, file, 0, &stream->gzip) : VXM_OK;
}

vxm_status vxm_stream_read(vxm_stream stream, int64_t offset, int64_t bytes, void *to)
{
    return stream.gzip ? vxm_gzip_read(stream.gzip, offset, bytes, to, NULL)
                       : vxm_file_read(stream.file, offset, bytes, to);
}

vxm_status vxm_stream_peek(vxm_stream stream, int64_t bytes, void *to, int64_t *got)
{
    *got = VXM_MIN(bytes, stream.file->size);
    return stream.gzip ? vxm_gzip_read(stream.gzip, 0, bytes, to, got) : vxm_file_read(stream.file, 0, *got, to);
}

typedef struct runs {
    const vxm_raw *raw;
    int64_t start; /* of the first run in the stream */
    int64_t bytes; /* of each */
    int64_t total_bytes;
    int levels; /* dimensions that count the runs, fastest first */
    int64_t count[VXM_MAX_RANK];
    int64_t stride[VXM_MAX_RANK];
    char *memory;
} runs;

static runs runs_of(const vxm_raw *raw, const vxm_slab *slab)
{
    runs all = {.raw = raw, .start = raw->offset, .bytes = raw->value_bytes};
    int64_t stride = raw->value_bytes;
    for (int d = raw->rank - 1; d >= 0; d--) {
        const int last = all.levels - 1;
        all.start += slab->first[d] * stride;
        if (last < 0 && all.bytes == stride) {
            all.bytes *= slab->count[d];
        } else if (last >= 0 && all.count[last] * all.stride[last] == stride) {
            all.count[last] *= slab->count[d];
        } else if (slab->count[d] > 1) {
            all.count[all.levels] = slab->count[d];
            all.stride[all.levels++] = stride;
        }
        stride *= raw->shape[d];
    }
    all.total_bytes = vxm_slab_values(slab, raw->rank) * raw->value_bytes;
    return all;
}

/* Where byte `at` of the slab lies in the stream. */
static int64_t offset_of(const runs *all, int64_t at)
{
    int64_t offset = all->start + at % all->bytes;
    int64_t run = at / all->bytes;
    for (int level = 0; level < all->levels; level++) {
        offset += run % all->count[level] * all->stride[level];
        run /= all->count[level];
    }
    return offset;
}

/* How many whole runs from byte `at` are best fetched with their gaps, in one read. */
static int64_t close_runs(const runs *all, int64_t at, int64_t end)
{
    if (all->levels == 0 || at % all->bytes || all->stride[0] - all->bytes > SMALL_GAP)
        return 0;
    const int64_t in_line = all->count[0] - at / all->bytes % all->count[0];
    return VXM_MIN(VXM_MIN(in_line, (end - at) / all->bytes), SPAN_BYTES / all->stride[0]);
}

static vxm_status read_part(void *state, int64_t index, int worker)
{
    (void)worker;
    const runs *all = state;
    const vxm_raw *raw = all->raw;
    const int64_t first = index * TASK_BYTES;
    const int64_t end = VXM_MIN(first + TASK_BYTES, all->total_bytes);
    for (int64_t at = first; at < end;) {
        const int64_t together = close_runs(all, at, end);
        if (together < 2) {
            const int64_t bytes = VXM_MIN(all->bytes - at % all->bytes, end - at);
            VXM_TRY(vxm_stream_read(raw->stream, offset_of(all, at), bytes, all->memory + at));
            at += bytes;
            continue;
        }
        char span[SPAN_BYTES];
        VXM_TRY(vxm_stream_read(raw->stream, offset_of(all, at), (together - 1) * all->stride[0] + all->bytes, span));
        for (int64_t run = 0; run < together; run++, at += all->bytes)
            memcpy(all->memory + at, span + run * all->stride[0], (size_t)all->bytes);
    }
    if (raw->swapped)
        vxm_swap_bytes((end - first) / raw->value_bytes, raw->value_bytes, all->memory + first);
    return VXM_OK;
}

vxm_status vxm_raw_read(const vxm_raw *raw, const vxm_slab *slab, void *to)
{
    runs all = runs_of(raw, slab);
    all.memory = to;
    const int64_t parts = vxm_divide_up(all.total_bytes, TASK_BYTES);
    if (!raw->stream.gzip)
        return vxm_parallel(raw->stream.file->runtime, parts, read_part, &all);
    for (int64_t part = 0; part < parts; part++)
        VXM_TRY(read_part(&all, part, 0));
    return VXM_OK;
}

typedef struct writing {
    runs all;
    vxm_mapping mapping;
    const char *from;
} writing;

static vxm_status write_part(void *state, int64_t index, int worker)
{
    (void)worker;
    const writing *job = state;
    const int64_t end = VXM_MIN((index + 1) * MAPPED_TASK_BYTES, job->all.total_bytes);
    for (int64_t at = index * MAPPED_TASK_BYTES, bytes; at < end; at += bytes) {
        bytes = VXM_MIN(job->all.bytes - at % job->all.bytes, end - at);
        VXM_TRY(vxm_mapping_write(&job->mapping, offset_of(&job->all, at), bytes, job->from + at));
    }
    return VXM_OK;
}

/* A mapping costs more work than a plain write, so it pays only for long runs and with threads to spare. */
vxm_status vxm_raw_write(const vxm_raw *raw, const vxm_slab *slab, const void *from)
{
    const vxm_file *file = raw->stream.file;
    writing job = {.all = runs_of(raw, slab), .from = from};
    const runs *all = &job.all;
    if (file->runtime->threads >= 4 && all->bytes >= MAPPED_TASK_BYTES)
        job.mapping = vxm_file_map(file, all->start, offset_of(all, all->total_bytes - 1) + 1);
    if (job.mapping.pages) {
        const vxm_status status =
            vxm_parallel(file->runtime, vxm_divide_up(all->total_bytes, MAPPED_TASK_BYTES), write_part, &job);
        vxm_file_unmap(&job.mapping);
        return status;
    }
    for (int64_t at = 0; at < all->total_bytes; at += all->bytes)
        VXM_TRY(vxm_file_write(file, offset_of(all, at), all->bytes, job.from + at));
    return VXM_OK;
}

vxm_slab vxm_slab_of_box(const vxm_box *box, const char *order)
{
    static const char letters[] = "xyzct";
    vxm_slab slab = {0};
    for (int d = 0; d < VXM_AXES; d++) {
        const int axis = (int)(strchr(letters, order[d]) - letters);
        slab.first[d] = box->first[axis];
        slab.count[d] = vxm_side(box, axis);
    }
    return slab;
}

vxm_raw vxm_raw_of_volume(const vxm_info *info, const char *order)
{
    const vxm_box whole = vxm_box_of(info->size);
    const vxm_slab slab = vxm_slab_of_box(&whole, order);
    vxm_raw raw = {.rank = VXM_AXES, .value_bytes = vxm_type_size(info->type)};
    memcpy(raw.shape, slab.count, sizeof raw.shape);
    return raw;
}

static vxm_status read_array(vxm_array *array, const vxm_slab *slab, void *to)
{
    return vxm_raw_read(array->state, slab, to);
}

static vxm_status verify_array(vxm_array *array)
{
    const vxm_raw *raw = array->state;
    return raw->stream.gzip ? vxm_gzip_verify(raw->stream.gzip) : VXM_OK;
}

vxm_status vxm_array_use_raw(vxm_array *array, vxm_stream stream, int64_t offset, bool big_endian)
{
    vxm_raw *raw;
    int64_t bytes;
    VXM_NEW(array->owner, raw, 1);
    *raw = (vxm_raw){stream, offset, array->rank, {0}, vxm_type_size(array->info.type), big_endian};
    memcpy(raw->shape, array->shape, sizeof raw->shape);
    VXM_TRY(vxm_array_bytes(array, raw->value_bytes, &bytes));
    const int64_t room = stream.gzip ? stream.file->size * VXM_GZIP_BEST_RATIO : stream.file->size;
    if (offset < 0 || offset > room || bytes > room - offset)
        return VXM_FAIL(array->runtime, VXM_ERROR_INPUT,
                        "%s is truncated: its header promises %" PRId64 " bytes of voxels from byte %" PRId64
                        ", but the file has %" PRId64 " bytes. Copy or export it again",
                        stream.file->path, bytes, offset, stream.file->size);
    array->access.by_rows = array->access.concurrent = !stream.gzip;
    if (stream.gzip) {
        array->access.sequential = true;
        array->access.seconds_per_byte = 2.5e-9;
        VXM_TRY(vxm_gzip_expect(stream.gzip, offset + bytes, array->options->workspace_limit));
    }
    array->read = read_array;
    array->verify = verify_array;
    array->state = raw;
    return VXM_OK;
}
