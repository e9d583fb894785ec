//! `xpu bench`: a subcommand for each of the library's suites.

mod devices;
mod suite;

use clap::error::ErrorKind;
use clap::{ArgMatches, Command, FromArgMatches, Subcommand};
use xpu_bench::{SUITES, Suite};

use crate::failure::Failure;

pub const EXAMPLES: &str = "\
Examples:
  xpu bench rodinia
  xpu bench rodinia hotspot -d cpu -d cuda:0 --size large";

pub enum Arguments {
    Suite(&'static Suite, Box<suite::Arguments>),
}

impl Arguments {
    pub fn run(self) -> Result<(), Failure> {
        match self {
            Self::Suite(suite, arguments) => arguments.run(suite),
        }
    }
}

impl FromArgMatches for Arguments {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let missing = || clap::Error::new(ErrorKind::MissingSubcommand);
        let (name, matches) = matches.subcommand().ok_or_else(missing)?;
        let suite = SUITES.iter().find(|suite| suite.name == name).ok_or_else(missing)?;
        Ok(Self::Suite(suite, Box::new(suite::Arguments::from_arg_matches(matches)?)))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|arguments| *self = arguments)
    }
}

impl Subcommand for Arguments {
    fn augment_subcommands(command: Command) -> Command {
        command.subcommands(SUITES.iter().map(suite::command))
    }

    fn augment_subcommands_for_update(command: Command) -> Command {
        Self::augment_subcommands(command)
    }

    fn has_subcommand(name: &str) -> bool {
        SUITES.iter().any(|suite| suite.name == name)
    }
}
