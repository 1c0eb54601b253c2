/* The kind and the placements as text. A placement is "SPACE,m00,m01,...": thirteen numbers. */
#include "io/extras.h"

#include "base/os.h"

#include <math.h>
#include <string.h>

const char *const vxm_extra_names[VXM_EXTRAS + 1] = {"voxmill_kind", "voxmill_sform", "voxmill_qform", NULL};

vxm_phrase vxm_extra_text(const vxm_info *info, vxm_extra extra)
{
    if (extra == VXM_EXTRA_KIND)
        return vxm_phrase_of("%s", info->kind == VXM_INTENSITIES ? "" : vxm_kind_names[info->kind]);
    const vxm_placement *placement = &info->placement[extra - VXM_EXTRA_SFORM];
    if (!placement->space)
        return (vxm_phrase){{0}};
    vxm_phrase text = vxm_phrase_of("%d", placement->space);
    for (int i = 0; i < 12; i++)
        vxm_append(text.text, sizeof text.text, ",%.17g", placement->matrix[i / 4][i % 4]);
    return text;
}

void vxm_extra_parse(vxm_info *info, vxm_extra extra, const char *text)
{
    if (extra == VXM_EXTRA_KIND) {
        const int kind = vxm_find_name(text, vxm_kind_names);
        info->kind = kind < 0 ? info->kind : (vxm_kind)kind;
        return;
    }
    double numbers[13];
    for (int i = 0; i < 13; i++) {
        const char *end;
        numbers[i] = vxm_os_parse_number(text, &end);
        if (end == text || !isfinite(numbers[i]))
            return;
        text = end + (*end == ',');
    }
    vxm_placement *placement = &info->placement[extra - VXM_EXTRA_SFORM];
    placement->space = (int)fmax(fmin(numbers[0], INT16_MAX), 0);
    memcpy(placement->matrix, numbers + 1, sizeof placement->matrix);
}

void vxm_place_at(vxm_info *info, const double origin[3])
{
    const double distance = fabs(origin[0]) + fabs(origin[1]) + fabs(origin[2]);
    if (distance == 0 || !isfinite(distance))
        return;
    info->placement[0] = (vxm_placement){.space = 1};
    for (int axis = 0; axis < 3; axis++) {
        info->placement[0].matrix[axis][axis] = info->voxel_size[axis] > 0 ? info->voxel_size[axis] : 1;
        info->placement[0].matrix[axis][3] = origin[axis];
    }
}

bool vxm_origin_of(const vxm_info *info, double origin[3])
{
    const vxm_placement *placement = vxm_info_placement(info);
    bool upright = true;
    for (int row = 0; placement && row < 3; row++) {
        const double *m = placement->matrix[row];
        upright = upright && fabs(m[(row + 1) % 3]) + fabs(m[(row + 2) % 3]) < 1e-6 * m[row];
    }
    for (int row = 0; row < 3; row++)
        origin[row] = placement && upright ? placement->matrix[row][3] : 0;
    return upright;
}

double vxm_seconds_in(const char *unit)
{
    static const struct {
        double seconds;
        const char *names[5];
    } units[] = {{1e-9, {"ns", "nanosecond"}},
                 {1e-6, {"us", "\u00b5s", "microsecond"}},
                 {1e-3, {"ms", "msec", "millisecond"}},
                 {1, {"s", "sec", "second", "seconds"}},
                 {60, {"min", "minute"}},
                 {3600, {"h", "hr", "hour"}},
                 {86400, {"d", "day"}}};
    for (int i = 0; i < VXM_COUNT(units); i++) {
        if (vxm_find_name(unit, units[i].names) >= 0)
            return units[i].seconds;
    }
    return 0;
}
