/* JPEG XR through jxrlib, which is loaded only for a file that needs it. Its objects stay opaque here. */
#include "base/os.h"
#include "io/formats/czi/czi.h"

#if defined(_WIN32)
#define LIBRARY "jxrglue.dll"
#elif defined(__APPLE__)
#define LIBRARY "libjxrglue.0.dylib"
#else
#define LIBRARY "libjxrglue.so.0"
#endif

/* The last byte of a pixel format's GUID. */
enum { GREY_8 = 0x08, GREY_16 = 0x0b, BGR_8 = 0x0c, RGB_8 = 0x0d, GREY_FLOAT = 0x11, RGB_16 = 0x15 };

/* Each returns a negative number on failure. */
static struct {
    long (*CreateWS_Memory)(void **stream, void *data, size_t bytes);
    long (*CloseWS_Memory)(void **stream);
    long (*PKImageDecode_Create_WMP)(void **decoder);
    long (*PKImageDecode_Initialize_WMP)(void *decoder, void *stream);
    long (*PKImageDecode_GetPixelFormat)(void *decoder, void *guid);
    long (*PKImageDecode_GetSize_WMP)(void *decoder, int32_t *width, int32_t *height);
    long (*PKImageDecode_Copy_WMP)(void *decoder, const int32_t rectangle[4], void *to, uint32_t row_bytes);
    long (*PKImageDecode_Release_WMP)(void **decoder);
} jxr;
static bool usable;

#define BIND(name) usable &= VXM_BIND(jxr.name, library, #name)

static void load(void)
{
    void *library = vxm_os_load_library(LIBRARY);
    usable = library;
    if (!library)
        return;
    BIND(CreateWS_Memory);
    BIND(CloseWS_Memory);
    BIND(PKImageDecode_Create_WMP);
    BIND(PKImageDecode_Initialize_WMP);
    BIND(PKImageDecode_GetPixelFormat);
    BIND(PKImageDecode_GetSize_WMP);
    BIND(PKImageDecode_Copy_WMP);
    BIND(PKImageDecode_Release_WMP);
}

vxm_status vxm_jpeg_xr_load(const vxm_array *array)
{
    static vxm_once once = VXM_ONCE_INIT;
    vxm_call_once(&once, load);
    if (!usable)
        return VXM_BAD_FILE(array,
                            "is compressed as JPEG XR, which needs the library " LIBRARY ". Install it (on Debian, "
                            "libjxr0), or save the file uncompressed or with zstd in ZEN");
    return VXM_OK;
}

static bool has_type(int format, int samples, int value_bytes)
{
    if (samples == 1)
        return format == (value_bytes == 1 ? GREY_8 : value_bytes == 2 ? GREY_16 : GREY_FLOAT) && value_bytes <= 4;
    return samples == 3 &&
           (value_bytes == 1 ? format == BGR_8 || format == RGB_8 : value_bytes == 2 && format == RGB_16);
}

static void put_blue_first(char *values, int64_t pixels, int value_bytes)
{
    for (char *pixel = values; pixel < values + pixels * 3 * value_bytes; pixel += 3 * (int64_t)value_bytes) {
        for (int i = 0; i < value_bytes; i++) {
            const char red = pixel[i];
            pixel[i] = pixel[2 * value_bytes + i];
            pixel[2 * value_bytes + i] = red;
        }
    }
}

bool vxm_jpeg_xr_decode(char *from, const vxm_plane_tile *tile, int samples, int value_bytes, char *to)
{
    void *stream = NULL, *decoder = NULL;
    _Alignas(8) unsigned char guid[16] = {0};
    int32_t box[4] = {0};
    const bool decoded =
        jxr.CreateWS_Memory(&stream, from, (size_t)tile->bytes) >= 0 && jxr.PKImageDecode_Create_WMP(&decoder) >= 0 &&
        jxr.PKImageDecode_Initialize_WMP(decoder, stream) >= 0 &&
        jxr.PKImageDecode_GetPixelFormat(decoder, guid) >= 0 && has_type(guid[15], samples, value_bytes) &&
        jxr.PKImageDecode_GetSize_WMP(decoder, &box[2], &box[3]) >= 0 && box[2] == tile->width &&
        box[3] == tile->height && jxr.PKImageDecode_Copy_WMP(decoder, box, to, (uint32_t)tile->row_bytes) >= 0;
    if (decoder)
        jxr.PKImageDecode_Release_WMP(&decoder);
    if (stream)
        jxr.CloseWS_Memory(&stream);
    if (decoded && (guid[15] == RGB_8 || guid[15] == RGB_16))
        put_blue_first(to, tile->width * tile->height, value_bytes);
    return decoded;
}
