/* For LD_PRELOAD: the files of control groups are read from below the folder that MOCK_ROOT names. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) FILE *fopen(const char *path, const char *mode)
{
    const void *address = dlsym(RTLD_NEXT, "fopen");
    __typeof__(fopen) *real;
    memcpy(&real, &address, sizeof real);
    if (strcmp(path, "/proc/self/cgroup") != 0 && strstr(path, "/sys/fs/cgroup") != path)
        return real(path, mode);
    char moved[8192];
    snprintf(moved, sizeof moved, "%s%s", getenv("MOCK_ROOT"), path);
    return real(moved, mode);
}
