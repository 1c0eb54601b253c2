/* Takes all channels of an image together, within labels. The first input has the labels, and the second the levelled
 * channels. */
#ifndef VXM_OPS_SEGMENT_CHANNELS_CL
#define VXM_OPS_SEGMENT_CHANNELS_CL

#include "kernels/per_label.cl"

enum {
    CHANNELS_MOMENTS, /* by label, and by channel plus 1: voxels, its sum, and those of its products with the channels
                       */
    CHANNELS_SAMPLE,  /* by a stretch of voxels, from 1: the maxima are the keys of the channels at one of them */
    CHANNELS_NEAREST, /* a map of the row of the table that scores highest, from 1; a row is a constant and weights */
};
enum { MOMENT_VOXELS, MOMENT_SUM, MOMENT_PRODUCTS, MOST_MOMENT_PRODUCTS = 11 };
#define MOMENT_UNIT (1 << 20)

typedef struct channels_params {
    per_label_layout layout;
    int32_t phase;
    int32_t channels;
    int32_t products; /* 0, or the channels */
    int32_t rows;     /* of the table */
    int64_t stretch;
} channels_params;

INLINE float channel_at(const vxm_call *call, const channels_params *params, int channel, const int at[3])
{
    const vxm_window *in = &call->tile.in[1];
    return ((GLOBAL const float *)
                call->in[1])[vxm_index(in, at[0], at[1], at[2]) + channel * (in->time / params->channels)];
}

INLINE int64_t moment_term(const vxm_call *call, const channels_params *params, int channel, const int at[3])
{
    return (int32_t)vxm_rint(channel_at(call, params, channel, at) * MOMENT_UNIT);
}

INLINE void add_moments(const vxm_call *call, const channels_params *params, per_label_strip strip, int channel)
{
    int64_t sums[MOMENT_PRODUCTS + MOST_MOMENT_PRODUCTS] = {0};
    uint32_t run = 0;
    for (int step = 0; step <= strip.length; step++, strip.at[params->layout.axis]++) {
        const uint32_t label = step < strip.length ? vxm_input(call, 0, strip.at[0], strip.at[1], strip.at[2]) : 0;
        GLOBAL uint32_t *row =
            run && label != run ? per_label_row(call, &params->layout, run, (uint32_t)channel + 1) : 0;
        for (int sum = 0; row && sum < MOMENT_PRODUCTS + params->products; sum++) {
            per_label_add(row, &params->layout, sum, 0, 0, sums[sum]);
            sums[sum] = 0;
        }
        run = label;
        if (!label)
            continue;
        const int64_t own = moment_term(call, params, channel, strip.at);
        sums[MOMENT_VOXELS]++;
        sums[MOMENT_SUM] += own;
        for (int other = 0; other < params->products && other <= channel; other++)
            sums[MOMENT_PRODUCTS + other] += own * moment_term(call, params, other, strip.at);
    }
}

/* The voxel is at another place in each stretch, so that the sample follows no line of the image. */
INLINE void add_samples(const vxm_call *call, const channels_params *params, per_label_strip strip)
{
    const int32_t *size = call->tile.in[0].size;
    for (int step = 0; step < strip.length; step++, strip.at[params->layout.axis]++) {
        const int64_t index = ((int64_t)strip.at[2] * size[1] + strip.at[1]) * size[0] + strip.at[0];
        const uint32_t number = (uint32_t)(index / params->stretch);
        const int64_t place = (int64_t)((number * 0x9e3779b1U >> 16) * (uint64_t)params->stretch >> 16);
        if (index != number * params->stretch + place || !vxm_input(call, 0, strip.at[0], strip.at[1], strip.at[2]))
            continue;
        GLOBAL uint32_t *row = per_label_row(call, &params->layout, number + 1, 0);
        for (int channel = 0; row && channel < params->channels; channel++)
            row[PER_LABEL_MAXIMA + channel] =
                vxm_word_key(vxm_float_bits(channel_at(call, params, channel, strip.at)), VXM_FLOAT32);
    }
}

INLINE uint32_t highest_row(const vxm_call *call, const channels_params *params, const int at[3])
{
    GLOBAL const float *row = (GLOBAL const float *)call->table;
    float highest = 0;
    uint32_t best = 0;
    for (int i = 0; i < params->rows; i++, row += 1 + params->channels) {
        float score = row[0];
        for (int channel = 0; channel < params->channels; channel++)
            score = vxm_fma(row[1 + channel], channel_at(call, params, channel, at), score);
        best = i == 0 || score > highest ? (uint32_t)i + 1 : best;
        highest = i == 0 || score > highest ? score : highest;
    }
    return best;
}

INLINE void channels_voxel(const vxm_call *call, const channels_params *params, int x, int y, int z)
{
    if (params->phase == CHANNELS_NEAREST) {
        const int at[3] = {x, y, z};
        vxm_output(call, x, y, z, vxm_input(call, 0, x, y, z) ? highest_row(call, params, at) : 0);
        return;
    }
    const per_label_strip strip = per_label_strip_of(call, &params->layout, x, y, z);
    if (params->phase == CHANNELS_SAMPLE)
        add_samples(call, params, strip);
    for (int channel = 0; params->phase == CHANNELS_MOMENTS && channel < params->channels; channel++)
        add_moments(call, params, strip, channel);
}

VXM_PLAIN_KERNEL(channels, channels_params)

#endif
