/* What the reference's test programs leave out. */

#include <cblas.h>

#include "expect.h"

int main(void) {
    /* Two rows of one matrix interleave in memory, as in LAPACK's pivoting. */
    float a[] = {1, 2, 3, 4, 5, 6};
    cblas_sswap(3, a, 2, a + 1, 2);
    EXPECT_VALUES(float, a, 2, 1, 4, 3, 6, 5);

    float x[] = {1, -7, 3}, y[] = {0, 0, 0};
    cblas_saxpy(3, 1, x, -1, y, 1);
    cblas_saxpy(3, 1, x, 0, y, 1);
    EXPECT_VALUES(float, y, 4, -6, 2);
    cblas_sscal(3, 2, y, -1);
    EXPECT_VALUES(float, y, 4, -6, 2);
    EXPECT(cblas_isamax(3, x, 1) == 1 && cblas_isamax(3, x, -1) == 0 && cblas_sasum(-1, NULL, 1) == 0);

    float c[] = {1, 2, 3, 4};
    cblas_sgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, 2, 2, 0, 1, NULL, 2, NULL, 1, 2, c, 2);
    EXPECT_VALUES(float, c, 2, 4, 6, 8);
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, 2, 2, 3, 1, a, 2, a, 2, 0, c, 2);
    EXPECT_VALUES(float, c, 2, 4, 6, 8);

    puts("ok");
    return 0;
}
