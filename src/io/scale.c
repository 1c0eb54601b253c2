/* An array whose values are another's, times a slope plus an intercept. */
#include "base/convert.h"
#include "base/pool.h"
#include "io/raw.h"

enum { BLOCK = 1024, TASK = 64 * BLOCK };

typedef struct scaled {
    vxm_array stored;
    double slope, intercept;
    vxm_type type;
    int64_t count; /* these three: of the current read */
    char *from;
    void *to;
} scaled;

static vxm_status scale_part(void *state, int64_t index, int worker)
{
    (void)worker;
    const scaled *job = state;
    const vxm_type stored_type = job->stored.info.type;
    for (int64_t first = index * TASK; first < VXM_MIN((index + 1) * TASK, job->count); first += BLOCK) {
        const int64_t count = VXM_MIN(job->count - first, BLOCK);
        double values[BLOCK];
        vxm_to_doubles(count, stored_type, job->from + first * vxm_type_size(stored_type), values);
        for (int64_t i = 0; i < count; i++) {
            const double value = values[i] * job->slope + job->intercept;
            if (job->type == VXM_FLOAT32)
                ((float *)job->to)[first + i] = (float)value;
            else
                ((double *)job->to)[first + i] = value;
        }
    }
    return VXM_OK;
}

static vxm_status read_through(scaled *job, const vxm_slab *slab, vxm_owner *owner)
{
    job->count = vxm_slab_values(slab, job->stored.rank);
    VXM_NEW(owner, job->from, job->count * vxm_type_size(job->stored.info.type));
    VXM_TRY(job->stored.read(&job->stored, slab, job->from));
    return vxm_parallel(owner->runtime, vxm_divide_up(job->count, TASK), scale_part, job);
}

static vxm_status read_scaled(vxm_array *array, const vxm_slab *slab, void *to)
{
    scaled *job = array->state;
    vxm_owner owner = {.runtime = array->runtime};
    job->to = to;
    const vxm_status status = read_through(job, slab, &owner);
    vxm_empty(&owner);
    return status;
}

static vxm_status verify_scaled(vxm_array *array)
{
    scaled *job = array->state;
    return job->stored.verify ? job->stored.verify(&job->stored) : VXM_OK;
}

vxm_status vxm_array_scale(vxm_array *array, double slope, double intercept)
{
    scaled *job;
    VXM_NEW(array->owner, job, 1);
    const bool narrow = vxm_type_size(array->info.type) <= 2 || array->info.type == VXM_FLOAT32;
    *job =
        (scaled){.stored = *array, .slope = slope, .intercept = intercept, .type = narrow ? VXM_FLOAT32 : VXM_FLOAT64};
    array->info.type = job->type;
    array->access.box_copies++;
    array->access.concurrent = false;
    array->read = read_scaled;
    array->read_samples = NULL;
    array->verify = verify_scaled;
    array->state = job;
    return VXM_OK;
}
