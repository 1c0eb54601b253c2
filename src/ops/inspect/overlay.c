/* The overlay: rows of axial, coronal and sagittal slices, with the edges or the strong values of another image. */
#include "base/elementary.h"
#include "engine/graph/sample.h"
#include "io/picture/picture.h"
#include "math/pose.h"
#include "ops/geometry/rearrange.h"
#include "ops/geometry/transport.h"
#include "ops/inspect/inspect.h"

#include <stdlib.h>

enum { LONGEST = 240, SLICES = 5, GAP = 4, FOOTER = 22, ROWS = 3 };
#define WEAK_SHARE 0.6 /* of the slopes that are not 0, those that are too weak for an edge */

/* The slices of all rows are the planes of one volume for each image, so that one job computes what both are made of.
 */
typedef struct overlay {
    int rows;
    int64_t sizes[ROWS][3]; /* of each row's own part of them */
    vxm_node *views[2];
    double threshold;
    bool outlines; /* the second image holds labels */
} overlay;

typedef struct slices {
    int width, height, count;
    float *values[2];
} slices;

typedef struct sampling {
    const overlay *of;
    slices rows[ROWS];
} sampling;

static vxm_status begin_sampling(vxm_owner *owner, const overlay *o, sampling *all)
{
    all->of = o;
    for (int row = 0; row < o->rows; row++) {
        const int64_t *size = o->sizes[row];
        all->rows[row] = (slices){(int)size[0], (int)size[1], .count = (int)size[2]};
        for (int i = 0; i < 2; i++)
            VXM_NEW(owner, all->rows[row].values[i], size[0] * size[1] * size[2]);
    }
    return VXM_OK;
}

/* Labels are wrapped, so that those which a float would round still differ from their neighbours. */
static vxm_status gather(void *state, const vxm_box *tile, const void *const *values)
{
    const sampling *all = state;
    const int64_t width = vxm_side(tile, VXM_X), height = vxm_side(tile, VXM_Y), each = all->rows[0].count;
    for (int64_t index = 0; index < vxm_box_voxels(tile); index++) {
        const int64_t x = tile->first[VXM_X] + index % width, y = tile->first[VXM_Y] + index / width % height;
        const int64_t z = tile->first[VXM_Z] + index / width / height;
        const slices *s = &all->rows[z / each];
        for (int i = 0; i < 2 && x < s->width && y < s->height; i++) {
            const vxm_type type = all->of->views[i]->info.type;
            double value;
            vxm_to_doubles(1, type, (const char *)values[i] + index * vxm_type_size(type), &value);
            if (i && all->of->outlines && value > 0x1p24)
                value = 1 + fmod(value, 0x1p24 - 3);
            s->values[i][(z % each * s->height + y) * s->width + x] = (float)value;
        }
    }
    return VXM_OK;
}

