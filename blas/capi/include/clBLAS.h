/* The clBLAS interface of libxpublas. Generated from routines.txt and build/clBLAS.h.in.
 *
 * Offsets count elements. A routine only enqueues its work, on the first of its queues and after the
 * events in its wait list; `events`, unless NULL, gets an event for each queue. Scratch buffers are not
 * used, and may be NULL.
 */

#ifndef XPU_CLBLAS_H
#define XPU_CLBLAS_H

#ifdef __APPLE__
#include <OpenCL/cl.h>
#else
#include <CL/cl.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define clblasVersionMajor 2
#define clblasVersionMinor 12
#define clblasVersionPatch 0

typedef cl_float2 FloatComplex;
typedef cl_double2 DoubleComplex;

#define CREAL(z) ((z).s[0])
#define CIMAG(z) ((z).s[1])

static __inline FloatComplex floatComplex(float re, float im) {
    FloatComplex z = {{re, im}};
    return z;
}

static __inline DoubleComplex doubleComplex(double re, double im) {
    DoubleComplex z = {{re, im}};
    return z;
}

typedef enum clblasOrder_ { clblasRowMajor, clblasColumnMajor } clblasOrder;
typedef enum clblasTranspose_ { clblasNoTrans, clblasTrans, clblasConjTrans } clblasTranspose;
typedef enum clblasUplo_ { clblasUpper, clblasLower } clblasUplo;
typedef enum clblasDiag_ { clblasUnit, clblasNonUnit } clblasDiag;
typedef enum clblasSide_ { clblasLeft, clblasRight } clblasSide;

/* Any other error of OpenCL's may come back too. */
typedef enum clblasStatus_ {
    clblasNotImplemented = -1024, clblasNotInitialized,
    clblasInvalidMatA, clblasInvalidMatB, clblasInvalidMatC, clblasInvalidVecX, clblasInvalidVecY,
    clblasInvalidDim,
    clblasInvalidLeadDimA, clblasInvalidLeadDimB, clblasInvalidLeadDimC,
    clblasInvalidIncX, clblasInvalidIncY,
    clblasInsufficientMemMatA, clblasInsufficientMemMatB, clblasInsufficientMemMatC,
    clblasInsufficientMemVecX, clblasInsufficientMemVecY,

    clblasBuildProgramFailure = CL_BUILD_PROGRAM_FAILURE,
    clblasCompilerNotAvailable = CL_COMPILER_NOT_AVAILABLE,
    clblasInvalidCommandQueue = CL_INVALID_COMMAND_QUEUE,
    clblasInvalidContext = CL_INVALID_CONTEXT,
    clblasInvalidDevice = CL_INVALID_DEVICE,
    clblasInvalidEventWaitList = CL_INVALID_EVENT_WAIT_LIST,
    clblasInvalidMemObject = CL_INVALID_MEM_OBJECT,
    clblasInvalidOperation = CL_INVALID_OPERATION,
    clblasInvalidValue = CL_INVALID_VALUE,
    clblasOutOfHostMemory = CL_OUT_OF_HOST_MEMORY,
    clblasOutOfResources = CL_OUT_OF_RESOURCES,
    clblasSuccess = CL_SUCCESS
} clblasStatus;

clblasStatus clblasGetVersion(cl_uint *major, cl_uint *minor, cl_uint *patch);
/* Must come before any routine. */
clblasStatus clblasSetup(void);
/* Waits for the routines' work, and releases their kernels, scratch memory, queues and contexts. */
void clblasTeardown(void);

clblasStatus clblasMatrixSizeInfo(clblasOrder layout, size_t rows, size_t columns,
    size_t element_size, size_t padding, size_t *ld, size_t *bytes);
cl_mem clblasCreateMatrix(cl_context context, clblasOrder layout, size_t rows, size_t columns,
    size_t element_size, size_t padding, size_t *ld, size_t *bytes, cl_int *error);
cl_mem clblasCreateMatrixWithLd(cl_context context, clblasOrder layout, size_t rows, size_t columns,
    size_t element_size, size_t ld, size_t *bytes, cl_int *error);
cl_mem clblasCreateMatrixFromHost(cl_context context, clblasOrder layout, size_t rows,
    size_t columns, size_t element_size, size_t ld, void *host, size_t offhost, size_t ldhost,
    cl_command_queue queue, cl_uint wait_count, const cl_event *wait_list, cl_int *error);

