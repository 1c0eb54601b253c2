/* Fails the n-th allocation, open, read, write, sync or rename of each method beyond the filters. Of calls that have
 * the same stack, as in a loop, it takes the first two and the last. Each run must end with all its outputs right, or
 * with an error and the folder as it was; and must leave no memory or descriptor. A job in parts keeps its work
 * instead, and must come right when it is run again. */
#include "api/context.h"
#include "base/checksum.h"
#include "base/folder.h"

#include <errno.h>
#include <execinfo.h>
#include <png.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

enum { MOST_CALLS = 1 << 16 };
static atomic_long calls;
static long failing; /* the call that fails, from 1; or 0 to note each call's stack */
static int cause;    /* which also tells what kind of call fails */
static uint64_t stacks[MOST_CALLS];

static bool is_to_fail(void)
{
    const long call = ++calls;
    void *frames[64];
    if (failing || call >= MOST_CALLS)
        return call == failing;
    stacks[call] = vxm_crc64(0, frames, backtrace(frames, VXM_COUNT(frames)) * (int64_t)sizeof *frames);
    return false;
}

static bool is_worth_failing(long call, long count)
{
    int before = 0, after = 0;
    for (long other = 1; other <= count; other++) {
        before += other < call && stacks[other] == stacks[call];
        after += other > call && stacks[other] == stacks[call];
    }
    return before < 2 || !after;
}

#define FAILING(number, type, name, failure, parameters, ...)                                                          \
    type __real_##name parameters;                                                                                     \
    type __wrap_##name parameters                                                                                      \
    {                                                                                                                  \
        if (cause != (number) || !is_to_fail())                                                                        \
            return __real_##name(__VA_ARGS__);                                                                         \
        errno = number;                                                                                                \
        return failure;                                                                                                \
    }
FAILING(ENOMEM, void *, calloc, NULL, (size_t count, size_t size), count, size)
FAILING(ENOMEM, void *, mmap, MAP_FAILED, (void *at, size_t size, int access, int flags, int file, off_t first), at,
        size, access, flags, file, first)
FAILING(EMFILE, int, open, -1, (const char *path, int flags, mode_t mode), path, flags, mode)
FAILING(EIO, ssize_t, pread, -1, (int file, void *to, size_t size, off_t at), file, to, size, at)
FAILING(ENOSPC, ssize_t, pwrite, -1, (int file, const void *from, size_t size, off_t at), file, from, size, at)
FAILING(ENOSPC, int, rename, -1, (const char *from, const char *to), from, to)

/* A sync may fail too, but nothing here needs to wait for the disk. */
#define SYNCING(name)                                                                                                  \
    int __wrap_##name(int file)                                                                                        \
    {                                                                                                                  \
        (void)file;                                                                                                    \
        errno = ENOSPC;                                                                                                \
        return cause == ENOSPC && is_to_fail() ? -1 : 0;                                                               \
    }
SYNCING(fsync)
SYNCING(syncfs)

/* Thousands of runs draw a figure, and compressing it well would take most of their time. */
__typeof__(png_image_write_to_memory) __real_png_image_write_to_memory;
int __wrap_png_image_write_to_memory(png_image *image, void *to, png_alloc_size_t *bytes, int to_8_bits,
                                     const void *pixels, png_int_32 stride, const void *colours)
{
    image->flags |= PNG_IMAGE_FLAG_FAST;
    return __real_png_image_write_to_memory(image, to, bytes, to_8_bits, pixels, stride, colours);
}

