/* Opening a TIFF: telling which program wrote it, and so what its pages mean. */
#include "base/text.h"
#include "io/formats/tiff/lsm.h"
#include "io/formats/tiff/ome.h"

#include <string.h>

enum { TAG_STK_PLANES = 33629, TAG_FLUOVIEW = 34362, TAG_CAMERA_RAW = 37398, TAG_AGILENT = 37701 };
enum { TAG_ARGOS = 65000, TAG_NDPI = 65420 };

static bool recognise(const vxm_head *head)
{
    const unsigned char *b = head->bytes;
    return (b[0] == 'I' && b[1] == 'I' && (b[2] == 42 || b[2] == 43) && b[3] == 0) ||
           (b[0] == 'M' && b[1] == 'M' && b[2] == 0 && (b[3] == 42 || b[3] == 43));
}

static bool has_tag(const vxm_tiff_tags *tags, int code)
{
    return vxm_tiff_find_tag(tags, code, 0).type != 0;
}

static vxm_status read_fraction(const vxm_tiff_tags *tags, int code, double *value)
{
    const int type = vxm_tiff_find_tag(tags, code, 0).type;
    vxm_blob bytes;
    VXM_TRY(vxm_tiff_load_tag(tags, code, 0, &bytes));
    const int width = (int)VXM_MIN(bytes.size, type == TIFF_DOUBLE ? 8 : 4);
    const int64_t denominator = type == TIFF_RATIONAL || type == TIFF_SRATIONAL ? vxm_blob_integer(&bytes, 4, 4) : 1;
    if (type == TIFF_FLOAT || type == TIFF_DOUBLE)
        *value = vxm_blob_real(&bytes, 0, width);
    else
        *value = denominator ? (double)vxm_blob_integer(&bytes, 0, width) / (double)denominator : 0;
    return VXM_OK;
}

vxm_status vxm_tiff_read_header(vxm_owner *owner, const vxm_tiff_handle *handle, int64_t offset,
                                vxm_tiff_header *header)
{
    vxm_blob first, second, software;
    double unit;
    VXM_TRY(vxm_tiff_read_tags(owner, handle, offset, &header->tags));
    VXM_TRY(vxm_tiff_load_tag(&header->tags, TIFFTAG_IMAGEDESCRIPTION, 0, &first));
    VXM_TRY(vxm_tiff_load_tag(&header->tags, TIFFTAG_IMAGEDESCRIPTION, 1, &second));
    VXM_TRY(vxm_tiff_load_tag(&header->tags, TIFFTAG_SOFTWARE, 0, &software));
    VXM_TRY(read_fraction(&header->tags, TIFFTAG_XRESOLUTION, &header->resolution.x));
    VXM_TRY(read_fraction(&header->tags, TIFFTAG_YRESOLUTION, &header->resolution.y));
    VXM_TRY(read_fraction(&header->tags, TIFFTAG_RESOLUTIONUNIT, &unit));
    header->resolution.unit = unit == RESUNIT_INCH || unit == RESUNIT_CENTIMETER ? (int)unit : unit != 0;
    header->description = first.data;
    header->software = software.data;
    header->statement = vxm_is_imagej(second.data) || vxm_is_shaped(second.data) ? second.data : "";
    if (vxm_is_imagej(first.data) || vxm_is_shaped(first.data))
        header->statement = first.data;
    return VXM_OK;
}

/* The formats that look like TIFF but store their planes otherwise. */
static const char *vendor_of(const vxm_tiff_header *header)
{
    if (vxm_tiff_find_tag(&header->tags, TAG_STK_PLANES, 0).count > 1) /* its single planes are ordinary */
        return "MetaMorph STK";
    if (has_tag(&header->tags, VXM_TAG_LSM) &&
        !vxm_starts_with(header->software, "ZIF ")) /* LSM 310 and 410 write plain TIFF */
        return "rewritten or damaged Zeiss LSM";
    if (has_tag(&header->tags, TIFFTAG_XMLPACKET) &&
        (strstr(header->software, "Ventana") || vxm_starts_with(header->software, "ScanOutputManager") ||
         vxm_starts_with(header->description, "Label_Image") || vxm_starts_with(header->description, "Label Image")))
        return "Ventana BIF"; /* its tiles overlap */
    if (has_tag(&header->tags, TIFFTAG_DNGVERSION) || has_tag(&header->tags, TAG_CAMERA_RAW))
        return "DNG or TIFF/EP"; /* its first page is a preview */
    return has_tag(&header->tags, TAG_NDPI) ? "Hamamatsu NDPI" : NULL;
}

