//! Points from an obvious guess at a command to its right form.

use std::path::Path;

use clap::builder::StyledStr;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{ArgMatches, Command};
use xpu_bench::{SUITES, Size, Suite};

use crate::failure::Failure;

/// Adds the likely forms to the refusal of a word that has no place where it stands.
pub fn add_tips(mut error: clap::Error, root: &Command) -> clap::Error {
    let word = match (
        error.kind(),
        error.get(ContextKind::InvalidSubcommand).or(error.get(ContextKind::InvalidArg)),
    ) {
        (
            ErrorKind::InvalidSubcommand | ErrorKind::UnknownArgument,
            Some(ContextValue::String(word)),
        ) => word,
        _ => return error,
    };
    let typed: Vec<_> =
        std::env::args_os().skip(1).map(|it| it.to_string_lossy().into_owned()).collect();
    let Some(at) = typed.iter().position(|it| it == word && !it.starts_with('-')) else {
        return error;
    };
    let (mut command, mut path) = (root, String::from("xpu"));
    for word in &typed[..at] {
        if let Some(inner) = command.find_subcommand(word) {
            command = inner;
            path += &format!(" {word}");
        }
    }
    // `xpu run hotspot` says more in its second word than in its first.
    let is_filler = word == "run" && typed.len() > at + 1;
    let forms_from = |at: usize| {
        let rest: String = typed[at + 1..].iter().map(|it| format!(" {it}")).collect();
        Vec::from_iter(forms(&typed[at], &path, root).into_iter().map(|form| form + &rest))
    };
    let mut tips = if is_filler { forms_from(at + 1) } else { Vec::new() };
    if tips.is_empty() && command.has_subcommands() {
        tips = forms_from(at);
    }
    if tips.is_empty() && !command.has_subcommands() {
        let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        tips.extend(
            examples.lines().map(str::trim).find(|it| it.starts_with(&path)).map(String::from),
        );
    }
    if !tips.is_empty() {
        let tips = tips.iter().map(|form| StyledStr::from(format!("try `{form}`")));
        error.remove(ContextKind::SuggestedSubcommand);
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(tips.collect()));
    }
    error
}

/// The commands that end in `word`, or those of them in the domain that `path` names.
fn forms(word: &str, path: &str, root: &Command) -> Vec<String> {
    fn find(word: &str, command: &Command, path: &str, found: &mut Vec<String>) {
        for inner in command.get_subcommands() {
            let path = format!("{path} {}", inner.get_name());
            if inner
                .get_all_aliases()
                .chain([inner.get_name()])
                .any(|it| it.eq_ignore_ascii_case(word))
            {
                found.push(path.clone());
            }
            find(word, inner, &path, found);
        }
    }
    let domain = path.split(' ').nth(1).unwrap_or_default();
    if word == "bench" && SUITES.iter().any(|suite| suite.name == domain) {
        return vec![format!("xpu bench {domain}")];
    } else if domain.is_empty() && ["devices", "info", "list", "ls"].contains(&word) {
        return vec!["xpu list-devices".into()];
    }
    let mut found = Vec::from_iter(benchmarks(word));
    find(word, root, "xpu", &mut found);
    #[cfg(feature = "npu")]
    found.extend(
        npu_run(&[word])
            .or_else(|| Some(format!("xpu npu run {}", xpu::npu::designs::find(word).ok()?.name))),
    );
    let is_in_domain = |form: &String| form.split(' ').any(|it| it == domain);
    if found.iter().any(is_in_domain) {
        found.retain(is_in_domain);
    }
    found
}

fn benchmarks(name: &str) -> impl Iterator<Item = String> {
    SUITES
        .iter()
        .filter(move |suite| (suite.has)(name))
        .map(move |it| format!("xpu bench {} {name}", it.name))
}

/// The run of a compiled design, if that is what `words` name.
#[cfg(feature = "npu")]
fn npu_run(words: &[&str]) -> Option<String> {
    let image = words
        .iter()
        .find(|it| [".xclbin", ".pdi"].iter().any(|end| it.to_lowercase().ends_with(end)))?;
    let stream =
        words.iter().find(|it| it != &image && it.contains('.')).unwrap_or(&"INSTRUCTIONS");
    Some(format!("xpu npu run -x {image} -i {stream} --buffer in:FILE --buffer out:BYTES:FILE"))
}

/// Refuses a word that parses as a name, but is plainly something else.
pub fn check(matches: &ArgMatches) -> Result<(), Failure> {
    let Some((domain, inner)) = matches.subcommand() else { return Ok(()) };
    let Some((action, inner)) = inner.subcommand() else { return Ok(()) };
    let words = |id| {
        inner.try_get_raw(id).ok().flatten().into_iter().flatten().filter_map(|it| it.to_str())
    };
    let tip = match (domain, action) {
        ("bench", _) => SUITES.iter().find(|it| it.name == action).and_then(|it| bench_tip(it, &Vec::from_iter(words("names")))),
        #[cfg(feature = "npu")]
        ("npu", "run") => npu_run(&Vec::from_iter(words("design").chain(words("second_word"))))
            .map(|form| format!("a compiled design is not a built-in one; try `{form}`")),
        #[cfg(feature = "npu")]
        ("npu", "inspect" | "disasm") => (words("files").chain(words("file")))
            .find(|it| !Path::new(it).exists() && xpu::npu::designs::find(it).is_ok())
            .map(|it| format!("`{it}` is a built-in design, not a file; try `xpu npu build {it} -o build && xpu npu {action} build/final.xclbin`")),
        _ => None,
    };
    tip.map_or(Ok(()), |tip| Err(Failure::usage(tip)))
}

fn bench_tip(suite: &Suite, words: &[&str]) -> Option<String> {
    let option = |word: &str| match word {
        _ if (suite.has)(word) => None,
        _ if word.contains('=') => Some("--set"),
        _ if Size::ALL.iter().any(|it| it.to_string().eq_ignore_ascii_case(word)) => Some("--size"),
        _ if word.contains(['.', '/', '\\']) || Path::new(word).is_file() => Some("--input"),
        _ if word.contains(':') || xpu::open(word).is_ok() => Some("-d"),
        _ => None,
    };
    let stray = words.iter().find(|word| !(suite.has)(word))?;
    let form = benchmarks(stray).next().or_else(|| {
        let placed = words
            .iter()
            .map(|word| option(word).map_or(format!(" {word}"), |it| format!(" {it} {word}")));
        option(stray).map(|_| format!("xpu bench {}{}", suite.name, placed.collect::<String>()))
    })?;
    Some(format!("`{stray}` is not a benchmark of {}; try `{form}`", suite.name))
}
