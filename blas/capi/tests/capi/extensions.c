/* What goes beyond the 32-bit BLAS and CBLAS. */

#include <cblas.h>
#include <complex.h>
#include <math.h>

#include "expect.h"

double dcabs1_(const void *);
void ddotsub_(const int *, const double *, const int *, const double *, const int *, double *);
int64_t idamax_64_(const int64_t *, const double *, const int64_t *);
void daxpy_64_(const int64_t *, const double *, const double *, const int64_t *, double *, const int64_t *);
void domatcopy_(const char *, const char *, const int *, const int *, const double *, const double *,
                const int *, double *, const int *);

void dgesv_64_(const int64_t *, const int64_t *, double *, const int64_t *, int64_t *, double *,
               const int64_t *, int64_t *);
void dgetrs_64_(const char *, const int64_t *, const int64_t *, const double *, const int64_t *,
                const int64_t *, double *, const int64_t *, int64_t *);
void dgetrf_(const int *, const int *, double *, const int *, int *, int *);
void dpotrf_(const char *, const int *, double *, const int *, int *);

static void solvers(void) {
    const int64_t three = 3, one = 1;
    double a[] = {0, 0, 2, 4, 0, 0, 0, 8, 0}, b[] = {8, 24, 2};
    int64_t wide_pivots[] = {-1, -1, -1}, wide_info;
    dgesv_64_(&three, &one, a, &three, wide_pivots, b, &three, &wide_info);
    EXPECT(wide_info == 0);
    EXPECT_VALUES(int64_t, wide_pivots, 3, 3, 3);
    EXPECT_VALUES(double, b, 1, 2, 3);
    dgetrs_64_("t", &three, &one, a, &three, wide_pivots, b, &three, &wide_info);
    EXPECT_VALUES(double, b, 0.5, 0.375, 0.5);

    const int two = 2;
    int pivots[2], info;
    double singular[] = {1, 2, 2, 4};
    dgetrf_(&two, &two, singular, &two, pivots, &info);
    EXPECT(info == 2 && pivots[0] == 2 && pivots[1] == 2);
    EXPECT_VALUES(double, singular, 2, 0.5, 4, 0);
}

/* Octave and SciPy's optimisers use the rows and columns up to the one that failed. */
static void partial_cholesky(int order, int failing, int is_lower) {
    double *a = malloc(sizeof *a * order * order);
    for (int i = 0; i < order * order; i++) a[i] = 1 + (i % order < i / order ? i % order : i / order);
    a[failing * order + failing] = -1;
    int info;
    dpotrf_(is_lower ? "L" : "U", &order, a, &order, &info);
    EXPECT(info == failing + 1);
    for (int i = 0; i <= failing; i++)
        for (int j = 0; j <= i && j < failing; j++) EXPECT(a[is_lower ? i + j * order : j + i * order] == 1);
    free(a);
}

/* Wide enough for a card to take it in panels, with padding that must stay as it is. */
static void wide_product(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE of_wide, double beta) {
    enum { WIDE = 2100 };
    static double wide[2 * WIDE], c[3 * WIDE];
    const double square[] = {1, 2, 3, 4};
    const int is_plain = of_wide == CblasNoTrans, ld = is_plain ? 2 : WIDE;
    for (int j = 0; j < WIDE; j++) {
        wide[is_plain ? 2 * j : j] = j, wide[is_plain ? 2 * j + 1 : WIDE + j] = 1;
        c[3 * j] = c[3 * j + 1] = beta ? 5 : NAN, c[3 * j + 2] = -1;
    }
    if (layout == CblasColMajor)
        cblas_dgemm(layout, CblasNoTrans, of_wide, 2, WIDE, 2, 1, square, 2, wide, ld, beta, c, 3);
    else
        cblas_dgemm(layout, of_wide, CblasNoTrans, WIDE, 2, 2, 1, wide, ld, square, 2, beta, c, 3);
    for (int j = 0; j < WIDE; j++) EXPECT_VALUES(double, c + 3 * j, j + 3 + 5 * beta, 2 * j + 4 + 5 * beta, -1);
}

