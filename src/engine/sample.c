/* Reads small boxes that are spread evenly through a source, and counts the edges between its values. */
#include "engine/sample.h"

#include <math.h>
#include <string.h>

enum { BOX_VOXELS = 1 << 16, ENOUGH_SIDES = 2000, MOST_BOXES = 512, FEW_LEVELS = 8 };

/* An edge lies between two neighbours that differ. Each of its sides that is not 0 is wide if the next voxel on has the
 * same value: most are in labels, and few in an image with any noise. */
typedef struct edges {
    int64_t count;
    int64_t slight; /* of 1 or 2, as in a smooth image of few levels */
    int64_t sides, wide_sides;
} edges;

typedef struct sample {
    edges within_planes, between_planes;
    int distinct; /* up to 3 */
    double seen[2];
    double least, greatest;
    bool fractions;
} sample;

static void count_line(edges *found, const double *line, int64_t count, int64_t stride)
{
    for (int64_t i = 1; i < count; i++) {
        const double before = line[(i - 1) * stride], after = line[i * stride];
        if (before == after)
            continue;
        found->count++;
        found->slight += fabs(after - before) <= 2;
        if (before != 0 && i >= 2) {
            found->sides++;
            found->wide_sides += line[(i - 2) * stride] == before;
        }
        if (after != 0 && i + 1 < count) {
            found->sides++;
            found->wide_sides += line[(i + 1) * stride] == after;
        }
    }
}

static void count_values(sample *s, const double *values, int64_t count)
{
    for (int64_t i = 0; i < count && !s->fractions; i++) {
        const double value = values[i];
        s->fractions = !isfinite(value) || value != floor(value);
        s->least = value < s->least ? value : s->least;
        s->greatest = value > s->greatest ? value : s->greatest;
        if (s->distinct > 2 || (s->distinct > 0 && value == s->seen[0]) || (s->distinct > 1 && value == s->seen[1]))
            continue;
        if (s->distinct < 2)
            s->seen[s->distinct] = value;
        s->distinct++;
    }
}

static void count_box(sample *s, const double *values, const vxm_box *box)
{
    const int64_t width = vxm_side(box, VXM_X), height = vxm_side(box, VXM_Y), depth = vxm_side(box, VXM_Z);
    count_values(s, values, width * height * depth);
    for (int64_t z = 0; z < depth && !s->fractions; z++) {
        for (int64_t y = 0; y < height; y++)
            count_line(&s->within_planes, values + (z * height + y) * width, width, 1);
        for (int64_t x = 0; x < width; x++)
            count_line(&s->within_planes, values + z * height * width + x, height, width);
    }
    for (int64_t at = 0; at < width * height && !s->fractions && s->within_planes.count == 0; at++)
        count_line(&s->between_planes, values + at, depth, width * height);
}

static bool is_patchy(const sample *s, vxm_type type)
{
    const edges *found = s->within_planes.count ? &s->within_planes : &s->between_planes;
    if (s->fractions || s->distinct < 2)
        return false;
    if (found->count == 0 || (s->distinct == 2 && !vxm_type_is_float(type)))
        return true;
    const bool smooth = s->greatest - s->least > FEW_LEVELS && 10 * found->slight >= 8 * found->count;
    return !smooth && found->sides > 0 && 10 * found->wide_sides >= 6 * found->sides;
}

static bool is_plainly_an_image(const sample *s)
{
    const edges *found = &s->within_planes;
    return s->fractions ||
           (s->distinct > 2 && found->sides >= ENOUGH_SIDES && 10 * found->wide_sides < 3 * found->sides);
}

/* One box from each of `count` equal stretches, in the order of the voxels, which is the one that a stream can follow.
 * The golden ratio keeps them from falling into one column. */
static vxm_status read_boxes(vxm_owner *owner, const vxm_node *source, const vxm_box *whole, const int64_t *shape,
                             int64_t count, sample *s)
{
    const int64_t all = vxm_box_pieces(whole, shape), most = shape[VXM_X] * shape[VXM_Y] * shape[VXM_Z];
    char *stored;
    double *values;
    VXM_NEW(owner, stored, most * vxm_type_size(source->source.type));
    VXM_NEW(owner, values, most);
    *s = (sample){.least = INFINITY, .greatest = -INFINITY};
    for (int64_t i = 0; i < count && !is_plainly_an_image(s); i++) {
        const double place = ((double)i + fmod(0.5 + 0.6180339887 * (double)i, 1)) * (double)all / (double)count;
        const vxm_box box = vxm_box_piece(whole, shape, VXM_MIN((int64_t)place, all - 1));
        VXM_TRY(vxm_store_read(owner->host, &source->source, &box, stored));
        vxm_to_doubles(vxm_box_voxels(&box), source->source.type, stored, values);
        count_box(s, values, &box);
    }
    return VXM_OK;
}

/* Starts with `count` boxes of the first time point, and takes more while they show too few edges. */
static vxm_status take_sample(const vxm_node *source, int64_t count, sample *s)
{
    const int64_t *size = source->info.size;
    const vxm_box whole = vxm_box_of((int64_t[]){size[VXM_X], size[VXM_Y], size[VXM_Z], size[VXM_C], 1});
    int64_t shape[VXM_AXES] = {VXM_MIN(size[VXM_X], 128), VXM_MIN(size[VXM_Y], 128), 1, 1, 1};
    shape[VXM_Z] = VXM_MIN(size[VXM_Z], BOX_VOXELS / (shape[VXM_X] * shape[VXM_Y]));
    const int64_t most = VXM_MIN(vxm_box_pieces(&whole, shape), MOST_BOXES);
    for (;; count *= 8) {
        vxm_owner owner = {.host = source->graph->host};
        const vxm_status status = read_boxes(&owner, source, &whole, shape, VXM_MIN(count, most), s);
        vxm_empty(&owner);
        if (status != VXM_OK || count >= most || s->fractions || s->within_planes.sides >= ENOUGH_SIDES)
            return status;
    }
}

vxm_status vxm_looks_like_labels(const vxm_node *node, bool *answer)
{
    sample s;
    *answer = false;
    if (node->info.kind != VXM_INTENSITIES || node->graph->stated_kind)
        return VXM_OK;
    while (node->work.kernel && node->graph->copies_values)
        node = node->graph->taken[0];
    if (node->work.kernel || node->info.kind != VXM_INTENSITIES) {
        *answer = node->info.kind != VXM_INTENSITIES;
        return VXM_OK;
    }
    VXM_TRY(take_sample(node, 8, &s));
    *answer = is_patchy(&s, node->source.type);
    return VXM_OK;
}

vxm_status vxm_looks_unsigned(const vxm_node *source, bool *answer)
{
    sample s;
    *answer = source->info.kind == VXM_LABELS;
    if (*answer)
        return VXM_OK;
    VXM_TRY(take_sample(source, MOST_BOXES, &s));
    *answer = s.least >= 0 && s.greatest > INT32_MAX;
    return VXM_OK;
}