static int ascending(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* Of the finite values that are not 0, in all rows. */
static vxm_status quantile(vxm_owner *owner, const slices *rows, int count, int which, double share, float *value)
{
    float *all;
    int64_t total = 0;
    VXM_NEW(owner, all, (int64_t)ROWS * SLICES * LONGEST * LONGEST / 7 + ROWS);
    for (const slices *s = rows; s < rows + count; s++)
        for (int i = 0; i < s->width * s->height * s->count; i += 7) {
            if (isfinite(s->values[which][i]) && s->values[which][i] != 0)
                all[total++] = s->values[which][i];
        }
    qsort(all, (size_t)total, sizeof *all, ascending);
    *value = all[(int64_t)(share * (double)VXM_MAX(total - 1, 0))];
    return VXM_OK;
}

static float pixel_of(const slices *s, const float *values, int index, int dx, int dy)
{
    const int x = index % s->width, y = index / s->width % s->height;
    const float value = values[index + VXM_MIN(VXM_MAX(dx, -x), s->width - 1 - x) +
                               VXM_MIN(VXM_MAX(dy, -y), s->height - 1 - y) * s->width];
    return isfinite(value) ? value : 0;
}

/* Replaces the second image by its slope where that peaks across the edge, as Canny does. */
static vxm_status find_edges(vxm_owner *owner, const slices *s)
{
    const int total = s->width * s->height * s->count;
    float *values = s->values[1], *slopes;
    bool *across;
    VXM_NEW(owner, slopes, total);
    VXM_NEW(owner, across, total);
    for (int i = 0; i < total; i++) {
        double along[2] = {0, 0};
        for (int tap = 0; tap < 25; tap++) {
            const int dx = tap % 5 - 2, dy = tap / 5 - 2;
            const double value =
                (pixel_of(s, values, i, dx, dy) - pixel_of(s, values, i, 0, 0)) / (1.0 + dx * dx + dy * dy);
            along[0] += dx * value;
            along[1] += dy * value;
        }
        slopes[i] = (float)vxm_hypot(along[0], along[1]);
        across[i] = fabs(along[0]) > fabs(along[1]);
    }
    for (int i = 0; i < total; i++) {
        const int dx = across[i], dy = !across[i];
        const bool peaks = slopes[i] > pixel_of(s, slopes, i, dx, dy) && slopes[i] >= pixel_of(s, slopes, i, -dx, -dy);
        values[i] = peaks ? slopes[i] : 0;
    }
    return VXM_OK;
}

/* Replaces labels by 1 where the next pixel across or down has another. */
static void find_outlines(const slices *s)
{
    float *labels = s->values[1];
    for (int i = 0; i < s->width * s->height * s->count; i++) {
        const float own = pixel_of(s, labels, i, 0, 0);
        labels[i] = (float)(own != pixel_of(s, labels, i, 1, 0) || own != pixel_of(s, labels, i, 0, 1));
    }
}

typedef struct shading {
    float black, white, least, most;
    bool edges;
} shading;

/* Red to yellow above the threshold, and blue to cyan below its negative. */
static uint32_t colour_of(const shading *shade, float under, float over)
{
    const double level = (under - shade->black) / (shade->white - shade->black);
    if (!(fabsf(over) > shade->least))
        return level > 0 ? 0x010101U * (uint32_t)(255 * fmin(level, 1)) : 0;
    if (shade->edges)
        return 0xff3020;
    const uint32_t green = (uint32_t)(255 * fmin((fabsf(over) - shade->least) / (shade->most - shade->least), 1));
    return green << 8 | (over > 0 ? 0xff0000 : 0x0000ff);
}

static vxm_status choose_shading(vxm_owner *owner, const overlay *o, const slices *rows, shading *shade)
{
    *shade = (shading){.least = (float)o->threshold, .edges = isnan(o->threshold)};
    VXM_TRY(quantile(owner, rows, o->rows, 0, 0.005, &shade->black));
    VXM_TRY(quantile(owner, rows, o->rows, 0, 0.995, &shade->white));
    shade->black = shade->black < shade->white ? shade->black : 0;
    if (o->outlines) {
        for (const slices *s = rows; s < rows + o->rows; s++)
            find_outlines(s);
        shade->least = 0;
        return VXM_OK;
    }
    for (const slices *s = rows; s < rows + o->rows; s++) {
        VXM_TRY(shade->edges ? find_edges(owner, s) : VXM_OK);
        for (int i = 0; i < s->width * s->height * s->count; i++)
            shade->most = isfinite(s->values[1][i]) ? fmaxf(shade->most, fabsf(s->values[1][i])) : shade->most;
    }
    if (!shade->edges)
        return VXM_OK;
    VXM_TRY(quantile(owner, rows, o->rows, 1, WEAK_SHARE, &shade->least));
    shade->least = fminf(shade->least, shade->most / 4); /* so that all of a mask's outline shows */
    return VXM_OK;
}

static vxm_status draw(void *state, vxm_owner *owner, const vxm_sink *sink)
{
    const overlay *o = state;
    sampling all = {0};
    const slices *rows = all.rows;
    shading shade;
    vxm_picture picture;
    int width = 30 * VXM_LETTER_WIDTH, height = GAP + FOOTER;
    VXM_TRY(begin_sampling(owner, o, &all));
    if (!sink->write)
        return vxm_job_plan_visit(o->views, 2, NULL);
    VXM_TRY(vxm_job_visit(o->views, 2, NULL, &(vxm_visitor){gather, &all}));
    for (const slices *s = rows; s < rows + o->rows; s++) {
        width = VXM_MAX(width, GAP + s->count * (s->width + GAP));
        height += s->height + GAP;
    }
    VXM_TRY(choose_shading(owner, o, rows, &shade));
    VXM_TRY(vxm_picture_create(owner, width, height, 0, &picture));
    int top = GAP;
    for (const slices *s = rows; s < rows + o->rows; top += s->height + GAP, s++)
        for (int i = 0; i < s->width * s->height * s->count; i++)
            vxm_picture_paint(&picture, GAP + i / (s->width * s->height) * ((width - GAP) / s->count) + i % s->width,
                              top + i / s->width % s->height, 1, 1,
                              colour_of(&shade, s->values[0][i], s->values[1][i]));
    if (!shade.edges)
        vxm_picture_write(&picture, GAP, top,
                          shade.most > shade.least ? vxm_phrase_of("from %.3g to %.3g", shade.least, shade.most).text
                                                   : vxm_phrase_of("none beyond %.3g", shade.least).text);
    char *packed;
    int64_t bytes;
    VXM_TRY(vxm_picture_encode(owner, &picture, "the overlay", &packed, &bytes));
    return sink->write(sink->state, packed, bytes);
}

/* From the pixels and slices of a row to the world. A single plane is shown as it is stored. */
static vxm_affine lay_out(const vxm_info *info, int row, int64_t size[3])
{
    static const int axes[ROWS][3] = {{VXM_X, VXM_Y, VXM_Z}, {VXM_X, VXM_Z, VXM_Y}, {VXM_Y, VXM_Z, VXM_X}};
    const bool flat = info->size[VXM_Z] == 1;
    const vxm_affine world = vxm_world_of(info), frame = flat ? vxm_rigid_frame(&world) : VXM_IDENTITY;
    vxm_affine placed, view = {0};
    double middle[3], extent[3] = {0};
    vxm_invert(&frame, &placed);
    placed = vxm_compose(&placed, &world);
    vxm_move_point(&placed, (double)(info->size[0] - 1) / 2, (double)(info->size[1] - 1) / 2,
                   (double)(info->size[2] - 1) / 2, middle);
    for (int i = 0; i < 9; i++)
        extent[i / 3] += vxm_square(placed.m[i / 3][i % 3] * (double)info->size[i % 3]);
    const double pixel = sqrt(fmax(fmax(extent[0], extent[1]), flat ? 0 : extent[2])) / (flat ? 2 * LONGEST : LONGEST);
    for (int i = 0; i < 3; i++) {
        const int axis = axes[row][i];
        size[i] = i == 2 ? flat ? 1 : SLICES : (int64_t)fmax(floor(sqrt(extent[axis]) / pixel), 1);
        view.m[axis][i] = i == 2 ? sqrt(extent[axis]) / (SLICES + 3) : i == 1 && !flat ? -pixel : pixel;
        view.m[axis][3] = middle[axis] - view.m[axis][i] * (double)(size[i] - 1) / 2;
    }
    return vxm_compose(&frame, &view);
}

static vxm_status add_views(vxm_graph *graph, overlay *o, const vxm_info *grid, vxm_node *shown, bool exact,
                            vxm_node **stack)
{
    const int64_t *size = shown->info.size;
    vxm_node *views[ROWS] = {0};
    vxm_affine matrices[ROWS];
    vxm_warp warp = {.interpolation = exact ? TRANSPORT_NEAREST : TRANSPORT_LINEAR, VXM_BORDER_ZERO};
    VXM_TRY(vxm_crop(graph, shown, &(vxm_box){.end = {size[0], size[1], size[2], 1, 1}}, &shown));
    for (int row = 0; row < o->rows; row++) {
        matrices[row] = lay_out(grid, row, o->sizes[row]);
        for (int axis = 0; axis < 3; axis++)
            warp.grid.size[axis] = VXM_MAX(warp.grid.size[axis], o->sizes[row][axis]);
    }
    for (int row = 0; row < o->rows; row++) {
        vxm_transport path = vxm_new_path(grid->unit);
        *path.matrices = matrices[row];
        warp.grid.unit = path.unit;
        VXM_TRY(vxm_add_transported(graph, &path, warp, shown, &views[row]));
    }
    *stack = views[0];
    return o->rows > 1 ? vxm_stack_volumes(graph, views, o->rows, VXM_Z, stack) : VXM_OK;
}

static vxm_status lay_out_views(vxm_graph *graph, overlay *o, vxm_node *image, vxm_node *over)
{
    const bool edges = isnan(o->threshold);
    if (edges && over->info.kind == VXM_INTENSITIES)
        VXM_TRY(vxm_looks_like_labels(over, &o->outlines));
    o->outlines |= edges && over->info.kind == VXM_LABELS;
    VXM_TRY(add_views(graph, o, &image->info, image, false, &o->views[0]));
    return add_views(graph, o, &image->info, over, !edges || o->outlines, &o->views[1]);
}

vxm_status vxm_add_overlay(vxm_graph *graph, vxm_node *image, vxm_node *over, double threshold, vxm_node **picture)
{
    overlay *o;
    VXM_NEW(&graph->owner, o, 1);
    *o = (overlay){image->info.size[VXM_Z] == 1 ? 1 : ROWS, .threshold = threshold};
    graph->runtime->quiet++; /* values between labels do no harm here */
    const vxm_status status = lay_out_views(graph, o, image, over);
    graph->runtime->quiet--;
    VXM_TRY(status);
    return vxm_add_contents(graph, VXM_PICTURE, NULL, &(vxm_contents){"the overlay", o, .bytes = draw}, picture);
}

static vxm_status build_overlay(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    VXM_TRY(vxm_add_overlay(graph, image, args->inputs[1].node, vxm_arg_or(args, "threshold", NAN), result));
    (*result)->contents.images[0] = image;
    (*result)->contents.images[1] = args->inputs[1].node;
    (*result)->contents.has_dry_run = true;
    return VXM_OK;
}

const vxm_operation vxm_op_overlay = {
    .name = "overlay",
    .category = VXM_INSPECTION,
    .summary = "Draw the edges of one image, or a statistical map, over slices of another",
    .details =
        "Five axial, coronal and sagittal slices of the first channel and time point. The two images meet in the "
        "world, so their grids may differ. The subject's right is on the right, and so is the front in the last "
        "row. Labels get the outline of each. A map runs from red to yellow above the threshold, and from blue to cyan "
        "below its negative.",
    .example = "overlay t1.nii tstat.nii out.png --threshold 3.1",
    .inputs = (const vxm_param[]){VXM_INPUT_IMAGE, {"over", VXM_IMAGE_VALUE, .help = "What is drawn over it"}, {0}},
    .outputs = (const vxm_param[]){{"picture", VXM_PICTURE_VALUE, .help = "The slices"}, {0}},
    .params =
        (const vxm_param[]){{"threshold", VXM_NUMBER, "Draw the values beyond this, and not the edges", .most = 1e30},
                            {0}},
    .own_grids = true,
    .build = build_overlay,
};
