/* Presents a stored array as a volume: names its dimensions, splits its pages as --axes asks, and transposes. */
#include "base/pool.h"
#include "io/array.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

/* The named dimensions, slowest first. The first `pages` of them share out the first `stored_pages` stored ones,
 * counted through; the others match the remaining stored dimensions one to one. */
typedef struct view {
    vxm_array *array;
    int rank;
    int axis[VXM_MAX_RANK];
    int64_t size[VXM_MAX_RANK]; /* 0 until known */
    int pages, stored_pages;
    bool transposed;
    int64_t samples; /* where channels are stored along two dimensions: the size of the faster; else 1 */
} view;

static const char letters[] = "xyzct";

static int axis_of(char letter)
{
    const char *found = letter ? strchr(letters, tolower((unsigned char)letter)) : NULL;
    return found ? (int)(found - letters) : -1;
}

static vxm_phrase stored_text(const vxm_array *array)
{
    vxm_phrase text = {{0}};
    for (int i = 0; i < array->rank; i++) {
        const int d = array->column_major ? array->rank - 1 - i : i;
        vxm_append(text.text, sizeof text.text, "%s%c=%" PRId64, i ? "," : "", array->axes[d], array->shape[d]);
    }
    return text;
}

static int dimension_of(const view *v, int axis)
{
    for (int d = 0; d < v->rank; d++) {
        if (v->axis[d] == axis)
            return d;
    }
    return -1;
}

/* "t,z,c=2,y,x", or "tzyx". */
static vxm_status parse_axes(view *v, const char *text)
{
    vxm_runtime *runtime = v->array->runtime;
    for (const char *at = text + strspn(text, ", "); *at; at += strspn(at, ", ")) {
        const int axis = axis_of(*at++);
        if (axis < 0 || dimension_of(v, axis) >= 0)
            return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                            "axes is '%s', but must name each of t, c, z, y and x at most once, slowest first, as in "
                            "t,z,c=2,y,x",
                            text);
        if (*at == '=') {
            const int length = (int)strcspn(++at, ",");
            VXM_TRY(vxm_parse_integer(runtime, "a size in axes", vxm_phrase_of("%.*s", length, at).text, 1,
                                      VXM_MAX_SIDE, &v->size[v->rank]));
            at += length;
        }
        v->axis[v->rank++] = axis;
    }
    for (int d = 0; v->array->column_major && d < v->rank / 2; d++) {
        const int other = v->rank - 1 - d;
        const int axis = v->axis[d];
        const int64_t size = v->size[d];
        v->axis[d] = v->axis[other];
        v->size[d] = v->size[other];
        v->axis[other] = axis;
        v->size[other] = size;
    }
    return VXM_OK;
}

/* Gives the dimensions from `pages` on their stored sizes, and the one unsized page dimension what is left. */
static bool fit_sizes(view *v, int pages)
{
    const vxm_array *array = v->array;
    view fitted = *v;
    fitted.pages = pages;
    fitted.stored_pages = array->rank - (v->rank - pages);
    if (fitted.stored_pages < 0)
        return false;
    for (int d = pages; d < v->rank; d++) {
        fitted.size[d] = array->shape[fitted.stored_pages + d - pages];
        if (v->size[d] && v->size[d] != fitted.size[d])
            return false;
    }
    int64_t left = 1;
    for (int d = 0; d < fitted.stored_pages; d++)
        left *= array->shape[d];
    for (int d = 0; d < pages; d++) {
        if (v->size[d] && left % v->size[d])
            return false;
        left /= VXM_MAX(v->size[d], 1);
    }
    int unsized = 0;
    for (int d = 0; d < pages; d++) {
        if (!v->size[d]) {
            fitted.size[d] = left;
            unsized++;
        }
    }
    if (left > 1 && unsized != 1)
        return false;
    *v = fitted;
    return true;
}

