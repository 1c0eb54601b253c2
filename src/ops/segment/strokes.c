/* Scanning an annotation on the host, and reading features around what it has. */
#include "ops/segment/strokes.h"

#include "base/random.h"
#include "engine/graph/evaluate.h"
#include "ops/segment/feature_keys.cl"
#include "ops/segment/feature_rows.h"

#include <stdlib.h>

enum { MOST_OF_A_CLASS = 1 << 15 };
enum { CELL_SIDE = 256, CELL_DEPTH = 16, WIDEST_GAP = 2, BUDGET_PARTS = 8 };
enum { SQUARE = 16, FEWEST_SQUARES = 8, MOST_HALVINGS_OF_SQUARES = 4 };

/* A voxel is kept if the highest `halvings` bits of its hash are 0. */
typedef struct class_sample {
    uint32_t value;
    int halvings;
    int64_t painted, count;
    vxm_painted_voxel *voxels;
} class_sample;

typedef struct scan {
    vxm_owner owner;
    const vxm_node *annotation;
    int class_count;
    class_sample classes[VXM_MOST_CLASSES];
} scan;

static vxm_status refuse_classes(const vxm_node *annotation)
{
    return VXM_FAIL(annotation->graph->runtime, VXM_ERROR_INPUT,
                    "the annotation (%s) has more than the limit of %d classes. Paint all objects of one kind with one "
                    "value, and name the image before the annotation",
                    vxm_node_origin(annotation), VXM_MOST_CLASSES);
}

static bool is_kept(const vxm_painted_voxel *voxel, int halvings)
{
    uint64_t hash = vxm_scramble(voxel->frame + VXM_RANDOM_STEP);
    for (int axis = 0; axis < 3 && halvings; axis++)
        hash = vxm_scramble(hash + (uint64_t)voxel->at[axis]);
    return !halvings || !(hash >> (64 - halvings));
}

static class_sample *find_class(scan *s, uint32_t value)
{
    class_sample *own = s->classes;
    while (own < s->classes + s->class_count && own->value != value)
        own++;
    return own;
}

static vxm_status take_voxel(scan *s, const vxm_painted_voxel *voxel)
{
    class_sample *own = find_class(s, voxel->value);
    if (own == s->classes + VXM_MOST_CLASSES)
        return refuse_classes(s->annotation);
    if (!own->value) {
        s->class_count++;
        own->value = voxel->value;
        VXM_NEW(&s->owner, own->voxels, 1 + VXM_MIN(MOST_OF_A_CLASS, vxm_info_voxels(&s->annotation->info)));
    }
    own->painted++;
    own->voxels[own->count] = *voxel;
    own->count += is_kept(voxel, own->halvings);
    while (own->count > MOST_OF_A_CLASS) {
        const int64_t before = own->count;
        own->halvings++;
        own->count = 0;
        for (int64_t i = 0; i < before; i++) {
            own->voxels[own->count] = own->voxels[i];
            own->count += is_kept(&own->voxels[i], own->halvings);
        }
    }
    return VXM_OK;
}

static vxm_status scan_tile(void *state, const vxm_box *tile, const void *const *values)
{
    scan *s = state;
    const vxm_info *info = &s->annotation->info;
    const int64_t width = vxm_side(tile, VXM_X), height = vxm_side(tile, VXM_Y),
                  row_bytes = width * vxm_type_size(info->type);
    const char *row = values[0];
    for (int64_t line = 0; line < height * vxm_side(tile, VXM_Z); line++, row += row_bytes) {
        if (!*row && memcmp(row, row + 1, (size_t)row_bytes - 1) == 0)
            continue;
        vxm_painted_voxel voxel = {
            (uint32_t)(tile->first[VXM_T] * info->size[VXM_C] + tile->first[VXM_C]),
            .at = {0, (int32_t)(tile->first[VXM_Y] + line % height), (int32_t)(tile->first[VXM_Z] + line / height)}};
        for (int64_t i = 0; i < width; i++) {
            voxel.at[VXM_X] = (int32_t)(tile->first[VXM_X] + i);
            voxel.value = vxm_load_word(row, (int)info->type, i);
            VXM_TRY(voxel.value ? take_voxel(s, &voxel) : VXM_OK);
        }
    }
    return VXM_OK;
}

