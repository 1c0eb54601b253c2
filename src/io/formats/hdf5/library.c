/* Loading libhdf5, keeping it quiet and to one thread at a time, and giving it the common filters that it lacks. */
#include "io/formats/hdf5/library.h"

#include "base/file.h"
#include "base/os.h"
#include "io/chunks.h"

#include <string.h>

enum { FILTER_LZF = 32000, FILTER_BLOSC = 32001, FILTER_ZSTD = 32015 };

static vxm_hdf5 loaded;
static bool usable;
static vxm_mutex lock;
static _Thread_local int depth;
const vxm_hdf5 *const vxm_h5 = &loaded;

static hid_t constant(void *library, const char *name)
{
    void (*symbol)(void) = vxm_os_symbol(library, name);
    const hid_t *value;
    memcpy(&value, &symbol, sizeof value);
    usable = usable && value;
    return value ? *value : -1;
}

static void load_constants(void *library)
{
    for (int type = 0; type < VXM_COUNT(loaded.types); type++) {
        const char *sort = vxm_type_is_float(type) ? "IEEE_F" : vxm_type_is_signed(type) ? "STD_I" : "STD_U";
        const int bits = type == VXM_FLOAT16 ? 32 : 8 * vxm_type_size(type);
        loaded.types[type] = constant(library, vxm_phrase_of("H5T_%s%dLE_g", sort, bits).text);
    }
    const hid_t half = loaded.types[VXM_FLOAT16] = loaded.H5Tcopy(loaded.types[VXM_FLOAT32]);
    loaded.H5Tset_fields(half, 15, 10, 5, 0, 10);
    loaded.H5Tset_size(half, 2);
    loaded.H5Tset_ebias(half, 15);
    loaded.text = constant(library, "H5T_C_S1_g");
    loaded.reference = constant(library, "H5T_STD_REF_OBJ_g");
    loaded.file_access = constant(library, "H5P_CLS_FILE_ACCESS_ID_g");
    loaded.file_creation = constant(library, "H5P_CLS_FILE_CREATE_ID_g");
    loaded.dataset_creation = constant(library, "H5P_CLS_DATASET_CREATE_ID_g");
    loaded.link_creation = constant(library, "H5P_CLS_LINK_CREATE_ID_g");
}

/* In two steps, since some of the names are macros for the version that the headers declare. */
#define QUOTED(name) #name
#define BIND(name) usable &= VXM_BIND(loaded.name, library, QUOTED(name));

static void load(void)
{
    vxm_mutex_init(&lock);
    void *library = vxm_os_load_library(VXM_HDF5_LIBRARY);
    if (!library)
        return;
    usable = true;
    VXM_HDF5_FUNCTIONS(BIND)
    if (!usable)
        return;
    loaded.H5dont_atexit(); /* after a failed write, its handler prints and may crash */
    usable = loaded.H5open() >= 0;
    if (!usable)
        return;
    load_constants(library);
    vxm_hold_across_forks(vxm_hdf5_enter, vxm_hdf5_leave);
}

vxm_status vxm_hdf5_load(vxm_runtime *runtime, const char *path)
{
    static vxm_once once = VXM_ONCE_INIT;
    vxm_call_once(&once, load);
    if (!usable)
        return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                        "%s needs the library " VXM_HDF5_LIBRARY ", which cannot be loaded. Install it", path);
    return VXM_OK;
}

void vxm_hdf5_enter(void)
{
    if (depth++)
        return;
    vxm_lock(&lock);
    loaded.H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
}

void vxm_hdf5_leave(void)
{
    if (--depth == 0)
        vxm_unlock(&lock);
}

static void close_id(void *id)
{
    vxm_hdf5_enter();
    loaded.H5Idec_ref(*(const hid_t *)id);
    vxm_hdf5_leave();
}

hid_t vxm_hdf5_own(vxm_owner *owner, hid_t id)
{
    if (id < 0)
        return id;
    hid_t *kept = vxm_allocate(owner, 1, sizeof id);
    if (!kept) {
        close_id(&id);
        return -1;
    }
    *kept = id;
    return vxm_defer(owner, close_id, kept) == VXM_OK ? id : -1;
}

