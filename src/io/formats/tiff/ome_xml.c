/* Parsing OME-XML: where an image's planes lie, how large its voxels are, and its metadata. */
#include "base/os.h"
#include "io/formats/tiff/ome.h"

#include <expat.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct reference {
    struct reference *next;
    char *id;
} reference;

typedef struct parsing {
    const vxm_array *array;
    vxm_owner *owner;
    XML_Parser parser;
    vxm_ome *ome;
    const char *own_id;
    int64_t wanted;
    int depth;
    bool in_image, in_wanted;
    bool names_file;  /* the open TiffData does */
    vxm_ome_run *run; /* the last */
    vxm_ome_channel **next_channel;
    reference *references;  /* from the wanted image to its annotations */
    bool annotates;         /* the open annotation is one of those */
    vxm_ome_modulo *modulo; /* that is open, and counts its labels; or NULL */
    const char **keeps;     /* where the open element's text goes; or NULL */
    const char *file_id;
    char *text;
    int64_t length, room;
} parsing;

const char *vxm_ome_file_name(const char *path)
{
    while (strpbrk(path, "/\\"))
        path = strpbrk(path, "/\\") + 1;
    return path;
}

bool vxm_is_ome(const char *text)
{
    return text[strspn(text, "\xef\xbb\xbf \t\r\n")] == '<' && (strstr(text, "<OME") || strstr(text, ":OME "));
}

static const char *attribute(const char **attributes, const char *name, const char *absent)
{
    const char *value = vxm_option(attributes, name);
    return value ? value : absent;
}

static double number(const char **attributes, const char *name, double absent)
{
    return vxm_leading_number(vxm_option(attributes, name), absent);
}

static const char *unit_of(const char **attributes, const char *name, const char *absent)
{
    return attribute(attributes, vxm_phrase_of("%sUnit", name).text, absent);
}

/* NaN if it is absent, or in an unknown unit. Without a unit of its own it has the one asked for. */
static double length_in(const char **attributes, const char *name, vxm_unit wanted)
{
    vxm_unit unit;
    double factor;
    if (!vxm_length_unit(unit_of(attributes, name, vxm_unit_names[wanted]), &unit, &factor))
        return NAN;
    return vxm_length_in(number(attributes, name, NAN) * factor, unit, wanted);
}

static double seconds(const char **attributes, const char *name)
{
    return number(attributes, name, 0) * vxm_seconds_in(unit_of(attributes, name, "s"));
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
        vxm_set_side(info, axis, number(attributes, name.text, 0), unit_of(attributes, name.text, "um"));
    }
    info->time_step = fmax(seconds(attributes, "TimeIncrement"), 0);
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

static vxm_status read_channel(parsing *p, const char **attributes)
{
    VXM_NEW(p->owner, *p->next_channel, 1);
    vxm_channel *channel = &(*p->next_channel)->channel;
    p->next_channel = &(*p->next_channel)->next;
    channel->excitation = fmax(length_in(attributes, "ExcitationWavelength", VXM_NANOMETRE), 0);
    channel->emission = fmax(length_in(attributes, "EmissionWavelength", VXM_NANOMETRE), 0);
    channel->colour = (uint32_t)(int64_t)fmod(number(attributes, "Color", 0), 0x1p32) >> 8;
    return keep_name(p, attribute(attributes, "Name", vxm_option(attributes, "Fluor")), &channel->name);
}

/* A plane's position follows the image's stage label, and replaces it. */
static void read_position(vxm_ome *ome, const char **attributes, const char *prefix)
{
    for (int axis = 0; axis < 3; axis++) {
        const double place = length_in(attributes, vxm_phrase_of("%s%c", prefix, "XYZ"[axis]).text, VXM_MICROMETRE);
        if (!isnan(place))
            ome->stage_position[axis] = place;
    }
}