/* The same for the routines with a square matrix on one side. */
static void wide_sides(CBLAS_LAYOUT layout) {
    enum { WIDE = 2100 };
    static double b[2 * WIDE], c[3 * WIDE];
    const double square[] = {1, 2, NAN, 4};
    const int by_columns = layout == CblasColMajor, m = by_columns ? 2 : WIDE, n = by_columns ? WIDE : 2;
    const CBLAS_SIDE side = by_columns ? CblasLeft : CblasRight;
    const CBLAS_UPLO half = by_columns ? CblasLower : CblasUpper;
    for (int j = 0; j < WIDE; j++) b[2 * j] = j, b[2 * j + 1] = 1, c[3 * j] = c[3 * j + 1] = NAN, c[3 * j + 2] = -1;
    cblas_dsymm(layout, side, half, m, n, 1, square, 2, b, 2, 0, c, 3);
    for (int j = 0; j < WIDE; j++) EXPECT_VALUES(double, c + 3 * j, j + 2, 2 * j + 4, -1);
    cblas_dtrsm(layout, side, half, CblasNoTrans, CblasUnit, m, n, 1, square, 2, c, 3);
    for (int j = 0; j < WIDE; j++) EXPECT_VALUES(double, c + 3 * j, j + 2, 0, -1);
}

int main(void) {
    const double a[] = {1, 2, 3, 4, -5, 0}, two = 2;
    double y[] = {1, 1, 1, 1, 1, 1, 1, 1}, dot;
    const int one = 1, rows = 2, columns = 3;
    const int64_t wide_one = 1, wide_five = 5, wide_negative = -((int64_t)1 << 32) + 2;

    ddotsub_(&columns, a, &one, a, &one, &dot);
    EXPECT(dot == 14 && dcabs1_(a + 3) == 9);
    EXPECT(idamax_64_(&wide_five, a, &wide_one) == 5 && cblas_idamax64_(5, a, 1) == 4);
    EXPECT(idamax_64_(&wide_negative, a, &wide_one) == 0);
    daxpy_64_(&wide_negative, &two, a, &wide_one, y, &wide_one);
    cblas_daxpby(2, 2, a, 1, 3, y, 2);
    EXPECT_VALUES(double, y, 5, 1, 7, 1);
    cblas_dgemm64_(CblasColMajor, CblasNoTrans, CblasNoTrans, 2, 2, 2, 1, a, 2, a, 2, 0, y, 2);
    EXPECT_VALUES(double, y, 7, 10, 15, 22);
    cblas_dgemmtr(CblasColMajor, CblasLower, CblasNoTrans, CblasNoTrans, 2, 2, 1, a, 2, a + 2, 2, -1, y, 2);
    EXPECT_VALUES(double, y, 8, 12, 15, -32);

    domatcopy_("C", "T", &rows, &columns, &two, a, &rows, y, &columns);
    EXPECT_VALUES(double, y, 2, 6, -10, 4, 8, 0);
    const double complex unit = 1;
    cblas_zomatcopy(CblasRowMajor, CblasConjNoTrans, 1, 2, &unit, a, 2, y, 2);
    EXPECT_VALUES(double, y, 1, -2, 3, -4, 8);

    cblas_dgemm_batch_strided(CblasRowMajor, CblasNoTrans, CblasTrans, 1, 1, 2, 1, a, 2, 2, a, 2, 0, 0, y, 1, 2, 3);
    EXPECT_VALUES(double, y, 5, -2, 11, -4, -5);

    solvers();
    for (int is_lower = 0; is_lower < 2; is_lower++) partial_cholesky(5, 3, is_lower), partial_cholesky(150, 101, is_lower);
    for (int choice = 0; choice < 8; choice++)
        wide_product(choice & 1 ? CblasRowMajor : CblasColMajor, choice & 2 ? CblasTrans : CblasNoTrans, choice / 4);
    wide_sides(CblasColMajor), wide_sides(CblasRowMajor);
    puts("ok");
    return 0;
}
