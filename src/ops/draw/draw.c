/* The operation draw. For each tile the host cuts the frame's shapes into runs, and the device fills those. */
#include "engine/graph/tile_context.h"
#include "ops/draw/canvas.cl"
#include "ops/draw/shapes.h"
#include "ops/table/keyed.h"
#include "ops/table/step.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define FURTHEST 1e9
enum { TIME, CHANNEL, FROM, TO = FROM + 3, RADIUS = TO + 3, VALUE, FIELDS };
enum { LONGEST_RUN = 256, RUN_WORDS = sizeof(canvas_run) / sizeof(uint32_t) };

VXM_DECLARE_KERNEL(canvas);
static const vxm_kernel kernel = {VXM_KERNEL(canvas, canvas_params), .gpu_name = "canvas_typed"};

typedef struct drawing {
    vxm_table_source table;
    int columns[FIELDS];
    int kind;
    double radius[3], value; /* where no column has them */
    bool blank;
    vxm_keyed shapes; /* by their frames */
    bool any_rows, drew_any;
} drawing;

static int64_t run_room(const vxm_box *box)
{
    return VXM_MIN(vxm_box_voxels(box) / 16, 1 << 16) + 4;
}

static int64_t list_words(const vxm_node *node, const vxm_box *box)
{
    (void)node;
    return RUN_WORDS * run_room(box);
}

static int64_t workspace_words(const vxm_node *node, const vxm_box *box)
{
    return vxm_box_voxels(box) + list_words(node, box);
}

typedef struct painter {
    const vxm_tile_context *context;
    canvas_params params;
    uint32_t mark;
    int64_t count, room;
} painter;

static vxm_status flush(painter *p)
{
    drawing *d = p->context->node->work.state;
    const int64_t count = p->count;
    p->count = 0;
    d->drew_any |= count > 0;
    VXM_TRY(count ? vxm_send(p->context, p->params.runs, RUN_WORDS * count, p->context->mirror) : VXM_OK);
    return vxm_launch_items(p->context, &p->params, (int64_t[]){count, 1, 1}, 200);
}

static vxm_status add_run(void *state, int64_t first, int64_t end, int64_t y, int64_t z)
{
    painter *p = state;
    for (; first < end; first += LONGEST_RUN) {
        const uint64_t place = (uint64_t)(p->params.origin + first + y * p->params.row + z * p->params.plane);
        ((canvas_run *)p->context->mirror)[p->count++] = (canvas_run){
            (uint32_t)place, (uint32_t)(place >> 32), (uint32_t)VXM_MIN(end - first, LONGEST_RUN), p->mark};
        VXM_TRY(p->count == p->room ? flush(p) : VXM_OK);
    }
    return VXM_OK;
}

/* A column of radii is in voxels along x, and round where the voxel size is known. A single plane takes every shape,
 * whatever its z. */
static vxm_shape shape_of(const drawing *d, const vxm_info *info, const double *row)
{
    vxm_shape shape = {.kind = d->kind};
    for (int axis = 0; axis < (info->size[VXM_Z] > 1 ? 3 : 2); axis++) {
        const double *side = info->voxel_size,
                     stretch = side[axis] > 0 && side[VXM_X] > 0 ? side[VXM_X] / side[axis] : 1;
        shape.from[axis] = row[FROM + axis];
        shape.to[axis] = row[(d->columns[TO] < 0 ? FROM : TO) + axis];
        shape.radius[axis] = d->columns[RADIUS] < 0 ? d->radius[axis] : row[RADIUS] * stretch;
    }
    return shape;
}

static vxm_status draw_tile(vxm_tile_context *context)
{
    const drawing *d = context->node->work.state;
    const vxm_info *info = &context->node->info;
    const vxm_box *box = &context->box;
    const int64_t row = vxm_side(box, VXM_X), plane = row * vxm_side(box, VXM_Y),
                  time = context->frame / info->size[VXM_C];
    const double frame[] = {d->columns[TIME] < 0 ? 0 : (double)time,
                            d->columns[CHANNEL] < 0 ? 0 : (double)(context->frame % info->size[VXM_C])};
    painter p = {context,
                 {-(box->first[VXM_X] + box->first[VXM_Y] * row + box->first[VXM_Z] * plane), row, plane,
                  plane * vxm_side(box, VXM_Z), .phase = CANVAS_RUNS},
                 .room = run_room(box)};
    double fields[FIELDS];
    int64_t index;
    VXM_TRY(vxm_clear(context, 0, p.params.runs));
    VXM_TRY(vxm_find_keyed(&d->shapes, frame, FROM, &index));
    for (bool found = true; found; index++) {
        VXM_TRY(vxm_match_keyed(&d->shapes, index, frame, FROM, fields, &found));
        if (!found)
            continue;
        const vxm_shape shape = shape_of(d, info, fields);
        p.mark = vxm_word_key(info->type == VXM_FLOAT32 ? vxm_float_bits((float)fields[VALUE])
                                                        : (uint32_t)(int64_t)fields[VALUE],
                              info->type) +
                 1;
        VXM_TRY(vxm_draw_shape(&(vxm_pen){box, add_run, &p}, &shape));
    }
    VXM_TRY(flush(&p));
    p.params.phase = d->blank ? CANVAS_ALONE : CANVAS_OVER_IMAGE;
    return vxm_launch_voxels(context, &p.params, 10);
}

