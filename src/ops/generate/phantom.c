/* Seeded test data of any size. Each voxel is a function of the seed and its coordinates, in integer arithmetic, so any
 * box of it can be made alone and is the same on every machine. */
#include "base/pool.h"
#include "base/random.h"
#include "ops/operation.h"

#include <inttypes.h>
#include <string.h>

enum { NOISE, NUCLEI, NUCLEI_LABELS };
static const char *const kind_names[] = {"noise", "nuclei", "nuclei-labels", NULL};

/* One nucleus lies inside each cell of a grid, at least two voxels from its walls, so no two touch. A cell is centred
 * on the volume's middle, where previews cut it. Cells at the edge are cut short, and slivers there are left empty. */
enum { CELL = 32, MARGIN = 2, THINNEST = 12 };

typedef struct phantom {
    vxm_runtime *runtime;
    int kind;
    uint64_t seed;
    int64_t size[VXM_AXES], cells[3], origin[3];
    const vxm_box *box; /* these three: of the current read */
    int64_t piece[VXM_AXES];
    void *to;
} phantom;

static uint64_t random_at(const phantom *p, uint64_t stream, int64_t index)
{
    return vxm_scramble(p->seed + (2 * (uint64_t)index + stream) * VXM_RANDOM_STEP);
}

/* The sum of four bytes, centred: nearly Gaussian, within 510 of zero, with a deviation of 148. */
static int noise_at(const phantom *p, int64_t x, int64_t y, int64_t z)
{
    const uint64_t bits = random_at(p, 0, (z * p->size[VXM_Y] + y) * p->size[VXM_X] + x);
    return (int)((bits & 255) + (bits >> 8 & 255) + (bits >> 16 & 255) + (bits >> 24 & 255)) - 510;
}

typedef struct nucleus {
    int64_t label;
    int64_t centre[3], radius[3];
    int brightness;
} nucleus;

static nucleus nucleus_in(const phantom *p, const int64_t cell[3])
{
    nucleus made = {.label = (cell[2] * p->cells[1] + cell[1]) * p->cells[0] + cell[0] + 1};
    uint64_t bits = random_at(p, 1, made.label);
    for (int axis = 0; axis < 3; axis++, bits >>= 16) {
        const int64_t start = VXM_MAX(p->origin[axis] + cell[axis] * CELL, 0);
        const int64_t side = VXM_MIN(p->origin[axis] + (cell[axis] + 1) * CELL, p->size[axis]) - start;
        const int64_t largest = VXM_MAX((side - 1) / 2 - MARGIN, 0);
        made.radius[axis] = largest - (int64_t)(bits & 255) % (largest / 2 + 1);
        const int64_t play = largest - made.radius[axis];
        made.centre[axis] = start + side / 2 - play + (int64_t)(bits >> 8 & 255) % (2 * play + 1);
    }
    made.brightness = 1200 + (int)(bits & 511);
    return made;
}

/* The squared distance from the centre, where 1024 is the surface. */
static int64_t depth_in(const nucleus *n, int64_t x, int64_t y, int64_t z)
{
    const int64_t at[3] = {x, y, z};
    int64_t sum = 0;
    for (int axis = 0; axis < 3; axis++) {
        const int64_t twice = 2 * (at[axis] - n->centre[axis]);
        const int64_t width = 2 * n->radius[axis] + 1;
        sum += 1024 * VXM_MIN(twice * twice, 1 << 20) / (width * width);
    }
    return sum;
}

static int64_t cell_of(const phantom *p, int axis, int64_t at)
{
    return VXM_MIN(VXM_MAX(at - p->origin[axis], 0) / CELL, p->cells[axis] - 1);
}

static void fill_nuclei(const phantom *p, int64_t first, int64_t end, int64_t y, int64_t z, int64_t place)
{
    int64_t cell[3] = {-1, cell_of(p, VXM_Y, y), cell_of(p, VXM_Z, z)};
    nucleus near = {0};
    for (int64_t x = first; x < end; x++, place++) {
        if (cell[0] != cell_of(p, VXM_X, x)) {
            cell[0] = cell_of(p, VXM_X, x);
            near = nucleus_in(p, cell);
        }
        const int64_t depth = depth_in(&near, x, y, z);
        if (p->kind == NUCLEI_LABELS) {
            ((uint32_t *)p->to)[place] = depth <= 1024 ? (uint32_t)near.label : 0;
            continue;
        }
        const int64_t background = 600 + 600 * x / p->size[VXM_X] + 400 * y / p->size[VXM_Y];
        const int64_t signal = depth <= 1024 ? near.brightness * (4096 - depth) / 4096 : 0;
        ((uint16_t *)p->to)[place] = (uint16_t)(background + signal + noise_at(p, x, y, z));
    }
}

