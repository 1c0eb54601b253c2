/* The experiment of an ND2: nested loops over time, stage positions and z. */
#include "io/formats/nd2/nd2.h"

#include <math.h>
#include <string.h>

enum { TIME = 1, POSITIONS, Z_STACK = 4, SPECTRUM = 6, TIME_PHASES = 8 };

/* Version 2 has one more level around them. */
static const vxm_branch *settings_of(const vxm_branch *loop)
{
    const vxm_branch *settings = vxm_branch_at(loop, "uLoopPars"), *first = vxm_first_child(settings);
    return first && !first->next && first->first ? first : settings;
}

/* A list that is absent leaves everything valid. Moves on to the next flag. */
static bool take_flag(const vxm_branch **flag, bool listed)
{
    const bool valid = !listed || vxm_number_at(*flag, "", 0) != 0;
    *flag = *flag ? (*flag)->next : NULL;
    return valid;
}

/* Either each point has its coordinates, or each coordinate is a list. */
int64_t vxm_nd2_list_points(const vxm_branch *loop, vxm_nd2_point *points, int64_t room)
{
    static const char *const names[] = {"dPosX", "dPosY", "dPosZ"};
    const vxm_branch *settings = settings_of(loop), *flag = vxm_first_child(vxm_branch_at(loop, "pItemValid"));
    const bool listed = flag, by_point = vxm_branch_at(settings, "Points");
    const vxm_branch *items[3];
    int64_t count = 0;
    for (int axis = 0; axis < 3; axis++)
        items[axis] = vxm_first_child(vxm_branch_at(settings, by_point ? "Points" : names[axis]));
    while (items[0]) {
        vxm_nd2_point point = {
            .name = vxm_text_at(items[0], vxm_branch_at(items[0], "dPosName") ? "dPosName" : "pPosName")};
        for (int axis = 0; axis < 3; axis++) {
            point.position[axis] = vxm_number_at(items[axis], by_point ? names[axis] : "", NAN);
            items[axis] = items[axis] ? items[axis]->next : NULL;
        }
        if (take_flag(&flag, listed) && count++ < room)
            points[count - 1] = point;
    }
    return count;
}

static int64_t count_phases(const vxm_branch *settings)
{
    const vxm_branch *flag = vxm_first_child(vxm_branch_at(settings, "pPeriodValid"));
    const bool listed = flag;
    int64_t count = 0;
    for (const vxm_branch *phase = vxm_first_child(vxm_branch_at(settings, "pPeriod")); phase; phase = phase->next)
        count += take_flag(&flag, listed) ? VXM_MIN(VXM_MAX(vxm_count_at(phase, "uiCount", 0), 0), INT32_MAX) : 0;
    return count;
}

static vxm_status add_loop(const vxm_array *array, const vxm_branch *loop, vxm_nd2_loops *loops, bool *empty)
{
    const vxm_branch *settings = settings_of(loop);
    const int64_t type = vxm_count_at(loop, "eType", 0);
    int64_t size = vxm_count_at(settings, "uiCount", 0);
    char axis = 't';
    if (type == POSITIONS) {
        axis = 'p';
        size = vxm_nd2_list_points(loop, NULL, 0);
        loops->positions = size ? loop : NULL;
    } else if (type == Z_STACK) {
        const double span = vxm_number_at(settings, "dZHigh", 0) - vxm_number_at(settings, "dZLow", 0);
        const double step = vxm_number_at(settings, "dZStep", 0);
        axis = 'z';
        loops->z_step = fabs(step == 0 && size > 1 ? span / (double)(size - 1) : step);
    } else if (type == TIME_PHASES) {
        size = count_phases(settings);
    } else if (type == TIME) {
        loops->period = fmax(vxm_number_at(settings, "dPeriod", 0), 0) / 1e3;
    } else if (type != SPECTRUM && size > 1) {
        return vxm_refuse_variant(array, "a custom loop");
    }
    *empty = type != SPECTRUM && size < 1;
    if (*empty || type == SPECTRUM || (size == 1 && axis == 't')) /* the channels lie within a frame */
        return VXM_OK;
    if (memchr(loops->axis, axis, (size_t)loops->count) || size > VXM_ND2_MOST_FRAMES)
        return vxm_refuse_variant(array, "two loops of one kind, or one past the limit of 2^22 frames");
    loops->axis[loops->count] = axis;
    loops->size[loops->count++] = size;
    return VXM_OK;
}

/* Each position or channel may repeat the inner loop, or lack it. */
static const vxm_branch *inner_loop(const vxm_branch *loop)
{
    const vxm_branch *longest = vxm_first_child(vxm_branch_at(loop, "ppNextLevelEx"));
    for (const vxm_branch *other = longest; other; other = other->next) {
        if (vxm_count_at(settings_of(other), "uiCount", 0) > vxm_count_at(settings_of(longest), "uiCount", 0))
            longest = other;
    }
    return longest;
}

vxm_status vxm_nd2_read_loops(const vxm_array *array, const vxm_branch *experiment, vxm_nd2_loops *loops)
{
    bool empty = false;
    *loops = (vxm_nd2_loops){0};
    for (const vxm_branch *loop = experiment; loop && !empty; loop = inner_loop(loop))
        VXM_TRY(add_loop(array, loop, loops, &empty));
    return VXM_OK;
}
