/* What one part of a study has found so far, as a file in its ledger. After a header, for each test and each kind that
 * it infers, it holds the next shuffle as int64, the maxima of the part's shuffles before that, and any counts; then a
 * CRC-32 of all. Version 1 has no header. */
#include "base/checksum.h"
#include "base/os.h"
#include "ops/stats/permute/permute.h"

#include <inttypes.h>
#include <string.h>

#define LEAST_INTERVAL 0.25 /* seconds */
#define WORK_TO_SAVING 50   /* the least ratio of their times */

enum { VERSION = 2 };

typedef struct header {
    int64_t minus_version; /* version 1 starts with a positive number */
    uint64_t shuffle_sum;
    int64_t old_command; /* whose defaults differ, though the ledger's options are the same */
} header;

/* A tally is outdated if it was made under other rules or with other shuffles. */
typedef enum condition { WHOLE, ABSENT, DAMAGED, OUTDATED } condition;

typedef struct checkpoint {
    vxm_file *file;
    int64_t at;
    uint32_t sum;
    bool damaged;
} checkpoint;

static int64_t first_shuffle(const vxm_test *test, int part, int parts)
{
    return 1 + (test->shuffles->count - 1) * part / parts;
}

static vxm_status put(checkpoint *t, const void *data, int64_t bytes)
{
    t->sum = vxm_crc32(t->sum, data, bytes);
    t->at += bytes;
    return vxm_file_write(t->file, t->at - bytes, bytes, data);
}

static vxm_status get(checkpoint *t, void *data, int64_t bytes)
{
    t->damaged |= t->at + bytes > t->file->size;
    if (t->damaged)
        return VXM_OK;
    VXM_TRY(vxm_file_read(t->file, t->at, bytes, data));
    t->sum = vxm_crc32(t->sum, data, bytes);
    t->at += bytes;
    return VXM_OK;
}

static header header_of(const vxm_analysis *a)
{
    return (header){-VERSION, a->shuffle_sum, a->options.old_command};
}

static vxm_status save(vxm_owner *owner, const vxm_analysis *a)
{
    const vxm_share share = a->journal->share;
    checkpoint t = {0};
    char *path;
    VXM_TRY(vxm_journal_note(owner, a->journal, share.part, "tally", &path));
    VXM_TRY(vxm_file_create(owner, path, &t.file));
    const header head = header_of(a);
    VXM_TRY(put(&t, &head, sizeof head));
    for (const vxm_test *test = a->study.tests; test < a->study.tests + a->study.test_count; test++) {
        const int64_t first = first_shuffle(test, share.part, share.parts);
        for (int kind = 0; kind < VXM_INFERENCES; kind++) {
            if (!test->infers[kind])
                continue;
            VXM_TRY(put(&t, &test->next[kind], sizeof(int64_t)));
            VXM_TRY(put(&t, test->maxima[kind] + first, (test->next[kind] - first) * (int64_t)sizeof(float)));
            if (test->counts[kind])
                VXM_TRY(put(&t, test->counts[kind], a->study.support.count * (int64_t)sizeof(uint32_t)));
        }
    }
    VXM_TRY(put(&t, &(uint32_t){t.sum}, sizeof t.sum));
    vxm_journal_hold(a->journal);
    return vxm_file_commit(t.file);
}

vxm_status vxm_save_checkpoint(vxm_analysis *a)
{
    const double start = vxm_os_seconds();
    vxm_owner owner = {.runtime = a->runtime};
    const vxm_status status = save(&owner, a);
    vxm_empty(&owner);
    a->next_save = vxm_os_seconds() + fmax(LEAST_INTERVAL, WORK_TO_SAVING * (vxm_os_seconds() - start));
    return status;
}

static vxm_status save_if_due(void *state)
{
    vxm_analysis *a = state;
    return vxm_os_seconds() < a->next_save ? VXM_OK : vxm_save_checkpoint(a);
}

static vxm_status add_counts(checkpoint *t, uint32_t *counts, int64_t voxels)
{
    uint32_t some[4096];
    for (int64_t first = 0; first < voxels; first += VXM_COUNT(some)) {
        const int64_t count = VXM_MIN(voxels - first, VXM_COUNT(some));
        VXM_TRY(get(t, some, count * (int64_t)sizeof *some));
        for (int64_t i = 0; i < count && !t->damaged; i++)
            counts[first + i] += some[i];
    }
    return VXM_OK;
}

static vxm_status load_test(checkpoint *t, const vxm_analysis *a, vxm_test *test, int part)
{
    const int parts = a->journal->share.parts;
    const int64_t first = first_shuffle(test, part, parts), end = first_shuffle(test, part + 1, parts);
    for (int kind = 0; kind < VXM_INFERENCES && !t->damaged; kind++) {
        int64_t *next = &test->next[kind];
        if (!test->infers[kind])
            continue;
        VXM_TRY(get(t, next, sizeof *next));
        t->damaged |= *next < (a->parts_to_join ? end : first) || *next > end;
        if (!t->damaged)
            VXM_TRY(get(t, test->maxima[kind] + first, (*next - first) * (int64_t)sizeof(float)));
        if (test->counts[kind])
            VXM_TRY(add_counts(t, test->counts[kind], a->study.support.count));
    }
    return VXM_OK;
}

