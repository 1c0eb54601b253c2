/* The kind, the placements and what is unknown, as text. A placement is "SPACE,m00,m01,...": thirteen numbers. */
#include "io/extras.h"

#include "base/os.h"
#include "base/world.h"

#include <math.h>
#include <string.h>

const char *const vxm_extra_names[VXM_EXTRAS + 1] = {"voxmill_kind",    "voxmill_sform",    "voxmill_qform",
                                                     "voxmill_unknown", "voxmill_metadata", NULL};

static vxm_phrase placement_text(const vxm_placement *placement)
{
    vxm_phrase text = vxm_phrase_of("%d", placement->space);
    for (int i = 0; i < 12; i++)
        vxm_append(text.text, sizeof text.text, ",%.17g", placement->matrix[i / 4][i % 4]);
    return text;
}

static vxm_phrase unknown_text(const vxm_info *info, unsigned says)
{
    vxm_phrase text = {{0}};
    const double *sizes = info->voxel_size;
    const bool calibrated = sizes[0] > 0 || sizes[1] > 0 || sizes[2] > 0 || vxm_info_placement(info);
    for (int axis = 0; axis < 3; axis++) {
        if (calibrated && sizes[axis] == 0 && !(says & VXM_SAYS_UNKNOWN_SIZE))
            vxm_append(text.text, sizeof text.text, ",%c", "xyz"[axis]);
    }
    if (info->origin_only && vxm_info_placement(info) && !(says & VXM_SAYS_ORIGIN))
        vxm_append(text.text, sizeof text.text, ",orientation");
    return vxm_phrase_of("%s", text.text + (*text.text == ','));
}

vxm_status vxm_make_extras(vxm_owner *owner, const vxm_info *info, unsigned says, vxm_extras *extras)
{
    const bool with_placement = !(says & VXM_SAYS_MATRIX) && !(info->origin_only && says & VXM_SAYS_ORIGIN);
    vxm_phrase texts[VXM_EXTRA_METADATA] = {[VXM_EXTRA_UNKNOWN] = unknown_text(info, says)};
    if (info->kind != VXM_INTENSITIES && !(says & VXM_SAYS_KIND))
        texts[VXM_EXTRA_KIND] = vxm_phrase_of("%s", vxm_kind_names[info->kind]);
    for (int which = 0; which < 2 && with_placement; which++) {
        if (info->placement[which].space)
            texts[VXM_EXTRA_SFORM + which] = placement_text(&info->placement[which]);
    }
    *extras = (vxm_extras){{0}};
    for (int extra = 0; extra < VXM_EXTRA_METADATA; extra++) {
        if (*texts[extra].text)
            VXM_TRY(vxm_own_text(owner, (char **)&extras->text[extra], "%s", texts[extra].text));
    }
    return vxm_metadata_text(owner, info, says, &extras->text[VXM_EXTRA_METADATA]);
}

static vxm_placement parse_placement(const char *text)
{
    double numbers[13];
    for (int i = 0; i < 13; i++) {
        const char *end = text;
        numbers[i] = text ? vxm_os_parse_number(text, &end) : 0;
        if (end == text || !isfinite(numbers[i]))
            return (vxm_placement){0};
        text = end + (*end == ',');
    }
    vxm_placement placement = {.space = (int)fmax(fmin(numbers[0], INT16_MAX), 0)};
    memcpy(placement.matrix, numbers + 1, sizeof placement.matrix);
    return placement;
}

static bool lists(const char *list, const char *word)
{
    return list && strstr(vxm_phrase_of(",%s,", list).text, vxm_phrase_of(",%s,", word).text);
}

bool vxm_size_is_unknown(const vxm_extras *extras, int axis)
{
    return lists(extras->text[VXM_EXTRA_UNKNOWN], (char[]){"xyz"[axis], '\0'});
}

/* A writer states the origin of a grid that is upright, and 0 for any other. */
static bool origin_was_changed(const vxm_info *standard, const vxm_info *own)
{
    double stated[3], written[3];
    bool changed = false;
    vxm_origin_of(standard, stated);
    vxm_origin_of(own, written);
    for (int axis = 0; axis < 3 && vxm_info_placement(standard); axis++) {
        const double step = standard->voxel_size[axis] > 0 ? standard->voxel_size[axis] : 1;
        changed |= fabs(stated[axis] - written[axis]) > 1e-3 * step + 1e-6 * fabs(stated[axis]);
    }
    return changed;
}

static void apply_placements(const vxm_extras *extras, vxm_info *info)
{
    vxm_info own = *info;
    own.origin_only = lists(extras->text[VXM_EXTRA_UNKNOWN], "orientation");
    for (int which = 0; which < 2; which++)
        own.placement[which] = parse_placement(extras->text[VXM_EXTRA_SFORM + which]);
    if (own.origin_only && !vxm_info_placement(&own) && vxm_info_placement(info))
        info->origin_only |= vxm_origin_of(info, (double[3]){0});
    if (!vxm_info_placement(&own) || origin_was_changed(info, &own))
        return;
    for (int axis = 0; axis < 3; axis++) {
        const double step = vxm_step_along(vxm_info_placement(&own), axis);
        if (info->voxel_size[axis] > 0 && fabs(info->voxel_size[axis] - step) > 1e-4 * step)
            vxm_set_step(&own, axis, info->voxel_size[axis]);
    }
    *info = own;
}

vxm_status vxm_apply_extras(vxm_owner *owner, const vxm_extras *extras, vxm_info *info)
{
    const char *const *text = extras->text;
    const int kind = text[VXM_EXTRA_KIND] ? vxm_find_name(text[VXM_EXTRA_KIND], vxm_kind_names) : -1;
    if (kind >= 0)
        info->kind = (vxm_kind)kind;
    for (int axis = 0; axis < 3; axis++) {
        if (info->voxel_size[axis] == 1 && vxm_size_is_unknown(extras, axis))
            info->voxel_size[axis] = 0;
    }
    if (lists(text[VXM_EXTRA_UNKNOWN], "unit"))
        info->unit = VXM_UNIT_UNKNOWN;
    apply_placements(extras, info);
    return text[VXM_EXTRA_METADATA] ? vxm_parse_metadata(owner, text[VXM_EXTRA_METADATA], info) : VXM_OK;
}

int vxm_extra_in(const char *text, const char **value)
{
    for (int extra = 0; extra < VXM_EXTRAS; extra++) {
        const size_t length = strlen(vxm_extra_names[extra]);
        if (strncmp(text, vxm_extra_names[extra], length) == 0 && text[length] == '=') {
            *value = text + length + 1;
            return extra;
        }
    }
    return -1;
}

void vxm_restate_in(vxm_info *info, vxm_unit unit)
{
    const vxm_info before = *info;
    const bool upright = vxm_origin_of(info, (double[3]){0});
    vxm_info_set_unit(info, unit);
    for (int axis = 0; axis < 3; axis++) {
        for (int which = 0; which < 2 && info->voxel_size[axis] == 0; which++) {
            for (int row = 0; row < 3; row++)
                info->placement[which].matrix[row][axis] = before.placement[which].matrix[row][axis];
            if (upright)
                info->placement[which].matrix[axis][3] = before.placement[which].matrix[axis][3];
        }
    }
}