hid_t vxm_hdf5_open_to_read(vxm_owner *owner, const char *path, hid_t access)
{
    char *spelt;
    void *descriptor;
    if (vxm_path_for_library(owner, path, &spelt) != VXM_OK)
        return -1;
    const hid_t file = vxm_hdf5_own(owner, loaded.H5Fopen(spelt, 0, access));
    if (file >= 0 && loaded.H5Fget_vfd_handle(file, H5P_DEFAULT, &descriptor) >= 0 && !vxm_os_variable("HDF5_DRIVER"))
        vxm_let_file_move(*(const int *)descriptor);
    return file;
}

static herr_t note_cause(unsigned number, const H5E_error2_t *error, void *state)
{
    /* A failed system call is described at length, with the system's own words in quotes. */
    static const char mark[] = "error message = '";
    const char *quoted = error->desc ? strstr(error->desc, mark) : NULL;
    if (quoted && vxm_starts_with(quoted + sizeof mark - 1, "No error")) /* Windows has its cause elsewhere */
        quoted = NULL;
    const char *text = quoted ? quoted + sizeof mark - 1 : error->desc;
    if (number == 0 && text)
        *(vxm_phrase *)state = vxm_phrase_of("%.*s", (int)strcspn(text, quoted ? "'" : "\n"), text);
    return 0;
}

vxm_phrase vxm_hdf5_complaint(void)
{
    vxm_phrase cause = {"libhdf5 gives no reason"};
    loaded.H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, note_cause, &cause);
    return cause;
}

int vxm_hdf5_codec(H5Z_filter_t filter)
{
    switch (filter) {
    case H5Z_FILTER_DEFLATE:
        return VXM_ZLIB;
    case H5Z_FILTER_SHUFFLE:
        return VXM_SHUFFLE;
    case FILTER_LZF:
        return VXM_LZF;
    case FILTER_BLOSC:
        return VXM_BLOSC;
    case FILTER_ZSTD:
        return VXM_ZSTD;
    default:
        return -1;
    }
}

/* A filter is not told the size of its result, so the room grows until that fits. Returns 0 on failure. */
static size_t decode(vxm_codec codec, unsigned flags, size_t bytes, size_t *room, void **buffer)
{
    vxm_coder coder = {0};
    int64_t made = -1;
    for (int64_t size = 4 * (int64_t)bytes + 4096; flags & H5Z_FLAG_REVERSE && made < 0; size *= 4) {
        size = VXM_MIN(size, VXM_MOST_CHUNK_BYTES);
        void *to = loaded.H5allocate_memory((size_t)size, false);
        made = to ? vxm_decode_step(&coder, codec, *buffer, (int64_t)bytes, to, size) : -1;
        loaded.H5free_memory(made < 0 ? to : *buffer);
        if (made >= 0) {
            *buffer = to;
            *room = (size_t)size;
        }
        if (!to || size == VXM_MOST_CHUNK_BYTES)
            break;
    }
    vxm_coder_stop(&coder);
    return (size_t)VXM_MAX(made, 0);
}

#define FILTER(name, codec)                                                                                            \
    static size_t name(unsigned flags, size_t count, const unsigned *values, size_t bytes, size_t *room,               \
                       void **buffer)                                                                                  \
    {                                                                                                                  \
        (void)count, (void)values;                                                                                     \
        return decode(codec, flags, bytes, room, buffer);                                                              \
    }
FILTER(decode_lzf, VXM_LZF)
FILTER(decode_blosc, VXM_BLOSC)
FILTER(decode_zstd, VXM_ZSTD)

bool vxm_hdf5_provide_filter(H5Z_filter_t filter)
{
    const H5Z_func_t function = filter == FILTER_LZF     ? decode_lzf
                                : filter == FILTER_BLOSC ? decode_blosc
                                : filter == FILTER_ZSTD  ? decode_zstd
                                                         : NULL;
    const H5Z_class2_t description = {H5Z_CLASS_T_VERS, filter, 0, 1, "voxmill", NULL, NULL, function};
    return loaded.H5Zfilter_avail(filter) > 0 || (function && loaded.H5Zregister(&description) >= 0);
}