enum { KEY_WORDS = 9, CELL_WORDS = 4, SQUARE_WORDS = 7 };

/* Compares by frame, cell, plane, square and place, as far as `words` goes. */
static int compare_places(const vxm_painted_voxel *a, const vxm_painted_voxel *b, int words)
{
    static const int axes[] = {VXM_Z, VXM_Y, VXM_X, VXM_Z, VXM_Y, VXM_X, VXM_Y, VXM_X};
    static const int sides[] = {CELL_DEPTH, CELL_SIDE, CELL_SIDE, 1, SQUARE, SQUARE, 1, 1};
    int order = (a->frame > b->frame) - (a->frame < b->frame);
    UNROLL
    for (int i = 0; i < KEY_WORDS - 1; i++)
        order = order || i + 1 >= words ? order : a->at[axes[i]] / sides[i] - b->at[axes[i]] / sides[i];
    return order;
}

static int by_place(const void *a, const void *b)
{
    return compare_places(a, b, KEY_WORDS);
}

/* Whether half of its voxels lie in squares that it nearly fills. */
static bool is_broad(const class_sample *own, const vxm_strokes *strokes)
{
    int64_t squares = 0, within = 0, count = 0;
    for (int64_t i = 0; i < strokes->count && own->halvings <= MOST_HALVINGS_OF_SQUARES; i++) {
        count += strokes->voxels[i].value == own->value;
        if (i + 1 < strokes->count && compare_places(&strokes->voxels[i], &strokes->voxels[i + 1], SQUARE_WORDS) == 0)
            continue;
        const bool filled = 4 * (count << own->halvings) >= (int64_t)3 * SQUARE * SQUARE;
        squares += filled;
        within += filled ? count : 0;
        count = 0;
    }
    return squares >= FEWEST_SQUARES && 2 * within >= own->count;
}

static vxm_status collect(vxm_owner *owner, scan *s, vxm_node *annotation, vxm_class_list *classes,
                          vxm_strokes *strokes)
{
    int64_t count = 0;
    VXM_TRY(vxm_job_visit(&annotation, 1, NULL, &(vxm_visitor){scan_tile, s}));
    for (int i = 0; i < s->class_count; i++)
        count += s->classes[i].count;
    *strokes = (vxm_strokes){annotation, .broad = true};
    VXM_NEW(owner, strokes->voxels, count + 1);
    for (const class_sample *own = s->classes; own < s->classes + s->class_count; own++) {
        if (vxm_count_class(classes, own->value, own->painted) < 0)
            return refuse_classes(annotation);
        memcpy(strokes->voxels + strokes->count, own->voxels, (size_t)own->count * sizeof *own->voxels);
        strokes->count += own->count;
    }
    qsort(strokes->voxels, (size_t)count, sizeof *strokes->voxels, by_place);
    for (int i = 0; i < s->class_count; i++)
        strokes->broad = strokes->broad && is_broad(&s->classes[i], strokes);
    return VXM_OK;
}

vxm_status vxm_find_strokes(vxm_owner *owner, vxm_node *annotation, vxm_class_list *classes, vxm_strokes *strokes)
{
    scan s = {{.runtime = owner->runtime}, .annotation = annotation};
    const vxm_status status = collect(owner, &s, annotation, classes, strokes);
    vxm_empty(&s.owner);
    return status;
}

static vxm_box box_of_voxel(const vxm_painted_voxel *voxel, int64_t channels)
{
    vxm_box box = {.first = {voxel->at[VXM_X], voxel->at[VXM_Y], voxel->at[VXM_Z], voxel->frame % channels,
                             voxel->frame / channels}};
    for (int axis = 0; axis < VXM_AXES; axis++)
        box.end[axis] = box.first[axis] + 1;
    return box;
}

