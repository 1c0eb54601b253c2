/* Reads small boxes that are spread evenly through a source. */
#include "engine/graph/sample.h"

#include "engine/exec/patches.h"

#include <math.h>
#include <string.h>

enum { BOX_VOXELS = 1 << 16, SCAN_VOXELS = 1 << 20, FIRST_BOXES = 8, MOST_BOXES = 512, ENOUGH_EDGES = 2000 };

typedef struct value_range {
    int distinct; /* up to 3, without NaN */
    double seen[2];
    double least, greatest;
    bool fractions, missing; /* infinity counts as a fraction; NaN is missing */
} value_range;

typedef struct sample {
    value_range range;
    vxm_patches *patches; /* or NULL, if they are not wanted */
    bool along_z;         /* planes are constant, so one column of each box is counted */
    bool complete;        /* it is all of the first time point */
} sample;

static const value_range no_values = {.least = INFINITY, .greatest = -INFINITY};

static void count_values(value_range *r, const double *values, int64_t count)
{
    for (int64_t i = 0; i < count && !r->fractions; i++) {
        const double value = values[i];
        if ((r->distinct > 0 && value == r->seen[0]) || (r->distinct > 1 && value == r->seen[1]))
            continue;
        if (isnan(value)) {
            r->missing = true;
            continue;
        }
        r->fractions = isinf(value) || value != floor(value);
        r->least = value < r->least ? value : r->least;
        r->greatest = value > r->greatest ? value : r->greatest;
        if (r->distinct < 2)
            r->seen[r->distinct] = value;
        r->distinct = VXM_MIN(r->distinct + 1, 3);
    }
}

/* Whether the values are others than 0 and one more. */
static bool is_beyond_a_mask(const value_range *r)
{
    return r->fractions || r->missing || r->distinct > 2 || (r->distinct == 2 && r->seen[0] != 0 && r->seen[1] != 0);
}

static bool is_plainly_an_image(const sample *s)
{
    return s->range.fractions || (s->patches && s->range.distinct > 2 && vxm_patches_are_noise(s->patches));
}

static void count_patches(sample *s, double *values, const vxm_box *box)
{
    const int64_t width = vxm_side(box, VXM_X), height = vxm_side(box, VXM_Y), depth = vxm_side(box, VXM_Z);
    if (!s->along_z) {
        vxm_count_patches(s->patches, values, width, height, depth);
        return;
    }
    for (int64_t z = 0; z < depth; z++)
        values[z] = values[z * width * height];
    vxm_count_patches(s->patches, values, 1, depth, 1);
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
    s->range = no_values;
    s->complete = count == all;
    if (s->patches)
        memset(s->patches, 0, sizeof *s->patches);
    for (int64_t i = 0; i < count && !is_plainly_an_image(s); i++) {
        const double place = ((double)i + fmod(0.5 + 0.6180339887 * (double)i, 1)) * (double)all / (double)count;
        const vxm_box box = vxm_box_piece(whole, shape, VXM_MIN((int64_t)place, all - 1));
        VXM_TRY(vxm_store_read(owner->runtime, &source->source, &box, stored));
        vxm_to_doubles(vxm_box_voxels(&box), source->source.type, stored, values);
        count_values(&s->range, values, vxm_box_voxels(&box));
        if (s->patches && !s->range.fractions)
            count_patches(s, values, &box);
    }
    return VXM_OK;
}

/* Takes `count` boxes of the first time point; and with patches, more while they show too few edges. */
static vxm_status take_sample(const vxm_node *source, int64_t count, sample *s)
{
    const int64_t *size = source->info.size;
    const vxm_box whole = vxm_box_of((int64_t[]){size[VXM_X], size[VXM_Y], size[VXM_Z], size[VXM_C], 1});
    int64_t shape[VXM_AXES] = {VXM_MIN(size[VXM_X], 128), VXM_MIN(size[VXM_Y], 128), 1, 1, 1};
    shape[VXM_Z] = VXM_MIN(size[VXM_Z], BOX_VOXELS / (shape[VXM_X] * shape[VXM_Y]));
    const int64_t most = VXM_MIN(vxm_box_pieces(&whole, shape), MOST_BOXES);
    for (;; count *= 8) {
        vxm_owner owner = {.runtime = source->graph->runtime};
        const vxm_status status = read_boxes(&owner, source, &whole, shape, VXM_MIN(count, most), s);
        vxm_empty(&owner);
        if (status != VXM_OK || count >= most || s->range.fractions || !s->patches || s->patches->edges >= ENOUGH_EDGES)
            return status;
    }
}

/* The middle of its first plane shows at once that a noisy image is one. */
static vxm_status glance(vxm_owner *owner, const vxm_node *source, sample *s)
{
    const int64_t shape[VXM_AXES] = {VXM_MIN(source->info.size[VXM_X], 64), VXM_MIN(source->info.size[VXM_Y], 32), 1, 1,
                                     1};
    vxm_box box = vxm_box_of(shape);
    for (int axis = VXM_X; axis <= VXM_Y; axis++) {
        box.first[axis] = (source->info.size[axis] - shape[axis]) / 2;
        box.end[axis] += box.first[axis];
    }
    return read_boxes(owner, source, &box, shape, 1, s);
}

