XPU_FN $T $NAME($T* value, XPU_LOCAL $T* scratch) {
    const u32 item = xpu_item_x();
    $T a = *value, b;
#ifdef XPU_SUBGROUP
    if ($SIZE % XPU_SUBGROUP == 0) {
        const u32 lane = item % XPU_SUBGROUP;
        for (u32 distance = 1; distance < XPU_SUBGROUP; distance *= 2) {
            b = $shuffle(a, (lane - distance) % XPU_SUBGROUP);
            if (lane >= distance) a = $COMBINED;
        }
        if (lane == XPU_SUBGROUP - 1) scratch[item / XPU_SUBGROUP] = a;
        const $T within = $shuffle(a, (lane - 1) % XPU_SUBGROUP);
        xpu_barrier();
        a = 0;
        for (u32 k = 0; k < $SIZE / XPU_SUBGROUP; k++) {
            b = lane == 0 ? ($T)0 : within;
            if (k == item / XPU_SUBGROUP) *value = $COMBINED;
            b = scratch[k];
            a = $COMBINED;
        }
        xpu_barrier();
        return a;
    }
#endif
    scratch[item] = a;
    xpu_barrier();
    for (u32 distance = 1; distance < $SIZE; distance *= 2) {
        b = item >= distance ? scratch[item - distance] : ($T)0;
        a = $COMBINED;
        xpu_barrier();
        scratch[item] = a;
        xpu_barrier();
    }
    *value = item > 0 ? scratch[item - 1] : ($T)0;
    a = scratch[$SIZE - 1];
    xpu_barrier();
    return a;
}
