// Adds up the slices of a product, in a fixed order, and finishes the results.
// SHARERS items share one result's slices.

#define RESULTS (GROUP / SHARERS)

XPU_KERNEL(GROUP) gather(Problem p, u32 slices, XPU_BUFFER(const scalar, sums), RESULT_PARAMETERS) {
    XPU_BIND(const scalar, sums);
    BIND_RESULT;
    XPU_SHARED scalar shares[GROUP];
    u32 count = p.bottom * p.right, index = xpu_group_x() * RESULTS + xpu_item_x() % RESULTS;
    u32 job = index / count, row = index % count % p.bottom, column = index % count / p.bottom;
    Output out = job_output(p, c, c_table, bias, smaller(job, p.jobs - 1));
    bool wanted = job < p.jobs && writes(out, row, column);

    scalar sum = from_real(0);
    if (wanted)
        for (u32 slice = xpu_item_x() / RESULTS; slice < slices; slice += SHARERS)
            sum = add(sum, sums[((u64)job * slices + slice) * count + index % count]);
    shares[xpu_item_x()] = sum;
    xpu_barrier();
    if (wanted && xpu_item_x() < RESULTS) {
        for (u32 i = 1; i < SHARERS; i++) sum = add(sum, shares[i * RESULTS + xpu_item_x()]);
        store_column(out, row, 1, column, &sum);
    }
}
