#ifndef TS_THREADS_H
#define TS_THREADS_H

enum { TS_MAX_THREADS = 1024 };

/* The size of the team that runs parallel work. Until it is set, that is OMP_NUM_THREADS, or else
 * the cores that affinity, control groups and Slurm allow. Either way it is no more than the limits
 * on processes and address space leave room for, because libgomp exits if it cannot start one. */
int ts_thread_count(void);
void ts_set_thread_count(int count); /* 1 to TS_MAX_THREADS */

/* For one of several ranks on a node: `cores` takes the place of the affinity mask's count, and
 * limits on the whole node are divided. Comes before the first ts_thread_count. */
void ts_share_cores(int cores, int ranks);

/* The address space that the team's stacks take, or will. */
double ts_thread_stack_bytes(void);
#endif
