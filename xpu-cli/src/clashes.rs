//! Refuses a command that would write over one of its own inputs or outputs, before it starts.
//!
//! Every path among the arguments is an input, unless its option is among the [`OUTPUTS`].

use std::path::{Component, Path, PathBuf};

use clap::{ArgMatches, Command};

use crate::failure::Failure;

/// The options that name a file or folder to write, by the names of their fields.
const OUTPUTS: [&str; 10] = [
    "dump",
    "output",
    "power_samples",
    "profile",
    "report",
    "svg",
    "timeline",
    "trace",
    "trace_dir",
    "trace_file",
];

/// A path, and what gave it.
struct Use {
    path: PathBuf,
    source: String,
}

#[derive(Default)]
struct Uses {
    inputs: Vec<Use>,
    outputs: Vec<Use>,
    /// The folders in which any `.npy` file may be replaced.
    array_folders: Vec<Use>,
}

pub fn check(mut command: &Command, mut matches: &ArgMatches) -> Result<(), Failure> {
    let mut levels = vec![(command, matches)];
    while let Some((name, inner)) = matches.subcommand()
        && let Some(found) = command.find_subcommand(name)
    {
        (command, matches) = (found, inner);
        levels.push((command, matches));
    }
    let mut uses = Uses::default();
    for (command, matches) in levels {
        for option in command.get_arguments() {
            let source = option.get_long().map_or("the argument".into(), |it| format!("--{it}"));
            uses.add(option.get_id().as_str(), &source, command, matches);
        }
    }
    uses.add_settings();
    uses.check()
}

fn values<'a, T: Clone + Send + Sync + 'static>(
    matches: &'a ArgMatches,
    id: &str,
) -> impl Iterator<Item = &'a T> + use<'a, T> {
    matches.try_get_many(id).ok().flatten().into_iter().flatten()
}

impl Uses {
    fn add(&mut self, id: &str, source: &str, command: &Command, matches: &ArgMatches) {
        let at = |path: &Path| Use { path: path.to_owned(), source: source.to_owned() };
        for path in values::<PathBuf>(matches, id) {
            self.add_path(id, at(path), command, matches);
        }
        // A program to launch, and its arguments.
        self.inputs.extend(values::<std::ffi::OsString>(matches, id).map(|it| at(it.as_ref())));
        // A design may be a file of assembly.
        let sources = values::<String>(matches, id)
            .map(Path::new)
            .filter(|it| id == "design" && it.is_file());
        self.inputs.extend(sources.map(at));
        // A trace's `--load` and `--save`.
        self.inputs.extend(values::<(u64, PathBuf)>(matches, id).map(|it| at(&it.1)));
        self.outputs.extend(values::<(u64, usize, PathBuf)>(matches, id).map(|it| at(&it.2)));
        #[cfg(feature = "npu")]
        for buffer in values::<crate::commands::npu::Buffer>(matches, id) {
            let [read, written] = buffer.files();
            self.inputs.extend(read.map(at));
            self.outputs.extend(written.map(at));
        }
    }

    fn add_path(&mut self, id: &str, given: Use, command: &Command, matches: &ArgMatches) {
        let has = |id: &str| command.get_arguments().any(|option| option.get_id() == id);
        let within =
            |name: &Path| Use { path: given.path.join(name), source: given.source.clone() };
        match id {
            "trace_file" if values::<usize>(matches, "trace_sz").all(|&bytes| bytes == 0) => return,
            "trace_dir" => {
                self.outputs.extend(["fmtd16.dat", "fmtd32.dat"].map(|it| within(it.as_ref())))
            }
            "output" if has("design") => {
                self.outputs.extend(["final.xclbin", "insts.bin"].map(|it| within(it.as_ref())));
            }
            "output" if has("names") => {
                let letters = |name: &str| name.to_lowercase().replace(['-', '_'], "");
                for name in values::<String>(matches, "names") {
                    self.array_folders.push(within(letters(name).as_ref()));
                }
            }
            "dump" => {
                self.outputs.push(within("state.txt".as_ref()));
                let tiles = (0..8)
                    .flat_map(|column| (1..6).map(move |row| format!("memory_{column}_{row}.bin")));
                self.outputs.extend(tiles.map(|it| within(it.as_ref())));
            }
            "inputs" => {
                let listed = xpu_bench::listed_files(&given.path).into_iter().flatten();
                self.inputs.extend(listed.map(|path| Use { path, source: "the list's".into() }));
            }
            _ => {}
        }
        if OUTPUTS.contains(&id) { self.outputs.push(given) } else { self.inputs.push(given) }
    }

