/* What one part of a study has found so far. After a header, for each test and each kind that it infers, a checkpoint
 * holds the next shuffle as int64, the maxima of the part's shuffles before that, and any counts. Version 1 has no
 * header. */
#include "base/checksum.h"
#include "ops/stats/permute/permute.h"

#include <inttypes.h>
#include <string.h>

#define SHUFFLES_ENTRY "the set of shuffles"

enum { VERSION = 2 };

typedef struct header {
    int64_t minus_version; /* version 1 starts with a positive number */
    uint64_t shuffle_sum;
    int64_t old_command; /* whose defaults differ, though the journal's options are the same */
} header;

/* A checkpoint is outdated if it was made under other rules or with other shuffles. */
typedef enum condition { WHOLE, ABSENT, DAMAGED, OUTDATED } condition;

static int64_t first_shuffle(const vxm_test *test, int part, int parts)
{
    return 1 + (test->shuffles->count - 1) * part / parts;
}

static header header_of(const vxm_analysis *a)
{
    return (header){-VERSION, a->shuffle_sum, a->options.old_command};
}

static vxm_status save(void *state, vxm_checkpoint_file *file)
{
    const vxm_analysis *a = state;
    const vxm_share share = a->checkpoints->journal->share;
    const header head = header_of(a);
    VXM_TRY(vxm_checkpoint_put(file, &head, sizeof head));
    for (const vxm_test *test = a->study.tests; test < a->study.tests + a->study.test_count; test++) {
        const int64_t first = first_shuffle(test, share.part, share.parts);
        for (int kind = 0; kind < VXM_INFERENCES; kind++) {
            if (!test->infers[kind])
                continue;
            VXM_TRY(vxm_checkpoint_put(file, &test->next[kind], sizeof(int64_t)));
            VXM_TRY(vxm_checkpoint_put(file, test->maxima[kind] + first,
                                       (test->next[kind] - first) * (int64_t)sizeof(float)));
            if (test->counts[kind])
                VXM_TRY(
                    vxm_checkpoint_put(file, test->counts[kind], a->study.support.count * (int64_t)sizeof(uint32_t)));
        }
    }
    return VXM_OK;
}

static vxm_status save_if_due(void *state)
{
    vxm_analysis *a = state;
    return vxm_offer_checkpoint(a->checkpoints, save, a);
}

static vxm_status add_counts(vxm_checkpoint_file *t, uint32_t *counts, int64_t voxels)
{
    uint32_t some[4096];
    for (int64_t first = 0; first < voxels; first += VXM_COUNT(some)) {
        const int64_t count = VXM_MIN(voxels - first, VXM_COUNT(some));
        VXM_TRY(vxm_checkpoint_get(t, some, count * (int64_t)sizeof *some));
        for (int64_t i = 0; i < count && !t->damaged; i++)
            counts[first + i] += some[i];
    }
    return VXM_OK;
}

static vxm_status load_test(vxm_checkpoint_file *t, const vxm_analysis *a, vxm_test *test, int part)
{
    const int parts = a->checkpoints->journal->share.parts;
    const int64_t first = first_shuffle(test, part, parts), end = first_shuffle(test, part + 1, parts);
    for (int kind = 0; kind < VXM_INFERENCES && !t->damaged; kind++) {
        int64_t *next = &test->next[kind];
        if (!test->infers[kind])
            continue;
        VXM_TRY(vxm_checkpoint_get(t, next, sizeof *next));
        t->damaged |= *next < (a->checkpoints->joining ? end : first) || *next > end;
        if (!t->damaged)
            VXM_TRY(vxm_checkpoint_get(t, test->maxima[kind] + first, (*next - first) * (int64_t)sizeof(float)));
        if (test->counts[kind])
            VXM_TRY(add_counts(t, test->counts[kind], a->study.support.count));
    }
    return VXM_OK;
}

/* Leaves the file at its first test. */
static vxm_status read_header(vxm_checkpoint_file *t, const vxm_analysis *a, bool *outdated)
{
    const header ours = header_of(a);
    header head = {0};
    VXM_TRY(vxm_checkpoint_get(t, &head.minus_version, sizeof head.minus_version));
    *t = (vxm_checkpoint_file){.file = t->file};
    *outdated = a->revised || a->study.coverage.lacking;
    if (head.minus_version > 0 || t->file->size == sizeof t->sum) /* with no inference, version 1 is a bare CRC */
        return VXM_OK;
    VXM_TRY(vxm_checkpoint_get(t, &head, sizeof head));
    t->damaged |= head.minus_version != -VERSION;
    *outdated = !t->damaged && memcmp(&head, &ours, sizeof head) != 0;
    return VXM_OK;
}

typedef struct loading {
    const vxm_analysis *analysis;
    int part;
    condition found;
} loading;

static vxm_status read_checkpoint(void *state, vxm_checkpoint_file *file)
{
    loading *l = state;
    const vxm_analysis *a = l->analysis;
    bool outdated;
    VXM_TRY(read_header(file, a, &outdated));
    l->found = OUTDATED;
    if (outdated)
        return VXM_OK;
    for (int i = 0; i < a->study.test_count; i++)
        VXM_TRY(load_test(file, a, &a->study.tests[i], l->part));
    VXM_TRY(vxm_checkpoint_verify(file));
    l->found = file->damaged ? DAMAGED : WHOLE;
    if (file->damaged && !a->checkpoints->joining && a->told_of_checkpoint != DAMAGED)
        VXM_WARN(a->runtime, "%s is damaged; doing its shuffles again, same result", file->file->path);
    return VXM_OK;
}

