/* The calls of base/system.h that take a handle, on Windows. Files are opened for overlapped transfers, or else the
 * system would let only one thread at a time use each. */
#include "base/os.h"
#include "base/random.h"
#include "base/win32/win32.h"

#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <string.h>
#include <winioctl.h>

/* Network disks refuse much larger transfers. */
#define MOST_BYTES (16 * VXM_MIB)

/* A lock keeps others from reading and writing its range, so it is put where no file reaches. */
#define LOCKED_BYTE (INT64_C(1) << 62)

static OVERLAPPED begin_at(int64_t offset)
{
    return (OVERLAPPED){
        .Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32), .hEvent = CreateEventW(NULL, TRUE, FALSE, NULL)};
}

static int finish(vxm_handle handle, OVERLAPPED *request, bool started, int64_t *done)
{
    DWORD bytes = 0;
    const bool succeeded =
        (started || GetLastError() == ERROR_IO_PENDING) && GetOverlappedResult((HANDLE)handle, request, &bytes, TRUE);
    const int cause = vxm_win32_cause(succeeded || GetLastError() == ERROR_HANDLE_EOF);
    if (request->hEvent)
        CloseHandle(request->hEvent);
    if (done)
        *done = bytes;
    return cause;
}

int vxm_sys_open(const char *path, vxm_handle *handle)
{
    HANDLE opened;
    const int cause = vxm_win32_open(path, GENERIC_READ, VXM_SHARE_ALL, FILE_FLAG_OVERLAPPED, &opened);
    *handle = (vxm_handle)opened;
    return cause;
}

static int create(const char *path, DWORD disposition, DWORD flags, vxm_handle *handle)
{
    vxm_wide_path wide;
    const int cause = vxm_win32_widen(path, &wide);
    if (cause)
        return cause;
    *handle = (vxm_handle)CreateFileW(wide.text, GENERIC_READ | GENERIC_WRITE, VXM_SHARE_ALL, NULL, disposition,
                                      flags | FILE_FLAG_OVERLAPPED, NULL);
    return vxm_win32_cause(*handle != VXM_NO_HANDLE);
}

int vxm_sys_open_to_write(const char *path, vxm_handle *handle)
{
    return vxm_path_is_link(path) ? ELOOP : create(path, OPEN_ALWAYS, 0, handle);
}

/* In a file that is not sparse, a write past the end first fills the gap with zeros. */
static void make_sparse(vxm_handle handle)
{
    OVERLAPPED request = begin_at(0);
    DWORD bytes;
    finish(handle, &request,
           request.hEvent && DeviceIoControl((HANDLE)handle, FSCTL_SET_SPARSE, NULL, 0, NULL, 0, &bytes, &request),
           NULL);
}

int vxm_sys_create_unique(char *path, bool vanishes, vxm_handle *handle)
{
    enum { LETTERS = 6, TRIES = 100 };
    uint64_t state = (uint64_t)GetCurrentThreadId() << 40 ^ (uint64_t)(1e7 * vxm_os_seconds());
    int cause = EEXIST;
    for (int i = 0; i < TRIES && cause == EEXIST; i++) {
        for (char *letter = path + strlen(path) - LETTERS; *letter; letter++)
            *letter = (char)('a' + vxm_next_random(&state) % 26);
        cause = create(path, CREATE_NEW, vanishes ? FILE_FLAG_DELETE_ON_CLOSE : 0, handle);
    }
    if (!cause && vanishes)
        make_sparse(*handle);
    return cause;
}

/* Windows keeps the folder for temporary files private. */
int vxm_sys_make_unique_folder(char *path)
{
    vxm_handle handle;
    const int cause = vxm_sys_create_unique(path, true, &handle);
    if (cause)
        return cause;
    vxm_sys_close(handle);
    return vxm_sys_make_folder(path);
}

int vxm_sys_duplicate(vxm_handle handle, vxm_handle *copy)
{
    HANDLE made;
    const HANDLE process = GetCurrentProcess();
    if (!DuplicateHandle(process, (HANDLE)handle, process, &made, 0, FALSE, DUPLICATE_SAME_ACCESS))
        return vxm_win32_cause(false);
    *copy = (vxm_handle)made;
    return 0;
}

int vxm_sys_close(vxm_handle handle)
{
    return vxm_win32_cause(CloseHandle((HANDLE)handle));
}

int vxm_sys_lock(vxm_handle handle, bool shared)
{
    OVERLAPPED request = begin_at(LOCKED_BYTE);
    const DWORD flags = LOCKFILE_FAIL_IMMEDIATELY | (shared ? 0 : LOCKFILE_EXCLUSIVE_LOCK);
    const bool locked = request.hEvent && LockFileEx((HANDLE)handle, flags, 0, 1, 0, &request);
    if (!locked)
        return finish(handle, &request, false, NULL);
    CloseHandle(request.hEvent);
    return 0;
}

int vxm_sys_read(vxm_handle handle, int64_t offset, int64_t bytes, void *data, int64_t *done)
{
    OVERLAPPED request = begin_at(offset);
    const DWORD count = (DWORD)VXM_MIN(bytes, MOST_BYTES);
    return finish(handle, &request, request.hEvent && ReadFile((HANDLE)handle, data, count, NULL, &request), done);
}

int vxm_sys_write(vxm_handle handle, int64_t offset, int64_t bytes, const void *data, int64_t *done)
{
    OVERLAPPED request = begin_at(offset);
    const DWORD count = (DWORD)VXM_MIN(bytes, MOST_BYTES);
    return finish(handle, &request, request.hEvent && WriteFile((HANDLE)handle, data, count, NULL, &request), done);
}

int vxm_sys_resize(vxm_handle handle, int64_t bytes)
{
    FILE_END_OF_FILE_INFO end = {.EndOfFile.QuadPart = bytes};
    return vxm_win32_cause(SetFileInformationByHandle((HANDLE)handle, FileEndOfFileInfo, &end, sizeof end));
}

/* Growing a file claims its space. */
int vxm_sys_reserve(vxm_handle handle, int64_t bytes, bool *mappable)
{
    LARGE_INTEGER size;
    *mappable = false;
    if (!GetFileSizeEx((HANDLE)handle, &size))
        return vxm_win32_cause(false);
    return size.QuadPart < bytes ? vxm_sys_resize(handle, bytes) : 0;
}

int vxm_sys_sync(vxm_handle handle)
{
    return vxm_win32_cause(FlushFileBuffers((HANDLE)handle));
}

/* Our files take no descriptors of the C library. */
void vxm_guard_standard_streams(void)
{
}

/* Swaps its handle for one that shares the right to delete, which the C library's never do. */
void vxm_let_file_move(int descriptor)
{
    const HANDLE shared = ReOpenFile((HANDLE)_get_osfhandle(descriptor), GENERIC_READ, VXM_SHARE_ALL, 0);
    if (shared == INVALID_HANDLE_VALUE)
        return;
    const int other = _open_osfhandle((intptr_t)shared, _O_RDONLY | _O_BINARY | _O_NOINHERIT);
    if (other < 0) {
        CloseHandle(shared);
        return;
    }
    if (_lseeki64(other, _telli64(descriptor), SEEK_SET) >= 0 && _dup2(other, descriptor) == 0)
        SetHandleInformation((HANDLE)_get_osfhandle(descriptor), HANDLE_FLAG_INHERIT, 0);
    _close(other);
}

bool vxm_os_is_open_for_writing(const char *path)
{
    HANDLE handle;
    const int cause = vxm_win32_open(path, GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE, 0, &handle);
    if (!cause)
        CloseHandle(handle);
    return cause == VXM_IN_USE;
}
