/* Statistics of one volume, and the difference between two: blocks of each tile are scanned as doubles, in parallel. */
#include "base/pool.h"
#include "ops/inspect/exact_sum.h"
#include "ops/inspect/inspect.h"

enum { BLOCK = 1024, TASK = 64 * BLOCK };

/* What one thread has seen. */
typedef struct findings {
    vxm_exact_sum sum, other_sum;
    int64_t count;
    int64_t first; /* a voxel's index in the volume */
    double least, greatest;
} findings;

typedef struct scan {
    vxm_node *nodes[2];
    int node_count;
    void (*look)(const struct scan *scan, int64_t first, int count, findings *found);
    findings *found;
    const vxm_box *tile;
    const void *const *values;
} scan;

static const void *block_of(const scan *s, int node, int64_t first)
{
    return (const char *)s->values[node] + first * vxm_type_size(s->nodes[node]->info.type);
}

static vxm_status scan_part(void *state, int64_t index, int worker)
{
    const scan *s = state;
    const int64_t end = VXM_MIN((index + 1) * TASK, vxm_box_voxels(s->tile));
    for (int64_t first = index * TASK; first < end; first += BLOCK)
        s->look(s, first, (int)VXM_MIN(end - first, BLOCK), &s->found[worker]);
    return VXM_OK;
}

static vxm_status scan_tile(void *state, const vxm_box *tile, const void *const *values)
{
    scan *s = state;
    vxm_runtime *runtime = s->nodes[0]->graph->runtime;
    s->tile = tile;
    s->values = values;
    return vxm_parallel(runtime, vxm_divide_up(vxm_box_voxels(tile), TASK), scan_part, s);
}

/* Leaves everything in the first findings. */
static vxm_status scan_all(vxm_owner *owner, scan *s)
{
    const int threads = owner->runtime->threads;
    VXM_NEW(owner, s->found, threads);
    for (int i = 0; i < threads; i++) {
        s->found[i].first = INT64_MAX;
        s->found[i].least = INFINITY;
        s->found[i].greatest = -INFINITY;
    }
    VXM_TRY(vxm_job_visit(s->nodes, s->node_count, NULL, &(vxm_visitor){scan_tile, s}));
    findings *all = s->found;
    for (const findings *more = all + 1; more < all + threads; more++) {
        vxm_exact_merge(&all->sum, &more->sum);
        vxm_exact_merge(&all->other_sum, &more->other_sum);
        all->count += more->count;
        all->first = VXM_MIN(all->first, more->first);
        all->least = fmin(all->least, more->least);
        all->greatest = fmax(all->greatest, more->greatest);
    }
    return VXM_OK;
}

static void look_at_values(const scan *s, int64_t first, int count, findings *found)
{
    const vxm_type type = s->nodes[0]->info.type;
    const bool small_integers = type < VXM_FLOAT32; /* a block of them sums exactly in a double */
    double values[BLOCK];
    double least = found->least;
    double greatest = found->greatest;
    double sum = 0;
    vxm_to_doubles(count, type, block_of(s, 0, first), values);
    for (int i = 0; i < count; i++) {
        least = VXM_MIN(values[i], least);
        greatest = VXM_MAX(values[i], greatest);
        if (small_integers)
            sum += values[i];
        else if (isnan(values[i]))
            found->count++;
        else
            vxm_exact_add(&found->sum, values[i]);
    }
    vxm_exact_add(&found->sum, sum);
    found->least = least;
    found->greatest = greatest;
}

vxm_status vxm_take_totals(vxm_node *node, vxm_totals *totals)
{
    vxm_owner owner = {.runtime = node->graph->runtime};
    scan s = {.nodes = {node}, .node_count = 1, .look = look_at_values};
    const vxm_status status = scan_all(&owner, &s);
    if (status == VXM_OK) {
        const int64_t count = vxm_info_voxels(&node->info) - s.found->count;
        const double sum = vxm_exact_value(&s.found->sum);
        *totals = (vxm_totals){count,
                               s.found->count,
                               count ? s.found->least + 0.0 : NAN,
                               count ? s.found->greatest + 0.0 : NAN,
                               sum,
                               count ? sum / (double)count : NAN};
    }
    vxm_empty(&owner);
    return status;
}

/* Doubles cannot tell neighbouring 64-bit integers apart. */
static double exact_gap(const scan *s, int64_t index, double a, double b)
{
    const vxm_type types[2] = {s->nodes[0]->info.type, s->nodes[1]->info.type};
    if (a != b || fabs(a) < 0x1p53 || fabs(a) > 0x1p64)
        return a == b || (isnan(a) && isnan(b)) ? 0 : isnan(a - b) ? INFINITY : a - b;
    vxm_wide values[2];
    for (int i = 0; i < 2; i++) {
        const void *voxel = block_of(s, i, index);
        values[i] = types[i] == VXM_UINT64  ? (vxm_wide) * (const uint64_t *)voxel
                    : types[i] == VXM_INT64 ? (vxm_wide) * (const int64_t *)voxel
                                            : (vxm_wide)a;
    }
    return (double)(values[0] - values[1]);
}

static const int64_t one_voxel[VXM_AXES] = {1, 1, 1, 1, 1};

static void look_at_pairs(const scan *s, int64_t first, int count, findings *found)
{
    double a[BLOCK];
    double b[BLOCK];
    bool placed = false;
    vxm_to_doubles(count, s->nodes[0]->info.type, block_of(s, 0, first), a);
    vxm_to_doubles(count, s->nodes[1]->info.type, block_of(s, 1, first), b);
    for (int i = 0; i < count; i++) {
        const double gap = exact_gap(s, first + i, a[i], b[i]);
        vxm_exact_add(&found->other_sum, isfinite(b[i]) ? b[i] * b[i] : 0);
        if (gap == 0)
            continue;
        vxm_exact_add(&found->sum, gap * gap);
        found->greatest = fmax(found->greatest, fabs(gap));
        found->count++;
        if (!placed) {
            const vxm_box whole = vxm_box_of(s->nodes[0]->info.size);
            const vxm_box voxel = vxm_box_piece(s->tile, one_voxel, first + i);
            found->first = VXM_MIN(found->first, vxm_box_offset(&whole, &voxel));
            placed = true;
        }
    }
}

vxm_status vxm_take_difference(vxm_node *a, vxm_node *b, vxm_difference *difference)
{
    vxm_owner owner = {.runtime = a->graph->runtime};
    scan s = {.nodes = {a, b}, .node_count = 2, .look = look_at_pairs};
    const vxm_status status = scan_all(&owner, &s);
    *difference = (vxm_difference){0};
    if (status == VXM_OK && s.found->count) {
        const vxm_box whole = vxm_box_of(a->info.size);
        const vxm_box voxel = vxm_box_piece(&whole, one_voxel, s.found->first);
        memcpy(difference->first, voxel.first, sizeof voxel.first);
        difference->count = s.found->count;
        difference->largest = s.found->greatest;
        difference->relative = sqrt(vxm_exact_value(&s.found->sum) / vxm_exact_value(&s.found->other_sum));
    }
    vxm_empty(&owner);
    return status;
}
