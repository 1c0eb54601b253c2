/* The limits of Linux's control groups, versions 1 and 2, and the text files in which the kernel states limits. */
#ifndef VXM_BASE_POSIX_CONTROL_GROUP_H
#define VXM_BASE_POSIX_CONTROL_GROUP_H

/* The bytes that this process's groups still allow, and the processors that their quotas pay for. Infinite if none. */
double vxm_control_group_free_memory(void);
double vxm_control_group_processors(void);

/* The number after `key`, on the first line of folder/name that starts with it; `absent` if there is none. */
double vxm_system_number(const char *folder, const char *name, const char *key, double absent);

#endif
