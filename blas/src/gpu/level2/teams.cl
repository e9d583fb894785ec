// y = alpha * a * x + beta * y by teams of items. A team owns a few adjacent elements of y, and divides
// each one's terms into parts. The profile of a MIRRORED or UNIT matrix leaves out the diagonal.

#define BY_ROWS (MIRRORED || !TRANSPOSED)
#define BY_COLUMNS (MIRRORED || TRANSPOSED)

typedef struct {
    i64 batch_item;
    i32 first_output, output, part;
} place;

// Neighbouring items take neighbouring outputs or, with `parts_first`, neighbouring terms.
XPU_FN place place_in_team(Teams shape, bool parts_first) {
    u32 bits = shape.output_bits + shape.part_bits, member = xpu_item_x() & ((1u << bits) - 1);
    u64 team = (u64)xpu_group_x() * (GROUP >> bits) + (xpu_item_x() >> bits);
    place own;
    own.batch_item = team < shape.teams ? 0 : team / shape.teams;
    own.first_output = (i32)(team - own.batch_item * shape.teams) << shape.output_bits;
    own.output = own.first_output + (parts_first ? member >> shape.part_bits : member & ((1u << shape.output_bits) - 1));
    own.part = parts_first ? member & ((1u << shape.part_bits) - 1) : member >> shape.output_bits;
    return own;
}

// The item that has `own`'s output and part when outputs come first.
XPU_FN u32 slot_of(Teams shape, place own) {
    u32 bits = shape.output_bits + shape.part_bits;
    return (xpu_item_x() >> bits << bits) + (own.part << shape.output_bits) + (own.output - own.first_output);
}

// The sum over an output's parts, in the item with part 0. Outputs come first.
XPU_FN scalar sum_parts(Teams shape, place own, scalar sum, XPU_LOCAL scalar* sums) {
    sums[xpu_item_x()] = sum;
    for (i32 width = 1 << shape.part_bits >> 1; width > 0; width >>= 1) {
        xpu_barrier();
        if (own.part < width) sums[xpu_item_x()] = sum = add(sum, sums[xpu_item_x() + (width << shape.output_bits)]);
    }
    return sum;
}

XPU_FN scalar element_of(stored value) { return conjugate_if(CONJUGATED, widen(value)); }

// Adds the diagonal's term to the sum for output `i`, and stores the result.
XPU_FN void store_output(KernelProfile p, XPU_GLOBAL const stored* a, i32 i, scalar sum, XPU_GLOBAL const stored* x,
                         scalar alpha, scalar beta, XPU_GLOBAL stored* y) {
    if (UNIT) sum = add(sum, widen(*x));
    if (MIRRORED) {
        scalar diagonal = element_of(a[column_start(p, i) + i]);
        sum = multiply_add(HERMITIAN ? from_real(real_part(diagonal)) : diagonal, widen(*x), sum);
    }
    sum = scale_by(alpha, sum);
    *y = narrow(is_zero(beta) ? sum : scale_add(beta, widen(*y), sum));
}

// The parameters that all the kernels of this product start with.
#define PRODUCT KernelProfile p, XPU_BUFFER(const stored, a), VECTOR(const stored, x), XPU_BUFFER(scalar, partials)
#define BIND_PRODUCT XPU_BIND(const stored, a); BIND_VECTOR(const stored, x); XPU_BIND(scalar, partials)

#if !TILED
// Reads each output's terms where they are. With several groups along y, each takes `slice` terms and
// leaves its sums in a row of `partials`.
ROOMY_KERNEL(GROUP, RESIDENT) gather(PRODUCT, Teams shape, scalar alpha, scalar beta, VECTOR(stored, y),
                                     i64 batch, STEP(a), STEP(x), STEP(y), i32 slice) {
    BIND_PRODUCT; BIND_VECTOR(stored, y);
    BIND_STEP(a); BIND_STEP(x); BIND_STEP(y);
    XPU_SHARED scalar sums[GROUP];
    place own = place_in_team(shape, false);
    bool is_idle = own.batch_item >= batch;
    i64 item = is_idle ? 0 : own.batch_item;
    a += ITEM_OFFSET(a, item);
    x += ITEM_OFFSET(x, item);
    y += ITEM_OFFSET(y, item);
    range terms = between(xpu_group_y() * slice, is_idle ? 0 : (xpu_group_y() + 1) * slice);
    i32 parts = 1 << shape.part_bits;
    scalar sum = from_real(0);
#if BY_ROWS
    // The team's rows go through the same columns together, so that their accesses combine.
    range shared = overlap(terms, columns_of(p, own.first_output, own.first_output + (1 << shape.output_bits) - 1));
    range columns = overlap(terms, columns_of(p, own.output, own.output));
    for (i32 start = shared.start + own.part; start < columns.end; start += UNROLL * parts) {
        stored elements[UNROLL], factors[UNROLL];
        XPU_GLOBAL const stored *element = a + column_start(p, start) + own.output, *factor = &AT(x, start);
        XPU_UNROLL
        for (i32 u = 0; u < UNROLL; u++) {
            i32 j = start + u * parts;
            elements[u] = holds(columns, j) ? *element : narrow(from_real(0));
            factors[u] = holds(columns, j) ? *factor : narrow(from_real(0));
            element += columns_apart(p, j, parts);
            factor += parts * x_increment;
        }
        XPU_UNROLL
        for (i32 u = 0; u < UNROLL; u++) sum = multiply_add(element_of(elements[u]), widen(factors[u]), sum);
    }
#endif
#if BY_COLUMNS
    place turned = place_in_team(shape, true);
    range rows = overlap(terms, rows_of(p, turned.output, turned.output));
    XPU_GLOBAL const stored* column = a + column_start(p, turned.output);
    scalar dot_product = from_real(0);
    for (i32 start = rows.start + turned.part; start < rows.end; start += UNROLL * parts) {
        stored elements[UNROLL], factors[UNROLL];
        XPU_GLOBAL const stored *element = column + start, *factor = &AT(x, start);
        XPU_UNROLL
        for (i32 u = 0; u < UNROLL; u++) {
            bool exists = u * parts < rows.end - start;
            elements[u] = exists ? *element : narrow(from_real(0));
            factors[u] = exists ? *factor : narrow(from_real(0));
            element += parts;
            factor += parts * x_increment;
        }
        XPU_UNROLL
        for (i32 u = 0; u < UNROLL; u++) {
            dot_product = multiply_add(conjugate_if(HERMITIAN, element_of(elements[u])), widen(factors[u]), dot_product);
        }
    }
    sums[slot_of(shape, turned)] = dot_product;
    xpu_barrier();
    sum = add(sum, sums[xpu_item_x()]);
#endif
    sum = sum_parts(shape, own, sum, sums);
    if (own.part == 0 && !is_idle && own.output < shape.outputs) {
        if (xpu_groups_y() > 1) partials[(i64)xpu_group_y() * shape.outputs + own.output] = sum;
        else store_output(p, a, own.output, sum, &AT(x, own.output), alpha, beta, &AT(y, own.output));
    }
}
#endif
