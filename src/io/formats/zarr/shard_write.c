/* Writing shards. Chunks are packed in parallel and then closed up in order, so the bytes do not depend on the threads.
 * A shard is written whole by one run, which is why boxes, parts and the journal all go by shards. */
#include "base/checksum.h"
#include "io/formats/zarr/zarr.h"

#include <inttypes.h>
#include <string.h>

enum { USUAL_CHUNKS_ACROSS = 4, MOST_CHUNKS = 1 << 20, CHECKSUM_BYTES = 4 };

vxm_status vxm_shard_choose(vxm_writer *writer, int64_t shard[3])
{
    const char *asked = writer->options.shard;
    int64_t *chunk = writer->options.chunk;
    if (!asked || strcmp(asked, "auto") == 0)
        return VXM_OK;
    VXM_TRY(vxm_parse_extent(writer->runtime, "--shard, unless it is auto,", asked, shard));
    if (chunk[0])
        return VXM_OK;
    vxm_usual_chunk(writer->info.size, chunk);
    for (int axis = 0; axis < 3; axis++) {
        while (chunk[axis] > 1 && shard[axis] < writer->info.size[axis] && shard[axis] % chunk[axis])
            chunk[axis]--;
    }
    return VXM_OK;
}

static int64_t slot_bytes(const vxm_zarr_output *out)
{
    return vxm_packed_room(out->sink.chunk_bytes);
}

static int64_t index_bytes(const vxm_zarr_output *out)
{
    return 16 * out->shard_chunks + CHECKSUM_BYTES;
}

vxm_status vxm_shard_prepare(vxm_writer *writer, const int64_t shard[3])
{
    vxm_zarr_output *out = writer->state;
    const int64_t *chunk = out->sink.chunk;
    memcpy(out->unit, chunk, sizeof out->unit);
    out->shard_chunks = 1;
    for (int axis = 0; axis < 3 && out->sharded; axis++) {
        const int64_t side = shard[axis] ? shard[axis] : USUAL_CHUNKS_ACROSS * chunk[axis];
        out->unit[axis] = side >= writer->info.size[axis] ? vxm_round_up(writer->info.size[axis], chunk[axis]) : side;
        if (out->unit[axis] % chunk[axis])
            return VXM_FAIL(writer->runtime, VXM_ERROR_USAGE,
                            "a shard of %" PRId64 " along %c is no whole number of chunks of %" PRId64
                            ". Change --shard or --chunk",
                            side, "xyz"[axis], chunk[axis]);
        out->shard_chunks *= out->unit[axis] / chunk[axis];
        if (out->shard_chunks > MOST_CHUNKS)
            return VXM_FAIL(writer->runtime, VXM_ERROR_USAGE,
                            "a shard would hold more than the limit of %d chunks. Choose a smaller --shard",
                            MOST_CHUNKS);
    }
    memcpy(writer->access.chunk, out->unit, sizeof writer->access.chunk);
    if (out->sharded)
        writer->access.workspace_bytes += out->shard_chunks * slot_bytes(out) + 2 * index_bytes(out);
    return VXM_OK;
}

vxm_status vxm_shard_start(const vxm_writer *writer)
{
    vxm_zarr_output *out = writer->state;
    VXM_NEW(writer->owner, out->shard, out->shard_chunks * slot_bytes(out) + index_bytes(out));
    VXM_NEW(writer->owner, out->index, 2 * out->shard_chunks + 1);
    return VXM_OK;
}

static int64_t place_in_shard(const vxm_zarr_output *out, const int64_t first[VXM_AXES])
{
    int64_t place = 0;
    for (int axis = VXM_Z; axis >= VXM_X; axis--)
        place =
            place * (out->unit[axis] / out->sink.chunk[axis]) + first[axis] % out->unit[axis] / out->sink.chunk[axis];
    return place;
}

void vxm_shard_begin(const vxm_writer *writer)
{
    const vxm_zarr_output *out = writer->state;
    memset(out->index, 0xff, 16 * (size_t)out->shard_chunks);
}

vxm_status vxm_shard_take(const vxm_writer *writer, const int64_t first[VXM_AXES], const void *data, int64_t bytes)
{
    const vxm_zarr_output *out = writer->state;
    const int64_t place = place_in_shard(out, first);
    if (bytes) {
        memcpy(out->shard + place * slot_bytes(out), data, (size_t)bytes);
        out->index[2 * place + 1] = (uint64_t)bytes;
    }
    return VXM_OK;
}

vxm_status vxm_shard_put(const vxm_writer *writer, const int64_t first[VXM_AXES])
{
    const vxm_zarr_output *out = writer->state;
    uint64_t used = 0;
    for (int64_t place = 0; place < out->shard_chunks; place++) {
        uint64_t *entry = out->index + 2 * place;
        if (entry[1] == UINT64_MAX)
            continue;
        memmove(out->shard + used, out->shard + place * slot_bytes(out), entry[1]);
        entry[0] = used;
        used += entry[1];
    }
    out->index[2 * out->shard_chunks] = vxm_crc32c(out->index, 16 * out->shard_chunks);
    memcpy(out->shard + used, out->index, (size_t)index_bytes(out));
    return vxm_zarr_put_file(writer, first, out->shard, used ? (int64_t)used + index_bytes(out) : 0);
}

vxm_status vxm_shard_find(const vxm_writer *writer, const vxm_file *file, const int64_t first[VXM_AXES],
                          int64_t *offset, int64_t *bytes)
{
    const vxm_zarr_output *out = writer->state;
    int64_t entry[2];
    VXM_TRY(vxm_file_read(file, VXM_MAX(file->size - index_bytes(out), 0) + 16 * place_in_shard(out, first),
                          sizeof entry, entry));
    *offset = VXM_MAX(entry[0], 0);
    *bytes = VXM_MAX(entry[1], 0);
    return VXM_OK;
}
