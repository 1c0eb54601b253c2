/* For LD_PRELOAD: holds a thread just after it has written a chosen file, so that a test can interrupt a job at a known
 * point. The file that PAUSE_REQUEST names holds a size and a pattern of paths. The first process to write such a file
 * up to that size renames the request to REQUEST.PID, and waits until that is deleted. */
#include <dlfcn.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
enum { PATH_SIZE = 4096 };

static int real_rename(const char *from, const char *to)
{
    const void *address = dlsym(RTLD_NEXT, "rename");
    __typeof__(rename) *real;
    memcpy(&real, &address, sizeof real);
    return real(from, to);
}

static void pause_if_requested(const char *path)
{
    const char *request = getenv("PAUSE_REQUEST");
    char line[PATH_SIZE] = "", taken[PATH_SIZE], *pattern;
    struct stat facts;
    FILE *file = request ? fopen(request, "r") : NULL;
    if (!file)
        return;
    const char *found = fgets(line, sizeof line, file);
    fclose(file);
    const long size = strtol(line, &pattern, 10);
    if (!found || fnmatch(pattern + 1, path, 0) != 0 || stat(path, &facts) != 0 || facts.st_size < size)
        return;
    snprintf(taken, sizeof taken, "%s.%d", request, getpid());
    if (real_rename(request, taken) != 0)
        return;
    while (access(taken, F_OK) == 0)
        usleep(1000);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
EXPORT ssize_t pwrite(int descriptor, const void *data, size_t bytes, off_t offset)
{
    const ssize_t done = syscall(SYS_pwrite64, descriptor, data, bytes, offset);
    char link[64], path[PATH_SIZE] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (done > 0 && readlink(link, path, sizeof path - 1) > 0)
        pause_if_requested(path);
    return done;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
EXPORT int rename(const char *from, const char *to)
{
    const int failed = real_rename(from, to);
    if (!failed)
        pause_if_requested(to);
    return failed;
}