static vxm_status name_as_asked(view *v, const char *text)
{
    const vxm_array *array = v->array;
    VXM_TRY(parse_axes(v, text));
    /* The samples of an RGB image need no mention, unless every stored dimension is merely renamed. */
    view renamed = *v;
    const bool renames = v->rank == array->rank && fit_sizes(&renamed, 0);
    const bool ends_in_plane = v->rank > 1 && v->axis[v->rank - 1] == VXM_X && v->axis[v->rank - 2] == VXM_Y;
    if (array->axes[array->rank - 1] == 'c' && !renames &&
        (vxm_ends_with(array->axes, "yxc") ? ends_in_plane : dimension_of(v, VXM_C) < 0 && v->rank < array->rank))
        v->axis[v->rank++] = VXM_C;
    int pages = 0;
    while (pages < v->rank && v->axis[pages] > VXM_Y)
        pages++;
    if ((v->rank == array->rank && fit_sizes(v, 0)) || (pages < v->rank && fit_sizes(v, pages)))
        return VXM_OK;
    return VXM_FAIL(array->runtime, VXM_ERROR_USAGE,
                    "axes '%s' do not fit %s, which is stored as %s. Name every axis, slowest first; where pages are "
                    "split, give sizes that divide their number for all but one, as in t,z=10,c=2,y,x",
                    text, array->path, stored_text(array).text);
}

static vxm_status name_as_stored(view *v)
{
    const vxm_array *array = v->array;
    for (int d = 0, repeats = 0; d < array->rank; d++) {
        const int axis = axis_of(array->axes[d]);
        if (array->shape[d] > 1 && (axis < 0 || (dimension_of(v, axis) >= 0 && (axis != VXM_C || ++repeats > 1))))
            return VXM_BAD_FILE(array,
                                "(%s) is stored as %s, which does not fit x, y, z, c and t. Name its axes with --axes",
                                array->format, stored_text(array).text);
        v->axis[v->rank] = array->shape[d] > 1 ? axis : -1;
        v->size[v->rank++] = array->shape[d];
    }
    if (array->axes_guessed)
        VXM_WARN(array->runtime, "%s does not name its axes; taking them as %s. Say otherwise with --axes", array->path,
                 stored_text(array).text);
    return VXM_OK;
}

static vxm_slab slab_of(const view *v, const vxm_box *box)
{
    vxm_slab slab = {0};
    int64_t page = 0;
    for (int d = 0; d < v->rank; d++) {
        int64_t first = v->axis[d] < 0 ? 0 : box->first[v->axis[d]];
        if (v->axis[d] == VXM_C)
            first = d == dimension_of(v, VXM_C) ? first / v->samples : first % v->samples;
        if (d < v->pages) {
            page = page * v->size[d] + first;
            continue;
        }
        slab.first[v->stored_pages + d - v->pages] = first;
        slab.count[v->stored_pages + d - v->pages] = v->axis[d] < 0 ? 1 : vxm_side(box, v->axis[d]);
    }
    for (int d = v->stored_pages - 1; d >= 0; d--) {
        slab.first[d] = page % v->array->shape[d];
        slab.count[d] = 1;
        page /= v->array->shape[d];
    }
    return slab;
}

typedef struct transposition {
    vxm_box box;
    int64_t stride[3]; /* of the stored values */
    int value_bytes;
    const void *from;
    void *to;
} transposition;

static const int64_t cube[VXM_AXES] = {32, 32, 32, 1, 1};

#define MOVE_ROW(type)                                                                                                 \
    for (int64_t x = piece.first[0]; x < piece.end[0]; x++)                                                            \
        ((type *)job->to)[to + x] = ((const type *)job->from)[from + x * job->stride[0]];                              \
    break

static vxm_status transpose_cube(void *state, int64_t index, int worker)
{
    (void)worker;
    const transposition *job = state;
    const vxm_box piece = vxm_box_piece(&job->box, cube, index);
    for (int64_t z = piece.first[2]; z < piece.end[2]; z++) {
        for (int64_t y = piece.first[1]; y < piece.end[1]; y++) {
            const int64_t from = z * job->stride[2] + y * job->stride[1];
            const int64_t to = (z * job->box.end[1] + y) * job->box.end[0];
            switch (job->value_bytes) {
            case 1:
                MOVE_ROW(uint8_t);
            case 2:
                MOVE_ROW(uint16_t);
            case 4:
                MOVE_ROW(uint32_t);
            default:
                MOVE_ROW(uint64_t);
            }
        }
    }
    return VXM_OK;
}