static vxm_status check_row(const drawing *d, const vxm_info *info, const double *row)
{
    const vxm_table_source *table = &d->table;
    VXM_TRY(vxm_check_index(table, d->columns[TIME], row[TIME], (double)info->size[VXM_T] - 1, "for this image"));
    VXM_TRY(vxm_check_index(table, d->columns[CHANNEL], row[CHANNEL], (double)info->size[VXM_C] - 1, "for this image"));
    for (int field = FROM; field <= VALUE; field++) {
        const double most = field < VALUE ? FURTHEST : FLT_MAX, least = field == RADIUS ? 0 : -most;
        if (d->columns[field] >= 0 && (row[field] < least || row[field] > most))
            return VXM_FAIL(table->runtime, VXM_ERROR_INPUT,
                            "%s, line %" PRId64 ": %s is %g, but must be from %g to %g", table->name, table->row,
                            table->names[d->columns[field]], row[field], least, most);
    }
    if (d->columns[VALUE] < 0 || info->type == VXM_FLOAT32)
        return VXM_OK;
    return vxm_check_index(table, d->columns[VALUE], row[VALUE], UINT32_MAX - 1, "as a label");
}

static vxm_status load_shapes(vxm_node *node)
{
    drawing *d = node->work.state;
    double row[FIELDS];
    VXM_TRY(vxm_start_keyed(node, FROM, FIELDS - FROM, &d->shapes));
    VXM_TRY(vxm_rewind_table(&d->table));
    for (bool found = true; found;) {
        VXM_TRY(vxm_read_table_row(&d->table, d->columns, FIELDS, row, &found));
        bool whole = found;
        row[VALUE] = d->columns[VALUE] < 0 ? d->value : row[VALUE];
        for (int field = FROM; field < FIELDS; field++)
            whole &= !isnan(row[field]);
        d->any_rows |= found;
        VXM_TRY(whole ? check_row(d, &node->info, row) : VXM_OK);
        VXM_TRY(whole ? vxm_add_keyed(&d->shapes, row) : VXM_OK);
    }
    return vxm_sort_keyed(&d->shapes);
}

static bool ignores_image(const vxm_node *node, int input, const vxm_box *box)
{
    (void)input, (void)box;
    return ((const drawing *)node->work.state)->blank;
}

static void conclude(const vxm_node *node)
{
    const drawing *d = node->work.state;
    if (d->any_rows && !d->drew_any)
        VXM_WARN(node->graph->runtime, "nothing of %s lies within what draw computed. Its positions must be in voxels",
                 d->table.name);
}

/* Three columns, by the first of the prefixes that the table has. In one plane, z may be missing. */
static vxm_status find_place(const drawing *d, const vxm_node *image, const char *const *prefixes, int *columns)
{
    const char *const *found = prefixes;
    while (*found && vxm_find_name(vxm_phrase_of("%sx", *found).text, d->table.names) < 0)
        found++;
    const char *prefix = *found ? *found : *prefixes;
    for (int axis = 0; axis < 3; axis++)
        VXM_TRY(vxm_find_column(&d->table, vxm_phrase_of("%s%c", prefix, "xyz"[axis]).text,
                                axis < VXM_Z || image->info.size[VXM_Z] > 1, &columns[axis]));
    return VXM_OK;
}

static vxm_status find_columns(drawing *d, const vxm_args *args, const vxm_node *image)
{
    const char *column = vxm_arg_of(args, "column")->text;
    const bool is_box = d->kind == VXM_BOX, has_radius = vxm_arg_of(args, "radius")->given;
    for (int field = 0; field < FIELDS; field++)
        d->columns[field] = -1;
    VXM_TRY(vxm_find_frame_columns(&d->table, d->columns));
    VXM_TRY(
        find_place(d, image, (const char *const[]){"", is_box ? "bbox_min_" : "centroid_", NULL}, &d->columns[FROM]));
    if (d->kind == VXM_LINE || is_box)
        VXM_TRY(find_place(d, image, (const char *const[]){"to_", is_box ? "bbox_max_" : NULL, NULL}, &d->columns[TO]));
    if (d->kind == VXM_POINT && has_radius)
        return VXM_FAIL(d->table.runtime, VXM_ERROR_USAGE, "a point has no --radius; the shape ball has");
    if (d->kind == VXM_BALL && !has_radius && vxm_find_name("radius", d->table.names) < 0)
        return VXM_FAIL(d->table.runtime, VXM_ERROR_USAGE, "a ball needs --radius, or a column radius in %s",
                        d->table.name);
    if (d->kind == VXM_BALL && !has_radius)
        VXM_TRY(vxm_find_column(&d->table, "radius", true, &d->columns[RADIUS]));
    if (column && vxm_arg_of(args, "value")->given)
        return VXM_FAIL(d->table.runtime, VXM_ERROR_USAGE, "draw takes either --value or --column; not both");
    return column ? vxm_find_column(&d->table, column, true, &d->columns[VALUE]) : VXM_OK;
}