static int64_t most_box_voxels(const vxm_node *rows, int features)
{
    return vxm_engine_host_budget(rows->graph->engine) / BUDGET_PARTS / features / (int64_t)sizeof(int16_t);
}

/* Gives the end of the voxels from `first` on that share a box. */
static int64_t find_box(const vxm_strokes *strokes, int64_t first, int64_t most_voxels, vxm_box *box)
{
    const int64_t channels = strokes->annotation->info.size[VXM_C];
    int64_t end = first + 1;
    *box = box_of_voxel(&strokes->voxels[first], channels);
    for (; end < strokes->count && compare_places(&strokes->voxels[first], &strokes->voxels[end], CELL_WORDS) == 0;
         end++) {
        const vxm_box next = box_of_voxel(&strokes->voxels[end], channels), both = vxm_box_union(box, &next);
        if (next.first[VXM_Z] > box->end[VXM_Z] + WIDEST_GAP || vxm_box_voxels(&both) > most_voxels)
            break;
        *box = both;
    }
    return end;
}

static vxm_status sample_box(vxm_owner *owner, const vxm_painted_voxel *voxels, int64_t count, const vxm_box *box,
                             vxm_node *rows, vxm_fitting *fitting)
{
    const int features = (int)fitting->model.head.features;
    const vxm_box wanted = vxm_box_in_rows(box, 1, features);
    const int64_t width = vxm_side(box, VXM_X);
    int16_t *keys;
    VXM_NEW(owner, keys, vxm_box_voxels(&wanted));
    VXM_TRY(vxm_job_read(rows, &wanted, keys, VXM_INT16));
    for (const vxm_painted_voxel *voxel = voxels; voxel < voxels + count; voxel++) {
        const int64_t line =
            (voxel->at[VXM_Z] - box->first[VXM_Z]) * vxm_side(box, VXM_Y) + voxel->at[VXM_Y] - box->first[VXM_Y];
        const int16_t *own = keys + line * features * width + voxel->at[VXM_X] - box->first[VXM_X];
        float *values = vxm_add_sample(fitting, voxel->value);
        bool known = true;
        for (int i = 0; i < features; i++) {
            values[i] = feature_value(own[i * width]);
            known &= own[i * width] != FEATURE_NAN;
        }
        fitting->count -= !known;
    }
    return VXM_OK;
}

vxm_status vxm_sample_strokes(const vxm_strokes *strokes, vxm_node *rows, vxm_fitting *fitting)
{
    vxm_runtime *runtime = rows->graph->runtime;
    vxm_status status = vxm_reserve_samples(fitting, strokes->count);
    vxm_relay progress;
    vxm_begin_relay(runtime, &progress);
    for (int64_t first = 0, end; first < strokes->count && status == VXM_OK; first = end) {
        vxm_owner owner = {.runtime = runtime};
        vxm_box box;
        end = find_box(strokes, first, most_box_voxels(rows, (int)fitting->model.head.features), &box);
        progress.first = progress.end;
        progress.end = (double)end / (double)strokes->count;
        status = sample_box(&owner, strokes->voxels + first, end - first, &box, rows, fitting);
        vxm_empty(&owner);
    }
    vxm_end_relay(runtime, &progress);
    return status;
}

vxm_status vxm_plan_sampling(vxm_node *rows, int features)
{
    vxm_box box = vxm_box_of(rows->info.size);
    box.end[VXM_X] = VXM_MIN(box.end[VXM_X], CELL_SIDE);
    box.end[VXM_Y] = VXM_MIN(box.end[VXM_Y], (int64_t)CELL_SIDE * features);
    box.end[VXM_Z] = box.end[VXM_C] = box.end[VXM_T] = 1;
    return vxm_job_plan(rows, &box);
}