static vxm_status read_transposed(const view *v, const vxm_box *box, vxm_owner *owner, void *to)
{
    const vxm_slab slab = slab_of(v, box);
    transposition job = {.box.end = {vxm_side(box, VXM_X), vxm_side(box, VXM_Y), vxm_side(box, VXM_Z), 1, 1},
                         .value_bytes = vxm_type_size(v->array->info.type),
                         .to = to};
    int64_t stride = 1;
    for (int d = v->rank - 1; d >= v->pages; d--) {
        if (v->axis[d] >= VXM_X && v->axis[d] <= VXM_Z) {
            job.stride[v->axis[d]] = stride;
            stride *= vxm_side(box, v->axis[d]);
        }
    }
    char *stored;
    VXM_NEW(owner, stored, stride * job.value_bytes);
    VXM_TRY(v->array->read(v->array, &slab, stored));
    job.from = stored;
    return vxm_parallel(owner->runtime, vxm_box_pieces(&job.box, cube), transpose_cube, &job);
}

static vxm_status read_box(vxm_reader *reader, const vxm_box *box, void *to)
{
    const view *v = reader->state;
    const int z_dimension = dimension_of(v, VXM_Z);
    const int64_t depth = z_dimension >= 0 && z_dimension < v->pages ? 1 : vxm_side(box, VXM_Z);
    const int64_t shape[VXM_AXES] = {vxm_side(box, VXM_X), vxm_side(box, VXM_Y), depth, 1, 1};
    for (int64_t i = 0; i < vxm_box_pieces(box, shape); i++) {
        const vxm_box part = vxm_box_piece(box, shape, i);
        const vxm_slab slab = slab_of(v, &part);
        void *place = (char *)to + vxm_box_offset(box, &part) * vxm_type_size(reader->info.type);
        vxm_owner owner = {.runtime = v->array->runtime};
        const vxm_status status =
            v->transposed ? read_transposed(v, &part, &owner, place) : v->array->read(v->array, &slab, place);
        vxm_empty(&owner);
        VXM_TRY(status);
    }
    return VXM_OK;
}

static vxm_status read_channels(vxm_reader *reader, const vxm_box *box, void *to, int64_t stride)
{
    const view *v = reader->state;
    const vxm_slab slab = slab_of(v, box);
    return v->array->read_samples(v->array, &slab, to, stride);
}

static vxm_status verify(vxm_reader *reader)
{
    vxm_array *array = ((const view *)reader->state)->array;
    return array->verify ? array->verify(array) : VXM_OK;
}

vxm_status vxm_array_as_reader(vxm_array *array, vxm_reader **reader)
{
    view *v;
    vxm_reader *made;
    int64_t bytes;
    VXM_TRY(vxm_array_bytes(array, 1, &bytes));
    VXM_NEW(array->owner, v, 1);
    VXM_NEW(array->owner, made, 1);
    v->array = array;
    VXM_TRY(array->options->axes ? name_as_asked(v, array->options->axes) : name_as_stored(v));
    v->samples = 1;
    for (int d = dimension_of(v, VXM_C) + 1; d < v->rank; d++)
        v->samples *= v->axis[d] == VXM_C ? v->size[d] : 1;

    *made = (vxm_reader){array->info,
                         array->path,
                         array->format,
                         array->access,
                         array->files,
                         read_box,
                         verify,
                         v,
                         .axes_guessed = array->axes_guessed};
    for (int axis = 0; axis < VXM_AXES; axis++) {
        const int d = dimension_of(v, axis);
        made->info.size[axis] = d < 0 ? 1 : v->size[d];
        if (axis <= VXM_Z)
            made->access.chunk[axis] = d < v->pages ? 1 : VXM_MAX(array->chunk[v->stored_pages + d - v->pages], 1);
    }
    made->info.size[VXM_C] *= v->samples;
    int slower = VXM_AXES;
    for (int d = v->pages; d < v->rank; d++) {
        if (v->axis[d] <= VXM_Z && v->size[d] > 1) {
            v->transposed |= v->axis[d] > slower;
            slower = v->axis[d];
        }
    }
    made->access.box_copies += v->transposed;
    if (array->read_samples && !v->transposed && !v->pages && dimension_of(v, VXM_C) == v->rank - 1)
        made->read_channels = read_channels;
    *reader = made;
    VXM_TRY(vxm_check_size(array->runtime, VXM_ERROR_INPUT, array->path, made->info.size));
    VXM_TRY(vxm_apply_extras(array->owner, &array->extras, &made->info));
    return vxm_void_metadata(array->owner, &made->info, 0);
}
