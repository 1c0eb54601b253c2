/* Creating scratch volumes, and moving boxes in and out of stores. */
#include "engine/storage/store.h"

#include "base/os.h"
#include "base/pool.h"
#include "engine/storage/packed.h"

enum { PREPARED_BYTES = 8 << 20 };

const char *const vxm_place_names[] = {"device", "memory", "disk", "file", "memory", NULL};

vxm_store vxm_store_of_reader(vxm_reader *reader)
{
    return (vxm_store){VXM_IN_FILE, reader->info.type, vxm_box_of(reader->info.size), reader->access, .reader = reader};
}

vxm_store vxm_store_of_writer(vxm_writer *writer)
{
    return (vxm_store){VXM_IN_FILE, writer->info.type, vxm_box_of(writer->info.size), writer->access, .writer = writer};
}

vxm_store vxm_store_of_memory(vxm_buffer *buffer, vxm_type type, const vxm_box *box)
{
    return (vxm_store){VXM_IN_RAM, type, *box, {.chunk = {1, 1, 1}}, .buffer = buffer};
}

vxm_store vxm_store_of_scratch(vxm_runtime *runtime, vxm_place place, vxm_type type, const vxm_box *box)
{
    return (vxm_store){
        place, type, *box, {.chunk = {1, 1, 1}, .by_rows = place == VXM_ON_DISK}, .owner.runtime = runtime};
}

int64_t vxm_store_bytes(const vxm_store *store)
{
    return vxm_box_voxels(&store->box) * vxm_type_size(store->type);
}

vxm_status vxm_store_create(vxm_store *store, vxm_device *device, const char *scratch_folder, vxm_arena *arena)
{
    if (store->is_borrowed)
        return VXM_OK;
    if (store->is_packed)
        return vxm_packed_create(&store->owner, arena, &store->box, &store->packed);
    if (store->place != VXM_ON_DISK) {
        VXM_TRY(vxm_buffer_take(device, VXM_DEVICE_MEMORY, vxm_store_bytes(store), &store->buffer));
        return vxm_defer(&store->owner, vxm_buffer_give_back, store->buffer);
    }
    vxm_file *file;
    vxm_info info = {.type = store->type};
    for (int axis = 0; axis < VXM_AXES; axis++)
        info.size[axis] = vxm_side(&store->box, axis);
    VXM_TRY(vxm_file_create_scratch(&store->owner, scratch_folder, &file));
    store->raw = vxm_raw_of_volume(&info, "tczyx");
    store->raw.stream.file = file;
    return VXM_OK;
}

static vxm_status prepare_part(void *state, int64_t index, int worker)
{
    (void)worker;
    const vxm_store *store = state;
    const int64_t first = index * PREPARED_BYTES;
    vxm_os_prepare_pages((char *)store->buffer->data + first,
                         (size_t)VXM_MIN(vxm_store_bytes(store) - first, PREPARED_BYTES));
    return VXM_OK;
}

vxm_status vxm_store_prepare(vxm_runtime *runtime, const vxm_store *store)
{
    if (store->place != VXM_IN_RAM || runtime->threads < 4 || vxm_store_bytes(store) < 4 * PREPARED_BYTES)
        return VXM_OK;
    return vxm_parallel(runtime, vxm_divide_up(vxm_store_bytes(store), PREPARED_BYTES), prepare_part, (void *)store);
}

/* The box in the store's own coordinates. */
static vxm_box within(const vxm_store *store, const vxm_box *box)
{
    int64_t back[VXM_AXES];
    for (int axis = 0; axis < VXM_AXES; axis++)
        back[axis] = -store->box.first[axis];
    return vxm_box_shift(box, back);
}

vxm_status vxm_store_read(vxm_runtime *runtime, const vxm_store *store, const vxm_box *box, void *to)
{
    const int bytes = vxm_type_size(store->type);
    if (store->place == VXM_IN_RAM)
        return vxm_box_copy(runtime, box, bytes, store->buffer->data, &store->box, to, box);
    const vxm_box own = within(store, box);
    const vxm_slab slab = vxm_slab_of_box(&own, "tczyx");
    if (store->place == VXM_ON_DISK)
        return vxm_raw_read(&store->raw, &slab, to);
    return vxm_store_read_frames(store, box, to, vxm_box_voxels(box) / vxm_box_frames(box) * bytes);
}

vxm_status vxm_store_read_frames(const vxm_store *store, const vxm_box *box, void *to, int64_t stride)
{
    vxm_reader *reader = store->reader;
    const vxm_box own = within(store, box);
    if (reader->read_channels && vxm_side(box, VXM_C) > 1 && vxm_side(box, VXM_T) == 1)
        return reader->read_channels(reader, &own, to, stride);
    for (int64_t i = 0; i < vxm_box_frames(&own); i++) {
        const vxm_box frame = vxm_box_frame(&own, i);
        VXM_TRY(reader->read(reader, &frame, (char *)to + i * stride));
    }
    return VXM_OK;
}

vxm_status vxm_store_write(vxm_runtime *runtime, const vxm_store *store, const vxm_box *box, const void *from)
{
    if (store->place == VXM_IN_RAM)
        return vxm_box_copy(runtime, box, vxm_type_size(store->type), from, box, store->buffer->data, &store->box);
    const vxm_box own = within(store, box);
    const vxm_slab slab = vxm_slab_of_box(&own, "tczyx");
    return store->place == VXM_ON_DISK ? vxm_raw_write(&store->raw, &slab, from)
                                       : store->writer->write(store->writer, &own, from);
}
