/* A file starts with an entry for each chunk, x fastest, and the chunks follow in any order. They start at the corner
 * of the part's box, and are small so that a halo costs little. A chunk of one value takes no room, and one of integers
 * is packed by LZ4. */
#include "engine/share/shared_volume.h"

#include "base/checksum.h"
#include "base/pool.h"

#include <lz4.h>
#include <string.h>

typedef struct chunk_entry {
    int64_t offset; /* or the value of a chunk that has no bytes */
    uint32_t bytes, sum;
} chunk_entry;

enum { ENTRIES_AT_ONCE = 16 };

/* A box of a part's file on its way in or out. */
typedef struct transfer {
    const vxm_file *file;
    vxm_box share, box;
    char *values;
    const vxm_box *held; /* by the values */
    int voxel_bytes;
    int64_t side[VXM_AXES], chunk_bytes;
    vxm_box chunks, all_chunks;
    char *buffers; /* two for each thread */
    atomic_int_fast64_t *bytes;
    uint32_t offset;
    bool packs;
} transfer;

static void chunk_side(const vxm_share_grid *grid, int64_t side[VXM_AXES])
{
    const int64_t wanted[] = {64, vxm_round_up(grid->size[VXM_Z] > 1 ? 16 : 64, grid->unit[VXM_Y]), 16, 1, 1};
    for (int axis = 0; axis < VXM_AXES; axis++)
        side[axis] = VXM_MIN(wanted[axis], grid->size[axis]);
}

static transfer begin_transfer(const vxm_share_grid *grid, int part, vxm_type type, const vxm_box *held)
{
    transfer t = {
        .share = vxm_share_box(grid, part), .held = held, vxm_type_size(type), .chunk_bytes = vxm_type_size(type)};
    chunk_side(grid, t.side);
    for (int axis = 0; axis < VXM_AXES; axis++) {
        t.box.first[axis] = VXM_MAX(held->first[axis], t.share.first[axis]);
        t.box.end[axis] = VXM_MAX(VXM_MIN(held->end[axis], t.share.end[axis]), t.box.first[axis]);
        t.chunks.first[axis] = (t.box.first[axis] - t.share.first[axis]) / t.side[axis];
        t.chunks.end[axis] = vxm_divide_up(t.box.end[axis] - t.share.first[axis], t.side[axis]);
        t.all_chunks.end[axis] = vxm_divide_up(vxm_side(&t.share, axis), t.side[axis]);
        t.chunk_bytes *= t.side[axis];
    }
    return t;
}

static const int64_t run_shape[VXM_AXES] = {ENTRIES_AT_ONCE, 1, 1, 1, 1};

static vxm_box voxels_of(const transfer *t, const vxm_box *run, int64_t index)
{
    vxm_box box;
    for (int axis = 0; axis < VXM_AXES; axis++) {
        box.first[axis] = t->share.first[axis] + (run->first[axis] + (axis == VXM_X ? index : 0)) * t->side[axis];
        box.end[axis] = VXM_MIN(box.first[axis] + t->side[axis], t->share.end[axis]);
    }
    return box;
}

static int64_t place_of_entries(const transfer *t, const vxm_box *run)
{
    return vxm_box_offset(&t->all_chunks, run) * (int64_t)sizeof(chunk_entry);
}

/* Between the values and a chunk. With `repeats`, the chunk's first row stands for all. */
static void copy_rows(const transfer *t, const vxm_box *chunk, char *dense, bool inwards, bool repeats)
{
    vxm_box both = *chunk;
    for (int axis = 0; axis < 3; axis++) {
        both.first[axis] = VXM_MAX(chunk->first[axis], t->box.first[axis]);
        both.end[axis] = VXM_MIN(chunk->end[axis], t->box.end[axis]);
    }
    const int64_t each = t->voxel_bytes, row = vxm_side(t->held, VXM_X) * each;
    const int64_t own_row = repeats ? 0 : vxm_side(chunk, VXM_X) * each;
    const size_t bytes = (size_t)(vxm_side(&both, VXM_X) * each);
    char *values = t->values + vxm_box_offset(t->held, &both) * each;
    dense += repeats ? 0 : vxm_box_offset(chunk, &both) * each;
    for (int64_t z = 0; z < vxm_side(&both, VXM_Z); z++) {
        char *outer = values + z * vxm_side(t->held, VXM_Y) * row,
             *inner = dense + z * vxm_side(chunk, VXM_Y) * own_row;
        for (int64_t y = 0; y < vxm_side(&both, VXM_Y); y++, outer += row, inner += own_row)
            memcpy(inwards ? inner : outer, inwards ? outer : inner, bytes);
    }
}

