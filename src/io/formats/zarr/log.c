/* The log of written chunks, or of whole shards, by which later runs know what is done. A chunk counts only if its file
 * has the logged size, so one that a crash cut short, or that was purged since, is written again. */
#include "io/formats/zarr/zarr.h"

/* A kill may leave one torn, or all zeros. */
typedef struct entry {
    uint64_t number; /* from 1 */
    uint64_t bytes;  /* inverted; none for a chunk of zeros, which has no file */
} entry;

void vxm_zarr_start_log(const vxm_writer *writer)
{
    vxm_zarr_output *out = writer->state;
    out->logged = writer->options.journal->log->size / (int64_t)sizeof(entry) * (int64_t)sizeof(entry);
}

/* The size is stored inverted, so that an entry whose end is zeros fits no chunk. */
vxm_status vxm_zarr_log_chunk(const vxm_writer *writer, const int64_t first[VXM_AXES], int64_t bytes)
{
    vxm_zarr_output *out = writer->state;
    const vxm_journal *journal = writer->options.journal;
    int64_t index = 0;
    for (int axis = VXM_T; axis >= VXM_X; axis--)
        index = index * vxm_divide_up(writer->info.size[axis], out->unit[axis]) + first[axis] / out->unit[axis];
    const entry made = {(uint64_t)index + 1, ~(uint64_t)bytes};
    vxm_journal_hold(journal);
    return vxm_file_write(journal->log, atomic_fetch_add(&out->logged, sizeof made), sizeof made, &made);
}

static bool is_intact(const vxm_writer *writer, const entry *logged)
{
    const int64_t *unit = ((const vxm_zarr_output *)writer->state)->unit;
    const vxm_box whole = vxm_box_of(writer->info.size);
    char path[VXM_PATH_SIZE] = "";
    if (logged->number - 1 >= (uint64_t)vxm_box_pieces(&whole, unit))
        return false;
    const vxm_box chunk = vxm_box_piece(&whole, unit, (int64_t)logged->number - 1);
    vxm_append(path, sizeof path, "%s/%s", writer->options.journal->folder->path,
               vxm_zarr_output_key(writer, 0, chunk.first).text);
    const vxm_path_facts facts = vxm_path_look(path);
    return (uint64_t)facts.size == ~logged->bytes && facts.exists == (facts.size > 0);
}

static vxm_status mark_written(vxm_owner *owner, const vxm_writer *writer, int part, uint8_t *bits)
{
    entry entries[256];
    vxm_file *log;
    char *path;
    VXM_TRY(vxm_journal_note(owner, writer->options.journal, part, "log", &path));
    if (vxm_path_is_absent(path))
        return VXM_OK;
    VXM_TRY(vxm_file_open(owner, path, &log));
    for (int64_t first = 0, all = log->size / (int64_t)sizeof(entry); first < all; first += VXM_COUNT(entries)) {
        const int64_t count = VXM_MIN(all - first, VXM_COUNT(entries));
        VXM_TRY(vxm_repeat_progress(owner->runtime));
        VXM_TRY(vxm_file_read(log, first * (int64_t)sizeof(entry), count * (int64_t)sizeof(entry), entries));
        for (const entry *one = entries; one < entries + count; one++) {
            if (is_intact(writer, one))
                vxm_set_bit(bits, (int64_t)one->number - 1);
        }
    }
    return VXM_OK;
}

vxm_status vxm_zarr_mark_written(const vxm_writer *writer, int part, uint8_t *bits)
{
    vxm_owner owner = {.runtime = writer->runtime};
    const vxm_status status = mark_written(&owner, writer, part, bits);
    vxm_empty(&owner);
    return status;
}
