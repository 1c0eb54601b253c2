/* base/thread.h on POSIX threads. */
#include "base/thread.h"

#include "base/pool.h"

#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>
#include <time.h>

void vxm_mutex_init(vxm_mutex *mutex)
{
    pthread_mutex_init(mutex, NULL);
}

void vxm_mutex_destroy(vxm_mutex *mutex)
{
    pthread_mutex_destroy(mutex);
}

void vxm_lock(vxm_mutex *mutex)
{
    pthread_mutex_lock(mutex);
}

void vxm_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

void vxm_lock_soon(vxm_mutex *mutex)
{
    for (int tries = 0; tries < 200; tries++) {
        if (pthread_mutex_trylock(mutex) == 0)
            return;
        for (int i = 0; i < 4; i++)
            vxm_relax();
    }
    pthread_mutex_lock(mutex);
}

void vxm_unlock(vxm_mutex *mutex)
{
    pthread_mutex_unlock(mutex);
}

void vxm_condition_init(vxm_condition *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

void vxm_condition_destroy(vxm_condition *condition)
{
    pthread_cond_destroy(condition);
}

void vxm_wait(vxm_condition *condition, vxm_mutex *mutex)
{
    pthread_cond_wait(condition, mutex);
}

void vxm_wait_at_most(vxm_condition *condition, vxm_mutex *mutex, double seconds)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    const long long nanoseconds = until.tv_nsec + (long long)(seconds * 1e9);
    until.tv_sec += (time_t)(nanoseconds / 1000000000);
    until.tv_nsec = (long)(nanoseconds % 1000000000);
    pthread_cond_timedwait(condition, mutex, &until);
}

void vxm_wake_one(vxm_condition *condition)
{
    pthread_cond_signal(condition);
}

void vxm_wake_all(vxm_condition *condition)
{
    pthread_cond_broadcast(condition);
}

bool vxm_thread_start(vxm_thread *thread, void *(*function)(void *), void *argument)
{
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV); /* so that crash handlers and sanitizers still report */
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    const bool started = pthread_create(thread, NULL, function, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

/* Each takes a stack, and glibc would reserve 64 MiB more for each one's heap. The pipeline has five of its own. */
int vxm_threads_that_fit(int wanted)
{
    enum { SHARE = 8, PIPELINE_THREADS = 5 };
    struct rlimit space;
    pthread_attr_t usual;
    size_t stack;
    if (getrlimit(RLIMIT_AS, &space) != 0 || space.rlim_cur == RLIM_INFINITY)
        return wanted;
    mallopt(M_ARENA_MAX, 1);
    pthread_attr_init(&usual);
    pthread_attr_getstacksize(&usual, &stack);
    pthread_attr_destroy(&usual);
    const int64_t room = (int64_t)(space.rlim_cur / SHARE / stack) - PIPELINE_THREADS;
    return (int)VXM_MAX(VXM_MIN(wanted, room), 1);
}

void vxm_thread_join(vxm_thread thread)
{
    pthread_join(thread, NULL);
}

void vxm_call_once(vxm_once *once, void (*function)(void))
{
    pthread_once(once, function);
}

void vxm_hold_across_forks(void (*lock)(void), void (*unlock)(void))
{
    pthread_atfork(lock, unlock, unlock);
}
