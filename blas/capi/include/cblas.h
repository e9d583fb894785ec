/* The CBLAS interface of libxpublas. Generated from routines.txt and build/cblas.h.in. */

#ifndef XPU_CBLAS_H
#define XPU_CBLAS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CBLAS_INDEX size_t
#define CBLAS_ORDER CBLAS_LAYOUT

typedef enum CBLAS_LAYOUT { CblasRowMajor = 101, CblasColMajor } CBLAS_LAYOUT;
typedef enum CBLAS_TRANSPOSE {
    CblasNoTrans = 111, CblasTrans, CblasConjTrans, CblasConjNoTrans /* in omatcopy only */
} CBLAS_TRANSPOSE;
typedef enum CBLAS_UPLO { CblasUpper = 121, CblasLower } CBLAS_UPLO;
typedef enum CBLAS_DIAG { CblasNonUnit = 131, CblasUnit } CBLAS_DIAG;
typedef enum CBLAS_SIDE { CblasLeft = 141, CblasRight } CBLAS_SIDE;

/* Define this to handle bad arguments. The position counts from 1. */
void cblas_xerbla(int position, const char *routine, const char *format, ...);

/* A count under 1, or a null selector, returns to what the environment says. */
void xpublas_set_num_threads(int count);
int xpublas_get_num_threads(void);
/* Gives 0, or prints why the device does not open, changes nothing and gives 1. */
int xpublas_set_device(const char *selector);
const char *xpublas_get_device(void);

float cblas_scabs1(const void *z);
double cblas_dcabs1(const void *z);
void cblas_sswap(int n, float *x, int incx, float *y, int incy);
void cblas_dswap(int n, double *x, int incx, double *y, int incy);
void cblas_cswap(int n, void *x, int incx, void *y, int incy);
void cblas_zswap(int n, void *x, int incx, void *y, int incy);
void cblas_sscal(int n, float alpha, float *x, int incx);
void cblas_dscal(int n, double alpha, double *x, int incx);
void cblas_cscal(int n, const void *alpha, void *x, int incx);
void cblas_zscal(int n, const void *alpha, void *x, int incx);
void cblas_csscal(int n, float alpha, void *x, int incx);
void cblas_zdscal(int n, double alpha, void *x, int incx);
void cblas_scopy(int n, const float *x, int incx, float *y, int incy);
void cblas_dcopy(int n, const double *x, int incx, double *y, int incy);
void cblas_ccopy(int n, const void *x, int incx, void *y, int incy);
void cblas_zcopy(int n, const void *x, int incx, void *y, int incy);
void cblas_saxpy(int n, float alpha, const float *x, int incx, float *y, int incy);
void cblas_daxpy(int n, double alpha, const double *x, int incx, double *y, int incy);
void cblas_caxpy(int n, const void *alpha, const void *x, int incx, void *y, int incy);
void cblas_zaxpy(int n, const void *alpha, const void *x, int incx, void *y, int incy);
float cblas_sdot(int n, const float *x, int incx, const float *y, int incy);
double cblas_ddot(int n, const double *x, int incx, const double *y, int incy);
void cblas_cdotu_sub(int n, const void *x, int incx, const void *y, int incy, void *dot);
void cblas_zdotu_sub(int n, const void *x, int incx, const void *y, int incy, void *dot);
void cblas_cdotc_sub(int n, const void *x, int incx, const void *y, int incy, void *dot);
void cblas_zdotc_sub(int n, const void *x, int incx, const void *y, int incy, void *dot);
double cblas_dsdot(int n, const float *x, int incx, const float *y, int incy);
float cblas_sdsdot(int n, float alpha, const float *x, int incx, const float *y, int incy);
float cblas_snrm2(int n, const float *x, int incx);
double cblas_dnrm2(int n, const double *x, int incx);
float cblas_scnrm2(int n, const void *x, int incx);
double cblas_dznrm2(int n, const void *x, int incx);
float cblas_sasum(int n, const float *x, int incx);
double cblas_dasum(int n, const double *x, int incx);
float cblas_scasum(int n, const void *x, int incx);
double cblas_dzasum(int n, const void *x, int incx);
CBLAS_INDEX cblas_isamax(int n, const float *x, int incx);
CBLAS_INDEX cblas_idamax(int n, const double *x, int incx);
CBLAS_INDEX cblas_icamax(int n, const void *x, int incx);
CBLAS_INDEX cblas_izamax(int n, const void *x, int incx);
void cblas_srot(int n, float *x, int incx, float *y, int incy, float c, float s);
void cblas_drot(int n, double *x, int incx, double *y, int incy, double c, double s);
void cblas_csrot(int n, void *x, int incx, void *y, int incy, float c, float s);
void cblas_zdrot(int n, void *x, int incx, void *y, int incy, double c, double s);
void cblas_srotg(float *a, float *b, float *c, float *s);
void cblas_drotg(double *a, double *b, double *c, double *s);
void cblas_crotg(void *a, void *b, float *c, void *s);
void cblas_zrotg(void *a, void *b, double *c, void *s);
void cblas_srotm(int n, float *x, int incx, float *y, int incy, const float *parameters);
void cblas_drotm(int n, double *x, int incx, double *y, int incy, const double *parameters);
void cblas_srotmg(float *d1, float *d2, float *x1, float y1, float *parameters);
void cblas_drotmg(double *d1, double *d2, double *x1, double y1, double *parameters);
void cblas_sgemv(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int m, int n, float alpha,
    const float *a, int lda, const float *x, int incx, float beta, float *y, int incy);
void cblas_dgemv(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int m, int n, double alpha,
    const double *a, int lda, const double *x, int incx, double beta, double *y, int incy);
void cblas_cgemv(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int m, int n, const void *alpha,
    const void *a, int lda, const void *x, int incx, const void *beta, void *y, int incy);
void cblas_zgemv(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int m, int n, const void *alpha,
    const void *a, int lda, const void *x, int incx, const void *beta, void *y, int incy);
