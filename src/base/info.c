/* Types, units and limits. */
#include "base/info.h"

#include "base/elementary.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

const char *const vxm_type_names[] = {"uint8",   "int8",   "uint16", "int16",   "uint32",  "int32",
                                      "float32", "uint64", "int64",  "float16", "float64", NULL};
const char *const vxm_kind_names[] = {"intensities", "mask", "labels", NULL};
const char *const vxm_unit_names[] = {"", "angstrom", "nm", "um", "mm", "cm", "m", "inch", NULL};

static const struct {
    char sort;
    int bytes;
} types[] = {{'u', 1}, {'i', 1}, {'u', 2}, {'i', 2}, {'u', 4}, {'i', 4},
             {'f', 4}, {'u', 8}, {'i', 8}, {'f', 2}, {'f', 8}};

int vxm_type_size(vxm_type type)
{
    return types[type].bytes;
}

bool vxm_type_is_float(vxm_type type)
{
    return types[type].sort == 'f';
}

bool vxm_type_is_signed(vxm_type type)
{
    return types[type].sort != 'u';
}

bool vxm_type_of(char sort, int bytes, vxm_type *type)
{
    for (int i = 0; i < VXM_COUNT(types); i++) {
        if (types[i].sort == sort && types[i].bytes == bytes) {
            *type = (vxm_type)i;
            return true;
        }
    }
    return false;
}

vxm_type vxm_kernel_type(vxm_type type)
{
    if (vxm_type_is_float(type))
        return VXM_FLOAT32;
    return type == VXM_UINT64 ? VXM_UINT32 : type == VXM_INT64 ? VXM_INT32 : type;
}

vxm_unit vxm_unit_named(const char *name)
{
    /* ImageJ writes letters outside ASCII as escapes, and older files hold them as Latin-1. */
    static const char *const spellings[][14] = {
        [VXM_ANGSTROM] = {"angstrom", "angstroms", "A", "\u00c5", "\u212b", "\\u00C5", "\\u212B", "\xc5",
                          "\u00e5ngstr\u00f6m", "\u00c5ngstr\u00f6m"},
        [VXM_NANOMETRE] = {"nm", "nanometer", "nanometre", "nanometers", "nanometres"},
        [VXM_MICROMETRE] = {"um", "micron", "microns", "micrometer", "micrometre", "micrometers", "micrometres",
                            "\u00b5m", "\u03bcm", "\\u00B5m", "\\u03BCm", "\xb5m"},
        [VXM_MILLIMETRE] = {"mm", "millimeter", "millimetre", "millimeters", "millimetres"},
        [VXM_CENTIMETRE] = {"cm", "centimeter", "centimetre", "centimeters", "centimetres"},
        [VXM_METRE] = {"m", "meter", "metre", "meters", "metres"},
        [VXM_INCH] = {"inch", "inches", "in"},
    };
    for (int unit = 1; unit < VXM_COUNT(spellings); unit++) {
        if (vxm_find_name(name, spellings[unit]) >= 0)
            return (vxm_unit)unit;
    }
    return VXM_UNIT_UNKNOWN;
}

/* The power of ten of an SI prefix before "m", "meter" or "metre". Case matters only in symbols. */
static bool parse_si_length(const char *name, int *power)
{
    static const struct {
        const char *symbol, *prefix;
        int power;
    } prefixes[] = {{"ym", "yocto", -24}, {"zm", "zepto", -21}, {"am", "atto", -18}, {"fm", "femto", -15},
                    {"pm", "pico", -12},  {"dm", "deci", -1},   {"dam", "deca", 1},  {"hm", "hecto", 2},
                    {"km", "kilo", 3},    {"Mm", "mega", 6},    {"Gm", "giga", 9},   {"Tm", "tera", 12},
                    {"Pm", "peta", 15},   {"Em", "exa", 18},    {"Zm", "zetta", 21}, {"Ym", "yotta", 24}};
    for (int i = 0; i < VXM_COUNT(prefixes); i++) {
        const size_t length = strlen(prefixes[i].prefix);
        const bool spelt_out = strncasecmp(name, prefixes[i].prefix, length) == 0 && strlen(name + length) > 1 &&
                               vxm_unit_named(name + length) == VXM_METRE;
        *power = prefixes[i].power;
        if (spelt_out || strcmp(name, prefixes[i].symbol) == 0)
            return true;
    }
    return false;
}

