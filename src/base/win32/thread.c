/* base/thread.h on Windows. Its locks, conditions and once-flags are each one word that starts as zero. */
#include "base/thread.h"

#include "base/pool.h"
#include "base/win32/win32.h"

#include <math.h>
#include <process.h>
#include <stdlib.h>

/* As on Linux. Otherwise a thread gets what the program asked for, which in Java is 1 MiB. */
enum { STACK_BYTES = 8 << 20 };

void vxm_mutex_init(vxm_mutex *mutex)
{
    InitializeSRWLock((SRWLOCK *)mutex);
}

void vxm_mutex_destroy(vxm_mutex *mutex)
{
    (void)mutex;
}

void vxm_lock(vxm_mutex *mutex)
{
    AcquireSRWLockExclusive((SRWLOCK *)mutex);
}

bool vxm_try_lock(vxm_mutex *mutex)
{
    return TryAcquireSRWLockExclusive((SRWLOCK *)mutex);
}

void vxm_unlock(vxm_mutex *mutex)
{
    ReleaseSRWLockExclusive((SRWLOCK *)mutex);
}

void vxm_condition_init(vxm_condition *condition)
{
    InitializeConditionVariable((CONDITION_VARIABLE *)condition);
}

void vxm_condition_destroy(vxm_condition *condition)
{
    (void)condition;
}

void vxm_wait(vxm_condition *condition, vxm_mutex *mutex)
{
    SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex, INFINITE, 0);
}

void vxm_wait_at_most(vxm_condition *condition, vxm_mutex *mutex, double seconds)
{
    SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex, (DWORD)ceil(1000 * seconds), 0);
}

void vxm_wake_one(vxm_condition *condition)
{
    WakeConditionVariable((CONDITION_VARIABLE *)condition);
}

void vxm_wake_all(vxm_condition *condition)
{
    WakeAllConditionVariable((CONDITION_VARIABLE *)condition);
}

typedef struct work {
    void *(*function)(void *);
    void *argument;
} work;

static unsigned __stdcall begin_thread(void *given)
{
    const work own = *(work *)given;
    free(given);
    own.function(own.argument);
    return 0;
}

bool vxm_thread_start(vxm_thread *thread, void *(*function)(void *), void *argument)
{
    work *given = malloc(sizeof *given);
    if (!given)
        return false;
    *given = (work){function, argument};
    *thread = (void *)_beginthreadex(NULL, STACK_BYTES, begin_thread, given, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    if (!*thread)
        free(given);
    return *thread;
}

int vxm_threads_that_fit(int wanted)
{
    return wanted;
}

void vxm_thread_join(vxm_thread thread)
{
    WaitForSingleObject(thread, INFINITE);
    CloseHandle(thread);
}

void vxm_call_once(vxm_once *once, void (*function)(void))
{
    BOOL first;
    if (InitOnceBeginInitialize((INIT_ONCE *)once, 0, &first, NULL) && first) {
        function();
        InitOnceComplete((INIT_ONCE *)once, 0, NULL);
    }
}

void vxm_hold_across_forks(void (*lock)(void), void (*unlock)(void))
{
    (void)lock, (void)unlock;
}