/* Adds a whole checkpoint to the tests. After a damaged one they hold nonsense; any other leaves them as they are. */
static vxm_status load(vxm_analysis *a, int part, condition *found)
{
    loading l = {a, part, ABSENT};
    VXM_TRY(vxm_load_checkpoint(a->checkpoints, part, read_checkpoint, &l));
    *found = l.found;
    if (*found == OUTDATED && a->told_of_checkpoint != OUTDATED)
        VXM_WARN(a->runtime, "part %d of %s was done under other rules, as by an earlier voxmill; doing %s again", part,
                 a->set.root, a->checkpoints->joining ? "its shuffles and those of later parts" : "its shuffles");
    if (*found != WHOLE)
        a->told_of_checkpoint = (int)*found;
    return VXM_OK;
}

static void start_share(const vxm_analysis *a)
{
    const vxm_share share = a->checkpoints->journal->share;
    for (vxm_test *test = a->study.tests; test < a->study.tests + a->study.test_count; test++) {
        test->end = first_shuffle(test, share.part + 1, share.parts);
        for (int kind = 0; kind < VXM_INFERENCES; kind++) {
            test->next[kind] = first_shuffle(test, share.part, share.parts);
        }
    }
}

static void tell_of_start(const vxm_analysis *a)
{
    const vxm_share share = a->checkpoints->journal->share;
    int64_t done = 0, all = 0;
    for (const vxm_test *test = a->study.tests; test < a->study.tests + a->study.test_count; test++) {
        const int64_t first = first_shuffle(test, share.part, share.parts);
        for (int kind = 0; kind < VXM_INFERENCES; kind++) {
            done += test->infers[kind] ? test->next[kind] - first : 0;
            all += test->infers[kind] ? test->end - first : 0;
        }
    }
    if (done || share.mode == VXM_RESUMED)
        vxm_notify(a->runtime, VXM_NOTE, "resuming %s with %" PRId64 " of %" PRId64 " shuffles done, over all tests",
                   a->set.root, done, all);
}

/* The shuffles from an outdated checkpoint on are left to do. */
static vxm_status join_parts(void *state)
{
    vxm_analysis *a = state;
    condition found = WHOLE;
    for (int part = 0; part < a->checkpoints->journal->share.parts && found == WHOLE; part++) {
        VXM_TRY(load(a, part, &found));
        if (found == ABSENT || found == DAMAGED)
            return vxm_journal_refuse_damaged(a->checkpoints->journal, part, "a checkpoint");
    }
    return VXM_OK;
}

static vxm_status resume_share(void *state)
{
    vxm_analysis *a = state;
    condition found;
    start_share(a);
    VXM_TRY(load(a, a->checkpoints->journal->share.part, &found));
    if (found != DAMAGED)
        return VXM_OK;
    start_share(a);
    for (vxm_test *test = a->study.tests; test < a->study.tests + a->study.test_count; test++) {
        for (int kind = 0; kind < VXM_INFERENCES; kind++) {
            if (test->counts[kind])
                memset(test->counts[kind], 0, (size_t)a->study.support.count * sizeof(uint32_t));
        }
    }
    return VXM_OK;
}

static uint64_t sum_of_shuffles(const vxm_study *study)
{
    uint64_t sum = 0;
    for (const vxm_test *test = study->tests; test < study->tests + study->test_count; test++) {
        if (test == study->tests || test->shuffles != test[-1].shuffles)
            sum = vxm_crc64(sum, test->shuffles->rows,
                            test->shuffles->count * study->subjects * (int64_t)sizeof(int32_t));
    }
    return sum;
}

/* Under a revised rule, 0.1.0 drew other shuffles. Each checkpoint says which it has. */
static vxm_status enter_shuffles(vxm_analysis *a)
{
    vxm_journal *journal = a->checkpoints->journal;
    a->shuffle_sum = sum_of_shuffles(&a->study);
    journal->corrected = a->revised ? SHUFFLES_ENTRY : NULL;
    return vxm_journal_add(journal, SHUFFLES_ENTRY, vxm_phrase_of("%016" PRIx64, a->shuffle_sum).text);
}

vxm_status vxm_load_checkpoints(vxm_analysis *a, bool dry_run)
{
    vxm_checkpoints *checkpoints = a->checkpoints;
    if (!checkpoints)
        return VXM_OK;
    a->study.state = a;
    a->study.resumable = checkpoints->journal->share.mode == VXM_RESUMED && !checkpoints->joining;
    if (dry_run) {
        start_share(a);
        return VXM_OK;
    }
    VXM_TRY(enter_shuffles(a));
    VXM_TRY(vxm_begin_checkpoints(checkpoints));
    if (checkpoints->joining) {
        a->study.after_restart = join_parts;
        return join_parts(a);
    }
    VXM_TRY(resume_share(a));
    tell_of_start(a);
    a->study.after_restart = resume_share;
    a->study.after_batch = save_if_due;
    return VXM_OK;
}

vxm_status vxm_finish_checkpoints(vxm_analysis *a)
{
    return a->checkpoints ? vxm_end_checkpoints(a->checkpoints, save, a) : VXM_OK;
}