static void save(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

/* Adds a hash of the file's name and bytes. */
static vxm_status add_file(void *sum, const char *name, bool *stop)
{
    FILE *file = fopen(name, "r");
    uint64_t hash = 0;
    *stop = false;
    for (int byte; file && (byte = *name ? *name++ : fgetc(file)) != EOF;)
        hash = (hash ^ (uint64_t)byte) * 0x100000001b3U + 1;
    *(uint64_t *)sum += hash;
    return file && fclose(file) == 0 ? VXM_OK : VXM_ERROR_INPUT;
}

static vxm_status remove_file(void *start, const char *name, bool *stop)
{
    *stop = false;
    return strncmp(name, start, strlen(start)) != 0 || unlink(name) == 0 ? VXM_OK : VXM_ERROR_INPUT;
}

static vxm_context *context;

static uint64_t folder_hash(void)
{
    uint64_t sum = 0;
    assert_int_equal(vxm_folder_visit(vxm_begin_call(context), ".", add_file, &sum), VXM_OK);
    return sum;
}

/* Some outputs replace earlier files, and some are new. */
static void put_earlier_outputs(void)
{
    assert_int_equal(vxm_folder_visit(vxm_begin_call(context), ".", remove_file, "out"), VXM_OK);
    save("out_tstat1.nii.gz", "an earlier result");
    save("out_tfce_corrp_tstat1.csv", "another");
    save("out.nii", "a third");
}

#define STUDY "design", "design.csv", "contrasts", "contrasts.txt", "tfce", "yes", "force", "yes"
static const char *const forced[] = {"force", "yes", NULL};

static vxm_status run_study(vxm_volume **volumes)
{
    static const char *const options[] = {STUDY, "shuffles", "20", "fdr", "yes", "save-null", "yes", NULL};
    VXM_TRY(vxm_open(context, "subjects.nii.gz", NULL, &volumes[0]));
    VXM_TRY(vxm_open(context, "mask.nii", NULL, &volumes[1]));
    return vxm_permute(context, volumes, 1, volumes[1], "out", options);
}

static vxm_status run_study_in_parts(vxm_volume **volumes)
{
    VXM_TRY(vxm_open(context, "subjects.nii.gz", NULL, &volumes[0]));
    VXM_TRY(
        vxm_permute(context, volumes, 1, NULL, "out", (const char *[]){STUDY, "shuffles", "4", "part", "0/2", NULL}));
    VXM_TRY(
        vxm_permute(context, volumes, 1, NULL, "out", (const char *[]){STUDY, "shuffles", "4", "part", "1/2", NULL}));
    return vxm_finish(context, "out", forced);
}

static vxm_status run_filter_in_parts(vxm_volume **volumes)
{
    VXM_TRY(vxm_open(context, "subjects.nii.gz", (const char *[]){"time", "0:2", NULL}, &volumes[0]));
    VXM_TRY(vxm_apply_chain(context, "gaussian sigma=1", volumes[0], &volumes[1]));
    VXM_TRY(vxm_write(volumes[1], "out.nii", (const char *[]){"force", "yes", "part", "0/2", NULL}));
    VXM_TRY(vxm_write(volumes[1], "out.nii", (const char *[]){"force", "yes", "part", "1/2", NULL}));
    return vxm_finish(context, "out.nii", forced);
}

static vxm_status run_registration(vxm_volume **volumes)
{
    VXM_TRY(vxm_open(context, "blob.nii", NULL, &volumes[0]));
    VXM_TRY(vxm_apply_chain(context, "register input search=no", volumes[0], &volumes[1]));
    return vxm_write(volumes[1], "out.nii", forced);
}

static vxm_status run_reconstruction(vxm_volume **volumes)
{
    static const char *const options[] = {"iterations", "1",          "steps", "1",     "last-steps", "1", "resolution",
                                          "3",          "patch-size", "6",     "force", "yes",        NULL};
    VXM_TRY(vxm_open(context, "blob.nii", (const char *[]){"voxel-size", "1,1,2mm", NULL}, &volumes[0]));
    return vxm_reconstruct(context, (vxm_volume *[]){volumes[0], volumes[0]}, 2, volumes, 1, "out.nii", options, NULL);
}

static vxm_status run_training(vxm_volume **volumes)
{
    VXM_TRY(vxm_open(context, "blob.nii", NULL, &volumes[0]));
    VXM_TRY(vxm_apply_chain(context, "train (input | calc expr='where(a > 60, 2, 1)') cell-size=3 scales=1", volumes[0],
                            &volumes[1]));
    return vxm_write(volumes[1], "out.vxmodel", NULL);
}

static vxm_status run_prediction(vxm_volume **volumes)
{
    VXM_TRY(vxm_open(context, "blob.nii", NULL, &volumes[0]));
    VXM_TRY(vxm_apply_chain(context, "predict model=blob.vxmodel", volumes[0], &volumes[1]));
    return vxm_write(volumes[1], "out.nii", forced);
}

typedef vxm_status (*method)(vxm_volume **volumes);

static vxm_status run(method how, char message[VXM_MESSAGE_SIZE])
{
    vxm_volume *volumes[2] = {0};
    const vxm_status status = how(volumes);
    snprintf(message, VXM_MESSAGE_SIZE, "%s", vxm_message(context));
    vxm_release(volumes[0]);
    vxm_release(volumes[1]);
    return status;
}

/* Closing the devices frees what they keep for the next job. */
static void renew_context(void)
{
    if (context) {
        vxm_engine_close(&context->engine);
        vxm_device_close(context->engine.cpu);
        context->engine.cpu = NULL;
        assert_int_equal(context->engine.runtime.bytes, 0);
    }
    vxm_context_destroy(context);
    assert_int_equal(vxm_context_create(&context), VXM_OK);
    assert_int_equal(vxm_configure(context, "device", "cpu"), VXM_OK);
    assert_int_equal(vxm_configure(context, "threads", "1"), VXM_OK);
}

/* Returns how many runs failed. */
static long sweep(method how, int error)
{
    char message[VXM_MESSAGE_SIZE];
    const int free_descriptor = dup(0);
    close(free_descriptor);
    renew_context();
    put_earlier_outputs();
    calls = failing = 0;
    cause = error;
    if (run(how, message) != VXM_OK)
        fail_msg("%s", message);
    cause = 0;
    const long count = calls;
    assert_in_range(count, 1, MOST_CALLS - 1);
    const uint64_t right = folder_hash();
    put_earlier_outputs();
    const uint64_t earlier = folder_hash();
    long failures = 0;
    for (failing = 1; failing <= count; failing++) {
        if (!is_worth_failing(failing, count))
            continue;
        renew_context();
        put_earlier_outputs();
        calls = 0;
        cause = error;
        const vxm_status status = run(how, message);
        const char *reason = cause == ENOMEM ? "memory" : strerror(cause);
        cause = 0;
        failures += status != VXM_OK;
        if (status != VXM_OK && !strstr(message, reason))
            fail_msg("the message does not name the cause: %s", message);
        const bool again = status != VXM_OK && (how == run_study_in_parts || how == run_filter_in_parts);
        if (again && run(how, message) != VXM_OK)
            fail_msg("after call %ld failed: %s", failing, message);
        assert_int_equal(folder_hash(), status == VXM_OK || again ? right : earlier);
        assert_int_equal(dup(0), free_descriptor);
        close(free_descriptor);
    }
    return failures;
}

static void sweep_all_methods(void **state)
{
    const method methods[] = {run_study,        run_reconstruction, run_training,       run_prediction,
                              run_registration, run_study_in_parts, run_filter_in_parts};
    for (int i = 0; i < VXM_COUNT(methods); i++)
        assert_true(sweep(methods[i], *(const int *)*state) > (i ? 1 : 3));
}

static void write_image(const uint8_t *values, const int64_t size[VXM_AXES], const char *path)
{
    vxm_volume *image;
    assert_int_equal(vxm_wrap(context, values, VXM_UINT8, size, NULL, &image), VXM_OK);
    assert_int_equal(vxm_write(image, path, NULL), VXM_OK);
    vxm_release(image);
}

static int set_up(void **state)
{
    uint8_t values[6 * 24], blob[9 * 9 * 5];
    char message[VXM_MESSAGE_SIZE];
    (void)state;
    for (int i = 0; i < VXM_COUNT(values); i++)
        values[i] = (uint8_t)(i * i * i % 37 + (i < 72 ? 30 : 0));
    for (int i = 0; i < VXM_COUNT(blob); i++)
        blob[i] = (uint8_t)(130 - 9 * abs(i % 9 - 3) - 11 * abs(i / 9 % 9 - 4) - 15 * abs(i / 81 - 2));
    renew_context();
    write_image(values, (int64_t[]){4, 3, 2, 1, 6}, "subjects.nii.gz");
    write_image(values + 72, (int64_t[]){4, 3, 2, 1, 1}, "mask.nii");
    write_image(blob, (int64_t[]){9, 9, 5, 1, 1}, "blob.nii");
    save("design.csv", "a,b\n1,0\n1,0\n1,0\n0,1\n0,1\n0,1\n");
    save("contrasts.txt", "1 -1\n");
    if (run(run_training, message) != VXM_OK)
        fail_msg("%s", message);
    return rename("out.vxmodel", "blob.vxmodel");
}

int main(void)
{
    char folder[] = "/dev/shm/voxmill-test-XXXXXX"; /* replacing a file on a disk waits for its data */
    if (!mkdtemp(folder) || chdir(folder) != 0)
        return 1;
    const struct CMUnitTest tests[] = {
        {"any_allocation_may_fail", sweep_all_methods, .initial_state = &(int){ENOMEM}},
        {"any_open_may_fail", sweep_all_methods, .initial_state = &(int){EMFILE}},
        {"any_read_may_fail", sweep_all_methods, .initial_state = &(int){EIO}},
        {"any_write_or_rename_may_fail", sweep_all_methods, .initial_state = &(int){ENOSPC}}};
    const int failed = cmocka_run_group_tests(tests, set_up, NULL);
    vxm_folder_visit(vxm_begin_call(context), ".", remove_file, "");
    vxm_context_destroy(context);
    rmdir(folder);
    return failed;
}
