/* Opening a TIFF: telling its flavour, and what its pages and resolution mean. */
#include "io/tiff/ome.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

enum { TAG_STK_PLANES = 33629, TAG_LSM = 34412, TAG_NDPI = 65420 };

static bool recognise(const vxm_head *head)
{
    const unsigned char *b = head->bytes;
    return (b[0] == 'I' && b[1] == 'I' && (b[2] == 42 || b[2] == 43) && b[3] == 0) ||
           (b[0] == 'M' && b[1] == 'M' && b[2] == 0 && (b[3] == 42 || b[3] == 43));
}

/* Private tags give away the formats that look like TIFF but store their planes otherwise. */
static const char *vendor_of(TIFF *tiff)
{
    uint32_t planes = 0;
    void *values;
    /* MetaMorph tags its single planes too, and those are ordinary. */
    if (TIFFFindField(tiff, TAG_STK_PLANES, TIFF_ANY) &&
        (!TIFFGetField(tiff, TAG_STK_PLANES, &planes, &values) || planes != 1))
        return "MetaMorph STK";
    if (TIFFFindField(tiff, TAG_LSM, TIFF_ANY))
        return "Zeiss LSM";
    return TIFFFindField(tiff, TAG_NDPI, TIFF_ANY) ? "Hamamatsu NDPI" : NULL;
}

static vxm_tiff_resolution read_resolution(TIFF *tiff)
{
    float x = 0;
    float y = 0;
    uint16_t unit = RESUNIT_NONE;
    TIFFGetField(tiff, TIFFTAG_XRESOLUTION, &x);
    TIFFGetField(tiff, TIFFTAG_YRESOLUTION, &y);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_RESOLUTIONUNIT, &unit);
    return (vxm_tiff_resolution){isnormal(x) ? x : 0, isnormal(y) ? y : 0, unit};
}

/* Up to a printer's resolution, the tags are a program's default and not a measurement. */
void vxm_tiff_plain_voxel_size(vxm_info *info, vxm_tiff_resolution resolution)
{
    const double per_inch = resolution.unit == RESUNIT_INCH ? 1 : resolution.unit == RESUNIT_CENTIMETER ? 2.54 : 0;
    if (resolution.x * per_inch <= 601 || resolution.y <= 0)
        return;
    info->unit = VXM_MICROMETRE;
    info->voxel_size[VXM_X] = 25400 / (resolution.x * per_inch);
    info->voxel_size[VXM_Y] = 25400 / (resolution.y * per_inch);
}

/* tifffile notes an array's shape, and perhaps its axes, as JSON. Takes the dimensions that count pages if they are
 * all named; otherwise tells the user of them. */
static vxm_status read_shaped(vxm_array *array, const json_t *json, vxm_tiff_image *image)
{
    const json_t *shape = json_object_get(json, "shape");
    const char *axes = json_string_value(json_object_get(json, "axes"));
    const int rank = (int)VXM_MIN(json_array_size(shape), VXM_MAX_RANK) - (image->layout.samples > 1 ? 3 : 2);
    bool named = axes && strlen(axes) == json_array_size(shape);
    double pages = 1;
    int dimensions = 0;
    for (int d = 0; d < rank; d++) {
        const json_int_t size = json_integer_value(json_array_get(shape, (size_t)d));
        pages *= (double)VXM_MAX(size, 0);
        dimensions += size > 1;
        named = named && (size == 1 || strchr("TCZ", axes[d]));
    }
    if (json_is_true(json_object_get(json, "truncated")) && pages > (double)image->page_count)
        VXM_TRY(vxm_tiff_extend(array, image, (int64_t)fmin(pages, 0x1p53)));
    if (pages != (double)image->page_count)
        return VXM_OK;
    for (int d = 0; named && d < rank; d++) {
        const json_int_t size = json_integer_value(json_array_get(shape, (size_t)d));
        if (size > 1)
            vxm_array_add_dimension(array, (char)(axes[d] - 'A' + 'a'), size, 1);
    }
    array->axes_guessed = !named && dimensions > 1;
    return VXM_OK;
}

static vxm_status read_plain(vxm_array *array, const char *description, vxm_tiff_image *image)
{
    json_t *json = description[0] == '{' ? json_loads(description, 0, NULL) : NULL;
    const vxm_status status = json ? read_shaped(array, json, image) : VXM_OK;
    json_decref(json);
    if (array->rank == 0 && image->page_count > 1)
        vxm_array_add_dimension(array, 'z', image->page_count, 1);
    return status;
}

static vxm_status describe(vxm_array *array, vxm_owner *owner, vxm_tiff_image *image)
{
    vxm_tiff_handle *handle;
    const char *tag = "";
    char *description;
    VXM_TRY(vxm_tiff_open_owned(owner, image->file, &handle));
    TIFFGetField(handle->tiff, TIFFTAG_IMAGEDESCRIPTION, &tag);
    VXM_TRY(vxm_own_text(owner, &description, "%s", tag));
    if (vxm_is_ome(description))
        VXM_TRY(vxm_ome_read(array, description, image));
    if (image->pages)
        return VXM_OK;
    if (vendor_of(handle->tiff))
        return vxm_refuse_vendor(array, vendor_of(handle->tiff));
    if (vxm_ends_with(array->path, ".vsi"))
        return vxm_refuse_by_name(array);
    const vxm_tiff_resolution resolution = read_resolution(handle->tiff);
    VXM_TRY(vxm_tiff_index(array, handle, image));
    if (strncmp(description, "ImageJ=", 7) == 0 || strncmp(description, "SCIFIO=", 7) == 0) {
        array->format = "ImageJ TIFF";
        return vxm_imagej_read(array, description, resolution, image);
    }
    if (array->info.voxel_size[VXM_X] == 0)
        vxm_tiff_plain_voxel_size(&array->info, resolution);
    return read_plain(array, description, image);
}

static vxm_status open_tiff(vxm_array *array, vxm_stream stream, const vxm_head *head)
{
    (void)head;
    vxm_tiff_image *image;
    vxm_owner owner = {.host = array->host};
    VXM_NEW(array->owner, image, 1);
    image->file = stream.file;
    const vxm_status status = describe(array, &owner, image);
    vxm_empty(&owner);
    return status == VXM_OK ? vxm_tiff_serve(array, image) : status;
}

const vxm_format vxm_format_tiff = {.name = "TIFF",
                                    .recognise = recognise,
                                    .open = open_tiff,
                                    .extensions = (const char *const[]){".tif", ".tiff", ".btf", NULL},
                                    .prepare = vxm_tiff_prepare};