void cblas_sgbmv(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int m, int n, int kl, int ku,
    float alpha, const float *a, int lda, const float *x, int incx, float beta, float *y, int incy);
void cblas_dgbmv(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int m, int n, int kl, int ku,
    double alpha, const double *a, int lda, const double *x, int incx, double beta, double *y,
    int incy);
void cblas_cgbmv(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int m, int n, int kl, int ku,
    const void *alpha, const void *a, int lda, const void *x, int incx, const void *beta, void *y,
    int incy);
void cblas_zgbmv(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int m, int n, int kl, int ku,
    const void *alpha, const void *a, int lda, const void *x, int incx, const void *beta, void *y,
    int incy);
void cblas_ssymv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int n, float alpha, const float *a, int lda,
    const float *x, int incx, float beta, float *y, int incy);
void cblas_dsymv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int n, double alpha, const double *a,
    int lda, const double *x, int incx, double beta, double *y, int incy);
void cblas_chemv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int n, const void *alpha, const void *a,
    int lda, const void *x, int incx, const void *beta, void *y, int incy);
void cblas_zhemv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int n, const void *alpha, const void *a,
    int lda, const void *x, int incx, const void *beta, void *y, int incy);
void cblas_sspmv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int n, float alpha, const float *ap,
    const float *x, int incx, float beta, float *y, int incy);
void cblas_dspmv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int n, double alpha, const double *ap,
    const double *x, int incx, double beta, double *y, int incy);
void cblas_chpmv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int n, const void *alpha, const void *ap,
    const void *x, int incx, const void *beta, void *y, int incy);
void cblas_zhpmv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int n, const void *alpha, const void *ap,
    const void *x, int incx, const void *beta, void *y, int incy);
void cblas_ssbmv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int n, int k, float alpha, const float *a,
    int lda, const float *x, int incx, float beta, float *y, int incy);
void cblas_dsbmv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int n, int k, double alpha, const double *a,
    int lda, const double *x, int incx, double beta, double *y, int incy);
void cblas_chbmv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int n, int k, const void *alpha,
    const void *a, int lda, const void *x, int incx, const void *beta, void *y, int incy);
void cblas_zhbmv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int n, int k, const void *alpha,
    const void *a, int lda, const void *x, int incx, const void *beta, void *y, int incy);
void cblas_strmv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int n, const float *a, int lda, float *x, int incx);
void cblas_dtrmv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int n, const double *a, int lda, double *x, int incx);
void cblas_ctrmv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int n, const void *a, int lda, void *x, int incx);
void cblas_ztrmv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int n, const void *a, int lda, void *x, int incx);
void cblas_stpmv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int n, const float *ap, float *x, int incx);
void cblas_dtpmv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int n, const double *ap, double *x, int incx);
void cblas_ctpmv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int n, const void *ap, void *x, int incx);
void cblas_ztpmv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int n, const void *ap, void *x, int incx);
void cblas_stbmv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int n, int k, const float *a, int lda, float *x, int incx);
void cblas_dtbmv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int n, int k, const double *a, int lda, double *x, int incx);
void cblas_ctbmv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int n, int k, const void *a, int lda, void *x, int incx);
void cblas_ztbmv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int n, int k, const void *a, int lda, void *x, int incx);
void cblas_strsv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int n, const float *a, int lda, float *x, int incx);
void cblas_dtrsv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int n, const double *a, int lda, double *x, int incx);
void cblas_ctrsv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int n, const void *a, int lda, void *x, int incx);
void cblas_ztrsv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int n, const void *a, int lda, void *x, int incx);
void cblas_stpsv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int n, const float *ap, float *x, int incx);
void cblas_dtpsv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int n, const double *ap, double *x, int incx);
void cblas_ctpsv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int n, const void *ap, void *x, int incx);
void cblas_ztpsv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int n, const void *ap, void *x, int incx);
void cblas_stbsv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int n, int k, const float *a, int lda, float *x, int incx);
void cblas_dtbsv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int n, int k, const double *a, int lda, double *x, int incx);
void cblas_ctbsv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int n, int k, const void *a, int lda, void *x, int incx);
void cblas_ztbsv(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int n, int k, const void *a, int lda, void *x, int incx);
void cblas_sger(CBLAS_LAYOUT layout, int m, int n, float alpha, const float *x, int incx,
    const float *y, int incy, float *a, int lda);
void cblas_dger(CBLAS_LAYOUT layout, int m, int n, double alpha, const double *x, int incx,
    const double *y, int incy, double *a, int lda);
void cblas_cgeru(CBLAS_LAYOUT layout, int m, int n, const void *alpha, const void *x, int incx,
    const void *y, int incy, void *a, int lda);
void cblas_zgeru(CBLAS_LAYOUT layout, int m, int n, const void *alpha, const void *x, int incx,
    const void *y, int incy, void *a, int lda);
void cblas_cgerc(CBLAS_LAYOUT layout, int m, int n, const void *alpha, const void *x, int incx,
    const void *y, int incy, void *a, int lda);
void cblas_zgerc(CBLAS_LAYOUT layout, int m, int n, const void *alpha, const void *x, int incx,
    const void *y, int incy, void *a, int lda);
void cblas_ssyr(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int n, float alpha, const float *x, int incx,
    float *a, int lda);
void cblas_dsyr(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int n, double alpha, const double *x,
    int incx, double *a, int lda);
void cblas_cher(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int n, float alpha, const void *x, int incx,
    void *a, int lda);
void cblas_zher(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int n, double alpha, const void *x, int incx,
    void *a, int lda);
void cblas_sspr(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int n, float alpha, const float *x, int incx,
    float *ap);
void cblas_dspr(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int n, double alpha, const double *x,
    int incx, double *ap);
void cblas_chpr(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int n, float alpha, const void *x, int incx,
    void *ap);
void cblas_zhpr(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int n, double alpha, const void *x, int incx,
    void *ap);
void cblas_ssyr2(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int n, float alpha, const float *x, int incx,
    const float *y, int incy, float *a, int lda);
