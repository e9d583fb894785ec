//! The manual's links, and its snippets that are not Rust. The crate `xpu` runs those that are.

use std::path::{Path, PathBuf};

use xpu::{Language, Source};

use crate::support::{command, run};

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let docs = root.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|it| it == "md"));
    let read = |path| (PathBuf::clone(&path), std::fs::read_to_string(path).unwrap());
    pages.chain([root.join("README.md")]).map(read).collect()
}

fn snippets(language: &str) -> Vec<String> {
    let pages = pages();
    let blocks = pages.iter().flat_map(|(_, text)| text.split("```").skip(1).step_by(2));
    let found: Vec<_> = blocks
        .filter_map(|it| Some(it.strip_prefix(language)?.strip_prefix('\n')?.into()))
        .collect();
    assert!(!found.is_empty(), "the manual has no {language} snippet");
    found
}

/// Many need a card or the reader's files, so `--help` ends each one once its arguments are read.
#[test]
fn the_command_takes_every_line_shown() {
    let mut count = 0;
    for line in snippets("sh").concat().replace("\\\n", " ").lines() {
        let words = shlex::split(line).unwrap_or_else(|| panic!("a shell refuses {line}"));
        // After `cargo`, the word names a crate.
        let program = words.iter().position(|word| word == "xpu" || word == "cargo");
        let Some(start) = program.filter(|&start| words[start] == "xpu") else { continue };
        let is_argument = |word: &&String| !["--", ">", "&", "|"].contains(&word.as_str());
        let ran = run(command(words[start + 1..].iter().take_while(is_argument)).arg("--help"));
        assert_eq!(ran.status, 0, "{line}\n{}", ran.err);
        count += 1;
    }
    assert!(count > 40, "only {count} lines were found");
}

#[test]
fn the_portable_kernel_compiles() {
    for device in xpu::testing::devices_of(xpu::Backend::OpenCl) {
        for text in snippets("c") {
            device.compile(&Source::new("manual", Language::Portable, text)).unwrap();
        }
    }
}

#[test]
fn the_configuration_and_the_stored_tile_are_read() {
    for text in snippets("toml") {
        xpu::pim::Config::from_toml(&text).unwrap();
    }
    for text in snippets("json") {
        let stored: serde_json::Value = serde_json::from_str(&text).unwrap();
        serde_json::from_value::<xpu::blas::tune::Tile>(stored["tiles"][0]["tile"].clone())
            .unwrap();
    }
}

fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
}

#[test]
fn every_link_leads_somewhere() {
    for (path, text) in pages() {
        let prose: String = text.split("```").step_by(2).collect();
        let links = prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, place) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_place = || {
                let text = std::fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == place)
            };
            let exists = target.exists() && (place.is_empty() || has_place());
            assert!(exists, "{} links to {link}", path.display());
        }
    }
}
