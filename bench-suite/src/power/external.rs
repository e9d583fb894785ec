//! An external meter: a command that prints watts, or a file that grows by them.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use parking_lot::Mutex;

use super::lines::Lines;
use super::{Reading, Sensor, Void};

/// Repeats the command in `$1`, and ends its whole process group when standard input closes.
/// That happens however xpu ends, by a signal too, so no meter outlives it.
const SUPERVISOR: &str = r#"
(while sh -c "$1"; do sleep 0.05; done) </dev/null &
exec >/dev/null 2>&1
trap '' TERM
read -r _
kill -TERM 0; sleep 0.2; kill -KILL 0"#;

struct External {
    lines: Feed,
    supervisor: Option<Child>,
    path: Option<PathBuf>,
    file: Option<File>,
}

#[derive(Clone, Default)]
struct Feed(Arc<Mutex<Lines>>);

impl Write for Feed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().feed(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) fn open(command: Option<&str>, path: Option<PathBuf>) -> Result<Box<dyn Sensor>, Void> {
    if let Some(path) = path.as_ref().filter(|path| path.exists() && !path.is_file()) {
        return Err(format!(
            "{} is not a plain file; read it with --meter 'cat ...'",
            path.display()
        ));
    }
    let mut meter = External { lines: Feed::default(), supervisor: None, path, file: None };
    if let Some(command) = command {
        meter.start(command).map_err(|error| format!("cannot start the meter ({error})"))?;
    }
    Ok(Box::new(meter))
}

impl External {
    fn start(&mut self, command: &str) -> io::Result<()> {
        let mut shell = Command::new("sh");
        shell.args(["-c", SUPERVISOR, "sh", command]).stdin(Stdio::piped());
        shell.stdout(if self.path.is_some() { Stdio::null() } else { Stdio::piped() });
        let supervisor = self.supervisor.insert(spawn_in_own_group(shell)?);
        let Some(mut output) = supervisor.stdout.take() else { return Ok(()) };
        let mut lines = self.lines.clone();
        std::thread::Builder::new().name("meter".to_owned()).spawn(move || {
            let cause = io::copy(&mut output, &mut lines).err().map(|error| format!(" ({error})"));
            lines.0.lock().fail(format!("the meter's command failed{}", cause.unwrap_or_default()));
        })?;
        Ok(())
    }

    fn follow_file(&mut self) -> io::Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        if self.file.is_none() && (path.exists() || self.supervisor.is_none()) {
            self.file = Some(File::open(path)?);
        }
        let Some(file) = &mut self.file else { return Ok(()) };
        // A meter that starts its log afresh has cut the file short.
        if file.metadata()?.len() < io::Seek::stream_position(file)? {
            io::Seek::rewind(file)?;
            self.lines = Feed::default();
        }
        let length = file.metadata()?.len();
        io::copy(&mut file.take(length), &mut self.lines).map(drop)
    }
}

#[cfg(unix)]
fn spawn_in_own_group(mut shell: Command) -> io::Result<Child> {
    std::os::unix::process::CommandExt::process_group(&mut shell, 0).spawn()
}

#[cfg(not(unix))]
fn spawn_in_own_group(_: Command) -> io::Result<Child> {
    Err(io::Error::other("that needs a Unix shell; have it write a file instead"))
}

impl Sensor for External {
    fn describe(&self) -> String {
        "the external meter (whatever it is wired to)".to_owned()
    }

    fn passed_over(&self) -> Option<String> {
        self.lines.0.lock().title.clone()
    }

    fn read(&mut self) -> Result<Reading, Void> {
        self.follow_file().map_err(|error| format!("cannot read the meter's file ({error})"))?;
        self.lines.0.lock().take()
    }
}

impl Drop for External {
    fn drop(&mut self) {
        // Waiting closes its standard input first.
        if let Some(Err(error)) = self.supervisor.as_mut().map(Child::wait) {
            tracing::warn!(%error, "cannot wait for the meter to end");
        }
    }
}
