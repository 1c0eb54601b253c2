/* The list of formats: finding an input's by its content and an output's by its extension. */
#include "io/formats.h"

#include <string.h>

static const vxm_format *const formats[] = {&vxm_format_tiff, &vxm_format_nifti, &vxm_format_npy};

static vxm_status open_by_content(vxm_array *array)
{
    vxm_stream stream;
    vxm_head head = {0};
    VXM_TRY(vxm_stream_open(array, array->path, &stream));
    VXM_TRY(vxm_stream_peek(stream, sizeof head.bytes, head.bytes, &head.count));
    if (head.count == 0)
        return VXM_BAD_FILE(array, "is empty. Copy or export it again");
    const char *names[VXM_COUNT(formats) + 1] = {0};
    for (int i = 0; i < VXM_COUNT(formats); i++) {
        array->format = names[i] = formats[i]->name;
        if (formats[i]->recognise(&head))
            return formats[i]->open(array, stream, &head);
    }
    return VXM_BAD_FILE(array, "is not a %s file. Export it as one of those", vxm_choices_text(names).text);
}

vxm_status vxm_reader_open(vxm_owner *owner, const char *path, const vxm_read_options *options, vxm_reader **reader)
{
    vxm_array *array;
    char *name;
    VXM_NEW(owner, array, 1);
    VXM_TRY(vxm_own_text(owner, &name, "%s", path));
    *array = (vxm_array){.owner = owner, .host = owner->host, .path = name, .options = options};
    VXM_TRY(open_by_content(array));
    VXM_TRY(vxm_array_as_reader(array, reader));
    array->options = NULL;
    return VXM_OK;
}

vxm_status vxm_format_for_output(vxm_host *host, const char *path, const vxm_format **format)
{
    const char *known[32] = {0};
    int count = 0;
    for (int i = 0; i < VXM_COUNT(formats); i++) {
        *format = formats[i];
        for (const char *const *extension = formats[i]->extensions; *extension; extension++) {
            if (vxm_ends_with(path, *extension))
                return VXM_OK;
            known[count++] = *extension;
        }
    }
    return VXM_FAIL(host, VXM_ERROR_USAGE, "cannot tell what format to write %s in. End its name with %s", path,
                    vxm_choices_text(known).text);
}
