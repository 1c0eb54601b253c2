/* The voxel size as microscopes state it in tags of their own. */
#include "io/field.h"
#include "io/formats/tiff/flavours.h"

#include <math.h>
#include <string.h>

enum {
    TAG_METAMORPH = 33628,
    TAG_ZEISS_SEM = 34118,
    TAG_FEI_SFEG = 34680,
    TAG_FEI_HELIOS = 34682,
    TAG_GATAN_UNIT = 65003, /* then y and z */
    TAG_GATAN_SCALE = 65009,
};

static void set_pixel(vxm_info *info, double width, double height, const char *unit)
{
    vxm_set_side(info, VXM_X, width, unit);
    vxm_set_side(info, VXM_Y, height, unit);
}

/* Of <prop id="NAME" type="..." value="VALUE"/>. */
static vxm_phrase property(const char *xml, const char *name)
{
    const char *at = strstr(xml, vxm_phrase_of("prop id=\"%s\"", name).text);
    at = at ? strstr(at, " value=\"") : NULL;
    return at ? vxm_phrase_of("%.*s", (int)VXM_MIN(strcspn(at + 8, "\""), sizeof(vxm_phrase)), at + 8)
              : (vxm_phrase){{0}};
}

static double number_in(const char *xml, const char *name)
{
    return vxm_leading_number(property(xml, name).text, NAN);
}

static vxm_status read_metaseries(vxm_array *array, const char *xml)
{
    const vxm_phrase name = property(xml, "_IllumSetting_");
    vxm_channel *channel;
    if (strcmp(property(xml, "spatial-calibration-state").text, "off") != 0)
        set_pixel(&array->info, number_in(xml, "spatial-calibration-x"), number_in(xml, "spatial-calibration-y"),
                  property(xml, "spatial-calibration-units").text);
    if (*name.text && !strchr(name.text, '&')) {
        VXM_TRY(vxm_new_channels(array, 1, &channel));
        VXM_TRY(vxm_field_text(array->owner, name.text, strlen(name.text), &channel->name));
        channel->emission = fmax(number_in(xml, "wavelength"), 0);
    }
    return vxm_set_stage_position(array, (double[]){number_in(xml, "stage-position-x"),
                                                    number_in(xml, "stage-position-y"), number_in(xml, "z-position")});
}

/* MetaMorph's older form: pairs of a number and a value, or the offset of a fraction or a counted string. */
static vxm_status read_metamorph(vxm_array *array, const vxm_tiff_tags *tags)
{
    enum { CALIBRATED = 3, WIDTH, HEIGHT, UNIT };
    const vxm_tiff_tag tag = vxm_tiff_find_tag(tags, TAG_METAMORPH, 0);
    vxm_blob pairs, fields[UNIT + 1] = {[UNIT] = {.data = ""}};
    bool calibrated = false;
    VXM_TRY(vxm_tiff_load(tags, tag.pointer, 8 * VXM_MIN(tag.count, 256), &pairs));
    for (int64_t at = 0; at < pairs.size; at += 8) {
        const int64_t number = vxm_blob_integer(&pairs, at, 4);
        calibrated |= number == CALIBRATED && vxm_blob_integer(&pairs, at + 4, 4);
        if (number >= WIDTH && number <= UNIT)
            VXM_TRY(vxm_tiff_load(tags, vxm_blob_integer(&pairs, at + 4, 4), 64, &fields[number]));
    }
    const int length = (int)VXM_MIN(vxm_blob_integer(&fields[UNIT], 0, 4), 60);
    for (int axis = VXM_X; axis <= VXM_Y && calibrated && length; axis++) {
        const vxm_blob *fraction = &fields[WIDTH + axis];
        vxm_set_side(&array->info, axis,
                     (double)vxm_blob_integer(fraction, 0, 4) / (double)VXM_MAX(vxm_blob_integer(fraction, 4, 4), 1),
                     vxm_phrase_of("%.*s", length, fields[UNIT].data + 4).text);
    }
    return VXM_OK;
}

