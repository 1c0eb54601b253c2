/* Opening a TIFF: telling its flavour, and what its pages and resolution mean. */
#include "io/tiff/tiff.h"

#include <math.h>
#include <string.h>

enum { TAG_STK = 33628, TAG_LSM = 34412 };

static bool recognise(const vxm_head *head)
{
    const unsigned char *b = head->bytes;
    return (b[0] == 'I' && b[1] == 'I' && (b[2] == 42 || b[2] == 43) && b[3] == 0) ||
           (b[0] == 'M' && b[1] == 'M' && b[2] == 0 && (b[3] == 42 || b[3] == 43));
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
static void read_plain_voxel_size(vxm_info *info, vxm_tiff_resolution resolution)
{
    const double per_inch = resolution.unit == RESUNIT_INCH ? 1 : resolution.unit == RESUNIT_CENTIMETER ? 2.54 : 0;
    if (resolution.x * per_inch <= 601 || resolution.y <= 0)
        return;
    info->unit = VXM_MICROMETRE;
    info->voxel_size[VXM_X] = 25400 / (resolution.x * per_inch);
    info->voxel_size[VXM_Y] = 25400 / (resolution.y * per_inch);
}

static vxm_status describe(vxm_array *array, vxm_tiff_handle *handle, const vxm_file *file)
{
    vxm_tiff_image *image;
    const char *tag = "";
    char *description;
    VXM_NEW(array->owner, image, 1);
    VXM_TRY(vxm_tiff_open(file, handle));
    const bool lsm = TIFFFindField(handle->tiff, TAG_LSM, TIFF_ANY);
    if (lsm || TIFFFindField(handle->tiff, TAG_STK, TIFF_ANY))
        return VXM_BAD_FILE(array, "is a %s file, which is not laid out as a TIFF stack. Save it as TIFF from Fiji",
                            lsm ? "Zeiss LSM" : "MetaMorph STK");
    TIFFGetField(handle->tiff, TIFFTAG_IMAGEDESCRIPTION, &tag);
    VXM_TRY(vxm_own_text(array->owner, &description, "%s", tag));
    const vxm_tiff_resolution resolution = read_resolution(handle->tiff);
    VXM_TRY(vxm_tiff_index(array, handle, image));

    if (strncmp(description, "ImageJ=", 7) == 0 || strncmp(description, "SCIFIO=", 7) == 0) {
        array->format = "ImageJ TIFF";
        VXM_TRY(vxm_imagej_read(array, description, resolution, image));
    } else {
        if (image->page_count > 1)
            vxm_array_add_dimension(array, 'z', image->page_count, 1);
        array->axes_guessed = strstr(description, "<OME");
        read_plain_voxel_size(&array->info, resolution);
    }
    return vxm_tiff_serve(array, image);
}

static vxm_status open_tiff(vxm_array *array, vxm_stream stream, const vxm_head *head)
{
    (void)head;
    if (stream.gzip)
        return VXM_BAD_FILE(array, "is a gzipped TIFF, which cannot be read in parts. Unpack it with gunzip");
    vxm_tiff_handle handle = {0};
    const vxm_status status = describe(array, &handle, stream.file);
    vxm_tiff_close(&handle);
    return status;
}

const vxm_format vxm_format_tiff = {"TIFF", recognise, open_tiff, (const char *const[]){".tif", ".tiff", ".btf", NULL},
                                    vxm_tiff_prepare};
