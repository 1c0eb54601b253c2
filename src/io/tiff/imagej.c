/* ImageJ's description: lines of key=value in the first page. Keys that start with voxmill_ carry what ImageJ has no
 * word for; it ignores them. */
#include "base/os.h"
#include "io/extras.h"
#include "io/tiff/tiff.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static vxm_phrase value_of(const char *description, const char *key)
{
    const vxm_phrase start = vxm_phrase_of("\n%s=", key);
    const char *at = strstr(description, start.text);
    if (!at)
        return (vxm_phrase){{0}};
    at += strlen(start.text);
    return vxm_phrase_of("%.*s", (int)VXM_MIN(strcspn(at, "\r\n"), sizeof start.text), at);
}

static double number_of(const char *description, const char *key, double absent)
{
    const vxm_phrase text = value_of(description, key);
    const char *end;
    const double value = vxm_os_parse_number(text.text, &end);
    return end != text.text && isfinite(value) ? value : absent;
}

static vxm_status read_dimensions(vxm_array *array, const char *description, vxm_tiff_image *image)
{
    const double images = number_of(description, "images", (double)image->page_count);
    const double frames = number_of(description, "frames", 1);
    double channels = number_of(description, "channels", 1);
    if (image->layout.samples == channels && frames * number_of(description, "slices", 1) == images)
        channels = 1; /* some writers count the samples of an RGB page as channels */
    const double slices = number_of(description, "slices", floor(images / (channels * frames)));
    const double sizes[] = {frames, slices, channels};
    bool whole = frames * slices * channels == images && images <= VXM_TIFF_MOST_PAGES;
    for (int d = 0; d < 3; d++)
        whole = whole && sizes[d] >= 1 && sizes[d] == floor(sizes[d]);
    if (images > (double)image->page_count)
        VXM_TRY(vxm_tiff_extend(array, image, (int64_t)fmin(images, 0x1p53)));
    if (whole && images == (double)image->page_count) {
        for (int d = 0; d < 3; d++) {
            if (sizes[d] > 1)
                vxm_array_add_dimension(array, "tzc"[d], (int64_t)sizes[d], 1);
        }
        return VXM_OK;
    }
    if (!array->options->axes)
        return VXM_BAD_FILE(array,
                            "states %g channels, %g slices and %g frames, but has %" PRId64
                            " pages. Say what they are with --axes, such as z,y,x",
                            channels, slices, frames, image->page_count);
    vxm_array_add_dimension(array, 'z', image->page_count, 1);
    return VXM_OK;
}

static void read_voxel_size(vxm_array *array, const char *description, vxm_tiff_resolution resolution)
{
    vxm_info *info = &array->info;
    const vxm_phrase unit = value_of(description, "unit");
    const double spacing = fabs(number_of(description, "spacing", 1));
    info->unit = vxm_unit_named(unit.text);
    const double sizes[3] = {resolution.x > 0 ? 1 / resolution.x : 1, resolution.y > 0 ? 1 / resolution.y : 1, spacing};
    /* ImageJ falls back on the tags' own unit. */
    if (!*unit.text && resolution.unit == RESUNIT_CENTIMETER && resolution.x > 0) {
        vxm_tiff_plain_voxel_size(info, resolution);
        return;
    }
    if (!info->unit && sizes[0] == 1 && sizes[1] == 1 && sizes[2] == 1)
        return;
    for (int axis = 0; axis < 3; axis++) {
        const vxm_unit own = vxm_unit_named(value_of(description, vxm_phrase_of("%cunit", "xyz"[axis]).text).text);
        info->voxel_size[axis] = own && info->unit ? vxm_length_in(sizes[axis], own, info->unit) : sizes[axis];
    }
}

static void read_time_step(vxm_info *info, const char *description)
{
    const vxm_phrase unit = value_of(description, "tunit");
    info->time_step = fmax(number_of(description, "finterval", 0), 0) * (*unit.text ? vxm_seconds_in(unit.text) : 1);
}

vxm_status vxm_imagej_read(vxm_array *array, const char *description, vxm_tiff_resolution resolution,
                           vxm_tiff_image *image)
{
    vxm_info *info = &array->info;
    VXM_TRY(read_dimensions(array, description, image));
    read_voxel_size(array, description, resolution);
    read_time_step(info, description);
    for (int extra = 0; extra < VXM_EXTRAS; extra++)
        VXM_TRY(vxm_array_note_extra(array, (vxm_extra)extra, value_of(description, vxm_extra_names[extra]).text));

    const double function = number_of(description, "cf", -1);
    image->offset_by_half = function == 0 && image->layout.type == VXM_UINT16 &&
                            number_of(description, "c0", 0) == -32768 && number_of(description, "c1", 0) == 1;
    if (function >= 0 && !image->offset_by_half)
        VXM_FILE_NOTICE(array, VXM_WARNING,
                        "%s has an ImageJ intensity calibration, which is not applied; values are the stored ones",
                        array->path);
    return VXM_OK;
}

vxm_status vxm_imagej_describe(const vxm_writer *writer, char **description)
{
#define ADD(...) vxm_append(*description, SIZE, __VA_ARGS__)
    enum { SIZE = 2048 };
    static const char *const counts[] = {[VXM_Z] = "slices", [VXM_C] = "channels", [VXM_T] = "frames"};
    const vxm_info *info = &writer->info;
    VXM_NEW(writer->owner, *description, SIZE);
    ADD("ImageJ=1.11a\nimages=%" PRId64 "\n", info->size[VXM_Z] * vxm_info_frames(info));
    for (int axis = VXM_Z; axis <= VXM_T; axis++) {
        if (info->size[axis] > 1)
            ADD("%s=%" PRId64 "\n", counts[axis], info->size[axis]);
    }
    if (vxm_info_frames(info) > 1)
        ADD("hyperstack=true\nmode=grayscale\n");
    if (info->unit)
        ADD("unit=%s\n", info->unit == VXM_MICROMETRE ? "micron" : vxm_unit_names[info->unit]);
    if (info->voxel_size[VXM_Z] > 0)
        ADD("spacing=%.15g\n", info->voxel_size[VXM_Z]);
    if (info->time_step > 0)
        ADD("finterval=%.15g\n", info->time_step);
    if (info->kind == VXM_MASK)
        ADD("min=0\nmax=1\n"); /* or it opens black */
    vxm_extras extras;
    VXM_TRY(vxm_make_extras(writer->owner, info, 0, &extras));
    for (int extra = 0; extra < VXM_EXTRA_METADATA; extra++) {
        if (extras.text[extra])
            ADD("%s=%s\n", vxm_extra_names[extra], extras.text[extra]);
    }
    ADD("loop=false\n");
    return VXM_OK;
}
