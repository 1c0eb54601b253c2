/* The pages of ScanImage, Olympus FluoView and SIS, and NIH Image. */
#include "base/elementary.h"
#include "io/formats/tiff/flavours.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

static void add_dimension(vxm_array *array, char axis, double size)
{
    if (size > 1)
        vxm_array_add_dimension(array, axis, (int64_t)fmin(size, VXM_MAX_SIDE), 1);
}

/* The first of its names that ScanImage's settings have: those of today, then of versions 4 and 5, then of 3. */
static vxm_phrase setting(const char *text, const char *const *names)
{
    vxm_phrase value = {{0}};
    for (; *names && !*value.text; names++)
        value = vxm_tiff_setting(text, *names);
    return value;
}
#define SETTING(lines, ...) setting(lines, (const char *const[]){__VA_ARGS__, NULL}).text
#define NUMBER(text, absent, ...) vxm_leading_number(SETTING(text, __VA_ARGS__), absent)

/* Of a MATLAB array such as "[1;2]". */
static double count_numbers(const char *text)
{
    double count = 0;
    for (; *text; text++)
        count += isdigit((unsigned char)text[0]) && !isdigit((unsigned char)text[1]);
    return count;
}

static vxm_status load_settings(const vxm_tiff_header *header, const char **text)
{
    vxm_blob start, settings;
    VXM_TRY(vxm_tiff_load(&header->tags, 16, 16, &start));
    const int64_t size = vxm_blob_integer(&start, 0, 4) == 0x07030301 ? vxm_blob_integer(&start, 8, 4) : 0;
    VXM_TRY(vxm_tiff_load(&header->tags, 32, size, &settings));
    *text = size ? settings.data : strncmp(header->software, "SI.", 3) == 0 ? header->software : header->description;
    return VXM_OK;
}

/* Channels vary fastest, then the frames taken at one depth, then depth, then volumes. */
vxm_status vxm_scanimage_read(vxm_array *array, const vxm_tiff_header *header, vxm_tiff_image *image)
{
    const char *text;
    VXM_TRY(load_settings(header, &text));
    const double channels =
        NUMBER(text, count_numbers(SETTING(text, "channelSave", "channelsSave")), "numberOfChannelsSave");
    if (channels < 1)
        return vxm_tiff_unexplained(array, image, "does not say how many channels it saved");
    const double planes = ceil((double)image->page_count / channels);
    const double averaged = fmax(NUMBER(text, 1, "logAverageFactor", "acqNumAveragedFrames", "numAvgFramesSave"), 1);
    double frames = floor(NUMBER(text, INFINITY, "framesPerSlice", "acqNumFrames", "numberOfFrames") / averaged);
    double slices = NUMBER(text, 0, "actualNumSlices", "numSlices", "stackNumSlices", "numberOfZSlices");
    frames = fmax(frames, 1);
    if (strcmp(SETTING(text, "hStackManager.enable"), "false") == 0 || isinf(frames))
        slices = 1;
    if (slices < 1)
        slices = ceil(planes / frames);
    const double volumes = ceil(planes / (slices * frames));
    if (slices > 1 && NUMBER(text, 0, "numDiscardFlybackFrames") > 0 && planes > slices * frames)
        return vxm_tiff_unexplained(array, image, "some of them were taken while the focus flew back");
    if (slices > 1 && frames > 1 && volumes > 1)
        return vxm_tiff_unexplained(array, image, "repeats both its frames and its volumes");
    add_dimension(array, 't', slices > 1 ? volumes : planes);
    add_dimension(array, 'z', slices);
    add_dimension(array, 't', slices > 1 ? frames : 1);
    add_dimension(array, 'c', channels);

    const bool by_volume = slices > 1 && volumes > 1;
    const double rate = by_volume ? NUMBER(text, 0, "scanVolumeRate") : NUMBER(text, 0, "scanFrameRate", "frameRate");
    array->info.time_step = rate > 0 && strchr(array->axes, 't') ? (by_volume ? 1 : averaged) / rate : 0;
    VXM_TRY(vxm_tiff_read_calibration(array, header));
    if (slices > 1)
        vxm_set_side(&array->info, VXM_Z, fabs(NUMBER(text, 0, "actualStackZStepSize", "stackZStepSize", "zStepSize")),
                     "um");
    return VXM_OK;
}

/* Ten records, fastest first, each of a name, a size, an origin, a step and its unit. */
vxm_status vxm_fluoview_read(vxm_array *array, const vxm_tiff_header *header, vxm_tiff_image *image)
{
    enum { TAG_HEADER = 34361, FIRST_RECORD = 284, RECORD = 100, RECORDS = 10, SIZE = 16, STEP = 28, UNIT = 36 };
    static const char *const names[] = {"X", "Y", "Z", "T", "Time", "Ch", "Wavelength", NULL};
    const vxm_tiff_tag tag = vxm_tiff_find_tag(&header->tags, TAG_HEADER, 0);
    vxm_blob records;
    VXM_TRY(vxm_tiff_load(&header->tags, VXM_MIN(tag.pointer, INT64_MAX / 2) + FIRST_RECORD,
                          tag.type ? RECORDS * RECORD : 0, &records));
    for (int64_t at = (records.size / RECORD - 1) * RECORD; at >= 0; at -= RECORD) {
        const char *record = records.data + at;
        const int name =
            vxm_find_name(vxm_phrase_of("%.*s", (int)VXM_MIN(strcspn(record, " "), SIZE), record).text, names);
        const vxm_phrase unit = vxm_phrase_of("%.*s", (int)VXM_MIN(strcspn(record + UNIT, " "), 64), record + UNIT);
        const double step = fabs(vxm_blob_real(&records, at + STEP, 8));
        if (name >= VXM_X && name <= VXM_Z && vxm_unit_named(unit.text))
            vxm_set_side(&array->info, name, step, unit.text);
        if ("?xyzttcc"[name + 1] == 't')
            array->info.time_step = step * vxm_seconds_in(unit.text);
        if (at >= 2 * RECORD && array->rank < VXM_MAX_RANK - 3)
            add_dimension(array, "?xyzttcc"[name + 1], (double)vxm_blob_integer(&records, at + SIZE, 4));
    }
    return records.size ? VXM_OK : vxm_tiff_unexplained(array, image, "lacks the header that names them");
}

