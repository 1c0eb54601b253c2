/* The public interface as a C program uses it, through voxmill.h alone. */
#include "voxmill.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

enum { SIDE = 96, VOXELS = SIDE * SIDE * SIDE };
static const int64_t size[VXM_AXES] = {SIDE, SIDE, SIDE, 1, 1};
static uint8_t image[VOXELS] = {[VOXELS / 2 + SIDE * SIDE / 2 + SIDE / 2] = 9};
#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

static vxm_context *new_context(void)
{
    vxm_context *context = NULL;
    if (vxm_context_create(&context) == VXM_OK) {
        vxm_configure(context, "device", "cpu");
        vxm_configure(context, "threads", "3");
    }
    return context;
}

/* Grows the one bright voxel into a box, and counts that; -1 on failure. The input is released before the run. */
static long count_grown(vxm_context *context, uint8_t *result)
{
    vxm_volume *input = NULL;
    vxm_volume *grown = NULL;
    long count = -1;
    if (vxm_wrap(context, image, VXM_UINT8, size, NULL, &input) == VXM_OK)
        vxm_apply(context, "maximum", &input, 1, LIST("radius", "1,2,3"), &grown);
    vxm_release(input);
    if (grown && vxm_read(grown, result, VXM_UINT8, VOXELS) == VXM_OK) {
        count = 0;
        for (int i = 0; i < VOXELS; i++)
            count += result[i] == 9;
    }
    vxm_release(grown);
    return count;
}

static uint8_t results[2][VOXELS];

static void misuse_is_an_error_with_a_message(void **state)
{
    vxm_context *context = *state;
    vxm_context *other = new_context();
    vxm_volume *input;
    vxm_volume *result;
    assert_int_equal(vxm_wrap(context, image, VXM_UINT8, (int64_t[]){0, 1, 1, 1, 1}, NULL, &input), VXM_ERROR_USAGE);
    assert_null(input);
    assert_int_equal(vxm_wrap(context, image, VXM_UINT8, size, NULL, &input), VXM_OK);
    assert_string_equal(vxm_message(context), "");
    assert_int_equal(vxm_configure(context, "treads", "2"), VXM_ERROR_USAGE);
    assert_non_null(strstr(vxm_message(context), "Did you mean threads?"));
    assert_int_equal(vxm_apply(context, "gaussian", &input, 1, LIST("sigma"), &result), VXM_ERROR_USAGE);
    assert_int_equal(vxm_apply(context, "gaussian", NULL, 0, LIST("sigma", "1"), &result), VXM_ERROR_USAGE);
    assert_int_equal(vxm_apply(other, "gaussian", &input, 1, LIST("sigma", "1"), &result), VXM_ERROR_USAGE);
    assert_null(result);
    assert_int_equal(vxm_read(input, results[0], VXM_FLOAT32, VOXELS), VXM_ERROR_USAGE);
    vxm_release(input);
    vxm_context_destroy(other);
}

static int cancel_when_under_way(void *user, double done)
{
    *(double *)user = done;
    return done > 0.3;
}

static void progress_can_cancel_and_the_context_carries_on(void **state)
{
    vxm_context *context = *state;
    double done = 0;
    vxm_configure(context, "threads", "1");
    vxm_configure(context, "tile", "96,96,8");
    vxm_on_progress(context, cancel_when_under_way, &done);
    assert_int_equal(count_grown(context, results[0]), -1);
    assert_non_null(strstr(vxm_message(context), "cancelled"));
    assert_true(done > 0.3 && done < 0.5);
    vxm_on_progress(context, NULL, NULL);
    assert_int_equal(count_grown(context, results[0]), 3 * 5 * 7);
}

static void *count_apart(void *count)
{
    vxm_context *context = new_context();
    *(long *)count = count_grown(context, results[1]);
    vxm_context_destroy(context);
    return NULL;
}

static void contexts_work_side_by_side(void **state)
{
    pthread_t thread;
    long count = 0;
    assert_int_equal(pthread_create(&thread, NULL, count_apart, &count), 0);
    assert_int_equal(count_grown(*state, results[0]), 3 * 5 * 7);
    pthread_join(thread, NULL);
    assert_int_equal(count, 3 * 5 * 7);
}

static void a_context_works_in_a_forked_child(void **state)
{
    int status = -1;
    assert_int_equal(count_grown(*state, results[0]), 3 * 5 * 7);
    const pid_t child = fork();
    if (child == 0)
        _exit(count_grown(*state, results[0]) != 3 * 5 * 7);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static int open_context(void **state)
{
    *state = new_context();
    return !*state;
}

static int close_context(void **state)
{
    vxm_context_destroy(*state);
    return 0;
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, open_context, close_context)
    const struct CMUnitTest tests[] = {TEST(a_context_works_in_a_forked_child), TEST(misuse_is_an_error_with_a_message),
                                       TEST(progress_can_cancel_and_the_context_carries_on),
                                       TEST(contexts_work_side_by_side)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