static vxm_status write_run(void *state, int64_t index, int worker)
{
    const transfer *t = state;
    const vxm_box run = vxm_box_piece(&t->chunks, run_shape, index);
    char *dense = t->buffers + 2 * t->chunk_bytes * worker, *packed = dense + t->chunk_bytes;
    chunk_entry entries[ENTRIES_AT_ONCE] = {{0}};
    for (int64_t i = 0; i < vxm_side(&run, VXM_X); i++) {
        const vxm_box chunk = voxels_of(t, &run, i);
        const int bytes = (int)vxm_box_voxels(&chunk) * t->voxel_bytes;
        copy_rows(t, &chunk, dense, true, false);
        if (memcmp(dense, dense + t->voxel_bytes, (size_t)(bytes - t->voxel_bytes)) == 0) {
            memcpy(&entries[i].offset, dense, (size_t)t->voxel_bytes);
            entries[i].sum = ~vxm_crc32(0, &entries[i].offset, sizeof(int64_t));
            continue;
        }
        const int fewer = t->packs ? LZ4_compress_default(dense, packed, bytes, bytes / 4 * 3) : 0;
        const int stored = fewer > 0 ? fewer : bytes;
        const char *data = fewer > 0 ? packed : dense;
        entries[i] = (chunk_entry){atomic_fetch_add(t->bytes, stored), (uint32_t)stored, vxm_crc32(0, data, stored)};
        VXM_TRY(vxm_file_write(t->file, entries[i].offset, stored, data));
    }
    return vxm_file_write(t->file, place_of_entries(t, &run), vxm_side(&run, VXM_X) * (int64_t)sizeof *entries,
                          entries);
}

static vxm_status refuse_damaged(vxm_runtime *runtime, const char *path)
{
    return VXM_FAIL(runtime, VXM_ERROR_INPUT, "%s is missing or damaged. Delete the folder of parts to start over",
                    path);
}

static vxm_status unpack(const transfer *t, const chunk_entry *entry, int bytes, char *dense)
{
    char *stored = entry->bytes == (uint32_t)bytes ? dense : dense + t->chunk_bytes;
    bool whole = entry->bytes <= (uint32_t)bytes && entry->offset >= 0 && entry->offset <= t->file->size - entry->bytes;
    if (!entry->bytes) {
        whole = entry->sum == ~vxm_crc32(0, &entry->offset, sizeof(int64_t));
        for (int at = 0; at < bytes; at += t->voxel_bytes)
            memcpy(dense + at, &entry->offset, (size_t)t->voxel_bytes);
    } else if (whole) {
        VXM_TRY(vxm_file_read(t->file, entry->offset, entry->bytes, stored));
        atomic_fetch_add(t->bytes, entry->bytes);
        whole = entry->sum == vxm_crc32(0, stored, entry->bytes) &&
                (stored == dense || LZ4_decompress_safe(stored, dense, (int)entry->bytes, bytes) == bytes);
    }
    return whole ? VXM_OK : refuse_damaged(t->file->runtime, t->file->path);
}

static vxm_status read_run(void *state, int64_t index, int worker)
{
    const transfer *t = state;
    const vxm_box run = vxm_box_piece(&t->chunks, run_shape, index);
    char *dense = t->buffers + 2 * t->chunk_bytes * worker;
    chunk_entry entries[ENTRIES_AT_ONCE];
    VXM_TRY(
        vxm_file_read(t->file, place_of_entries(t, &run), vxm_side(&run, VXM_X) * (int64_t)sizeof *entries, entries));
    for (int64_t i = 0; i < vxm_side(&run, VXM_X); i++) {
        const vxm_box chunk = voxels_of(t, &run, i);
        const int64_t voxels = entries[i].bytes ? vxm_box_voxels(&chunk) : vxm_side(&chunk, VXM_X);
        const uint32_t offset = t->offset;
        uint32_t *labels = (uint32_t *)dense;
        VXM_TRY(unpack(t, &entries[i], (int)voxels * t->voxel_bytes, dense));
        for (int64_t at = 0; at < voxels && offset; at++)
            labels[at] += labels[at] ? offset : 0;
        copy_rows(t, &chunk, dense, false, !entries[i].bytes);
    }
    return VXM_OK;
}

static vxm_status run_transfer(vxm_owner *owner, transfer *t, vxm_task task)
{
    VXM_NEW(owner, t->buffers, 2 * t->chunk_bytes * owner->runtime->threads);
    return vxm_parallel(owner->runtime, vxm_box_pieces(&t->chunks, run_shape), task, t);
}