void cblas_dsyr2(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int n, double alpha, const double *x,
    int incx, const double *y, int incy, double *a, int lda);
void cblas_cher2(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int n, const void *alpha, const void *x,
    int incx, const void *y, int incy, void *a, int lda);
void cblas_zher2(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int n, const void *alpha, const void *x,
    int incx, const void *y, int incy, void *a, int lda);
void cblas_sspr2(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int n, float alpha, const float *x, int incx,
    const float *y, int incy, float *ap);
void cblas_dspr2(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int n, double alpha, const double *x,
    int incx, const double *y, int incy, double *ap);
void cblas_chpr2(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int n, const void *alpha, const void *x,
    int incx, const void *y, int incy, void *ap);
void cblas_zhpr2(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int n, const void *alpha, const void *x,
    int incx, const void *y, int incy, void *ap);
void cblas_sgemm(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, CBLAS_TRANSPOSE transb, int m, int n,
    int k, float alpha, const float *a, int lda, const float *b, int ldb, float beta, float *c,
    int ldc);
void cblas_dgemm(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, CBLAS_TRANSPOSE transb, int m, int n,
    int k, double alpha, const double *a, int lda, const double *b, int ldb, double beta, double *c,
    int ldc);
void cblas_cgemm(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, CBLAS_TRANSPOSE transb, int m, int n,
    int k, const void *alpha, const void *a, int lda, const void *b, int ldb, const void *beta,
    void *c, int ldc);
void cblas_zgemm(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, CBLAS_TRANSPOSE transb, int m, int n,
    int k, const void *alpha, const void *a, int lda, const void *b, int ldb, const void *beta,
    void *c, int ldc);
void cblas_ssymm(CBLAS_LAYOUT layout, CBLAS_SIDE side, CBLAS_UPLO uplo, int m, int n, float alpha,
    const float *a, int lda, const float *b, int ldb, float beta, float *c, int ldc);
void cblas_dsymm(CBLAS_LAYOUT layout, CBLAS_SIDE side, CBLAS_UPLO uplo, int m, int n, double alpha,
    const double *a, int lda, const double *b, int ldb, double beta, double *c, int ldc);
void cblas_csymm(CBLAS_LAYOUT layout, CBLAS_SIDE side, CBLAS_UPLO uplo, int m, int n,
    const void *alpha, const void *a, int lda, const void *b, int ldb, const void *beta, void *c,
    int ldc);
void cblas_zsymm(CBLAS_LAYOUT layout, CBLAS_SIDE side, CBLAS_UPLO uplo, int m, int n,
    const void *alpha, const void *a, int lda, const void *b, int ldb, const void *beta, void *c,
    int ldc);
void cblas_chemm(CBLAS_LAYOUT layout, CBLAS_SIDE side, CBLAS_UPLO uplo, int m, int n,
    const void *alpha, const void *a, int lda, const void *b, int ldb, const void *beta, void *c,
    int ldc);
void cblas_zhemm(CBLAS_LAYOUT layout, CBLAS_SIDE side, CBLAS_UPLO uplo, int m, int n,
    const void *alpha, const void *a, int lda, const void *b, int ldb, const void *beta, void *c,
    int ldc);
void cblas_ssyrk(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, int n, int k,
    float alpha, const float *a, int lda, float beta, float *c, int ldc);
void cblas_dsyrk(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, int n, int k,
    double alpha, const double *a, int lda, double beta, double *c, int ldc);
void cblas_csyrk(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, int n, int k,
    const void *alpha, const void *a, int lda, const void *beta, void *c, int ldc);
void cblas_zsyrk(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, int n, int k,
    const void *alpha, const void *a, int lda, const void *beta, void *c, int ldc);
void cblas_cherk(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, int n, int k,
    float alpha, const void *a, int lda, float beta, void *c, int ldc);
void cblas_zherk(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, int n, int k,
    double alpha, const void *a, int lda, double beta, void *c, int ldc);
void cblas_ssyr2k(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, int n, int k,
    float alpha, const float *a, int lda, const float *b, int ldb, float beta, float *c, int ldc);
void cblas_dsyr2k(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, int n, int k,
    double alpha, const double *a, int lda, const double *b, int ldb, double beta, double *c,
    int ldc);
void cblas_csyr2k(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, int n, int k,
    const void *alpha, const void *a, int lda, const void *b, int ldb, const void *beta, void *c,
    int ldc);
void cblas_zsyr2k(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, int n, int k,
    const void *alpha, const void *a, int lda, const void *b, int ldb, const void *beta, void *c,
    int ldc);
void cblas_cher2k(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, int n, int k,
    const void *alpha, const void *a, int lda, const void *b, int ldb, float beta, void *c,
    int ldc);
void cblas_zher2k(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, int n, int k,
    const void *alpha, const void *a, int lda, const void *b, int ldb, double beta, void *c,
    int ldc);
void cblas_strmm(CBLAS_LAYOUT layout, CBLAS_SIDE side, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans,
    CBLAS_DIAG diag, int m, int n, float alpha, const float *a, int lda, float *b, int ldb);
void cblas_dtrmm(CBLAS_LAYOUT layout, CBLAS_SIDE side, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans,
    CBLAS_DIAG diag, int m, int n, double alpha, const double *a, int lda, double *b, int ldb);
void cblas_ctrmm(CBLAS_LAYOUT layout, CBLAS_SIDE side, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans,
    CBLAS_DIAG diag, int m, int n, const void *alpha, const void *a, int lda, void *b, int ldb);
void cblas_ztrmm(CBLAS_LAYOUT layout, CBLAS_SIDE side, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans,
    CBLAS_DIAG diag, int m, int n, const void *alpha, const void *a, int lda, void *b, int ldb);
void cblas_strsm(CBLAS_LAYOUT layout, CBLAS_SIDE side, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans,
    CBLAS_DIAG diag, int m, int n, float alpha, const float *a, int lda, float *b, int ldb);
void cblas_dtrsm(CBLAS_LAYOUT layout, CBLAS_SIDE side, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans,
    CBLAS_DIAG diag, int m, int n, double alpha, const double *a, int lda, double *b, int ldb);
