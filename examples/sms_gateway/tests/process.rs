//! A gateway in a process of its own, seen from outside.

use std::path::{Path, PathBuf};
use std::process::{self, Child, Command, ExitCode};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};
use toml::Table;
use ureq::Error;
use ureq::http::Request;

use crate::sms::Sms;

const CONFIG_VARIABLE: &str = "SMS_GATEWAY_CONFIG";
/// Reached only by a test that is failing.
const PATIENCE: Duration = Duration::from_secs(30);

/// Cargo builds no example binary for an example's tests, so this binary plays that part.
#[test]
#[ignore = "the other tests run this as their child process"]
fn gateway() {
    if let Some(config) = env::var_os(CONFIG_VARIABLE) {
        let exit = crate::report(crate::serve(config.as_ref()));
        process::exit(i32::from(exit != ExitCode::SUCCESS));
    }
}

/// A folder that outlives the gateways that run in it.
pub struct Site(TempDir);

impl Site {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn leftovers(&self) -> PathBuf {
        self.0.path().join("leftovers.json")
    }

    /// Starts with the shipped settings, on a free port, changed by the TOML in `changes`.
    pub fn start(&self, changes: &str) -> Gateway {
        let mut process = self.spawn(changes);
        let address = process.wait_for_log("address=");
        let address = address.split(' ').next().unwrap().to_owned();
        let config = ureq::Agent::config_builder()
            .proxy(None)
            .http_status_as_error(false)
            .timeout_global(Some(PATIENCE));
        Gateway {
            process,
            address,
            client: config.build().into(),
        }
    }

    /// The log of a start that must fail.
    pub fn fail_to_start(&self, changes: &str) -> String {
        let exit = self.spawn(changes).wait();
        assert!(!exit.success, "{}", exit.log);
        exit.log
    }

    /// Expects the next run to start with these texts, and to send them in this order.
    #[track_caller]
    pub fn assert_next_run_sends<const N: usize>(&self, texts: [&str; N]) {
        let gateway = self.start(super::QUICK);
        gateway.wait_until_idle();
        assert_eq!(gateway.stop(), texts);
    }

    fn spawn(&self, changes: &str) -> Process {
        let mut settings: Table = include_str!("../gateway.toml").parse().unwrap();
        let site = "port = 0\nfolder = 'queue'\nleftovers = 'leftovers.json'";
        for changes in [site, changes] {
            overlay(&mut settings, changes.parse().unwrap());
        }
        fs::write(self.0.path().join("gateway.toml"), settings.to_string()).unwrap();
        Process::spawn(self.0.path())
    }
}

/// Replaces top-level values, and the values inside `[provider]` and `[queue]`.
fn overlay(settings: &mut Table, changes: Table) {
    for (key, change) in changes {
        match change {
            toml::Value::Table(inner) => settings[&key].as_table_mut().unwrap().extend(inner),
            value => settings[&key] = value,
        }
    }
}

pub struct Gateway {
    process: Process,
    pub address: String,
    client: ureq::Agent,
}

impl Gateway {
    /// The status and the answer, unless the gateway has stopped listening.
    fn try_call(&self, method: &str, path: &str, body: String) -> Result<(u16, Value), Error> {
        let request = Request::builder()
            .method(method)
            .uri(format!("http://{}{path}", self.address))
            .header("content-type", "application/json");
        let mut response = self.client.run(request.body(body)?)?;
        let answer = match response.body_mut().read_to_string()?.as_str() {
            "" => Value::Null,
            text => serde_json::from_str(text).unwrap(),
        };
        Ok((response.status().as_u16(), answer))
    }

    pub fn try_post(&self, sms: &Value) -> Result<(u16, Value), Error> {
        self.try_call("POST", "/sms", sms.to_string())
    }

    pub fn put(&self, path: &str, body: Value) -> (u16, Value) {
        self.try_call("PUT", path, body.to_string()).unwrap()
    }

    pub fn delete(&self, path: &str) -> (u16, Value) {
        self.try_call("DELETE", path, String::new()).unwrap()
    }

    pub fn status(&self, id: u64) -> Value {
        self.get_json(&format!("/sms/{id}"))["status"].take()
    }

