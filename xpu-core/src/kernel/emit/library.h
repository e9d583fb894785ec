XPU_FN u32 $check($T index, u32 length, u32 array, u32* fault) {
    const bool inside = !($SIGNED && index < 0) && ($W)index < length;
    *fault = inside || *fault ? *fault : array;
    return inside ? (u32)index : 0u;
}

XPU_FN $T $div($T a, $T b) {
    return b == 0 ? ($T)0 : $SIGNED && b == ($T)-1 ? ($T)(0u - ($W)a) : ($T)(a / b);
}

XPU_FN $T $rem($T a, $T b) {
    return b == 0 ? a : $SIGNED && b == ($T)-1 ? ($T)0 : ($T)(a % b);
}

XPU_FN $T $div_ceil($T a, $T b) {
    const $T rest = $rem(a, b);
    return ($T)($div(a, b) + (b != 0 && rest != 0 && (rest > 0) == (b > 0)));
}

XPU_FN $T $abs($T a) { return $SIGNED && a < 0 ? ($T)(0u - ($W)a) : a; }

XPU_FN $T $min($T a, $T b) { return a < b ? a : b; }

XPU_FN $T $max($T a, $T b) { return a > b ? a : b; }

XPU_FN $T $clamp($T a, $T low, $T high) {
    const $T raised = a < low ? low : a;
    return raised > high ? high : raised;
}

XPU_FN $T $saturating_add($T a, $T b) {
    const $T sum = ($T)(($W)a + ($W)b);
    return $SIGNED && b < 0 ? (sum > a ? $MIN : sum) : (sum < a ? $MAX : sum);
}

XPU_FN $T $saturating_sub($T a, $T b) {
    const $T difference = ($T)(($W)a - ($W)b);
    return $SIGNED && b < 0 ? (difference < a ? $MAX : difference) : (difference > a ? $MIN : difference);
}

XPU_FN $T $rotate_left($T a, u32 count) {
    return ($T)(($W)($U)a << (count & ($BITS - 1)) | ($W)($U)a >> ((0u - count) & ($BITS - 1)));
}

XPU_FN $T $rotate_right($T a, u32 count) { return $rotate_left(a, 0u - count); }

XPU_FN u32 $count_ones($T a) { return xpu_count_ones_$LENGTH(($U)a); }

XPU_FN u32 $leading_zeros($T a) { return xpu_leading_zeros_$LENGTH(($U)a) - ($LENGTH - $BITS); }

XPU_FN u32 $trailing_zeros($T a) { return $count_ones(($T)(~($W)a & (($W)a - 1u))); }

XPU_FN $T $powi($T a, i32 exponent) {
    $T power = 1;
    for (u32 bits = exponent < 0 ? 0u - (u32)exponent : (u32)exponent; bits != 0; bits >>= 1) {
        if (bits & 1) power *= a;
        a *= a;
    }
    return exponent < 0 ? 1 / power : power;
}

XPU_FN $T $saturate($FLOAT x) {
    return x != x ? ($T)0 : x <= $LOW ? $MIN : x >= $HIGH ? $MAX : ($T)x;
}

#ifdef XPU_SUBGROUP
XPU_FN $T $shuffle($T x, u32 lane) {
    union { $T value; u32 words[2]; } bits;
    bits.words[0] = 0;
    bits.value = x;
    bits.words[0] = xpu_shuffle(bits.words[0], lane);
    if (sizeof($T) == 8) bits.words[1] = xpu_shuffle(bits.words[1], lane);
    return bits.value;
}
#endif

XPU_FN $T $reduce($T a, XPU_LOCAL $T* scratch) {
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

XPU_FN $T $scan($T* value, XPU_LOCAL $T* scratch) {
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
