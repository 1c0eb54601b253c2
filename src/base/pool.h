/* Parallel loops on a small pool of threads, which starts at first use and again in a forked child. */
#ifndef VXM_BASE_POOL_H
#define VXM_BASE_POOL_H

#include "base/runtime.h"

/* `worker` is below host->threads and is held by one thread at a time within a loop: use it to pick a workspace. */
typedef vxm_status (*vxm_task)(void *state, int64_t index, int worker);

/* Runs task(0) to task(count - 1), stopping early once the host has an error, and returns the host's status.
 * The caller takes part, so loops may run side by side and need no thread to start. */
vxm_status vxm_parallel(vxm_runtime *runtime, int64_t count, vxm_task task, void *state);

/* As vxm_parallel, but with `worker` below `lanes`, where memory allows fewer workspaces than there are threads. */
vxm_status vxm_parallel_lanes(vxm_runtime *runtime, int lanes, int64_t count, vxm_task task, void *state);

/* The same for tasks that mostly wait for a network: each lane gets a thread of its own, however few the cores. */
enum { VXM_MOST_WAITING_LANES = 64 };
vxm_status vxm_parallel_waiting(vxm_runtime *runtime, int lanes, int64_t count, vxm_task task, void *state);

/* No more than leave most of a limited address space, as ulimit -v sets, to the data. */
int vxm_threads_that_fit(int wanted);

void vxm_pool_stop(vxm_runtime *runtime);

#endif
