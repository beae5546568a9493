//! Which folders open, who can read them, and when they are free again.

use std::fs;
use std::time::Duration;

use overtake::{MessageId, OpenErrorKind, Priority, PriorityQueue};

use crate::child::after_a_crash;
use crate::support::{
    HOUR, builder, files, folder, normal, open, places_of, refusal, send_all, take_ready, waiting,
};

#[test]
fn a_missing_folder_is_created_with_its_parents() {
    let root = folder();
    let path = root.path().join("spool/größe 1");
    open(&path).send(1, Priority::NORMAL).unwrap();
    assert_eq!(waiting(&open::<u32>(&path)), [1]);
}

#[test]
fn what_systems_leave_in_folders_is_ignored_and_left_alone() {
    let litter = [
        ".DS_Store",
        "Thumbs.db",
        "._overtake.0000000000000000.log",
        "._overtake.head",
        ".nfs0001",
        ".gitkeep",
        "lost+found/#12",
    ];
    let folder = folder();
    fs::create_dir(folder.path().join("lost+found")).unwrap();
    let litter = litter.map(|name| folder.path().join(name));
    litter.iter().for_each(|file| fs::write(file, "x").unwrap());

    open(&folder).send(1, Priority::NORMAL).unwrap();
    assert_eq!(take_ready(&open::<u32>(&folder)), [1]);
    assert!(builder::<u32>().salvage(&folder).unwrap().1.is_empty());
    assert!(litter.iter().all(|file| fs::read(file).unwrap() == b"x"));
}

#[cfg(unix)]
#[test]
fn only_the_owner_can_read_what_a_queue_makes() {
    use std::os::unix::fs::PermissionsExt;

    use crate::child::{Child, assigned_folder};
    use crate::support::damage;

    if let Some(root) = assigned_folder() {
        let folder = root.join("spool/sms");
        send_all(&open(&folder), ["secret".to_owned(), "x".repeat(1 << 20)]);
        damage("secret", &folder);
        return drop(builder::<String>().salvage(&folder).unwrap());
    }
    let root = folder();
    Child::spawn_after("umask 0", root.path()).finish();
    let files = files(root.path());
    assert!(files.len() > 4);
    for file in files {
        for path in file.ancestors().take_while(|path| *path != root.path()) {
            let mode = path.metadata().unwrap().permissions().mode();
            assert_eq!(mode & 0o077, 0, "{path:?}");
        }
    }
}

#[test]
fn an_empty_queue_leaves_no_payload_in_its_folder() {
    type Removal = fn(&PriorityQueue<String>, MessageId);
    let removals: [Removal; 4] = [
        |queue, _| assert_eq!(take_ready(queue).len(), 1),
        |queue, id| assert!(queue.cancel(id).is_some()),
        |queue, _| assert_eq!(queue.drain().len(), 1),
        |queue, id| {
            let delivery = queue.consumer().recv().unwrap();
            delivery.reject("cannot send code 4711").unwrap();
            assert!(queue.discard_dead_letter(id));
        },
    ];
    for (case, remove) in removals.into_iter().enumerate() {
        let folder = folder();
        // What counts against the rate limit outlasts the message.
        let queue = builder().rate_limit(9, HOUR).open(&folder).unwrap();
        let options = normal().coalesce_key("code 4711");
        queue.send("old code 4711".into(), options.clone()).unwrap();
        let id = queue.send("new code 4711".into(), options).unwrap();
        assert_ne!(places_of("code 4711", folder.path()), []);
        remove(&queue, id);
        if case % 2 == 0 {
            assert_eq!(queue.shutdown(Duration::ZERO).storage_error, None);
        } else {
            drop(queue);
        }
        assert_eq!(places_of("code 4711", folder.path()), [], "case {case}");
    }
}

#[test]
fn a_clean_end_removes_the_payloads_that_a_crash_left_behind() {
    let folder = after_a_crash(|folder| {
        let queue = open(folder);
        send_all(&queue, ["code 4711".to_owned()]);
        assert_eq!(queue.drain().len(), 1);
        queue
    });
    drop(open::<String>(&folder));
    assert_eq!(places_of("code 4711", folder.path()), []);
}

#[test]
fn a_folder_that_holds_something_else_is_refused_and_untouched() {
    let folder = folder();
    let notes = folder.path().join("notes.txt");
    fs::write(&notes, "mine").unwrap();

    let error = builder::<u32>().open(&folder).unwrap_err();
    assert!(matches!(error.kind(), OpenErrorKind::NotAQueue(name) if name == "notes.txt"));
    assert_eq!(error.folder(), folder.path());
    assert!(error.to_string().contains("notes.txt"), "{error}");
    assert_eq!(files(folder.path()), [notes]);
}

#[test]
fn a_file_in_place_of_the_folder_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    assert!(matches!(refusal::<u32>(&file), OpenErrorKind::Io(_)));
}

#[test]
fn a_newer_format_is_refused() {
    let folder = folder();
    drop(open::<u32>(&folder));
    fs::write(
        folder.path().join("overtake.format"),
        "overtake queue, format 3\n",
    )
    .unwrap();
    assert!(matches!(
        refusal::<u32>(&folder),
        OpenErrorKind::NewerFormat(3)
    ));
}

#[test]
fn a_bad_setting_is_refused_before_the_folder_is_touched() {
    let folder = folder();
    let error = builder::<u32>().capacity(0).open(&folder).unwrap_err();
    assert!(matches!(error.kind(), OpenErrorKind::Config(bad) if bad.setting() == "capacity"));
    assert!(files(folder.path()).is_empty());
}

#[test]
fn a_creation_that_was_cut_short_starts_again() {
    let folder = folder();
    fs::write(folder.path().join("overtake.unfinished"), "").unwrap();
    fs::create_dir(folder.path().join("store")).unwrap();
    fs::write(folder.path().join("store/0.jnl"), "").unwrap();

    open(&folder).send(1, Priority::NORMAL).unwrap();
    assert_eq!(waiting(&open::<u32>(&folder)), [1]);
}

#[test]
fn a_second_opener_is_refused_and_the_first_carries_on() {
    let folder = folder();
    let first = open(&folder);
    assert!(matches!(refusal::<u32>(&folder), OpenErrorKind::InUse));
    first.send(1, Priority::NORMAL).unwrap();
    drop(first);
    assert_eq!(waiting(&open::<u32>(&folder)), [1]);
}

#[test]
fn shutdown_keeps_the_messages_on_disk_and_frees_the_folder() {
    let folder = folder();
    let queue = open(&folder);
    queue
        .send_batch([1, 2, 3].map(|n| (n, Priority::NORMAL)))
        .unwrap();
    let mut consumer = queue.consumer();
    consumer.recv().unwrap().ack().unwrap();
    consumer.recv().unwrap().reject("no").unwrap();

    let leftovers = queue.shutdown(Duration::ZERO);
    assert!(leftovers.waiting.is_empty() && leftovers.dead.is_empty());
    let reopened = open::<u32>(&folder);
    assert_eq!(waiting(&reopened), [3]);
    assert_eq!(reopened.stats().dead_letters, 1);
}

#[test]
fn a_consumer_that_outlives_the_queue_handle_still_acks_to_disk() {
    let folder = folder();
    let queue = open(&folder);
    queue
        .send_batch([1, 2].map(|n| (n, Priority::NORMAL)))
        .unwrap();
    let mut consumer = queue.consumer();
    drop(queue);
    let delivery = consumer.recv().unwrap();
    drop(consumer);
    delivery.ack().unwrap();
    assert_eq!(waiting(&open::<u32>(&folder)), [2]);
}