void cblas_ctrsm(CBLAS_LAYOUT layout, CBLAS_SIDE side, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans,
    CBLAS_DIAG diag, int m, int n, const void *alpha, const void *a, int lda, void *b, int ldb);
void cblas_ztrsm(CBLAS_LAYOUT layout, CBLAS_SIDE side, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans,
    CBLAS_DIAG diag, int m, int n, const void *alpha, const void *a, int lda, void *b, int ldb);
void cblas_saxpby(int n, float alpha, const float *x, int incx, float beta, float *y, int incy);
void cblas_daxpby(int n, double alpha, const double *x, int incx, double beta, double *y, int incy);
void cblas_caxpby(int n, const void *alpha, const void *x, int incx, const void *beta, void *y,
    int incy);
void cblas_zaxpby(int n, const void *alpha, const void *x, int incx, const void *beta, void *y,
    int incy);
void cblas_sgemmtr(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans,
    CBLAS_TRANSPOSE transb, int n, int k, float alpha, const float *a, int lda, const float *b,
    int ldb, float beta, float *c, int ldc);
void cblas_dgemmtr(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans,
    CBLAS_TRANSPOSE transb, int n, int k, double alpha, const double *a, int lda, const double *b,
    int ldb, double beta, double *c, int ldc);
void cblas_cgemmtr(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans,
    CBLAS_TRANSPOSE transb, int n, int k, const void *alpha, const void *a, int lda, const void *b,
    int ldb, const void *beta, void *c, int ldc);
void cblas_zgemmtr(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans,
    CBLAS_TRANSPOSE transb, int n, int k, const void *alpha, const void *a, int lda, const void *b,
    int ldb, const void *beta, void *c, int ldc);
void cblas_sgemmt(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans,
    CBLAS_TRANSPOSE transb, int n, int k, float alpha, const float *a, int lda, const float *b,
    int ldb, float beta, float *c, int ldc);
void cblas_dgemmt(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans,
    CBLAS_TRANSPOSE transb, int n, int k, double alpha, const double *a, int lda, const double *b,
    int ldb, double beta, double *c, int ldc);
void cblas_cgemmt(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans,
    CBLAS_TRANSPOSE transb, int n, int k, const void *alpha, const void *a, int lda, const void *b,
    int ldb, const void *beta, void *c, int ldc);
void cblas_zgemmt(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans,
    CBLAS_TRANSPOSE transb, int n, int k, const void *alpha, const void *a, int lda, const void *b,
    int ldb, const void *beta, void *c, int ldc);
void cblas_somatcopy(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int m, int n, float alpha,
    const float *a, int lda, float *b, int ldb);
void cblas_domatcopy(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int m, int n, double alpha,
    const double *a, int lda, double *b, int ldb);
void cblas_comatcopy(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int m, int n, const void *alpha,
    const void *a, int lda, void *b, int ldb);
void cblas_zomatcopy(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int m, int n, const void *alpha,
    const void *a, int lda, void *b, int ldb);
void cblas_sgemm_batch_strided(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, CBLAS_TRANSPOSE transb,
    int m, int n, int k, float alpha, const float *a, int lda, int stridea, const float *b, int ldb,
    int strideb, float beta, float *c, int ldc, int stridec, int count);
void cblas_dgemm_batch_strided(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, CBLAS_TRANSPOSE transb,
    int m, int n, int k, double alpha, const double *a, int lda, int stridea, const double *b,
    int ldb, int strideb, double beta, double *c, int ldc, int stridec, int count);
void cblas_cgemm_batch_strided(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, CBLAS_TRANSPOSE transb,
    int m, int n, int k, const void *alpha, const void *a, int lda, int stridea, const void *b,
    int ldb, int strideb, const void *beta, void *c, int ldc, int stridec, int count);
void cblas_zgemm_batch_strided(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, CBLAS_TRANSPOSE transb,
    int m, int n, int k, const void *alpha, const void *a, int lda, int stridea, const void *b,
    int ldb, int strideb, const void *beta, void *c, int ldc, int stridec, int count);
void cblas_sswap64_(int64_t n, float *x, int64_t incx, float *y, int64_t incy);
void cblas_dswap64_(int64_t n, double *x, int64_t incx, double *y, int64_t incy);
void cblas_cswap64_(int64_t n, void *x, int64_t incx, void *y, int64_t incy);
void cblas_zswap64_(int64_t n, void *x, int64_t incx, void *y, int64_t incy);
void cblas_sscal64_(int64_t n, float alpha, float *x, int64_t incx);
void cblas_dscal64_(int64_t n, double alpha, double *x, int64_t incx);
void cblas_cscal64_(int64_t n, const void *alpha, void *x, int64_t incx);
void cblas_zscal64_(int64_t n, const void *alpha, void *x, int64_t incx);
void cblas_csscal64_(int64_t n, float alpha, void *x, int64_t incx);
void cblas_zdscal64_(int64_t n, double alpha, void *x, int64_t incx);
void cblas_scopy64_(int64_t n, const float *x, int64_t incx, float *y, int64_t incy);
void cblas_dcopy64_(int64_t n, const double *x, int64_t incx, double *y, int64_t incy);
void cblas_ccopy64_(int64_t n, const void *x, int64_t incx, void *y, int64_t incy);
void cblas_zcopy64_(int64_t n, const void *x, int64_t incx, void *y, int64_t incy);
void cblas_saxpy64_(int64_t n, float alpha, const float *x, int64_t incx, float *y, int64_t incy);
void cblas_daxpy64_(int64_t n, double alpha, const double *x, int64_t incx, double *y,
    int64_t incy);
void cblas_caxpy64_(int64_t n, const void *alpha, const void *x, int64_t incx, void *y,
    int64_t incy);
void cblas_zaxpy64_(int64_t n, const void *alpha, const void *x, int64_t incx, void *y,
    int64_t incy);
