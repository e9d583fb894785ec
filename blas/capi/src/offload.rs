//! Which calls repay their copies to a card and back.

use xpu::{Architecture, DType, Device, DeviceKind, Error};
use xpu_blas::Blas;

use crate::site::{Buffers, Result, Site};

/// Bytes a second from ordinary memory, over PCI Express 3, and over the later buses of servers.
const BUS_SPEEDS: [f64; 2] = [12e9, 20e9];
/// Allocations, launches and waits.
const CALL_SECONDS: f64 = 300e-6;
/// A core's two vector units at 3 GHz.
const CORE_VECTORS_PER_SECOND: f64 = 6e9;
/// The share of its lanes' peak that a card is counted on for.
const CARD_EFFICIENCY: f64 = 0.5;

/// The size of a call.
#[derive(Clone, Copy)]
pub struct Cost {
    pub dtype: DType,
    pub multiplications: f64,
    /// Those that go to the card, and those that come back.
    pub elements: f64,
}

pub struct Card {
    /// On two queues, so that one copies while the other computes.
    blas: [Blas; 2],
    takes_all: bool,
    bus_speed: f64,
    /// Multiplications a second, in single and in double precision.
    own_speeds: [f64; 2],
    cpu_speeds: [f64; 2],
}

impl Card {
    pub fn open(selector: &str, cpu: &Device) -> Result<Self> {
        let name = "XPU_BLAS_OFFLOAD";
        let value = std::env::var_os(name).unwrap_or_default().to_string_lossy().into_owned();
        let takes_all = match value.trim().to_ascii_lowercase().as_str() {
            "" | "auto" => false,
            "always" => true,
            _ => Err(Error::Setting { name, value, expected: "auto or always".to_owned() })?,
        };
        let device = xpu::open(selector)?;
        let blas = [Blas::new(&device.queue())?, Blas::new(&device.new_queue()?)?];
        let lanes = cpu.capabilities().compute_units * cpu.capabilities().subgroup_width;
        let cpu_speed = f64::from(lanes) * CORE_VECTORS_PER_SECOND;
        let cpu_speeds = [cpu_speed, cpu_speed / 2.0];
        let is_in_server =
            matches!(device.capabilities().architecture, Architecture::Nvidia(80 | 90 | 100));
        let bus_speed = BUS_SPEEDS[usize::from(is_in_server)];
        Ok(Self { blas, takes_all, bus_speed, own_speeds: speeds(&device), cpu_speeds })
    }

    pub fn device(&self) -> &Device {
        self.blas[0].device()
    }

    #[inline]
    pub fn takes(&self, Cost { dtype, multiplications, elements }: Cost) -> bool {
        if self.takes_all || multiplications < 1e6 {
            return self.takes_all;
        }
        let precision = usize::from(dtype.is_double());
        let work = multiplications * if dtype.is_complex() { 4.0 } else { 1.0 };
        let bytes = elements * dtype.size() as f64;
        let seconds = CALL_SECONDS + bytes / self.bus_speed + work / self.own_speeds[precision];
        let info = self.device().info();
        let fits = bytes < (info.memory / 2).min(2 * info.max_allocation) as f64;
        fits && seconds < work / self.cpu_speeds[precision]
    }

    #[inline(never)]
    pub unsafe fn run(&self, routine: &mut dyn FnMut(&Site) -> Result) -> Result {
        Buffers::beside(&self.blas[1]).run(&self.blas[0], routine)
    }
}

fn speeds(device: &Device) -> [f64; 2] {
    let info = device.info();
    let single = info.estimated_speed() as f64 * 1e6 * CARD_EFFICIENCY;
    let double = match &info.capabilities.architecture {
        _ if !info.capabilities.f64 => 0.0,
        Architecture::Nvidia(60 | 70 | 80 | 90 | 100) => single / 2.0,
        Architecture::Amd(target) if ["gfx908", "gfx90a", "gfx942"].contains(&&**target) => {
            single / 2.0
        }
        _ => single / 64.0,
    };
    if info.kind == DeviceKind::Gpu { [single, double] } else { [0.0; 2] }
}
