/* What a NRRD header says of each axis, and of the space that they lie in. */
#include "base/os.h"
#include "io/field.h"
#include "io/formats/nrrd/nrrd.h"

#include <math.h>
#include <string.h>
#include <strings.h>

/* An item of a field that has one for each axis: a word, a "quoted text" or a (vector), without its marks. */
static vxm_phrase item_of(const vxm_branch *header, const char *field, int index)
{
    const char *at = vxm_text_at(header, field);
    for (;; index--) {
        at += strspn(at, " \t");
        const bool marked = *at == '"' || *at == '(';
        const size_t length = marked ? strcspn(at + 1, *at == '(' ? ")" : "\"") : strcspn(at, " \t");
        if (index == 0)
            return vxm_phrase_of("%.*s", (int)VXM_MIN(length, sizeof(vxm_phrase)), at + marked);
        at += marked + length;
        at += marked && *at;
    }
}

/* Returns how many components it has; the others are 0. */
static int vector_of(const vxm_branch *header, const char *field, int index, double vector[4])
{
    const vxm_phrase item = item_of(header, field, index);
    const char *at = item.text;
    memset(vector, 0, 4 * sizeof *vector);
    for (int count = 0; count < 4; count++) {
        const char *start = at + strspn(at, ", ");
        const double value = vxm_os_parse_number(start, &at);
        if (at == start || !isfinite(value))
            return count;
        vector[count] = value;
    }
    return 4;
}

/* 0 for an axis of space. */
static char letter_of(const vxm_branch *header, int index)
{
    enum { TIME = 5, LIST };
    static const char *const kinds[] = {"", "domain", "space", "none", "???", "time", "list", NULL};
    double direction[4];
    const int kind = vxm_find_name(item_of(header, "kinds", index).text, kinds);
    const int components = vector_of(header, "spacedirections", index, direction);
    const bool diffusion = strcmp(vxm_text_at(header, VXM_NRRD_KEYS "/modality"), "DWMRI") == 0;
    if (direction[0] != 0 || direction[1] != 0 || direction[2] != 0)
        return kind == TIME ? 't' : 0;
    if (kind == TIME || kind == LIST || components == 4 || (kind < 0 && diffusion))
        return 't';
    return kind < 0 || vxm_branch_at(header, "spacedirections") ? 'c' : 0;
}

/* Fills in the header's index of x, y and z, or -1. Further axes that it calls space are time, and then channels. */
static vxm_status name_axes(vxm_array *array, const vxm_branch *header, int index_of[3])
{
    const int64_t rank = vxm_count_at(header, "dimension", 0);
    if (rank < 1 || rank > VXM_AXES)
        return VXM_BAD_FILE(array, "states '%.20s' dimensions, but an image has 1 to 5",
                            vxm_text_at(header, "dimension"));
    array->rank = (int)rank;
    for (int i = 0, spatial = 0; i < array->rank; i++) {
        const int d = array->rank - 1 - i;
        const double size = vxm_leading_number(item_of(header, "sizes", i).text, 0);
        array->shape[d] = size >= 0 && size < 0x1p53 ? (int64_t)size : 0;
        array->axes[d] = letter_of(header, i);
        if (array->axes[d])
            continue;
        if (spatial < 3)
            index_of[spatial] = i;
        array->axes_guessed |= spatial >= 3;
        array->axes[d] = "xyztc"[spatial++];
    }
    return VXM_OK;
}

/* The signs that take the space's axes to right, anterior and superior. False if it is not anatomical. */
static bool read_space(const vxm_branch *header, double sign[3])
{
    static const char *const names[] = {"ras", "right-anterior-superior", "las", "left-anterior-superior",
                                        "lps", "left-posterior-superior"};
    sign[0] = sign[1] = sign[2] = 1;
    for (int i = 0; i < VXM_COUNT(names); i++) {
        if (strncasecmp(vxm_text_at(header, "space"), names[i], strlen(names[i])) == 0) {
            sign[0] = i >= 2 ? -1 : 1;
            sign[1] = i >= 4 ? -1 : 1;
            return true;
        }
    }
    return false;
}

/* An image of fewer dimensions is completed by unit vectors at right angles. */
static void complete(vxm_affine *world, const int index_of[3])
{
    double(*m)[4] = world->m;
    if (index_of[1] < 0)
        m[m[1][0] == 0 ? 1 : 0][1] = 1;
    if (index_of[2] >= 0)
        return;
    vxm_placement normal = {0};
    for (int row = 0; row < 3; row++)
        normal.matrix[row][2] = m[(row + 1) % 3][0] * m[(row + 2) % 3][1] - m[(row + 2) % 3][0] * m[(row + 1) % 3][1];
    for (int row = 0; row < 3; row++)
        m[row][2] = normal.matrix[row][2] / vxm_step_along(&normal, 2);
}

static void read_placement(vxm_info *info, const vxm_branch *header, const int index_of[3])
{
    vxm_affine world = {{{0}}};
    vxm_placement placement = {.space = 1};
    double sign[3], vector[4], factor;
    const bool anatomical = read_space(header, sign);
    vxm_length_unit(item_of(header, "spaceunits", 0).text, &info->unit, &factor);
    for (int column = 0; column < 4; column++) {
        if (column < 3 && index_of[column] < 0)
            continue;
        vector_of(header, column < 3 ? "spacedirections" : "spaceorigin", column < 3 ? index_of[column] : 0, vector);
        for (int row = 0; row < 3; row++) {
            vxm_unit unit;
            double own;
            const bool differs = vxm_length_unit(item_of(header, "spaceunits", row).text, &unit, &own) && info->unit;
            world.m[row][column] =
                0 + sign[row] * (differs ? vxm_length_in(vector[row] * own, unit, info->unit) : vector[row] * factor);
        }
    }
    complete(&world, index_of);
    memcpy(placement.matrix, world.m, sizeof world.m);
    for (int axis = 0; axis < 3; axis++)
        info->voxel_size[axis] =
            index_of[axis] >= 0 && isfinite(vxm_step_along(&placement, axis)) ? vxm_step_along(&placement, axis) : 0;
    if (!vxm_invert(&world, &(vxm_affine){{{0}}}))
        return;
    info->placement[0] = placement;
    info->origin_only = !anatomical && vxm_origin_of(info, vector);
    if (info->origin_only && !vxm_branch_at(header, "spaceorigin")) {
        info->origin_only = false;
        info->placement[0] = (vxm_placement){0};
    }
}

vxm_status vxm_nrrd_read_axes(vxm_array *array, const vxm_branch *header)
{
    vxm_info *info = &array->info;
    int index_of[3] = {-1, -1, -1};
    VXM_TRY(name_axes(array, header, index_of));
    if (vxm_branch_at(header, "spacedirections"))
        read_placement(info, header, index_of);
    for (int i = 0; i < array->rank; i++) {
        double direction[4];
        const char letter = array->axes[array->rank - 1 - i];
        const double step = fabs(vxm_leading_number(item_of(header, "spacings", i).text, 0));
        const vxm_phrase unit = item_of(header, "units", i);
        if (letter >= 'x' && info->voxel_size[letter - 'x'] == 0)
            vxm_set_side(info, letter - 'x', step, unit.text);
        if (letter == 't' && vector_of(header, "spacedirections", i, direction) == 4)
            info->time_step = fabs(direction[3]) * vxm_seconds_in(item_of(header, "spaceunits", 3).text);
        else if (letter == 't')
            info->time_step = step * vxm_seconds_in(unit.text);
    }
    return VXM_OK;
}