float cblas_sdot64_(int64_t n, const float *x, int64_t incx, const float *y, int64_t incy);
double cblas_ddot64_(int64_t n, const double *x, int64_t incx, const double *y, int64_t incy);
void cblas_cdotu_sub64_(int64_t n, const void *x, int64_t incx, const void *y, int64_t incy,
    void *dot);
void cblas_zdotu_sub64_(int64_t n, const void *x, int64_t incx, const void *y, int64_t incy,
    void *dot);
void cblas_cdotc_sub64_(int64_t n, const void *x, int64_t incx, const void *y, int64_t incy,
    void *dot);
void cblas_zdotc_sub64_(int64_t n, const void *x, int64_t incx, const void *y, int64_t incy,
    void *dot);
double cblas_dsdot64_(int64_t n, const float *x, int64_t incx, const float *y, int64_t incy);
float cblas_sdsdot64_(int64_t n, float alpha, const float *x, int64_t incx, const float *y,
    int64_t incy);
float cblas_snrm264_(int64_t n, const float *x, int64_t incx);
double cblas_dnrm264_(int64_t n, const double *x, int64_t incx);
float cblas_scnrm264_(int64_t n, const void *x, int64_t incx);
double cblas_dznrm264_(int64_t n, const void *x, int64_t incx);
float cblas_sasum64_(int64_t n, const float *x, int64_t incx);
double cblas_dasum64_(int64_t n, const double *x, int64_t incx);
float cblas_scasum64_(int64_t n, const void *x, int64_t incx);
double cblas_dzasum64_(int64_t n, const void *x, int64_t incx);
CBLAS_INDEX cblas_isamax64_(int64_t n, const float *x, int64_t incx);
CBLAS_INDEX cblas_idamax64_(int64_t n, const double *x, int64_t incx);
CBLAS_INDEX cblas_icamax64_(int64_t n, const void *x, int64_t incx);
CBLAS_INDEX cblas_izamax64_(int64_t n, const void *x, int64_t incx);
void cblas_srot64_(int64_t n, float *x, int64_t incx, float *y, int64_t incy, float c, float s);
void cblas_drot64_(int64_t n, double *x, int64_t incx, double *y, int64_t incy, double c, double s);
void cblas_csrot64_(int64_t n, void *x, int64_t incx, void *y, int64_t incy, float c, float s);
void cblas_zdrot64_(int64_t n, void *x, int64_t incx, void *y, int64_t incy, double c, double s);
void cblas_srotg64_(float *a, float *b, float *c, float *s);
void cblas_drotg64_(double *a, double *b, double *c, double *s);
void cblas_crotg64_(void *a, void *b, float *c, void *s);
void cblas_zrotg64_(void *a, void *b, double *c, void *s);
void cblas_srotm64_(int64_t n, float *x, int64_t incx, float *y, int64_t incy,
    const float *parameters);
void cblas_drotm64_(int64_t n, double *x, int64_t incx, double *y, int64_t incy,
    const double *parameters);
void cblas_srotmg64_(float *d1, float *d2, float *x1, float y1, float *parameters);
void cblas_drotmg64_(double *d1, double *d2, double *x1, double y1, double *parameters);
void cblas_sgemv64_(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int64_t m, int64_t n, float alpha,
    const float *a, int64_t lda, const float *x, int64_t incx, float beta, float *y, int64_t incy);
void cblas_dgemv64_(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int64_t m, int64_t n, double alpha,
    const double *a, int64_t lda, const double *x, int64_t incx, double beta, double *y,
    int64_t incy);
void cblas_cgemv64_(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int64_t m, int64_t n,
    const void *alpha, const void *a, int64_t lda, const void *x, int64_t incx, const void *beta,
    void *y, int64_t incy);
void cblas_zgemv64_(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int64_t m, int64_t n,
    const void *alpha, const void *a, int64_t lda, const void *x, int64_t incx, const void *beta,
    void *y, int64_t incy);
void cblas_sgbmv64_(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int64_t m, int64_t n, int64_t kl,
    int64_t ku, float alpha, const float *a, int64_t lda, const float *x, int64_t incx, float beta,
    float *y, int64_t incy);
void cblas_dgbmv64_(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int64_t m, int64_t n, int64_t kl,
    int64_t ku, double alpha, const double *a, int64_t lda, const double *x, int64_t incx,
    double beta, double *y, int64_t incy);
void cblas_cgbmv64_(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int64_t m, int64_t n, int64_t kl,
    int64_t ku, const void *alpha, const void *a, int64_t lda, const void *x, int64_t incx,
    const void *beta, void *y, int64_t incy);
void cblas_zgbmv64_(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int64_t m, int64_t n, int64_t kl,
    int64_t ku, const void *alpha, const void *a, int64_t lda, const void *x, int64_t incx,
    const void *beta, void *y, int64_t incy);
void cblas_ssymv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int64_t n, float alpha, const float *a,
    int64_t lda, const float *x, int64_t incx, float beta, float *y, int64_t incy);
void cblas_dsymv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int64_t n, double alpha, const double *a,
    int64_t lda, const double *x, int64_t incx, double beta, double *y, int64_t incy);
void cblas_chemv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int64_t n, const void *alpha,
    const void *a, int64_t lda, const void *x, int64_t incx, const void *beta, void *y,
    int64_t incy);
void cblas_zhemv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int64_t n, const void *alpha,
    const void *a, int64_t lda, const void *x, int64_t incx, const void *beta, void *y,
    int64_t incy);
void cblas_sspmv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int64_t n, float alpha, const float *ap,
    const float *x, int64_t incx, float beta, float *y, int64_t incy);
void cblas_dspmv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int64_t n, double alpha, const double *ap,
    const double *x, int64_t incx, double beta, double *y, int64_t incy);
void cblas_chpmv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int64_t n, const void *alpha,
    const void *ap, const void *x, int64_t incx, const void *beta, void *y, int64_t incy);
void cblas_zhpmv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int64_t n, const void *alpha,
    const void *ap, const void *x, int64_t incx, const void *beta, void *y, int64_t incy);
