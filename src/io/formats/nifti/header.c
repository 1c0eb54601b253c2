/* The layouts of NIfTI headers, and the quaternion form of their orientation. Both follow nifti1.h and nifti2.h. */
#include "io/formats/nifti/header.h"

#include "base/convert.h"

#include <math.h>
#include <string.h>

typedef struct field {
    size_t member;
    int count;
    struct {
        int offset;
        vxm_type type;
    } stored[2];
} field;

#define AT(name) offsetof(vxm_nifti, name)
static const field fields[] = {
    {AT(dim), 8, {{40, VXM_INT16}, {16, VXM_INT64}}},
    {AT(intent_code), 1, {{68, VXM_INT16}, {504, VXM_INT32}}},
    {AT(datatype), 1, {{70, VXM_INT16}, {12, VXM_INT16}}},
    {AT(bitpix), 1, {{72, VXM_INT16}, {14, VXM_INT16}}},
    {AT(pixdim), 8, {{76, VXM_FLOAT32}, {104, VXM_FLOAT64}}},
    {AT(vox_offset), 1, {{108, VXM_FLOAT32}, {168, VXM_INT64}}},
    {AT(scl_slope), 1, {{112, VXM_FLOAT32}, {176, VXM_FLOAT64}}},
    {AT(scl_inter), 1, {{116, VXM_FLOAT32}, {184, VXM_FLOAT64}}},
    {AT(xyzt_units), 1, {{123, VXM_UINT8}, {500, VXM_INT32}}},
    {AT(qform_code), 1, {{252, VXM_INT16}, {344, VXM_INT32}}},
    {AT(sform_code), 1, {{254, VXM_INT16}, {348, VXM_INT32}}},
    {AT(quatern), 3, {{256, VXM_FLOAT32}, {352, VXM_FLOAT64}}},
    {AT(qoffset), 3, {{268, VXM_FLOAT32}, {376, VXM_FLOAT64}}},
    {AT(srow), 12, {{280, VXM_FLOAT32}, {400, VXM_FLOAT64}}},
    {AT(dim_info), 1, {{39, VXM_UINT8}, {524, VXM_UINT8}}},
    {AT(intent_p), 3, {{56, VXM_FLOAT32}, {80, VXM_FLOAT64}}},
    {AT(toffset), 1, {{136, VXM_FLOAT32}, {216, VXM_FLOAT64}}},
    {AT(cal_range), 2, {{124, VXM_FLOAT32}, {192, VXM_FLOAT64}}},
    {AT(slices.code), 1, {{122, VXM_UINT8}, {496, VXM_INT32}}},
    {AT(slices.start), 1, {{74, VXM_INT16}, {224, VXM_INT64}}},
    {AT(slices.end), 1, {{120, VXM_INT16}, {232, VXM_INT64}}},
    {AT(slices.duration), 1, {{132, VXM_FLOAT32}, {208, VXM_FLOAT64}}},
};
static const struct {
    size_t member, size;
    int offset[2];
} texts[] = {{AT(intent_name), 16, {328, 508}}, {AT(descrip), 80, {148, 240}}, {AT(aux_file), 24, {228, 320}}};
static const int magic_offset[] = {344, 4};

bool vxm_nifti_decode(const unsigned char *bytes, vxm_nifti *header)
{
    uint32_t size;
    memcpy(&size, bytes, sizeof size);
    *header = (vxm_nifti){.big_endian = size > 0xffff};
    size = header->big_endian ? __builtin_bswap32(size) : size;
    if (size != VXM_NIFTI1_BYTES && size != VXM_NIFTI2_BYTES)
        return false;
    const int layout = size == VXM_NIFTI2_BYTES;
    header->version = layout + 1;
    memcpy(header->magic, bytes + magic_offset[layout], 3);
    for (int i = 0; i < VXM_COUNT(texts); i++)
        memcpy((char *)header + texts[i].member, bytes + texts[i].offset[layout], texts[i].size);
    for (const field *f = fields; f < fields + VXM_COUNT(fields); f++) {
        const vxm_type type = f->stored[layout].type;
        _Alignas(8) unsigned char aligned[12 * 8];
        memcpy(aligned, bytes + f->stored[layout].offset, (size_t)f->count * (size_t)vxm_type_size(type));
        if (header->big_endian)
            vxm_swap_bytes(f->count, vxm_type_size(type), aligned);
        vxm_to_doubles(f->count, type, aligned, (double *)((char *)header + f->member));
    }
    return true;
}