clblasStatus clblasSswap(size_t n, cl_mem x, size_t offx, int incx, cl_mem y, size_t offy, int incy,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasDswap(size_t n, cl_mem x, size_t offx, int incx, cl_mem y, size_t offy, int incy,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasCswap(size_t n, cl_mem x, size_t offx, int incx, cl_mem y, size_t offy, int incy,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasZswap(size_t n, cl_mem x, size_t offx, int incx, cl_mem y, size_t offy, int incy,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasSscal(size_t n, cl_float alpha, cl_mem x, size_t offx, int incx,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasDscal(size_t n, cl_double alpha, cl_mem x, size_t offx, int incx,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasCscal(size_t n, FloatComplex alpha, cl_mem x, size_t offx, int incx,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasZscal(size_t n, DoubleComplex alpha, cl_mem x, size_t offx, int incx,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasCsscal(size_t n, cl_float alpha, cl_mem x, size_t offx, int incx,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasZdscal(size_t n, cl_double alpha, cl_mem x, size_t offx, int incx,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasScopy(size_t n, cl_mem x, size_t offx, int incx, cl_mem y, size_t offy, int incy,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasDcopy(size_t n, cl_mem x, size_t offx, int incx, cl_mem y, size_t offy, int incy,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasCcopy(size_t n, cl_mem x, size_t offx, int incx, cl_mem y, size_t offy, int incy,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasZcopy(size_t n, cl_mem x, size_t offx, int incx, cl_mem y, size_t offy, int incy,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasSaxpy(size_t n, cl_float alpha, cl_mem x, size_t offx, int incx, cl_mem y,
    size_t offy, int incy, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasDaxpy(size_t n, cl_double alpha, cl_mem x, size_t offx, int incx, cl_mem y,
    size_t offy, int incy, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasCaxpy(size_t n, FloatComplex alpha, cl_mem x, size_t offx, int incx, cl_mem y,
    size_t offy, int incy, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasZaxpy(size_t n, DoubleComplex alpha, cl_mem x, size_t offx, int incx, cl_mem y,
    size_t offy, int incy, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasSdot(size_t n, cl_mem result, size_t offresult, cl_mem x, size_t offx, int incx,
    cl_mem y, size_t offy, int incy, cl_mem scratch, cl_uint queue_count, cl_command_queue *queues,
    cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasDdot(size_t n, cl_mem result, size_t offresult, cl_mem x, size_t offx, int incx,
    cl_mem y, size_t offy, int incy, cl_mem scratch, cl_uint queue_count, cl_command_queue *queues,
    cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasCdotu(size_t n, cl_mem result, size_t offresult, cl_mem x, size_t offx, int incx,
    cl_mem y, size_t offy, int incy, cl_mem scratch, cl_uint queue_count, cl_command_queue *queues,
    cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasZdotu(size_t n, cl_mem result, size_t offresult, cl_mem x, size_t offx, int incx,
    cl_mem y, size_t offy, int incy, cl_mem scratch, cl_uint queue_count, cl_command_queue *queues,
    cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasCdotc(size_t n, cl_mem result, size_t offresult, cl_mem x, size_t offx, int incx,
    cl_mem y, size_t offy, int incy, cl_mem scratch, cl_uint queue_count, cl_command_queue *queues,
    cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasZdotc(size_t n, cl_mem result, size_t offresult, cl_mem x, size_t offx, int incx,
    cl_mem y, size_t offy, int incy, cl_mem scratch, cl_uint queue_count, cl_command_queue *queues,
    cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasSnrm2(size_t n, cl_mem result, size_t offresult, cl_mem x, size_t offx, int incx,
    cl_mem scratch, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasDnrm2(size_t n, cl_mem result, size_t offresult, cl_mem x, size_t offx, int incx,
    cl_mem scratch, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasScnrm2(size_t n, cl_mem result, size_t offresult, cl_mem x, size_t offx,
    int incx, cl_mem scratch, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasDznrm2(size_t n, cl_mem result, size_t offresult, cl_mem x, size_t offx,
    int incx, cl_mem scratch, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasSasum(size_t n, cl_mem result, size_t offresult, cl_mem x, size_t offx, int incx,
    cl_mem scratch, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasDasum(size_t n, cl_mem result, size_t offresult, cl_mem x, size_t offx, int incx,
    cl_mem scratch, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasScasum(size_t n, cl_mem result, size_t offresult, cl_mem x, size_t offx,
    int incx, cl_mem scratch, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasDzasum(size_t n, cl_mem result, size_t offresult, cl_mem x, size_t offx,
    int incx, cl_mem scratch, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasiSamax(size_t n, cl_mem result, size_t offresult, cl_mem x, size_t offx,
    int incx, cl_mem scratch, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasiDamax(size_t n, cl_mem result, size_t offresult, cl_mem x, size_t offx,
    int incx, cl_mem scratch, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasiCamax(size_t n, cl_mem result, size_t offresult, cl_mem x, size_t offx,
    int incx, cl_mem scratch, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasiZamax(size_t n, cl_mem result, size_t offresult, cl_mem x, size_t offx,
    int incx, cl_mem scratch, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasSrot(size_t n, cl_mem x, size_t offx, int incx, cl_mem y, size_t offy, int incy,
    cl_float c, cl_float s, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasDrot(size_t n, cl_mem x, size_t offx, int incx, cl_mem y, size_t offy, int incy,
    cl_double c, cl_double s, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasCsrot(size_t n, cl_mem x, size_t offx, int incx, cl_mem y, size_t offy, int incy,
    cl_float c, cl_float s, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasZdrot(size_t n, cl_mem x, size_t offx, int incx, cl_mem y, size_t offy, int incy,
    cl_double c, cl_double s, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasSrotg(cl_mem a, size_t offa, cl_mem b, size_t offb, cl_mem c, size_t offc,
    cl_mem s, size_t offs, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasDrotg(cl_mem a, size_t offa, cl_mem b, size_t offb, cl_mem c, size_t offc,
    cl_mem s, size_t offs, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasCrotg(cl_mem a, size_t offa, cl_mem b, size_t offb, cl_mem c, size_t offc,
    cl_mem s, size_t offs, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasZrotg(cl_mem a, size_t offa, cl_mem b, size_t offb, cl_mem c, size_t offc,
    cl_mem s, size_t offs, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasSrotm(size_t n, cl_mem x, size_t offx, int incx, cl_mem y, size_t offy, int incy,
    cl_mem parameters, size_t offparameters, cl_uint queue_count, cl_command_queue *queues,
    cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasDrotm(size_t n, cl_mem x, size_t offx, int incx, cl_mem y, size_t offy, int incy,
    cl_mem parameters, size_t offparameters, cl_uint queue_count, cl_command_queue *queues,
    cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasSrotmg(cl_mem d1, size_t offd1, cl_mem d2, size_t offd2, cl_mem x1, size_t offx1,
    cl_mem y1, size_t offy1, cl_mem parameters, size_t offparameters, cl_uint queue_count,
    cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasDrotmg(cl_mem d1, size_t offd1, cl_mem d2, size_t offd2, cl_mem x1, size_t offx1,
    cl_mem y1, size_t offy1, cl_mem parameters, size_t offparameters, cl_uint queue_count,
    cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasSgemv(clblasOrder layout, clblasTranspose trans, size_t m, size_t n,
    cl_float alpha, cl_mem a, size_t offa, size_t lda, cl_mem x, size_t offx, int incx,
    cl_float beta, cl_mem y, size_t offy, int incy, cl_uint queue_count, cl_command_queue *queues,
    cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasDgemv(clblasOrder layout, clblasTranspose trans, size_t m, size_t n,
    cl_double alpha, cl_mem a, size_t offa, size_t lda, cl_mem x, size_t offx, int incx,
    cl_double beta, cl_mem y, size_t offy, int incy, cl_uint queue_count, cl_command_queue *queues,
    cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasCgemv(clblasOrder layout, clblasTranspose trans, size_t m, size_t n,
    FloatComplex alpha, cl_mem a, size_t offa, size_t lda, cl_mem x, size_t offx, int incx,
    FloatComplex beta, cl_mem y, size_t offy, int incy, cl_uint queue_count,
    cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasZgemv(clblasOrder layout, clblasTranspose trans, size_t m, size_t n,
    DoubleComplex alpha, cl_mem a, size_t offa, size_t lda, cl_mem x, size_t offx, int incx,
    DoubleComplex beta, cl_mem y, size_t offy, int incy, cl_uint queue_count,
    cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasSgbmv(clblasOrder layout, clblasTranspose trans, size_t m, size_t n, size_t kl,
    size_t ku, cl_float alpha, cl_mem a, size_t offa, size_t lda, cl_mem x, size_t offx, int incx,
    cl_float beta, cl_mem y, size_t offy, int incy, cl_uint queue_count, cl_command_queue *queues,
    cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasDgbmv(clblasOrder layout, clblasTranspose trans, size_t m, size_t n, size_t kl,
    size_t ku, cl_double alpha, cl_mem a, size_t offa, size_t lda, cl_mem x, size_t offx, int incx,
    cl_double beta, cl_mem y, size_t offy, int incy, cl_uint queue_count, cl_command_queue *queues,
    cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasCgbmv(clblasOrder layout, clblasTranspose trans, size_t m, size_t n, size_t kl,
    size_t ku, FloatComplex alpha, cl_mem a, size_t offa, size_t lda, cl_mem x, size_t offx,
    int incx, FloatComplex beta, cl_mem y, size_t offy, int incy, cl_uint queue_count,
    cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasZgbmv(clblasOrder layout, clblasTranspose trans, size_t m, size_t n, size_t kl,
    size_t ku, DoubleComplex alpha, cl_mem a, size_t offa, size_t lda, cl_mem x, size_t offx,
    int incx, DoubleComplex beta, cl_mem y, size_t offy, int incy, cl_uint queue_count,
    cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasSsymv(clblasOrder layout, clblasUplo uplo, size_t n, cl_float alpha, cl_mem a,
    size_t offa, size_t lda, cl_mem x, size_t offx, int incx, cl_float beta, cl_mem y, size_t offy,
    int incy, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasDsymv(clblasOrder layout, clblasUplo uplo, size_t n, cl_double alpha, cl_mem a,
    size_t offa, size_t lda, cl_mem x, size_t offx, int incx, cl_double beta, cl_mem y, size_t offy,
    int incy, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasChemv(clblasOrder layout, clblasUplo uplo, size_t n, FloatComplex alpha,
    cl_mem a, size_t offa, size_t lda, cl_mem x, size_t offx, int incx, FloatComplex beta, cl_mem y,
    size_t offy, int incy, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasZhemv(clblasOrder layout, clblasUplo uplo, size_t n, DoubleComplex alpha,
    cl_mem a, size_t offa, size_t lda, cl_mem x, size_t offx, int incx, DoubleComplex beta,
    cl_mem y, size_t offy, int incy, cl_uint queue_count, cl_command_queue *queues,
    cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasSspmv(clblasOrder layout, clblasUplo uplo, size_t n, cl_float alpha, cl_mem ap,
    size_t offap, cl_mem x, size_t offx, int incx, cl_float beta, cl_mem y, size_t offy, int incy,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasDspmv(clblasOrder layout, clblasUplo uplo, size_t n, cl_double alpha, cl_mem ap,
    size_t offap, cl_mem x, size_t offx, int incx, cl_double beta, cl_mem y, size_t offy, int incy,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasChpmv(clblasOrder layout, clblasUplo uplo, size_t n, FloatComplex alpha,
    cl_mem ap, size_t offap, cl_mem x, size_t offx, int incx, FloatComplex beta, cl_mem y,
    size_t offy, int incy, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasZhpmv(clblasOrder layout, clblasUplo uplo, size_t n, DoubleComplex alpha,
    cl_mem ap, size_t offap, cl_mem x, size_t offx, int incx, DoubleComplex beta, cl_mem y,
    size_t offy, int incy, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasSsbmv(clblasOrder layout, clblasUplo uplo, size_t n, size_t k, cl_float alpha,
    cl_mem a, size_t offa, size_t lda, cl_mem x, size_t offx, int incx, cl_float beta, cl_mem y,
    size_t offy, int incy, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasDsbmv(clblasOrder layout, clblasUplo uplo, size_t n, size_t k, cl_double alpha,
    cl_mem a, size_t offa, size_t lda, cl_mem x, size_t offx, int incx, cl_double beta, cl_mem y,
    size_t offy, int incy, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasChbmv(clblasOrder layout, clblasUplo uplo, size_t n, size_t k,
    FloatComplex alpha, cl_mem a, size_t offa, size_t lda, cl_mem x, size_t offx, int incx,
    FloatComplex beta, cl_mem y, size_t offy, int incy, cl_uint queue_count,
    cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasZhbmv(clblasOrder layout, clblasUplo uplo, size_t n, size_t k,
    DoubleComplex alpha, cl_mem a, size_t offa, size_t lda, cl_mem x, size_t offx, int incx,
    DoubleComplex beta, cl_mem y, size_t offy, int incy, cl_uint queue_count,
    cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasStrmv(clblasOrder layout, clblasUplo uplo, clblasTranspose trans,
    clblasDiag diag, size_t n, cl_mem a, size_t offa, size_t lda, cl_mem x, size_t offx, int incx,
    cl_mem scratch, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasDtrmv(clblasOrder layout, clblasUplo uplo, clblasTranspose trans,
    clblasDiag diag, size_t n, cl_mem a, size_t offa, size_t lda, cl_mem x, size_t offx, int incx,
    cl_mem scratch, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasCtrmv(clblasOrder layout, clblasUplo uplo, clblasTranspose trans,
    clblasDiag diag, size_t n, cl_mem a, size_t offa, size_t lda, cl_mem x, size_t offx, int incx,
    cl_mem scratch, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasZtrmv(clblasOrder layout, clblasUplo uplo, clblasTranspose trans,
    clblasDiag diag, size_t n, cl_mem a, size_t offa, size_t lda, cl_mem x, size_t offx, int incx,
    cl_mem scratch, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasStpmv(clblasOrder layout, clblasUplo uplo, clblasTranspose trans,
    clblasDiag diag, size_t n, cl_mem ap, size_t offap, cl_mem x, size_t offx, int incx,
    cl_mem scratch, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasDtpmv(clblasOrder layout, clblasUplo uplo, clblasTranspose trans,
    clblasDiag diag, size_t n, cl_mem ap, size_t offap, cl_mem x, size_t offx, int incx,
    cl_mem scratch, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasCtpmv(clblasOrder layout, clblasUplo uplo, clblasTranspose trans,
    clblasDiag diag, size_t n, cl_mem ap, size_t offap, cl_mem x, size_t offx, int incx,
    cl_mem scratch, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasZtpmv(clblasOrder layout, clblasUplo uplo, clblasTranspose trans,
    clblasDiag diag, size_t n, cl_mem ap, size_t offap, cl_mem x, size_t offx, int incx,
    cl_mem scratch, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasStbmv(clblasOrder layout, clblasUplo uplo, clblasTranspose trans,
    clblasDiag diag, size_t n, size_t k, cl_mem a, size_t offa, size_t lda, cl_mem x, size_t offx,
    int incx, cl_mem scratch, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasDtbmv(clblasOrder layout, clblasUplo uplo, clblasTranspose trans,
    clblasDiag diag, size_t n, size_t k, cl_mem a, size_t offa, size_t lda, cl_mem x, size_t offx,
    int incx, cl_mem scratch, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasCtbmv(clblasOrder layout, clblasUplo uplo, clblasTranspose trans,
    clblasDiag diag, size_t n, size_t k, cl_mem a, size_t offa, size_t lda, cl_mem x, size_t offx,
    int incx, cl_mem scratch, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasZtbmv(clblasOrder layout, clblasUplo uplo, clblasTranspose trans,
    clblasDiag diag, size_t n, size_t k, cl_mem a, size_t offa, size_t lda, cl_mem x, size_t offx,
    int incx, cl_mem scratch, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasStrsv(clblasOrder layout, clblasUplo uplo, clblasTranspose trans,
    clblasDiag diag, size_t n, cl_mem a, size_t offa, size_t lda, cl_mem x, size_t offx, int incx,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasDtrsv(clblasOrder layout, clblasUplo uplo, clblasTranspose trans,
    clblasDiag diag, size_t n, cl_mem a, size_t offa, size_t lda, cl_mem x, size_t offx, int incx,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasCtrsv(clblasOrder layout, clblasUplo uplo, clblasTranspose trans,
    clblasDiag diag, size_t n, cl_mem a, size_t offa, size_t lda, cl_mem x, size_t offx, int incx,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasZtrsv(clblasOrder layout, clblasUplo uplo, clblasTranspose trans,
    clblasDiag diag, size_t n, cl_mem a, size_t offa, size_t lda, cl_mem x, size_t offx, int incx,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasStpsv(clblasOrder layout, clblasUplo uplo, clblasTranspose trans,
    clblasDiag diag, size_t n, cl_mem ap, size_t offap, cl_mem x, size_t offx, int incx,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasDtpsv(clblasOrder layout, clblasUplo uplo, clblasTranspose trans,
    clblasDiag diag, size_t n, cl_mem ap, size_t offap, cl_mem x, size_t offx, int incx,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasCtpsv(clblasOrder layout, clblasUplo uplo, clblasTranspose trans,
    clblasDiag diag, size_t n, cl_mem ap, size_t offap, cl_mem x, size_t offx, int incx,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasZtpsv(clblasOrder layout, clblasUplo uplo, clblasTranspose trans,
    clblasDiag diag, size_t n, cl_mem ap, size_t offap, cl_mem x, size_t offx, int incx,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasStbsv(clblasOrder layout, clblasUplo uplo, clblasTranspose trans,
    clblasDiag diag, size_t n, size_t k, cl_mem a, size_t offa, size_t lda, cl_mem x, size_t offx,
    int incx, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasDtbsv(clblasOrder layout, clblasUplo uplo, clblasTranspose trans,
    clblasDiag diag, size_t n, size_t k, cl_mem a, size_t offa, size_t lda, cl_mem x, size_t offx,
    int incx, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasCtbsv(clblasOrder layout, clblasUplo uplo, clblasTranspose trans,
    clblasDiag diag, size_t n, size_t k, cl_mem a, size_t offa, size_t lda, cl_mem x, size_t offx,
    int incx, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasZtbsv(clblasOrder layout, clblasUplo uplo, clblasTranspose trans,
    clblasDiag diag, size_t n, size_t k, cl_mem a, size_t offa, size_t lda, cl_mem x, size_t offx,
    int incx, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasSger(clblasOrder layout, size_t m, size_t n, cl_float alpha, cl_mem x,
    size_t offx, int incx, cl_mem y, size_t offy, int incy, cl_mem a, size_t offa, size_t lda,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasDger(clblasOrder layout, size_t m, size_t n, cl_double alpha, cl_mem x,
    size_t offx, int incx, cl_mem y, size_t offy, int incy, cl_mem a, size_t offa, size_t lda,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasCgeru(clblasOrder layout, size_t m, size_t n, FloatComplex alpha, cl_mem x,
    size_t offx, int incx, cl_mem y, size_t offy, int incy, cl_mem a, size_t offa, size_t lda,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasZgeru(clblasOrder layout, size_t m, size_t n, DoubleComplex alpha, cl_mem x,
    size_t offx, int incx, cl_mem y, size_t offy, int incy, cl_mem a, size_t offa, size_t lda,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasCgerc(clblasOrder layout, size_t m, size_t n, FloatComplex alpha, cl_mem x,
    size_t offx, int incx, cl_mem y, size_t offy, int incy, cl_mem a, size_t offa, size_t lda,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasZgerc(clblasOrder layout, size_t m, size_t n, DoubleComplex alpha, cl_mem x,
    size_t offx, int incx, cl_mem y, size_t offy, int incy, cl_mem a, size_t offa, size_t lda,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasSsyr(clblasOrder layout, clblasUplo uplo, size_t n, cl_float alpha, cl_mem x,
    size_t offx, int incx, cl_mem a, size_t offa, size_t lda, cl_uint queue_count,
    cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasDsyr(clblasOrder layout, clblasUplo uplo, size_t n, cl_double alpha, cl_mem x,
    size_t offx, int incx, cl_mem a, size_t offa, size_t lda, cl_uint queue_count,
    cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasCher(clblasOrder layout, clblasUplo uplo, size_t n, cl_float alpha, cl_mem x,
    size_t offx, int incx, cl_mem a, size_t offa, size_t lda, cl_uint queue_count,
    cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasZher(clblasOrder layout, clblasUplo uplo, size_t n, cl_double alpha, cl_mem x,
    size_t offx, int incx, cl_mem a, size_t offa, size_t lda, cl_uint queue_count,
    cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasSspr(clblasOrder layout, clblasUplo uplo, size_t n, cl_float alpha, cl_mem x,
    size_t offx, int incx, cl_mem ap, size_t offap, cl_uint queue_count, cl_command_queue *queues,
    cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasDspr(clblasOrder layout, clblasUplo uplo, size_t n, cl_double alpha, cl_mem x,
    size_t offx, int incx, cl_mem ap, size_t offap, cl_uint queue_count, cl_command_queue *queues,
    cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasChpr(clblasOrder layout, clblasUplo uplo, size_t n, cl_float alpha, cl_mem x,
    size_t offx, int incx, cl_mem ap, size_t offap, cl_uint queue_count, cl_command_queue *queues,
    cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasZhpr(clblasOrder layout, clblasUplo uplo, size_t n, cl_double alpha, cl_mem x,
    size_t offx, int incx, cl_mem ap, size_t offap, cl_uint queue_count, cl_command_queue *queues,
    cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasSsyr2(clblasOrder layout, clblasUplo uplo, size_t n, cl_float alpha, cl_mem x,
    size_t offx, int incx, cl_mem y, size_t offy, int incy, cl_mem a, size_t offa, size_t lda,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasDsyr2(clblasOrder layout, clblasUplo uplo, size_t n, cl_double alpha, cl_mem x,
    size_t offx, int incx, cl_mem y, size_t offy, int incy, cl_mem a, size_t offa, size_t lda,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasCher2(clblasOrder layout, clblasUplo uplo, size_t n, FloatComplex alpha,
    cl_mem x, size_t offx, int incx, cl_mem y, size_t offy, int incy, cl_mem a, size_t offa,
    size_t lda, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasZher2(clblasOrder layout, clblasUplo uplo, size_t n, DoubleComplex alpha,
    cl_mem x, size_t offx, int incx, cl_mem y, size_t offy, int incy, cl_mem a, size_t offa,
    size_t lda, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasSspr2(clblasOrder layout, clblasUplo uplo, size_t n, cl_float alpha, cl_mem x,
    size_t offx, int incx, cl_mem y, size_t offy, int incy, cl_mem ap, size_t offap,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasDspr2(clblasOrder layout, clblasUplo uplo, size_t n, cl_double alpha, cl_mem x,
    size_t offx, int incx, cl_mem y, size_t offy, int incy, cl_mem ap, size_t offap,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasChpr2(clblasOrder layout, clblasUplo uplo, size_t n, FloatComplex alpha,
    cl_mem x, size_t offx, int incx, cl_mem y, size_t offy, int incy, cl_mem ap, size_t offap,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasZhpr2(clblasOrder layout, clblasUplo uplo, size_t n, DoubleComplex alpha,
    cl_mem x, size_t offx, int incx, cl_mem y, size_t offy, int incy, cl_mem ap, size_t offap,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasSgemm(clblasOrder layout, clblasTranspose trans, clblasTranspose transb,
    size_t m, size_t n, size_t k, cl_float alpha, cl_mem a, size_t offa, size_t lda, cl_mem b,
    size_t offb, size_t ldb, cl_float beta, cl_mem c, size_t offc, size_t ldc, cl_uint queue_count,
    cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasDgemm(clblasOrder layout, clblasTranspose trans, clblasTranspose transb,
    size_t m, size_t n, size_t k, cl_double alpha, cl_mem a, size_t offa, size_t lda, cl_mem b,
    size_t offb, size_t ldb, cl_double beta, cl_mem c, size_t offc, size_t ldc, cl_uint queue_count,
    cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasCgemm(clblasOrder layout, clblasTranspose trans, clblasTranspose transb,
    size_t m, size_t n, size_t k, FloatComplex alpha, cl_mem a, size_t offa, size_t lda, cl_mem b,
    size_t offb, size_t ldb, FloatComplex beta, cl_mem c, size_t offc, size_t ldc,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasZgemm(clblasOrder layout, clblasTranspose trans, clblasTranspose transb,
    size_t m, size_t n, size_t k, DoubleComplex alpha, cl_mem a, size_t offa, size_t lda, cl_mem b,
    size_t offb, size_t ldb, DoubleComplex beta, cl_mem c, size_t offc, size_t ldc,
    cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list,
    cl_event *events);
clblasStatus clblasSsymm(clblasOrder layout, clblasSide side, clblasUplo uplo, size_t m, size_t n,
    cl_float alpha, cl_mem a, size_t offa, size_t lda, cl_mem b, size_t offb, size_t ldb,
    cl_float beta, cl_mem c, size_t offc, size_t ldc, cl_uint queue_count, cl_command_queue *queues,
    cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasDsymm(clblasOrder layout, clblasSide side, clblasUplo uplo, size_t m, size_t n,
    cl_double alpha, cl_mem a, size_t offa, size_t lda, cl_mem b, size_t offb, size_t ldb,
    cl_double beta, cl_mem c, size_t offc, size_t ldc, cl_uint queue_count,
    cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasCsymm(clblasOrder layout, clblasSide side, clblasUplo uplo, size_t m, size_t n,
    FloatComplex alpha, cl_mem a, size_t offa, size_t lda, cl_mem b, size_t offb, size_t ldb,
    FloatComplex beta, cl_mem c, size_t offc, size_t ldc, cl_uint queue_count,
    cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasZsymm(clblasOrder layout, clblasSide side, clblasUplo uplo, size_t m, size_t n,
    DoubleComplex alpha, cl_mem a, size_t offa, size_t lda, cl_mem b, size_t offb, size_t ldb,
    DoubleComplex beta, cl_mem c, size_t offc, size_t ldc, cl_uint queue_count,
    cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasChemm(clblasOrder layout, clblasSide side, clblasUplo uplo, size_t m, size_t n,
    FloatComplex alpha, cl_mem a, size_t offa, size_t lda, cl_mem b, size_t offb, size_t ldb,
    FloatComplex beta, cl_mem c, size_t offc, size_t ldc, cl_uint queue_count,
    cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasZhemm(clblasOrder layout, clblasSide side, clblasUplo uplo, size_t m, size_t n,
    DoubleComplex alpha, cl_mem a, size_t offa, size_t lda, cl_mem b, size_t offb, size_t ldb,
    DoubleComplex beta, cl_mem c, size_t offc, size_t ldc, cl_uint queue_count,
    cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasSsyrk(clblasOrder layout, clblasUplo uplo, clblasTranspose trans, size_t n,
    size_t k, cl_float alpha, cl_mem a, size_t offa, size_t lda, cl_float beta, cl_mem c,
    size_t offc, size_t ldc, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasDsyrk(clblasOrder layout, clblasUplo uplo, clblasTranspose trans, size_t n,
    size_t k, cl_double alpha, cl_mem a, size_t offa, size_t lda, cl_double beta, cl_mem c,
    size_t offc, size_t ldc, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasCsyrk(clblasOrder layout, clblasUplo uplo, clblasTranspose trans, size_t n,
    size_t k, FloatComplex alpha, cl_mem a, size_t offa, size_t lda, FloatComplex beta, cl_mem c,
    size_t offc, size_t ldc, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasZsyrk(clblasOrder layout, clblasUplo uplo, clblasTranspose trans, size_t n,
    size_t k, DoubleComplex alpha, cl_mem a, size_t offa, size_t lda, DoubleComplex beta, cl_mem c,
    size_t offc, size_t ldc, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasCherk(clblasOrder layout, clblasUplo uplo, clblasTranspose trans, size_t n,
    size_t k, cl_float alpha, cl_mem a, size_t offa, size_t lda, cl_float beta, cl_mem c,
    size_t offc, size_t ldc, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasZherk(clblasOrder layout, clblasUplo uplo, clblasTranspose trans, size_t n,
    size_t k, cl_double alpha, cl_mem a, size_t offa, size_t lda, cl_double beta, cl_mem c,
    size_t offc, size_t ldc, cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count,
    const cl_event *wait_list, cl_event *events);
clblasStatus clblasSsyr2k(clblasOrder layout, clblasUplo uplo, clblasTranspose trans, size_t n,
    size_t k, cl_float alpha, cl_mem a, size_t offa, size_t lda, cl_mem b, size_t offb, size_t ldb,
    cl_float beta, cl_mem c, size_t offc, size_t ldc, cl_uint queue_count, cl_command_queue *queues,
    cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasDsyr2k(clblasOrder layout, clblasUplo uplo, clblasTranspose trans, size_t n,
    size_t k, cl_double alpha, cl_mem a, size_t offa, size_t lda, cl_mem b, size_t offb, size_t ldb,
    cl_double beta, cl_mem c, size_t offc, size_t ldc, cl_uint queue_count,
    cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasCsyr2k(clblasOrder layout, clblasUplo uplo, clblasTranspose trans, size_t n,
    size_t k, FloatComplex alpha, cl_mem a, size_t offa, size_t lda, cl_mem b, size_t offb,
    size_t ldb, FloatComplex beta, cl_mem c, size_t offc, size_t ldc, cl_uint queue_count,
    cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasZsyr2k(clblasOrder layout, clblasUplo uplo, clblasTranspose trans, size_t n,
    size_t k, DoubleComplex alpha, cl_mem a, size_t offa, size_t lda, cl_mem b, size_t offb,
    size_t ldb, DoubleComplex beta, cl_mem c, size_t offc, size_t ldc, cl_uint queue_count,
    cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasCher2k(clblasOrder layout, clblasUplo uplo, clblasTranspose trans, size_t n,
    size_t k, FloatComplex alpha, cl_mem a, size_t offa, size_t lda, cl_mem b, size_t offb,
    size_t ldb, cl_float beta, cl_mem c, size_t offc, size_t ldc, cl_uint queue_count,
    cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasZher2k(clblasOrder layout, clblasUplo uplo, clblasTranspose trans, size_t n,
    size_t k, DoubleComplex alpha, cl_mem a, size_t offa, size_t lda, cl_mem b, size_t offb,
    size_t ldb, cl_double beta, cl_mem c, size_t offc, size_t ldc, cl_uint queue_count,
    cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasStrmm(clblasOrder layout, clblasSide side, clblasUplo uplo,
    clblasTranspose trans, clblasDiag diag, size_t m, size_t n, cl_float alpha, cl_mem a,
    size_t offa, size_t lda, cl_mem b, size_t offb, size_t ldb, cl_uint queue_count,
    cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasDtrmm(clblasOrder layout, clblasSide side, clblasUplo uplo,
    clblasTranspose trans, clblasDiag diag, size_t m, size_t n, cl_double alpha, cl_mem a,
    size_t offa, size_t lda, cl_mem b, size_t offb, size_t ldb, cl_uint queue_count,
    cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasCtrmm(clblasOrder layout, clblasSide side, clblasUplo uplo,
    clblasTranspose trans, clblasDiag diag, size_t m, size_t n, FloatComplex alpha, cl_mem a,
    size_t offa, size_t lda, cl_mem b, size_t offb, size_t ldb, cl_uint queue_count,
    cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasZtrmm(clblasOrder layout, clblasSide side, clblasUplo uplo,
    clblasTranspose trans, clblasDiag diag, size_t m, size_t n, DoubleComplex alpha, cl_mem a,
    size_t offa, size_t lda, cl_mem b, size_t offb, size_t ldb, cl_uint queue_count,
    cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasStrsm(clblasOrder layout, clblasSide side, clblasUplo uplo,
    clblasTranspose trans, clblasDiag diag, size_t m, size_t n, cl_float alpha, cl_mem a,
    size_t offa, size_t lda, cl_mem b, size_t offb, size_t ldb, cl_uint queue_count,
    cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasDtrsm(clblasOrder layout, clblasSide side, clblasUplo uplo,
    clblasTranspose trans, clblasDiag diag, size_t m, size_t n, cl_double alpha, cl_mem a,
    size_t offa, size_t lda, cl_mem b, size_t offb, size_t ldb, cl_uint queue_count,
    cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasCtrsm(clblasOrder layout, clblasSide side, clblasUplo uplo,
    clblasTranspose trans, clblasDiag diag, size_t m, size_t n, FloatComplex alpha, cl_mem a,
    size_t offa, size_t lda, cl_mem b, size_t offb, size_t ldb, cl_uint queue_count,
    cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasZtrsm(clblasOrder layout, clblasSide side, clblasUplo uplo,
    clblasTranspose trans, clblasDiag diag, size_t m, size_t n, DoubleComplex alpha, cl_mem a,
    size_t offa, size_t lda, cl_mem b, size_t offb, size_t ldb, cl_uint queue_count,
    cl_command_queue *queues, cl_uint wait_count, const cl_event *wait_list, cl_event *events);
clblasStatus clblasWriteVector(size_t rows, size_t element_size, const void *a, size_t offa,
    cl_mem b, size_t offb, cl_command_queue queue, cl_uint wait_count, const cl_event *wait_list);
clblasStatus clblasWriteVectorAsync(size_t rows, size_t element_size, const void *a, size_t offa,
    cl_mem b, size_t offb, cl_command_queue queue, cl_uint wait_count, const cl_event *wait_list,
    cl_event *event);
clblasStatus clblasWriteMatrix(clblasOrder layout, size_t rows, size_t columns, size_t element_size,
    const void *a, size_t offa, size_t lda, cl_mem b, size_t offb, size_t ldb,
    cl_command_queue queue, cl_uint wait_count, const cl_event *wait_list);
clblasStatus clblasWriteMatrixAsync(clblasOrder layout, size_t rows, size_t columns,
    size_t element_size, const void *a, size_t offa, size_t lda, cl_mem b, size_t offb, size_t ldb,
    cl_command_queue queue, cl_uint wait_count, const cl_event *wait_list, cl_event *event);
clblasStatus clblasWriteSubMatrix(clblasOrder layout, size_t element_size, const void *a,
    size_t offa, size_t lda, size_t a_rows, size_t a_columns, size_t a_top, size_t a_left, cl_mem b,
    size_t offb, size_t ldb, size_t b_rows, size_t b_columns, size_t b_top, size_t b_left,
    size_t rows, size_t columns, cl_command_queue queue, cl_uint wait_count,
    const cl_event *wait_list);
clblasStatus clblasWriteSubMatrixAsync(clblasOrder layout, size_t element_size, const void *a,
    size_t offa, size_t lda, size_t a_rows, size_t a_columns, size_t a_top, size_t a_left, cl_mem b,
    size_t offb, size_t ldb, size_t b_rows, size_t b_columns, size_t b_top, size_t b_left,
    size_t rows, size_t columns, cl_command_queue queue, cl_uint wait_count,
    const cl_event *wait_list, cl_event *event);
clblasStatus clblasReadVector(size_t rows, size_t element_size, cl_mem a, size_t offa, void *b,
    size_t offb, cl_command_queue queue, cl_uint wait_count, const cl_event *wait_list);
clblasStatus clblasReadVectorAsync(size_t rows, size_t element_size, cl_mem a, size_t offa, void *b,
    size_t offb, cl_command_queue queue, cl_uint wait_count, const cl_event *wait_list,
    cl_event *event);
clblasStatus clblasReadMatrix(clblasOrder layout, size_t rows, size_t columns, size_t element_size,
    cl_mem a, size_t offa, size_t lda, void *b, size_t offb, size_t ldb, cl_command_queue queue,
    cl_uint wait_count, const cl_event *wait_list);
clblasStatus clblasReadMatrixAsync(clblasOrder layout, size_t rows, size_t columns,
    size_t element_size, cl_mem a, size_t offa, size_t lda, void *b, size_t offb, size_t ldb,
    cl_command_queue queue, cl_uint wait_count, const cl_event *wait_list, cl_event *event);
clblasStatus clblasReadSubMatrix(clblasOrder layout, size_t element_size, cl_mem a, size_t offa,
    size_t lda, size_t a_rows, size_t a_columns, size_t a_top, size_t a_left, void *b, size_t offb,
    size_t ldb, size_t b_rows, size_t b_columns, size_t b_top, size_t b_left, size_t rows,
    size_t columns, cl_command_queue queue, cl_uint wait_count, const cl_event *wait_list);
clblasStatus clblasReadSubMatrixAsync(clblasOrder layout, size_t element_size, cl_mem a,
    size_t offa, size_t lda, size_t a_rows, size_t a_columns, size_t a_top, size_t a_left, void *b,
    size_t offb, size_t ldb, size_t b_rows, size_t b_columns, size_t b_top, size_t b_left,
    size_t rows, size_t columns, cl_command_queue queue, cl_uint wait_count,
    const cl_event *wait_list, cl_event *event);
clblasStatus clblasCopyVector(size_t rows, size_t element_size, cl_mem a, size_t offa, cl_mem b,
    size_t offb, cl_command_queue queue, cl_uint wait_count, const cl_event *wait_list);
clblasStatus clblasCopyVectorAsync(size_t rows, size_t element_size, cl_mem a, size_t offa,
    cl_mem b, size_t offb, cl_command_queue queue, cl_uint wait_count, const cl_event *wait_list,
    cl_event *event);
clblasStatus clblasCopyMatrix(clblasOrder layout, size_t rows, size_t columns, size_t element_size,
    cl_mem a, size_t offa, size_t lda, cl_mem b, size_t offb, size_t ldb, cl_command_queue queue,
    cl_uint wait_count, const cl_event *wait_list);
clblasStatus clblasCopyMatrixAsync(clblasOrder layout, size_t rows, size_t columns,
    size_t element_size, cl_mem a, size_t offa, size_t lda, cl_mem b, size_t offb, size_t ldb,
    cl_command_queue queue, cl_uint wait_count, const cl_event *wait_list, cl_event *event);
clblasStatus clblasCopySubMatrix(clblasOrder layout, size_t element_size, cl_mem a, size_t offa,
    size_t lda, size_t a_rows, size_t a_columns, size_t a_top, size_t a_left, cl_mem b, size_t offb,
    size_t ldb, size_t b_rows, size_t b_columns, size_t b_top, size_t b_left, size_t rows,
    size_t columns, cl_command_queue queue, cl_uint wait_count, const cl_event *wait_list);
clblasStatus clblasCopySubMatrixAsync(clblasOrder layout, size_t element_size, cl_mem a,
    size_t offa, size_t lda, size_t a_rows, size_t a_columns, size_t a_top, size_t a_left, cl_mem b,
    size_t offb, size_t ldb, size_t b_rows, size_t b_columns, size_t b_top, size_t b_left,
    size_t rows, size_t columns, cl_command_queue queue, cl_uint wait_count,
    const cl_event *wait_list, cl_event *event);
clblasStatus clblasFillVector(size_t rows, size_t element_size, cl_mem a, size_t offa,
    const void *pattern, cl_command_queue queue, cl_uint wait_count, const cl_event *wait_list);
clblasStatus clblasFillVectorAsync(size_t rows, size_t element_size, cl_mem a, size_t offa,
    const void *pattern, cl_command_queue queue, cl_uint wait_count, const cl_event *wait_list,
    cl_event *event);
clblasStatus clblasFillMatrix(clblasOrder layout, size_t element_size, cl_mem a, size_t offa,
    size_t lda, size_t rows, size_t columns, const void *pattern, cl_command_queue queue,
    cl_uint wait_count, const cl_event *wait_list);
clblasStatus clblasFillMatrixAsync(clblasOrder layout, size_t element_size, cl_mem a, size_t offa,
    size_t lda, size_t rows, size_t columns, const void *pattern, cl_command_queue queue,
    cl_uint wait_count, const cl_event *wait_list, cl_event *event);
clblasStatus clblasFillSubMatrix(clblasOrder layout, size_t element_size, cl_mem a, size_t offa,
    size_t lda, size_t a_rows, size_t a_columns, size_t a_top, size_t a_left, size_t rows,
    size_t columns, const void *pattern, cl_command_queue queue, cl_uint wait_count,
    const cl_event *wait_list);
clblasStatus clblasFillSubMatrixAsync(clblasOrder layout, size_t element_size, cl_mem a,
    size_t offa, size_t lda, size_t a_rows, size_t a_columns, int a_top, int a_left, size_t rows,
    size_t columns, const void *pattern, cl_command_queue queue, cl_uint wait_count,
    const cl_event *wait_list, cl_event *event);

#ifdef __cplusplus
}
#endif

#endif
