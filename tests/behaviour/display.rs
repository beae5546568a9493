//! What people read in their logs.

use crate::support::*;

#[test]
fn stats_read_as_one_line_that_adds_up() {
    let (q, mut c, _) = setup(|b| b.dead_letter_limit(1));
    assert_eq!(
        q.stats().to_string(),
        "0 sent: 0 waiting, 0 in flight, 0 acked, 0 dead"
    );
    send(&q, expiring(P4, 0), ["dropped", "dropped", "taken"]);
    q.take_dead_letters();
    send(&q, expiring(P4, 0), ["dead"]);
    let [cancelled, ..] = send(&q, P1, ["low"; 3]);
    q.cancel(cancelled).unwrap();
    send(&q, P9, ["urgent"; 3]);
    let [acked, _held] = take_all(&mut c, ["urgent"; 2]);
    acked.ack().unwrap();
    assert_eq!(
        q.stats().to_string(),
        "10 sent: 3 waiting (p9: 1, p1: 2), 1 in flight, 1 acked, 1 dead, \
         1 withdrawn, 1 dead and taken, 2 dead and dropped"
    );
}

#[test]
fn reasons_for_death_read_as_words() {
    let reasons = [TooManyRedeliveries, Rejected, Expired, Evicted].map(|r| r.to_string());
    assert_eq!(
        reasons,
        ["too many redeliveries", "rejected", "expired", "evicted"]
    );
}

#[test]
fn a_config_error_gives_the_setting_the_value_and_what_is_allowed() {
    let error = Queue::builder().capacity(0).build().unwrap_err();
    assert_eq!(error.to_string(), "invalid capacity 0: expected at least 1");
    assert!(format!("{error:?}").contains(&error.to_string()));
    assert_eq!(error, Queue::builder().capacity(0).build().unwrap_err());
    assert_ne!(
        error,
        Queue::builder().max_in_flight(0).build().unwrap_err()
    );
}

#[test]
fn debug_output_describes_a_value_and_leaves_payloads_out() {
    let (q, mut c, clock) = plain();
    send(&q, P7, ["secret"; 4]);
    clock.advance(secs(5));
    let (delivery, batch) = (take(&mut c, "secret"), c.recv_batch(2).unwrap());
    for (shown, expected) in [
        (format!("{q:?}"), "PriorityQueue"),
        (format!("{c:?}"), "Consumer"),
        (format!("{delivery:?}"), "redelivery_count: 0"),
        (format!("{batch:?}"), "len: 2"),
        (format!("{clock:?}"), "5s"),
        (
            format!("{:?}", delayed(P4, 3).group("customer")),
            "customer",
        ),
        (format!("{:?}", Queue::builder().capacity(77)), "77"),
        (format!("{:?}", SendError::Full("secret")), "Full"),
        (q.browse(|view| format!("{view:?}")), "View"),
    ] {
        assert!(
            shown.contains(expected) && !shown.contains("secret"),
            "{shown}"
        );
    }
}

#[test]
fn debug_output_shows_the_names_of_a_queue_and_a_tenant() {
    let (q, _c, _) = setup(|b| b.name("sms"));
    assert_eq!(format!("{q:?}"), r#"PriorityQueue { name: "sms", .. }"#);
    assert_eq!(
        format!("{:?}", q.tenant("acme")),
        r#"Tenant { name: "acme", .. }"#
    );
}

#[test]
fn statuses_and_outcomes_read_as_words() {
    assert_eq!(Status::InFlightOrGone.to_string(), "in flight or gone");
    assert_eq!(Outcome::Dead(Expired).to_string(), "dead: expired");
    assert_eq!(Outcome::NotSent.to_string(), "not sent");
}
