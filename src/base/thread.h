/* Threads, locks and conditions of the operating system. */
#ifndef VXM_BASE_THREAD_H
#define VXM_BASE_THREAD_H

#include <stdbool.h>

#if defined(_WIN32)
typedef struct vxm_system_word {
    void *word;
} vxm_mutex, vxm_condition, vxm_once;
typedef void *vxm_thread;
#define VXM_ONCE_INIT                                                                                                  \
    {                                                                                                                  \
        0                                                                                                              \
    }
#else
#include <pthread.h>
typedef pthread_mutex_t vxm_mutex;
typedef pthread_cond_t vxm_condition;
typedef pthread_t vxm_thread;
typedef pthread_once_t vxm_once;
#define VXM_ONCE_INIT PTHREAD_ONCE_INIT
#endif

void vxm_mutex_init(vxm_mutex *mutex);
void vxm_mutex_destroy(vxm_mutex *mutex);
void vxm_lock(vxm_mutex *mutex);
bool vxm_try_lock(vxm_mutex *mutex);
/* For a mutex that is held only for moments: spins a little before it sleeps. */
void vxm_lock_soon(vxm_mutex *mutex);
void vxm_unlock(vxm_mutex *mutex);
/* Within a loop that spins. */
void vxm_relax(void);

void vxm_condition_init(vxm_condition *condition);
void vxm_condition_destroy(vxm_condition *condition);
void vxm_wait(vxm_condition *condition, vxm_mutex *mutex);
void vxm_wait_at_most(vxm_condition *condition, vxm_mutex *mutex, double seconds);
void vxm_wake_one(vxm_condition *condition);
void vxm_wake_all(vxm_condition *condition);

/* False if the system has no thread to give. The thread receives no signals. */
bool vxm_thread_start(vxm_thread *thread, void *(*function)(void *), void *argument);
void vxm_thread_join(vxm_thread thread);
void vxm_call_once(vxm_once *once, void (*function)(void));
/* Calls `lock` before each fork and `unlock` after it, so that no child starts with a lock that another thread held. */
void vxm_hold_across_forks(void (*lock)(void), void (*unlock)(void));

#endif
