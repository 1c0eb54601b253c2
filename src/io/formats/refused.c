/* Formats that voxmill does not read, known so that it can name them and the tool that converts them. */
#include "io/formats/formats.h"

#include <string.h>

#define BIO_FORMATS "Convert it to OME-Zarr with bioformats2raw"
#define MARK(offset, text) offset, sizeof(text) - 1, text

static const struct {
    const char *format;
    const char *extension;
    size_t offset, length;
    const char *mark; /* NULL if only the name tells */
    const char *cure; /* NULL for Bio-Formats */
} known[] = {
    {"JPEG 2000, or Nikon's first ND2", ".jp2", MARK(4, "jP  \r\n"), NULL},
    {"Olympus OIR", ".oir", MARK(0, "OLYMPUSRAWFORMAT"), NULL},
    {"Leica LOF", ".lof", 0, 0, NULL, NULL},
    {"Olympus OIB", ".oib", 0, 0, NULL, NULL},
    {"Olympus OIF", ".oif", 0, 0, NULL, NULL},
    {"Olympus VSI", ".vsi", 0, 0, NULL, NULL},
    {"Zeiss ZVI", ".zvi", 0, 0, NULL, NULL},
    {"Bio-Rad PIC", ".pic", 0, 0, NULL, NULL},
    {"3i SlideBook", ".sld", 0, 0, NULL, NULL},
    {"Hamamatsu DCIMG", ".dcimg", MARK(0, "DCIMG"), NULL},
    {"Amira", ".am", MARK(0, "# AmiraMesh"), NULL},
    {"Zeiss Xradia TXM", ".txm", 0, 0, NULL, "Export it as TIFF"},
    {"ZIP", ".zip", MARK(0, "PK\3\4"), "Unpack it first"},
};

static vxm_status refuse(const vxm_array *array, const char *format, const char *cure)
{
    return VXM_BAD_FILE(array, "is in the %s format, which voxmill does not read. %s", format,
                        cure ? cure : BIO_FORMATS);
}

vxm_status vxm_refuse_vendor(const vxm_array *array, const char *format)
{
    return refuse(array, format, NULL);
}

vxm_status vxm_refuse_variant(const vxm_array *array, const char *what)
{
    return VXM_BAD_FILE(array, "is a %s file with %s, which voxmill does not read. " BIO_FORMATS, array->format, what);
}

vxm_status vxm_refuse_by_content(const vxm_array *array, const vxm_head *head)
{
    for (int i = 0; i < VXM_COUNT(known); i++) {
        if (known[i].mark && memcmp(head->bytes + known[i].offset, known[i].mark, known[i].length) == 0)
            return refuse(array, known[i].format, known[i].cure);
    }
    return VXM_OK;
}

vxm_status vxm_refuse_by_name(const vxm_array *array)
{
    for (int i = 0; i < VXM_COUNT(known); i++) {
        if (vxm_ends_with(array->path, known[i].extension))
            return refuse(array, known[i].format, known[i].cure);
    }
    return VXM_OK;
}
