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

    for (int choice = 0; choice < 8; choice++)
        wide_product(choice & 1 ? CblasRowMajor : CblasColMajor, choice & 2 ? CblasTrans : CblasNoTrans, choice / 4);
    puts("ok");
    return 0;
}
