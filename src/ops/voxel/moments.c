/* The mean and the standard deviation from exact sums. */
#include "ops/voxel/moments.cl"
#include "ops/voxel/levels.h"

#include <math.h>

VXM_DECLARE_KERNEL(moments);
static const vxm_kernel moments_kernel = {VXM_KERNEL(moments, vxm_no_params), NULL, "moments_patches", vxm_patch_grid};

__extension__ typedef __int128 wide;

typedef struct summing {
    vxm_scope scope;
    vxm_levels *levels;
} summing;

/* The power of two that takes a group's floats below 2^31; 0 for integers. */
static int shift_of(const vxm_node *node, int64_t frame)
{
    const summing *own = node->work.state;
    if (!node->work.after)
        return 0;
    const vxm_summary *summary = &vxm_summaries_of(node->work.after)[vxm_scope_group(&own->scope, frame)];
    const double largest = fmax(-summary->least, summary->greatest);
    return largest > 0 ? 30 - ilogb(largest) : 0;
}

static void fill_table(const vxm_node *node, int64_t frame, void *table)
{
    const int shift = shift_of(node, frame);
    *(moments_table *)table = (moments_table){{ldexpf(1, shift / 2), ldexpf(1, shift - shift / 2)}};
}

static void merge(const vxm_node *node, const uint32_t *partial, void *total)
{
    (void)node;
    for (int sum = 0; sum < MOMENTS_SUMS; sum++, partial += 2)
        ((wide *)total)[sum] += (uint64_t)partial[1] << 32 | partial[0];
}

static void add(const vxm_node *node, const void *other, void *total)
{
    (void)node;
    for (int sum = 0; sum < MOMENTS_SUMS; sum++)
        ((wide *)total)[sum] += ((const wide *)other)[sum];
}

/* The sums are first moved, exactly, to the whole number nearest the mean, so that little cancels in doubles. */
static vxm_status finish(const vxm_node *node, int64_t frame, const void *total)
{
    const summing *own = node->work.state;
    const wide *sums = total;
    const wide count = sums[MOMENTS_COUNT];
    vxm_levels *levels = &own->levels[vxm_scope_group(&own->scope, frame)];
    *levels = (vxm_levels){.count = (int64_t)count};
    if (count == 0)
        return VXM_OK;
    const wide centre = (sums[MOMENTS_TERMS] + count / 2) / count;
    const wide squares = (sums[MOMENTS_HIGH_SQUARES] << 32) + sums[MOMENTS_LOW_SQUARES] -
                         centre * (2 * sums[MOMENTS_TERMS] - centre * count);
    const double offset = (double)(sums[MOMENTS_TERMS] - centre * count) / (double)count;
    const bool biased = node->info.type == VXM_FLOAT32 || vxm_is_signed_integer(node->info.type);
    levels->origin = ldexp((double)(centre - (biased ? VXM_SIGN_BIT : 0)) + offset, -shift_of(node, frame));
    levels->span = ldexp(sqrt((double)squares / (double)count - offset * offset), -shift_of(node, frame));
    return VXM_OK;
}

vxm_status vxm_add_moments(vxm_graph *graph, const vxm_scope *scope, vxm_levels *levels, vxm_node **node)
{
    static const vxm_no_params no_params;
    summing *own;
    VXM_NEW(&graph->owner, own, 1);
    *own = (summing){{scope->image, scope->series, {-INFINITY, INFINITY}}, levels};
    vxm_work work = {"moments",
                     &moments_kernel,
                     &no_params,
                     .cost = 20,
                     .state = own,
                     .constants.bytes = sizeof(moments_table),
                     .constants.fill = fill_table,
                     .reduce.partial_bytes = MOMENTS_SUMS * sizeof(uint64_t),
                     .reduce.total_bytes = MOMENTS_SUMS * sizeof(wide),
                     .schedule.series = scope->series,
                     .reduce.merge = merge,
                     .reduce.add = add,
                     .reduce.finish = finish};
    if (scope->image->info.type == VXM_FLOAT32)
        VXM_TRY(vxm_add_summary(graph, &own->scope, NULL, &work.after));
    return vxm_add_reduction(graph, &work, (vxm_node *[]){scope->image, NULL}, node);
}
