/* Runs are taken from the array and painted into it directly, so labels and masks cost little more than one sweep over
 * their memory. A code that is shorter than its chunk ends with a byte that names its kind. */
#include "engine/share/chunk_code.h"

#include <lz4.h>
#include <string.h>

enum { BY_RUNS = 1, BY_LZ4 };

/* Equal voxels of one row. Rows count along y, and then z. */
typedef struct run {
    uint16_t row;
    uint8_t first, end;
    uint32_t value;
} run;

/* The part of a box that the array holds. */
typedef struct window {
    char *corner;
    int64_t row, plane;       /* strides in bytes */
    int64_t first[3], end[3]; /* from the box's corner */
} window;

static window window_of(const vxm_chunk_values *values, const vxm_box *box)
{
    window w = {.row = vxm_side(values->held, VXM_X) * values->voxel_bytes};
    vxm_box both = *box;
    w.plane = w.row * vxm_side(values->held, VXM_Y);
    for (int axis = 0; axis < 3; axis++) {
        both.first[axis] = VXM_MAX(box->first[axis], values->held->first[axis]);
        w.first[axis] = both.first[axis] - box->first[axis];
        w.end[axis] = VXM_MIN(box->end[axis], values->held->end[axis]) - box->first[axis];
    }
    w.corner = values->data + vxm_box_offset(values->held, &both) * values->voxel_bytes;
    return w;
}

static char *row_at(const window *w, int64_t y, int64_t z)
{
    return w->corner + (y - w->first[VXM_Y]) * w->row + (z - w->first[VXM_Z]) * w->plane;
}

/* Between the array and a dense chunk. */
static void copy_rows(const vxm_chunk_values *values, const vxm_box *chunk, char *dense, bool into_chunk)
{
    const window w = window_of(values, chunk);
    const int64_t each = values->voxel_bytes, width = vxm_side(chunk, VXM_X), height = vxm_side(chunk, VXM_Y);
    const size_t bytes = (size_t)((w.end[VXM_X] - w.first[VXM_X]) * each);
    for (int64_t z = w.first[VXM_Z]; z < w.end[VXM_Z]; z++) {
        for (int64_t y = w.first[VXM_Y]; y < w.end[VXM_Y]; y++) {
            char *outer = row_at(&w, y, z), *inner = dense + ((z * height + y) * width + w.first[VXM_X]) * each;
            memcpy(into_chunk ? inner : outer, into_chunk ? outer : inner, bytes);
        }
    }
}

static void widen(const void *row, int voxel_bytes, int count, uint32_t *words)
{
    if (voxel_bytes == 4)
        memcpy(words, row, (size_t)count * sizeof *words);
    for (int x = 0; x < count && voxel_bytes == 2; x++)
        words[x] = ((const uint16_t *)row)[x];
    for (int x = 0; x < count && voxel_bytes == 1; x++)
        words[x] = ((const uint8_t *)row)[x];
}

/* A bit for each voxel that differs from the next, and for the last. */
static uint64_t ends_of_runs(const uint32_t words[VXM_CHUNK_WIDTH + 1], int count)
{
    uint8_t differs[VXM_CHUNK_WIDTH];
    uint64_t ends = 0;
    for (int x = 0; x < VXM_CHUNK_WIDTH; x++)
        differs[x] = words[x] != words[x + 1];
    for (int x = 0; x < VXM_CHUNK_WIDTH; x += 8) {
        uint64_t eight;
        memcpy(&eight, differs + x, sizeof eight);
        ends |= eight * 0x0102040810204080 >> 56 << x; /* gathers the lowest bit of each byte */
    }
    const uint64_t last = (uint64_t)1 << (count - 1);
    return (ends & (last - 1)) | last;
}

/* Returns their number, or -1 if there are more than `room`. */
static int64_t find_runs(const vxm_chunk_values *values, const vxm_box *chunk, run *runs, int64_t room)
{
    static const uint32_t zeros[VXM_CHUNK_WIDTH];
    const window w = window_of(values, chunk);
    const int width = (int)vxm_side(chunk, VXM_X);
    uint32_t words[VXM_CHUNK_WIDTH + 1] = {0};
    int64_t count = 0, row = 0;
    for (int64_t z = 0; z < w.end[VXM_Z]; z++) {
        for (int64_t y = 0; y < w.end[VXM_Y]; y++, row++) {
            if (memcmp(row_at(&w, y, z), zeros, (size_t)width * (size_t)values->voxel_bytes) == 0)
                continue;
            widen(row_at(&w, y, z), values->voxel_bytes, width, words);
            int first = 0;
            for (uint64_t ends = ends_of_runs(words, width); ends; ends &= ends - 1) {
                const int end = __builtin_ctzll(ends) + 1;
                if (count == room || row > UINT16_MAX)
                    return -1;
                runs[count] = (run){(uint16_t)row, (uint8_t)first, (uint8_t)end, words[first]};
                count += words[first] != 0;
                first = end;
            }
        }
    }
    return count;
}

static bool is_constant(const vxm_box *chunk, const run *runs, int64_t count)
{
    int64_t covered = 0;
    for (int64_t i = 0; i < count && runs[i].value == runs[0].value; i++)
        covered += runs[i].end - runs[i].first;
    return count == 0 || covered == vxm_box_voxels(chunk);
}

