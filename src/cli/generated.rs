//! Derives `man/` and `completions/` from the definitions of the commands, and keeps them current.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use clap::{Command, CommandFactory};
use clap_complete::{Generator, Shell};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use super::Cli;

const UPDATE_VARIABLE: &str = "AGENTAUDIT_UPDATE_GENERATED";
const FOLDERS: [&str; 2] = ["man", "completions"];
const PROGRAM: &str = "agentaudit";

/// The program, then each of its commands.
fn commands() -> Vec<Command> {
    let mut program = Cli::command().disable_help_subcommand(true);
    program.build();
    let commands = program.get_subcommands().filter(|command| !command.is_hide_set());
    [&program].into_iter().chain(commands).cloned().collect()
}

/// The paragraphs that end a command's help, each of which starts with a heading and a colon.
fn closing_sections(command: &Command) -> Vec<(String, String)> {
    let help = command.get_after_long_help().or(command.get_after_help());
    let section = |paragraph: &str| {
        let (heading, body) = paragraph.split_once(':').expect("a paragraph with a heading");
        (heading.to_uppercase(), body.to_owned())
    };
    help.map_or_else(Vec::new, |help| help.to_string().split("\n\n").map(section).collect())
}

fn man_page(command: &Command) -> io::Result<(String, Vec<u8>)> {
    let usage = command.clone().render_usage().to_string().replace("Usage:", "");
    let man = Man::new(command.clone().override_usage(usage).subcommand_help_heading("COMMANDS"))
        .date("\"\"")
        .source(format!("{PROGRAM} {}", env!("CARGO_PKG_VERSION")));
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    // A flag or a file name that is hyphenated at the margin cannot be copied.
    page.extend(b".nh\n.ad l\n");
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_description_section(&mut page)?;
    man.render_options_section(&mut page)?;

    let mut roff = Roff::new();
    // Left to clap_mangen, these would be filled into one paragraph.
    for (heading, body) in closing_sections(command) {
        roff.control("SH", [heading.as_str()]);
        if let Some(lines) = body.strip_prefix('\n') {
            roff.control("nf", []);
            for line in lines.lines() {
                roff.text([roman(line.strip_prefix("  ").unwrap_or(line))]);
            }
            roff.control("fi", []);
        } else {
            roff.text([roman(body.trim())]);
        }
    }
    if command.has_subcommands() {
        man.render_subcommands_section(&mut page)?;
    } else {
        roff.control("SH", ["SEE ALSO"]).text([bold(PROGRAM), roman("(1)")]);
    }
    roff.to_writer(&mut page)?;
    Ok((man.get_filename(), page))
}

fn generate() -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for command in commands() {
        let (name, page) = man_page(&command).unwrap();
        files.insert(Path::new("man").join(name), page);
    }
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
        let script = files.entry(Path::new("completions").join(shell.file_name(PROGRAM)));
        clap_complete::generate(shell, &mut Cli::command(), PROGRAM, script.or_default());
    }
    files
}

#[test]
fn man_pages_and_completions_match_the_commands() {
    let (root, wanted) = (Path::new(env!("CARGO_MANIFEST_DIR")), generate());
    let mut paths: BTreeSet<_> = wanted.keys().cloned().collect();
    for folder in FOLDERS {
        let entries = fs::read_dir(root.join(folder)).into_iter().flatten();
        paths.extend(entries.map(|entry| Path::new(folder).join(entry.unwrap().file_name())));
    }
    paths.retain(|path| fs::read(root.join(path)).ok().as_ref() != wanted.get(path));
    if env::var_os(UPDATE_VARIABLE).is_none() {
        return assert!(
            paths.is_empty(),
            "{paths:?} are out of date; run `{UPDATE_VARIABLE}=1 cargo test --bin {PROGRAM} generated`"
        );
    }
    FOLDERS.iter().for_each(|folder| fs::create_dir_all(root.join(folder)).unwrap());
    for path in paths {
        match wanted.get(&path) {
            Some(bytes) => fs::write(root.join(path), bytes).unwrap(),
            None => fs::remove_file(root.join(path)).unwrap(),
        }
    }
}

#[test]
fn every_help_has_examples_of_its_command() {
    for mut command in commands() {
        let name = command.get_bin_name().unwrap_or(PROGRAM).to_owned();
        for help in [command.render_help(), command.render_long_help()] {
            let help = help.to_string();
            let examples = help.split_once("\nExamples:\n").unwrap_or_default().1;
            assert!(examples.contains(&name), "the help of `{name}` has no example of it");
        }
    }
}
