/* The fields of a NIfTI header that are not geometry: intent, time, slices and text. Those that mean nothing to other
 * formats are attached as they are. */
#include "io/field.h"
#include "io/formats/nifti/header.h"

#include <math.h>
#include <string.h>

#define FOURTH_AXIS "fourth axis"
#define SLICE_ORDER "slice order"
#define DISPLAY_RANGE "display range"
#define AUXILIARY_FILE "auxiliary file"
#define DESCRIPTION "description"
#define NO_INTENT "no intent"

enum { LABEL_INTENT = 1002, NEURONAME_INTENT = 1003, VECTOR_INTENT = 1007 };
enum { NO_UNIT, SECONDS, MILLISECONDS, MICROSECONDS, HERTZ, LAST_UNIT = 7 }; /* from hertz on, it is not time */

typedef struct fourth_axis {
    double unit, step, offset;
} fourth_axis;

static vxm_status attach(vxm_owner *owner, vxm_metadata *metadata, const char *name, const void *bytes, size_t size,
                         unsigned voided_by)
{
    return vxm_attach(owner, metadata,
                      &(vxm_attachment){vxm_format_nifti.name, name, bytes, (int64_t)size, .voided_by = voided_by});
}

static bool fetch(const vxm_info *info, const char *name, void *to, size_t size)
{
    return vxm_copy_attachment(info, vxm_format_nifti.name, name, to, size);
}

static int time_unit_of(const vxm_nifti *header)
{
    return (int)((uint32_t)(int32_t)header->xyzt_units >> 3 & 7);
}

static double seconds_in(int unit)
{
    return unit == MILLISECONDS ? 1e-3 : unit == MICROSECONDS ? 1e-6 : 1;
}

static bool has_channels(const vxm_nifti *header)
{
    return header->dim[0] >= 5 && header->dim[5] > 1;
}

/* A plain vector is how NIfTI holds any image with channels, and so says nothing more. */
static vxm_status get_intent(vxm_array *array, const vxm_nifti *header, vxm_metadata *metadata)
{
    const int code = (int)fmax(fmin(header->intent_code, INT16_MAX), 0);
    VXM_TRY(vxm_field_text(array->owner, header->intent_name, sizeof header->intent_name, &metadata->intent_name));
    const int kind = metadata->intent_name ? vxm_find_name(metadata->intent_name, vxm_kind_names) : -1;
    if (code == LABEL_INTENT || code == NEURONAME_INTENT)
        array->info.kind = kind == VXM_MASK ? VXM_MASK : VXM_LABELS;
    if (code == LABEL_INTENT && kind >= 0)
        metadata->intent_name = NULL;
    if (code == 0 && has_channels(header))
        VXM_TRY(attach(array->owner, metadata, NO_INTENT, NULL, 0, VXM_NEW_CHANNELS));
    if (code == 0 || code == LABEL_INTENT || (code == VECTOR_INTENT && has_channels(header) && !metadata->intent_name))
        return VXM_OK;
    metadata->intent = code;
    memcpy(metadata->intent_parameters, header->intent_p, sizeof header->intent_p);
    return VXM_OK;
}

static vxm_status get_time(vxm_array *array, const vxm_nifti *header, vxm_metadata *metadata)
{
    const int unit = time_unit_of(header);
    const fourth_axis axis = {unit, header->pixdim[4], header->toffset};
    if (unit >= HERTZ)
        return attach(array->owner, metadata, FOURTH_AXIS, &axis, sizeof axis, VXM_NEW_TIMES);
    /* Without a unit, a step of 1 is what writers put for "unknown". */
    if (header->dim[0] >= 4 && isfinite(axis.step) && axis.step > 0 && (unit || axis.step != 1))
        array->info.time_step = axis.step * seconds_in(unit);
    if (isfinite(axis.offset))
        metadata->time_offset = axis.offset * seconds_in(unit);
    return unit || array->info.time_step > 0 ? attach(array->owner, metadata, FOURTH_AXIS, &axis, sizeof axis, 0)
                                             : VXM_OK;
}

static vxm_status get_slices(vxm_array *array, const vxm_nifti *header, vxm_metadata *metadata)
{
    enum { MOST_SLICES = 1 << 16 };
    const int axes = (int)header->dim_info;
    vxm_nifti_slices slices = header->slices;
    double *times;
    metadata->frequency_axis = axes & 3;
    metadata->phase_axis = axes >> 2 & 3;
    metadata->slice_axis = axes >> 4 & 3;
    if (slices.code == 0 && slices.duration == 0 && slices.start == 0 && slices.end == 0)
        return VXM_OK;
    slices.duration *= seconds_in(time_unit_of(header));
    VXM_TRY(attach(array->owner, metadata, SLICE_ORDER, &slices, sizeof slices, VXM_NEW_GRID));
    const int dimension = metadata->slice_axis ? metadata->slice_axis : 3;
    const double count = dimension <= header->dim[0] ? header->dim[dimension] : 1;
    if (count < 1 || count > MOST_SLICES)
        return VXM_OK;
    VXM_NEW(array->owner, times, (int64_t)count);
    if (vxm_nifti_slice_times(&slices, (int64_t)count, times)) {
        metadata->slice_count = (int64_t)count;
        metadata->slice_times = times;
    }
    return VXM_OK;
}

