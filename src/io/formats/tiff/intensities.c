/* Stored integers that stand for other values: ImageJ's intensity calibration, and the scale of a gel scanner. They
 * are read through a table of floats. --stored-type asks for the integers themselves. */
#include "base/elementary.h"
#include "io/formats/tiff/flavours.h"

#include <math.h>

enum { TAG_GEL_SCALE = 33446, GEL_SQUARE_ROOT = 2, GEL_LINEAR = 128 };

/* As ImageJ numbers them. */
enum {
    LINE,
    POLYNOMIAL_2,
    POLYNOMIAL_3,
    POLYNOMIAL_4,
    EXPONENTIAL,
    POWER,
    LOGARITHM,
    RODBARD,
    GAMMA_VARIATE,
    SHIFTED_LOGARITHM,
    INVERSE_RODBARD,
    DECAY,
    GAUSSIAN,
    RECOVERY,
    OPTICAL_DENSITY = 21
};

static double evaluate(int function, const double c[5], double x)
{
    switch (function) {
    case EXPONENTIAL:
        return c[0] * vxm_exp(c[1] * x);
    case POWER:
        return x == 0 ? 0 : c[0] * vxm_pow(x, c[1]);
    case LOGARITHM:
        return x == 0 ? -1000 * c[0] : c[0] * vxm_log(c[1] * x);
    case RODBARD:
        return c[3] + (c[0] - c[3]) / (1 + vxm_pow(x / c[2], c[1]));
    case GAMMA_VARIATE:
        return x <= c[0] ? 0 : c[1] * vxm_pow(x - c[0], c[2]) * vxm_exp((c[0] - x) / c[3]);
    case SHIFTED_LOGARITHM:
        return x <= c[2] ? NAN : c[0] + c[1] * vxm_log(x - c[2]);
    case INVERSE_RODBARD:
        return x >= c[3] || x < c[0] ? 0 : c[2] * vxm_pow((x - c[0]) / (c[3] - x), 1 / c[1]);
    case DECAY:
        return c[0] * vxm_exp(-c[1] * x) + c[2];
    case GAUSSIAN:
        return c[0] + (c[1] - c[0]) * vxm_exp(-(x - c[2]) * (x - c[2]) / (2 * c[3] * c[3]));
    case RECOVERY:
        return c[0] * (1 - vxm_exp(-c[1] * x)) + c[2];
    case OPTICAL_DENSITY:
        return vxm_log10(255 / fmax(x, 0.5));
    default:
        return c[0] + x * (c[1] + x * (c[2] + x * (c[3] + x * c[4])));
    }
}

static vxm_status make_table(vxm_array *array, int function, const double c[5], bool clips, vxm_tiff_image *image)
{
    const vxm_type type = image->layout.type;
    if (array->options->stored_type || (type != VXM_UINT8 && type != VXM_UINT16 && type != VXM_INT16))
        return VXM_OK;
    const int count = 1 << 8 * vxm_type_size(type);
    VXM_NEW(array->owner, image->values, count);
    for (int stored = 0; stored < count; stored++) {
        /* ImageJ holds signed integers with 32768 added, and calibrates what it holds. */
        const double value = evaluate(function, c, type == VXM_INT16 ? stored ^ 0x8000 : stored);
        image->values[stored] = (float)(clips && value < 0 ? 0 : value);
    }
    VXM_FILE_NOTICE(array, VXM_NOTE,
                    "%s: applying its intensity calibration; --stored-type %s gives the stored integers", array->path,
                    vxm_type_names[type]);
    return VXM_OK;
}

vxm_status vxm_imagej_read_intensities(vxm_array *array, const char *const *keys, vxm_tiff_image *image)
{
    const double function = vxm_leading_number(vxm_option(keys, "cf"), -1);
    const char *clips = vxm_option(keys, "zeroclip");
    const vxm_type type = image->layout.type;
    double c[5];
    for (int i = 0; i < 5; i++) {
        const bool used = function > POLYNOMIAL_4 || i <= function + 1;
        c[i] = used ? vxm_leading_number(vxm_option(keys, vxm_phrase_of("c%d", i).text), 0) : 0;
    }
    if (function == LINE && c[1] == 1) {
        image->offset_by_half = type == VXM_UINT16 && c[0] == -32768;
        if (image->offset_by_half || c[0] == (type == VXM_INT16 ? -32768 : 0))
            return VXM_OK;
    }
    const bool fitted = function >= LINE && function <= RECOVERY && vxm_option(keys, "c1");
    if (!fitted && !(function == OPTICAL_DENSITY && type == VXM_UINT8))
        return VXM_OK;
    return make_table(array, (int)function, c, clips && *clips == 't', image);
}

vxm_status vxm_gel_read(vxm_array *array, const vxm_tiff_tags *tags, vxm_tiff_image *image)
{
    vxm_blob form, scale;
    VXM_TRY(vxm_tiff_load_tag(tags, VXM_TAG_GEL_FORM, 0, &form));
    VXM_TRY(vxm_tiff_load_tag(tags, TAG_GEL_SCALE, 0, &scale));
    const int64_t kind = vxm_blob_integer(&form, 0, (int)VXM_MIN(form.size, 4));
    double c[5] = {0};
    if ((kind != GEL_SQUARE_ROOT && kind != GEL_LINEAR) || !vxm_blob_integer(&scale, 4, 4))
        return VXM_OK;
    c[kind == GEL_LINEAR ? 1 : 2] = (double)vxm_blob_integer(&scale, 0, 4) / (double)vxm_blob_integer(&scale, 4, 4);
    return make_table(array, POLYNOMIAL_2, c, false, image);
}