int64_t vxm_encode_chunk(const vxm_chunk_values *values, const vxm_box *chunk, char *code, uint32_t *value)
{
    const int64_t whole = vxm_box_voxels(chunk) * values->voxel_bytes;
    run *runs = (run *)values->spare;
    const int64_t count = find_runs(values, chunk, runs, whole / 4 / (int64_t)sizeof *runs);
    *value = 0;
    if (count >= 0 && is_constant(chunk, runs, count)) {
        *value = count ? runs[0].value : 0;
        return 0;
    }
    int64_t bytes = count * (int64_t)sizeof *runs;
    if (count >= 0) {
        memcpy(code, runs, (size_t)bytes);
        code[bytes] = BY_RUNS;
        return bytes + 1;
    }
    copy_rows(values, chunk, values->spare, true);
    bytes = values->is_float ? 0 : LZ4_compress_default(values->spare, code, (int)whole, (int)(whole / 4 * 3));
    if (bytes > 0) {
        code[bytes] = BY_LZ4;
        return bytes + 1;
    }
    memcpy(code, values->spare, (size_t)whole);
    return whole;
}

bool vxm_chunk_needs_clearing(const vxm_chunk_values *values, const vxm_box *chunk, const char *code, int64_t bytes)
{
    return bytes == 0 || (bytes < vxm_box_voxels(chunk) * values->voxel_bytes && code[bytes - 1] == BY_RUNS);
}

void vxm_clear_chunks(const vxm_chunk_values *values, const vxm_box *chunks)
{
    const window w = window_of(values, chunks);
    const int64_t bytes = (w.end[VXM_X] - w.first[VXM_X]) * values->voxel_bytes;
    const int64_t together = bytes == w.row ? w.end[VXM_Y] - w.first[VXM_Y] : 1;
    for (int64_t z = w.first[VXM_Z]; z < w.end[VXM_Z]; z++) {
        for (int64_t y = w.first[VXM_Y]; y < w.end[VXM_Y]; y += together)
            memset(row_at(&w, y, z), 0, (size_t)(bytes * together));
    }
}

static void paint(const vxm_chunk_values *values, const window *w, int height, run one)
{
    const int y = one.row % height, z = one.row / height;
    if (y < w->first[VXM_Y] || y >= w->end[VXM_Y] || z < w->first[VXM_Z] || z >= w->end[VXM_Z])
        return;
    void *row = row_at(w, y, z);
    const int64_t first = VXM_MAX(one.first - w->first[VXM_X], 0);
    const int64_t end = VXM_MIN(one.end, w->end[VXM_X]) - w->first[VXM_X];
    const uint32_t value = one.value + values->offset;
    const int voxel_bytes = values->voxel_bytes;
    for (int64_t x = first; x < end && voxel_bytes == 4; x++)
        ((uint32_t *)row)[x] = value;
    for (int64_t x = first; x < end && voxel_bytes == 2; x++)
        ((uint16_t *)row)[x] = (uint16_t)value;
    for (int64_t x = first; x < end && voxel_bytes == 1; x++)
        ((uint8_t *)row)[x] = (uint8_t)value;
}

static void paint_runs(const vxm_chunk_values *values, const vxm_box *chunk, const char *code, int64_t count)
{
    const window w = window_of(values, chunk);
    for (int64_t i = 0; i < count; i++) {
        run one;
        memcpy(&one, code + i * (int64_t)sizeof one, sizeof one);
        paint(values, &w, (int)vxm_side(chunk, VXM_Y), one);
    }
}

static void paint_constant(const vxm_chunk_values *values, const vxm_box *chunk, uint32_t value)
{
    const window w = window_of(values, chunk);
    for (int64_t row = 0; row < vxm_side(chunk, VXM_Y) * vxm_side(chunk, VXM_Z) && value; row++)
        paint(values, &w, (int)vxm_side(chunk, VXM_Y), (run){(uint16_t)row, 0, VXM_CHUNK_WIDTH, value});
}

bool vxm_decode_chunk(const vxm_chunk_values *values, const vxm_box *chunk, const char *code, int64_t bytes,
                      uint32_t value)
{
    const int64_t voxels = vxm_box_voxels(chunk), whole = voxels * values->voxel_bytes;
    if (vxm_chunk_needs_clearing(values, chunk, code, bytes)) {
        paint_constant(values, chunk, value);
        paint_runs(values, chunk, code, bytes / (int64_t)sizeof(run));
        return true;
    }
    if (bytes == whole && !values->offset) {
        copy_rows(values, chunk, (char *)code, false);
        return true;
    }
    if (bytes == whole)
        memcpy(values->spare, code, (size_t)whole);
    else if (LZ4_decompress_safe(code, values->spare, (int)bytes - 1, (int)whole) != whole)
        return false;
    uint32_t *labels = (uint32_t *)values->spare;
    const uint32_t offset = values->offset;
    for (int64_t at = 0; at < voxels && offset; at++)
        labels[at] += labels[at] ? offset : 0;
    copy_rows(values, chunk, values->spare, false);
    return true;
}