/* A record points to a list of typed fields; that of type 1 has the pixel's size and its power of ten. */
static vxm_status read_sis_calibration(vxm_array *array, const vxm_tiff_tags *tags)
{
    enum { COUNT = 58, FIELDS = 60, POWER = 10, WIDTH = 12 };
    const vxm_tiff_tag tag = vxm_tiff_find_tag(tags, VXM_TAG_SIS_RECORD, 0);
    vxm_blob record, field;
    VXM_TRY(vxm_tiff_load(tags, tag.pointer, tag.type ? 1024 : 0, &record));
    record.big_endian = false;
    for (int64_t i = 0; strncmp(record.data, "SIS0", 4) == 0 && i < vxm_blob_integer(&record, COUNT, 2); i++) {
        if (vxm_blob_integer(&record, FIELDS + 8 * i, 2) != 1)
            continue;
        VXM_TRY(vxm_tiff_load(tags, vxm_blob_integer(&record, FIELDS + 8 * i + 4, 4), WIDTH + 16, &field));
        field.big_endian = false;
        const int power = (int16_t)vxm_blob_integer(&field, POWER, 2);
        for (int axis = VXM_X; axis <= VXM_Y && power < 0; axis++) /* 0 is that of an uncalibrated image */
            vxm_set_side(&array->info, axis, vxm_blob_real(&field, WIDTH + 8 * axis, 8) * vxm_pow(10, power + 6), "um");
    }
    return VXM_OK;
}

/* The section [Dimension] of its settings lists them, slowest first. */
vxm_status vxm_sis_read(vxm_array *array, const vxm_tiff_header *header, vxm_tiff_image *image)
{
    static const char *const names[] = {"Z", "Time", "Band", NULL};
    vxm_blob settings;
    VXM_TRY(vxm_tiff_load_tag(&header->tags, VXM_TAG_SIS_SETTINGS, 0, &settings));
    const char *line = strstr(settings.data, "[Dimension]");
    if (!line)
        add_dimension(array, 'z', (double)image->page_count);
    while (line && array->rank < VXM_MAX_RANK - 3) {
        line += strcspn(line, "\r\n");
        line += strspn(line, "\r\n ");
        if (!*line || *line == '[')
            break;
        const int length = (int)VXM_MIN(strcspn(line, " =\r\n"), 32);
        const vxm_phrase name = vxm_phrase_of("%.*s", length, line);
        if (length && *line != ';')
            add_dimension(array, "?ztc"[vxm_find_name(name.text, names) + 1], NUMBER(line, 1, name.text));
    }
    return read_sis_calibration(array, &header->tags);
}

vxm_status vxm_nih_read(vxm_array *array, const vxm_tiff_header *header, vxm_tiff_image *image)
{
    enum { VERSION = 12, SCALE = 160, UNIT = 172, SLICES = 260, SPACING = 262, ASPECT = 272, SIZE = 276 };
    static const char *const units[] = {"nm", "um", "mm", "cm", "m", "km", "inch", "ft", "mi"};
    vxm_blob record;
    VXM_TRY(vxm_tiff_load(&header->tags, vxm_tiff_find_tag(&header->tags, VXM_TAG_NIH, 0).pointer, SIZE, &record));
    const int64_t version = vxm_blob_integer(&record, VERSION, 2);
    const int64_t unit = vxm_blob_integer(&record, UNIT, 2) - (version > 153 ? 5 : 0);
    const int64_t slices = vxm_blob_integer(&record, SLICES, 2);
    const double scale = vxm_blob_real(&record, SCALE, 8);
    const double aspect = version > 140 ? vxm_blob_real(&record, ASPECT, 4) : 0;
    if (slices > 1 && image->page_count == 1 && !vxm_tiff_is_lone_plane(array, image))
        VXM_TRY(vxm_tiff_extend(array, image, slices));
    add_dimension(array, 'z', (double)image->page_count);
    if (version <= 106 || scale <= 0 || unit < 0 || unit >= VXM_COUNT(units))
        return VXM_OK;
    vxm_set_side(&array->info, VXM_X, 1 / scale, units[unit]);
    vxm_set_side(&array->info, VXM_Y, 1 / scale / (aspect > 0 ? aspect : 1), units[unit]);
    vxm_set_side(&array->info, VXM_Z, slices > 1 ? vxm_blob_real(&record, SPACING, 4) : 0, units[unit]);
    return VXM_OK;
}