static vxm_status judge(vxm_owner *owner, const vxm_node *source, vxm_look *look)
{
    sample s = {0};
    VXM_NEW(owner, s.patches, 1);
    VXM_TRY(glance(owner, source, &s));
    *look = VXM_LOOKS_LIKE_INTENSITIES;
    if (is_plainly_an_image(&s))
        return VXM_OK;
    VXM_TRY(take_sample(source, FIRST_BOXES, &s));
    s.along_z = s.range.distinct > 1 && !s.range.fractions && s.patches->edges == 0;
    if (s.along_z)
        VXM_TRY(take_sample(source, MOST_BOXES, &s));
    if (s.range.fractions)
        *look = VXM_LOOKS_LIKE_INTENSITIES;
    else if (s.range.distinct < 2)
        *look = s.complete ? VXM_LOOKS_LIKE_INTENSITIES : VXM_LOOKS_UNCLEAR;
    else if (s.patches->edges == 0 || (s.range.distinct == 2 && !vxm_type_is_float(source->source.type)))
        *look = VXM_LOOKS_LIKE_LABELS;
    else
        *look = vxm_judge_patches(s.patches);
    return VXM_OK;
}

vxm_status vxm_looks_like_labels(const vxm_node *node, bool *answer)
{
    *answer = false;
    if (node->info.kind != VXM_INTENSITIES || node->graph->stated_kind)
        return VXM_OK;
    while (!vxm_is_source(node) && node->graph->copies_values)
        node = node->graph->taken[0];
    if (!vxm_is_source(node) || node->info.kind != VXM_INTENSITIES) {
        *answer = node->info.kind != VXM_INTENSITIES;
        return VXM_OK;
    }
    vxm_owner owner = {.runtime = node->graph->runtime};
    vxm_look look = VXM_LOOKS_LIKE_INTENSITIES;
    const vxm_status status = judge(&owner, node, &look);
    vxm_empty(&owner);
    if (look == VXM_LOOKS_UNCLEAR)
        vxm_notify(node->graph->runtime, VXM_NOTE,
                   "%s has whole numbers that could be labels or intensities, and is interpolated as intensities. If "
                   "they are labels, add --kind labels",
                   vxm_node_origin(node));
    *answer = look == VXM_LOOKS_LIKE_LABELS;
    return status;
}

vxm_status vxm_looks_unsigned(const vxm_node *source, bool *answer)
{
    sample s = {0};
    *answer = source->info.kind == VXM_LABELS;
    if (*answer)
        return VXM_OK;
    VXM_TRY(take_sample(source, MOST_BOXES, &s));
    *answer = s.range.least >= 0 && s.range.greatest > INT32_MAX;
    return VXM_OK;
}

vxm_status vxm_check_mask_mark(vxm_node *node)
{
    sample s = {0};
    if (node->info.kind != VXM_MASK || !vxm_is_source(node) || !node->source.reader || node->graph->stated_kind)
        return VXM_OK;
    VXM_TRY(take_sample(node, FIRST_BOXES, &s));
    if (s.range.distinct <= 2 && !s.range.fractions)
        return VXM_OK;
    /* Only the values can say whether labels or an image took the mask's place. */
    vxm_owner owner = {.runtime = node->graph->runtime};
    vxm_look look = VXM_LOOKS_LIKE_INTENSITIES;
    const vxm_status status = judge(&owner, node, &look);
    vxm_empty(&owner);
    VXM_TRY(status);
    node->info.kind = look == VXM_LOOKS_LIKE_LABELS ? VXM_LABELS : VXM_INTENSITIES;
    vxm_notify(node->graph->runtime, VXM_NOTE,
               "%s is marked as a mask but holds more than two values, so the mark is ignored", vxm_node_origin(node));
    return VXM_OK;
}

/* Boxes of whole chunks, as far as SCAN_VOXELS allows. */
static void choose_scan_shape(const vxm_node *source, int64_t *shape)
{
    int64_t room = SCAN_VOXELS;
    for (int axis = 0; axis < 3; axis++) {
        shape[axis] = VXM_MAX(1, VXM_MIN(VXM_MIN(source->source.access.chunk[axis], source->info.size[axis]), room));
        room /= shape[axis];
    }
    for (int axis = 0; axis < 3; axis++) {
        const int64_t chunks = VXM_MIN(vxm_divide_up(source->info.size[axis], shape[axis]), room);
        shape[axis] = VXM_MIN(shape[axis] * chunks, source->info.size[axis]);
        room /= chunks;
    }
}

/* Adds all values to the range, or stops once they are no mask's. */
static vxm_status scan(vxm_owner *owner, const vxm_node *source, value_range *range)
{
    const vxm_box whole = vxm_box_of(source->info.size);
    const int bytes = vxm_type_size(source->source.type);
    int64_t shape[VXM_AXES] = {1, 1, 1, 1, 1};
    char *stored;
    double values[512];
    choose_scan_shape(source, shape);
    VXM_NEW(owner, stored, shape[VXM_X] * shape[VXM_Y] * shape[VXM_Z] * bytes);
    for (int64_t i = 0; i < vxm_box_pieces(&whole, shape) && !is_beyond_a_mask(range); i++) {
        const vxm_box box = vxm_box_piece(&whole, shape, i);
        const int64_t voxels = vxm_box_voxels(&box);
        VXM_TRY(vxm_check_cancelled(owner->runtime));
        VXM_TRY(vxm_store_read(owner->runtime, &source->source, &box, stored));
        for (int64_t at = 0; at < voxels; at += VXM_COUNT(values)) {
            const int64_t count = VXM_MIN(voxels - at, VXM_COUNT(values));
            vxm_to_doubles(count, source->source.type, stored + at * bytes, values);
            count_values(range, values, count);
        }
    }
    return VXM_OK;
}

vxm_status vxm_find_mask_value(const vxm_node *source, double *value)
{
    sample s = {.range = no_values};
    vxm_owner owner = {.runtime = source->graph->runtime};
    if (source->whole)
        VXM_TRY(take_sample(source->whole, MOST_BOXES, &s));
    const vxm_status status = scan(&owner, source, &s.range);
    vxm_empty(&owner);
    *value = is_beyond_a_mask(&s.range) ? NAN : s.range.seen[0] + s.range.seen[1];
    return status;
}
