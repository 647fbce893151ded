/* Goes before kernels/conditioning.inc on a device, where each thread has one set. TS_CONTRACTED */
typedef f64 lanes;
typedef struct {
    lanes v;
    f64 of_other_threads[TS_CELL_THREADS - 1];
} cell;
#define lanes_sqrt sqrt
#define lanes_log log
