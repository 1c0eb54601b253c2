/* Writing NRRD as ITK and 3D Slicer do: one file, with an oriented volume in the space left-posterior-superior. */
#include "io/formats/nrrd/nrrd.h"

#include <inttypes.h>
#include <string.h>

static void add_vector(vxm_text *text, const vxm_affine *world, int column, bool anatomical)
{
    for (int row = 0; row < 3; row++)
        vxm_add_text(text, "%s%.17g", row ? "," : " (", 0 + (anatomical && row < 2 ? -1 : 1) * world->m[row][column]);
    vxm_add_text(text, ")");
}

static void add_space(vxm_text *text, const vxm_info *info)
{
    const vxm_affine world = vxm_world_of(info);
    const bool anatomical = vxm_info_placement(info) && !info->origin_only;
    const char *unit = vxm_unit_names[info->unit];
    vxm_add_text(text, "%s\nspace directions:", anatomical ? "space: left-posterior-superior" : "space dimension: 3");
    for (int axis = 0; axis < VXM_AXES; axis++) {
        if (axis <= VXM_Z)
            add_vector(text, &world, axis, anatomical);
        else if (vxm_stores_axis(info, axis))
            vxm_add_text(text, " none");
    }
    if (vxm_info_placement(info)) {
        vxm_add_text(text, "\nspace origin:");
        add_vector(text, &world, 3, anatomical);
    }
    if (info->unit)
        vxm_add_text(text, "\nspace units: \"%s\" \"%s\" \"%s\"", unit, unit, unit);
    vxm_add_text(text, "\n");
}

static void add_axes(vxm_text *text, const vxm_info *info)
{
    const bool channels = vxm_stores_axis(info, VXM_C), times = vxm_stores_axis(info, VXM_T);
    vxm_add_text(text, "dimension: %d\nsizes:", 3 + channels + times);
    for (int axis = 0; axis < VXM_AXES; axis++) {
        if (vxm_stores_axis(info, axis))
            vxm_add_text(text, " %" PRId64, info->size[axis]);
    }
    vxm_add_text(text, "\nkinds: domain domain domain%s%s\n", channels ? " vector" : "", times ? " list" : "");
    if (times && info->time_step > 0)
        vxm_add_text(text, "spacings: nan nan nan%s %.17g\nunits: \"\" \"\" \"\"%s \"s\"\n", channels ? " nan" : "",
                     info->time_step, channels ? " \"\"" : "");
    if (info->voxel_size[VXM_X] > 0 || vxm_info_placement(info))
        add_space(text, info);
}

static void add_key(vxm_text *text, const char *key, const char *value)
{
    vxm_add_text(text, "%s:=", key);
    while (*value) {
        const int length = (int)strcspn(value, "\\");
        vxm_add_text(text, "%.*s%s", length, value, value[length] ? "\\\\" : "");
        value += length + (value[length] != '\0');
    }
    vxm_add_text(text, "\n");
}

vxm_status vxm_nrrd_prepare(vxm_writer *writer)
{
    vxm_info *info = &writer->info;
    vxm_text text = {.owner = writer->owner};
    vxm_extras extras;
    int compression = 0;
    if (writer->options.chunk[0])
        return VXM_FAIL(writer->runtime, VXM_ERROR_USAGE,
                        "%s has no chunks. Leave that option out, or write a .tif, .h5 or .zarr", writer->path);
    if (writer->options.compression)
        VXM_TRY(vxm_parse_choice(writer->runtime, "compression", writer->options.compression,
                                 (const char *const[]){"none", "deflate", NULL}, &compression));
    if (info->type == VXM_FLOAT16)
        info->type = VXM_FLOAT32;
    const char *type = vxm_nrrd_type_names(info->type);
    const bool plain_scanner = info->placement[0].space <= 1 && !info->placement[1].space;
    VXM_TRY(vxm_make_extras(writer->owner, info, VXM_SAYS_ORIGIN | (plain_scanner ? VXM_SAYS_MATRIX : 0), &extras));
    vxm_add_text(&text, "NRRD0004\ntype: %.*s\n", (int)strcspn(type, ","), type);
    add_axes(&text, info);
    vxm_add_text(&text, "endian: little\nencoding: %s\n", compression ? "gzip" : "raw");
    for (int extra = 0; extra < VXM_EXTRAS; extra++) {
        if (extras.text[extra])
            add_key(&text, vxm_extra_names[extra], extras.text[extra]);
    }
    vxm_add_text(&text, "\n");
    VXM_TRY(vxm_check_cancelled(writer->runtime));
    return vxm_writer_use_flat(writer, &(vxm_flat_file){text.characters, .header_bytes = (int64_t)text.length,
                                                        .gzip = compression, .plain_header = true});
}
