//! What a report on `llc`, `opt` or `clang` needs: the guilty pass, and reduced IR as a lit test.

use super::command::{INPUT, OUTPUT_FLAGS, UserCommand, file_name, is_executable};
use super::input_file::{InputFile, OWN_BYTES};
use super::inputs::Reader;
use super::variations::try_command;
use crate::oracle::{Lab, Status};
use crate::suspect::Suspect;
use diverge_reducer::Language;
use diverge_triage::finding::Condition;
use diverge_triage::{Attachment, Scrubber, render};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

const FRONT_ENDS: [&str; 3] = ["clang", "clang++", "clang-dxc"];
const IR_TOOLS: [&str; 2] = ["llc", "opt"];
const BISECT_FLAG: &str = "-opt-bisect-limit";
const NO_LIMIT: u32 = i32::MAX as u32 - 1;

fn is_front_end(command: &UserCommand) -> bool {
    FRONT_ENDS.contains(&command.tool().as_str())
}

pub fn is_llvm(command: &UserCommand) -> bool {
    is_front_end(command) || IR_TOOLS.contains(&command.tool().as_str())
}

fn strings<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(Into::into).into()
}

pub fn version(command: &UserCommand) -> Option<String> {
    let ask = || Command::new(&command.program).arg("--version").stdin(Stdio::null()).output().ok();
    let answer = is_llvm(command).then(ask)??.stdout;
    String::from_utf8_lossy(&answer).lines().find(|line| line.contains("version")).map(|line| line.trim().to_owned())
}

/// The numbers and names in lines such as `BISECT: running pass (7) instcombine on main`.
fn passes_run(log: &str) -> impl Iterator<Item = (u32, &str)> {
    log.lines().filter_map(|line| {
        let (number, rest) = line.strip_prefix("BISECT: running pass (")?.split_once(") ")?;
        Some((number.parse().ok()?, rest.rsplit_once(" on ").map_or(rest, |(name, _)| name)))
    })
}

/// Finds the first optional pass with which the failure shows. It is blamed unless the log names another.
pub fn bisect_passes(suspect: &mut Suspect, file: &InputFile, command: &UserCommand, lab: &mut Lab) -> Vec<Condition> {
    let Some((condition, pass)) = is_llvm(command).then(|| first_guilty(suspect, file, command, lab)).flatten() else {
        return Vec::new();
    };
    // The verifier only finds what another pass broke.
    if suspect.failure.pass.as_ref().is_none_or(|own| own.to_lowercase().contains("verif")) {
        suspect.failure.pass = pass.or(suspect.failure.pass.take());
    }
    vec![condition]
}

fn first_guilty(
    suspect: &Suspect,
    file: &InputFile,
    command: &UserCommand,
    lab: &mut Lab,
) -> Option<(Condition, Option<String>)> {
    let mut run = |limit: u32| {
        let forward = is_front_end(command).then(|| "-mllvm".to_owned());
        let words = command.words().iter().cloned().chain(forward).chain([format!("{BISECT_FLAG}={limit}")]);
        try_command(suspect, file, &command.with_words(words.collect()).ok()?, lab)
    };
    let (_, mut log) = run(NO_LIMIT).filter(|(status, _)| *status == Status::Failing)?;
    let (mut good, mut bad) = (0, passes_run(&log).last()?.0);
    let mut outcome = run(good)?.0;
    if outcome == Status::Failing {
        return Some((Condition { change: format!("skip every optional pass: {BISECT_FLAG}=0"), outcome }, None));
    }
    while bad > good + 1 {
        let middle = good.midpoint(bad);
        match run(middle)? {
            (Status::Failing, latest) => (bad, log) = (middle, latest + &log),
            (status, _) => (good, outcome) = (middle, status),
        }
    }
    let pass = passes_run(&log).find(|(number, _)| *number == bad).map(|(_, name)| name.to_owned());
    let name = pass.clone().unwrap_or_else(|| format!("number {bad}"));
    Some((Condition { change: format!("stop before the pass {name}: {BISECT_FLAG}={good}"), outcome }, pass))
}

/// The words without those that say where the output goes.
fn without_output(words: &[String]) -> Vec<String> {
    let is_flag = |index: usize| OUTPUT_FLAGS.contains(&words[index].as_str());
    let is_kept =
        |&index: &usize| !is_flag(index) && (index == 0 || !is_flag(index - 1)) && !words[index].starts_with("-o=");
    (0..words.len()).filter(is_kept).map(|index| words[index].clone()).collect()
}

