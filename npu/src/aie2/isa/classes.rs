//! The classes through which operand fields select registers.

use super::{File, Register, scalar};
use crate::Generation;

/// The register that `code`, a field of `width` bits, selects in a class of a table.
pub(super) fn select(
    generation: Generation,
    class: &str,
    code: u32,
    width: u32,
) -> Option<Register> {
    let of = Register::checked;
    let fixed = |index: u8| Some(Register::scalar(index));
    let small = code as u8;
    match (class, generation) {
        ("r", _) => fixed(scalar::r(small)),
        ("mask", _) => fixed(scalar::r(16 + small)),
        ("p", _) => fixed(scalar::p(small)),
        ("m", _) => fixed(scalar::m(small)),
        ("dj", _) => fixed(scalar::dj(small)),
        ("s", _) => fixed(scalar::s(small)),
        ("d", _) => of(File::Walk2, code),
        ("d3", _) => of(File::Walk3, code),
        ("x", _) => of(File::X, code),
        ("q", _) => of(File::Q, code),
        ("qx", _) => of(File::Qx, code),
        (_, Generation::Npu1) => select_aie2(class, code, width),
        (_, Generation::Npu2) => select_aie2p(class, code, width),
    }
}

/// Every scalar register of a generation.
pub(crate) fn scalars_of(generation: Generation) -> impl Iterator<Item = Register> {
    let classes: &[_] = if generation == Generation::Npu1 { &["any"] } else { &["from", "e"] };
    classes
        .iter()
        .flat_map(move |class| (0..128).filter_map(move |code| select(generation, class, code, 7)))
}

fn select_aie2(class: &str, code: u32, width: u32) -> Option<Register> {
    let of = Register::checked;
    let fixed = |index: u8| Some(Register::scalar(index));
    // The even vectors' low halves, the odd ones', then the high halves likewise.
    let banked = |code: u32| of(File::W, (code & 7) << 2 | code >> 2 & 2 | code >> 4 & 1);
    let small = code as u8;
    match class {
        "index" => fixed(scalar::r(16 + small)),
        "cr" => of(File::Scalar, 8 * code + 1),
        "any" => of(File::Scalar, code),
        "stored" | "mova" if code & 1 == 0 => fixed(small),
        "stored" | "mova" if code & 15 == 13 => fixed(scalar::p(small / 16)),
        "stored" if code == 5 => fixed(scalar::LINK),
        "mova" if code == 21 => fixed(scalar::LOOP_COUNT),
        "movx" if code & 1 == 0 => fixed(scalar::r(small / 2)),
        "movx" => fixed(scalar::LOOP_COUNT),
        "l" => of(File::Pair, 8 + (code >> (width - 3))),
        "w" => of(File::W, code),
        "w1" => banked(code),
        "y" => of(File::Y, code + 2),
        "am" => of(File::Am, code),
        "bm" => of(File::Bm, code),
        "cm" => of(File::Cm, code),
        "qw" => of(File::Qw, code),
        "to256" if code & 1 == 1 => of(File::Am, code >> 1),
        "to256" if code & 2 == 0 => banked(code >> 2),
        "to256" => of(File::Q, code >> 5),
        "from256" if code >> 6 == 6 => banked(code & 31),
        "from256" if code >> 6 == 7 => of(File::Q, code >> 4 & 3),
        "from256" if code & 5 == 1 => of(File::Am, code >> 3),
        "to512" if code & 1 == 1 => of(File::Bm, code >> 1),
        "to512" => of(File::X, code >> 2),
        "from512" if code >> 7 == 3 => of(File::X, code & 15),
        "from512" => of(File::Bm, code >> 4),
        "shuffled" if code & 1 == 1 => of(File::Bm, code & 14 | code >> 4),
        "shuffled" => of(File::X, code >> 1),
        _ => None,
    }
}

/// AIE2P's registers whose codes in a move are 3, 7, 11 and so on, when it reads them.
const SPECIAL: &str = "upsSign0 crSCDEn crF2IMask lr vaddSign0 crUnpackSize crFPNlfMask - unpackSign0 \
    crSat crFPCnvFx2FlMask sp crF2BMask lc crPackSize - upsSign1 crSRSMode crFPCnvFl2FxMask ls \
    vaddSign1 CORE_ID crMCDEn - unpackSign1 crUPSMode crFPMask - crF2FMask le crRnd -";
