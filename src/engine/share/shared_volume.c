/* A file starts with an entry for each chunk, x fastest, and the chunks follow in any order. They start at the corner
 * of the part's box, and are small so that a halo costs little. Neighbours along x are read and written together. */
#include "engine/share/shared_volume.h"

#include "base/checksum.h"
#include "base/pool.h"
#include "engine/share/chunk_code.h"

#include <string.h>

typedef struct chunk_entry {
    int64_t offset; /* or the value of a chunk that has no bytes */
    uint32_t bytes, sum;
} chunk_entry;

enum { ENTRIES_AT_ONCE = 16, BUFFER_PARTS = 32 /* of the budget, for each direction */ };
#define MOST_CODE_BYTES (512 * VXM_KIB) /* of a lane */
#define WAKING_SECONDS 6e-5             /* of a thread, for each box */

/* A box of a part's file on its way in or out. */
typedef struct transfer {
    const vxm_file *file;
    vxm_mapping mapping;
    vxm_box share, box;
    vxm_chunk_values values;
    int64_t side[VXM_AXES];
    vxm_box chunks, all_chunks;
    vxm_shared_lanes *lanes;
    atomic_int_fast64_t *bytes;
} transfer;

static void chunk_side(const vxm_share_grid *grid, int64_t side[VXM_AXES])
{
    const int64_t wanted[] = {VXM_CHUNK_WIDTH, vxm_round_up(grid->size[VXM_Z] > 1 ? 16 : 64, grid->unit[VXM_Y]), 16, 1,
                              1};
    for (int axis = 0; axis < VXM_AXES; axis++)
        side[axis] = VXM_MIN(wanted[axis], grid->size[axis]);
}

int64_t vxm_shared_chunk_bytes(const vxm_share_grid *grid, vxm_type type)
{
    int64_t side[VXM_AXES];
    chunk_side(grid, side);
    return side[VXM_X] * side[VXM_Y] * side[VXM_Z] * vxm_type_size(type);
}

static void destroy_lock(void *lock)
{
    vxm_mutex_destroy(lock);
}

vxm_status vxm_shared_lanes_create(vxm_owner *owner, int64_t chunk_bytes, int64_t budget, vxm_shared_lanes **made)
{
    const int64_t spare = vxm_round_up(chunk_bytes + 1, 64), room = budget / BUFFER_PARTS;
    const int count = (int)VXM_MAX(VXM_MIN(room / (2 * spare), owner->runtime->threads), 1);
    const int64_t code =
        VXM_MAX(VXM_MIN(room / count - spare, VXM_MIN(ENTRIES_AT_ONCE * spare, MOST_CODE_BYTES)), spare);
    vxm_shared_lanes *lanes;
    VXM_NEW(owner, lanes, 1);
    *lanes = (vxm_shared_lanes){.count = count, spare, code / 64 * 64};
    VXM_NEW(owner, lanes->memory, count * (lanes->spare_bytes + lanes->code_bytes));
    vxm_mutex_init(&lanes->lock);
    *made = lanes;
    return vxm_defer(owner, destroy_lock, &lanes->lock);
}

