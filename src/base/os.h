/* What voxmill asks of the operating system, apart from files (base/file.h) and threads (base/thread.h). */
#ifndef VXM_BASE_OS_H
#define VXM_BASE_OS_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Processors that this process may use, and bytes that it may still take. Both honour a container's limits. */
int vxm_os_processors(void);
int64_t vxm_os_free_memory(void);

long vxm_os_process(void);
double vxm_os_seconds(void);
/* NULL if the variable is unset or empty. */
const char *vxm_os_variable(const char *name);
/* The user's folder for voxmill's caches, which may not exist yet. False if the user has no home. */
bool vxm_os_cache_folder(char *path, size_t size);
/* A folder on disk for temporary files. */
const char *vxm_os_temporary_folder(void);

/* By any process, or through a memory map. False where the system will not say, as of another user's file. */
bool vxm_os_is_open_for_writing(const char *path);

/* Zeroed pages that go straight back to the system. NULL if it has none. */
void *vxm_os_take_pages(size_t bytes);
void vxm_os_give_pages(void *pages, size_t bytes);
/* Has the system provide the pages of memory that is about to be written. Changes no contents, and may do nothing. */
void vxm_os_prepare_pages(void *memory, size_t bytes);

/* Runs a program and waits for it, with its output and errors in a new file. The words are ended by NULL, and the first
 * is looked for on PATH, and on Windows also beside this library. It is killed once `stop` returns true. Gives its exit
 * status, or one of these. */
enum { VXM_NOT_STARTED = -1, VXM_KILLED = -2 };
int vxm_os_run(const char *const *words, const char *log, bool (*stop)(void *state), void *state);

/* A library stays loaded for the life of the process. NULL if it or the symbol is missing. */
void *vxm_os_load_library(const char *name);
void (*vxm_os_symbol(void *library, const char *name))(void);
/* Sets a pointer to a function of the library; false if that is missing. */
#define VXM_BIND(pointer, library, name) (((pointer) = (__typeof__(pointer))vxm_os_symbol(library, name)) != NULL)

/* vsnprintf and strtod with a decimal point, whatever the program's locale. */
size_t vxm_os_format(char *text, size_t size, const char *format, va_list arguments);
double vxm_os_parse_number(const char *text, const char **end);
/* Calls the function with this thread in the C locale. */
void vxm_os_in_plain_locale(void (*function)(void *), void *state);

/* A name that one holder on this machine has at a time, until it leaves or its process ends. Start one as zeros. */
typedef struct vxm_gpu_lock {
    bool taken;
    intptr_t handle;
} vxm_gpu_lock;
bool vxm_os_lock_gpu(const char *name, vxm_gpu_lock *gpu_lock);
void vxm_os_unlock_gpu(vxm_gpu_lock *gpu_lock);

#endif
