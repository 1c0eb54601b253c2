/* The OME-XML that voxmill writes. */
#include "io/formats/tiff/describe.h"

#include "base/os.h"

#include <inttypes.h>
#include <string.h>

/* Has room for all that is added. */
typedef struct xml {
    char *end;
    size_t room;
} xml;

static void add(xml *out, const char *format, ...) VXM_PRINTF(2, 3);
static void add(xml *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vxm_os_format(out->end, out->room, format, arguments);
    va_end(arguments);
    out->room -= strlen(out->end);
    out->end += strlen(out->end);
}

static size_t escaped_size(const char *text)
{
    return text ? 5 * strlen(text) : 0;
}

/* XML has no way to hold most control characters, so they become spaces. */
static void add_escaped(xml *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("<>&\"\t\n\r", *text)) {
            add(out, "&#%d;", *text);
        } else {
            *out->end++ = (char)((unsigned char)*text < ' ' ? ' ' : *text);
            out->room--;
        }
    }
}

static void add_channel(xml *out, int64_t number, const vxm_channel *channel)
{
    add(out, "<Channel ID=\"Channel:0:%" PRId64 "\" SamplesPerPixel=\"1\"", number);
    if (channel->name) {
        add(out, " Name=\"");
        add_escaped(out, channel->name);
        add(out, "\"");
    }
    if (channel->excitation > 0)
        add(out, " ExcitationWavelength=\"%.15g\" ExcitationWavelengthUnit=\"nm\"", channel->excitation);
    if (channel->emission > 0)
        add(out, " EmissionWavelength=\"%.15g\" EmissionWavelengthUnit=\"nm\"", channel->emission);
    if (channel->colour)
        add(out, " Color=\"%" PRId32 "\"", (int32_t)(channel->colour << 8 | 255));
    add(out, "/>");
}

static void add_first_plane(xml *out, const vxm_metadata *metadata)
{
    if (!metadata->has_stage_position && metadata->time_offset == 0)
        return;
    add(out, "<Plane TheZ=\"0\" TheT=\"0\" TheC=\"0\"");
    if (metadata->time_offset != 0)
        add(out, " DeltaT=\"%.15g\" DeltaTUnit=\"s\"", metadata->time_offset);
    for (int axis = 0; axis < 3 && metadata->has_stage_position; axis++)
        add(out, " Position%c=\"%.15g\" Position%cUnit=\"&#181;m\"", "XYZ"[axis], metadata -> stage_position[axis],
            "XYZ"[axis]);
    add(out, "/>");
}

static void add_pixels(xml *out, const vxm_info *info)
{
    static const char *const units[] = {"reference frame", "&#197;", "nm", "&#181;m", "mm", "cm", "m", "in"};
    const vxm_metadata *metadata = vxm_metadata_of(info);
    const char *type = info->type == VXM_FLOAT32 ? "float" : vxm_type_names[info->type];
    add(out, "<Pixels ID=\"Pixels:0\" DimensionOrder=\"XYCZT\" Type=\"%s\" BigEndian=\"false\"",
        info->type == VXM_FLOAT64 ? "double" : type);
    for (int axis = 0; axis < VXM_AXES; axis++) {
        const char letter = "XYZCT"[axis];
        add(out, " Size%c=\"%" PRId64 "\"", letter, info->size[axis]);
        if (axis <= VXM_Z && info->voxel_size[axis] > 0)
            add(out, " PhysicalSize%c=\"%.15g\" PhysicalSize%cUnit=\"%s\"", letter, info->voxel_size[axis], letter,
                units[info->unit]);
    }
    if (info->time_step > 0)
        add(out, " TimeIncrement=\"%.15g\" TimeIncrementUnit=\"s\"", info->time_step);
    add(out, ">");
    for (int64_t c = 0; c < info->size[VXM_C]; c++)
        add_channel(out, c, c < metadata->channel_count ? &metadata->channels[c] : &(vxm_channel){0});
    add(out, "<TiffData IFD=\"0\" PlaneCount=\"%" PRId64 "\"/>", info->size[VXM_Z] * vxm_info_frames(info));
    add_first_plane(out, metadata);
    add(out, "</Pixels>");
}

static void end_image(xml *out, const vxm_extras *extras)
{
    bool any = false;
    for (int extra = 0; extra < VXM_EXTRAS; extra++) {
        if (!extras->text[extra])
            continue;
        if (!any)
            add(out, "<AnnotationRef ID=\"Annotation:0\"/></Image><StructuredAnnotations>"
                     "<MapAnnotation ID=\"Annotation:0\" Namespace=\"voxmill\"><Value>");
        any = true;
        add(out, "<M K=\"%s\">", vxm_extra_names[extra]);
        add_escaped(out, extras->text[extra]);
        add(out, "</M>");
    }
    add(out, "%s</OME>", any ? "</Value></MapAnnotation></StructuredAnnotations>" : "</Image>");
}

vxm_status vxm_ome_describe(const vxm_writer *writer, char **description)
{
    const vxm_info *info = &writer->info;
    const vxm_metadata *metadata = vxm_metadata_of(info);
    vxm_extras extras;
    if (info->type > VXM_FLOAT32 && info->type != VXM_FLOAT64)
        return VXM_FAIL(writer->runtime, VXM_ERROR_USAGE, "OME-TIFF cannot hold %s. Add --type %s, or write a .zarr",
                        vxm_type_names[info->type], vxm_type_names[vxm_kernel_type(info->type)]);
    VXM_TRY(vxm_make_extras(writer->owner, info,
                            VXM_SAYS_UNKNOWN_SIZE | VXM_SAYS_DESCRIPTION | VXM_SAYS_CHANNELS | VXM_SAYS_STAGE_POSITION |
                                VXM_SAYS_TIME_OFFSET,
                            &extras));
    xml out = {.room = 4096 + 64 * (size_t)info->size[VXM_C] + escaped_size(metadata->description)};
    for (int64_t c = 0; c < metadata->channel_count; c++)
        out.room += 256 + escaped_size(metadata->channels[c].name);
    for (int extra = 0; extra < VXM_EXTRAS; extra++)
        out.room += escaped_size(extras.text[extra]);
    VXM_NEW(writer->owner, *description, (int64_t)out.room);
    out.end = *description;
    add(&out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?><OME xmlns=\"http://www.openmicroscopy.org/Schemas/OME/"
              "2016-06\" Creator=\"voxmill " VXM_VERSION "\"><Image ID=\"Image:0\">");
    if (metadata->description) {
        add(&out, "<Description>");
        add_escaped(&out, metadata->description);
        add(&out, "</Description>");
    }
    add_pixels(&out, info);
    end_image(&out, &extras);
    return VXM_OK;
}
