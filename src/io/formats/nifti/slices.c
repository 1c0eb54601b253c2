/* NIfTI's six orders of acquiring slices, as the time of each slice, and the reverse. */
#include "io/formats/nifti/header.h"

#include <math.h>

/* Each is followed by the same order from the last slice down. */
enum { SEQUENTIAL = 1, EVEN_FIRST = 3, ODD_FIRST = 5, LAST_CODE = 6 };

/* An end of 0 stands for the last slice. */
static double last_of(const vxm_nifti_slices *slices, int64_t count)
{
    return slices->end == 0 ? (double)(count - 1) : slices->end;
}

static bool states_times(const vxm_nifti_slices *slices, int64_t count)
{
    const double last = last_of(slices, count);
    return slices->code >= SEQUENTIAL && slices->code <= LAST_CODE && isfinite(slices->duration) &&
           slices->duration > 0 && slices->start >= 0 && slices->start <= last && last < (double)count;
}

static double time_of(const vxm_nifti_slices *slices, int64_t count, int64_t slice)
{
    const int code = (int)slices->code;
    const int64_t first = (int64_t)slices->start;
    const int64_t last = (int64_t)last_of(slices, count);
    if (slice < first || slice > last)
        return NAN;
    const int64_t timed = last - first + 1;
    const int64_t along = code % 2 ? slice - first : last - slice;
    int64_t rank = along;
    if (code >= ODD_FIRST)
        rank = along / 2 + (along % 2 ? 0 : timed / 2);
    else if (code >= EVEN_FIRST)
        rank = along / 2 + (along % 2 ? (timed + 1) / 2 : 0);
    return (double)rank * slices->duration;
}

bool vxm_nifti_slice_times(const vxm_nifti_slices *slices, int64_t count, double *times)
{
    if (!states_times(slices, count))
        return false;
    for (int64_t slice = 0; slice < count; slice++)
        times[slice] = time_of(slices, count, slice);
    return true;
}

bool vxm_nifti_slices_match(const vxm_nifti_slices *slices, int64_t count, const double *times)
{
    bool same = states_times(slices, count);
    for (int64_t slice = 0; same && slice < count; slice++) {
        const double time = time_of(slices, count, slice);
        same = isnan(time) ? isnan(times[slice]) : fabs(time - times[slice]) <= 1e-4 * slices->duration;
    }
    return same;
}

bool vxm_nifti_fit_slices(int64_t count, const double *times, vxm_nifti_slices *slices)
{
    double latest = 0;
    *slices = (vxm_nifti_slices){.start = (double)count};
    for (int64_t slice = 0; slice < count; slice++) {
        if (isnan(times[slice]))
            continue;
        slices->start = fmin(slices->start, (double)slice);
        slices->end = (double)slice;
        latest = fmax(latest, times[slice]);
    }
    slices->duration = latest / fmax(slices->end - slices->start, 1);
    for (int code = SEQUENTIAL; code <= LAST_CODE; code++) {
        slices->code = code;
        if (vxm_nifti_slices_match(slices, count, times))
            return true;
    }
    *slices = (vxm_nifti_slices){0};
    return false;
}