void cblas_ssbmv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int64_t n, int64_t k, float alpha,
    const float *a, int64_t lda, const float *x, int64_t incx, float beta, float *y, int64_t incy);
void cblas_dsbmv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int64_t n, int64_t k, double alpha,
    const double *a, int64_t lda, const double *x, int64_t incx, double beta, double *y,
    int64_t incy);
void cblas_chbmv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int64_t n, int64_t k, const void *alpha,
    const void *a, int64_t lda, const void *x, int64_t incx, const void *beta, void *y,
    int64_t incy);
void cblas_zhbmv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int64_t n, int64_t k, const void *alpha,
    const void *a, int64_t lda, const void *x, int64_t incx, const void *beta, void *y,
    int64_t incy);
void cblas_strmv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int64_t n, const float *a, int64_t lda, float *x, int64_t incx);
void cblas_dtrmv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int64_t n, const double *a, int64_t lda, double *x, int64_t incx);
void cblas_ctrmv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int64_t n, const void *a, int64_t lda, void *x, int64_t incx);
void cblas_ztrmv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int64_t n, const void *a, int64_t lda, void *x, int64_t incx);
void cblas_stpmv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int64_t n, const float *ap, float *x, int64_t incx);
void cblas_dtpmv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int64_t n, const double *ap, double *x, int64_t incx);
void cblas_ctpmv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int64_t n, const void *ap, void *x, int64_t incx);
void cblas_ztpmv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int64_t n, const void *ap, void *x, int64_t incx);
void cblas_stbmv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int64_t n, int64_t k, const float *a, int64_t lda, float *x, int64_t incx);
void cblas_dtbmv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int64_t n, int64_t k, const double *a, int64_t lda, double *x, int64_t incx);
void cblas_ctbmv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int64_t n, int64_t k, const void *a, int64_t lda, void *x, int64_t incx);
void cblas_ztbmv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int64_t n, int64_t k, const void *a, int64_t lda, void *x, int64_t incx);
void cblas_strsv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int64_t n, const float *a, int64_t lda, float *x, int64_t incx);
void cblas_dtrsv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int64_t n, const double *a, int64_t lda, double *x, int64_t incx);
void cblas_ctrsv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int64_t n, const void *a, int64_t lda, void *x, int64_t incx);
void cblas_ztrsv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int64_t n, const void *a, int64_t lda, void *x, int64_t incx);
void cblas_stpsv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int64_t n, const float *ap, float *x, int64_t incx);
void cblas_dtpsv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int64_t n, const double *ap, double *x, int64_t incx);
void cblas_ctpsv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int64_t n, const void *ap, void *x, int64_t incx);
void cblas_ztpsv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int64_t n, const void *ap, void *x, int64_t incx);
void cblas_stbsv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int64_t n, int64_t k, const float *a, int64_t lda, float *x, int64_t incx);
void cblas_dtbsv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int64_t n, int64_t k, const double *a, int64_t lda, double *x, int64_t incx);
void cblas_ctbsv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int64_t n, int64_t k, const void *a, int64_t lda, void *x, int64_t incx);
void cblas_ztbsv64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, CBLAS_DIAG diag,
    int64_t n, int64_t k, const void *a, int64_t lda, void *x, int64_t incx);
void cblas_sger64_(CBLAS_LAYOUT layout, int64_t m, int64_t n, float alpha, const float *x,
    int64_t incx, const float *y, int64_t incy, float *a, int64_t lda);
void cblas_dger64_(CBLAS_LAYOUT layout, int64_t m, int64_t n, double alpha, const double *x,
    int64_t incx, const double *y, int64_t incy, double *a, int64_t lda);
void cblas_cgeru64_(CBLAS_LAYOUT layout, int64_t m, int64_t n, const void *alpha, const void *x,
    int64_t incx, const void *y, int64_t incy, void *a, int64_t lda);
void cblas_zgeru64_(CBLAS_LAYOUT layout, int64_t m, int64_t n, const void *alpha, const void *x,
    int64_t incx, const void *y, int64_t incy, void *a, int64_t lda);
void cblas_cgerc64_(CBLAS_LAYOUT layout, int64_t m, int64_t n, const void *alpha, const void *x,
    int64_t incx, const void *y, int64_t incy, void *a, int64_t lda);
void cblas_zgerc64_(CBLAS_LAYOUT layout, int64_t m, int64_t n, const void *alpha, const void *x,
    int64_t incx, const void *y, int64_t incy, void *a, int64_t lda);
void cblas_ssyr64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int64_t n, float alpha, const float *x,
    int64_t incx, float *a, int64_t lda);
void cblas_dsyr64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int64_t n, double alpha, const double *x,
    int64_t incx, double *a, int64_t lda);
void cblas_cher64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int64_t n, float alpha, const void *x,
    int64_t incx, void *a, int64_t lda);
void cblas_zher64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int64_t n, double alpha, const void *x,
    int64_t incx, void *a, int64_t lda);
void cblas_sspr64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int64_t n, float alpha, const float *x,
    int64_t incx, float *ap);
void cblas_dspr64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int64_t n, double alpha, const double *x,
    int64_t incx, double *ap);
void cblas_chpr64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int64_t n, float alpha, const void *x,
    int64_t incx, void *ap);
void cblas_zhpr64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int64_t n, double alpha, const void *x,
    int64_t incx, void *ap);
void cblas_ssyr264_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int64_t n, float alpha, const float *x,
    int64_t incx, const float *y, int64_t incy, float *a, int64_t lda);
void cblas_dsyr264_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int64_t n, double alpha, const double *x,
    int64_t incx, const double *y, int64_t incy, double *a, int64_t lda);
void cblas_cher264_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int64_t n, const void *alpha,
    const void *x, int64_t incx, const void *y, int64_t incy, void *a, int64_t lda);
void cblas_zher264_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int64_t n, const void *alpha,
    const void *x, int64_t incx, const void *y, int64_t incy, void *a, int64_t lda);
void cblas_sspr264_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int64_t n, float alpha, const float *x,
    int64_t incx, const float *y, int64_t incy, float *ap);