bool vxm_length_unit(const char *name, vxm_unit *unit, double *factor)
{
    static const struct {
        double inches;
        const char *names[4];
    } imperial[] = {{1e-3, {"thou"}}, {12, {"ft", "foot", "feet"}}, {36, {"yd", "yard"}}, {63360, {"mi", "mile"}}};
    int power;
    *unit = vxm_unit_named(name);
    *factor = 1;
    if (parse_si_length(name, &power)) {
        *unit = power < -10 ? VXM_ANGSTROM : VXM_METRE;
        *factor = vxm_pow(10, power < -10 ? power + 10 : power);
    }
    for (int i = 0; i < VXM_COUNT(imperial); i++) {
        if (vxm_find_name(name, imperial[i].names) >= 0) {
            *unit = VXM_INCH;
            *factor = imperial[i].inches;
        }
    }
    return *unit != VXM_UNIT_UNKNOWN;
}

double vxm_seconds_in(const char *unit)
{
    static const struct {
        double seconds;
        const char *names[7];
    } units[] = {{1e-15, {"fs", "femtosecond", "femtoseconds"}},
                 {1e-12, {"ps", "picosecond", "picoseconds"}},
                 {1e-9, {"ns", "nanosecond", "nanoseconds"}},
                 {1e-6, {"us", "\u00b5s", "\u03bcs", "usec", "microsecond", "microseconds"}},
                 {1e-3, {"ms", "msec", "millisecond", "milliseconds"}},
                 {1e-2, {"cs", "centisecond"}},
                 {1e-1, {"ds", "decisecond"}},
                 {1, {"s", "sec", "second", "seconds"}},
                 {60, {"min", "minute", "minutes"}},
                 {1e3, {"ks", "kilosecond"}},
                 {3600, {"h", "hr", "hour", "hours"}},
                 {86400, {"d", "day", "days"}}};
    for (int i = 0; i < VXM_COUNT(units); i++) {
        if (vxm_find_name(unit, units[i].names) >= 0)
            return units[i].seconds;
    }
    return 0;
}

double vxm_length_in(double length, vxm_unit from, vxm_unit to)
{
    static const double angstroms[] = {1, 1, 10, 1e4, 1e7, 1e8, 1e10, 2.54e8};
    return from == to ? length : length * angstroms[from] / angstroms[to];
}

void vxm_info_set_unit(vxm_info *info, vxm_unit unit)
{
    if (info->unit == VXM_UNIT_UNKNOWN)
        return;
    for (int row = 0; row < 3; row++) {
        info->voxel_size[row] = vxm_length_in(info->voxel_size[row], info->unit, unit);
        for (int which = 0; which < 2; which++) {
            double *entries = info->placement[which].matrix[row];
            for (int column = 0; column < 4; column++)
                entries[column] = vxm_length_in(entries[column], info->unit, unit);
        }
    }
    info->unit = unit;
}

vxm_status vxm_check_size(vxm_runtime *runtime, vxm_status status, const char *what, const int64_t size[VXM_AXES])
{
    double voxels = 1;
    for (int axis = 0; axis < VXM_AXES; axis++) {
        if (size[axis] < 1 || size[axis] > VXM_MAX_SIDE)
            return VXM_FAIL(runtime, status, "%s has %" PRId64 " voxels along %c, but an axis must have 1 to %d", what,
                            size[axis], "xyzct"[axis], VXM_MAX_SIDE);
        voxels *= (double)size[axis];
    }
    if (size[VXM_C] * size[VXM_T] > VXM_MAX_FRAMES || voxels > VXM_MAX_VOXELS)
        return VXM_FAIL(runtime, status, "%s is %s, past the limit of 2^53 voxels, or %d channels times time points",
                        what, vxm_size_text(size).text, VXM_MAX_FRAMES);
    return VXM_OK;
}

int64_t vxm_info_frames(const vxm_info *info)
{
    return info->size[VXM_C] * info->size[VXM_T];
}

int64_t vxm_info_voxels(const vxm_info *info)
{
    return info->size[VXM_X] * info->size[VXM_Y] * info->size[VXM_Z] * vxm_info_frames(info);
}

int64_t vxm_info_bytes(const vxm_info *info)
{
    return vxm_info_voxels(info) * vxm_type_size(info->type);
}

const vxm_placement *vxm_info_placement(const vxm_info *info)
{
    return info->placement[0].space ? &info->placement[0] : info->placement[1].space ? &info->placement[1] : NULL;
}

vxm_phrase vxm_size_text(const int64_t size[VXM_AXES])
{
    vxm_phrase phrase = vxm_phrase_of("%" PRId64 "x%" PRId64 "x%" PRId64, size[VXM_X], size[VXM_Y], size[VXM_Z]);
    if (size[VXM_C] != 1)
        vxm_append(phrase.text, sizeof phrase.text, ", %" PRId64 " channels", size[VXM_C]);
    if (size[VXM_T] != 1)
        vxm_append(phrase.text, sizeof phrase.text, ", %" PRId64 " time points", size[VXM_T]);
    return phrase;
}
