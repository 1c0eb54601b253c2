/* base/thread.h on POSIX threads. */
#include "base/thread.h"

#include <signal.h>
#include <time.h>

/* macOS times its conditions by the calendar alone. */
#if defined(__APPLE__)
#define WAIT_CLOCK CLOCK_REALTIME
#else
#define WAIT_CLOCK CLOCK_MONOTONIC
#endif

enum { LEAST_STACK_BYTES = 2 << 20 }; /* macOS gives a quarter of that */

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

bool vxm_try_lock(vxm_mutex *mutex)
{
    return pthread_mutex_trylock(mutex) == 0;
}

void vxm_unlock(vxm_mutex *mutex)
{
    pthread_mutex_unlock(mutex);
}

void vxm_condition_init(vxm_condition *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
#if !defined(__APPLE__)
    pthread_condattr_setclock(&attributes, WAIT_CLOCK);
#endif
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
    clock_gettime(WAIT_CLOCK, &until);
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
    pthread_attr_t attributes;
    size_t stack;
    pthread_attr_init(&attributes);
    if (pthread_attr_getstacksize(&attributes, &stack) == 0 && stack < LEAST_STACK_BYTES)
        pthread_attr_setstacksize(&attributes, LEAST_STACK_BYTES);
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV); /* so that crash handlers and sanitizers still report */
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    const bool started = pthread_create(thread, &attributes, function, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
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
