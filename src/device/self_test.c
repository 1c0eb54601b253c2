/* Running self_test.cl on a device and on the host, and comparing the two. */
#include "device/self_test.h"

#include "base/random.h"
#include "device/cpu.h"
#include "device/disk_cache.h"
#include "device/self_test.cl"

VXM_DECLARE_KERNEL(self_test);
static const vxm_kernel kernel = {VXM_KERNEL(self_test, self_test_params)};

#define FAILED(what) "it failed the self-test, " what ". A newer driver may cure that"
static const char *const refusals[CHECK_SUBNORMALS] = {
    [CHECK_ARGUMENTS] = FAILED("reading a kernel's arguments wrongly"),
    [CHECK_LOADS] = FAILED("loading wrong values from memory"),
    [CHECK_STORES] = FAILED("storing bytes and 16-bit integers wrongly"),
    [CHECK_INTEGERS] = FAILED("giving wrong results in 64-bit integer arithmetic"),
    [CHECK_GLOBAL_ATOMICS] = FAILED("giving wrong results from atomics in global memory"),
    [CHECK_BARRIERS] = FAILED("passing wrong values across a barrier"),
    [CHECK_LOCAL_ATOMICS] = FAILED("giving wrong results from atomics in local memory"),
    [CHECK_CONVERSIONS] = FAILED("converting wrongly between integers and floats"),
    [CHECK_FMA] = FAILED("rounding products and sums wrongly"),
    [CHECK_DIVISION] = FAILED("lacking correctly rounded division"),
    [CHECK_SQUARE_ROOT] = FAILED("lacking correctly rounded square roots"),
    [CHECK_NAN] = FAILED("handling NaN, infinities or signed zeros wrongly")};

static const self_test_params params = {.seed = 1,
                                        .wide = {-0x123456789abcdef, 0x7edcba9876543210, 3},
                                        .nested = {{{1, -2, 3}, 0.5F}, {{-4, 5, -6}, -1.5F}},
                                        .iterations = TEST_ITERATIONS};

typedef struct test_data {
    uint32_t table[TEST_TABLE_WORDS];
    uint32_t expected[CHECKS][TEST_ITEMS], found[CHECKS][TEST_ITEMS];
} test_data;

/* The result is the first check that failed, or CHECKS. */
static void apply_result(vxm_device_info *info, int result)
{
    info->tested = true;
    if (result < CHECK_SUBNORMALS)
        info->refusal = refusals[result];
    if (result == CHECK_SUBNORMALS)
        info->caveat = "it treats numbers below 1e-38 as zero, so its results can differ from the CPU's";
}

static void open_entry(vxm_disk_entry *entry, const vxm_device_info *info)
{
    vxm_disk_entry_open(entry, info, "self-test", info->exact_division ? "exact division" : "", kernel.program);
}

void vxm_recall_self_test(vxm_device_info *info)
{
    if (info->tested || info->refusal)
        return;
    vxm_disk_entry entry;
    size_t bytes;
    open_entry(&entry, info);
    const uint8_t *result = vxm_disk_entry_load(&entry, &bytes);
    if (result && *result <= CHECKS)
        apply_result(info, *result);
    vxm_disk_entry_close(&entry);
}

static vxm_status upload_new(vxm_owner *owner, vxm_device *device, const void *data, int64_t bytes, vxm_buffer **buffer)
{
    VXM_TRY(vxm_buffer_take(device, VXM_DEVICE_MEMORY, bytes, buffer));
    VXM_TRY(vxm_defer(owner, vxm_buffer_give_back, *buffer));
    return vxm_upload(*buffer, 0, data, bytes);
}

static vxm_status run_on_device(vxm_owner *owner, vxm_device *device, const vxm_tile *tile, test_data *data)
{
    enum { SLICING_COST = 1 << 16 }; /* overstated, so that the launch is sliced and has a global offset */
    vxm_buffer *table, *rows;
    VXM_TRY(upload_new(owner, device, data->table, sizeof data->table, &table));
    VXM_TRY(upload_new(owner, device, data->found, sizeof data->found, &rows));
    const vxm_launch launch = {&kernel, &params, *tile, {table}, table, .partial = rows, .cost = SLICING_COST};
    VXM_TRY(vxm_device_launch(device, &launch));
    VXM_TRY(vxm_device_finish(device));
    return vxm_download(rows, 0, data->found, sizeof data->found);
}

static vxm_status compare_with_host(vxm_owner *owner, vxm_device *device, uint8_t *result)
{
    test_data *data;
    uint64_t random = 0;
    VXM_NEW(owner, data, 1);
    vxm_call call = {.tile.out.end = {TEST_WIDTH, TEST_HEIGHT, 1},
                     .in = {data->table},
                     .table = data->table,
                     .partial = (uint32_t *)data->expected};
    for (int i = 0; i < TEST_TABLE_WORDS; i++)
        data->table[i] = (uint32_t)vxm_next_random(&random);
    for (int i = 0; i < VXM_MAX_INPUTS; i++)
        call.tile.in[i].plane = (int64_t)vxm_next_random(&random);
    VXM_TRY(run_on_device(owner, device, &call.tile, data));
    vxm_cpu_call(kernel.cpu[vxm_cpu_isa()]->plain, &call, &params, NULL);
    for (*result = 0; *result < CHECKS; ++*result) {
        if (memcmp(data->found[*result], data->expected[*result], sizeof *data->found) != 0)
            break;
    }
    return VXM_OK;
}

vxm_status vxm_run_self_test(vxm_device *device, vxm_device_info *info)
{
    vxm_owner owner = {.runtime = device->runtime};
    uint8_t result = 0;
    const vxm_status status = compare_with_host(&owner, device, &result);
    vxm_empty(&owner);
    vxm_device_release_idle(device);
    device->peak_bytes = device->held_bytes;
    VXM_TRY(status);

    vxm_disk_entry entry;
    open_entry(&entry, info);
    vxm_disk_entry_save(&entry, &result, sizeof result);
    vxm_disk_entry_close(&entry);
    apply_result(info, result);
    return VXM_OK;
}
