/* A caller's rounding mode, flags, threads and forks. The argument names the check. */

#define _GNU_SOURCE
#include <cblas.h>
#include <dirent.h>
#include <fenv.h>
#include <math.h>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include "expect.h"

enum { ORDER = 160, LONG = 1 << 20 };

static void multiply(void) {
    float *ones = malloc(2 * ORDER * ORDER * sizeof *ones), *product = ones + ORDER * ORDER;
    for (int i = 0; i < ORDER * ORDER; i++) ones[i] = 1;
    cblas_sgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, ORDER, ORDER, ORDER, 1, ones, ORDER, ones,
                ORDER, 0, product, ORDER);
    for (int i = 0; i < ORDER * ORDER; i++) EXPECT(product[i] == ORDER);
    free(ones);
}

/* The threads of this process that may run on at least `cores` cores. */
static int threads_with(int cores) {
    DIR *tasks = opendir("/proc/self/task");
    int count = 0;
    for (struct dirent *task; (task = readdir(tasks));) {
        cpu_set_t set;
        if (atoi(task->d_name) > 0 && !sched_getaffinity(atoi(task->d_name), sizeof set, &set))
            count += CPU_COUNT(&set) >= cores;
    }
    closedir(tasks);
    return count;
}

static void *multiply_for_ever(void *unused) {
    for (;;) multiply();
    return unused;
}

/* Each child is forked while another thread is inside the library, or is just starting it. */
static void forks(void) {
    pthread_t busy;
    EXPECT(!pthread_create(&busy, NULL, multiply_for_ever, NULL));
    for (int round = 0; round < 12; round++) {
        if (round == 2) multiply();
        pid_t child = fork();
        if (child == 0) {
            alarm(120);
            multiply();
            if (round >= 2) EXPECT(!strcmp(xpublas_get_device(), "cpu") && threads_with(1) == 4);
            _exit(0);
        }
        int status;
        EXPECT(waitpid(child, &status, 0) == child && status == 0);
    }
}

static void rounding(void) {
    static float x[LONG], y[LONG];
    const int modes[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_UPWARD, FE_TONEAREST};
    for (int round = 0; round < 40; round++) {
        for (int i = 0; i < LONG; i++) x[i] = 0x1p-30f, y[i] = 1;
        fesetround(modes[round % 5]);
        cblas_saxpy(LONG, 1, x, 1, y, 1);
        float expected = modes[round % 5] == FE_UPWARD ? 1 + 0x1p-23f : 1;
        for (int i = 0; i < LONG; i++) EXPECT(y[i] == expected);
    }
}

static void flags(void) {
    static float singles[100000];
    static double doubles[100000];
    const float single_sizes[] = {0x1p100f, 0x1p60f, 0x1p-100f, 0};
    const double double_sizes[] = {0x1p900, 0x1p510, 0x1p-900, 0};
    for (int size = 0; size < 4; size++) {
        for (int root = 2; root <= 256; root *= 2) {
            for (int i = 0; i < root * root; i++) singles[i] = single_sizes[size], doubles[i] = double_sizes[size];
            feclearexcept(FE_ALL_EXCEPT);
            EXPECT(cblas_snrm2(root * root, singles, 1) == root * single_sizes[size]);
            EXPECT(cblas_dnrm2(root * root, doubles, 1) == root * double_sizes[size]);
            EXPECT(cblas_dznrm2(root * root / 2, doubles, 1) == root * double_sizes[size]);
            EXPECT(!fetestexcept(FE_OVERFLOW | FE_UNDERFLOW | FE_INVALID));
        }
    }
}

static void thread_counts(int expected) {
    EXPECT(xpublas_get_num_threads() == expected);
    multiply();
    EXPECT(threads_with(1) == expected);
    xpublas_set_num_threads(1);
    EXPECT(xpublas_get_num_threads() == 1);
    multiply();
    xpublas_set_num_threads(0);
    EXPECT(xpublas_get_num_threads() == expected);
    EXPECT(xpublas_set_device("cuda:99") == 1 && !strcmp(xpublas_get_device(), "cpu"));
}

/* OpenMP has tied this thread to one core. */
static void binding(int cores) {
    EXPECT(omp_get_proc_bind() != omp_proc_bind_false && xpublas_get_num_threads() == cores);
    for (int tries = 0; multiply(), threads_with(cores) < cores - 1; tries++) {
        EXPECT(tries < 1000);
        usleep(10000);
    }
}

int main(int count, char **arguments) {
    if (!strcmp(arguments[1], "forks")) forks();
    else if (!strcmp(arguments[1], "rounding")) rounding();
    else if (!strcmp(arguments[1], "flags")) flags();
    else if (!strcmp(arguments[1], "threads")) thread_counts(atoi(arguments[2]));
    else binding(atoi(arguments[2]));
    puts("ok");
    fflush(stdout);
    _exit(0);
}