/// Those whose codes are 14, 30, 46 and so on.
const SHIFTS: &str = "s0 packSign0 s1 srsSign0 s2 packSign1 s3 srsSign1";
/// Those whose codes are 2, 10, 18 and so on.
const STATUS: &str = "srCarry srF2BFlags srF2FFlags srF2IFlags srFPCnvFl2Fx srFPCnvFx2Fl srFPFlags \
    srFPNlf srFifo_of srFifo_uf srMS0 srSRS_of srSS0 srSparse_of srUPS_of";
/// The registers of `movx`, from code 0.
const CONTROL: &str = "crF2BMask packSign0 crF2FMask srsSign0 crF2IMask upsSign0 crFPMask unpackSign0 \
    crPackSize vaddSign0 crRnd crMCDEn crSRSMode - crSat - crUPSMode packSign1 crUnpackSize srsSign1 - \
    upsSign1 - unpackSign1 - vaddSign1 - crSCDEn";

fn select_aie2p(class: &str, code: u32, width: u32) -> Option<Register> {
    use scalar::{dc, dj, dn, m, p, r};
    let of = Register::checked;
    let fixed = |index: u8| Some(Register::scalar(index));
    let listed = |names: &str, place: u32| Register::named(names.split(' ').nth(place as usize)?);
    let small = code as u8;
    // Most classes of 7 bits give an address register's kind in bits 2 and 3, and its number above.
    let address = |kinds: [fn(u8) -> u8; 4]| fixed(kinds[usize::from(small >> 2 & 3)](small >> 4));
    match class {
        "from" | "to" if code & 3 == 0 => address([m, dn, dj, dc]),
        "from" | "to" if code & 3 == 1 => fixed(r(small / 4)),
        "from" | "to" if code & 7 == 2 => listed(STATUS, code / 8),
        "from" | "to" if code & 15 == 6 => fixed(p(small / 16)),
        "from" | "to" if code & 15 == 14 => listed(SHIFTS, code / 16),
        // The loop registers have other codes when they are written.
        "to" if code & 7 == 7 && matches!(code, 15 | 47 | 55 | 79 | 87 | 119) => {
            listed("- ls - - - - le - - sp lc - - - lr", code / 8)
        }
        "from" | "to" => listed(SPECIAL, code / 4),
        "cr" => listed(CONTROL, code),
        "stored" if code & 3 == 0 => address([m, dn, dj, dc]),
        "stored" if code & 3 == 1 => select_aie2p("e", (code / 4) ^ 1, 5),
        "stored" if code & 3 == 2 => fixed(r(small / 4)),
        "stored" if code & 15 == 3 => fixed(p(small / 16)),
        "stored" if code == 7 => fixed(scalar::LINK),
        "mova" | "streamed" | "moved" if code & 3 == 0 => fixed(r(small / 4)),
        "mova" | "streamed" if code & 3 == 2 => address([m, dn, dj, dc]),
        "mova" | "streamed" if code & 15 == 13 => fixed(p(small / 16)),
        "mova" if code == 21 => fixed(scalar::LOOP_COUNT),
        "moved" if code & 3 == 1 => address([dc, dj, dn, m]),
        "moved" if code & 15 == 2 => fixed(p(small / 16)),
        "movs" => fixed([dc, dj, dn, m, p].get(usize::from(small & 7))?(small / 8)),
        "movx" if code & 1 == 0 => fixed(r(small / 2)),
        "movx" if code == 1 => fixed(scalar::LOOP_COUNT),
        "e" if code < 24 => fixed(scalar::exponents(small / 2) + 4 * (small & 1)),
        "count" => fixed(r(24 + small)),
        "upsSign" | "srsSign" | "packSign" | "unpackSign" | "vaddSign" => {
            Register::named(&format!("{class}{code}"))
        }
        "rr" => of(File::Pair, code >> (width - 4)),
        "w" => of(File::W, code ^ 1),
        "y" => of(File::Y, code),
        "ex" => of(File::Ex, code),
        "ey" => of(File::Ey, code),
        "qy" => of(File::Qy, code),
        "qex" => of(File::Qex, code),
        "qey" => of(File::Qey, code),
        "bm" => of(File::DmQuarter, code),
        "cm" => of(File::DmHalf, code),
        "dm" => of(File::Dm, code),
        "lf" => of(File::Fifo, code),
        "fifo" => listed("lfh0 lfl0 lfe sfl lfh1 lfl1 sfh", code),
        "any512" if code & 1 == 0 => of(File::DmQuarter, code / 2),
        "any512" if code & 3 == 1 => of(File::X, code / 4),
        "any512" if code & 7 == 3 => select_aie2p("fifo", code / 8, 3),
        _ => None,
    }
}
