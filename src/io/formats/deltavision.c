/* DeltaVision and Priism files: MRC's older relative, whose sections run through z, wavelength and time. */
#include "io/blob.h"
#include "io/field.h"
#include "io/formats/formats.h"

#include <math.h>

/* Places in the header. */
enum { MODE = 12, STEPS = 40, EXTENDED_BYTES = 92, MARK = 96, SECTION_INTEGERS = 128, SECTION_FLOATS = 130 };
enum { IMAGE_TYPE = 160, LENS = 162, TIMES = 180, SEQUENCE = 182, WAVES = 196, WAVELENGTHS = 198 };
enum { LONG_TIMES = 852, PANELS = 880, HEADER_BYTES = 1024 };
enum { LATER_TYPE = 100, STATED_WAVELENGTHS = 5 };
/* Among the floats of a section. */
enum { TIME = 1, STAGE = 2, EXCITATION = 10, EMISSION = 11, USED_FLOATS = 12 };

/* A file names its objective only by the maker's number. */
static const struct {
    double aperture, immersion;
    int lenses[12];
} objectives[] = {{1.49, 1.515, {10011, 10614, 10617}},
                  {1.45, 1.515, {10010, 10613}},
                  {1.42, 1.515, {10612}},
                  {1.40, 1.515, {10002, 10006, 10007, 10600, 10601, 10602, 10607, 10609, 10610}},
                  {1.35, 1.515, {10003, 10005, 10403, 10412, 10415}},
                  {1.30, 1.515, {10000, 10001, 10004, 10008, 10009, 10402, 10416}},
                  {1.20, 1.333, {10603, 10604, 10611, 10616}},
                  {1.15, 1.333, {10410, 10413}},
                  {0.95, 1, {10012, 10405}},
                  {0.85, 1, {10401, 10404}},
                  {0.75, 1, {10205, 10211, 10214, 10407, 10411}},
                  {0.60, 1, {10408, 10409, 10414}},
                  {0.45, 1, {10212, 10215}},
                  {0.40, 1, {10101, 10104, 10105, 10107, 10115, 10117, 10200, 10202, 10207, 10209, 10210}}};

static vxm_blob blob_of(const vxm_head *head)
{
    return (vxm_blob){(const char *)head->bytes, head->count, head->bytes[MARK] == 0xc0};
}

static bool recognise(const vxm_head *head)
{
    const vxm_blob header = blob_of(head);
    return vxm_blob_integer(&header, MARK, 2) == 0xc0a0 && !vxm_blob_has(&header, 208, "MAP") &&
           vxm_blob_integer(&header, MODE, 4) < 16;
}

static vxm_status read_shape(vxm_array *array, const vxm_blob *header, int64_t size[VXM_AXES])
{
    static const char *const orders[] = {"ctz", "tzc", "tcz"};
    const bool later = vxm_blob_integer(header, IMAGE_TYPE, 2) == LATER_TYPE;
    const int64_t sections = vxm_blob_signed(header, 8, 4), sequence = vxm_blob_integer(header, SEQUENCE, 2);
    const int64_t panels = later ? vxm_blob_signed(header, PANELS, 4) : 0;
    size[VXM_C] = VXM_MAX(vxm_blob_integer(header, WAVES, 2), 1);
    size[VXM_T] = vxm_blob_integer(header, TIMES, 2);
    if (later && (size[VXM_T] == 0 || size[VXM_T] == UINT16_MAX))
        size[VXM_T] = VXM_MAX(vxm_blob_signed(header, LONG_TIMES, 4), size[VXM_T]);
    size[VXM_T] = VXM_MAX(size[VXM_T], 1);
    if (sequence >= VXM_COUNT(orders) || (panels > 1 && panels <= sections))
        return vxm_refuse_variant(array, "several panels or positions");
    if (sections % (size[VXM_C] * size[VXM_T]))
        return VXM_BAD_FILE(array,
                            "is damaged or incomplete: its sections do not divide among its wavelengths and time "
                            "points. Copy or export it again");
    size[VXM_Z] = sections / size[VXM_C] / size[VXM_T];
    for (const char *axis = orders[sequence]; *axis; axis++)
        vxm_array_add_dimension(array, *axis, size[*axis == 'z' ? VXM_Z : *axis == 'c' ? VXM_C : VXM_T], 1);
    vxm_array_add_dimension(array, 'y', vxm_blob_signed(header, 4, 4), 1);
    vxm_array_add_dimension(array, 'x', vxm_blob_signed(header, 0, 4), 1);
    return VXM_OK;
}

