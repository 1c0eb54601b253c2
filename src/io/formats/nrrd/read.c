/* Reading NRRD: its header of text, and voxels that follow it or lie in another file. */
#include "base/convert.h"
#include "base/os.h"
#include "io/field.h"
#include "io/formats/nrrd/nrrd.h"

#include <ctype.h>
#include <string.h>

#define MOST_HEADER_BYTES (16 * VXM_MIB)
#define MOST_TEXT_VALUES ((int64_t)1 << 24)

static bool recognise(const vxm_head *head)
{
    return memcmp(head->bytes, "NRRD00", 6) == 0;
}

const char *vxm_nrrd_type_names(vxm_type type)
{
    static const char *const names[] = {
        [VXM_UINT8] = "uint8,uchar,unsigned char,uint8_t,",
        [VXM_INT8] = "int8,signed char,int8_t,",
        [VXM_UINT16] = "uint16,ushort,unsigned short,unsigned short int,uint16_t,",
        [VXM_INT16] = "int16,short,short int,signed short,signed short int,int16_t,",
        [VXM_UINT32] = "uint32,uint,unsigned int,uint32_t,",
        [VXM_INT32] = "int32,int,signed int,int32_t,",
        [VXM_UINT64] = "uint64,ulonglong,unsigned long long,unsigned long long int,uint64_t,",
        [VXM_INT64] = "int64,longlong,long long,long long int,signed long long,signed long long int,int64_t,",
        [VXM_FLOAT16] = "",
        [VXM_FLOAT32] = "float,",
        [VXM_FLOAT64] = "double,"};
    return names[type];
}

/* A key's value has its line breaks and backslashes escaped. */
static void unescape(char *text)
{
    char *to = text;
    for (; *text; text++) {
        const bool escaped = text[0] == '\\' && (text[1] == 'n' || text[1] == '\\');
        text += escaped;
        *to++ = (char)(escaped && *text == 'n' ? '\n' : *text);
    }
    *to = '\0';
}

static vxm_status add_line(vxm_tree *tree, vxm_branch *keys, char *line)
{
    vxm_branch *added;
    char *field = strstr(line, ": "), *key = strstr(line, ":=");
    const bool is_key = key && (!field || key < field);
    char *value = is_key ? key : field;
    if (*line == '#' || !value)
        return VXM_OK;
    *value = '\0';
    value += 2;
    if (is_key) {
        unescape(value);
    } else {
        char *to = line;
        for (const char *from = line; *from; from++) {
            *to = (char)tolower((unsigned char)*from);
            to += *from != ' ';
        }
        *to = '\0';
        value += strspn(value, " \t");
        for (char *end = value + strlen(value); end > value && (end[-1] == ' ' || end[-1] == '\t');)
            *--end = '\0';
    }
    VXM_TRY(vxm_tree_add(tree, is_key ? keys : &tree->root, line, &added));
    added->text = value;
    return VXM_OK;
}

/* It ends with an empty line, or with the file. */
static vxm_status read_header(vxm_array *array, vxm_tree *tree, int64_t *end)
{
    const vxm_file *file = tree->file;
    vxm_blob text = {.data = ""};
    vxm_branch *keys;
    while (!strstr(text.data, "\n\n") && !strstr(text.data, "\n\r\n") && text.size < file->size) {
        if (text.size >= MOST_HEADER_BYTES)
            return VXM_BAD_FILE(array, "has a header past the limit of %s", vxm_bytes_text(MOST_HEADER_BYTES).text);
        VXM_TRY(vxm_blob_load(tree->owner, file, 0, VXM_MIN(VXM_MAX(16 * text.size, 4 * VXM_KIB), file->size), &text));
    }
    VXM_TRY(vxm_tree_add(tree, &tree->root, VXM_NRRD_KEYS, &keys));
    char *line = (char *)text.data;
    for (bool last = false; !last;) {
        const size_t length = strcspn(line, "\n");
        char *next = line + length + (line[length] == '\n');
        line[length - (length && line[length - 1] == '\r')] = '\0';
        last = !*line;
        VXM_TRY(add_line(tree, keys, line));
        line = next;
    }
    *end = line - text.data;
    return VXM_OK;
}

static vxm_status read_type(vxm_array *array, const char *name)
{
    for (int type = 0; vxm_type_names[type]; type++) {
        array->info.type = (vxm_type)type;
        if (*name && strstr(vxm_phrase_of(",%s", vxm_nrrd_type_names(array->info.type)).text,
                            vxm_phrase_of(",%.40s,", name).text))
            return VXM_OK;
    }
    return VXM_BAD_FILE(array, "has the NRRD type '%.40s', which is not a plain real number. Save it as float", name);
}

static vxm_status open_data_file(vxm_array *array, const char *name, const vxm_file **file)
{
    char *folder, *path;
    vxm_file *opened;
    VXM_TRY(vxm_path_folder(array->owner, array->path, &folder));
    VXM_TRY(vxm_path_root_length(name) ? vxm_own_text(array->owner, &path, "%s", name)
                                       : vxm_own_text(array->owner, &path, "%s/%s", folder, name));
    if (!vxm_path_look(path).exists && (vxm_starts_with(name, "LIST") || strchr(name, '%')))
        return VXM_BAD_FILE(array, "keeps its voxels in several files, a variant of NRRD that voxmill does not read. "
                                   "Join them with: unu save -f nrrd");
    if (vxm_array_open_file(array, path, &opened) != VXM_OK)
        return vxm_prefix_error(array->runtime, "%s names its voxels, but ", array->path);
    *file = opened;
    return VXM_OK;
}