static vxm_status read_fei(vxm_array *array, const vxm_tiff_tags *tags, int code)
{
    vxm_blob text;
    VXM_TRY(vxm_tiff_load_tag(tags, code, 0, &text));
    set_pixel(&array->info, 1e9 * vxm_leading_number(vxm_tiff_setting(text.data, "PixelWidth").text, 0),
              1e9 * vxm_leading_number(vxm_tiff_setting(text.data, "PixelHeight").text, 0), "nm");
    return VXM_OK;
}

/* "Image Pixel Size = 2.615 um". Older files have only "Pixel Size", which is that of an image 1024 pixels wide. */
static vxm_status read_zeiss_sem(vxm_array *array, const vxm_tiff_tags *tags)
{
    vxm_blob text, width;
    VXM_TRY(vxm_tiff_load_tag(tags, TAG_ZEISS_SEM, 0, &text));
    VXM_TRY(vxm_tiff_load_tag(tags, TIFFTAG_IMAGEWIDTH, 0, &width));
    vxm_phrase line = vxm_tiff_setting(text.data, "Image Pixel Size");
    double size = vxm_leading_number(line.text, 0);
    if (size == 0) {
        line = vxm_tiff_setting(text.data, "Pixel Size");
        size = vxm_leading_number(line.text, 0) * 1024 /
               fmax((double)vxm_blob_integer(&width, 0, (int)VXM_MIN(width.size, 8)), 1);
    }
    if (strchr(line.text, ' '))
        set_pixel(&array->info, size, size, strchr(line.text, ' ') + 1);
    return VXM_OK;
}

static vxm_status read_gatan(vxm_array *array, const vxm_tiff_tags *tags)
{
    for (int axis = 0; axis < 3; axis++) {
        vxm_blob unit, scale;
        VXM_TRY(vxm_tiff_load_tag(tags, TAG_GATAN_UNIT + axis, 0, &unit));
        VXM_TRY(vxm_tiff_load_tag(tags, TAG_GATAN_SCALE + axis, 0, &scale));
        if (vxm_unit_named(unit.data) && scale.size == 8)
            vxm_set_side(&array->info, axis, vxm_blob_real(&scale, 0, 8), unit.data);
    }
    return VXM_OK;
}

vxm_status vxm_tiff_read_calibration(vxm_array *array, const vxm_tiff_header *header)
{
    vxm_info *info = &array->info;
    const char *microns =
        strncmp(header->description, "Aperio ", 7) == 0 ? strstr(header->description, "|MPP = ") : NULL;
    if (info->voxel_size[VXM_X] > 0)
        return VXM_OK;
    if (strncmp(header->description, "<MetaData>", 10) == 0)
        VXM_TRY(read_metaseries(array, header->description));
    if (microns)
        set_pixel(info, vxm_leading_number(microns + 7, 0), vxm_leading_number(microns + 7, 0), "um");
    VXM_TRY(read_metamorph(array, &header->tags));
    VXM_TRY(read_fei(array, &header->tags, TAG_FEI_SFEG));
    VXM_TRY(read_fei(array, &header->tags, TAG_FEI_HELIOS));
    VXM_TRY(read_zeiss_sem(array, &header->tags));
    VXM_TRY(read_gatan(array, &header->tags));

    const vxm_tiff_resolution resolution = header->resolution;
    const double micrometres = resolution.unit == RESUNIT_CENTIMETER ? 1e4 : 25400;
    if (info->voxel_size[VXM_X] == 0 && resolution.unit != RESUNIT_NONE && resolution.y > 0 &&
        resolution.x * 25400 / micrometres > VXM_MOST_PRINT_DPI)
        set_pixel(info, micrometres / resolution.x, micrometres / resolution.y, "um");
    return VXM_OK;
}