/// Another program of the same LLVM: `llc-22` for `clang-22`.
fn sibling(command: &UserCommand, tool: &str) -> Option<String> {
    let beside = command.program.with_file_name(file_name(&command.program).replacen(&command.tool(), tool, 1));
    let installed = command.program.canonicalize().ok()?.with_file_name(tool);
    [beside, installed].into_iter().find(|path| is_executable(path))?.into_os_string().into_string().ok()
}

/// Pairs of a command that writes IR to `output` and one that may fail on that IR in the same way.
fn ways_to_ir(command: &UserCommand, output: &str) -> Vec<(Vec<String>, Vec<String>)> {
    let words = without_output(command.words());
    if !is_front_end(command) {
        let disassemble = sibling(command, "llvm-dis").map(|tool| strings([&tool, INPUT, "-o", output]));
        return Vec::from_iter(
            disassemble.map(|disassemble| (disassemble, [words, strings(["-o", "/dev/null"])].concat())),
        );
    }
    let is_dxc = command.tool() == "clang-dxc" || words.iter().any(|word| word == "--driver-mode=dxc");
    let emit = match is_dxc {
        true => [words.clone(), strings(["-Xclang", "-emit-llvm", "-Fc", output])].concat(),
        false => [words.clone(), strings(["-S", "-emit-llvm", "-o", output])].concat(),
    };
    let given = words.iter().rfind(|word| word.starts_with("-O") && word.len() == 3).map(String::as_str);
    let level = match given.unwrap_or(if is_dxc { "-O3" } else { "-O0" }) {
        "-Od" => "-O0",
        level => level,
    };
    let forwarded = words.windows(2).filter(|pair| pair[0] == "-mllvm").map(|pair| pair[1].clone());
    let consumer = |tool: &str, level: &str| {
        Some(
            [strings([&sibling(command, tool)?, level, INPUT, "-o", "/dev/null"]), forwarded.clone().collect()]
                .concat(),
        )
    };
    let unoptimized = [emit.clone(), strings(["-Xclang", "-disable-llvm-passes"])].concat();
    let code_level = if level.ends_with(|c: char| c.is_ascii_digit()) { level } else { "-O2" };
    let ways = [(unoptimized, consumer("opt", level)), (emit, consumer("llc", code_level))];
    ways.into_iter().filter_map(|(producer, consumer)| Some((producer, consumer?))).collect()
}

/// IR with the `llc` or `opt` command that fails on it. That of a source file or of bitcode is made and reduced here.
pub fn lit_test(
    suspect: &Suspect,
    file: &InputFile,
    command: &Arc<UserCommand>,
    reader: &Reader,
    time: Duration,
    lab: &mut Lab,
) -> Option<Attachment> {
    let test = |command: &UserCommand, ir: &[u8]| {
        let words =
            [vec![command.tool()], without_output(&command.words()[1..]), strings(["-o", "/dev/null"])].concat();
        let scrubber = Scrubber::from_environment();
        let words: Vec<String> = words.iter().map(|word| scrubber.paths(word)).collect();
        render::lit_test(&words, std::str::from_utf8(ir).ok()?)
    };
    if !is_llvm(command) {
        return None;
    }
    if file.language() == Language::LlvmIr && !is_front_end(command) {
        return test(command, &file.bytes);
    }
    let folder = tempfile::tempdir().ok()?;
    let output = std::path::absolute(folder.path().join("output.ll")).ok()?;
    ways_to_ir(command, output.to_str()?).into_iter().find_map(|(producer, consumer)| {
        let (producer, consumer) = (command.with_words(producer).ok()?, command.with_words(consumer).ok()?);
        file.run(&producer, &producer.route, lab).ok()?.into_result::<()>().ok()?;
        let ir = std::fs::read(&output).ok()?;
        let ir =
            InputFile { name: "input.ll".into(), bytes: ir, command: Some(consumer.clone()), ..InputFile::default() };
        try_command(suspect, &ir, &consumer, lab).filter(|(status, _)| *status == Status::Failing)?;
        let mut on_ir = suspect.moved_to(consumer.route.clone());
        on_ir.case = Arc::new(reader.for_reduction(&ir).ok()?);
        // What was reached when time ran out still fails.
        _ = on_ir.minimize(lab, Instant::now() + time);
        lab.runner.set_time_scale(1.0);
        test(&consumer, &on_ir.case.emit(OWN_BYTES)?)
    })
}
