/* Text in fields of a fixed size, and attachments. */
#include "io/field.h"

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