    /// The value of the metric with this name and these labels.
    pub fn metric(&self, name: &str) -> f64 {
        let metrics = self.get("/metrics");
        let value = metrics.lines().find_map(|line| line.strip_prefix(name));
        value.expect(&metrics).trim().parse().unwrap()
    }

    pub fn post(&self, sms: &Value) -> (u16, Value) {
        self.try_post(sms).unwrap()
    }

    /// Posts an SMS that must be accepted, and returns its id.
    pub fn accept(&self, sms: &Value) -> u64 {
        let (status, answer) = self.post(sms);
        assert_eq!(status, 202, "{answer}");
        answer["id"].as_u64().unwrap()
    }

    pub fn get(&self, path: &str) -> String {
        let request = self.client.get(format!("http://{}{path}", self.address));
        request.call().unwrap().body_mut().read_to_string().unwrap()
    }

    pub fn get_json(&self, path: &str) -> Value {
        serde_json::from_str(&self.get(path)).unwrap()
    }

    pub fn wait_for(&self, stat: &str, at_least: usize) {
        eventually(stat, || {
            (self.get_json("/stats")[stat].as_u64().unwrap() >= at_least as u64).then_some(())
        });
    }

    pub fn wait_until_none_waits(&self) {
        eventually("an empty queue", || {
            (self.get_json("/stats")["waiting"] == 0).then_some(())
        });
    }

    pub fn wait_until_idle(&self) {
        eventually("an idle queue", || {
            let stats = self.get_json("/stats");
            (stats["waiting"] == 0 && stats["in_flight"] == 0).then_some(())
        });
    }

    pub fn signal(&self, name: &str) {
        let pid = self.process.child.id().to_string();
        let kill = Command::new("sh")
            .args(["-c", "kill -s $0 $1", name, &pid])
            .status();
        assert!(kill.unwrap().success());
    }

    pub fn wait(self) -> Exit {
        self.process.wait()
    }

    /// Sends SIGKILL, and returns the texts that went out.
    pub fn kill(self) -> Vec<String> {
        self.signal("KILL");
        self.wait().sent
    }

    /// Sends SIGTERM, expects a clean end, and returns the texts that went out.
    pub fn stop(self) -> Vec<String> {
        self.signal("TERM");
        let exit = self.wait();
        assert!(exit.success, "{}", exit.log);
        exit.sent
    }
}

pub struct Exit {
    pub success: bool,
    /// The texts that the provider sent, in order.
    pub sent: Vec<String>,
    pub log: String,
}

/// Its output goes to files, which cannot fill up and stall it as pipes can.
struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    fn spawn(folder: &Path) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let child = Command::new(env::current_exe().unwrap())
            .args([
                "tests::process::gateway",
                "--exact",
                "--ignored",
                "--nocapture",
                "--quiet",
            ])
            .current_dir(folder)
            .env(CONFIG_VARIABLE, "gateway.toml")
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap())
            .spawn()
            .unwrap();
        Self {
            child,
            stdout,
            stderr,
        }
    }

    /// The rest of the first whole line of the log that has `marker`.
    fn wait_for_log(&mut self, marker: &str) -> String {
        eventually(marker, || {
            let log = fs::read_to_string(&self.stderr).unwrap();
            assert_eq!(self.child.try_wait().unwrap(), None, "{log}");
            let (_, rest) = log.split_once(marker)?;
            Some(rest.split_once('\n')?.0.to_owned())
        })
    }

    fn wait(mut self) -> Exit {
        let status = eventually("the exit", || self.child.try_wait().unwrap());
        let output = fs::read_to_string(&self.stdout).unwrap();
        // The test harness prints its heading to the same stream.
        let sent = output
            .lines()
            .filter(|line| line.starts_with('{'))
            .map(|line| {
                let sms: Sms = serde_json::from_str(line).unwrap();
                sms.text
            });
        Exit {
            success: status.success(),
            sent: sent.collect(),
            log: fs::read_to_string(&self.stderr).unwrap(),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub fn eventually<T>(what: &str, mut poll: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = poll() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(5));
    }
}
