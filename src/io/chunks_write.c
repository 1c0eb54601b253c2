/* Writing boxes as whole chunks, filled up with zeros at the edges and compressed in parallel. */
#include "io/chunks.h"

#include <string.h>

enum { USUAL_VOXELS = 1 << 19, USUAL_DEPTH = 32 };

typedef struct writing {
    vxm_writer *writer;
    const vxm_chunk_sink *sink;
    const vxm_box *box;
    const char *from;
    const vxm_box *part;
} writing;

void vxm_usual_chunk(const int64_t size[VXM_AXES], int64_t chunk[3])
{
    int64_t side = 128;
    chunk[VXM_Z] = VXM_MIN(size[VXM_Z], USUAL_DEPTH);
    while (4 * side * side * chunk[VXM_Z] <= USUAL_VOXELS)
        side *= 2;
    chunk[VXM_X] = chunk[VXM_Y] = side;
}

vxm_status vxm_sink_prepare(vxm_writer *writer, vxm_chunk_sink *sink, int lane_bytes_per_voxel)
{
    const int64_t *size = writer->info.size;
    const int value_bytes = vxm_type_size(writer->info.type);
    memcpy(sink->chunk, writer->options.chunk, sizeof writer->options.chunk);
    if (!sink->chunk[0])
        vxm_usual_chunk(size, sink->chunk);
    int64_t voxels = 1;
    int64_t chunks = 1;
    for (int axis = 0; axis < VXM_AXES; axis++) {
        sink->chunk[axis] = axis <= VXM_Z ? VXM_MIN(sink->chunk[axis], size[axis]) : 1;
        voxels *= sink->chunk[axis];
        chunks *= vxm_divide_up(size[axis], sink->chunk[axis]);
    }
    sink->codecs.value_bytes = value_bytes;
    sink->chunk_bytes = voxels * value_bytes;
    if (sink->chunk_bytes > VXM_MOST_CHUNK_BYTES)
        return VXM_FAIL(writer->runtime, VXM_ERROR_USAGE, "chunks of %s are past the limit of %s; try --chunk 128",
                        vxm_size_text(sink->chunk).text, vxm_bytes_text(VXM_MOST_CHUNK_BYTES).text);
    const int64_t each =
        sink->chunk_bytes + vxm_coder_bytes(&sink->codecs, sink->chunk_bytes) + voxels * lane_bytes_per_voxel;
    sink->lane_count = (int)VXM_MIN(vxm_lane_count(writer->runtime, writer->options.workspace_limit, each), chunks);
    memcpy(writer->access.chunk, sink->chunk, sizeof writer->access.chunk);
    writer->access.seconds_per_byte = sink->codecs.count ? 3e-9 : 3e-10;
    writer->access.workspace_bytes = sink->lane_count * each;
    writer->compressed = sink->codecs.count || sink->skips_zeros;
    writer->disk_bytes = (int64_t)VXM_MIN((double)chunks * ((double)sink->chunk_bytes * 1.01 + 256) + 16384, 0x1p62);
    return VXM_OK;
}

vxm_status vxm_sink_start(vxm_writer *writer, vxm_chunk_sink *sink)
{
    VXM_NEW(writer->owner, sink->lanes, sink->lane_count);
    for (int i = 0; i < sink->lane_count; i++) {
        VXM_NEW(writer->owner, sink->lanes[i].plain, sink->chunk_bytes);
        VXM_TRY(vxm_coder_start(writer->owner, &sink->codecs, sink->chunk_bytes, &sink->lanes[i].coder));
    }
    return VXM_OK;
}

vxm_status vxm_sink_flush(vxm_writer *writer, const vxm_chunk_sink *sink, int lane, const int64_t first[VXM_AXES])
{
    const char *plain = sink->lanes[lane].plain;
    int64_t bytes = sink->chunk_bytes;
    if (sink->skips_zeros && plain[0] == 0 && memcmp(plain, plain + 1, (size_t)bytes - 1) == 0)
        return sink->put(writer, first, NULL, 0);
    const void *packed = vxm_encode(&sink->lanes[lane].coder, plain, &bytes);
    if (!packed)
        return VXM_FAIL(writer->runtime, VXM_ERROR_SPACE, "out of memory while compressing %s", writer->path);
    return sink->put(writer, first, packed, bytes);
}

static vxm_status write_chunk(void *state, int64_t index, int lane)
{
    const writing *job = state;
    const vxm_chunk_sink *sink = job->sink;
    const int64_t value_bytes = sink->codecs.value_bytes;
    const vxm_box part = vxm_box_piece(job->part, sink->chunk, index);
    const char *from = job->from + vxm_box_offset(job->box, &part) * value_bytes;
    char *plain = sink->lanes[lane].plain;
    if (vxm_box_voxels(&part) * value_bytes < sink->chunk_bytes)
        memset(plain, 0, (size_t)sink->chunk_bytes);
    for (int64_t z = 0; z < vxm_side(&part, VXM_Z); z++) {
        for (int64_t y = 0; y < vxm_side(&part, VXM_Y); y++)
            memcpy(plain + (z * sink->chunk[VXM_Y] + y) * sink->chunk[VXM_X] * value_bytes,
                   from + (z * vxm_side(job->box, VXM_Y) + y) * vxm_side(job->box, VXM_X) * value_bytes,
                   (size_t)(vxm_side(&part, VXM_X) * value_bytes));
    }
    return vxm_sink_flush(job->writer, sink, lane, part.first);
}

vxm_status vxm_sink_write_part(vxm_writer *writer, const vxm_chunk_sink *sink, const vxm_box *box, const void *from,
                               const vxm_box *part)
{
    writing job = {writer, sink, box, from, part};
    return vxm_parallel_lanes(writer->runtime, sink->lane_count, vxm_box_pieces(part, sink->chunk), write_chunk, &job);
}

vxm_status vxm_sink_write(vxm_writer *writer, const vxm_chunk_sink *sink, const vxm_box *box, const void *from)
{
    return vxm_sink_write_part(writer, sink, box, from, box);
}
