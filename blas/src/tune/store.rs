//! The tuner's results: one JSON file for each model of device on each stack.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xpu_core::DeviceInfo;

use super::{Family, Outcome, Size, Tile};
use crate::gpu::level3::Paces;
use crate::gpu::level3::ladder::Ladder;
use crate::{DType, Error, Result};

const VERSION: u32 = 1;
/// A full file has about 15 KB.
const LARGEST_FILE: u64 = 1 << 20;

#[derive(Default, Serialize, Deserialize)]
struct File {
    version: u32,
    device: String,
    tiles: Vec<Entry>,
    /// By the name of the type.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    paces: BTreeMap<String, Paces>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    r#type: String,
    size: Size,
    tile: Tile,
}

impl Entry {
    fn slot(&self) -> (&str, Family, Size) {
        (&self.r#type, Family::of(self.tile), self.size)
    }
}

/// Where results are stored: `XPU_BLAS_TUNING`, or else the user's data folder. There is none if
/// that variable is `off` or the user has no home.
pub fn folder() -> Option<PathBuf> {
    let setting = |name| std::env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    if let Some(folder) = setting("XPU_BLAS_TUNING") {
        return (!folder.as_os_str().eq_ignore_ascii_case("off")).then_some(folder);
    }
    let data =
        setting("XDG_DATA_HOME").or_else(|| Some(std::env::home_dir()?.join(".local/share")));
    Some(data.filter(|folder| folder.is_absolute())?.join("xpu/blas"))
}

/// The file for a device's results, in that [`folder`].
pub fn path(info: &DeviceInfo) -> Option<PathBuf> {
    let words = info.name.split(|letter: char| !letter.is_ascii_alphanumeric());
    let name = words.filter(|word| !word.is_empty()).take(12).collect::<Vec<_>>().join("-");
    Some(folder()?.join(format!("{}-{name}.json", info.backend).to_lowercase()))
}

fn failure(path: &Path, problem: impl ToString) -> Error {
    Error::Tuning { path: path.to_owned(), problem: problem.to_string() }
}

fn read(path: &Path) -> Result<File> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }
    let text = &match xpu_files::read_text(path, LARGEST_FILE) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(File::default()),
        other => other.map_err(|error| failure(path, error))?,
    };
    let Header { version } = serde_json::from_str(text).map_err(|error| failure(path, error))?;
    if version != VERSION {
        return Err(failure(
            path,
            format!("it has format {version}, and this xpu reads {VERSION}"),
        ));
    }
    serde_json::from_str(text).map_err(|error| failure(path, error))
}

/// Makes a `change` to what the file has now.
fn update(path: &Path, device: &str, change: impl FnOnce(&mut File)) -> Result<()> {
    let mut file = File { version: VERSION, device: device.to_owned(), ..read(path)? };
    change(&mut file);
    xpu_files::write_atomically(path, |out| Ok(serde_json::to_writer_pretty(out, &file)?))
        .map_err(|error| failure(path, error))
}

pub(super) fn check_writable(path: &Path, device: &str) -> Result<()> {
    update(path, device, |_| {})
}

pub(super) fn paces(path: &Path, kind: DType) -> Result<Option<Paces>> {
    Ok(read(path)?.paces.remove(kind.name()).filter(Paces::is_valid))
}

pub(super) fn save_paces(path: &Path, device: &str, kind: DType, paces: Paces) -> Result<()> {
    update(path, device, |file| file.paces.extend([(kind.name().to_owned(), paces)]))
}

/// `ladder` with the tiles that were stored for this device. A bad file or tile is passed over.
pub(crate) fn stored_ladder(
    info: &DeviceInfo,
    family: Family,
    kind: DType,
    ladder: Ladder,
) -> Ladder {
    path(info).map_or(ladder, |path| overlay(&path, info, family, kind, ladder))
}

fn overlay(
    path: &Path,
    info: &DeviceInfo,
    family: Family,
    kind: DType,
    mut ladder: Ladder,
) -> Ladder {
    let file = read(path).inspect_err(|error| tracing::warn!(%error, "using default tiles"));
    for entry in file.unwrap_or_default().tiles {
        if entry.slot() == (kind.name(), family, entry.size) {
            match entry.tile.validate(kind, info) {
                Ok(()) => ladder[entry.size as usize] = entry.tile,
                Err(rule) => {
                    tracing::warn!(path = %path.display(), tile = %entry.tile, rule, "ignoring a tile")
                }
            }
        }
    }
    ladder
}

/// The file that [`save`] will write. One that cannot be read is an error, and is left as it is.
pub(super) fn prepare(info: &DeviceInfo) -> Result<PathBuf> {
    let path = path(info).ok_or_else(|| {
        let problem = "there is no place for tuning results; set XPU_BLAS_TUNING to a folder";
        xpu_core::Error::Invalid(problem.to_owned())
    })?;
    read(&path)?;
    Ok(path)
}