static vxm_status read_from_part(vxm_owner *owner, const vxm_shared_volume *volume, int part, transfer *t)
{
    const int64_t frame = t->box.first[VXM_T] * volume->grid.size[VXM_C] + t->box.first[VXM_C];
    vxm_file *file;
    char *path;
    VXM_TRY(vxm_shared_volume_path(owner, volume->folder, volume->passes[part], part, &path));
    if (vxm_path_look(path).size < vxm_box_voxels(&t->all_chunks) * (int64_t)sizeof(chunk_entry))
        return refuse_damaged(owner->runtime, path);
    VXM_TRY(vxm_file_open(owner, path, &file));
    t->file = file;
    t->bytes = volume->bytes_read;
    t->offset = volume->offsets ? volume->offsets[frame * vxm_share_count(&volume->grid) + part] : 0;
    return run_transfer(owner, t, read_run);
}

static vxm_status read_box(vxm_reader *reader, const vxm_box *box, void *to)
{
    const vxm_shared_volume *volume = reader->state;
    for (int part = 0; part < vxm_share_count(&volume->grid); part++) {
        vxm_owner owner = {.runtime = volume->runtime};
        transfer t = begin_transfer(&volume->grid, part, reader->info.type, box);
        t.values = to;
        const vxm_status status = vxm_box_voxels(&t.box) ? read_from_part(&owner, volume, part, &t) : VXM_OK;
        vxm_empty(&owner);
        VXM_TRY(status);
    }
    return VXM_OK;
}

static vxm_access access_of(const vxm_runtime *runtime, const vxm_share_grid *grid, vxm_type type)
{
    const transfer t = begin_transfer(grid, 0, type, &(vxm_box){0});
    return (vxm_access){{t.side[0], t.side[1], t.side[2]},
                        .seconds_per_byte = 4e-10,
                        .workspace_bytes = 2 * t.chunk_bytes * runtime->threads};
}

vxm_store vxm_store_of_shared(vxm_shared_volume *volume, const vxm_info *info)
{
    volume->reader = (vxm_reader){*info,
                                  volume->folder,
                                  "a shared volume",
                                  access_of(volume->runtime, &volume->grid, info->type),
                                  .read = read_box,
                                  .state = volume};
    return vxm_store_of_reader(&volume->reader);
}

vxm_status vxm_shared_volume_path(vxm_owner *owner, const char *folder, int pass, int part, char **path)
{
    return vxm_own_text(owner, path, "%s/%d.pass%d.volume", folder, part, pass);
}

typedef struct shared_writer {
    vxm_writer writer;
    const vxm_share_grid *grid;
    int part;
    vxm_file *file;
    atomic_int_fast64_t end;
} shared_writer;

static vxm_status start_file(vxm_writer *writer)
{
    shared_writer *own = writer->state;
    const transfer t = begin_transfer(own->grid, own->part, writer->info.type, &(vxm_box){0});
    own->end = vxm_box_voxels(&t.all_chunks) * (int64_t)sizeof(chunk_entry);
    return vxm_file_create(writer->owner, writer->path, &own->file);
}

static vxm_status write_box(vxm_writer *writer, const vxm_box *box, const void *from)
{
    shared_writer *own = writer->state;
    vxm_owner owner = {.runtime = writer->runtime};
    transfer t = begin_transfer(own->grid, own->part, writer->info.type, box);
    t.file = own->file;
    t.values = (char *)from;
    t.bytes = &own->end;
    t.packs = writer->info.type != VXM_FLOAT32;
    const vxm_status status = run_transfer(&owner, &t, write_run);
    vxm_empty(&owner);
    return status;
}

static vxm_status finish_file(vxm_writer *writer)
{
    shared_writer *own = writer->state;
    writer->disk_bytes = own->end;
    return vxm_file_commit(own->file);
}

vxm_status vxm_shared_writer(vxm_owner *owner, const char *path, const vxm_info *info, const vxm_share_grid *grid,
                             int part, vxm_store *store)
{
    shared_writer *own;
    VXM_NEW(owner, own, 1);
    own->grid = grid;
    own->part = part;
    own->writer = (vxm_writer){owner,
                               owner->runtime,
                               path,
                               .info = *info,
                               .access = access_of(owner->runtime, grid, info->type),
                               .compressed = true,
                               .start = start_file,
                               .write = write_box,
                               .finish = finish_file,
                               .state = own};
    *store = vxm_store_of_writer(&own->writer);
    return VXM_OK;
}
