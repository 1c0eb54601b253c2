/* The lower resolutions of an OME-Zarr. Each halves the axes whose voxels are finest, so that they tend to cubes.
 * Intensities are averaged; masks and labels keep the first voxel of each block. */
#include "base/convert.h"
#include "io/formats/zarr/zarr.h"

#include <math.h>
#include <string.h>

enum { SMALLEST_SIDE = 256, ROW = 1024, BATCH = 256 };

typedef struct reduction {
    vxm_writer *writer;
    const vxm_zarr_output *out;
    vxm_box above, part; /* the level above, and the current shard or else all of this level */
    int shift[3];        /* 1 along an axis that is halved */
    int64_t first_chunk;
    double *sums; /* a chunk for each lane */
} reduction;

static vxm_zarr_level next_level(const vxm_info *info, vxm_zarr_level level)
{
    double steps[3];
    double finest = INFINITY;
    const bool known = info->voxel_size[VXM_X] > 0 && info->voxel_size[VXM_Y] > 0 && info->voxel_size[VXM_Z] > 0;
    for (int axis = 0; axis < 3; axis++) {
        steps[axis] = (known ? info->voxel_size[axis] : 1) * (double)level.factor[axis];
        finest = level.size[axis] > 1 ? fmin(finest, steps[axis]) : finest;
    }
    for (int axis = 0; axis < 3; axis++) {
        if (level.size[axis] > 1 && steps[axis] <= 1.5 * finest) {
            level.size[axis] = vxm_divide_up(level.size[axis], 2);
            level.factor[axis] *= 2;
        }
    }
    return level;
}

vxm_status vxm_pyramid_plan(vxm_writer *writer)
{
    vxm_zarr_output *out = writer->state;
    const char *asked = writer->options.pyramid;
    const bool automatic = asked && strcmp(asked, "auto") == 0;
    int64_t most = automatic ? VXM_ZARR_MOST_LEVELS : 1;
    if (asked && !automatic)
        VXM_TRY(
            vxm_parse_integer(writer->runtime, "pyramid, unless it is auto,", asked, 1, VXM_ZARR_MOST_LEVELS, &most));
    out->levels[0] = (vxm_zarr_level){.factor = {1, 1, 1}};
    memcpy(out->levels[0].size, writer->info.size, sizeof writer->info.size);
    const vxm_box whole = vxm_box_of(writer->info.size);
    const double each_chunk = (double)writer->disk_bytes / (double)vxm_box_pieces(&whole, out->sink.chunk);
    for (out->level_count = 1; out->level_count < most; out->level_count++) {
        const int64_t *size = out->levels[out->level_count - 1].size;
        if (VXM_MAX(VXM_MAX(size[VXM_X], size[VXM_Y]), size[VXM_Z]) <= (automatic ? SMALLEST_SIDE : 1))
            break;
        out->levels[out->level_count] = next_level(&writer->info, out->levels[out->level_count - 1]);
        const vxm_box box = vxm_box_of(out->levels[out->level_count].size);
        writer->disk_bytes = (int64_t)fmin(
            (double)writer->disk_bytes + each_chunk * (double)vxm_box_pieces(&box, out->sink.chunk), 0x1p62);
    }
    return VXM_OK;
}

/* Decodes a chunk of the level above into the lane's `plain`, unless it is absent. */
static vxm_status fetch(const reduction *job, int lane, const vxm_box *chunk, vxm_owner *owner, bool *present)
{
    const vxm_zarr_output *out = job->out;
    vxm_coder *coder = &out->sink.lanes[lane].coder;
    char *path;
    vxm_file *file;
    VXM_TRY(vxm_own_text(owner, &path, "%s/%s", out->folder->path,
                         vxm_zarr_output_key(job->writer, out->level - 1, chunk->first).text));
    *present = !vxm_path_is_absent(path);
    if (!*present)
        return VXM_OK;
    VXM_TRY(vxm_file_open(owner, path, &file));
    int64_t offset = 0, bytes = file->size;
    if (out->sharded)
        VXM_TRY(vxm_shard_find(job->writer, file, chunk->first, &offset, &bytes));
    *present = !out->sharded || bytes > 0;
    if (!*present)
        return VXM_OK;
    bytes = VXM_MIN(bytes, coder->room);
    VXM_TRY(vxm_file_read(file, offset, bytes, coder->packed));
    if (!vxm_decode(coder, bytes, out->sink.lanes[lane].plain, out->sink.chunk_bytes))
        return VXM_FAIL(owner->runtime, VXM_ERROR_SPACE, "%s does not read back as it was written. Check the disk",
                        path);
    return VXM_OK;
}

/* Adds a row of the level above, which starts at x, to the row of the new chunk. Labels are copied, never added. */
static void add_row(const reduction *job, const char *from, int64_t x, int64_t count, char *to)
{
    const vxm_info *info = &job->writer->info;
    const int64_t value_bytes = vxm_type_size(info->type);
    const int shift = job->shift[VXM_X];
    if (job->writer->options.sampled) {
        for (int64_t i = x & shift; i < count; i += 1 + shift)
            memcpy(to + ((x + i) >> shift) * value_bytes, from + i * value_bytes, (size_t)value_bytes);
        return;
    }
    double *sums = (double *)to;
    for (int64_t first = 0; first < count; first += ROW) {
        double values[ROW];
        const int64_t length = VXM_MIN(count - first, ROW);
        vxm_to_doubles(length, info->type, from + first * value_bytes, values);
        for (int64_t i = 0; i < length; i++)
            sums[(x + first + i) >> shift] += values[i];
    }
}

