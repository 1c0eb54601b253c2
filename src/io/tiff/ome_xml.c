/* OME-XML: parsing the parts that say where planes lie and how large voxels are, and writing them. */
#include "base/os.h"
#include "io/extras.h"
#include "io/tiff/ome.h"

#include <expat.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct parsing {
    const vxm_array *array;
    vxm_owner *owner;
    XML_Parser parser;
    vxm_ome *ome;
    int64_t wanted;
    int depth;
    bool in_image;
    vxm_ome_run *run; /* the last */
    int extra;        /* that the open element holds, or -1 */
    vxm_phrase own_id, text;
} parsing;

bool vxm_is_ome(const char *text)
{
    return text[strspn(text, "\xef\xbb\xbf \t\r\n")] == '<' && (strstr(text, "<OME") || strstr(text, ":OME "));
}

static const char *attribute(const char **attributes, const char *name, const char *absent)
{
    const char *value = vxm_option(attributes, name);
    return value ? value : absent;
}

/* 0 unless it is a number above 0. */
static double measure(const char **attributes, const char *name)
{
    const char *end;
    const double value = vxm_os_parse_number(attribute(attributes, name, ""), &end);
    return isfinite(value) && value > 0 ? value : 0;
}

static vxm_status read_count(const parsing *p, const char **attributes, const char *name, int64_t least, int64_t *count)
{
    const char *text = attribute(attributes, name, least ? "" : "0");
    const char *end;
    const double value = vxm_os_parse_number(text, &end);
    if (end == text || value != floor(value) || value < (double)least || value > VXM_MAX_SIDE)
        return VXM_BAD_FILE(p->array, "is damaged: its OME-XML states %s as '%.40s'. Export it again", name, text);
    *count = (int64_t)value;
    return VXM_OK;
}

static vxm_status read_pixels(const parsing *p, const char **attributes)
{
    vxm_info *info = &p->ome->info;
    const char *order = attribute(attributes, "DimensionOrder", "");
    if (strlen(order) != 5 || !strchr(order + 2, 'Z') || !strchr(order + 2, 'C') || !strchr(order + 2, 'T'))
        return VXM_BAD_FILE(p->array, "is damaged: its OME-XML states the order '%.40s'. Export it again", order);
    for (int i = 0; i < 3; i++)
        p->ome->order[i] = (char)(order[i + 2] - 'A' + 'a');
    for (int axis = 0; axis < VXM_AXES; axis++)
        VXM_TRY(read_count(p, attributes, vxm_phrase_of("Size%c", "XYZCT"[axis]).text, 1, &info->size[axis]));
    for (int axis = 0; axis < 3; axis++) {
        const vxm_phrase name = vxm_phrase_of("PhysicalSize%c", "XYZ"[axis]);
        const double size = measure(attributes, name.text);
        const vxm_unit unit = vxm_unit_named(attribute(attributes, vxm_phrase_of("%sUnit", name.text).text, "um"));
        if (axis == VXM_X && size > 0)
            info->unit = unit;
        if ((axis == VXM_X || info->voxel_size[VXM_X] > 0) && !unit == !info->unit)
            info->voxel_size[axis] = vxm_length_in(size, unit, info->unit);
    }
    info->time_step =
        measure(attributes, "TimeIncrement") * vxm_seconds_in(attribute(attributes, "TimeIncrementUnit", "s"));
    return VXM_OK;
}

static vxm_status read_run(parsing *p, const char **attributes)
{
    vxm_ome_run *run;
    VXM_NEW(p->owner, run, 1);
    for (int axis = VXM_Z; axis < VXM_AXES; axis++)
        VXM_TRY(read_count(p, attributes, vxm_phrase_of("First%c", "XYZCT"[axis]).text, 0, &run->first[axis]));
    VXM_TRY(read_count(p, attributes, "IFD", 0, &run->directory));
    const char *count = vxm_option(attributes, "NumPlanes") ? "NumPlanes" : "PlaneCount"; /* its name until 2009 */
    run->planes = vxm_option(attributes, "IFD") ? 1 : -1;
    if (vxm_option(attributes, count))
        VXM_TRY(read_count(p, attributes, count, 0, &run->planes));
    *(p->run ? &p->run->next : &p->ome->runs) = run;
    p->run = run;
    return VXM_OK;
}

