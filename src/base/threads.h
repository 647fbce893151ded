#ifndef TS_THREADS_H
#define TS_THREADS_H

enum { TS_MAX_THREADS = 1024 };

/* The size of the team that runs parallel work. */
int ts_thread_count(void);
void ts_set_thread_count(int count); /* 1 to TS_MAX_THREADS */
#endif