void cblas_dspr264_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int64_t n, double alpha, const double *x,
    int64_t incx, const double *y, int64_t incy, double *ap);
void cblas_chpr264_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int64_t n, const void *alpha,
    const void *x, int64_t incx, const void *y, int64_t incy, void *ap);
void cblas_zhpr264_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, int64_t n, const void *alpha,
    const void *x, int64_t incx, const void *y, int64_t incy, void *ap);
void cblas_sgemm64_(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, CBLAS_TRANSPOSE transb, int64_t m,
    int64_t n, int64_t k, float alpha, const float *a, int64_t lda, const float *b, int64_t ldb,
    float beta, float *c, int64_t ldc);
void cblas_dgemm64_(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, CBLAS_TRANSPOSE transb, int64_t m,
    int64_t n, int64_t k, double alpha, const double *a, int64_t lda, const double *b, int64_t ldb,
    double beta, double *c, int64_t ldc);
void cblas_cgemm64_(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, CBLAS_TRANSPOSE transb, int64_t m,
    int64_t n, int64_t k, const void *alpha, const void *a, int64_t lda, const void *b, int64_t ldb,
    const void *beta, void *c, int64_t ldc);
void cblas_zgemm64_(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, CBLAS_TRANSPOSE transb, int64_t m,
    int64_t n, int64_t k, const void *alpha, const void *a, int64_t lda, const void *b, int64_t ldb,
    const void *beta, void *c, int64_t ldc);
void cblas_ssymm64_(CBLAS_LAYOUT layout, CBLAS_SIDE side, CBLAS_UPLO uplo, int64_t m, int64_t n,
    float alpha, const float *a, int64_t lda, const float *b, int64_t ldb, float beta, float *c,
    int64_t ldc);
void cblas_dsymm64_(CBLAS_LAYOUT layout, CBLAS_SIDE side, CBLAS_UPLO uplo, int64_t m, int64_t n,
    double alpha, const double *a, int64_t lda, const double *b, int64_t ldb, double beta,
    double *c, int64_t ldc);
void cblas_csymm64_(CBLAS_LAYOUT layout, CBLAS_SIDE side, CBLAS_UPLO uplo, int64_t m, int64_t n,
    const void *alpha, const void *a, int64_t lda, const void *b, int64_t ldb, const void *beta,
    void *c, int64_t ldc);
void cblas_zsymm64_(CBLAS_LAYOUT layout, CBLAS_SIDE side, CBLAS_UPLO uplo, int64_t m, int64_t n,
    const void *alpha, const void *a, int64_t lda, const void *b, int64_t ldb, const void *beta,
    void *c, int64_t ldc);
void cblas_chemm64_(CBLAS_LAYOUT layout, CBLAS_SIDE side, CBLAS_UPLO uplo, int64_t m, int64_t n,
    const void *alpha, const void *a, int64_t lda, const void *b, int64_t ldb, const void *beta,
    void *c, int64_t ldc);
void cblas_zhemm64_(CBLAS_LAYOUT layout, CBLAS_SIDE side, CBLAS_UPLO uplo, int64_t m, int64_t n,
    const void *alpha, const void *a, int64_t lda, const void *b, int64_t ldb, const void *beta,
    void *c, int64_t ldc);
void cblas_ssyrk64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, int64_t n,
    int64_t k, float alpha, const float *a, int64_t lda, float beta, float *c, int64_t ldc);
void cblas_dsyrk64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, int64_t n,
    int64_t k, double alpha, const double *a, int64_t lda, double beta, double *c, int64_t ldc);
void cblas_csyrk64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, int64_t n,
    int64_t k, const void *alpha, const void *a, int64_t lda, const void *beta, void *c,
    int64_t ldc);
void cblas_zsyrk64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, int64_t n,
    int64_t k, const void *alpha, const void *a, int64_t lda, const void *beta, void *c,
    int64_t ldc);
void cblas_cherk64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, int64_t n,
    int64_t k, float alpha, const void *a, int64_t lda, float beta, void *c, int64_t ldc);
void cblas_zherk64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, int64_t n,
    int64_t k, double alpha, const void *a, int64_t lda, double beta, void *c, int64_t ldc);
void cblas_ssyr2k64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, int64_t n,
    int64_t k, float alpha, const float *a, int64_t lda, const float *b, int64_t ldb, float beta,
    float *c, int64_t ldc);
void cblas_dsyr2k64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, int64_t n,
    int64_t k, double alpha, const double *a, int64_t lda, const double *b, int64_t ldb,
    double beta, double *c, int64_t ldc);
void cblas_csyr2k64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, int64_t n,
    int64_t k, const void *alpha, const void *a, int64_t lda, const void *b, int64_t ldb,
    const void *beta, void *c, int64_t ldc);
void cblas_zsyr2k64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, int64_t n,
    int64_t k, const void *alpha, const void *a, int64_t lda, const void *b, int64_t ldb,
    const void *beta, void *c, int64_t ldc);
void cblas_cher2k64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, int64_t n,
    int64_t k, const void *alpha, const void *a, int64_t lda, const void *b, int64_t ldb,
    float beta, void *c, int64_t ldc);
void cblas_zher2k64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans, int64_t n,
    int64_t k, const void *alpha, const void *a, int64_t lda, const void *b, int64_t ldb,
    double beta, void *c, int64_t ldc);
void cblas_strmm64_(CBLAS_LAYOUT layout, CBLAS_SIDE side, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans,
    CBLAS_DIAG diag, int64_t m, int64_t n, float alpha, const float *a, int64_t lda, float *b,
    int64_t ldb);
void cblas_dtrmm64_(CBLAS_LAYOUT layout, CBLAS_SIDE side, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans,
    CBLAS_DIAG diag, int64_t m, int64_t n, double alpha, const double *a, int64_t lda, double *b,
    int64_t ldb);
