//! Runs a test again in a child process, which takes another path through it.

use std::io::{BufRead, BufReader, Lines};
use std::path::{Path, PathBuf};
use std::process::{self, ChildStdout, Command, Stdio};
use std::{env, thread};

const FOLDER: &str = "OVERTAKE_TEST_CHILD_FOLDER";
/// Sets the child's reports apart from what the test harness prints.
const MARK: &str = "report: ";

/// In the child, the folder that it is to work in.
pub fn assigned_folder() -> Option<PathBuf> {
    env::var_os(FOLDER).map(PathBuf::from)
}

pub fn report(text: impl std::fmt::Display) {
    println!("{MARK}{text}");
}

/// Keeps the child, and all that it holds, alive until it is killed or its parent is gone.
pub fn wait_for_the_kill() -> ! {
    std::io::stdin().lines().count();
    process::exit(1)
}

pub struct Child {
    process: process::Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Child {
    pub fn spawn(folder: &Path) -> Self {
        Self::spawn_with(Command::new(env::current_exe().unwrap()), folder)
    }

    /// No file of this child can grow past `blocks` of 512 bytes.
    #[cfg(unix)]
    pub fn spawn_with_file_limit(folder: &Path, blocks: u32) -> Self {
        let mut shell = Command::new("sh");
        let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" \"$@\"");
        shell.args(["-c", &script]).arg(env::current_exe().unwrap());
        Self::spawn_with(shell, folder)
    }

    fn spawn_with(mut command: Command, folder: &Path) -> Self {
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
