/* Text in fields of a fixed size, the metadata that many formats fill, and attachments. */
#include "io/field.h"

#include <math.h>
#include <string.h>

/* The length of the UTF-8 character at `at`, by table 3-7 of the Unicode standard; 0 if there is none. */
static int character_bytes(const unsigned char *at)
{
    if (at[0] < 0x80)
        return 1;
    const int length = 2 + (at[0] >= 0xe0) + (at[0] >= 0xf0);
    const bool overlong = at[0] < 0xc2 || (at[0] == 0xe0 && at[1] < 0xa0) || (at[0] == 0xf0 && at[1] < 0x90);
    const bool no_character = at[0] > 0xf4 || (at[0] == 0xed && at[1] > 0x9f) || (at[0] == 0xf4 && at[1] > 0x8f);
    for (int i = 1; i < length; i++) {
        if (at[i] >> 6 != 2)
            return 0;
    }
    return overlong || no_character ? 0 : length;
}

vxm_status vxm_field_text(vxm_owner *owner, const char *field, size_t size, const char **text)
{
    unsigned char *copy;
    size_t length = strnlen(field, size);
    while (length > 0 && field[length - 1] == ' ')
        length--;
    *text = NULL;
    if (length == 0)
        return VXM_OK;
    VXM_NEW(owner, copy, (int64_t)length + 1);
    *text = memcpy(copy, field, length);
    for (; *copy; copy += character_bytes(copy)) {
        if (character_bytes(copy) == 0)
            *copy = '?';
    }
    return VXM_OK;
}

bool vxm_fill_field(char *field, size_t size, const char *text)
{
    if (!text)
        return true;
    size_t length = strnlen(text, size);
    while (length > 0 && (unsigned char)text[length] >> 6 == 2)
        length--;
    memcpy(field, text, length);
    return text[length] == '\0';
}

void vxm_set_side(vxm_info *info, int axis, double length, const char *unit)
{
    vxm_unit known;
    double factor;
    vxm_length_unit(unit, &known, &factor);
    if (!(length * factor > 0 && length * factor < 1e100))
        return;
    if (info->voxel_size[VXM_X] == 0 && info->voxel_size[VXM_Y] == 0 && info->voxel_size[VXM_Z] == 0)
        info->unit = known;
    if (!known == !info->unit)
        info->voxel_size[axis] = vxm_length_in(length * factor, known, info->unit);
}

vxm_status vxm_new_channels(vxm_array *array, int64_t count, vxm_channel **channels)
{
    vxm_metadata *metadata;
    VXM_TRY(vxm_edit_metadata(array->owner, &array->info, &metadata));
    VXM_NEW(array->owner, *channels, count);
    metadata->channels = *channels;
    metadata->channel_count = count;
    return VXM_OK;
}

vxm_status vxm_set_description(vxm_array *array, const char *text)
{
    vxm_metadata *metadata;
    if (!*text || !vxm_may_attach(array, (int64_t)strlen(text), "its description"))
        return VXM_OK;
    VXM_TRY(vxm_edit_metadata(array->owner, &array->info, &metadata));
    return vxm_field_text(array->owner, text, strlen(text), &metadata->description);
}

vxm_status vxm_set_stage_position(vxm_array *array, const double position[3])
{
    vxm_metadata *metadata;
    if (isnan(position[0]) && isnan(position[1]) && isnan(position[2]))
        return VXM_OK;
    VXM_TRY(vxm_edit_metadata(array->owner, &array->info, &metadata));
    metadata->has_stage_position = true;
    for (int axis = 0; axis < 3; axis++)
        metadata->stage_position[axis] = isfinite(position[axis]) ? position[axis] : 0;
    return VXM_OK;
}

bool vxm_may_attach(const vxm_array *array, int64_t size, const char *what)
{
    for (const vxm_attachment *at = vxm_metadata_of(&array->info)->attachments; at; at = at->next)
        size += at->size + VXM_KIB; /* which also bounds their number */
    if (size > VXM_MOST_ATTACHED_BYTES)
        VXM_FILE_NOTICE(array, VXM_WARNING, "%s has more than %s of metadata, so outputs will lack %s", array->path,
                        vxm_bytes_text(VXM_MOST_ATTACHED_BYTES).text, what);
    return size <= VXM_MOST_ATTACHED_BYTES;
}

const vxm_attachment *vxm_find_attachment(const vxm_info *info, const char *format, const char *name)
{
    const vxm_attachment *at = vxm_metadata_of(info)->attachments;
    while (at && (strcmp(at->format, format) != 0 || strcmp(at->name, name) != 0))
        at = at->next;
    return at;
}

bool vxm_copy_attachment(const vxm_info *info, const char *format, const char *name, void *to, size_t size)
{
    const vxm_attachment *found = vxm_find_attachment(info, format, name);
    if (!found || found->size != (int64_t)size)
        return false;
    memcpy(to, found->bytes, size);
    return true;
}