static vxm_status keep_name(const parsing *p, const char *name, const char **kept)
{
    char *copy = NULL;
    if (name)
        VXM_TRY(vxm_own_text(p->owner, &copy, "%s", name));
    *kept = copy;
    return VXM_OK;
}

static const char *local_name(const char *name)
{
    return strchr(name, ':') ? strchr(name, ':') + 1 : name;
}

static vxm_status read_element(parsing *p, const char *name, const char **attributes)
{
    p->text.text[0] = '\0';
    p->extra = strcmp(name, "M") == 0 ? vxm_find_name(attribute(attributes, "K", ""), vxm_extra_names) : -1;
    if (++p->depth > VXM_OME_MOST_DEPTH)
        return VXM_BAD_FILE(p->array, "has XML nested past the limit of %d levels", VXM_OME_MOST_DEPTH);
    if (p->depth == 1)
        p->own_id = vxm_phrase_of("%s", attribute(attributes, "UUID", ""));
    if (p->depth == 2)
        p->in_image = strcmp(name, "Image") == 0 && p->ome->image_count++ == p->wanted;
    if (p->depth == 2 && strcmp(name, "BinaryOnly") == 0)
        return keep_name(p, vxm_option(attributes, "MetadataFile"), &p->ome->metadata_file);
    if (p->in_image && p->depth == 3 && strcmp(name, "Pixels") == 0)
        return read_pixels(p, attributes);
    if (p->in_image && p->depth == 4 && strcmp(name, "TiffData") == 0)
        return read_run(p, attributes);
    if (p->in_image && p->run && strcmp(name, "UUID") == 0)
        return keep_name(p, vxm_option(attributes, "FileName"), &p->run->file);
    return VXM_OK;
}

static void on_start(void *state, const char *name, const char **attributes)
{
    parsing *p = state;
    if (read_element(p, local_name(name), attributes) != VXM_OK)
        XML_StopParser(p->parser, XML_FALSE);
}

static void on_text(void *state, const char *text, int length)
{
    parsing *p = state;
    if (p->in_image || p->extra >= 0)
        vxm_append(p->text.text, sizeof p->text.text, "%.*s", length, text);
}

static void on_end(void *state, const char *name)
{
    parsing *p = state;
    /* A file that has been renamed still knows itself by its identifier. */
    if (p->in_image && p->run && strcmp(local_name(name), "UUID") == 0 && *p->own_id.text &&
        strstr(p->text.text, p->own_id.text))
        p->run->file = NULL;
    if (p->extra >= 0 && p->ome->image_count == 1)
        vxm_array_note_extra((vxm_array *)p->array, (vxm_extra)p->extra, p->text.text);
    p->extra = -1;
    p->depth--;
}

static void on_doctype(void *state, const char *name, const char *system, const char *public, int has_subset)
{
    (void)name, (void)system, (void)public;
    const parsing *p = state;
    if (has_subset && VXM_BAD_FILE(p->array, "defines XML entities, which OME-XML never does. Export it again"))
        XML_StopParser(p->parser, XML_FALSE);
}

static void free_parser(void *parser)
{
    XML_ParserFree(parser);
}

vxm_status vxm_ome_parse(const vxm_array *array, vxm_owner *owner, const char *xml, int64_t image, vxm_ome *ome)
{
    *ome = (vxm_ome){0};
    if (strlen(xml) > VXM_OME_MOST_BYTES)
        return VXM_BAD_FILE(array, "has more than the limit of %s of XML", vxm_bytes_text(VXM_OME_MOST_BYTES).text);
    parsing p = {
        .array = array, .owner = owner, .parser = XML_ParserCreate(NULL), .ome = ome, .wanted = image, .extra = -1};
    if (!p.parser)
        return VXM_FAIL(array->host, VXM_ERROR_SPACE, "out of memory while opening %s", array->path);
    VXM_TRY(vxm_defer(owner, free_parser, p.parser));
    XML_SetUserData(p.parser, &p);
    XML_SetElementHandler(p.parser, on_start, on_end);
    XML_SetCharacterDataHandler(p.parser, on_text);
    XML_SetStartDoctypeDeclHandler(p.parser, on_doctype);
    xml += strspn(xml, " \t\r\n");
    if (XML_Parse(p.parser, xml, (int)strlen(xml), XML_TRUE) == XML_STATUS_OK)
        return VXM_OK;
    VXM_TRY(vxm_checkpoint(array->host));
    return VXM_BAD_FILE(array, "is damaged: its OME-XML is not valid (%s). Export it again",
                        XML_ErrorString(XML_GetErrorCode(p.parser)));
}

