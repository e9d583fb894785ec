//! `xpu bench`: a subcommand for each of the library's suites.

mod compare;
mod devices;
mod power;
mod suite;

use clap::error::ErrorKind;
use clap::{ArgMatches, Command, CommandFactory, FromArgMatches, Subcommand};
use xpu_bench::{SUITES, Suite};

use crate::failure::Failure;

pub const EXAMPLES: &str = "\
Examples:
  xpu bench rodinia
  xpu bench rodinia hotspot -d cpu -d cuda:0 --size large --report report.html
  xpu bench compare before.json after.json";

pub enum Arguments {
    Suite(&'static Suite, Box<suite::Arguments>),
    Compare(compare::Arguments),
}

impl Arguments {
    pub fn run(self) -> Result<(), Failure> {
        match self {
            Self::Suite(suite, arguments) => arguments.run(suite),
            Self::Compare(arguments) => arguments.run(),
        }
    }
}

impl FromArgMatches for Arguments {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let missing = || clap::Error::new(ErrorKind::MissingSubcommand);
        let (name, matches) = matches.subcommand().ok_or_else(missing)?;
        Ok(match SUITES.iter().find(|suite| suite.name == name) {
            Some(suite) => Self::Suite(suite, FromArgMatches::from_arg_matches(matches)?),
            None => Self::Compare(FromArgMatches::from_arg_matches(matches)?),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|arguments| *self = arguments)
    }
}

impl Subcommand for Arguments {
    fn augment_subcommands(command: Command) -> Command {
        command
            .subcommands(SUITES.iter().map(suite::command))
            .subcommand(compare::Arguments::command())
    }

    fn augment_subcommands_for_update(command: Command) -> Command {
        Self::augment_subcommands(command)
    }

    fn has_subcommand(name: &str) -> bool {
        name == "compare" || SUITES.iter().any(|suite| suite.name == name)
    }
}
