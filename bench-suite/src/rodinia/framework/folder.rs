//! The folder in which `--output` keeps one benchmark's arrays.

use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use xpu::Device;

use super::Outputs;
use crate::{Error, Result};

/// The names of the arrays that xpu wrote. Only these are ever removed, since the folder may also
/// hold arrays of the user's own.
const LIST: &str = ".written-by-xpu";

pub struct Folder<'a> {
    path: PathBuf,
    devices: &'a [Device],
    /// What this run has written; none until an earlier run's arrays are gone.
    written: Option<Vec<String>>,
}

impl<'a> Folder<'a> {
    pub fn new(path: PathBuf, devices: &'a [Device]) -> Self {
        Self { path, devices, written: None }
    }

    /// The first device's arrays go in the folder, and each of several devices' in one of its own.
    pub fn write(&mut self, device: &Device, outputs: &Outputs) -> Result<()> {
        self.remove_earlier()?;
        let own = format!("{}/", device.selector()).replace(':', "-");
        let is_first = self.devices.first() == Some(device);
        for place in
            [is_first.then_some(""), (self.devices.len() > 1).then_some(&own)].into_iter().flatten()
        {
            let written = self.written.get_or_insert_default();
            written
                .extend(outputs.arrays().iter().map(|array| format!("{place}{}.npy", array.name)));
            let list = self.path.join(LIST);
            xpu::files::write_atomically(&list, |out| writeln!(out, "{}", written.join("\n")))
                .map_err(Error::writing(&list))?;
            outputs.write(&self.path.join(place))?;
        }
        Ok(())
    }

    /// Removes an earlier run's arrays, so that none passes for a result of this one.
    pub fn remove_earlier(&mut self) -> Result<()> {
        if self.written.is_none() {
            remove_listed(&self.path).map_err(Error::writing(&self.path))?;
            self.written = Some(Vec::new());
        }
        Ok(())
    }
}

fn remove_listed(folder: &Path) -> io::Result<()> {
    let list = match xpu::files::read_text(folder.join(LIST), 1 << 20) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        list => list?,
    };
    let is_within = |name: &&Path| name.components().all(|it| matches!(it, Component::Normal(_)));
    for name in list.lines().filter(|it| it.ends_with(".npy")).map(Path::new).filter(is_within) {
        let path = folder.join(name);
        match path.metadata() {
            Ok(file) if file.permissions().readonly() => {
                return Err(io::Error::other(format!("{} is read-only", name.display())));
            }
            Ok(_) => std::fs::remove_file(&path)?,
            Err(_) => {}
        }
        // A device's folder stays if it holds anything else.
        let _ = path.parent().filter(|&it| it != folder).map(std::fs::remove_dir);
    }
    std::fs::remove_file(folder.join(LIST))
}
