//! A wall clock that steps and syncs that fail, by way of `system.c`, and a user who is not root.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, process, thread};

use overtake::{DeadReason, PriorityQueue, SendError};

use crate::child::{Child, assigned_folder};
use crate::stall::Stall;
use crate::support::{HOUR, MINUTE, deaths, folder, normal, open, send_all, take_ready, waiting};

const CONTROLS: &str = "OVERTAKE_TEST_CONTROLS";

/// `cc` is there, because Rust links with it.
static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join("system.so");
    // Another run of these tests may be using the library.
    let new = library.with_extension(process::id().to_string());
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/durable/system.c");
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", source, "-o"]).arg(&new);
    assert!(compiler.status().unwrap().success());
    fs::rename(new, &library).unwrap();
    library
});

/// Runs `test` in a child that has `system.c` preloaded.
fn with_controls(test: impl FnOnce(&Path)) {
    if let Some(folder) = assigned_folder() {
        return test(&folder);
    }
    let (controls, folder) = (folder(), folder());
    let mut command = Command::new(env::current_exe().unwrap());
    command
        .env("LD_PRELOAD", &*LIBRARY)
        .env(CONTROLS, controls.path());
    assert!(!Child::spawn_with(command, folder.path()).finish().crashed);
}

fn control(name: &str) -> PathBuf {
    Path::new(&env::var_os(CONTROLS).unwrap()).join(name)
}

fn set_wall_clock_ahead_by(minutes: i64) {
    fs::write(control("next"), (60 * minutes).to_string()).unwrap();
    fs::rename(control("next"), control("wall_offset")).unwrap();
}

fn fail_syncs(fail: bool) {
    fs::write(control("fail_syncs"), u8::from(fail).to_string()).unwrap();
}

/// What has been synced since the last call.
fn take_synced() -> Vec<PathBuf> {
    let log = fs::read_to_string(control("synced")).unwrap();
    fs::write(control("synced"), "").unwrap();
    log.lines().map(PathBuf::from).collect()
}

fn open_with_deadlines(folder: &Path) -> PriorityQueue<u32> {
    let queue = open(folder);
    let messages = [(1, normal().ttl(HOUR)), (2, normal().delay(30 * MINUTE))];
    queue.send_batch(messages).unwrap();
    queue
}

#[track_caller]
fn assert_no_time_has_passed(queue: &PriorityQueue<u32>) {
    assert_eq!((waiting(queue), queue.stats().delayed), (vec![1, 2], 1));
}

#[test]
fn a_step_of_the_wall_clock_does_not_count_as_time_spent_down() {
    with_controls(|folder| {
        let queue = open_with_deadlines(folder);
        set_wall_clock_ahead_by(120);
        assert_no_time_has_passed(&queue);
        drop(queue);
        assert_no_time_has_passed(&open(folder));

        set_wall_clock_ahead_by(240);
        assert_eq!(deaths(&open::<u32>(folder)), [(1, DeadReason::Expired)]);
    });
}

#[test]
fn an_idle_queue_notes_a_step_of_the_wall_clock_in_case_of_a_kill() {
    with_controls(|folder| {
        let _queue = open_with_deadlines(folder);
        set_wall_clock_ahead_by(120);
        let noticed = (0..300).any(|_| {
            thread::sleep(Duration::from_millis(100));
            let killed = crate::support::copy_of(folder);
            deaths(&open::<u32>(&killed)).is_empty()
        });
        assert!(noticed);
    });
}

#[test]
fn time_goes_on_from_run_to_run_after_the_wall_clock_was_set_back() {
    with_controls(|folder| {
        drop(open_with_deadlines(folder));
        set_wall_clock_ahead_by(-120);
        assert_no_time_has_passed(&open(folder));
        set_wall_clock_ahead_by(-80);
        assert_eq!(open::<u32>(folder).stats().ready, 2);
        set_wall_clock_ahead_by(-40);
        assert_eq!(take_ready(&open::<u32>(folder)), [2]);
    });
}

#[test]
fn every_folder_that_open_makes_is_synced() {
    with_controls(|root| {
        let folder = root.canonicalize().unwrap().join("spool/sms");
        let _queue = open::<u32>(&folder);
        let synced = take_synced();
        for made_or_changed in folder.ancestors().take(3) {
            assert!(
                synced.iter().any(|it| it == made_or_changed),
                "{made_or_changed:?}"
            );
        }
    });
}

#[test]
fn a_flush_syncs_and_a_receive_does_not() {
    with_controls(|folder| {
        let queue = open::<u32>(folder);
        send_all(&queue, [1, 2]);
        let _stall = Stall::of(&queue);
        take_synced();
        assert_eq!(take_ready(&queue), [1, 2]);
        assert!(take_synced().is_empty());
        queue.flush().unwrap();
        assert!(
            take_synced()
                .iter()
                .any(|it| it.extension() == Some("log".as_ref()))
        );
    });
}

#[test]
fn a_shutdown_reports_that_its_last_sync_failed() {
    with_controls(|folder| {
        let queue = open::<u32>(folder);
        send_all(&queue, [1]);
        fail_syncs(true);
        let cause = queue.shutdown(Duration::ZERO).storage_error.unwrap();
        assert!(cause.to_string().contains("Input/output error"), "{cause}");
        assert_eq!(queue.storage_error(), Some(cause));
        fail_syncs(false);
        assert_eq!(waiting(&open::<u32>(folder)), [1]);
    });
}

#[test]
fn a_failed_sync_stops_the_queue_for_good_and_loses_nothing_confirmed() {
    with_controls(|folder| {
        let queue = open::<u32>(folder);
        send_all(&queue, [1]);
        fail_syncs(true);
        let refusal = futures::executor::block_on(queue.send_async(2, normal()));
        assert!(matches!(
            refusal,
            Err(SendError::Storage { payload: 2, .. })
        ));
        fail_syncs(false);
        assert!(queue.flush().is_err() && queue.send(3, normal()).is_err());
        assert!(queue.storage_error().is_some());
        drop(queue);
        assert_eq!(waiting(&open::<u32>(folder))[0], 1);
    });
}

#[test]
fn a_queue_opens_below_a_folder_that_it_may_not_list() {
    if let Some(home) = assigned_folder() {
        return drop(send_all(&open::<u32>(home.join("spool/sms")), [1]));
    }
    let parent = folder();
    let home = parent.path().join("home");
    fs::create_dir(&home).unwrap();
    let set_mode = |path, mode| fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    set_mode(home.as_path(), 0o777);
    set_mode(parent.path(), 0o311);

    // Root may list anything, and another user may have no other way to this program.
    let mut command = Command::new("/proc/self/exe");
    if home.metadata().unwrap().uid() == 0 {
        command.uid(65534);
    }
    Child::spawn_with(command, &home).finish();
    set_mode(parent.path(), 0o700);
    assert_eq!(waiting(&open::<u32>(home.join("spool/sms"))), [1]);
}
