/* Dealing the shuffles of some families out among batches. */
#include "ops/stats/inference/batches.h"

#define MOST_TABLE_WORDS ((int64_t)1 << 28)

static int64_t shuffles_of(const vxm_refit *refit, const vxm_family *family)
{
    return refit->identity ? 1 : family->end - family->first;
}

int64_t vxm_batch_size(const vxm_refit *refit, const vxm_family *family)
{
    return vxm_divide_up(shuffles_of(refit, family), refit->batches);
}

int64_t vxm_batch_start(const vxm_refit *refit, const vxm_family *family, int64_t batch)
{
    return refit->identity ? 0 : family->first + batch * vxm_batch_size(refit, family);
}

vxm_status vxm_end_batch(const vxm_refit *refit, const vxm_inference *kinds, int kind_count, int64_t batch)
{
    const vxm_study *study = refit->residuals->study;
    for (const vxm_family *family = refit->families; family < refit->families + refit->family_count; family++) {
        for (int i = 0; i < family->test_count * kind_count; i++)
            family->tests[i / kind_count]->next[kinds[i % kind_count]] =
                VXM_MIN(vxm_batch_start(refit, family, batch + 1), family->end);
    }
    return study->after_batch ? study->after_batch(study->state) : VXM_OK;
}

void vxm_choose_batches(vxm_refit *refit, int64_t least, int64_t budget)
{
    int64_t words = 0, most = 1;
    for (const vxm_family *family = refit->families; family < refit->families + refit->family_count; family++) {
        words += vxm_family_words(family, shuffles_of(refit, family)) - family->model_words;
        most = VXM_MAX(most, shuffles_of(refit, family));
    }
    const int64_t room = VXM_MAX(VXM_MIN(budget / 16 / (int64_t)sizeof(uint32_t), MOST_TABLE_WORDS), 1);
    const int64_t wanted = VXM_MIN(VXM_MAX(VXM_MAX(least, vxm_divide_up(words, room)), 1), VXM_MAX_FRAMES);
    refit->batches = vxm_divide_up(most, vxm_divide_up(most, wanted)); /* none is empty */
}
