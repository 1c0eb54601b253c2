/* Inflating a gzip file of any number of members, with its checksums checked. */
#include "io/gzip.h"

#include "base/checksum.h"

#include <inttypes.h>
#include <isa-l/igzip_lib.h>

enum { INPUT_BYTES = 128 << 10, STEP_BYTES = 4 << 20, MOST_POINTS = 64, CLOSEST_POINTS = 16 << 20 };

/* The inflater holds no pointer into itself, so a copy of it is a place to restart from. */
typedef struct position {
    struct inflate_state inflater;
    int64_t consumed; /* from the file, with what waits in the input buffer */
    int64_t produced;
    bool ended;
} position;

struct vxm_gzip_reader {
    vxm_owner *owner;
    const vxm_file *file;
    int64_t start;
    position now;
    position *points;
    int point_count, point_room;
    int64_t point_spacing;
    bool verified;
    uint8_t input[INPUT_BYTES];
    uint8_t skipped[INPUT_BYTES];
};

static void start_member(struct inflate_state *inflater)
{
    uint8_t *next = inflater->next_in;
    const uint32_t waiting = inflater->avail_in;
    isal_inflate_init(inflater);
    inflater->crc_flag = ISAL_GZIP;
    inflater->next_in = next;
    inflater->avail_in = waiting;
}

static void go_back(vxm_gzip_reader *reader, int64_t offset)
{
    int point = reader->point_count - 1;
    while (point >= 0 && reader->points[point].produced > offset)
        point--;
    if (point >= 0 && (reader->now.produced > offset || reader->now.produced < reader->points[point].produced)) {
        reader->now = reader->points[point];
        reader->now.consumed -= reader->now.inflater.avail_in;
        reader->now.inflater.avail_in = 0;
    } else if (reader->now.produced > offset) {
        reader->now = (position){.consumed = reader->start};
        start_member(&reader->now.inflater);
    }
}

vxm_status vxm_gzip_open(vxm_owner *owner, const vxm_file *file, int64_t start, vxm_gzip_reader **reader)
{
    VXM_NEW(owner, *reader, 1);
    (*reader)->owner = owner;
    (*reader)->file = file;
    (*reader)->start = (*reader)->now.consumed = start;
    start_member(&(*reader)->now.inflater);
    return VXM_OK;
}

vxm_status vxm_gzip_expect(vxm_gzip_reader *reader, int64_t bytes, int64_t workspace_limit)
{
    const int64_t affordable = VXM_MIN(workspace_limit / (int64_t)sizeof(position), MOST_POINTS);
    reader->point_room = (int)VXM_MIN(bytes / CLOSEST_POINTS, affordable);
    reader->point_spacing = bytes / (reader->point_room + 1);
    VXM_NEW(reader->owner, reader->points, reader->point_room);
    return VXM_OK;
}

/* Keeps enough input for a whole member header: the inflater mishandles one that arrives in parts. */
static vxm_status refill(vxm_gzip_reader *reader, uint32_t wanted)
{
    position *now = &reader->now;
    if (now->inflater.avail_in >= wanted || now->consumed == reader->file->size)
        return VXM_OK;
    const int64_t from = now->consumed - now->inflater.avail_in;
    const int64_t bytes = VXM_MIN(reader->file->size - from, INPUT_BYTES);
    now->consumed = from;
    now->inflater.avail_in = 0;
    VXM_TRY(vxm_file_read(reader->file, from, bytes, reader->input));
    now->consumed += bytes;
    now->inflater.next_in = reader->input;
    now->inflater.avail_in = (uint32_t)bytes;
    return VXM_OK;
}

static vxm_status truncated(const vxm_gzip_reader *reader)
{
    return VXM_FAIL(reader->file->runtime, VXM_ERROR_INPUT,
                    "%s is truncated: its compressed data ends after %" PRId64 " bytes. Copy or export it again",
                    reader->file->path, reader->now.produced);
}

/* Produces up to `bytes`, which may be none. */
static vxm_status step(vxm_gzip_reader *reader, uint8_t *to, int64_t bytes)
{
    position *now = &reader->now;
    struct inflate_state *inflater = &now->inflater;
    VXM_TRY(vxm_check_cancelled(reader->file->runtime));
    if (inflater->block_state == ISAL_BLOCK_FINISH) {
        VXM_TRY(refill(reader, INPUT_BYTES * 3 / 4));
        /* Like gzip itself, ignore padding after the last member. */
        now->ended = inflater->avail_in < 2 || inflater->next_in[0] != 0x1f || inflater->next_in[1] != 0x8b;
        reader->verified |= now->ended;
        if (now->ended)
            return VXM_OK;
        start_member(inflater);
    }
    VXM_TRY(refill(reader, 1));
    const uint32_t waiting = inflater->avail_in;
    inflater->next_out = to;
    inflater->avail_out = (uint32_t)VXM_MIN(bytes, STEP_BYTES);
    const int result = isal_inflate(inflater);
    vxm_clear_vectors();
    if (result != ISAL_DECOMP_OK)
        return VXM_FAIL(reader->file->runtime, VXM_ERROR_INPUT, "%s is damaged: %s. Copy or export it again",
                        reader->file->path,
                        result == ISAL_INCORRECT_CHECKSUM ? "its checksum is wrong" : "it is not valid gzip data");
    now->produced += inflater->next_out - to;
    if (inflater->next_out == to && inflater->avail_in == waiting && inflater->block_state != ISAL_BLOCK_FINISH)
        return truncated(reader);
    if (reader->point_count < reader->point_room && now->produced >= (reader->point_count + 1) * reader->point_spacing)
        reader->points[reader->point_count++] = *now;
    return VXM_OK;
}

vxm_status vxm_gzip_read(vxm_gzip_reader *reader, int64_t offset, int64_t bytes, void *to, int64_t *got)
{
    const position *now = &reader->now;
    go_back(reader, offset);
    while (!now->ended && now->produced < offset)
        VXM_TRY(step(reader, reader->skipped, VXM_MIN(offset - now->produced, INPUT_BYTES)));
    while (!now->ended && now->produced < offset + bytes)
        VXM_TRY(step(reader, (uint8_t *)to + (now->produced - offset), offset + bytes - now->produced));
    if (got)
        *got = VXM_MAX(now->produced - offset, 0);
    return got || now->produced == offset + bytes ? VXM_OK : truncated(reader);
}

vxm_status vxm_gzip_verify(vxm_gzip_reader *reader)
{
    while (!reader->verified)
        VXM_TRY(step(reader, reader->skipped, INPUT_BYTES));
    return VXM_OK;
}
