/* The keys of steps. */
#include "engine/storage/keys.h"

#include "base/checksum.h"
#include "base/pool.h"
#include "base/random.h"
#include "engine/engine.h"

#include <string.h>

enum { PIECE_BYTES = 4 << 20 };

static uint64_t mix(uint64_t key, uint64_t value)
{
    return vxm_scramble(vxm_scramble(key) + value);
}

static uint64_t mix_text(uint64_t key, const char *text)
{
    return mix(key, vxm_crc64(1, text, (int64_t)strlen(text)));
}

static uint64_t mix_info(uint64_t key, const vxm_info *info)
{
    key = mix(key, vxm_crc64(0, info->size, sizeof info->size));
    key = mix(key, vxm_crc64(0, info->voxel_size, sizeof info->voxel_size));
    for (int i = 0; i < 2; i++)
        key = mix(key, vxm_crc64((uint64_t)info->placement[i].space, info->placement[i].matrix,
                                 sizeof info->placement[i].matrix));
    return mix(mix(mix(key, info->type), info->kind), info->unit);
}

typedef struct array_sum {
    const char *data;
    int64_t bytes;
    _Atomic uint64_t sum;
} array_sum;

static vxm_status sum_piece(void *state, int64_t index, int worker)
{
    (void)worker;
    array_sum *array = state;
    const int64_t first = index * PIECE_BYTES;
    array->sum += mix((uint64_t)index, vxm_crc64(0, array->data + first, VXM_MIN(array->bytes - first, PIECE_BYTES)));
    return VXM_OK;
}

static vxm_status mix_array(vxm_runtime *runtime, const vxm_store *store, uint64_t *key)
{
    array_sum array = {store->buffer->data, vxm_store_bytes(store), 0};
    VXM_TRY(vxm_parallel(runtime, vxm_divide_up(array.bytes, PIECE_BYTES), sum_piece, &array));
    *key = mix(mix(*key, array.sum), vxm_crc64(0, &store->box, sizeof store->box));
    return VXM_OK;
}

static vxm_status mix_files(vxm_runtime *runtime, const vxm_file_link *links, uint64_t *key)
{
    for (const vxm_file_link *link = links; link && *key; link = link->next) {
        const vxm_path_facts now = link->path ? vxm_path_look(link->path) : (vxm_path_facts){0};
        uint64_t chunks = 0;
        const bool as_opened = now.exists && vxm_same_file(now.id, link->id) && now.stamp == link->stamp;
        /* Writes through a memory map need not change a file's dates. */
        if (link->path && (!as_opened || (!now.folder && vxm_os_is_open_for_writing(link->path)))) {
            *key = 0;
            break;
        }
        if (link->chunks)
            VXM_TRY(vxm_folder_stamp(runtime, link->chunks, &chunks));
        *key = mix(mix(mix(mix(mix(*key, link->id.disk), link->id.number), link->stamp), now.changed), chunks);
        *key = mix_text(*key, link->member ? link->member : "");
    }
    return VXM_OK;
}

static uint64_t key_of_call(const vxm_graph *step)
{
    uint64_t key = mix(mix_text(1, step->operation ? step->operation : ""), step->paired_by_index);
    key = mix_text(key, step->path ? step->path : "");
    for (const char *const *word = step->arguments; word && *word; word++)
        key = mix_text(key, *word);
    for (int i = 0; i < step->taken_count; i++) {
        if (!step->taken[i]->graph->key)
            return 0;
        key = mix_info(mix(key, step->taken[i]->graph->key), &step->taken[i]->info);
    }
    return step->files_version == vxm_version_of_files(step->files) ? mix(key, step->files_version) : 0;
}

static vxm_status find_key(void *reads_arrays, vxm_graph *step)
{
    step->key_visit = step->visit;
    if (vxm_is_kept(step)) {
        step->key = mix(0, step->serial);
        return VXM_OK;
    }
    step->key = key_of_call(step);
    if (step->key && step->serial)
        step->key = mix(step->key, step->serial);
    if (!step->key || step->serial || !step->origin)
        return VXM_OK;
    const vxm_store *store = &step->origin->source;
    if (store->reader && !store->reader->files) { /* nothing shows when a callback's values change */
        step->key = 0;
        return VXM_OK;
    }
    if (store->reader)
        return mix_files(step->runtime, store->reader->files, &step->key);
    if (*(const bool *)reads_arrays)
        return mix_array(step->runtime, store, &step->key);
    step->key = 0;
    return VXM_OK;
}

vxm_status vxm_find_keys(vxm_node *const *volumes, int count, bool reads_arrays)
{
    vxm_engine *engine = volumes[0]->graph->engine;
    VXM_TRY(vxm_visit_steps(volumes, count, find_key, &reads_arrays));
    engine->key_visit = engine->visits;
    return VXM_OK;
}

uint64_t vxm_node_key(const vxm_node *node, int64_t frame)
{
    const vxm_graph *step = node->graph;
    if (!step->key || step->key_visit != step->engine->key_visit)
        return 0;
    return mix_info(mix(mix(step->key, (uint64_t)node->number), (uint64_t)frame), &node->info);
}

uint64_t vxm_version_of_files(const char *const *paths)
{
    uint64_t version = 0;
    for (; paths && *paths; paths++)
        version = mix(mix(version, vxm_path_version(*paths)), vxm_path_look(*paths).changed);
    return version;
}

void vxm_give_serial(vxm_graph *graph)
{
    graph->serial = vxm_cache_serial(graph->engine->cache);
}