static vxm_status fill_piece(void *state, int64_t index, int worker)
{
    (void)worker;
    const phantom *p = state;
    const vxm_box piece = vxm_box_piece(p->box, p->piece, index);
    const int64_t z = piece.first[VXM_Z];
    for (vxm_box row = piece; row.first[VXM_Y] < piece.end[VXM_Y]; row.first[VXM_Y]++) {
        const int64_t y = row.first[VXM_Y];
        const int64_t place = vxm_box_offset(p->box, &row);
        if (p->kind != NOISE)
            fill_nuclei(p, piece.first[VXM_X], piece.end[VXM_X], y, z, place);
        for (int64_t x = 0; p->kind == NOISE && x < vxm_side(&piece, VXM_X); x++)
            ((uint16_t *)p->to)[place + x] = (uint16_t)(1000 + noise_at(p, piece.first[VXM_X] + x, y, z));
    }
    return VXM_OK;
}

static vxm_status read_phantom(vxm_reader *reader, const vxm_box *box, void *to)
{
    phantom *p = reader->state;
    p->box = box;
    p->to = to;
    return vxm_parallel(p->runtime, vxm_box_pieces(box, p->piece), fill_piece, p);
}

static vxm_status build_phantom(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    (void)image;
    phantom *p;
    vxm_reader *reader;
    VXM_NEW(&graph->owner, p, 1);
    VXM_NEW(&graph->owner, reader, 1);
    const double *size = vxm_arg_of(args, "size")->value;
    *p = (phantom){graph->runtime,
                   vxm_arg_choice(args, "kind"),
                   vxm_scramble((uint64_t)vxm_arg_of(args, "seed")->value[0]),
                   {(int64_t)size[0], (int64_t)size[1], (int64_t)size[2], 1, 1},
                   .piece = {4096, 32, 1, 1, 1}};
    VXM_TRY(vxm_check_size(graph->runtime, VXM_ERROR_USAGE, "the phantom", p->size));
    for (int axis = 0; axis < 3; axis++) {
        const int64_t before = VXM_MAX(p->size[axis] - CELL, 0) / 2 % CELL;
        p->origin[axis] = before < THINNEST ? before : before - CELL;
        p->cells[axis] = VXM_MAX((p->size[axis] - p->origin[axis] + CELL - THINNEST) / CELL, 1);
    }
    const int64_t count = p->cells[0] * p->cells[1] * p->cells[2];
    if (p->kind == NUCLEI_LABELS && count > UINT32_MAX)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "the phantom would have %" PRId64 " nuclei, too many for uint32 labels", count);
    if (p->kind != NOISE)
        vxm_notify(graph->runtime, VXM_NOTE, "the phantom has %" PRId64 " nuclei", count);

    *reader = (vxm_reader){.name = "the phantom", .access.chunk = {1, 1, 1}, .read = read_phantom, .state = p};
    memcpy(reader->info.size, p->size, sizeof p->size);
    reader->info.type = p->kind == NUCLEI_LABELS ? VXM_UINT32 : VXM_UINT16;
    reader->info.kind = p->kind == NUCLEI_LABELS ? VXM_LABELS : VXM_INTENSITIES;
    const vxm_store store = vxm_store_of_reader(reader);
    return vxm_add_source(graph, &reader->info, &store, result);
}

const vxm_operation vxm_op_phantom = {
    .name = "phantom",
    .category = VXM_ARITHMETIC,
    .summary = "Generate seeded test data of any size",
    .details = "noise is uint16 with mean 1000 and deviation 148. nuclei adds separate ellipsoids, about one to each "
               "32^3 voxels, "
               "on a sloping background; nuclei-labels gives their true labels for the same size and seed.",
    .example = "phantom nuclei.tif --kind nuclei --size 256,256,64",
    .outputs = vxm_image_output,
    .params = (const vxm_param[]){{"kind", VXM_CHOICE, "What to generate", "nuclei", .choices = kind_names},
                                  {"size", VXM_INTEGERS, "Voxels along each axis", "256,256,64", .least = 1,
                                   .most = VXM_MAX_SIDE, .role = VXM_RESULT_SIZE, .unit = "voxels"},
                                  {"seed", VXM_INTEGER, "Another seed gives other data", "1", .most = 0x1p53},
                                  {0}},
    .effect = VXM_CREATES,
    .build = build_phantom,
};