/* Leaves the tally at its first test. */
static vxm_status read_header(checkpoint *t, const vxm_analysis *a, bool *outdated)
{
    const header ours = header_of(a);
    header head = {0};
    VXM_TRY(get(t, &head.minus_version, sizeof head.minus_version));
    *t = (checkpoint){.file = t->file};
    *outdated = a->revised || a->study.coverage.lacking;
    if (head.minus_version > 0 || t->file->size == sizeof t->sum) /* with no inference, version 1 is a bare CRC */
        return VXM_OK;
    VXM_TRY(get(t, &head, sizeof head));
    t->damaged |= head.minus_version != -VERSION;
    *outdated = !t->damaged && memcmp(&head, &ours, sizeof head) != 0;
    return VXM_OK;
}

static vxm_status load_in(vxm_owner *owner, const vxm_analysis *a, int part, condition *found)
{
    checkpoint t = {0};
    char *path;
    bool outdated;
    uint32_t stored = 0;
    VXM_TRY(vxm_journal_note(owner, a->journal, part, "tally", &path));
    *found = ABSENT;
    if (vxm_path_is_absent(path))
        return VXM_OK;
    VXM_TRY(vxm_file_open(owner, path, &t.file));
    VXM_TRY(read_header(&t, a, &outdated));
    *found = OUTDATED;
    if (outdated)
        return VXM_OK;
    for (int i = 0; i < a->study.test_count; i++)
        VXM_TRY(load_test(&t, a, &a->study.tests[i], part));
    const uint32_t sum = t.sum;
    VXM_TRY(get(&t, &stored, sizeof stored));
    *found = !t.damaged && stored == sum ? WHOLE : DAMAGED;
    if (*found == DAMAGED && !a->parts_to_join && a->told_of_checkpoint != DAMAGED)
        VXM_WARN(a->runtime, "%s is damaged; doing its shuffles again, same result", path);
    return VXM_OK;
}

/* Adds a whole tally to the tests. After a damaged one they hold nonsense; any other leaves them as they are. */
static vxm_status load(vxm_analysis *a, int part, condition *found)
{
    vxm_owner owner = {.runtime = a->runtime};
    const vxm_status status = load_in(&owner, a, part, found);
    vxm_empty(&owner);
    VXM_TRY(status);
    if (*found == OUTDATED && a->told_of_checkpoint != OUTDATED)
        VXM_WARN(a->runtime, "part %d of %s was done under other rules, as by an earlier voxmill; doing %s again", part,
                 a->root, a->parts_to_join ? "its shuffles and those of later parts" : "its shuffles");
    if (*found != WHOLE)
        a->told_of_checkpoint = (int)*found;
    return VXM_OK;
}

static void start_share(const vxm_analysis *a)
{
    const vxm_share share = a->journal->share;
    for (vxm_test *test = a->study.tests; test < a->study.tests + a->study.test_count; test++) {
        test->end = first_shuffle(test, share.part + 1, share.parts);
        for (int kind = 0; kind < VXM_INFERENCES; kind++) {
            test->next[kind] = first_shuffle(test, share.part, share.parts);
            if (test->counts[kind] && !a->options.dry_run)
                memset(test->counts[kind], 0, (size_t)a->study.support.count * sizeof(uint32_t));
        }
    }
}

static void tell_of_start(const vxm_analysis *a)
{
    const vxm_share share = a->journal->share;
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
                   a->root, done, all);
}

/* The shuffles from an outdated tally on are left to do. */
static vxm_status join_parts(void *state)
{
    vxm_analysis *a = state;
    condition found = WHOLE;
    for (int part = 0; part < a->parts_to_join && found == WHOLE; part++) {
        VXM_TRY(load(a, part, &found));
        if (found == ABSENT || found == DAMAGED)
            return vxm_journal_refuse_damaged(a->journal, part, "a tally");
    }
    return VXM_OK;
}

static vxm_status resume_share(void *state)
{
    vxm_analysis *a = state;
    condition found;
    start_share(a);
    VXM_TRY(load(a, a->journal->share.part, &found));
    if (found == DAMAGED)
        start_share(a);
    return VXM_OK;
}

vxm_status vxm_load_checkpoints(vxm_analysis *a)
{
    if (!a->journal)
        return VXM_OK;
    a->study.state = a;
    a->study.resumable = a->journal->share.mode == VXM_RESUMED && !a->parts_to_join;
    if (a->options.dry_run) {
        start_share(a);
        return VXM_OK;
    }
    VXM_TRY(vxm_open_study_journal(a));
    if (a->parts_to_join) {
        a->study.after_restart = join_parts;
        VXM_TRY(vxm_journal_check_done(a->journal));
        return join_parts(a);
    }
    VXM_TRY(resume_share(a));
    tell_of_start(a);
    a->study.after_restart = resume_share;
    a->study.after_batch = save_if_due;
    a->next_save = vxm_os_seconds() + LEAST_INTERVAL;
    return a->journal->share.mode == VXM_SHARED ? vxm_engine_spread(&a->context->engine, a->journal->share.part)
                                                : VXM_OK;
}
