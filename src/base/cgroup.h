#ifndef TS_CGROUP_H
#define TS_CGROUP_H

/* The number after `key` on the first line of folder/file that starts with it, else `absent`. */
double ts_kernel_value(const char *folder, const char *file, const char *key, double absent);

/* Bytes left under the tightest memory limit of this process's control groups (version 1 or 2) and
 * their ancestors; infinite without one. `root` is put before /proc and /sys. */
double ts_cgroup_memory_left(const char *root);

/* Likewise the cores' worth of time that a quota allows, and the processes and threads left. */
double ts_cgroup_cores(const char *root);
double ts_cgroup_tasks_left(const char *root);

/* The processes and threads of all users; NaN if unknown. */
double ts_system_tasks(void);
#endif