static vxm_info result_info(const drawing *d, const vxm_node *image)
{
    const vxm_type type = image->info.type;
    const bool of_labels = d->columns[VALUE] >= 0 && d->columns[VALUE] == vxm_find_name("label", d->table.names);
    const bool fits = d->columns[VALUE] < 0 && type != VXM_FLOAT32 && d->value == floor(d->value) &&
                      d->value >= (double)vxm_smallest_integer(type) &&
                      d->value <= (double)vxm_largest_integer(type) - (vxm_type_size(type) == 4);
    if (of_labels &&
        (d->blank || (image->info.kind == VXM_LABELS && type != VXM_FLOAT32 && !vxm_is_signed_integer(type))))
        return vxm_info_as(image, VXM_UINT32, VXM_LABELS);
    if (d->blank)
        return d->columns[VALUE] < 0 && d->value == 1 ? vxm_info_as(image, VXM_UINT8, VXM_MASK)
                                                      : vxm_info_as(image, VXM_FLOAT32, VXM_INTENSITIES);
    if (fits)
        return vxm_info_as(image, type,
                           image->info.kind == VXM_MASK && d->value > 1 ? VXM_INTENSITIES : image->info.kind);
    return vxm_info_as(image, VXM_FLOAT32, VXM_INTENSITIES);
}

static vxm_status build_draw(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    drawing *d;
    VXM_NEW(&graph->owner, d, 1);
    *d = (drawing){.kind = vxm_arg_choice(args, "shape"),
                   .value = vxm_arg_or(args, "value", 1),
                   .blank = !vxm_arg_choice(args, "over")};
    memcpy(d->radius, vxm_arg_of(args, "radius")->value, sizeof d->radius);
    VXM_TRY(vxm_open_table(graph, vxm_arg_of(args, "table"), NULL, &d->table));
    VXM_TRY(find_columns(d, args, image));
    vxm_info info = result_info(d, image);
    for (int axis = VXM_C; axis <= VXM_T && d->table.step; axis++)
        info.size[axis] = info.size[axis] == 1 ? d->table.step->info.size[axis] : info.size[axis];
    const vxm_work work = {"draw",
                           &kernel,
                           .cost = 20,
                           .state = d,
                           .compute = draw_tile,
                           .reads.ignores = ignores_image,
                           .workspace = {workspace_words, .mirrored = true, list_words},
                           .rows = {sizeof(double), .begin = load_shapes, .any_number = true},
                           .schedule.series = d->table.file || d->columns[TIME] < 0,
                           .after = d->table.step,
                           .conclude = conclude};
    return vxm_add_map(graph, &work, (vxm_node *[]){image, NULL}, &info, result);
}

const vxm_operation vxm_op_draw = {
    .name = "draw",
    .category = VXM_TABLES,
    .summary = "Draw a point, a line, a box or a ball for each row of a table",
    .details = "Positions are in voxels, with centres at whole numbers: the columns x, y, z, or else centroid_x and so "
               "on. A line or a box goes on to to_x, to_y, to_z, and includes both ends; a box may "
               "have measure's bbox columns instead. So the edges of neighbours, as lines, are a mesh. On a single "
               "plane z is ignored. Without columns t and c, the rows serve every frame. A row with NaN is left out. "
               "A shape has at least its nearest voxels. Where shapes meet, the greatest value wins. On a blank image "
               "the result is a uint8 mask, or with the "
               "column label uint32 labels, and otherwise float32. Over the image it keeps the type if that holds the "
               "value, and is otherwise float32.",
    .example = "draw labels.tif spots.tif --table nuclei.csv --shape ball --radius 3 --column label",
    .inputs = (const vxm_param[]){{"image", VXM_IMAGE_VALUE, .help = "The image whose grid it draws on"},
                                  {"table", VXM_TABLE_VALUE, "A CSV file, or a step that makes a table", .named = true,
                                   .required = true},
                                  {0}},
    .outputs = vxm_image_output,
    .params =
        (const vxm_param[]){{"shape", VXM_CHOICE, "What a row is", "point",
                             .choices = (const char *const[]){"point", "line", "box", "ball", NULL}},
                            {"radius", VXM_LENGTHS,
                             "Of a ball, by default its column radius, which counts voxels along x and is round where "
                             "the voxel size is known; of a line, by default one voxel thin; or the "
                             "thickness of a box's walls, by default solid",
                             .most = 1e6},
                            {"value", VXM_NUMBER, "What to draw with; by default 1", .least = -1e38, .most = 1e38},
                            {"column", VXM_TEXT, .help = "The column that has each row's value"},
                            {"over", VXM_SWITCH, "Draw over the image, instead of on zeros", .default_value = "no"},
                            {0}},
    .effect = VXM_DERIVES,
    .build = build_draw,
};
