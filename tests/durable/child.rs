//! Runs a test again in a child process, which takes another path through it.

use std::io::{BufRead, BufReader, Lines};
use std::path::{Path, PathBuf};
use std::process::{self, ChildStdout, Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use overtake::PriorityQueue;
use tempfile::TempDir;

use crate::support::{Payload, folder};

const FOLDER: &str = "OVERTAKE_TEST_CHILD_FOLDER";
/// Sets the child's reports apart from what the test harness prints.
const MARK: &str = "report: ";
const CASE: &str = "OVERTAKE_TEST_CHILD_CASE";
const CRASHED: i32 = 99;

/// In the child, the folder that it is to work in.
pub fn assigned_folder() -> Option<PathBuf> {
    env::var_os(FOLDER).map(PathBuf::from)
}

/// In the child, which of its test's cases it is to run.
pub fn assigned_case() -> usize {
    env::var(CASE).unwrap().parse().unwrap()
}

pub fn report(text: impl std::fmt::Display) {
    // In one piece, so that a crash of another thread cannot leave half a line.
    let line = format!("{MARK}{text}\n");
    print!("{line}");
}

/// Keeps the child, and all that it holds, alive until it is killed or its parent is gone.
pub fn wait_for_the_kill() -> ! {
    std::io::stdin().lines().count();
    process::exit(1)
}

/// Ends the child on the spot. As in a kill, nothing is dropped, and no other thread gets to finish.
pub fn crash() -> ! {
    process::exit(CRASHED)
}

/// A new folder, as a child leaves it that does `work` there and crashes holding what that returns.
pub fn after_a_crash<Held>(work: impl FnOnce(&Path) -> Held) -> TempDir {
    if let Some(folder) = assigned_folder() {
        let _held = work(&folder);
        crash();
    }
    let folder = folder();
    assert!(Child::spawn(folder.path()).finish().crashed);
    folder
}

/// Checks what a run leaves behind that ends by a crash, by a drop and by a shutdown.
pub fn after_each_ending<T: Payload>(
    run: impl Fn(&Path) -> PriorityQueue<T>,
    check: impl Fn(&Path),
) {
    check(after_a_crash(&run).path());
    let (dropped, shut_down) = (folder(), folder());
    drop(run(dropped.path()));
    check(dropped.path());
    let leftovers = run(shut_down.path()).shutdown(Duration::ZERO);
    assert_eq!(leftovers.storage_error, None);
    check(shut_down.path());
}

/// A child's run to its end.
pub struct Run {
    pub reports: Vec<String>,
    /// Whether it ended in [`crash`], and not by passing its test.
    pub crashed: bool,
}

pub struct Child {
    process: process::Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Child {
    pub fn spawn(folder: &Path) -> Self {
        Self::spawn_with(Command::new(env::current_exe().unwrap()), folder)
    }

    pub fn spawn_for_case(folder: &Path, case: usize) -> Self {
        let mut command = Command::new(env::current_exe().unwrap());
        command.env(CASE, case.to_string());
        Self::spawn_with(command, folder)
    }

    /// `setup` is a line for the shell, such as a `ulimit`.
    #[cfg(unix)]
    pub fn spawn_after(setup: &str, folder: &Path) -> Self {
        let mut shell = Command::new("sh");
        let script = format!("{setup}; exec \"$0\" \"$@\"");
        shell.args(["-c", &script]).arg(env::current_exe().unwrap());
        Self::spawn_with(shell, folder)
    }

    /// `command` must start this program.
    pub fn spawn_with(mut command: Command, folder: &Path) -> Self {
        // The harness names each test's thread after the test.
        let test = thread::current().name().unwrap().to_owned();
        let mut process = command
            .args([&test, "--exact", "--nocapture"])
            .env(FOLDER, folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let output = BufReader::new(process.stdout.take().unwrap()).lines();
        Self { process, output }
    }

    /// Waits for the next report. `None` means that the child has ended.
    pub fn next_report(&mut self) -> Option<String> {
        self.output
            .find_map(|line| Some(line.unwrap().split_once(MARK)?.1.to_owned()))
    }

    /// Waits for the child to crash or to pass its test.
    #[track_caller]
    pub fn finish(mut self) -> Run {
        let reports = std::iter::from_fn(|| self.next_report()).collect();
        let status = self.process.wait().unwrap();
        let crashed = status.code() == Some(CRASHED);
        assert!(crashed || status.success(), "the child failed: {status}");
        Run { reports, crashed }
    }

    /// Kills the child without warning, and returns the reports that were not read yet.
    pub fn kill(mut self) -> Vec<String> {
        self.process.kill().unwrap();
        std::iter::from_fn(|| self.next_report()).collect()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
