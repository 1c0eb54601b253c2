/* The preview: the xy view, with zy to its right and xz below, all at one scale, and a scale bar. */
#include "io/picture/picture.h"
#include "ops/geometry/match.h"
#include "ops/inspect/inspect.h"
#include "ops/operation.h"

#include <math.h>
#include <stdlib.h>

enum { LONGEST = 640, GAP = 6, FOOTER = 34, VIEWS = 3 };

/* One view, sampled to its pixels. A pixel averages its voxels, and takes their greatest label. */
typedef struct view {
    int across, down, through; /* axes */
    int width, height;
    int left, top;
    int64_t bins[2]; /* along the two axes: the pixels, or the voxels if those are fewer */
    double *sums, *counts, *labels;
    vxm_node *nodes[2];
} view;

static int64_t bin_of(int64_t at, int64_t size, int64_t bins)
{
    return at * bins / size;
}

static vxm_box middle_plane(const vxm_node *image, int through)
{
    const int64_t *size = image->info.size;
    vxm_box box = {.end = {size[0], size[1], size[2], 1, 1}};
    box.first[through] = size[through] / 2;
    box.end[through] = box.first[through] + 1;
    return box;
}

/* Of the part of a tile that lies in the view's plane. */
static void gather_view(const view *v, const vxm_box *tile, const void *const *values)
{
    const int64_t *size = v->nodes[0]->info.size, middle = size[v->through] / 2;
    vxm_box part = *tile, voxel = *tile;
    int64_t *at = voxel.first;
    part.first[v->through] = VXM_MAX(middle, tile->first[v->through]);
    part.end[v->through] = VXM_MIN(middle + 1, tile->end[v->through]);
    for (at[2] = part.first[2]; at[2] < part.end[2]; at[2]++) {
        for (at[1] = part.first[1]; at[1] < part.end[1]; at[1]++) {
            at[0] = part.first[0];
            for (int64_t index = vxm_box_offset(tile, &voxel); at[0] < part.end[0]; at[0]++, index++) {
                double own[2] = {0};
                for (int i = 0; i < (v->nodes[1] ? 2 : 1); i++) {
                    const vxm_type type = v->nodes[i]->info.type;
                    vxm_to_doubles(1, type, (const char *)values[i] + index * vxm_type_size(type), &own[i]);
                }
                const int64_t bin = bin_of(at[v->down], size[v->down], v->bins[1]) * v->bins[0] +
                                    bin_of(at[v->across], size[v->across], v->bins[0]);
                v->sums[bin] += isfinite(own[0]) ? own[0] : 0;
                v->counts[bin] += isfinite(own[0]) != 0;
                v->labels[bin] = fmax(v->labels[bin], own[v->nodes[1] ? 1 : 0]);
            }
        }
    }
}

typedef struct view_list {
    int count;
    view *of;
} view_list;

static vxm_status gather(void *state, const vxm_box *tile, const void *const *values)
{
    const view_list *some = state;
    for (const view *v = some->of; v < some->of + some->count; v++)
        gather_view(v, tile, values);
    return VXM_OK;
}

static vxm_status make_bins(vxm_owner *owner, view *v)
{
    const int64_t *size = v->nodes[0]->info.size;
    v->bins[0] = VXM_MIN(v->width, size[v->across]);
    v->bins[1] = VXM_MIN(v->height, size[v->down]);
    VXM_NEW(owner, v->sums, v->bins[0] * v->bins[1]);
    VXM_NEW(owner, v->counts, v->bins[0] * v->bins[1]);
    VXM_NEW(owner, v->labels, v->bins[0] * v->bins[1]);
    return VXM_OK;
}

