//! The one way in which every suite is configured, timed and verified.

mod case;
mod cpus;
mod session;
mod settings;
mod suite;
mod timing;

pub use case::{Case, Workload};
pub(crate) use cpus::cpu_list;
pub use cpus::use_cpus;
pub use session::{Progress, Session};
pub use settings::Settings;
pub use suite::{Flag, Request, Size, Suite, is_same_name};
pub use timing::{Plan, timed};
