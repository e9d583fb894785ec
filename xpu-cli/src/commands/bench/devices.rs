//! The options that choose the devices to measure.

use xpu::{Device, DeviceKind};
use xpu_bench::Suite;

use crate::failure::Failure;

#[derive(clap::Args)]
#[group(skip)]
pub struct Devices {
    /// A device as list-devices prints it; repeat to compare several
    #[arg(short, long = "device", value_name = "DEVICE")]
    devices: Vec<String>,

    /// An OpenCL platform, as in Rodinia's ports; -d is then an index within it
    #[arg(short, long, value_name = "INDEX")]
    platform: Option<u32>,

    /// Count only the OpenCL platform's GPUs (1) or CPUs (0)
    #[arg(short, long, value_name = "0|1", value_parser = clap::value_parser!(u8).range(..2))]
    gpu: Option<u8>,

    /// Run on these cores only, as in 4-7: a board's big or little ones
    #[arg(long, value_name = "LIST")]
    cpus: Option<String>,
}

impl Devices {
    pub fn open(&self, suite: &Suite) -> Result<Vec<Device>, Failure> {
        self.cpus.as_deref().map(xpu_bench::use_cpus).transpose()?;
        let is_opencl = self.platform.is_some() || self.gpu.is_some();
        if self.devices.is_empty() {
            let device = if is_opencl { self.opencl(0)? } else { (suite.default_device)()? };
            return Ok(vec![device]);
        }
        let mut devices = Vec::new();
        for name in &self.devices {
            let device = match name.parse() {
                Ok(index) => self.opencl(index)?,
                Err(_) if is_opencl => {
                    let problem = format!("with -p or -g, -d takes an index, not `{name}`");
                    return Err(Failure::usage(problem));
                }
                Err(_) => xpu::open(name)?,
            };
            if !devices.contains(&device) {
                devices.push(device);
            }
        }
        Ok(devices)
    }

    fn opencl(&self, index: usize) -> Result<Device, Failure> {
        let platform = self.platform.unwrap_or(0);
        let kind = self.gpu.map(|gpu| if gpu == 1 { DeviceKind::Gpu } else { DeviceKind::Cpu });
        let inventory = xpu::devices();
        let places = inventory.devices.iter().filter_map(|info| Some((info, info.opencl?)));
        let mut matching = places.clone().filter(|(info, place)| {
            place.platform == platform && kind.is_none_or(|kind| info.kind == kind)
        });
        if let Some((info, _)) = matching.nth(index) {
            return Ok(xpu::open(&info.selector.to_string())?);
        }
        let known = places.map(|(info, place)| {
            format!(
                "\n  -p {} -d {}: {} ({:?})",
                place.platform, place.device, info.name, info.kind
            )
        });
        let known = Some(known.collect::<String>()).filter(|it| !it.is_empty());
        Err(Failure::usage(format!(
            "OpenCL platform {platform} has no {} {index}; the OpenCL devices are:{}",
            self.gpu.map_or("device", |gpu| if gpu == 1 { "GPU" } else { "CPU" }),
            known.as_deref().unwrap_or(" none (`xpu list-devices` says why)"),
        )))
    }
}