/* Where a plane needs its whole frame, the views share one job, unless the cache keeps that frame for all of them. */
static vxm_status sample(vxm_owner *owner, view *all, int count, bool dry_run)
{
    vxm_node *const *nodes = all->nodes;
    const int node_count = nodes[1] ? 2 : 1;
    const int64_t *size = nodes[0]->info.size;
    vxm_plane_cost cost;
    for (view *v = all; v < all + count; v++)
        VXM_TRY(make_bins(owner, v));
    VXM_TRY(vxm_cost_of_planes(nodes, node_count, &cost));
    const bool together = cost == VXM_FRAME_EACH_TIME;
    const int jobs = together || (dry_run && cost == VXM_FRAME_ONCE) ? 1 : count;
    for (view *v = all; v < all + jobs; v++) {
        const vxm_box box =
            together ? (vxm_box){.end = {size[0], size[1], size[2], 1, 1}} : middle_plane(nodes[0], v->through);
        view_list some = {together ? count : 1, v};
        VXM_TRY(dry_run ? vxm_job_plan_visit(nodes, node_count, &box)
                        : vxm_job_visit(nodes, node_count, &box, &(vxm_visitor){gather, &some}));
    }
    return VXM_OK;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Black and white are the 0.1th and 99.9th percentiles of what is shown, unless those are equal. */
static vxm_status find_window(vxm_owner *owner, const view *views, int count, double window[2])
{
    double *shown;
    size_t total = 0;
    VXM_NEW(owner, shown, (int64_t)VIEWS * LONGEST * LONGEST);
    for (const view *v = views; v < views + count; v++) {
        for (int64_t bin = 0; bin < v->bins[0] * v->bins[1]; bin++) {
            if (v->counts[bin] > 0)
                shown[total++] = v->sums[bin] / v->counts[bin];
        }
    }
    qsort(shown, total, sizeof *shown, ascending);
    const size_t last = total ? total - 1 : 0;
    const size_t tail = shown[total / 1000] < shown[last - total / 1000] ? total / 1000 : 0;
    window[0] = shown[tail];
    window[1] = shown[last - tail];
    return VXM_OK;
}

static double label_at(const view *v, int x, int y)
{
    x = VXM_MIN(VXM_MAX(x, 0), v->width - 1);
    y = VXM_MIN(VXM_MAX(y, 0), v->height - 1);
    return v->labels[bin_of(y, v->height, v->bins[1]) * v->bins[0] + bin_of(x, v->width, v->bins[0])];
}

/* Hues a golden angle apart, so that neighbouring labels differ. */
static double label_colour(double label, int channel)
{
    const double hue = fmod(label * 0.6180339887498949 + 0.5 + channel / 3.0, 1);
    return 255 * fmin(fmax(fabs(6 * hue - 3) - 1, 0.15), 1);
}

static void draw_view(const vxm_picture *picture, const view *v, const double window[2])
{
    const bool only_labels = !v->nodes[1] && v->nodes[0]->info.kind == VXM_LABELS;
    for (int y = 0; y < v->height; y++) {
        for (int x = 0; x < v->width; x++) {
            const int64_t bin = bin_of(y, v->height, v->bins[1]) * v->bins[0] + bin_of(x, v->width, v->bins[0]);
            const double level = (v->sums[bin] / v->counts[bin] - window[0]) / (window[1] - window[0]);
            const double grey = level > 0 && !only_labels ? 255 * fmin(level, 1) : 0;
            const double label = v->nodes[1] || only_labels ? label_at(v, x, y) : 0;
            const bool edge = label != label_at(v, x - 1, y) || label != label_at(v, x + 1, y) ||
                              label != label_at(v, x, y - 1) || label != label_at(v, x, y + 1);
            const double tint = label <= 0 ? 0 : edge || only_labels ? 1 : 0.2;
            uint8_t *pixel = vxm_picture_pixel(picture, v->left + x, v->top + y);
            for (int channel = 0; channel < 3; channel++)
                pixel[channel] = (uint8_t)(grey + tint * (label_colour(label, channel) - grey));
        }
    }
}

static vxm_status write_preview(void *state, vxm_owner *owner, const vxm_sink *sink)
{
    vxm_node *image = ((vxm_node **)state)[0], *labels = ((vxm_node **)state)[1];
    const vxm_info *info = &image->info;
    const bool flat = info->size[VXM_Z] == 1;
    double extent[3];
    for (int axis = 0; axis < 3; axis++)
        extent[axis] = axis == VXM_Z && flat ? 0 : vxm_picture_step(info, axis) * (double)info->size[axis];
    const double scale = LONGEST / fmax(fmax(extent[0], extent[1]), extent[2]);
    int pixels[3];
    for (int axis = 0; axis < 3; axis++)
        pixels[axis] = (int)fmax(round(extent[axis] * scale), 1);
    view views[VIEWS] = {
        {VXM_X, VXM_Y, VXM_Z, pixels[0], pixels[1], GAP, GAP, .nodes = {image, labels}},
        {VXM_Z, VXM_Y, VXM_X, pixels[2], pixels[1], 2 * GAP + pixels[0], GAP, .nodes = {image, labels}},
        {VXM_X, VXM_Z, VXM_Y, pixels[0], pixels[2], GAP, 2 * GAP + pixels[1], .nodes = {image, labels}}};
    const int count = flat ? 1 : VIEWS;
    const int depth = flat ? 0 : GAP + pixels[2];
    double window[2];
    vxm_picture picture;
    char *packed;
    int64_t bytes;
    VXM_TRY(sample(owner, views, count, !sink->write));
    if (!sink->write)
        return VXM_OK;
    VXM_TRY(find_window(owner, views, count, window));
    VXM_TRY(vxm_picture_create(owner, VXM_MAX(2 * GAP + pixels[0] + depth, 360), GAP + pixels[1] + depth + FOOTER, 40,
                               &picture));
    for (int i = 0; i < count; i++)
        draw_view(&picture, &views[i], window);
    vxm_picture_scale_bar(&picture, GAP, picture.height - FOOTER + 10, scale, info);
    VXM_TRY(vxm_picture_encode(owner, &picture, "the preview", &packed, &bytes));
    return sink->write(sink->state, packed, bytes);
}

vxm_status vxm_add_preview(vxm_graph *graph, vxm_node *image, vxm_node *labels, vxm_node **picture)
{
    vxm_node **nodes;
    VXM_NEW(&graph->owner, nodes, 2); /* NOLINT(bugprone-sizeof-expression) */
    nodes[0] = image;
    nodes[1] = labels;
    return vxm_add_contents(graph, VXM_PICTURE, NULL, &(vxm_contents){"the preview", nodes, .bytes = write_preview},
                            picture);
}

static vxm_status build_preview(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    vxm_node *labels = vxm_arg_of(args, "labels")->node;
    if (labels)
        VXM_TRY(vxm_match_volume(&graph->owner, image, &labels));
    if (vxm_info_frames(&image->info) > 1)
        vxm_notify(graph->runtime, VXM_NOTE,
                   "showing the first channel and time point; choose with --channel and --time");
    VXM_TRY(vxm_add_preview(graph, image, labels, result));
    (*result)->contents.images[0] = image;
    (*result)->contents.images[1] = labels;
    (*result)->contents.has_dry_run = true;
    return VXM_OK;
}

const vxm_operation vxm_op_preview = {
    .name = "preview",
    .category = VXM_INSPECTION,
    .summary = "Draw three orthogonal views with true aspect and a scale bar",
    .details =
        "It shows xy, with zy to its right and xz below, through the middle of the first channel and time point. "
        "Rows run down as stored. Black and white are the 0.1th and 99.9th percentiles of what is shown.",
    .example = "preview in.tif out.png --labels labels.tif",
    .inputs =
        (const vxm_param[]){VXM_INPUT_IMAGE,
                            {"labels", VXM_LABELS_VALUE, "Labels or a mask to draw over the image", .named = true},
                            {0}},
    .outputs = (const vxm_param[]){{"picture", VXM_PICTURE_VALUE, .help = "The views"}, {0}},
    .own_grids = true,
    .any_type = true,
    .build = build_preview,
};