/* What the extended header says of the first section of a channel and time point; zeros if it has none. */
static vxm_status read_section(const vxm_array *array, const vxm_file *file, const vxm_blob *header, int64_t channel,
                               int64_t time, double values[USED_FLOATS])
{
    char stored[4 * USED_FLOATS] = {0};
    const int64_t integers = vxm_blob_integer(header, SECTION_INTEGERS, 2),
                  floats = vxm_blob_integer(header, SECTION_FLOATS, 2);
    int64_t section = 0;
    for (int d = 0; d < 3; d++)
        section = section * array->shape[d] + (array->axes[d] == 'c' ? channel : array->axes[d] == 't' ? time : 0);
    if (floats >= USED_FLOATS && (section + 1) * 4 * (integers + floats) <= vxm_blob_integer(header, EXTENDED_BYTES, 4))
        VXM_TRY(
            vxm_file_read(file, HEADER_BYTES + 4 * (section * (integers + floats) + integers), sizeof stored, stored));
    for (int64_t i = 0; i < USED_FLOATS; i++)
        values[i] = vxm_blob_real(&(vxm_blob){stored, sizeof stored, header->big_endian}, 4 * i, 4);
    return VXM_OK;
}

static vxm_channel channel_of_lens(int64_t lens)
{
    for (int i = 0; i < VXM_COUNT(objectives) && lens; i++) {
        for (int k = 0; k < VXM_COUNT(objectives[i].lenses); k++) {
            if (objectives[i].lenses[k] == lens)
                return (vxm_channel){.aperture = objectives[i].aperture, .immersion = objectives[i].immersion};
        }
    }
    return (vxm_channel){0};
}

static vxm_status read_metadata(vxm_array *array, const vxm_file *file, const vxm_blob *header, const int64_t *size)
{
    vxm_channel *channels;
    double first[USED_FLOATS] = {0}, last[USED_FLOATS];
    VXM_TRY(vxm_new_channels(array, size[VXM_C], &channels));
    for (int64_t c = size[VXM_C] - 1; c >= 0; c--) {
        const int64_t stated = c < STATED_WAVELENGTHS ? vxm_blob_signed(header, WAVELENGTHS + 2 * c, 2) : 0;
        VXM_TRY(read_section(array, file, header, c, 0, first));
        channels[c] = channel_of_lens(vxm_blob_integer(header, LENS, 2));
        channels[c].excitation = fmax(first[EXCITATION], 0);
        channels[c].emission = fmax(stated ? (double)stated : first[EMISSION], 0);
        channels[c].modality = stated < 0 ? VXM_TRANSMITTED_LIGHT : VXM_WIDEFIELD;
    }
    VXM_TRY(read_section(array, file, header, 0, size[VXM_T] - 1, last));
    if (size[VXM_T] > 1)
        array->info.time_step = fmax(last[TIME] - first[TIME], 0) / (double)(size[VXM_T] - 1);
    return first[STAGE] != 0 ? vxm_set_stage_position(array, first + STAGE) : VXM_OK;
}

static vxm_status open_deltavision(vxm_array *array, vxm_stream stream, const vxm_head *head)
{
    static const int types[] = {VXM_UINT8, VXM_INT16, VXM_FLOAT32, -1, -1, VXM_INT16, VXM_UINT16, VXM_INT32};
    const vxm_blob header = blob_of(head);
    const int64_t mode = vxm_blob_integer(&header, MODE, 4);
    int64_t size[VXM_AXES];
    if (mode >= VXM_COUNT(types) || types[mode] < 0)
        return vxm_refuse_variant(array, "complex values");
    array->info.type = (vxm_type)types[mode];
    VXM_TRY(read_shape(array, &header, size));
    for (int axis = 0; axis < 3; axis++)
        vxm_set_side(&array->info, axis, vxm_blob_real(&header, STEPS + 4 * axis, 4), "um");
    VXM_TRY(vxm_array_use_raw(array, stream, HEADER_BYTES + vxm_blob_integer(&header, EXTENDED_BYTES, 4),
                              header.big_endian));
    return read_metadata(array, stream.file, &header, size);
}

const vxm_format vxm_format_deltavision = {.name = "DeltaVision", .recognise = recognise, .open = open_deltavision};