vxm_status vxm_nifti_get_metadata(vxm_array *array, const vxm_nifti *header)
{
    vxm_owner *owner = array->owner;
    vxm_metadata *metadata;
    VXM_TRY(vxm_edit_metadata(owner, &array->info, &metadata));
    VXM_TRY(get_intent(array, header, metadata));
    VXM_TRY(get_time(array, header, metadata));
    VXM_TRY(get_slices(array, header, metadata));
    if (header->cal_range[0] != header->cal_range[1])
        VXM_TRY(attach(owner, metadata, DISPLAY_RANGE, header->cal_range, sizeof header->cal_range,
                       VXM_NEW_VALUES | VXM_NEW_QUANTITY));
    if (*header->aux_file)
        VXM_TRY(attach(owner, metadata, AUXILIARY_FILE, header->aux_file, sizeof header->aux_file, VXM_NEW_QUANTITY));
    /* As it is stored, since it may be in any encoding. */
    if (*header->descrip)
        VXM_TRY(attach(owner, metadata, DESCRIPTION, header->descrip, sizeof header->descrip, VXM_NEW_QUANTITY));
    return vxm_field_text(owner, header->descrip, sizeof header->descrip, &metadata->description);
}

static void set_intent(vxm_nifti *header, const vxm_info *info)
{
    const vxm_metadata *metadata = vxm_metadata_of(info);
    const char *name = metadata->intent_name;
    const bool named_labels = metadata->intent == NEURONAME_INTENT;
    if (info->kind != VXM_INTENSITIES) {
        header->intent_code = named_labels ? NEURONAME_INTENT : LABEL_INTENT;
        if (info->kind == VXM_MASK || (!named_labels && (metadata->intent || !name)))
            name = vxm_kind_names[info->kind];
    } else if (metadata->intent && !named_labels) {
        header->intent_code = metadata->intent;
        memcpy(header->intent_p, metadata->intent_parameters, sizeof header->intent_p);
    } else if (info->size[VXM_C] > 1 && !vxm_find_attachment(info, vxm_format_nifti.name, NO_INTENT)) {
        header->intent_code = VECTOR_INTENT;
    }
    vxm_fill_field(header->intent_name, sizeof header->intent_name, name);
}

/* Times keep the unit that they were read in. */
static void set_time(vxm_nifti *header, const vxm_info *info)
{
    const bool stepped = info->time_step > 0;
    fourth_axis axis;
    bool kept = fetch(info, FOURTH_AXIS, &axis, sizeof axis) && axis.unit >= NO_UNIT && axis.unit <= LAST_UNIT;
    if (kept && stepped)
        kept = axis.unit < HERTZ && (axis.unit != NO_UNIT || info->time_step != 1);
    else if (kept)
        kept = axis.unit >= HERTZ || info->size[VXM_T] == 1;
    if (!kept)
        axis = (fourth_axis){stepped ? SECONDS : NO_UNIT, .step = 1};
    const int unit = (int)axis.unit;
    header->xyzt_units += unit << 3;
    header->pixdim[4] = stepped ? info->time_step / seconds_in(unit) : axis.step;
    header->toffset = unit >= HERTZ ? axis.offset : vxm_metadata_of(info)->time_offset / seconds_in(unit);
}

/* False if there are slice times that the header cannot state. */
static bool set_slices(vxm_nifti *header, const vxm_info *info)
{
    const vxm_metadata *m = vxm_metadata_of(info);
    int slice_axis = m->slice_axis;
    bool stated = true;
    const bool kept = fetch(info, SLICE_ORDER, &header->slices, sizeof header->slices);
    if (m->slice_count && !(kept && vxm_nifti_slices_match(&header->slices, m->slice_count, m->slice_times))) {
        stated = vxm_nifti_fit_slices(m->slice_count, m->slice_times, &header->slices);
        slice_axis = stated && !slice_axis ? 3 : slice_axis;
    }
    header->slices.duration /= seconds_in(time_unit_of(header));
    header->dim_info = m->frequency_axis | m->phase_axis << 2 | slice_axis << 4;
    return stated;
}

unsigned vxm_nifti_set_metadata(vxm_nifti *header, const vxm_info *info)
{
    unsigned says = VXM_SAYS_KIND | VXM_SAYS_INTENT | VXM_SAYS_TIME_OFFSET | VXM_SAYS_MRI_AXES;
    set_intent(header, info);
    set_time(header, info);
    if (set_slices(header, info))
        says |= VXM_SAYS_SLICE_TIMES;
    if (vxm_fill_field(header->descrip, sizeof header->descrip, vxm_metadata_of(info)->description))
        says |= VXM_SAYS_DESCRIPTION;
    if (vxm_metadata_of(info)->description && says & VXM_SAYS_DESCRIPTION)
        fetch(info, DESCRIPTION, header->descrip, sizeof header->descrip);
    fetch(info, DISPLAY_RANGE, header->cal_range, sizeof header->cal_range);
    fetch(info, AUXILIARY_FILE, header->aux_file, sizeof header->aux_file);
    return says;
}
