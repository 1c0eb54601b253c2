/* Preloaded into the tests, so that they do not wait for the disk. No test cuts the power, and a killed process loses
 * nothing that it wrote. A bad descriptor is still an error. */
#include <fcntl.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

EXPORT int fsync(int descriptor)
{
    return fcntl(descriptor, F_GETFD) < 0 ? -1 : 0;
}

EXPORT int sync_file_range(int descriptor, off64_t first, off64_t bytes, unsigned flags)
{
    (void)first, (void)bytes, (void)flags;
    return fsync(descriptor);
}

EXPORT int syncfs(int descriptor)
{
    return fsync(descriptor);
}