static transfer begin_transfer(const vxm_share_grid *grid, int part, vxm_type type, const vxm_box *held)
{
    transfer t = {.share = vxm_share_box(grid, part),
                  .values = {.held = held, vxm_type_size(type), type == VXM_FLOAT32}};
    chunk_side(grid, t.side);
    for (int axis = 0; axis < VXM_AXES; axis++) {
        t.box.first[axis] = VXM_MAX(held->first[axis], t.share.first[axis]);
        t.box.end[axis] = VXM_MAX(VXM_MIN(held->end[axis], t.share.end[axis]), t.box.first[axis]);
        t.chunks.first[axis] = (t.box.first[axis] - t.share.first[axis]) / t.side[axis];
        t.chunks.end[axis] = vxm_divide_up(t.box.end[axis] - t.share.first[axis], t.side[axis]);
        t.all_chunks.end[axis] = vxm_divide_up(vxm_side(&t.share, axis), t.side[axis]);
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

/* The values with the lane's spare room, which its room for codes follows. */
static vxm_chunk_values values_of_lane(const transfer *t, int lane)
{
    vxm_chunk_values values = t->values;
    values.spare = t->lanes->memory + lane * (t->lanes->spare_bytes + t->lanes->code_bytes);
    return values;
}

/* An entry of zeros, as a hole in the file has, is then not a chunk of zeros. */
static uint32_t sum_of(const chunk_entry *entry, const char *code)
{
    return entry->bytes ? vxm_crc32(0, code, entry->bytes) : ~vxm_crc32(0, &entry->offset, sizeof entry->offset);
}

/* Appends the codes of some entries, whose offsets have counted from `codes` so far. */
static vxm_status append_codes(const transfer *t, chunk_entry *first, const chunk_entry *end, const char *codes,
                               int64_t bytes)
{
    const int64_t offset = atomic_fetch_add(t->bytes, bytes);
    for (chunk_entry *entry = first; entry < end; entry++)
        entry->offset += entry->bytes ? offset : 0;
    return t->mapping.pages && bytes ? vxm_mapping_write(&t->mapping, offset, bytes, codes)
                                     : vxm_file_write(t->file, offset, bytes, codes);
}

static vxm_status write_run(void *state, int64_t index, int lane)
{
    const transfer *t = state;
    const vxm_box run = vxm_box_piece(&t->chunks, run_shape, index);
    const vxm_chunk_values values = values_of_lane(t, lane);
    const int64_t count = vxm_side(&run, VXM_X);
    char *codes = values.spare + t->lanes->spare_bytes;
    chunk_entry entries[ENTRIES_AT_ONCE];
    int64_t first = 0, used = 0;
    for (int64_t i = 0; i < count; i++) {
        const vxm_box chunk = voxels_of(t, &run, i);
        if (used + vxm_box_voxels(&chunk) * values.voxel_bytes > t->lanes->code_bytes) {
            VXM_TRY(append_codes(t, entries + first, entries + i, codes, used));
            first = i;
            used = 0;
        }
        uint32_t value;
        const int64_t bytes = vxm_encode_chunk(&values, &chunk, codes + used, &value);
        entries[i] = (chunk_entry){bytes ? used : value, .bytes = (uint32_t)bytes};
        entries[i].sum = sum_of(&entries[i], codes + used);
        used += bytes;
    }
    VXM_TRY(append_codes(t, entries + first, entries + count, codes, used));
    return vxm_file_write(t->file, place_of_entries(t, &run), count * (int64_t)sizeof *entries, entries);
}

static vxm_status refuse_damaged(vxm_runtime *runtime, const char *path)
{
    return VXM_FAIL(runtime, VXM_ERROR_INPUT, "%s is missing or damaged. Delete the folder of parts to start over",
                    path);
}

/* Reads the codes of the run's chunks from `first` on, as far as they follow each other and the lane has room. */
static vxm_status read_codes(const transfer *t, const vxm_box *run, const chunk_entry *entries, int64_t first,
                             char *codes, int64_t *end)
{
    int64_t offset = 0, bytes = 0;
    for (*end = first; *end < vxm_side(run, VXM_X); ++*end) {
        const chunk_entry *entry = &entries[*end];
        const vxm_box chunk = voxels_of(t, run, *end);
        if (entry->bytes > vxm_box_voxels(&chunk) * t->values.voxel_bytes ||
            (entry->bytes && (entry->offset < 0 || entry->offset > t->file->size - entry->bytes)))
            return refuse_damaged(t->file->runtime, t->file->path);
        offset = bytes ? offset : entry->offset;
        if (entry->bytes && (entry->offset != offset + bytes || bytes + entry->bytes > t->lanes->code_bytes))
            break;
        bytes += entry->bytes;
    }
    atomic_fetch_add(t->bytes, bytes);
    return vxm_file_read(t->file, offset, bytes, codes);
}

static bool decode_chunks(const transfer *t, const vxm_chunk_values *values, const vxm_box *run,
                          const chunk_entry *entries, int64_t first, int64_t end)
{
    const char *code = values->spare + t->lanes->spare_bytes;
    bool is_cleared = false;
    for (int64_t i = first; i < end; code += entries[i++].bytes) {
        const chunk_entry *entry = &entries[i];
        const vxm_box chunk = voxels_of(t, run, i), last = voxels_of(t, run, end - 1);
        if (entry->sum != sum_of(entry, code))
            return false;
        if (!is_cleared && vxm_chunk_needs_clearing(values, &chunk, code, entry->bytes)) {
            const vxm_box rest = vxm_box_union(&chunk, &last);
            vxm_clear_chunks(values, &rest);
            is_cleared = true;
        }
        if (!vxm_decode_chunk(values, &chunk, code, entry->bytes, entry->bytes ? 0 : (uint32_t)entry->offset))
            return false;
    }
    return true;
}

static vxm_status read_run(void *state, int64_t index, int lane)
{
    const transfer *t = state;
    const vxm_box run = vxm_box_piece(&t->chunks, run_shape, index);
    const vxm_chunk_values values = values_of_lane(t, lane);
    const int64_t count = vxm_side(&run, VXM_X);
    chunk_entry entries[ENTRIES_AT_ONCE];
    VXM_TRY(vxm_file_read(t->file, place_of_entries(t, &run), count * (int64_t)sizeof *entries, entries));
    for (int64_t first = 0, end; first < count; first = end) {
        VXM_TRY(read_codes(t, &run, entries, first, values.spare + t->lanes->spare_bytes, &end));
        if (!decode_chunks(t, &values, &run, entries, first, end))
            return refuse_damaged(t->file->runtime, t->file->path);
    }
    return VXM_OK;
}

static vxm_status run_transfer(transfer *t, vxm_task task)
{
    vxm_lock(&t->lanes->lock);
    const vxm_status status =
        vxm_parallel_lanes(t->file->runtime, t->lanes->count, vxm_box_pieces(&t->chunks, run_shape), task, t);
    vxm_unlock(&t->lanes->lock);
    return status;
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
    t->lanes = volume->lanes;
    t->values.offset = volume->offsets ? volume->offsets[frame * vxm_share_count(&volume->grid) + part] : 0;
    return run_transfer(t, read_run);
}

static vxm_status read_box(vxm_reader *reader, const vxm_box *box, void *to)
{
    const vxm_shared_volume *volume = reader->state;
    for (int part = 0; part < vxm_share_count(&volume->grid); part++) {
        vxm_owner owner = {.runtime = volume->runtime};
        transfer t = begin_transfer(&volume->grid, part, reader->info.type, box);
        t.values.data = to;
        const vxm_status status = vxm_box_voxels(&t.box) ? read_from_part(&owner, volume, part, &t) : VXM_OK;
        vxm_empty(&owner);
        VXM_TRY(status);
    }
    return VXM_OK;
}

bool vxm_is_likely_sparse(const vxm_info *info)
{
    return info->kind != VXM_INTENSITIES && info->type != VXM_FLOAT32;
}

static vxm_access access_of(const vxm_runtime *runtime, const vxm_share_grid *grid, const vxm_info *info)
{
    vxm_access access = {.is_sparse = vxm_is_likely_sparse(info),
                         .seconds_per_byte = 2e-10,
                         .latency = WAKING_SECONDS * runtime->threads,
                         .at_once = INT32_MAX};
    int64_t side[VXM_AXES];
    chunk_side(grid, side);
    memcpy(access.chunk, side, sizeof access.chunk);
    return access;
}

vxm_store vxm_store_of_shared(vxm_shared_volume *volume, const vxm_info *info)
{
    volume->reader = (vxm_reader){*info,
                                  volume->folder,
                                  "a shared volume",
                                  access_of(volume->runtime, &volume->grid, info),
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
    vxm_shared_lanes *lanes;
    vxm_file *file;
    atomic_int_fast64_t end;
} shared_writer;

/* An image may not pack at all, so its threads fill the file side by side. */
static vxm_status start_file(vxm_writer *writer)
{
    shared_writer *own = writer->state;
    const transfer t = begin_transfer(own->grid, own->part, writer->info.type, &(vxm_box){0});
    own->end = vxm_box_voxels(&t.all_chunks) * (int64_t)sizeof(chunk_entry);
    VXM_TRY(vxm_file_create(writer->owner, writer->path, &own->file));
    if (writer->access.is_sparse || own->lanes->count == 1)
        return VXM_OK;
    return vxm_file_reserve(own->file, own->end + vxm_box_voxels(&t.share) * t.values.voxel_bytes);
}

static vxm_status write_box(vxm_writer *writer, const vxm_box *box, const void *from)
{
    shared_writer *own = writer->state;
    transfer t = begin_transfer(own->grid, own->part, writer->info.type, box);
    t.file = own->file;
    t.mapping = vxm_file_map(own->file, own->end, own->end + vxm_box_voxels(box) * t.values.voxel_bytes);
    t.values.data = (char *)from;
    t.lanes = own->lanes;
    t.bytes = &own->end;
    const vxm_status status = run_transfer(&t, write_run);
    if (t.mapping.pages)
        vxm_file_unmap(&t.mapping);
    return status;
}

static vxm_status finish_file(vxm_writer *writer)
{
    shared_writer *own = writer->state;
    writer->disk_bytes = own->end;
    VXM_TRY(vxm_file_resize(own->file, own->end));
    return vxm_file_commit(own->file);
}

vxm_status vxm_shared_writer(vxm_owner *owner, const char *path, const vxm_info *info, const vxm_share_grid *grid,
                             int part, vxm_shared_lanes *lanes, vxm_store *store)
{
    shared_writer *own;
    VXM_NEW(owner, own, 1);
    own->grid = grid;
    own->part = part;
    own->lanes = lanes;
    own->writer = (vxm_writer){owner,
                               owner->runtime,
                               path,
                               .info = *info,
                               .access = access_of(owner->runtime, grid, info),
                               .compressed = true,
                               .start = start_file,
                               .write = write_box,
                               .finish = finish_file,
                               .state = own};
    *store = vxm_store_of_writer(&own->writer);
    return VXM_OK;
}