static vxm_status read_in_wanted(parsing *p, const char *name, const char **attributes)
{
    vxm_ome *ome = p->ome;
    if (p->depth == 3 && strcmp(name, "Pixels") == 0)
        return read_pixels(p, attributes);
    if (p->depth == 4 && strcmp(name, "TiffData") == 0)
        return read_run(p, attributes);
    if (p->depth == 4 && strcmp(name, "Channel") == 0)
        return read_channel(p, attributes);
    if (p->run && strcmp(name, "UUID") == 0)
        return keep_name(p, vxm_option(attributes, "FileName"), &p->run->file);
    if (p->depth == 3 && strcmp(name, "Description") == 0)
        p->keeps = &ome->description;
    if (strcmp(name, "StageLabel") == 0)
        read_position(ome, attributes, "");
    if (strcmp(name, "Plane") == 0 && number(attributes, "TheZ", 0) == 0 && number(attributes, "TheC", 0) == 0 &&
        number(attributes, "TheT", 0) == 0) {
        read_position(ome, attributes, "Position");
        ome->time_offset = seconds(attributes, "DeltaT");
    }
    if (strcmp(name, "AnnotationRef") != 0 || p->depth > 4)
        return VXM_OK;
    reference *made;
    VXM_NEW(p->owner, made, 1);
    made->next = p->references;
    p->references = made;
    return vxm_own_text(p->owner, &made->id, "%s", attribute(attributes, "ID", ""));
}

static void read_annotation(parsing *p, const char *name, const char **attributes)
{
    if (p->depth == 3) {
        p->annotates = false;
        for (const reference *at = p->references; at; at = at->next)
            p->annotates |= strcmp(at->id, attribute(attributes, "ID", "")) == 0;
    }
    const int extra = strcmp(name, "M") == 0 ? vxm_find_name(attribute(attributes, "K", ""), vxm_extra_names) : -1;
    if (extra >= 0 && p->annotates)
        p->keeps = &p->ome->extras.text[extra];
    if (p->modulo && strcmp(name, "Label") == 0)
        p->modulo->size++;
    if (!p->annotates || (strcmp(name, "ModuloAlongZ") != 0 && strcmp(name, "ModuloAlongT") != 0))
        return;
    vxm_ome_modulo *modulo = &p->ome->modulo[name[strlen(name) - 1] == 'Z' ? VXM_Z : VXM_T];
    const double steps =
        (number(attributes, "End", NAN) - number(attributes, "Start", 0)) / number(attributes, "Step", 1);
    modulo->type = vxm_phrase_of("%.40s", attribute(attributes, "Type", "other"));
    modulo->size = steps >= 0 && steps < VXM_MAX_SIDE ? (int64_t)(steps + 1.001) : 0;
    p->modulo = modulo->size ? NULL : modulo;
}

static void count_share(const parsing *p, vxm_ome_share *share)
{
    const int64_t image = p->ome->image_count - 1;
    if (share->count && share->last == image)
        return;
    share->last = image;
    if (share->count++ == 0)
        share->first = image;
}

/* Of every image: its place in the list, and whether the array's file holds planes of it. */
static void read_image_element(parsing *p, const char *name, const char **attributes)
{
    vxm_ome *ome = p->ome;
    if (p->depth == 3 && strcmp(name, "Pixels") == 0 && ome->image_count <= VXM_TIFF_LISTED)
        vxm_append(ome->list.text, sizeof ome->list.text, "%s%" PRId64 " is %.0fx%.0fx%.0f",
                   ome->image_count > 1 ? "; " : "", ome->image_count - 1, number(attributes, "SizeX", 0),
                   number(attributes, "SizeY", 0), number(attributes, "SizeZ", 0));
    if (strcmp(name, "UUID") != 0)
        return;
    p->names_file = true;
    p->keeps = &p->file_id;
    if (strcmp(vxm_ome_file_name(attribute(attributes, "FileName", "")), vxm_ome_file_name(p->array->path)) == 0)
        count_share(p, &ome->by_name);
}

