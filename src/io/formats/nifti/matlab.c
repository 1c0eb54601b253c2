/* Finding one small matrix in a MATLAB file of level 4 or 5, as "MAT-File Format" by MathWorks lays them out. */
#include "base/convert.h"
#include "io/codec.h"
#include "io/formats/nifti/header.h"

#include <string.h>

enum { MOST_BYTES = 1 << 20, LEVEL_5_HEADER = 128, MATRIX = 14, COMPRESSED = 15 };

typedef struct span {
    const char *bytes;
    int64_t size;
} span;

typedef struct search {
    const char *name;
    bool big_endian;
    bool found;
    double matrix[16];
} search;

/* Takes as many as there are. */
static span take(span *rest, int64_t size)
{
    const span taken = {rest->bytes, VXM_MIN(size, rest->size)};
    rest->bytes += taken.size;
    rest->size -= taken.size;
    return taken;
}

static uint32_t take_word(const search *job, span *rest)
{
    uint32_t word = 0;
    const span taken = take(rest, sizeof word);
    memcpy(&word, taken.bytes, (size_t)taken.size);
    return job->big_endian ? __builtin_bswap32(word) : word;
}

static void try_variable(search *job, span name, uint32_t rows, uint32_t columns, vxm_type type, span values)
{
    double aligned[16];
    const size_t length = strnlen(name.bytes, (size_t)name.size);
    const int bytes = 16 * vxm_type_size(type);
    if (length != strlen(job->name) || memcmp(name.bytes, job->name, length) != 0 || rows != 4 || columns != 4 ||
        values.size < bytes)
        return;
    memcpy(aligned, values.bytes, (size_t)bytes);
    if (job->big_endian)
        vxm_swap_bytes(16, vxm_type_size(type), aligned);
    vxm_to_doubles(16, type, aligned, job->matrix);
    job->found = true;
}

/* A variable starts with a number whose thousands give the byte order, and whose tens give the type. */
static void search_level_4(search *job, span rest)
{
    static const vxm_type types[] = {VXM_FLOAT64, VXM_FLOAT32, VXM_INT32, VXM_INT16, VXM_UINT16, VXM_UINT8};
    job->big_endian = rest.size >= 4 && (rest.bytes[2] || rest.bytes[3]);
    while (rest.size > 0 && !job->found) {
        const uint32_t code = take_word(job, &rest) / 10 % 10;
        const uint32_t rows = take_word(job, &rest);
        const uint32_t columns = take_word(job, &rest);
        const int parts = take_word(job, &rest) ? 2 : 1;
        const span name = take(&rest, take_word(job, &rest));
        if (code >= VXM_COUNT(types) || rows > MOST_BYTES || columns > MOST_BYTES)
            return;
        const span values = take(&rest, (int64_t)rows * columns * parts * vxm_type_size(types[code]));
        try_variable(job, name, rows, columns, types[code], values);
    }
}

/* An element of up to four bytes has its size in the upper half of its first word. */
static span take_element(const search *job, span *rest, uint32_t *type)
{
    const uint32_t first = take_word(job, rest);
    const int64_t size = first >> 16 ? first >> 16 : take_word(job, rest);
    *type = first & 0xffff;
    const span content = take(rest, size);
    if (*type != COMPRESSED)
        take(rest, -size & (first >> 16 ? 3 : 7));
    return content;
}

/* Doubles that are whole numbers may be stored in any narrower type. */
static void try_matrix(search *job, span rest)
{
    static const int types[] = {-1,        VXM_INT8,   VXM_UINT8,   VXM_INT16, VXM_UINT16,
                                VXM_INT32, VXM_UINT32, VXM_FLOAT32, -1,        VXM_FLOAT64};
    uint32_t type;
    take_element(job, &rest, &type); /* its flags */
    span sizes = take_element(job, &rest, &type);
    const span name = take_element(job, &rest, &type);
    const span values = take_element(job, &rest, &type);
    const uint32_t rows = take_word(job, &sizes);
    if (type < VXM_COUNT(types) && types[type] >= 0)
        try_variable(job, name, rows, take_word(job, &sizes), (vxm_type)types[type], values);
}

static vxm_status search_level_5(search *job, span rest, vxm_owner *owner)
{
    char *inflated;
    vxm_coder coder = {0};
    VXM_NEW(owner, inflated, MOST_BYTES);
    job->big_endian = take(&rest, LEVEL_5_HEADER).bytes[LEVEL_5_HEADER - 1] == 'I';
    while (rest.size > 0 && !job->found) {
        uint32_t type;
        span content = take_element(job, &rest, &type);
        if (type == COMPRESSED) {
            const int64_t size = vxm_decode_step(&coder, VXM_ZLIB, content.bytes, content.size, inflated, MOST_BYTES);
            content = take_element(job, &(span){inflated, VXM_MAX(size, 0)}, &type);
        }
        if (type == MATRIX)
            try_matrix(job, content);
    }
    vxm_coder_stop(&coder);
    return VXM_OK;
}

static vxm_status search_file(search *job, const vxm_file *file, vxm_owner *owner)
{
    char *bytes;
    const int64_t size = VXM_MIN(file->size, MOST_BYTES);
    VXM_NEW(owner, bytes, size + 1);
    VXM_TRY(vxm_file_read(file, 0, size, bytes));
    if (size >= LEVEL_5_HEADER && !memchr(bytes, 0, 4))
        return search_level_5(job, (span){bytes, size}, owner);
    search_level_4(job, (span){bytes, size});
    return VXM_OK;
}

vxm_status vxm_matlab_matrix(const vxm_file *file, const char *name, double matrix[16], bool *found)
{
    vxm_owner owner = {.runtime = file->runtime};
    search job = {.name = name};
    const vxm_status status = search_file(&job, file, &owner);
    vxm_empty(&owner);
    memcpy(matrix, job.matrix, sizeof job.matrix);
    *found = job.found;
    return status;
}