    /// The files that the environment names.
    fn add_settings(&mut self) {
        let ranks = std::env::var_os("XPU_RANK_FILE").filter(|it| !it.is_empty());
        self.inputs.extend(ranks.map(|it| Use { path: it.into(), source: "XPU_RANK_FILE".into() }));
        #[cfg(feature = "blas")]
        if let Some(files) = xpu::blas::tune::folder().and_then(|it| it.read_dir().ok()) {
            let is_tuning = |path: &PathBuf| {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                name.ends_with(".json")
                    && ["cuda-", "hip-", "opencl-"].iter().any(|it| name.starts_with(it))
            };
            let stored = files.flatten().map(|file| file.path()).filter(is_tuning);
            self.inputs.extend(stored.map(|path| Use { path, source: "the stored tuning".into() }));
        }
    }

    fn check(mut self) -> Result<(), Failure> {
        self.outputs.retain(|it| !is_stream(&it.path));
        let refuse = |output: &Use, other: &dyn std::fmt::Display| {
            Err(Failure::usage(format!(
                "{output} would be written over {other}; give it another path"
            )))
        };
        for (index, output) in self.outputs.iter().enumerate() {
            let mut others = self.inputs.iter().chain(&self.outputs[..index]);
            if let Some(other) = others.find(|it| is_same(&it.path, &output.path)) {
                return refuse(output, other);
            }
            let handle =
                output.path.is_file().then(|| same_file::Handle::from_path(&output.path).ok());
            if handle
                .flatten()
                .is_some_and(|file| same_file::Handle::stdout().is_ok_and(|it| it == file))
            {
                return refuse(output, &"standard output");
            }
        }
        for folder in &self.array_folders {
            let is_within = |other: &&Use| {
                let path = resolved(&other.path);
                path.starts_with(resolved(&folder.path)) && path.extension() == Some("npy".as_ref())
                    || folder
                        .path
                        .read_dir()
                        .into_iter()
                        .flatten()
                        .flatten()
                        .any(|it| it.path().is_symlink() && is_same(&it.path(), &path))
            };
            if let Some(other) = self.inputs.iter().chain(&self.outputs).find(is_within) {
                return refuse(folder, other);
            }
        }
        Ok(())
    }
}

impl std::fmt::Display for Use {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.source, self.path.display())
    }
}

/// Whether writing to it replaces nothing, as with a pipe or `/dev/null`.
fn is_stream(path: &Path) -> bool {
    path == Path::new("/dev/stdout")
        || path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir())
}

fn is_same(a: &Path, b: &Path) -> bool {
    let [a, b] = [a, b].map(resolved);
    if a.is_file() && b.is_file() {
        return same_file::is_same_file(a, b).unwrap_or(false);
    }
    a == b || cfg!(any(windows, target_os = "macos")) && a.as_os_str().eq_ignore_ascii_case(b)
}

/// Where a path leads, through links, even if its last parts do not exist yet.
fn resolved(path: &Path) -> PathBuf {
    fn follow(path: &Path, links_left: &mut u32) -> PathBuf {
        let mut place = PathBuf::new();
        for part in path.components() {
            if part == Component::ParentDir {
                place.pop();
                continue;
            }
            place.push(part);
            if let (Ok(target), 1..) = (place.read_link(), *links_left) {
                *links_left -= 1;
                place = follow(&place.with_file_name("").join(target), links_left);
            }
        }
        place
    }
    follow(&std::path::absolute(path).unwrap_or_default(), &mut 40)
}
