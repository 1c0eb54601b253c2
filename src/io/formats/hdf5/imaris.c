/* What Imaris states apart from its datasets, all as text: their true size, since they are padded to whole chunks; the
 * box that they fill in the world; and the channels. */
#include "base/os.h"
#include "io/attributes.h"
#include "io/formats/hdf5/hdf5.h"

#include <math.h>
#include <string.h>

static double number_in(vxm_owner *owner, hid_t group, const char *name)
{
    const char *end;
    const double value = vxm_os_parse_number(vxm_hdf5_text(owner, group, name), &end);
    return isfinite(value) ? value : 0;
}

/* Red, green and blue, each from 0 to 1. */
static uint32_t colour_of(const char *text)
{
    uint32_t colour = 0;
    for (int i = 0; i < 3; i++) {
        text += strspn(text, " ");
        colour = colour << 8 | (uint32_t)lround(255 * fmin(fmax(vxm_os_parse_number(text, &text), 0), 1));
    }
    return colour;
}

static vxm_status read_channels(vxm_array *array, const vxm_hdf5_image *image)
{
    vxm_owner *owner = image->owner;
    vxm_metadata *metadata;
    vxm_channel *channels;
    VXM_TRY(vxm_edit_metadata(array->owner, &array->info, &metadata));
    VXM_NEW(array->owner, channels, image->channels);
    metadata->channels = channels;
    for (int i = 0; i < image->channels; i++) {
        const vxm_phrase path = vxm_phrase_of("/DataSetInfo/Channel %d", i);
        const hid_t about = vxm_hdf5_own(owner, vxm_h5->H5Oopen(image->file, path.text, H5P_DEFAULT));
        if (about < 0)
            continue;
        const char *name = vxm_hdf5_text(owner, about, "Name");
        if (strcmp(name, "(name not specified)") != 0)
            VXM_TRY(vxm_field_text(array->owner, name, strlen(name), &channels[i].name));
        channels[i].excitation = fmax(number_in(owner, about, "LSMExcitationWavelength"), 0);
        channels[i].emission = fmax(number_in(owner, about, "LSMEmissionWavelength"), 0);
        channels[i].colour = colour_of(vxm_hdf5_text(owner, about, "Color"));
        metadata->channel_count = image->channels;
    }
    return VXM_OK;
}

vxm_status vxm_hdf5_read_imaris(vxm_array *array, vxm_hdf5_image *image)
{
    vxm_owner *owner = image->owner;
    const hid_t about = vxm_hdf5_own(owner, vxm_h5->H5Oopen(image->file, "/DataSetInfo/Image", H5P_DEFAULT));
    const hid_t channel = vxm_hdf5_own(
        owner, vxm_h5->H5Oopen(image->file, "/DataSet/ResolutionLevel 0/TimePoint 0/Channel 0", H5P_DEFAULT));
    const char *unit = vxm_hdf5_text(owner, about, "Unit");
    vxm_axis_scale scales[VXM_AXES] = {0};
    bool placed = false;
    for (int axis = 0; axis < 3; axis++) {
        double size = number_in(owner, channel, vxm_phrase_of("ImageSize%c", "XYZ"[axis]).text);
        size = size >= 1 ? size : number_in(owner, about, vxm_phrase_of("%c", "XYZ"[axis]).text);
        const double first = number_in(owner, about, vxm_phrase_of("ExtMin%d", axis).text);
        const double last = number_in(owner, about, vxm_phrase_of("ExtMax%d", axis).text);
        const double step = size >= 1 ? fabs(last - first) / size : 0;
        image->true_size[axis] = (int64_t)fmin(fmax(size, 0), VXM_MAX_SIDE);
        scales[axis] = (vxm_axis_scale){step, fmin(first, last) + step / 2, vxm_phrase_of("%s", *unit ? unit : "um")};
        placed |= first != 0; /* a box from 0 is what converters put for "unknown" */
    }
    if (scales[VXM_X].step > 0)
        VXM_TRY(vxm_calibrate(array, scales, placed));
    return read_channels(array, image);
}