static vxm_status read_slices(vxm_array *array, const vxm_tiff_header *header, vxm_tiff_image *image)
{
    (void)header;
    if (image->page_count > 1)
        vxm_array_add_dimension(array, 'z', image->page_count, 1);
    return VXM_OK;
}

static vxm_status read_channels(vxm_array *array, const vxm_tiff_header *header, vxm_tiff_image *image)
{
    if (strstr(header->description, " z=\"1\"")) /* as Leica's list of pages has it */
        return vxm_tiff_unexplained(array, image, "they may be channels as well as slices");
    if (image->page_count > 1)
        vxm_array_add_dimension(array, 'c', image->page_count, 1);
    return VXM_OK;
}

static vxm_status read_unindexed(vxm_array *array, const vxm_tiff_header *header, vxm_tiff_image *image)
{
    (void)header;
    return vxm_tiff_unexplained(array, image, "no index that tells time, channel and depth apart");
}

typedef struct flavour {
    const char *name;
    vxm_tiff_flavour read;
    vxm_tiff_grouping grouping;
} flavour;

/* `unindexed` names the flavour of a file whose index was missing; or is NULL. */
static flavour flavour_of(const char *unindexed, const vxm_tiff_header *header, const vxm_blob *argos)
{
    const char *description = header->description;
    const vxm_tiff_tags *tags = &header->tags;
    if (vxm_is_shaped(header->statement))
        return (flavour){"TIFF", vxm_shaped_read, VXM_BY_SHAPE};
    if (vxm_is_imagej(header->statement))
        return (flavour){"ImageJ TIFF", vxm_imagej_read, VXM_BY_LAYOUT};
    if (unindexed)
        return (flavour){unindexed, read_unindexed, VXM_BY_LAYOUT};
    if (has_tag(tags, TAG_FLUOVIEW))
        return (flavour){"FluoView TIFF", vxm_fluoview_read, VXM_BY_LAYOUT};
    if (has_tag(tags, VXM_TAG_SIS_SETTINGS) || has_tag(tags, VXM_TAG_SIS_RECORD))
        return (flavour){"Olympus SIS TIFF", vxm_sis_read, VXM_FIRST_SIZE};
    if (vxm_starts_with(description, "Aperio "))
        return (flavour){"Aperio SVS", read_slices, VXM_FIRST_SIZE};
    if (description[0] == '<' && strstr(description, "</scn>"))
        return (flavour){"Leica SCN", read_channels, VXM_BY_LAYOUT};
    if (vxm_starts_with(header->software, "PerkinElmer-QPI"))
        return (flavour){"PerkinElmer QPTIFF", read_channels, VXM_FIRST_SIZE};
    if (vxm_starts_with(header->software, "IndicaLabsImageWriter"))
        return (flavour){"Indica Labs TIFF", read_channels, VXM_FIRST_SIZE};
    if (vxm_starts_with(argos->data, "<Argos"))
        return (flavour){"Argos AVS", read_slices, VXM_FIRST_SIZE};
    if (vxm_starts_with(header->software, "Philips DP"))
        return (flavour){"Philips TIFF", read_slices, VXM_FIRST_SIZE};
    if (vxm_starts_with(header->software, "SI.") || vxm_starts_with(description, "state.") ||
        strstr(description, "scanimage.SI"))
        return (flavour){"ScanImage TIFF", vxm_scanimage_read, VXM_BY_LAYOUT};
    if (has_tag(tags, VXM_TAG_NIH))
        return (flavour){"NIH Image TIFF", vxm_nih_read, VXM_BY_LAYOUT};
    if (has_tag(tags, TAG_AGILENT))
        return (flavour){"Agilent TIFF", read_channels, VXM_BY_LAYOUT};
    return (flavour){vxm_starts_with(description, "<MetaData>") ? "MetaSeries TIFF" : "TIFF", read_slices,
                     VXM_BY_LAYOUT};
}

