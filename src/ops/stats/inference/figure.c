/* The picture of a test: the statistic in grey with the significant voxels in colour, over a histogram of the maxima.
 */
#include "base/world.h"
#include "ops/stats/inference/findings.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { LONGEST = 280, GAP = 10, LINE = VXM_LETTER_HEIGHT + GAP, LEAST_WIDTH = 800, BARS = 96, TALLEST = 130 };
enum { BAR_COLOUR = 0x9aa5b1, TAIL_COLOUR = 0xf05030, OBSERVED_COLOUR = 0xffe040 };

/* The subject's axes: towards the right, the front and the top. Without a placement they are x, y and z. */
typedef struct frame {
    int axis[3];
    bool flipped[3];
    int pixels[3];
    double scale;
} frame;

static frame frame_of(const vxm_info *grid)
{
    const vxm_placement *placement = vxm_info_placement(grid);
    const vxm_phrase letters = placement ? vxm_orientation_text(placement) : (vxm_phrase){"RAS"};
    frame made = {.axis = {0, 1, 2}};
    double extent[3];
    for (int axis = 0; axis < 3 && !strchr(letters.text, '?'); axis++) {
        const int found = (int)strcspn("RLAPSI", (char[]){letters.text[axis], '\0'});
        made.axis[found / 2] = axis;
        made.flipped[found / 2] = found % 2;
    }
    for (int i = 0; i < 3; i++)
        extent[i] = vxm_picture_step(grid, made.axis[i]) * (double)grid->size[made.axis[i]];
    made.scale = LONGEST / fmax(fmax(extent[0], extent[1]), extent[2]);
    for (int i = 0; i < 3; i++)
        made.pixels[i] = (int)fmax(round(extent[i] * made.scale), 1);
    return made;
}

static double strength_at(const vxm_test *test, int64_t place)
{
    return test->two_sided ? fabsf(test->statistic[place]) : test->statistic[place];
}

/* Of the significant voxels, if there are any. */
static int64_t highest_peak(const vxm_findings *findings)
{
    int64_t best = findings->count ? findings->clusters->peak : 0;
    for (int64_t i = 0; i < (findings->count ? findings->count : findings->study->support.count); i++) {
        const int64_t place = findings->count ? findings->clusters[i].peak : i;
        best = strength_at(findings->test, place) > strength_at(findings->test, best) ? place : best;
    }
    return best;
}

/* Red to yellow, or for negative values blue to cyan. */
static uint32_t colour_at(const vxm_findings *findings, int64_t voxel, int64_t peak)
{
    const vxm_study *study = findings->study;
    const int64_t place = vxm_support_place(&study->support, voxel);
    if (place == study->support.count || study->support.voxels[place] != voxel || study->statuses[place] != VXM_TESTED)
        return 0;
    const double value = findings->test->statistic[place];
    if (!vxm_is_significant(findings, place))
        return 0x010101U * (uint32_t)fmin(fmax(105 + 20 * (findings->test->is_f ? sqrt(value) - 1 : value), 30), 200);
    const double share = fmin(fabs(value / findings->test->statistic[peak]), 1);
    return (value < 0 ? 0x0000ffU : 0xff0000U) | (uint32_t)(40 + 215 * share * share) << 8;
}

static int64_t voxel_at(const frame *f, const int64_t *size, int side, int pixel)
{
    const int64_t at = (2 * (int64_t)pixel + 1) * size[f->axis[side]] / (2 * (int64_t)f->pixels[side]);
    return f->flipped[side] ? size[f->axis[side]] - 1 - at : at;
}

static void draw_views(const vxm_picture *picture, const vxm_findings *findings, const frame *f, int64_t peak,
                       bool placed, int bottom)
{
    static const int across[3] = {1, 0, 0}, up[3] = {2, 2, 1};
    const int64_t *size = findings->study->support.size;
    for (int view = 0, left = GAP; view < 3; left += f->pixels[across[view++]] + GAP) {
        const int width = f->pixels[across[view]];
        int64_t at[3];
        vxm_support_position(&findings->study->support, peak, at);
        for (int y = 0; y < f->pixels[up[view]]; y++) {
            at[f->axis[up[view]]] = voxel_at(f, size, up[view], y);
            for (int x = 0; x < width; x++) {
                at[f->axis[across[view]]] = voxel_at(f, size, across[view], x);
                vxm_picture_paint(picture, left + x, bottom - 1 - y, 1, 1,
                                  colour_at(findings, at[0] + size[0] * (at[1] + size[1] * at[2]), peak));
            }
        }
        if (placed && view && width > 3 * VXM_LETTER_WIDTH) {
            vxm_picture_write(picture, left + 2, bottom - VXM_LETTER_HEIGHT - 2, "L");
            vxm_picture_write(picture, left + width - VXM_LETTER_WIDTH, bottom - VXM_LETTER_HEIGHT - 2, "R");
        }
    }
}

