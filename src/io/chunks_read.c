/* Serving slabs of a chunked array. A chunk that a read uses only part of is kept, as far as the workspace allows, for
 * the next tile, its halo or the next channel. */
#include "io/chunks.h"
#include "io/slots.h"

#include <string.h>

#define MOST_CACHE_BYTES (256 * VXM_MIB)
#define USUAL_LATENCY 0.05
enum { MOST_SLOTS = 4093 }; /* a prime, since chunks that are wanted together are often a power of two apart */

typedef struct grid {
    const vxm_chunk_source *source;
    const vxm_array *array;
    int64_t count[VXM_MAX_RANK];  /* of chunks */
    int64_t stride[VXM_MAX_RANK]; /* within a chunk, in bytes */
    int lane_count;
    vxm_lane *lanes;
    vxm_slots slots;
    char *buffers; /* a chunk for each lane, then for each slot */

    /* Of the current read. */
    const vxm_slab *slab;
    vxm_slab touched; /* in the grid */
    int64_t block[VXM_MAX_RANK];
    vxm_slab blocks;
    char *to;
} grid;

#define GATHER(type)                                                                                                   \
    for (int64_t i = 0; i < count; i++)                                                                                \
        memcpy(to + i * step[1], from + i * step[0], sizeof(type));                                                    \
    break

/* `step` is in bytes, of the source and of the destination. */
static void copy_row(const char *from, char *to, int64_t count, const int64_t step[2], int value_bytes)
{
    switch (step[0] == value_bytes && step[1] == value_bytes ? 0 : value_bytes) {
    case 0:
        memcpy(to, from, (size_t)(count * value_bytes));
        break;
    case 1:
        GATHER(uint8_t);
    case 2:
        GATHER(uint16_t);
    case 4:
        GATHER(uint32_t);
    default:
        GATHER(uint64_t);
    }
}

static void copy_part(const grid *g, const vxm_slab *part, const char *chunk)
{
    const vxm_array *array = g->array;
    const int value_bytes = g->source->codecs.value_bytes;
    int64_t steps[VXM_MAX_RANK][2] = {{0}};
    int64_t from = 0;
    int64_t to = 0;
    int64_t stride = value_bytes;
    int along = 0; /* the last dimension that has a length */
    for (int d = array->rank - 1; d >= 0; d--) {
        steps[d][0] = g->stride[d];
        steps[d][1] = stride;
        from += part->first[d] % array->chunk[d] * g->stride[d];
        to += (part->first[d] - g->slab->first[d]) * stride;
        stride *= g->slab->count[d];
        along = part->count[d] > 1 ? VXM_MAX(along, d) : along;
    }
    int64_t at[VXM_MAX_RANK] = {0};
    for (int64_t row = vxm_slab_values(part, along); row > 0; row--) {
        copy_row(chunk + from, g->to + to, part->count[along], steps[along], value_bytes);
        for (int d = along - 1; d >= 0; d--) {
            const int64_t move = ++at[d] < part->count[d] ? 1 : 1 - part->count[d];
            from += move * steps[d][0];
            to += move * steps[d][1];
            if (move == 1)
                break;
            at[d] = 0;
        }
    }
}

static vxm_status load(const grid *g, int lane, const int64_t *place, char *to)
{
    vxm_lane *own = &g->lanes[lane];
    if (!own->coder.spare)
        VXM_TRY(vxm_coder_start(&own->owner, &g->source->codecs, g->source->chunk_bytes, &own->coder));
    return g->source->load(g->source, own, place, to);
}

static vxm_status read_chunk(const grid *g, int64_t number, int lane)
{
    const vxm_array *array = g->array;
    int64_t place[VXM_MAX_RANK] = {0};
    vxm_slab part = {0};
    bool whole = true;
    int64_t rest = number;
    for (int d = array->rank - 1; d >= 0; rest /= g->count[d--]) {
        place[d] = rest % g->count[d];
        const int64_t first = place[d] * array->chunk[d];
        const int64_t end = VXM_MIN(first + array->chunk[d], array->shape[d]);
        part.first[d] = VXM_MAX(first, g->slab->first[d]);
        part.count[d] = VXM_MIN(end, g->slab->first[d] + g->slab->count[d]) - part.first[d];
        whole = whole && part.count[d] == end - first;
    }
    if (whole) {
        char *chunk = g->buffers + lane * g->source->chunk_bytes;
        VXM_TRY(load(g, lane, place, chunk));
        copy_part(g, &part, chunk);
        return VXM_OK;
    }
    vxm_slot *held = vxm_slot_lock(&g->slots, number);
    char *chunk = g->buffers + (g->lane_count + held - g->slots.of) * g->source->chunk_bytes;
    const vxm_status status = held->key == number ? VXM_OK : load(g, lane, place, chunk);
    if (status == VXM_OK)
        copy_part(g, &part, chunk);
    return vxm_slot_unlock(held, number, status);
}

static vxm_status read_block(void *state, int64_t index, int lane)
{
    const grid *g = state;
    const int rank = g->array->rank;
    vxm_slab *own = &g->lanes[lane].block;
    for (int d = rank - 1; d >= 0; index /= g->blocks.count[d--]) {
        const int64_t first = (g->blocks.first[d] + index % g->blocks.count[d]) * g->block[d];
        own->first[d] = VXM_MAX(first, g->touched.first[d]);
        own->count[d] = VXM_MIN(first + g->block[d], g->touched.first[d] + g->touched.count[d]) - own->first[d];
    }
    for (int64_t i = 0; i < vxm_slab_values(own, rank); i++)
        VXM_TRY(read_chunk(g, vxm_slab_position(own, g->count, rank, i), lane));
    return VXM_OK;
}

