XPU_FN $T $NAME($T a, XPU_LOCAL $T* scratch) {
    const u32 item = xpu_item_x();
    u32 partials = $SIZE;
#ifdef XPU_SUBGROUP
    if ($SIZE % XPU_SUBGROUP == 0) {
        for (u32 distance = XPU_SUBGROUP / 2; distance > 0; distance /= 2) {
            const $T b = $shuffle(a, (item ^ distance) % XPU_SUBGROUP);
            a = $COMBINED;
        }
        if (item % XPU_SUBGROUP == 0) scratch[item / XPU_SUBGROUP] = a;
        partials = $SIZE / XPU_SUBGROUP;
    } else
#endif
    scratch[item] = a;
    xpu_barrier();
    for (; partials > 8; partials = (partials + 1) / 2) {
        if (item < partials / 2) {
            const $T a = scratch[item], b = scratch[item + (partials + 1) / 2];
            scratch[item] = $COMBINED;
        }
        xpu_barrier();
    }
    a = scratch[0];
    for (u32 k = 1; k < partials; k++) {
        const $T b = scratch[k];
        a = $COMBINED;
    }
    xpu_barrier();
    return a;
}
