/* Dealing the shuffles of some families out among batches. */
#include "ops/stats/inference/batches.h"

#include <stdlib.h>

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

void vxm_fill_subjects_of_rows(const vxm_refit *refit, int64_t batch, const int *places, int32_t *to)
{
    const vxm_family *family = refit->families;
    const int subjects = family->study->subjects;
    for (int64_t k = 0; k < vxm_batch_size(refit, family); k++, to += subjects) {
        const int64_t shuffle = VXM_MIN(vxm_batch_start(refit, family, batch) + k, family->shuffles->count - 1);
        const int32_t *rows = family->shuffles->rows + shuffle * subjects;
        for (int i = 0; i < subjects; i++)
            to[places ? places[abs(rows[i]) - 1] : abs(rows[i]) - 1] = rows[i] < 0 ? -i - 1 : i + 1;
    }
}

vxm_box vxm_need_whole_columns(const vxm_node *node, int input, const vxm_box *box)
{
    vxm_box needed = *box;
    if (input == 0) {
        needed.first[VXM_Y] = 0;
        needed.end[VXM_Y] = node->inputs[0]->info.size[VXM_Y];
    }
    return needed;
}