static vxm_phrase score_text(double score)
{
    return vxm_phrase_of(fabs(score) >= 100 && fabs(score) < 1e9 ? "%.0f" : "%.3g", score);
}

/* Returns where the next entry starts. */
static int draw_key(const vxm_picture *picture, int left, int top, uint32_t colour, const char *text)
{
    vxm_picture_paint(picture, left, top, VXM_LETTER_WIDTH, VXM_LETTER_HEIGHT, colour);
    vxm_picture_write(picture, left + 3 * VXM_LETTER_WIDTH / 2, top, text);
    return left + ((int)strlen(text) + 3) * VXM_LETTER_WIDTH;
}

/* An observed maximum far beyond the others is marked at the right edge, so that they keep their shape. */
static void draw_null(const vxm_picture *picture, const vxm_findings *findings, int top)
{
    const vxm_null *null = findings->null;
    const double observed = findings->test->maxima[findings->kind][0];
    const double threshold = findings->threshold;
    const double low = fmax(fmin(null->sorted[0], observed), -1e30);
    const double high = fmax(fmin(fmin(null->sorted[null->count - 1], low + 2 * (threshold - low)), 1e30), low + 1e-3);
    const double pitch = (picture->width - 2.0 * GAP) / (BARS + 1);
    const int base = top + LINE + TALLEST;
    int64_t counts[BARS + 1] = {0}, beyond[BARS + 1] = {0}, most = 1;
    for (int64_t i = 0; i < null->count; i++) {
        const int bar =
            null->sorted[i] > high ? BARS : (int)(fmax(null->sorted[i] - low, 0) / (high - low) * (BARS - 1));
        beyond[bar] += null->sorted[i] > threshold;
        most = VXM_MAX(most, counts[bar] + 1);
        counts[bar]++;
    }
    for (int bar = 0; bar <= BARS; bar++) {
        const int all = (int)vxm_divide_up(counts[bar] * TALLEST, most),
                  tail = (int)vxm_divide_up(beyond[bar] * TALLEST, most);
        vxm_picture_paint(picture, GAP + (int)(bar * pitch), base - all, (int)pitch - 1, all, BAR_COLOUR);
        vxm_picture_paint(picture, GAP + (int)(bar * pitch), base - tail, (int)pitch - 1, tail, TAIL_COLOUR);
    }
    const double mark = observed > high ? BARS : fmax(observed - low, 0) / (high - low) * (BARS - 1);
    vxm_picture_paint(picture, GAP + (int)(mark * pitch), base - TALLEST, 2, TALLEST, OBSERVED_COLOUR);
    vxm_picture_fill(picture, GAP, base, picture->width - 2 * GAP, 1, 255);
    const vxm_phrase end =
        vxm_phrase_of("%s%s", score_text(high).text, null->sorted[null->count - 1] > high ? " and over" : "");
    vxm_picture_write(picture, GAP, base + GAP / 2, score_text(low).text);
    vxm_picture_write(picture, picture->width - GAP - (int)strlen(end.text) * VXM_LETTER_WIDTH, base + GAP / 2,
                      end.text);
    int left = draw_key(picture, GAP, top, BAR_COLOUR, vxm_phrase_of("%" PRId64 " null maxima", null->count).text);
    left = draw_key(picture, left, top, TAIL_COLOUR, vxm_phrase_of("above %s", score_text(threshold).text).text);
    draw_key(picture, left, top, OBSERVED_COLOUR, vxm_phrase_of("observed %s", score_text(observed).text).text);
}

vxm_status vxm_draw_findings(vxm_owner *owner, const vxm_findings *findings, const vxm_info *grid, const char *title,
                             vxm_picture *picture)
{
    const frame f = frame_of(grid);
    const int bottom = GAP + LINE + VXM_MAX(f.pixels[1], f.pixels[2]);
    const int64_t peak = highest_peak(findings);
    int64_t at[3];
    VXM_TRY(vxm_picture_create(owner, VXM_MAX(4 * GAP + 2 * f.pixels[0] + f.pixels[1], LEAST_WIDTH),
                               bottom + 2 * GAP + 3 * LINE + TALLEST, 40, picture));
    vxm_picture_write(picture, GAP, GAP,
                      vxm_phrase_of("%s: %" PRId64 " voxel%s at corrected p <= %g", title, findings->voxels,
                                    findings->voxels == 1 ? "" : "s", findings->alpha)
                          .text);
    draw_views(picture, findings, &f, peak, vxm_info_placement(grid), bottom);
    vxm_picture_scale_bar(picture, GAP, bottom + GAP, f.scale, grid);
    vxm_support_position(&findings->study->support, peak, at);
    vxm_picture_write(picture, LEAST_WIDTH * 3 / 8, bottom + GAP,
                      vxm_phrase_of("peak of %.3g at voxel %" PRId64 ",%" PRId64 ",%" PRId64,
                                    findings->test->statistic[peak], at[0], at[1], at[2])
                          .text);
    draw_null(picture, findings, bottom + 2 * GAP + LINE);
    return VXM_OK;
}