/// Puts one result among those that the file has now.
pub(super) fn save(info: &DeviceInfo, outcome: &Outcome) -> Result<()> {
    let entry = Entry { r#type: outcome.r#type.to_owned(), size: outcome.size, tile: outcome.tile };
    merge(&prepare(info)?, &info.name, entry)
}

fn merge(path: &Path, device: &str, entry: Entry) -> Result<()> {
    update(path, device, |File { tiles, paces, .. }| {
        // They were measured with the former tile.
        paces.remove(&entry.r#type);
        tiles.retain(|other| other.slot() != entry.slot());
        tiles.push(entry);
        tiles.sort_by(|one, other| one.slot().cmp(&other.slot()));
    })
}

#[cfg(test)]
mod tests {
    use xpu_core::{Backend, DeviceKind, Selector};

    use super::*;

    const FORMAT_1: &str = r#"{"version": 1, "device": "card", "tiles": [
        {"type": "f32", "size": "medium", "tile": {"portable":
            {"rows": 32, "columns": 64, "depth": 8, "item_rows": 4, "item_columns": 4, "width": 2}}},
        {"type": "f32", "size": "large", "tile": {"portable":
            {"rows": 512, "columns": 512, "depth": 8, "item_rows": 4, "item_columns": 4, "width": 2}}}
    ]}"#;

    fn card() -> (DeviceInfo, Ladder) {
        let mut info = DeviceInfo::new(Selector::new(Backend::OpenCl, 0), DeviceKind::Gpu, "card");
        (info.capabilities.max_group_size, info.capabilities.shared_memory) = (256, 32768);
        let defaults = Family::Portable.defaults(DType::F32, &info).unwrap();
        (info, defaults)
    }

    #[test]
    fn stored_tiles_replace_the_defaults_if_they_fit_and_outlast_a_save() {
        let (folder, (info, defaults)) = (tempfile::tempdir().unwrap(), card());
        let path = folder.path().join("card.json");
        std::fs::write(&path, format!("\u{feff}{}", FORMAT_1.replace('\n', "\r\n"))).unwrap();
        merge(&path, "card", Entry { r#type: "f32".into(), size: Size::Small, tile: defaults[2] })
            .unwrap();
        let ladder = overlay(&path, &info, Family::Portable, DType::F32, defaults);
        assert_eq!(ladder[1].to_string(), "32x64x8, items 4x4, vectors 2");
        assert_eq!([ladder[0], ladder[2]], [defaults[2]; 2]);
    }

    #[test]
    fn paces_are_kept_beside_the_tiles_until_one_of_those_changes() {
        let (folder, (_, defaults)) = (tempfile::tempdir().unwrap(), card());
        let path = folder.path().join("card.json");
        std::fs::write(&path, FORMAT_1).unwrap();
        let measured = Paces { tensor: Some(2.5), ..Paces::UNMEASURED };
        save_paces(&path, "card", DType::F32, measured).unwrap();
        save_paces(&path, "card", DType::F64, Paces { portable: -1.0, ..measured }).unwrap();
        assert_eq!(paces(&path, DType::F32).unwrap(), Some(measured));
        assert_eq!(paces(&path, DType::F64).unwrap(), None);
        assert_eq!(read(&path).unwrap().tiles.len(), 2);
        merge(&path, "card", Entry { r#type: "f32".into(), size: Size::Small, tile: defaults[0] })
            .unwrap();
        assert_eq!(paces(&path, DType::F32).unwrap(), None);
    }

    #[test]
    fn a_newer_or_damaged_file_is_neither_used_nor_overwritten() {
        let (folder, (info, defaults)) = (tempfile::tempdir().unwrap(), card());
        let path = folder.path().join("card.json");
        for text in [&FORMAT_1.replace("\"version\": 1", "\"version\": 2"), &FORMAT_1[..90]] {
            std::fs::write(&path, text).unwrap();
            assert_eq!(overlay(&path, &info, Family::Portable, DType::F32, defaults), defaults);
            let entry = Entry { r#type: "f32".into(), size: Size::Small, tile: defaults[0] };
            assert!(merge(&path, "card", entry).unwrap_err().to_string().contains("card.json"));
            assert_eq!(std::fs::read_to_string(&path).unwrap(), text);
        }
    }

    #[test]
    fn mangled_numbers_give_only_valid_tiles() {
        let (folder, (info, defaults)) = (tempfile::tempdir().unwrap(), card());
        let (path, mut random) = (folder.path().join("card.json"), fastrand::Rng::with_seed(1));
        for _ in 0..300 {
            let old = random.choice(["32", "64", "8", "4", "2", "512"]).unwrap();
            let new = random.choice(["0", "1", "3", "-4", "256", "4294967295", "1e9"]).unwrap();
            std::fs::write(&path, FORMAT_1.replacen(old, new, random.usize(1..4))).unwrap();
            let ladder = overlay(&path, &info, Family::Portable, DType::F32, defaults);
            assert!(ladder.iter().all(|tile| tile.validate(DType::F32, &info).is_ok()));
        }
    }
}
