// Answers as a BLAS does when it is asked for its threads. -DASK names the function that gives
// them, and -DTHREADING is OpenBLAS's number for its kind of threads.
int threads = 3;

int ASK(void) { return threads; }

#ifdef THREADING
int openblas_get_parallel(void) { return THREADING; }
#endif
