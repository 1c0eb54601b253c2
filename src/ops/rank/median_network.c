/* The networks of comparisons for ops/rank/pairs_gpu.cl, as text. */
#include "ops/rank/median_network.h"

#include "kernels/window.h"
#include "ops/rank/visit.h"

enum { MOST_KEYS = 128, MOST_COMPARISONS = 1471 };

typedef struct comparison {
    uint8_t low, high;
} comparison;

/* Batcher's merge exchange (Knuth, The Art of Computer Programming, 5.2.2 M). */
static int list_comparisons(int keys, comparison *list)
{
    int count = 0, top = 1;
    while (2 * top < keys)
        top *= 2;
    for (int p = top; p > 0; p /= 2) {
        for (int q = top, r = 0, distance = p; distance > 0; distance = q - p, q /= 2, r = p) {
            for (int i = 0; i + distance < keys; i++) {
                if ((i & p) == r)
                    list[count++] = (comparison){(uint8_t)i, (uint8_t)(i + distance)};
            }
        }
    }
    return count;
}

/* Defines `name` as the comparisons that lead to the ranks from `first` to `last`. */
static void define_network(vxm_text *definitions, const char *name, int keys, int first, int last)
{
    comparison list[MOST_COMPARISONS];
    bool needed[MOST_KEYS] = {false}, kept[MOST_COMPARISONS];
    const int count = list_comparisons(keys, list);
    for (int rank = first; rank <= last; rank++)
        needed[rank] = true;
    for (int i = count - 1; i >= 0; i--)
        kept[i] = needed[list[i].low] = needed[list[i].high] = needed[list[i].low] || needed[list[i].high];
    vxm_add_text(definitions, "#define %s", name);
    for (int i = 0; i < count; i++) {
        if (kept[i])
            vxm_add_text(definitions, " ORDER(%d, %d)", list[i].low, list[i].high);
    }
    vxm_add_text(definitions, "\n");
}

static bool pairs_grid(const vxm_tile *tile, const void *params, int group_limit, vxm_grid *grid)
{
    (void)params;
    return vxm_window_grid(tile, 2, group_limit, grid);
}

void vxm_specialise_median(const vxm_node *node, vxm_kernel *kernel, vxm_text *definitions)
{
    enum { LARGEST_RADIUS = 12 };
    const vxm_rank_params *params = node->work.params;
    const int common = params->voxels - params->chords, middle = params->voxels / 2;
    if (common > MOST_KEYS || params->chords > middle ||
        VXM_MAX(VXM_MAX(params->radius[VXM_X], params->radius[VXM_Y]), params->radius[VXM_Z]) > LARGEST_RADIUS)
        return;
    kernel->gpu_name = "median_pairs";
    kernel->gpu_grid = pairs_grid;
    vxm_define_chords(node, 2, definitions);
    define_network(definitions, "SORT_COMMON", common, middle - params->chords, middle);
    define_network(definitions, "SORT_ENDS", params->chords, 0, params->chords - 1);
}
