/* The thread pool. Open loops are on a list; an idle thread joins the one that has the fewest workers.
 *
 * Waking a thread takes longer than the loops of a small job do, so threads spin for a moment before they sleep. */
#include "base/pool.h"

#include "base/os.h"

#include <stdlib.h>

#define SPIN_SECONDS 1e-4

typedef struct loop {
    struct loop *next;
    vxm_task task;
    void *state;
    int64_t count;
    atomic_int_fast64_t claimed;
    int joined;      /* workers so far, the caller included */
    atomic_int busy; /* pool threads still inside */
} loop;

typedef struct vxm_pool {
    vxm_runtime *runtime;
    long process;
    vxm_mutex lock;
    vxm_condition work;
    vxm_condition left;
    loop *loops;
    atomic_int opened; /* counts the loops */
    bool stopping;
    int thread_count;
    vxm_thread threads[];
} vxm_pool;

static void take_part(vxm_runtime *runtime, loop *job, int worker)
{
    for (int64_t index = job->claimed++; index < job->count; index = job->claimed++) {
        if (vxm_check_cancelled(runtime) != VXM_OK || job->task(job->state, index, worker) != VXM_OK)
            job->claimed = job->count;
    }
}

static loop *neediest_loop(const vxm_pool *pool)
{
    loop *best = NULL;
    for (loop *job = pool->loops; job; job = job->next) {
        if (job->claimed < job->count && (!best || job->joined < best->joined))
            best = job;
    }
    return best;
}

/* Until the count is `value`, or else until it no longer is. */
static void spin(const vxm_runtime *runtime, const atomic_int *count, int value, bool until_equal)
{
    const double end = vxm_os_seconds() + SPIN_SECONDS;
    while ((*count == value) != until_equal && !runtime->crowded && vxm_os_seconds() < end)
        vxm_relax();
}

static void *serve(void *argument)
{
    vxm_pool *pool = argument;
    vxm_lock(&pool->lock);
    while (!pool->stopping) {
        loop *job = neediest_loop(pool);
        if (!job) {
            const int opened = pool->opened;
            vxm_unlock(&pool->lock);
            spin(pool->runtime, &pool->opened, opened, false);
            vxm_lock_soon(&pool->lock);
            if (pool->opened == opened && !pool->stopping)
                vxm_wait(&pool->work, &pool->lock);
            continue;
        }
        const int worker = job->joined++;
        job->busy++;
        vxm_unlock(&pool->lock);
        take_part(pool->runtime, job, worker);
        vxm_lock_soon(&pool->lock);
        if (--job->busy == 0)
            vxm_wake_all(&pool->left);
    }
    vxm_unlock(&pool->lock);
    return NULL;
}

static vxm_pool *start_pool(vxm_runtime *runtime)
{
    vxm_pool *pool = calloc(1, sizeof *pool + (size_t)runtime->threads * sizeof(vxm_thread));
    if (!pool)
        return NULL;
    pool->runtime = runtime;
    pool->process = vxm_os_process();
    vxm_mutex_init(&pool->lock);
    vxm_condition_init(&pool->work);
    vxm_condition_init(&pool->left);
    while (pool->thread_count < runtime->threads - 1 &&
           vxm_thread_start(&pool->threads[pool->thread_count], serve, pool))
        pool->thread_count++;
    return pool;
}

void vxm_pool_stop(vxm_runtime *runtime)
{
    vxm_pool *pool = runtime->pool;
    /* A forked child has the memory of the pool but none of its threads. */
    if (pool && pool->process == vxm_os_process()) {
        vxm_lock(&pool->lock);
        pool->stopping = true;
        vxm_wake_all(&pool->work);
        vxm_unlock(&pool->lock);
        for (int i = 0; i < pool->thread_count; i++)
            vxm_thread_join(pool->threads[i]);
        vxm_condition_destroy(&pool->work);
        vxm_condition_destroy(&pool->left);
        vxm_mutex_destroy(&pool->lock);
    }
    free(pool);
    runtime->pool = NULL;
}

