//! `xpu completions` and `xpu man`.

use std::path::PathBuf;

use clap::Command;
use clap_complete::Shell;

use crate::failure::Failure;
use crate::output;

/// Print the script that completes xpu's arguments in a shell
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  xpu completions bash > ~/.local/share/bash-completion/completions/xpu"
)]
pub struct Completions {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Completions {
    pub fn run(self, mut command: Command) -> Result<(), Failure> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "xpu", &mut script);
        output::with(|out| out.write_all(&script))
    }
}

/// Print the man page, or write one for every command
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  xpu man | man -l -\n  xpu man -o ~/.local/share/man/man1")]
pub struct Man {
    /// Write xpu.1, xpu-bench.1 and the rest into this folder
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

impl Man {
    pub fn run(self, command: Command) -> Result<(), Failure> {
        let mut command = command.disable_help_subcommand(true);
        command.build();
        let Some(folder) = self.output else {
            return output::with(|out| clap_mangen::Man::new(command).render(out));
        };
        let mut commands = vec![&command];
        while let Some(command) = commands.pop() {
            commands.extend(command.get_subcommands().filter(|it| !it.is_hide_set()));
            let page = clap_mangen::Man::new(command.clone());
            output::file(&folder.join(page.get_filename()), |out| page.render(out))?;
        }
        Ok(())
    }
}
