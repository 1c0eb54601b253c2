/* Copying metadata, and keeping it true through each step. */
#include "base/metadata.h"

#include <math.h>
#include <string.h>

const char *const vxm_modality_names[] = {"unknown",  "widefield",         "confocal",    "spinning-disk",
                                          "airyscan", "multiphoton",       "light-sheet", "super-resolution",
                                          "tirf",     "transmitted-light", "specialised", NULL};

const vxm_metadata *vxm_metadata_of(const vxm_info *info)
{
    static const vxm_metadata none;
    return info->metadata ? info->metadata : &none;
}

vxm_status vxm_edit_metadata(vxm_owner *owner, vxm_info *info, vxm_metadata **metadata)
{
    VXM_NEW(owner, *metadata, 1);
    **metadata = *vxm_metadata_of(info);
    info->metadata = *metadata;
    return VXM_OK;
}

static vxm_status copy_text(vxm_owner *owner, const char **text)
{
    return *text ? vxm_own_text(owner, (char **)text, "%s", *text) : VXM_OK;
}

static vxm_status copy_bytes(vxm_owner *owner, const void **bytes, int64_t size)
{
    char *copy;
    if (size == 0)
        return VXM_OK;
    VXM_NEW(owner, copy, size);
    *bytes = memcpy(copy, *bytes, (size_t)size);
    return VXM_OK;
}

vxm_status vxm_attach(vxm_owner *owner, vxm_metadata *metadata, const vxm_attachment *attachment)
{
    vxm_attachment *copy;
    VXM_NEW(owner, copy, 1);
    *copy = *attachment;
    copy->next = NULL;
    VXM_TRY(copy_text(owner, &copy->format));
    VXM_TRY(copy_text(owner, &copy->name));
    VXM_TRY(copy_bytes(owner, &copy->bytes, copy->size));
    const vxm_attachment **end = &metadata->attachments;
    while (*end)
        end = &((vxm_attachment *)*end)->next;
    *end = copy;
    return VXM_OK;
}

vxm_status vxm_own_metadata(vxm_owner *owner, vxm_info *info)
{
    vxm_metadata *own;
    if (!info->metadata)
        return VXM_OK;
    VXM_TRY(vxm_edit_metadata(owner, info, &own));
    VXM_TRY(copy_text(owner, &own->description));
    VXM_TRY(copy_text(owner, &own->intent_name));
    VXM_TRY(copy_bytes(owner, (const void **)&own->slice_times, own->slice_count * (int64_t)sizeof(double)));
    VXM_TRY(copy_bytes(owner, (const void **)&own->channels, own->channel_count * (int64_t)sizeof(vxm_channel)));
    for (int64_t i = 0; i < own->channel_count; i++)
        VXM_TRY(copy_text(owner, &((vxm_channel *)own->channels)[i].name));
    const vxm_attachment *attachment = own->attachments;
    for (own->attachments = NULL; attachment; attachment = attachment->next)
        VXM_TRY(vxm_attach(owner, own, attachment));
    return VXM_OK;
}

static vxm_status void_attachments(vxm_owner *owner, vxm_metadata *metadata, unsigned changes)
{
    const vxm_attachment *attachment = metadata->attachments;
    const vxm_attachment **end = &metadata->attachments;
    for (; attachment; attachment = attachment->next) {
        vxm_attachment *kept;
        if (attachment->voided_by & changes)
            continue;
        VXM_NEW(owner, kept, 1);
        *kept = *attachment;
        *end = kept;
        end = &kept->next;
    }
    *end = NULL;
    return VXM_OK;
}

/* Matrices, vectors and colours lie along the channels, and stay what they are under a filter. Statistics do not. */
static unsigned changes_that_void(int intent)
{
    const bool spans_channels = (intent >= 1004 && intent <= 1010) || (intent >= 2003 && intent <= 2009);
    return spans_channels ? VXM_NEW_CHANNELS | VXM_NEW_QUANTITY : VXM_NEW_VALUES | VXM_NEW_QUANTITY;
}

static int slice_axis_of(const vxm_metadata *metadata)
{
    return metadata->slice_axis ? metadata->slice_axis - 1 : VXM_Z;
}

vxm_status vxm_void_metadata(vxm_owner *owner, vxm_info *info, unsigned changes)
{
    vxm_metadata *own;
    if (!info->metadata)
        return VXM_OK;
    VXM_TRY(vxm_edit_metadata(owner, info, &own));
    const bool intent_void = own->intent && changes & changes_that_void(own->intent);
    if (intent_void || changes & VXM_NEW_QUANTITY) {
        own->description = own->intent_name = NULL;
        own->intent = 0;
        memset(own->intent_parameters, 0, sizeof own->intent_parameters);
    }
    if (changes & VXM_NEW_CHANNELS || own->channel_count != info->size[VXM_C])
        own->channel_count = 0;
    if (changes & VXM_NEW_GRID || own->slice_count != info->size[slice_axis_of(own)])
        own->slice_count = 0;
    if (changes & VXM_NEW_GRID) {
        own->frequency_axis = own->phase_axis = own->slice_axis = 0;
        own->slice_thickness = 0;
    }
    if (changes & VXM_NEW_PLANES)
        own->image_stack = false;
    return void_attachments(owner, own, changes);
}

