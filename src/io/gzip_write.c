/* Deflating in parallel. The stream is cut at fixed offsets into blocks that are compressed apart and end on a byte
 * boundary, so that together they are one valid deflate stream. */
#include "base/checksum.h"
#include "base/pool.h"
#include "io/gzip.h"

#include <isa-l/igzip_lib.h>
#include <string.h>

enum { BLOCK = 256 << 10, BLOCK_ROOM = BLOCK + BLOCK / 8, LEAD = 8 };

typedef struct block {
    struct isal_zstream deflater;
    uint8_t tables[ISAL_DEF_LVL1_DEFAULT];
    uint8_t packed[BLOCK_ROOM];
    const uint8_t *from;
    uint32_t bytes;
    bool last;
} block;

struct vxm_gzip_writer {
    const vxm_file *file;
    int64_t file_bytes;
    int64_t total;  /* appended so far; the last total % BLOCK wait in `held` */
    uint32_t check; /* CRC-32 of them all */
    int block_count;
    block *blocks;
    uint8_t held[BLOCK];
};

static int block_count(const vxm_runtime *runtime, int64_t workspace_limit)
{
    return (int)VXM_MAX(VXM_MIN(workspace_limit / (int64_t)sizeof(block), 4 * (int64_t)runtime->threads), 1);
}

int64_t vxm_gzip_workspace_bytes(const vxm_runtime *runtime, int64_t workspace_limit)
{
    return (int64_t)(sizeof(vxm_gzip_writer) + (size_t)block_count(runtime, workspace_limit) * sizeof(block));
}

vxm_status vxm_gzip_start(vxm_owner *owner, const vxm_file *file, int64_t start, int64_t workspace_limit,
                          vxm_gzip_writer **writer)
{
    static const uint8_t header[10] = {0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 255};
    vxm_gzip_writer *made;
    VXM_NEW(owner, made, 1);
    made->file = file;
    made->file_bytes = start + (int64_t)sizeof header;
    made->block_count = block_count(owner->runtime, workspace_limit);
    VXM_NEW(owner, made->blocks, made->block_count);
    *writer = made;
    return vxm_file_write(file, start, sizeof header, header);
}

/* Started without a history, ISA-L 2.30 hashes the deflater's address in place of the first bytes, and what it packs
 * then differs from run to run. So a few bytes are stored as they are, and given to it as its history. */
static vxm_status deflate_block(void *state, int64_t index, int worker)
{
    (void)worker;
    const vxm_gzip_writer *writer = state;
    block *part = &writer->blocks[index];
    struct isal_zstream *deflater = &part->deflater;
    const uint8_t lead = (uint8_t)VXM_MIN(part->bytes, LEAD);
    const uint8_t stored[] = {0, lead, 0, (uint8_t)~lead, 255};
    memcpy(part->packed, stored, sizeof stored);
    memcpy(part->packed + sizeof stored, part->from, lead);
    isal_deflate_init(deflater);
    deflater->level = 1;
    deflater->level_buf = part->tables;
    deflater->level_buf_size = sizeof part->tables;
    deflater->flush = part->last ? NO_FLUSH : FULL_FLUSH;
    deflater->end_of_stream = part->last;
    deflater->next_in = (uint8_t *)part->from + lead;
    deflater->avail_in = part->bytes - lead;
    deflater->next_out = part->packed + sizeof stored + lead;
    deflater->avail_out = BLOCK_ROOM - sizeof stored - lead;
    const bool packed =
        isal_deflate_set_dict(deflater, (uint8_t *)part->from, lead) == COMP_OK && isal_deflate(deflater) == COMP_OK;
    vxm_clear_vectors();
    if (!packed || deflater->avail_in || !deflater->avail_out)
        return VXM_FAIL(writer->file->runtime, VXM_ERROR_SPACE, "cannot compress %s", writer->file->path);
    return VXM_OK;
}

static vxm_status write_blocks(vxm_gzip_writer *writer, int count, int64_t *file_bytes)
{
    VXM_TRY(vxm_parallel(writer->file->runtime, count, deflate_block, writer));
    for (const block *part = writer->blocks; part < writer->blocks + count; part++) {
        const int64_t bytes = part->deflater.next_out - part->packed;
        VXM_TRY(vxm_file_write(writer->file, *file_bytes, bytes, part->packed));
        *file_bytes += bytes;
    }
    return VXM_OK;
}

vxm_status vxm_gzip_append(vxm_gzip_writer *writer, const void *from, int64_t bytes)
{
    const uint8_t *data = from;
    const int64_t held = writer->total % BLOCK;
    const int64_t topping = VXM_MIN(BLOCK - held, bytes);
    const int64_t whole = (held + bytes) / BLOCK;
    int64_t file_bytes = writer->file_bytes;
    memcpy(writer->held + held, data, (size_t)topping);
    for (int64_t first = 0; first < whole; first += writer->block_count) {
        const int count = (int)VXM_MIN(whole - first, writer->block_count);
        for (int i = 0; i < count; i++) {
            writer->blocks[i].from = first + i == 0 ? writer->held : data + ((first + i) * BLOCK - held);
            writer->blocks[i].bytes = BLOCK;
        }
        VXM_TRY(write_blocks(writer, count, &file_bytes));
    }
    if (whole)
        memcpy(writer->held, data + (whole * BLOCK - held), (size_t)((held + bytes) % BLOCK));
    writer->check = vxm_crc32(writer->check, data, bytes);
    writer->total += bytes;
    writer->file_bytes = file_bytes;
    return VXM_OK;
}

vxm_status vxm_gzip_finish(vxm_gzip_writer *writer)
{
    const uint32_t trailer[2] = {writer->check, (uint32_t)writer->total};
    writer->blocks->from = writer->held;
    writer->blocks->bytes = (uint32_t)(writer->total % BLOCK);
    writer->blocks->last = true;
    VXM_TRY(write_blocks(writer, 1, &writer->file_bytes));
    VXM_TRY(vxm_file_write(writer->file, writer->file_bytes, sizeof trailer, trailer));
    return vxm_file_resize(writer->file, writer->file_bytes + (int64_t)sizeof trailer);
}