/* The voxels keep their stored order, as in tifffile and ImageJ; viewers that obey the tag must find it again. */
static vxm_status keep_orientation(vxm_array *array, const vxm_tiff_tags *tags)
{
    vxm_metadata *metadata;
    double stated;
    VXM_TRY(read_fraction(tags, TIFFTAG_ORIENTATION, &stated));
    if (stated <= ORIENTATION_TOPLEFT || stated > ORIENTATION_LEFTBOT)
        return VXM_OK;
    VXM_TRY(vxm_edit_metadata(array->owner, &array->info, &metadata));
    return vxm_attach(
        array->owner, metadata,
        &(vxm_attachment){vxm_format_tiff.name, VXM_TIFF_ORIENTATION, &(uint8_t){(uint8_t)stated}, .size = 1});
}

static vxm_status read_flavour(vxm_array *array, vxm_tiff_handle *handle, vxm_tiff_header *header,
                               vxm_tiff_image *image)
{
    vxm_blob argos;
    vxm_tiff_tags gel = header->tags; /* a gel scanner's may be in a second directory, which has no image */
    VXM_TRY(vxm_tiff_load_tag(&header->tags, TAG_ARGOS, 0, &argos));
    if (!has_tag(&gel, VXM_TAG_GEL_FORM) && gel.next)
        VXM_TRY(vxm_tiff_read_tags(gel.owner, handle, gel.next, &gel));
    const bool is_gel = has_tag(&gel, VXM_TAG_GEL_FORM) && !has_tag(&gel, TAG_AGILENT);
    const char *unindexed = strcmp(array->format, vxm_format_tiff.name) != 0 ? array->format : NULL;
    const flavour found =
        is_gel ? (flavour){"MD Gel TIFF", read_slices, VXM_FIRST_PAGE} : flavour_of(unindexed, header, &argos);
    const int64_t first = (int64_t)TIFFCurrentDirOffset(handle->tiff);
    array->format = found.name;
    VXM_TRY(vxm_tiff_choose_image(array, handle, found.grouping, image));
    const bool own_header = found.read != read_channels && image->pages[0].directory != first;
    if (own_header)
        VXM_TRY(vxm_tiff_read_header(gel.owner, handle, image->pages[0].directory, header));
    /* A flavour's statement of its axes is about the first image only. */
    VXM_TRY((own_header ? flavour_of(unindexed, header, &argos) : found).read(array, header, image));
    if (is_gel)
        VXM_TRY(vxm_gel_read(array, &gel, image));
    const bool is_comment = strcmp(found.name, "TIFF") == 0 && header->description != header->statement;
    if (is_comment && !vxm_is_ome(header->description))
        VXM_TRY(vxm_set_description(array, header->description));
    return found.read == vxm_imagej_read || found.read == vxm_shaped_read ? VXM_OK
                                                                          : vxm_tiff_read_calibration(array, header);
}

static vxm_status describe(vxm_array *array, vxm_owner *owner, vxm_tiff_image *image)
{
    vxm_tiff_handle *handle;
    vxm_tiff_header header;
    VXM_TRY(vxm_tiff_open_owned(owner, image->file, &handle));
    VXM_TRY(vxm_tiff_read_header(owner, handle, 0, &header));
    if (vxm_is_ome(header.description))
        VXM_TRY(vxm_ome_read(array, header.description, image));
    if (!image->pages && vendor_of(&header))
        return vxm_refuse_vendor(array, vendor_of(&header));
    if (!image->pages && vxm_ends_with(array->path, ".vsi"))
        return vxm_refuse_by_name(array);
    if (!image->pages)
        VXM_TRY(vxm_micromanager_read(array, handle, &header, image));
    if (!image->pages)
        VXM_TRY(read_flavour(array, handle, &header, image));
    return keep_orientation(array, &header.tags);
}

static vxm_status read_file(vxm_array *array, vxm_owner *owner, vxm_stream stream)
{
    vxm_tiff_image *image;
    bool is_lsm;
    VXM_TRY(vxm_lsm_try(array, owner, stream.file, &is_lsm));
    if (is_lsm)
        return VXM_OK;
    VXM_NEW(array->owner, image, 1);
    image->file = stream.file;
    VXM_TRY(describe(array, owner, image));
    vxm_empty(owner);
    return vxm_tiff_serve(array, image);
}

const vxm_format vxm_format_tiff = {.name = "TIFF",
                                    .recognise = recognise,
                                    .parse = read_file,
                                    .extensions = (const char *const[]){".tif", ".tiff", ".btf", NULL},
                                    .prepare = vxm_tiff_prepare};