/* Blocks lie within a file, and are as large as leaves one for each lane. Writers put chunks in rows or in cubes, so a
 * block is wide first, and then grows along the other dimensions in turn. */
static void choose_blocks(grid *g)
{
    const int rank = g->array->rank;
    const int64_t most = VXM_MIN(g->source->most_together, vxm_slab_values(&g->touched, rank) / g->lane_count);
    int64_t chunks = 1;
    for (int d = 0; d < rank; d++)
        g->block[d] = 1;
    for (int64_t before = 0; chunks > before && most > 1;) {
        before = chunks;
        for (int d = rank - 1; d >= 0 && !(d < rank - 1 && chunks > before && chunks == g->block[rank - 1]); d--) {
            int64_t side = g->block[d] + 1;
            while (side <= most && g->source->per_file[d] % side)
                side++;
            if (chunks / g->block[d] * side > most || g->block[d] >= g->touched.count[d])
                continue;
            chunks = chunks / g->block[d] * side;
            g->block[d] = side;
        }
    }
    for (int d = 0; d < rank; d++) {
        g->blocks.first[d] = g->touched.first[d] / g->block[d];
        g->blocks.count[d] = vxm_divide_up(g->touched.first[d] + g->touched.count[d], g->block[d]) - g->blocks.first[d];
    }
}

static void close_grid(void *object)
{
    const grid *g = object;
    for (int i = 0; i < g->lane_count; i++)
        vxm_empty(&g->lanes[i].owner);
}

static vxm_status read_slab(vxm_array *array, const vxm_slab *slab, void *to)
{
    grid *g = array->state;
    if (!g->buffers)
        VXM_NEW(array->owner, g->buffers, (g->lane_count + g->slots.count) * g->source->chunk_bytes);
    g->array = array;
    g->slab = slab;
    g->to = to;
    for (int d = 0; d < array->rank; d++) {
        g->touched.first[d] = slab->first[d] / array->chunk[d];
        g->touched.count[d] = vxm_divide_up(slab->first[d] + slab->count[d], array->chunk[d]) - g->touched.first[d];
    }
    choose_blocks(g);
    return (g->source->remote ? vxm_parallel_waiting : vxm_parallel_lanes)(
        array->runtime, g->lane_count, vxm_slab_values(&g->blocks, array->rank), read_block, g);
}

const vxm_chunk_source *vxm_chunk_source_of(const vxm_array *array)
{
    return ((const grid *)array->state)->source;
}

static vxm_status measure_chunks(vxm_array *array, vxm_chunk_source *source, grid *g, int64_t *chunks)
{
    const bool ordered = source->order[0] || source->order[1];
    source->chunk_bytes = source->codecs.value_bytes = vxm_type_size(array->info.type);
    *chunks = 1;
    for (int i = array->rank - 1; i >= 0; i--) {
        const int d = ordered ? source->order[i] : i;
        if (array->chunk[d] < 1 || array->chunk[d] > VXM_MOST_CHUNK_BYTES / source->chunk_bytes)
            return VXM_BAD_FILE(array, "has chunks that are empty, or past the limit of %s. Save it with other chunks",
                                vxm_bytes_text(VXM_MOST_CHUNK_BYTES).text);
        g->stride[d] = source->chunk_bytes;
        g->count[d] = vxm_divide_up(array->shape[d], array->chunk[d]);
        source->chunk_bytes *= array->chunk[d];
        *chunks *= g->count[d];
    }
    return VXM_OK;
}

vxm_status vxm_array_use_chunks(vxm_array *array, vxm_chunk_source *source)
{
    grid *g;
    int64_t bytes;
    int64_t chunks;
    VXM_TRY(vxm_array_bytes(array, 1, &bytes));
    VXM_NEW(array->owner, g, 1);
    VXM_TRY(measure_chunks(array, source, g, &chunks));
    const int64_t limit = array->options->workspace_limit - array->access.workspace_bytes;
    const int64_t each =
        source->chunk_bytes + vxm_coder_bytes(&source->codecs, source->chunk_bytes) + source->lane_bytes;
    g->source = source;
    /* Each lane needs a slot too, or they would wait for each other. */
    const int64_t lanes = source->remote
                              ? VXM_MAX(VXM_MIN(limit / (each + source->chunk_bytes), VXM_MOST_WAITING_LANES), 1)
                              : vxm_lane_count(array->runtime, limit, each + source->chunk_bytes);
    g->lane_count = (int)VXM_MIN(lanes, chunks);
    const int64_t spare = VXM_MIN(limit - g->lane_count * each, MOST_CACHE_BYTES) / source->chunk_bytes;
    g->slots.count = VXM_MIN(VXM_MAX(VXM_MIN((spare - 1) | 1, MOST_SLOTS), g->lane_count), chunks);
    VXM_NEW(array->owner, g->lanes, g->lane_count);
    VXM_TRY(vxm_slots_start(array->owner, &g->slots));
    for (int i = 0; i < g->lane_count; i++)
        g->lanes[i].owner.runtime = array->runtime;
    array->access.seconds_per_byte = source->remote ? 5e-9 : source->codecs.count ? 2e-9 : 3e-10;
    array->access.latency = source->remote ? USUAL_LATENCY : 0;
    array->access.at_once = g->lane_count * VXM_MAX(source->most_together, 1);
    array->access.workspace_bytes += g->lane_count * each + g->slots.count * source->chunk_bytes;
    array->read = read_slab;
    array->state = g;
    return vxm_defer(array->owner, close_grid, g);
}
