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

/* Each voxel is its z. */
static int supply_depths(void *user, const int64_t first[VXM_AXES], const int64_t box[VXM_AXES], void *data)
{
    const size_t plane = (size_t)(box[VXM_X] * box[VXM_Y]);
    for (int64_t z = 0; z < box[VXM_Z]; z++)
        memset((uint8_t *)data + (size_t)z * plane, (int)(first[VXM_Z] + z), plane);
    return *(const int *)user;
}

static void a_callback_supplies_boxes_and_its_failure_is_an_error(void **state)
{
    vxm_context *context = *state;
    vxm_volume *depths;
    vxm_volume *grown;
    vxm_totals totals;
    vxm_difference difference;
    int fails = 0;
    assert_int_equal(vxm_configure(context, "tile", "32,32,16"), VXM_OK);
    assert_int_equal(vxm_wrap_callback(context, supply_depths, &fails, VXM_UINT8, size, NULL, &depths), VXM_OK);
    assert_int_equal(vxm_apply(context, "maximum", &depths, 1, LIST("radius", "1"), &grown), VXM_OK);
    assert_int_equal(vxm_statistics(depths, &totals), VXM_OK);
    assert_true(totals.count == VOXELS && totals.least == 0 && totals.greatest == SIDE - 1);
    assert_true(totals.mean == (SIDE - 1) / 2.0);
    assert_int_equal(vxm_compare(grown, depths, &difference), VXM_OK);
    assert_true(!difference.grids && difference.count == VOXELS - SIDE * SIDE && difference.largest == 1);
    fails = 1;
    assert_int_equal(vxm_read(grown, results[0], VXM_UINT8, VOXELS), VXM_ERROR_INPUT);
    vxm_release(grown);
    vxm_release(depths);
}

static void a_table_and_a_transform_come_from_memory(void **state)
{
    vxm_context *context = *state;
    const uint8_t labels[] = {0, 1, 2, 2};
    const double rows[] = {2, 0.5, 1, 7};
    const double identity[12] = {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0};
    vxm_volume *inputs[2];
    vxm_volume *painted;
    vxm_volume *transform;
    float values[4];
    double matrix[12];
    assert_int_equal(vxm_wrap(context, labels, VXM_UINT8, (int64_t[]){4, 1, 1, 1, 1}, NULL, inputs), VXM_OK);
    assert_int_equal(vxm_wrap_table(context, "sizes", LIST("label", "size"), rows, 2, inputs + 1), VXM_OK);
    assert_int_equal(vxm_type_of_value(inputs[1]), VXM_TABLE);
    assert_int_equal(vxm_apply(context, "paint", inputs, 2, LIST("table", "@1", "column", "size"), &painted), VXM_OK);
    assert_int_equal(vxm_read(painted, values, VXM_FLOAT32, sizeof values), VXM_OK);
    assert_true(values[0] == 0 && values[1] == 7 && values[2] == 0.5F && values[3] == 0.5F);
    assert_int_equal(vxm_wrap_transform(context, "identity", identity, &transform), VXM_OK);
    assert_int_equal(vxm_read_transform(transform, matrix), VXM_OK);
    assert_memory_equal(matrix, identity, sizeof matrix);
    assert_int_equal(vxm_read(transform, values, VXM_FLOAT32, sizeof values), VXM_ERROR_USAGE);
    vxm_release(transform);
    vxm_release(painted);
    vxm_release(inputs[0]);
    vxm_release(inputs[1]);
}

static void the_schema_lists_one_operation_or_all(void **state)
{
    const char *json;
    assert_int_equal(vxm_schema(*state, NULL, &json), VXM_OK);
    assert_true(strstr(json, "\"name\": \"permute\"") && strstr(json, "\"name\": \"gaussian\""));
    assert_int_equal(vxm_schema(*state, "gaussian", &json), VXM_OK);
    assert_true(!strstr(json, "\"name\": \"permute\"") && strstr(json, "\"name\": \"sigma\""));
    assert_int_equal(vxm_schema(*state, "gausian", &json), VXM_ERROR_USAGE);
    assert_non_null(strstr(vxm_message(*state), "Did you mean gaussian?"));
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
    const struct CMUnitTest tests[] = {TEST(a_context_works_in_a_forked_child),
                                       TEST(misuse_is_an_error_with_a_message),
                                       TEST(progress_can_cancel_and_the_context_carries_on),
                                       TEST(contexts_work_side_by_side),
                                       TEST(a_callback_supplies_boxes_and_its_failure_is_an_error),
                                       TEST(a_table_and_a_transform_come_from_memory),
                                       TEST(the_schema_lists_one_operation_or_all)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