void vxm_nifti_encode(const vxm_nifti *header, unsigned char *bytes)
{
    const int layout = header->version - 1;
    const uint32_t size = layout ? VXM_NIFTI2_BYTES : VXM_NIFTI1_BYTES;
    memcpy(bytes, &size, sizeof size);
    memcpy(bytes + magic_offset[layout], header->magic, 4);
    if (layout)
        memcpy(bytes + 8, (const char[]){'\r', '\n', 26, '\n'}, 4);
    for (int i = 0; i < VXM_COUNT(texts); i++)
        memcpy(bytes + texts[i].offset[layout], (const char *)header + texts[i].member, texts[i].size);
    for (const field *f = fields; f < fields + VXM_COUNT(fields); f++) {
        const vxm_type type = f->stored[layout].type;
        const size_t width = (size_t)vxm_type_size(type);
        for (int i = 0; i < f->count; i++) {
            const double value = ((const double *)((const char *)header + f->member))[i];
            const float narrow = (float)value;
            const int64_t whole = fabs(value) < 0x1p62 ? (int64_t)value : 0;
            const void *from = type == VXM_FLOAT64   ? (const void *)&value
                               : type == VXM_FLOAT32 ? (const void *)&narrow
                                                     : (const void *)&whole;
            memcpy(bytes + f->stored[layout].offset + (size_t)i * width, from, width);
        }
    }
}

int vxm_nifti_datatype(vxm_type type)
{
    static const int codes[] = {2, 256, 512, 4, 768, 8, 16, 1280, 1024, 0, 64};
    return codes[type];
}

void vxm_nifti_get_qform(const vxm_nifti *header, vxm_placement *placement)
{
    const double *q = header->quatern;
    const double squares = q[0] * q[0] + q[1] * q[1] + q[2] * q[2];
    const bool half_turn = squares > 1 - 1e-7;
    const double scale = half_turn ? 1 / sqrt(squares) : 1;
    const double a = half_turn ? 0 : sqrt(1 - squares);
    const double b = q[0] * scale;
    const double c = q[1] * scale;
    const double d = q[2] * scale;
    const double rotation[3][3] = {{a * a + b * b - c * c - d * d, 2 * (b * c - a * d), 2 * (b * d + a * c)},
                                   {2 * (b * c + a * d), a * a + c * c - b * b - d * d, 2 * (c * d - a * b)},
                                   {2 * (b * d - a * c), 2 * (c * d + a * b), a * a + d * d - b * b - c * c}};
    for (int row = 0; row < 3; row++) {
        for (int column = 0; column < 3; column++) {
            const double step = header->pixdim[column + 1] != 0 ? fabs(header->pixdim[column + 1]) : 1;
            const double flip = column == 2 && header->pixdim[0] < 0 ? -1 : 1;
            placement->matrix[row][column] = rotation[row][column] * step * flip;
        }
        placement->matrix[row][3] = header->qoffset[row];
    }
}

void vxm_nifti_set_qform(vxm_nifti *header, const vxm_placement *placement)
{
    const double(*m)[4] = placement->matrix;
    const double determinant = m[0][0] * (m[1][1] * m[2][2] - m[1][2] * m[2][1]) -
                               m[0][1] * (m[1][0] * m[2][2] - m[1][2] * m[2][0]) +
                               m[0][2] * (m[1][0] * m[2][1] - m[1][1] * m[2][0]);
    double r[3][3];
    header->pixdim[0] = determinant < 0 ? -1 : 1;
    for (int column = 0; column < 3; column++) {
        const double length =
            sqrt(m[0][column] * m[0][column] + m[1][column] * m[1][column] + m[2][column] * m[2][column]);
        header->pixdim[column + 1] = length;
        header->qoffset[column] = m[column][3];
        for (int row = 0; row < 3; row++)
            r[row][column] = m[row][column] / length * (column == 2 ? header->pixdim[0] : 1);
    }
    /* Row i holds 4 q[i] q[j]; the one with the largest diagonal is the best conditioned. */
    const double products[4][4] = {
        {1 + r[0][0] + r[1][1] + r[2][2], r[2][1] - r[1][2], r[0][2] - r[2][0], r[1][0] - r[0][1]},
        {r[2][1] - r[1][2], 1 + r[0][0] - r[1][1] - r[2][2], r[0][1] + r[1][0], r[0][2] + r[2][0]},
        {r[0][2] - r[2][0], r[0][1] + r[1][0], 1 - r[0][0] + r[1][1] - r[2][2], r[1][2] + r[2][1]},
        {r[1][0] - r[0][1], r[0][2] + r[2][0], r[1][2] + r[2][1], 1 - r[0][0] - r[1][1] + r[2][2]}};
    int best = 0;
    for (int i = 1; i < 4; i++)
        best = products[i][i] > products[best][best] ? i : best;
    const double divisor = (products[best][0] < 0 ? -2 : 2) * sqrt(products[best][best]);
    for (int i = 0; i < 3; i++)
        header->quatern[i] = products[best][i + 1] / divisor;
}
