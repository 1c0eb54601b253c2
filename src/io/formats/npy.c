/* NumPy's .npy: a Python dictionary as text, then the values. */
#include "io/formats/formats.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char magic[] = "\x93NUMPY";
enum { MAGIC_BYTES = 6, LONGEST_HEADER = 64 << 10 };

static bool recognise(const vxm_head *head)
{
    return memcmp(head->bytes, magic, MAGIC_BYTES) == 0;
}

/* What follows a key and its colon; empty if the key is missing. */
static const char *value_of(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

vxm_status vxm_numpy_type(vxm_array *array, const char *text, bool *big_endian)
{
    *big_endian = text[0] == '>';
    if (text[0] && strchr("<>|=", text[0]) && text[1]) {
        const int bytes = (int)VXM_MIN(strtoul(text + 2, NULL, 10), 1000);
        array->info.kind = text[1] == 'b' ? VXM_MASK : VXM_INTENSITIES;
        if (vxm_type_of((char)(text[1] == 'b' ? 'u' : text[1]), bytes, &array->info.type))
            return VXM_OK;
    }
    return VXM_BAD_FILE(array, "holds values of type '%.*s', which are not plain real numbers. Save it as float32",
                        (int)VXM_MIN(strcspn(text, "'\""), 20), text);
}

vxm_phrase vxm_numpy_type_text(vxm_type type)
{
    const int sort = vxm_type_is_float(type) ? 'f' : vxm_type_is_signed(type) ? 'i' : 'u';
    return vxm_phrase_of("%c%c%d", vxm_type_size(type) == 1 ? '|' : '<', sort, vxm_type_size(type));
}

static vxm_status parse_shape(vxm_array *array, const char *text)
{
    int64_t sizes[VXM_MAX_RANK];
    int rank = 0;
    const char *at = text + (*text == '(');
    while (*at >= '0' && *at <= '9' && rank < VXM_MAX_RANK) {
        char *end;
        sizes[rank++] = strtoll(at, &end, 10);
        at = end + strspn(end, "L, ");
    }
    if (*text != '(' || (*at != ')' && rank < VXM_MAX_RANK))
        return VXM_BAD_FILE(array, "is damaged: its header states no shape. Save it again");
    for (int d = 0; d < rank; d++)
        vxm_array_add_dimension(array, '?', sizes[array->column_major ? rank - 1 - d : d], 1);
    return vxm_array_guess_axes(array);
}

static vxm_status open_npy(vxm_array *array, vxm_stream stream, const vxm_head *head)
{
    const int version = head->bytes[MAGIC_BYTES];
    const int length_bytes = version == 1 ? 2 : 4;
    const int64_t start = MAGIC_BYTES + 2 + length_bytes;
    uint32_t length = 0;
    memcpy(&length, head->bytes + MAGIC_BYTES + 2, (size_t)length_bytes);
    if (head->count >= start && (version < 1 || version > 3 || length > LONGEST_HEADER))
        return VXM_BAD_FILE(array, "is damaged, or of an unknown version of .npy (%d). Save it again", version);
    char *header;
    bool big_endian;
    VXM_NEW(array->owner, header, (int64_t)length + 1);
    VXM_TRY(vxm_stream_read(stream, start, VXM_MAX(length, 1), header));
    header[length] = '\0';
    array->column_major = strncmp(value_of(header, "fortran_order"), "True", 4) == 0;
    VXM_TRY(vxm_numpy_type(array, value_of(header, "descr"), &big_endian));
    VXM_TRY(parse_shape(array, value_of(header, "shape")));
    return vxm_array_use_raw(array, stream, start + length, big_endian);
}

static vxm_status prepare(vxm_writer *writer)
{
    enum { HEADER = 192, START = MAGIC_BYTES + 4 }; /* a multiple of 64, as NumPy aligns it */
    const vxm_info *info = &writer->info;
    vxm_phrase text =
        vxm_phrase_of("{'descr': '%s', 'fortran_order': False, 'shape': (", vxm_numpy_type_text(info->type).text);
    for (int axis = VXM_T; axis >= VXM_X; axis--) {
        if (vxm_stores_axis(info, axis))
            vxm_append(text.text, sizeof text.text, "%" PRId64 "%s", info->size[axis], axis ? ", " : "), }");
    }
    char *header;
    VXM_TRY(vxm_writer_refuse_packing(writer));
    VXM_NEW(writer->owner, header, HEADER + 1);
    vxm_append(header, HEADER + 1, "%s....%-*s\n", magic, HEADER - START - 1, text.text);
    memcpy(header + MAGIC_BYTES, (const unsigned char[]){1, 0, HEADER - START, 0}, 4);
    if (info->voxel_size[0] > 0 || vxm_info_placement(info))
        vxm_notify(writer->runtime, VXM_NOTE, "%s has no place for the voxel size or orientation; .tif and .nii do",
                   writer->path);
    return vxm_writer_use_flat(writer, &(vxm_flat_file){header, .header_bytes = HEADER});
}

const vxm_format vxm_format_npy = {.name = "NumPy",
                                   .recognise = recognise,
                                   .open = open_npy,
                                   .extensions = (const char *const[]){".npy", NULL},
                                   .prepare = prepare,
                                   .reads_gzip = true};
