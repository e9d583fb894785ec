/* A program written against clBLAS. PLATFORM and DEVICE choose where it runs. */

#define CL_TARGET_OPENCL_VERSION 120
#include <clBLAS.h>

#include "expect.h"

static cl_context context;
static cl_command_queue queue;

static cl_mem upload(void *values, size_t bytes) {
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, values, NULL);
    EXPECT(buffer != NULL);
    return buffer;
}

static void download(cl_mem buffer, void *values, size_t bytes, cl_event after) {
    EXPECT(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, bytes, values, 1, &after, NULL) == CL_SUCCESS);
    clReleaseEvent(after);
}

static void products(void) {
    float a[] = {99, 2, 99, 1, 3}, b[] = {1, 0, 1, 0, 1, 1}, c[6] = {0}, d[4] = {1, 1, 1, 1};
    cl_mem on_a = upload(a, sizeof a), on_b = upload(b, sizeof b);
    cl_mem on_c = upload(c, sizeof c), on_d = upload(d, sizeof d);

    /* Calls only enqueue, so they return while what they wait for has not happened. */
    cl_event gate = clCreateUserEvent(context, NULL), symm, gemm;
    EXPECT(clblasSsymm(clblasRowMajor, clblasLeft, clblasLower, 2, 3, 1, on_a, 1, 2, on_b, 0, 3, 0,
                       on_c, 0, 3, 1, &queue, 1, &gate, &symm) == clblasSuccess);
    EXPECT(clblasSgemm(clblasRowMajor, clblasNoTrans, clblasTrans, 2, 2, 3, 2, on_c, 0, 3, on_b, 0, 3,
                       -1, on_d, 0, 2, 1, &queue, 1, &symm, &gemm) == clblasSuccess);
    cl_int state;
    clFlush(queue);
    clGetEventInfo(gemm, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
    EXPECT(state > CL_RUNNING);
    clSetUserEventStatus(gate, CL_COMPLETE);
    download(on_c, c, sizeof c, symm);
    download(on_d, d, sizeof d, gemm);
    EXPECT_VALUES(float, c, 2, 1, 3, 1, 3, 4);
    EXPECT_VALUES(float, d, 9, 7, 9, 13);

#define GEMM(b, lda, offset_c)                                                                       \
    clblasSgemm(clblasColumnMajor, clblasNoTrans, clblasNoTrans, 2, 2, 2, 1, on_a, 0, lda, b, 0, 2, 0, \
                on_d, offset_c, 2, 1, &queue, 0, NULL, NULL)
    EXPECT(GEMM(on_b, 1, 0) == clblasInvalidLeadDimA);
    EXPECT(GEMM(NULL, 2, 0) == clblasInvalidMatB);
    EXPECT(GEMM(on_b, 2, 1) == clblasInsufficientMemMatC);
    EXPECT(clblasStrsv(clblasRowMajor, clblasLower, clblasNoTrans, clblasUnit, 2, on_a, 0, 2, on_d, 0, 0,
                       1, &queue, 0, NULL, NULL) == clblasInvalidIncX);
}

static void vectors(void) {
    float x[] = {1, 7, 1, 7};
    cl_uint position[2] = {0};
    DoubleComplex z = doubleComplex(1, 2);
    cl_mem on_x = upload(x, sizeof x), on_position = upload(position, sizeof position), on_z = upload(&z, sizeof z);
    cl_event done;
    EXPECT(clblasiSamax(4, on_position, 1, on_x, 0, 1, NULL, 1, &queue, 0, NULL, &done) == clblasSuccess);
    download(on_position, position, sizeof position, done);
    EXPECT_VALUES(cl_uint, position, 0, 2);

    clblasStatus status = clblasZscal(1, doubleComplex(3, 4), on_z, 0, 1, 1, &queue, 0, NULL, &done);
    EXPECT(status == clblasSuccess || status == clblasInvalidDevice);
    if (status == clblasSuccess) {
        download(on_z, &z, sizeof z, done);
        EXPECT(CREAL(z) == -5 && CIMAG(z) == 10);
    }
}

static void transfers(void) {
    int host[] = {0, 1, 2, 3, 4, 5, 6}, nine = 9, all[8], part[2];
    cl_int error;
    cl_mem a = clblasCreateMatrixFromHost(context, clblasRowMajor, 2, 3, sizeof(int), 4, host, 1, 3, queue, 0, NULL, &error);
    EXPECT(error == CL_SUCCESS);
    EXPECT(clblasFillSubMatrix(clblasRowMajor, sizeof(int), a, 0, 4, 2, 4, 0, 3, 2, 1, &nine, queue, 0, NULL) == 0);
    EXPECT(clblasReadVector(8, sizeof(int), a, 0, all, 0, queue, 0, NULL) == 0);
    EXPECT_VALUES(int, all, 1, 2, 3, 9, 4, 5, 6, 9);

    size_t ld;
    cl_event copied;
    cl_mem b = clblasCreateMatrix(context, clblasColumnMajor, 1, 2, sizeof(int), 2, &ld, NULL, &error);
    EXPECT(clblasCopySubMatrixAsync(clblasColumnMajor, sizeof(int), a, 0, 4, 4, 2, 1, 0, b, 0, ld, 1, 2, 0, 0, 1, 2,
                                    queue, 0, NULL, &copied) == 0);
    EXPECT(clblasReadMatrix(clblasColumnMajor, 1, 2, sizeof(int), b, 0, ld, part, 0, 1, queue, 1, &copied) == 0);
    EXPECT_VALUES(int, part, 2, 5);
    EXPECT(clblasFillSubMatrix(clblasRowMajor, sizeof(int), a, 0, 4, 2, 4, 1, 0, 2, 1, &nine, queue, 0, NULL) == clblasInvalidValue);
}

int main(void) {
    cl_platform_id platforms[16];
    cl_device_id devices[64];
    clGetPlatformIDs(16, platforms, NULL);
    clGetDeviceIDs(platforms[atoi(getenv("PLATFORM"))], CL_DEVICE_TYPE_ALL, 64, devices, NULL);
    cl_device_id device = devices[atoi(getenv("DEVICE"))];

    cl_command_queue_properties orders[] = {0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE};
    for (int round = 0; round < 2; round++) {
        context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
        queue = clCreateCommandQueue(context, device, orders[round], NULL);
        if (round > 0 && queue == NULL) queue = clCreateCommandQueue(context, device, 0, NULL);
        EXPECT(clblasSscal(0, 1, NULL, 0, 1, 1, &queue, 0, NULL, NULL) == clblasNotInitialized);
        EXPECT(clblasSetup() == clblasSuccess);
        products();
        vectors();
        transfers();
        clblasTeardown();
        clReleaseCommandQueue(queue);
        clReleaseContext(context);
    }
    puts("ok");
    return 0;
}