static unsigned changes_of(const vxm_info *old, const vxm_index_map *map, const vxm_info *info)
{
    static const unsigned along[VXM_AXES] = {VXM_NEW_GRID, VXM_NEW_GRID, VXM_NEW_GRID | VXM_NEW_PLANES,
                                             VXM_NEW_CHANNELS, VXM_NEW_TIMES};
    unsigned changes = 0;
    for (int axis = 0; axis < VXM_AXES; axis++) {
        const bool reoriented = axis <= VXM_Z && (map->axis[axis] != axis || map->sign[axis] < 0);
        if (reoriented || map->offset[axis] != 0 || info->size[axis] != old->size[axis])
            changes |= along[axis];
    }
    return changes;
}

static vxm_status move_slice_times(vxm_owner *owner, const vxm_metadata *old, const vxm_index_map *map,
                                   const vxm_info *info, vxm_metadata *own)
{
    const int axis = slice_axis_of(old);
    double *times;
    own->slice_count = info->size[map->axis[axis]];
    if (map->axis[axis] != VXM_Z)
        own->slice_axis = map->axis[axis] + 1;
    VXM_NEW(owner, times, own->slice_count);
    for (int64_t i = 0; i < own->slice_count; i++) {
        const int64_t from = map->offset[axis] + map->sign[axis] * i;
        times[i] = from >= 0 && from < old->slice_count ? old->slice_times[from] : NAN;
    }
    own->slice_times = times;
    return VXM_OK;
}

static int moved_axis(const vxm_index_map *map, int axis_from_one)
{
    return axis_from_one ? map->axis[axis_from_one - 1] + 1 : 0;
}

vxm_status vxm_move_metadata(vxm_owner *owner, const vxm_info *old, const vxm_index_map *map, vxm_info *info)
{
    const vxm_metadata *before = info->metadata = old->metadata;
    const unsigned changes = changes_of(old, map, info);
    if (!changes || (!before && map->offset[VXM_T] == 0))
        return VXM_OK;
    vxm_metadata *own;
    before = vxm_metadata_of(old);
    VXM_TRY(vxm_void_metadata(owner, info, changes));
    VXM_TRY(vxm_edit_metadata(owner, info, &own));
    own->time_offset += (double)map->offset[VXM_T] * old->time_step;
    own->image_stack = before->image_stack && map->axis[VXM_Z] == VXM_Z;
    own->slice_thickness = before->slice_thickness;
    own->frequency_axis = moved_axis(map, before->frequency_axis);
    own->phase_axis = moved_axis(map, before->phase_axis);
    own->slice_axis = moved_axis(map, before->slice_axis);
    if (before->channel_count) {
        own->channels = before->channels + map->offset[VXM_C];
        own->channel_count = info->size[VXM_C];
    }
    return before->slice_count ? move_slice_times(owner, before, map, info, own) : VXM_OK;
}

static vxm_status join_channels(vxm_owner *owner, const vxm_info *const *parts, int count, vxm_info *info)
{
    vxm_metadata *own;
    vxm_channel *channels;
    VXM_TRY(vxm_edit_metadata(owner, info, &own));
    VXM_NEW(owner, channels, info->size[VXM_C]);
    own->channels = channels;
    own->channel_count = info->size[VXM_C];
    for (int i = 0; i < count; channels += parts[i++]->size[VXM_C]) {
        const vxm_metadata *part = vxm_metadata_of(parts[i]);
        if (part->channel_count)
            memcpy(channels, part->channels, (size_t)part->channel_count * sizeof *channels);
    }
    return VXM_OK;
}

vxm_status vxm_join_metadata(vxm_owner *owner, const vxm_info *const *parts, int count, int axis, vxm_info *info)
{
    const vxm_metadata *first = vxm_metadata_of(parts[0]);
    unsigned changes = changes_of(parts[0], &VXM_UNMOVED, info);
    bool any_channels = false;
    for (int i = 0; i < count; i++) {
        const vxm_metadata *part = vxm_metadata_of(parts[i]);
        any_channels |= part->channel_count > 0;
        if (part->intent != first->intent || part->intent_parameters[0] != first->intent_parameters[0] ||
            part->intent_parameters[1] != first->intent_parameters[1])
            changes |= VXM_NEW_QUANTITY;
    }
    info->metadata = parts[0]->metadata;
    VXM_TRY(vxm_void_metadata(owner, info, changes));
    return axis == VXM_C && any_channels ? join_channels(owner, parts, count, info) : VXM_OK;
}