void cblas_ctrmm64_(CBLAS_LAYOUT layout, CBLAS_SIDE side, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans,
    CBLAS_DIAG diag, int64_t m, int64_t n, const void *alpha, const void *a, int64_t lda, void *b,
    int64_t ldb);
void cblas_ztrmm64_(CBLAS_LAYOUT layout, CBLAS_SIDE side, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans,
    CBLAS_DIAG diag, int64_t m, int64_t n, const void *alpha, const void *a, int64_t lda, void *b,
    int64_t ldb);
void cblas_strsm64_(CBLAS_LAYOUT layout, CBLAS_SIDE side, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans,
    CBLAS_DIAG diag, int64_t m, int64_t n, float alpha, const float *a, int64_t lda, float *b,
    int64_t ldb);
void cblas_dtrsm64_(CBLAS_LAYOUT layout, CBLAS_SIDE side, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans,
    CBLAS_DIAG diag, int64_t m, int64_t n, double alpha, const double *a, int64_t lda, double *b,
    int64_t ldb);
void cblas_ctrsm64_(CBLAS_LAYOUT layout, CBLAS_SIDE side, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans,
    CBLAS_DIAG diag, int64_t m, int64_t n, const void *alpha, const void *a, int64_t lda, void *b,
    int64_t ldb);
void cblas_ztrsm64_(CBLAS_LAYOUT layout, CBLAS_SIDE side, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans,
    CBLAS_DIAG diag, int64_t m, int64_t n, const void *alpha, const void *a, int64_t lda, void *b,
    int64_t ldb);
void cblas_saxpby64_(int64_t n, float alpha, const float *x, int64_t incx, float beta, float *y,
    int64_t incy);
void cblas_daxpby64_(int64_t n, double alpha, const double *x, int64_t incx, double beta, double *y,
    int64_t incy);
void cblas_caxpby64_(int64_t n, const void *alpha, const void *x, int64_t incx, const void *beta,
    void *y, int64_t incy);
void cblas_zaxpby64_(int64_t n, const void *alpha, const void *x, int64_t incx, const void *beta,
    void *y, int64_t incy);
void cblas_sgemmtr64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans,
    CBLAS_TRANSPOSE transb, int64_t n, int64_t k, float alpha, const float *a, int64_t lda,
    const float *b, int64_t ldb, float beta, float *c, int64_t ldc);
void cblas_dgemmtr64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans,
    CBLAS_TRANSPOSE transb, int64_t n, int64_t k, double alpha, const double *a, int64_t lda,
    const double *b, int64_t ldb, double beta, double *c, int64_t ldc);
void cblas_cgemmtr64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans,
    CBLAS_TRANSPOSE transb, int64_t n, int64_t k, const void *alpha, const void *a, int64_t lda,
    const void *b, int64_t ldb, const void *beta, void *c, int64_t ldc);
void cblas_zgemmtr64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans,
    CBLAS_TRANSPOSE transb, int64_t n, int64_t k, const void *alpha, const void *a, int64_t lda,
    const void *b, int64_t ldb, const void *beta, void *c, int64_t ldc);
void cblas_sgemmt64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans,
    CBLAS_TRANSPOSE transb, int64_t n, int64_t k, float alpha, const float *a, int64_t lda,
    const float *b, int64_t ldb, float beta, float *c, int64_t ldc);
void cblas_dgemmt64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans,
    CBLAS_TRANSPOSE transb, int64_t n, int64_t k, double alpha, const double *a, int64_t lda,
    const double *b, int64_t ldb, double beta, double *c, int64_t ldc);
void cblas_cgemmt64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans,
    CBLAS_TRANSPOSE transb, int64_t n, int64_t k, const void *alpha, const void *a, int64_t lda,
    const void *b, int64_t ldb, const void *beta, void *c, int64_t ldc);
void cblas_zgemmt64_(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE trans,
    CBLAS_TRANSPOSE transb, int64_t n, int64_t k, const void *alpha, const void *a, int64_t lda,
    const void *b, int64_t ldb, const void *beta, void *c, int64_t ldc);
void cblas_somatcopy64_(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int64_t m, int64_t n,
    float alpha, const float *a, int64_t lda, float *b, int64_t ldb);
void cblas_domatcopy64_(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int64_t m, int64_t n,
    double alpha, const double *a, int64_t lda, double *b, int64_t ldb);
void cblas_comatcopy64_(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int64_t m, int64_t n,
    const void *alpha, const void *a, int64_t lda, void *b, int64_t ldb);
void cblas_zomatcopy64_(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int64_t m, int64_t n,
    const void *alpha, const void *a, int64_t lda, void *b, int64_t ldb);
void cblas_sgemm_batch_strided64_(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans,
    CBLAS_TRANSPOSE transb, int64_t m, int64_t n, int64_t k, float alpha, const float *a,
    int64_t lda, int64_t stridea, const float *b, int64_t ldb, int64_t strideb, float beta,
    float *c, int64_t ldc, int64_t stridec, int64_t count);
void cblas_dgemm_batch_strided64_(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans,
    CBLAS_TRANSPOSE transb, int64_t m, int64_t n, int64_t k, double alpha, const double *a,
    int64_t lda, int64_t stridea, const double *b, int64_t ldb, int64_t strideb, double beta,
    double *c, int64_t ldc, int64_t stridec, int64_t count);
void cblas_cgemm_batch_strided64_(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans,
    CBLAS_TRANSPOSE transb, int64_t m, int64_t n, int64_t k, const void *alpha, const void *a,
    int64_t lda, int64_t stridea, const void *b, int64_t ldb, int64_t strideb, const void *beta,
    void *c, int64_t ldc, int64_t stridec, int64_t count);
void cblas_zgemm_batch_strided64_(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans,
    CBLAS_TRANSPOSE transb, int64_t m, int64_t n, int64_t k, const void *alpha, const void *a,
    int64_t lda, int64_t stridea, const void *b, int64_t ldb, int64_t strideb, const void *beta,
    void *c, int64_t ldc, int64_t stridec, int64_t count);

#ifdef __cplusplus
}
#endif

#endif