static vxm_status read_element(parsing *p, const char *name, const char **attributes)
{
    p->keeps = NULL;
    p->length = 0;
    if (++p->depth > VXM_OME_MOST_DEPTH)
        return VXM_BAD_FILE(p->array, "has XML nested past the limit of %d levels", VXM_OME_MOST_DEPTH);
    if (p->depth == 1)
        p->ome->id = vxm_phrase_of("%s", attribute(attributes, "UUID", ""));
    if (p->depth == 2) {
        p->in_image = strcmp(name, "Image") == 0;
        p->in_wanted = p->in_image && p->ome->image_count++ == p->wanted;
    }
    if (p->depth == 2 && strcmp(name, "BinaryOnly") == 0)
        return keep_name(p, vxm_option(attributes, "MetadataFile"), &p->ome->metadata_file);
    (p->in_image ? read_image_element : read_annotation)(p, name, attributes);
    return p->in_wanted ? read_in_wanted(p, name, attributes) : VXM_OK;
}

static void on_start(void *state, const char *name, const char **attributes)
{
    parsing *p = state;
    if (read_element(p, local_name(name), attributes) != VXM_OK)
        XML_StopParser(p->parser, XML_FALSE);
}

static vxm_status add_text(parsing *p, const char *text, int length)
{
    if (p->length + length >= p->room) {
        const char *before = p->text;
        p->room = 2 * (p->length + length) + 64;
        VXM_NEW(p->owner, p->text, p->room);
        if (before)
            memcpy(p->text, before, (size_t)p->length);
    }
    memcpy(p->text + p->length, text, (size_t)length);
    p->length += length;
    p->text[p->length] = '\0';
    return VXM_OK;
}

static void on_text(void *state, const char *text, int length)
{
    parsing *p = state;
    if (p->keeps && add_text(p, text, length) != VXM_OK)
        XML_StopParser(p->parser, XML_FALSE);
}

/* A file that has been renamed still knows itself by its identifier. */
static void end_file_id(parsing *p)
{
    const char *own_id = p->own_id ? p->own_id : p->ome->id.text;
    if (!*own_id || !strstr(p->text, own_id))
        return;
    count_share(p, &p->ome->by_id);
    if (p->in_wanted && p->run)
        p->run->own = true;
}

static void on_end(void *state, const char *name)
{
    parsing *p = state;
    if (p->keeps == &p->file_id && p->length)
        end_file_id(p);
    else if (p->keeps && p->length && keep_name(p, p->text, p->keeps) != VXM_OK)
        XML_StopParser(p->parser, XML_FALSE);
    if (p->in_image && strcmp(local_name(name), "TiffData") == 0) {
        if (!p->names_file && !p->own_id)
            count_share(p, &p->ome->by_name);
        p->names_file = false;
    }
    if (strncmp(local_name(name), "ModuloAlong", 11) == 0)
        p->modulo = NULL;
    p->keeps = NULL;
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

vxm_status vxm_ome_parse(const vxm_array *array, vxm_owner *owner, const char *xml, const char *own_id, int64_t image,
                         vxm_ome *ome)
{
    *ome = (vxm_ome){.stage_position = {NAN, NAN, NAN}};
    if (strlen(xml) > VXM_OME_MOST_BYTES)
        return VXM_BAD_FILE(array, "has more than the limit of %s of XML", vxm_bytes_text(VXM_OME_MOST_BYTES).text);
    parsing p = {array, owner, XML_ParserCreate(NULL), ome, own_id, image, .next_channel = &ome->channels};
    if (!p.parser)
        return VXM_FAIL(array->runtime, VXM_ERROR_SPACE, "out of memory while opening %s", array->path);
    VXM_TRY(vxm_defer(owner, free_parser, p.parser));
    XML_SetUserData(p.parser, &p);
    XML_SetElementHandler(p.parser, on_start, on_end);
    XML_SetCharacterDataHandler(p.parser, on_text);
    XML_SetStartDoctypeDeclHandler(p.parser, on_doctype);
    xml += strspn(xml, " \t\r\n");
    if (XML_Parse(p.parser, xml, (int)strlen(xml), XML_TRUE) == XML_STATUS_OK)
        return VXM_OK;
    VXM_TRY(vxm_check_cancelled(array->runtime));
    return VXM_BAD_FILE(array, "is damaged: its OME-XML is not valid (%s). Export it again",
                        XML_ErrorString(XML_GetErrorCode(p.parser)));
}
