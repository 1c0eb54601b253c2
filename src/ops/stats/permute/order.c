/* Lists of images that are likely mistakes: one that comes twice, and numbered names that were sorted as text. */
#include "ops/stats/permute/permute.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

/* If the names first differ within a number, where that number starts; else -1. */
static int differing_number(const char *one, const char *other)
{
    int same = 0;
    while (one[same] && one[same] == other[same])
        same++;
    if (!isdigit((unsigned char)one[same]) && !isdigit((unsigned char)other[same]))
        return -1;
    while (same && isdigit((unsigned char)one[same - 1]))
        same--;
    return isdigit((unsigned char)one[same]) && isdigit((unsigned char)other[same]) ? same : -1;
}

static const char *name_of(const vxm_analysis *a, int index)
{
    return vxm_node_origin(a->study.sources[index]);
}

/* Whether the images around `index` whose names start alike up to a number have different rows. */
static bool order_matters(const vxm_analysis *a, int index, int start)
{
    const size_t bytes = (size_t)a->design.columns * sizeof *a->design.values;
    if (a->blocks.rows || a->options.blocks.path || a->options.effective_design.path ||
        a->study.source_count != a->study.subjects)
        return true;
    for (int step = -1; step <= 1; step += 2) {
        for (int i = index + step; i >= 0 && i < a->study.source_count; i += step) {
            if (strncmp(name_of(a, i), name_of(a, index), (size_t)start) != 0)
                break;
            if (memcmp(vxm_design_row(&a->design, i), vxm_design_row(&a->design, index), bytes) != 0)
                return true;
        }
    }
    return false;
}

/* The second of two images such as 10 and 2; or 0. A list in which a number falls as text too, such as 5 and 3, was not
 * sorted at all, and so is in an order that somebody chose. */
static int find_text_order(const vxm_analysis *a)
{
    int found = 0;
    for (int i = 1; i < a->study.source_count; i++) {
        const char *earlier = name_of(a, i - 1), *later = name_of(a, i);
        const int start = differing_number(earlier, later);
        if (start < 0)
            continue;
        const size_t before = strspn(earlier + start, DIGITS), after = strspn(later + start, DIGITS);
        if (strncmp(earlier + start, later + start, VXM_MIN(before, after)) > 0)
            return 0;
        if (!found && strtoull(earlier + start, NULL, 10) > strtoull(later + start, NULL, 10) &&
            order_matters(a, i, start))
            found = i;
    }
    return found;
}

vxm_status vxm_check_order(const vxm_analysis *a)
{
    const bool has_rows = a->table || a->options.design.path || a->options.blocks.path;
    const int index = has_rows && !a->options.as_given ? find_text_order(a) : 0;
    if (!index)
        return VXM_OK;
    return VXM_FAIL(a->runtime, VXM_ERROR_USAGE,
                    "%s comes before %s, as when names are sorted as text, but the rows of %s may be in the order of "
                    "the numbers. List the images in that order, or name each row's image in a column 'file' of the "
                    "design. If the rows do follow this order, add --as-given",
                    name_of(a, index - 1), name_of(a, index),
                    a->table || a->options.design.path ? a->design.path : a->options.blocks.path);
}

static bool same_text(const char *one, const char *other)
{
    return one && other ? strcmp(one, other) == 0 : one == other;
}

/* Under whatever name: the same files and datasets, read with the same options. */
static bool same_image(const vxm_node *one, const vxm_node *other)
{
    if (!one->source.reader || !other->source.reader || one->graph == other->graph) /* as parts of one image do */
        return one == other;
    const vxm_file_link *a = one->source.reader->files, *b = other->source.reader->files;
    while (a && b && vxm_same_file(a->id, b->id) && same_text(a->member, b->member)) {
        a = a->next;
        b = b->next;
    }
    if (a || b || !one->source.reader->files)
        return false;
    const char *const *first = one->graph->arguments, *const *second = other->graph->arguments;
    while (*first && same_text(*first, *second))
        first++, second++;
    const char *series = strrchr(vxm_node_origin(one), ':'), *other_series = strrchr(vxm_node_origin(other), ':');
    return !*first && !*second && same_text(series, other_series);
}

vxm_status vxm_check_repeats(const vxm_analysis *a)
{
    for (int i = 1; i < a->study.source_count && !a->options.as_given; i++) {
        for (int first = 0; first < i; first++) {
            if (same_image(a->study.sources[first], a->study.sources[i]))
                return VXM_FAIL(a->runtime, VXM_ERROR_USAGE,
                                "%s is used twice, as image %d and image %d, and would count as two subjects. Correct "
                                "the list; or add --as-given if that is meant",
                                name_of(a, i), first + 1, i + 1);
        }
    }
    return VXM_OK;
}
