//! What is measured when the request does not say.

use xpu::{Device, DeviceKind};

use super::problem::Problem;
use super::routine::Name;
use crate::{Result, Size};

const TABLE: [&str; 23] = [
    "gemm",
    "symm",
    "syrk",
    "syr2k",
    "trmm",
    "trsm",
    "gemv",
    "gemv_t",
    "symv",
    "spmv",
    "trmv",
    "trsv",
    "tpmv",
    "tpsv",
    "gbmv",
    "sbmv",
    "tbsv",
    "ger",
    "syr2",
    "axpy",
    "dot",
    "nrm2",
    "gemm_batched",
];

/// The values of `n`.
pub(super) struct Sizes {
    levels: [&'static [usize]; 3],
    batched: &'static [usize],
    /// The table's complex products, and its one in bf16.
    others: [usize; 2],
    pub(super) batch_elements: usize,
}

const TINY: Sizes = Sizes {
    levels: [&[4096], &[96], &[96]],
    batched: &[8],
    others: [48, 96],
    batch_elements: 1 << 12,
};
const MODEST: Sizes = Sizes {
    levels: [&[1024, 1 << 22], &[64, 2048], &[64, 1024]],
    batched: &[4, 16],
    others: [512, 1024],
    batch_elements: 1 << 20,
};
const SWEEP: Sizes = Sizes {
    levels: [&[8, 64, 1024, 1 << 15, 1 << 24], &[8, 32, 128, 512, 4096], &[8, 32, 128, 512, 2048]],
    batched: &[4, 8, 16, 32],
    others: [1024, 2048],
    batch_elements: 1 << 22,
};
const FULL: Sizes = Sizes {
    levels: [&[1 << 27], &[2048, 16384], &[256, 1024, 4096, 8192]],
    batched: &[4, 8, 16, 32],
    others: [4096, 8192],
    batch_elements: 1 << 26,
};

impl Sizes {
    pub(super) fn of(device: &Device, size: Size) -> Self {
        let (is_gpu, roomy) =
            (device.info().kind == DeviceKind::Gpu, device.info().memory >= 15 << 30);
        match size {
            Size::Small => TINY,
            Size::Standard if !(is_gpu && roomy) => MODEST,
            Size::Large if !is_gpu => SWEEP,
            _ => FULL,
        }
    }

    fn usual(&self, name: Name) -> Vec<usize> {
        if name.batched { self.batched } else { self.levels[usize::from(name.level()) - 1] }
            .to_vec()
    }

    /// `names` with their sizes. Without names, all of the table that `device` can run.
    pub(super) fn table(&self, names: &[Name], device: &Device) -> Result<Vec<(Name, Vec<usize>)>> {
        if !names.is_empty() {
            return Ok(names.iter().map(|&name| (name, self.usual(name))).collect());
        }
        let mut rows = Vec::new();
        for name in ["s", "d"].iter().flat_map(|letter| TABLE.map(|stem| format!("{letter}{stem}")))
        {
            let name = Name::parse(&name)?;
            rows.push((name, self.usual(name)));
        }
        for name in ["cgemm", "chemm", "zgemm", "zhemm", "bgemm"] {
            rows.push((Name::parse(name)?, vec![self.others[usize::from(name == "bgemm")]]));
        }
        rows.retain(|(name, _)| device.capabilities().f64 || !name.kind().is_double());
        Ok(rows)
    }
}

/// How many calls make a run that the clock can time. On the host, their results stay in cache.
pub(super) fn calls(device: &Device, problem: &Problem) -> usize {
    if !device.is_host() || problem.name.batched {
        return 1;
    }
    let by_work = 2e6 / (problem.flops() + problem.bytes());
    (by_work as usize)
        .min((16 << 10) / (problem.operands[2].span * problem.kind().size()))
        .clamp(1, 256)
}
