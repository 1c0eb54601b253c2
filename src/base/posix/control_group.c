/* Finding this process's control groups, and reading their limits. The files are those of the kernel's
 * admin-guide/cgroup-v1 and cgroup-v2. */
#include "base/posix/control_group.h"

#include "base/os.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define MOUNTS "/sys/fs/cgroup"
enum { LINE = 4096 };

typedef double (*limit_reader)(const char *folder);

/* What follows `key` on the first line of folder/name that starts with it, within `line`; or NULL. */
static const char *find_line(const char *folder, const char *name, const char *key, char line[LINE])
{
    char path[2 * LINE];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    bool found = false;
    while (!found && fgets(line, LINE, file))
        found = strncmp(line, key, strlen(key)) == 0;
    fclose(file);
    return found ? line + strlen(key) : NULL;
}

double vxm_system_number(const char *folder, const char *name, const char *key, double absent)
{
    char line[LINE];
    const char *end, *rest = find_line(folder, name, key, line);
    if (!rest)
        return absent;
    const double value = vxm_os_parse_number(rest, &end);
    return end == rest ? absent : value;
}

/* Any ancestor of a group may hold the limit: Slurm puts it on the job, not on the task. A container may see its own
 * group at the top of the mount, and none of the folders of its path. */
static double tightest_in_ancestors(const char *mount, const char *group, limit_reader limit_of)
{
    char folder[LINE + sizeof MOUNTS];
    double least = INFINITY;
    snprintf(folder, sizeof folder, MOUNTS "/%s%s", mount, group);
    while (strlen(folder) > strlen(MOUNTS) + strlen(mount)) {
        least = fmin(least, limit_of(folder));
        *strrchr(folder, '/') = '\0';
    }
    return least;
}

static bool is_listed(const char *name, const char *list)
{
    for (;; list++) {
        const size_t length = strcspn(list, ",");
        if (length == strlen(name) && strncmp(list, name, length) == 0)
            return true;
        list += length;
        if (!*list)
            return false;
    }
}

/* Each line is NUMBER:CONTROLLERS:GROUP, where version 2 lists no controllers. Those of version 1 that share a mount,
 * as in "cpu,cpuacct", give it their list as its name, or each has a link to it, or both. */
static double tightest_limit(const char *controller, limit_reader version_1, limit_reader version_2)
{
    char line[LINE];
    double least = INFINITY;
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file)
        return least;
    while (fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        char *controllers = strchr(line, ':');
        char *group = controllers ? strchr(++controllers, ':') : NULL;
        if (!group)
            continue;
        *group++ = '\0';
        if (!*controllers)
            least = fmin(least, tightest_in_ancestors("", group, version_2));
        if (!is_listed(controller, controllers))
            continue;
        least = fmin(least, tightest_in_ancestors(controller, group, version_1));
        if (strchr(controllers, ','))
            least = fmin(least, tightest_in_ancestors(controllers, group, version_1));
    }
    fclose(file);
    return least;
}

static double statistic(const char *folder, const char *key)
{
    return vxm_system_number(folder, "memory.stat", key, 0);
}

/* Cached files count as used, but are dropped when memory is wanted. The usage includes the groups below, and of the
 * statistics only those named total_ do. The hierarchical limit includes ancestors that a container cannot see. */
static double free_memory_1(const char *folder)
{
    const double limit = fmin(vxm_system_number(folder, "memory.limit_in_bytes", "", INFINITY),
                              vxm_system_number(folder, "memory.stat", "hierarchical_memory_limit ", INFINITY));
    const double cached = statistic(folder, "total_inactive_file ") + statistic(folder, "total_active_file ");
    return limit - fmax(0, vxm_system_number(folder, "memory.usage_in_bytes", "", 0) - cached);
}

/* Past memory.high a group is not killed, but it is throttled almost to a stop. */
static double free_memory_2(const char *folder)
{
    const double limit = fmin(vxm_system_number(folder, "memory.max", "", INFINITY),
                              vxm_system_number(folder, "memory.high", "", INFINITY));
    if (isinf(limit))
        return limit;
    const double cached = statistic(folder, "inactive_file ") + statistic(folder, "active_file ") +
                          statistic(folder, "slab_reclaimable ");
    return limit - fmax(0, vxm_system_number(folder, "memory.current", "", 0) - cached);
}

double vxm_control_group_free_memory(void)
{
    return tightest_limit("memory", free_memory_1, free_memory_2);
}

/* A quota of -1 is none. */
static double processors_1(const char *folder)
{
    const double quota = vxm_system_number(folder, "cpu.cfs_quota_us", "", -1);
    return quota < 0 ? INFINITY : quota / vxm_system_number(folder, "cpu.cfs_period_us", "", 0);
}

/* "QUOTA PERIOD", where the quota may be "max". */
static double processors_2(const char *folder)
{
    char line[LINE];
    const char *end;
    if (!find_line(folder, "cpu.max", "", line))
        return INFINITY;
    const double quota = vxm_os_parse_number(line, &end);
    return end == line ? INFINITY : quota / vxm_os_parse_number(end, &end);
}

double vxm_control_group_processors(void)
{
    return ceil(tightest_limit("cpu", processors_1, processors_2));
}