static void add_chunk(const reduction *job, const vxm_box *block, const vxm_box *chunk, const char *from, char *to)
{
    const int64_t *side = job->out->sink.chunk;
    const int64_t value_bytes = job->out->sink.codecs.value_bytes;
    const bool averaged = !job->writer->options.sampled;
    for (int64_t z = 0; z < vxm_side(chunk, VXM_Z); z++) {
        for (int64_t y = 0; y < vxm_side(chunk, VXM_Y); y++) {
            const int64_t block_z = z + chunk->first[VXM_Z] - block->first[VXM_Z];
            const int64_t block_y = y + chunk->first[VXM_Y] - block->first[VXM_Y];
            const int64_t row = (block_z >> job->shift[VXM_Z]) * side[VXM_Y] + (block_y >> job->shift[VXM_Y]);
            if (averaged || !((block_z & job->shift[VXM_Z]) | (block_y & job->shift[VXM_Y])))
                add_row(job, from + (z * side[VXM_Y] + y) * side[VXM_X] * value_bytes,
                        chunk->first[VXM_X] - block->first[VXM_X], vxm_side(chunk, VXM_X),
                        to + row * side[VXM_X] * (averaged ? (int64_t)sizeof(double) : value_bytes));
        }
    }
}

/* The last voxel along an axis of odd length comes from one voxel and not two. */
static double weight(const reduction *job, const vxm_box *block, int axis, int64_t at)
{
    return job->shift[axis] && 2 * at + 1 < vxm_side(block, axis) ? 0.5 : 1;
}

static void average(const reduction *job, const vxm_box *block, double *sums)
{
    const int64_t *side = job->out->sink.chunk;
    for (int64_t row = 0; row < side[VXM_Z] * side[VXM_Y]; row++) {
        const double across =
            weight(job, block, VXM_Z, row / side[VXM_Y]) * weight(job, block, VXM_Y, row % side[VXM_Y]);
        for (int64_t x = 0; x < side[VXM_X]; x++)
            sums[row * side[VXM_X] + x] *= across * weight(job, block, VXM_X, x);
    }
}

static vxm_status reduce_chunk(void *state, int64_t index, int lane)
{
    const reduction *job = state;
    const vxm_chunk_sink *sink = &job->out->sink;
    const int64_t voxels = sink->chunk_bytes / sink->codecs.value_bytes;
    const vxm_box made = vxm_box_piece(&job->part, sink->chunk, job->first_chunk + index);
    double *sums = job->sums + lane * voxels;
    vxm_box block = made;
    for (int axis = 0; axis < 3; axis++) {
        block.first[axis] <<= job->shift[axis];
        block.end[axis] = VXM_MIN(made.end[axis] << job->shift[axis], job->above.end[axis]);
    }
    memset(sums, 0, (size_t)voxels * sizeof *sums);
    for (int64_t i = 0; i < vxm_box_pieces(&block, sink->chunk); i++) {
        const vxm_box chunk = vxm_box_piece(&block, sink->chunk, i);
        vxm_owner owner = {.runtime = job->writer->runtime};
        bool present = false;
        const vxm_status status = fetch(job, lane, &chunk, &owner, &present);
        vxm_empty(&owner);
        VXM_TRY(status);
        if (present)
            add_chunk(job, &block, &chunk, sink->lanes[lane].plain, (char *)sums);
    }
    if (!job->writer->options.sampled) {
        average(job, &block, sums);
        VXM_TRY(vxm_convert(job->writer->runtime, voxels, VXM_FLOAT64, sums, job->writer->info.type,
                            sink->lanes[lane].plain, &(vxm_losses){0}));
    } else {
        memcpy(sink->lanes[lane].plain, sums, (size_t)sink->chunk_bytes);
    }
    return vxm_sink_flush(job->writer, sink, lane, made.first);
}

static vxm_status reduce_part(reduction *job)
{
    const vxm_chunk_sink *sink = &job->out->sink;
    vxm_runtime *runtime = job->writer->runtime;
    const int64_t chunks = vxm_box_pieces(&job->part, sink->chunk);
    if (job->out->sharded)
        vxm_shard_begin(job->writer);
    for (job->first_chunk = 0; job->first_chunk < chunks; job->first_chunk += BATCH) {
        VXM_TRY(vxm_show_progress(runtime, 1));
        VXM_TRY(vxm_parallel_lanes(runtime, sink->lane_count, VXM_MIN(chunks - job->first_chunk, BATCH), reduce_chunk,
                                   job));
    }
    return job->out->sharded ? vxm_shard_put(job->writer, job->part.first) : VXM_OK;
}

vxm_status vxm_pyramid_write(vxm_writer *writer)
{
    vxm_zarr_output *out = writer->state;
    const vxm_chunk_sink *sink = &out->sink;
    reduction job = {.writer = writer, .out = out};
    if (out->level_count > 1)
        VXM_NEW(writer->owner, job.sums, sink->lane_count * (sink->chunk_bytes / sink->codecs.value_bytes));
    for (out->level = 1; out->level < out->level_count; out->level++) {
        const vxm_zarr_level *level = &out->levels[out->level];
        job.above = vxm_box_of(level[-1].size);
        const vxm_box whole = vxm_box_of(level->size);
        for (int axis = 0; axis < 3; axis++)
            job.shift[axis] = level->factor[axis] > level[-1].factor[axis];
        const int64_t *shape = out->sharded ? out->unit : level->size;
        for (int64_t i = 0; i < vxm_box_pieces(&whole, shape); i++) {
            job.part = vxm_box_piece(&whole, shape, i);
            VXM_TRY(reduce_part(&job));
        }
    }
    return VXM_OK;
}
