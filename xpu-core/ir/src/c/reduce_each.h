XPU_FN $ARRAY $NAME($ARRAY all, XPU_LOCAL $T* totals, XPU_LOCAL $T* scratch) {
#ifdef XPU_SUBGROUP
    if ($SIZE % XPU_SUBGROUP == 0) {
        // At each step two lanes split their elements, so that each sends only half of them.
        const u32 item = xpu_item_x();
        u32 held = $COUNT, first = (item / XPU_SUBGROUP + 1) * $COUNT;
        bool writes = true;
        XPU_UNROLL for (u32 distance = XPU_SUBGROUP / 2; distance > 0; distance /= 2) {
            const bool is_upper = (item & distance) != 0;
            const u32 apart = held % 2 == 0 ? held / 2 : 0;
            held -= apart;
            XPU_UNROLL for (u32 k = 0; k < $COUNT; k++) if (k < held) {
                const $T low = all.at[k], high = all.at[k + apart], a = is_upper ? high : low;
                const $T b = $shuffle(is_upper ? low : high, (item ^ distance) % XPU_SUBGROUP);
                all.at[k] = $COMBINED;
            }
            first += is_upper ? apart : 0;
            writes = writes && (apart > 0 || !is_upper);
        }
        XPU_UNROLL for (u32 k = 0; k < $COUNT; k++) if (k < held && writes) totals[first + k] = all.at[k];
        xpu_barrier();
        for (u32 k = item; k < $COUNT; k += $SIZE) {
            $T a = totals[$COUNT + k];
            XPU_UNROLL for (u32 part = 2; part <= $SIZE / XPU_SUBGROUP; part++) {
                const $T b = totals[part * $COUNT + k];
                a = $COMBINED;
            }
            totals[k] = a;
        }
        xpu_barrier();
        XPU_UNROLL for (u32 k = 0; k < $COUNT; k++) all.at[k] = totals[k];
        return all;
    }
#endif
    XPU_NO_UNROLL for (u32 k = 0; k < $COUNT; k++) all.at[k] = $ONE(all.at[k], scratch);
    return all;
}