static vxm_pool *running_pool(vxm_runtime *runtime)
{
    int short_by = 0;
    vxm_lock(&runtime->lock);
    if (runtime->pool && runtime->pool->process != vxm_os_process())
        vxm_pool_stop(runtime);
    if (!runtime->pool) {
        runtime->pool = start_pool(runtime);
        short_by = runtime->pool ? runtime->threads - 1 - runtime->pool->thread_count : 0;
    }
    vxm_pool *pool = runtime->pool;
    vxm_unlock(&runtime->lock);
    if (short_by)
        VXM_WARN(runtime, "the system refused %d of %d threads; continuing with the rest, same result", short_by,
                 runtime->threads);
    return pool;
}

vxm_status vxm_parallel(vxm_runtime *runtime, int64_t count, vxm_task task, void *state)
{
    loop job = {.task = task, .state = state, .count = count, .joined = 1};
    if (count < 2 || runtime->threads < 2) {
        take_part(runtime, &job, 0);
        return vxm_check_cancelled(runtime);
    }
    vxm_pool *pool = running_pool(runtime);
    if (!pool)
        return VXM_FAIL(runtime, VXM_ERROR_SPACE, "out of memory while starting threads");

    vxm_lock_soon(&pool->lock);
    job.next = pool->loops;
    pool->loops = &job;
    pool->opened++;
    vxm_unlock(&pool->lock);
    if (count > pool->thread_count)
        vxm_wake_all(&pool->work);
    else
        for (int64_t i = 1; i < count; i++)
            vxm_wake_one(&pool->work);

    take_part(runtime, &job, 0);
    spin(runtime, &job.busy, 0, true);

    vxm_lock_soon(&pool->lock);
    loop **link = &pool->loops;
    while (*link != &job)
        link = &(*link)->next;
    *link = job.next;
    while (job.busy)
        vxm_wait(&pool->left, &pool->lock);
    vxm_unlock(&pool->lock);
    return vxm_check_cancelled(runtime);
}

typedef struct lanes_job {
    vxm_runtime *runtime;
    int64_t count;
    vxm_task task;
    void *state;
    atomic_int_fast64_t claimed;
    atomic_int started;
} lanes_job;

static vxm_status run_lane(void *state, int64_t lane, int worker)
{
    (void)worker;
    lanes_job *job = state;
    for (int64_t index = job->claimed++; index < job->count; index = job->claimed++) {
        VXM_TRY(vxm_check_cancelled(job->runtime));
        VXM_TRY(job->task(job->state, index, (int)lane));
    }
    return VXM_OK;
}

vxm_status vxm_parallel_lanes(vxm_runtime *runtime, int lanes, int64_t count, vxm_task task, void *state)
{
    lanes_job job = {.runtime = runtime, .count = count, .task = task, .state = state};
    return vxm_parallel(runtime, VXM_MIN(lanes, count), run_lane, &job);
}

static void *run_next_lane(void *state)
{
    lanes_job *job = state;
    run_lane(job, job->started++, 0);
    return NULL;
}

vxm_status vxm_parallel_waiting(vxm_runtime *runtime, int lanes, int64_t count, vxm_task task, void *state)
{
    lanes_job job = {.runtime = runtime, .count = count, .task = task, .state = state};
    vxm_thread threads[VXM_MOST_WAITING_LANES];
    const int wanted = vxm_threads_that_fit((int)VXM_MIN(VXM_MIN(lanes, count), VXM_MOST_WAITING_LANES));
    int others = 0;
    while (others < wanted - 1 && job.claimed < count && vxm_thread_start(&threads[others], run_next_lane, &job))
        others++;
    run_next_lane(&job);
    while (others > 0)
        vxm_thread_join(threads[--others]);
    return vxm_check_cancelled(runtime);
}