static vxm_status skip_lines(const vxm_file *file, int64_t lines, int64_t *offset)
{
    char piece[4096];
    while (lines > 0) {
        const int64_t bytes = VXM_MAX(VXM_MIN(file->size - *offset, (int64_t)sizeof piece), 1);
        VXM_TRY(vxm_file_read(file, *offset, bytes, piece));
        for (int64_t i = 0; i < bytes && lines > 0; i++, ++*offset)
            lines -= piece[i] == '\n';
    }
    return VXM_OK;
}

/* Numbers as text have no fixed places, so they are held in memory. */
static vxm_status use_text(vxm_array *array, vxm_owner *owner, const vxm_file *file, int64_t offset)
{
    int64_t count;
    vxm_blob text;
    double *numbers;
    char *values;
    vxm_file *memory;
    vxm_losses losses = {0};
    VXM_TRY(vxm_array_bytes(array, 1, &count));
    if (count > MOST_TEXT_VALUES)
        return VXM_BAD_FILE(array, "has more than the limit of 2^24 values as text. Save it as raw or gzip");
    VXM_TRY(vxm_check_stretch(file, offset, count));
    VXM_TRY(vxm_blob_load(owner, file, offset, file->size - offset, &text));
    VXM_NEW(owner, numbers, count);
    const char *at = text.data;
    for (int64_t i = 0; i < count; i++) {
        const char *start = at + strspn(at, ", \t\r\n");
        numbers[i] = vxm_os_parse_number(start, &at);
        if (at == start)
            return VXM_DAMAGED(file, "it has fewer numbers than its header states");
        losses.clipped += !vxm_type_is_float(array->info.type) && (numbers[i] >= 0x1p53 || numbers[i] <= -0x1p53);
    }
    const int64_t bytes = count * vxm_type_size(array->info.type);
    VXM_NEW(array->owner, values, bytes);
    VXM_TRY(vxm_convert(array->runtime, count, VXM_FLOAT64, numbers, array->info.type, values, &losses));
    if (losses.clipped)
        return VXM_BAD_FILE(array, "has numbers as text that are past its type, or past 2^53. Save it as raw or gzip");
    VXM_TRY(vxm_file_open_source(array->owner, (vxm_file_source){array->path, values, bytes}, &memory));
    return vxm_array_use_raw(array, (vxm_stream){memory, NULL}, 0, false);
}

static vxm_status use_data(vxm_array *array, vxm_owner *owner, const vxm_branch *header, vxm_stream stream,
                           int64_t offset)
{
    enum { RAW, GZIP, GZ, ASCII };
    const char *name = vxm_text_at(header, "encoding");
    const int encoding = vxm_find_name(name, (const char *const[]){"raw", "gzip", "gz", "ascii", "text", "txt", NULL});
    const int endian = vxm_find_name(vxm_text_at(header, "endian"), (const char *const[]){"little", "big", NULL});
    int64_t skipped = vxm_count_at(header, "byteskip", 0), bytes;
    if (encoding < 0)
        return VXM_BAD_FILE(array, "has the NRRD encoding '%.40s', which voxmill does not read. Save it as raw or gzip",
                            name);
    VXM_TRY(skip_lines(stream.file, vxm_count_at(header, "lineskip", 0), &offset));
    if (skipped < 0 && (encoding != RAW || vxm_number_at(header, "byteskip", 0) != -1))
        return VXM_BAD_FILE(array, "has a byte skip that is negative, which only -1 with the encoding raw may be");
    if (encoding >= ASCII)
        return use_text(array, owner, stream.file, offset + skipped);
    if (endian < 0 && vxm_type_size(array->info.type) > 1)
        return VXM_BAD_FILE(array, "does not state its byte order. Add a line such as 'endian: little' to its header");
    VXM_TRY(vxm_array_bytes(array, vxm_type_size(array->info.type), &bytes));
    if (encoding == RAW)
        skipped = skipped < 0 ? VXM_MAX(stream.file->size - bytes, offset) : offset + skipped;
    else
        VXM_TRY(vxm_gzip_open(array->owner, stream.file, offset, &stream.gzip));
    return vxm_array_use_raw(array, stream, skipped, endian == 1);
}

static vxm_status read_file(vxm_array *array, vxm_owner *owner, vxm_stream stream)
{
    vxm_tree *tree;
    int64_t offset;
    VXM_TRY(vxm_tree_create(owner, stream.file, &tree));
    VXM_TRY(read_header(array, tree, &offset));
    const vxm_branch *header = &tree->root, *keys = vxm_branch_at(header, VXM_NRRD_KEYS);
    VXM_TRY(read_type(array, vxm_text_at(header, "type")));
    VXM_TRY(vxm_nrrd_read_axes(array, header));
    if (vxm_branch_at(keys, "Segment0_ID") && !vxm_type_is_float(array->info.type)) /* as 3D Slicer writes */
        array->info.kind = VXM_LABELS;
    for (int extra = 0; extra < VXM_EXTRAS; extra++)
        VXM_TRY(vxm_array_note_extra(array, (vxm_extra)extra, vxm_text_at(keys, vxm_extra_names[extra])));
    VXM_TRY(vxm_set_description(array, vxm_text_at(header, "content")));
    if (vxm_branch_at(header, "datafile")) {
        VXM_TRY(open_data_file(array, vxm_text_at(header, "datafile"), &stream.file));
        offset = 0;
    }
    return use_data(array, owner, header, stream, offset);
}

const vxm_format vxm_format_nrrd = {.name = "NRRD",
                                    .recognise = recognise,
                                    .parse = read_file,
                                    .extensions = (const char *const[]){".nrrd", NULL},
                                    .prepare = vxm_nrrd_prepare};
