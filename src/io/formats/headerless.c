/* Files of voxels alone, whose size and type the user states: "X,Y,Z,TYPE", then "big-endian" or "offset=N" at will. */
#include "io/formats/formats.h"

#include <inttypes.h>
#include <string.h>

typedef struct layout {
    int64_t size[3];
    int type;
    bool big_endian;
    int64_t offset;
} layout;

static vxm_status parse_layout(vxm_runtime *runtime, const char *text, layout *stated)
{
    int count = 0;
    for (const char *at = text; at; count++) {
        const int length = (int)VXM_MIN(strcspn(at, ","), 100);
        const vxm_phrase word = vxm_phrase_of("%.*s", length, at);
        at = at[length] ? at + length + 1 : NULL;
        if (count < 3 && !at)
            break;
        if (count < 3) {
            VXM_TRY(vxm_parse_integer(runtime, "a size in raw (X,Y,Z,TYPE)", word.text, 1, VXM_MAX_SIDE,
                                      &stated->size[count]));
        } else if (count == 3) {
            VXM_TRY(vxm_parse_choice(runtime, "the type in raw", word.text, vxm_type_names, &stated->type));
        } else if (strncmp(word.text, "offset=", 7) == 0) {
            VXM_TRY(
                vxm_parse_integer(runtime, "the offset in raw", word.text + 7, 0, INT64_C(1) << 53, &stated->offset));
        } else {
            int order;
            VXM_TRY(vxm_parse_choice(runtime, "a word in raw", word.text,
                                     (const char *const[]){"little-endian", "big-endian", "offset=N", NULL}, &order));
            stated->big_endian = order == 1;
        }
    }
    if (count < 4)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "raw is '%s', but must be X,Y,Z,TYPE, as in 512,512,100,uint16",
                        text);
    return VXM_OK;
}

vxm_status vxm_headerless_open(vxm_array *array)
{
    layout stated = {0};
    vxm_file *file;
    int64_t bytes;
    VXM_TRY(parse_layout(array->runtime, array->options->raw, &stated));
    array->format = "raw";
    array->info.type = (vxm_type)stated.type;
    for (int axis = VXM_Z; axis >= VXM_X; axis--) {
        if (axis < VXM_Z || stated.size[axis] > 1 || !array->in_series)
            vxm_array_add_dimension(array, "xyz"[axis], stated.size[axis], 1);
    }
    VXM_TRY(vxm_array_bytes(array, vxm_type_size(array->info.type), &bytes));
    VXM_TRY(vxm_array_open_file(array, array->path, &file));
    /* A wrong size or type would give a sheared image, so nothing may be left over. */
    if (file->size != stated.offset + bytes)
        return VXM_BAD_FILE(array,
                            "has %" PRId64 " bytes, but raw '%s' makes %" PRId64
                            ". Check the size and the type; offset=N passes over a header",
                            file->size, array->options->raw, stated.offset + bytes);
    return vxm_array_use_raw(array, (vxm_stream){.file = file}, stated.offset, stated.big_endian);
}
