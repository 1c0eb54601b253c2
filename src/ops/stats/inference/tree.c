/* Trees of blocks: building, counting and drawing. Subtrees are compared by their fingerprints. */
#include "ops/stats/inference/tree.h"

#include "base/elementary.h"
#include "base/random.h"

#include <math.h>
#include <stdlib.h>

typedef struct block {
    int subject;      /* its first */
    int first, count; /* of its children, which are consecutive; a subject has none */
    bool exchanges;
    uint64_t shape;
} block;

typedef struct vxm_block_tree {
    int count;
    block *blocks; /* each comes before its children */
    int *sources;  /* while a shuffle is drawn: the block that each one gets */
} vxm_block_tree;

typedef struct path {
    const double *levels;
    int depth, subject;
} path;

static int compare_paths(const void *first, const void *second)
{
    const path *a = first, *b = second;
    for (int i = 0; i < a->depth; i++) {
        if (a->levels[i] != b->levels[i])
            return a->levels[i] > b->levels[i] ? 1 : -1;
    }
    return a->subject - b->subject;
}

static uint64_t mix(uint64_t print, uint64_t more)
{
    print = vxm_next_random(&print) ^ more;
    return vxm_next_random(&print);
}

/* `paths` share the block `index`, and their levels down to `level`. */
/* NOLINTNEXTLINE(misc-no-recursion): up to VXM_MOST_TREE_LEVELS deep */
static vxm_status grow(vxm_runtime *runtime, const vxm_design *levels, vxm_block_tree *tree, int index,
                       const path *paths, int count, int level)
{
    block *own = &tree->blocks[index];
    *own = (block){paths->subject, .first = tree->count};
    if (level == levels->columns)
        return VXM_OK;
    const bool last = level + 1 == levels->columns;
    for (int i = 0; i < count; i++)
        own->count += !i || last || paths[i].levels[level + 1] != paths[i - 1].levels[level + 1];
    own->exchanges = paths->levels[level] > 0 && !last;
    own->shape = 1 + (own->exchanges && own->count > 1);
    tree->count += own->count;
    for (int child = own->first, first = 0, end = 1; first < count; child++, first = end++) {
        while (end < count && !last && paths[end].levels[level + 1] == paths[first].levels[level + 1])
            end++;
        VXM_TRY(grow(runtime, levels, tree, child, paths + first, end - first, level + 1));
        own->shape = mix(own->shape, tree->blocks[child].shape);
        if (own->exchanges && tree->blocks[child].shape != tree->blocks[own->first].shape)
            return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                            "%s: the block %g of column %d is positive, so its children are exchanged, but those in "
                            "lines %d and %d differ in size or shape. "
                            "Give each shape a block of its own, under a negative one",
                            levels->path, paths->levels[level], level + 1, levels->lines[paths->subject],
                            levels->lines[paths[first].subject]);
    }
    return VXM_OK;
}

/* A unit is named by its lowest subject. */
static vxm_status find_flipped_units(vxm_owner *owner, const vxm_block_tree *tree, vxm_scheme *scheme)
{
    int *units, *labels;
    double *values;
    bool *fixed;
    VXM_NEW(owner, units, tree->count);
    VXM_NEW(owner, labels, scheme->subjects);
    VXM_NEW(owner, values, scheme->subjects);
    VXM_NEW(owner, fixed, scheme->subjects);
    for (int i = 0; i < tree->count; i++) {
        const block *own = &tree->blocks[i];
        for (int child = own->first; child < own->first + own->count; child++)
            units[child] = units[i] ? units[i] : own->exchanges ? child : 0;
        if (!own->count) {
            values[own->subject] = units[i];
            fixed[own->subject] = !units[i];
        }
    }
    scheme->blocks = labels;
    scheme->fixed = fixed;
    return vxm_split_labels(owner->runtime, scheme->subjects, values, 1, 0, labels);
}

vxm_status vxm_plant_tree(vxm_owner *owner, const vxm_design *levels, vxm_scheme *scheme)
{
    const int64_t room = (int64_t)levels->rows * (levels->columns + 1);
    vxm_block_tree *tree;
    path *paths;
    bool moves = false;
    if (levels->columns > VXM_MOST_TREE_LEVELS)
        return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT, "%s has more than the limit of %d levels", levels->path,
                        VXM_MOST_TREE_LEVELS);
    VXM_NEW(owner, paths, levels->rows);
    for (int row = 0; row < levels->rows; row++) {
        paths[row] = (path){vxm_design_row(levels, row), levels->columns, row};
        for (const double *level = paths[row].levels; level < paths[row].levels + levels->columns; level++) {
            moves |= *level > 0 && level + 1 < paths[row].levels + levels->columns;
            if (*level == 0 || *level != floor(*level) || *paths[row].levels != *levels->values)
                return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT,
                                "%s, line %d: several columns are a tree of blocks, which needs whole numbers other "
                                "than 0, and one root in its first column",
                                levels->path, levels->lines[row]);
        }
    }
    if (!moves)
        return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT,
                        "%s has no positive block before its last column, so nothing is shuffled", levels->path);
    qsort(paths, (size_t)levels->rows, sizeof *paths, compare_paths);
    VXM_NEW(owner, tree, 1);
    VXM_NEW(owner, tree->blocks, room);
    VXM_NEW(owner, tree->sources, room);
    tree->count = 1;
    VXM_TRY(grow(owner->runtime, levels, tree, 0, paths, levels->rows, 0));
    scheme->tree = tree;
    return find_flipped_units(owner, tree, scheme);
}

static int ascending(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* Blocks are alike if shuffles within them can give their subjects the same labels. */
vxm_status vxm_count_tree_permutations(vxm_runtime *runtime, const vxm_scheme *scheme, vxm_permutation_count *possible)
{
    const vxm_block_tree *tree = scheme->tree;
    vxm_owner owner = {.runtime = runtime};
    uint64_t *prints;
    VXM_NEW(&owner, prints, tree->count);
    *possible = (vxm_permutation_count){1, 0};
    for (int i = tree->count - 1; i >= 0; i--) {
        const block *own = &tree->blocks[i];
        uint64_t *children = prints + own->first;
        prints[i] = own->count ? 0 : (uint64_t)scheme->labels[own->subject];
        if (own->exchanges)
            qsort(children, (size_t)own->count, sizeof *children, ascending);
        for (int child = 0, alike = 0; child < own->count; child++) {
            prints[i] = mix(prints[i], children[child]);
            alike = child && children[child] == children[child - 1] ? alike + 1 : 1;
            if (own->exchanges) {
                possible->count = possible->count * (child + 1) / alike;
                possible->digits += vxm_log10((child + 1.0) / alike);
            }
        }
    }
    vxm_empty(&owner);
    return VXM_OK;
}

void vxm_draw_from_tree(const vxm_block_tree *tree, uint64_t *state, int32_t *row)
{
    for (int i = 0; i < tree->count; i++) {
        const block *own = &tree->blocks[i], *source = &tree->blocks[tree->sources[i]];
        int *children = tree->sources + own->first;
        for (int child = 0; child < own->count; child++) {
            const int other =
                own->exchanges && state && child ? (int)(vxm_next_random(state) % (uint64_t)(child + 1)) : child;
            children[child] = children[other];
            children[other] = source->first + child;
        }
        if (!own->count)
            row[own->subject] = source->subject + 1;
    }
}
