//! The moduli, and the tables that take a number to its residues and back.

use crate::DType;
use crate::gpu::Text;

/// The largest coprime numbers whose residues fit a byte.
const REAL_MODULI: [u32; 14] =
    [256, 255, 253, 251, 247, 241, 239, 233, 229, 227, 223, 217, 211, 199];
/// The largest of those modulo which -1 has a root. Putting each root for `i` turns a complex
/// product into two real ones, where it would otherwise take three.
const COMPLEX_MODULI: [u32; 15] =
    [241, 233, 229, 221, 205, 197, 193, 181, 173, 157, 149, 137, 113, 109, 101];

/// Added to a scaled part, which is smaller, so that its bytes have no sign.
const BIAS: u128 = 1 << 56;
/// A weight comes in three pieces of so many bits, whose sums over the planes are exact in `f64`.
const PIECE_BITS: u32 = 38;

/// One product of bytes.
struct Plane {
    modulus: u32,
    /// What the real and the imaginary part of an element are multiplied by.
    inward: [u32; 2],
    /// What its result adds to each part, modulo the product of the moduli.
    outward: [u128; 2],
}

pub(super) struct Moduli {
    kind: DType,
    moduli: &'static [u32],
}

fn solution(modulus: u32, holds: impl Fn(u32) -> bool) -> u32 {
    (0..modulus).find(|&x| holds(x)).expect("the moduli were chosen to have one")
}

impl Moduli {
    pub(super) fn of(kind: DType) -> Self {
        Self { kind, moduli: if kind.is_complex() { &COMPLEX_MODULI } else { &REAL_MODULI } }
    }

    pub(super) fn plane_count(&self) -> usize {
        self.moduli.len() * if self.kind.is_complex() { 2 } else { 1 }
    }

    fn range(&self) -> u128 {
        self.moduli.iter().map(|&it| u128::from(it)).product()
    }

    /// The most that the Euclidean length of a scaled line may be. By Cauchy's inequality a result
    /// is then under half the range, with room for the roundings on the way.
    pub(super) fn longest_line(&self) -> f64 {
        (self.range() as f64 / 2.0).sqrt() * (1.0 - 1e-6)
    }

    fn planes(&self) -> Vec<Plane> {
        let mut planes = Vec::new();
        for &modulus in self.moduli {
            let others = self.range() / u128::from(modulus);
            let rest = (others % u128::from(modulus)) as u32;
            // The multiple of the other moduli that undoes a product with `factor`.
            let weight = |factor: u32| {
                others * u128::from(solution(modulus, |x| x * rest * factor % modulus == 1))
            };
            if self.kind.is_complex() {
                let root = solution(modulus, |x| x * x % modulus == modulus - 1);
                planes.extend([root, modulus - root].map(|root| Plane {
                    modulus,
                    inward: [1, root],
                    outward: [weight(2), weight(2 * root)],
                }));
            } else {
                planes.push(Plane { modulus, inward: [1, 0], outward: [weight(1), 0] });
            }
        }
        planes
    }

    /// Defines what `residues.cl` expects.
    pub(super) fn define(&self, text: Text) -> Text {
        let planes = self.planes();
        let list = |each: &dyn Fn(&Plane) -> String| {
            planes.iter().map(each).collect::<Vec<_>>().join(", ")
        };
        text.define("PLANES", planes.len())
            .define("BIAS", format_args!("((u64)1 << {})", BIAS.ilog2()))
            .define("PIECE", format_args!("0x1p{PIECE_BITS}"))
            .define("LONGEST_LINE", format_args!("{:e}", self.longest_line()))
            .define("RANGE", pieces(self.range()))
            .define("MODULI", list(&Plane::modulus_text))
            .define("WEIGHTS", list(&|it| it.outward.map(pieces).join(", ")))
    }
}

fn pieces(number: u128) -> String {
    let piece = |index: u32| (number >> (index * PIECE_BITS)) % (1 << PIECE_BITS);
    format!("{}.0, {}.0, {}.0", piece(0), piece(1), piece(2))
}

impl Plane {
    /// A `Modulus` of `residues.cl`.
    fn modulus_text(&self) -> String {
        let modulus = u128::from(self.modulus);
        let worths = self.inward.map(|factor| {
            let bytes =
                std::array::from_fn(|at| ((u128::from(factor) << (8 * at)) % modulus) as u8);
            let worths = u64::from_le_bytes(bytes);
            format!("{}u, {}u", worths as u32, worths >> 32)
        });
        let biases = BIAS * u128::from(self.inward[0] + self.inward[1]);
        let reciprocal = (1_u128 << 32).div_ceil(modulus);
        let unbias = modulus - biases % modulus;
        format!("{{{modulus}, {reciprocal}, {unbias}, {{{}}}}}", worths.join(", "))
    }
}