#define ADD(...) vxm_append(xml, size, __VA_ARGS__)

static void add_pixels(const vxm_info *info, const char *type, char *xml, size_t size)
{
    static const char *const units[] = {"reference frame", "&#197;", "nm", "&#181;m", "mm", "cm", "m", "in"};
    ADD("<Pixels ID=\"Pixels:0\" DimensionOrder=\"XYCZT\" Type=\"%s\" BigEndian=\"false\"", type);
    for (int axis = 0; axis < VXM_AXES; axis++) {
        const char letter = "XYZCT"[axis];
        ADD(" Size%c=\"%" PRId64 "\"", letter, info->size[axis]);
        if (axis <= VXM_Z && info->voxel_size[axis] > 0)
            ADD(" PhysicalSize%c=\"%.15g\" PhysicalSize%cUnit=\"%s\"", letter, info->voxel_size[axis], letter,
                units[info->unit]);
    }
    if (info->time_step > 0)
        ADD(" TimeIncrement=\"%.15g\" TimeIncrementUnit=\"s\"", info->time_step);
    ADD(">");
    for (int64_t channel = 0; channel < info->size[VXM_C]; channel++) {
        size -= strlen(xml);
        xml += strlen(xml);
        ADD("<Channel ID=\"Channel:0:%" PRId64 "\" SamplesPerPixel=\"1\"/>", channel);
    }
    ADD("<TiffData IFD=\"0\" PlaneCount=\"%" PRId64 "\"/></Pixels>", info->size[VXM_Z] * vxm_info_frames(info));
}

vxm_status vxm_ome_describe(const vxm_writer *writer, char **description)
{
    const vxm_info *info = &writer->info;
    if (info->type > VXM_FLOAT32 && info->type != VXM_FLOAT64)
        return VXM_FAIL(writer->host, VXM_ERROR_USAGE, "OME-TIFF cannot hold %s. Add --type %s, or write a .zarr",
                        vxm_type_names[info->type], vxm_type_names[vxm_kernel_type(info->type)]);
    char *xml;
    const size_t size = 4096 + 64 * (size_t)info->size[VXM_C];
    VXM_NEW(writer->owner, xml, (int64_t)size);
    ADD("<?xml version=\"1.0\" encoding=\"UTF-8\"?><OME xmlns=\"http://www.openmicroscopy.org/Schemas/OME/2016-06\" "
        "Creator=\"voxmill " VXM_VERSION "\"><Image ID=\"Image:0\">");
    add_pixels(info,
               info->type == VXM_FLOAT32   ? "float"
               : info->type == VXM_FLOAT64 ? "double"
                                           : vxm_type_names[info->type],
               xml, size);
    const bool extras = info->kind != VXM_INTENSITIES || vxm_info_placement(info);
    ADD(extras ? "<AnnotationRef ID=\"Annotation:0\"/></Image><StructuredAnnotations>"
                 "<MapAnnotation ID=\"Annotation:0\" Namespace=\"voxmill\"><Value>"
               : "</Image>");
    vxm_extras found;
    VXM_TRY(vxm_make_extras(writer->owner, info, VXM_SAYS_UNKNOWN_SIZE, &found));
    for (int extra = 0; extra < VXM_EXTRA_METADATA; extra++) {
        if (found.text[extra])
            ADD("<M K=\"%s\">%s</M>", vxm_extra_names[extra], found.text[extra]);
    }
    ADD("%s</OME>", extras ? "</Value></MapAnnotation></StructuredAnnotations>" : "");
    *description = xml;
    return VXM_OK;
}
