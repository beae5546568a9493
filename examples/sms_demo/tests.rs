use clap::Parser;

use crate::experiment::{self, Setup, Sms, Traffic, urgent_places};
use crate::flags::Flags;

fn runs(backlog: u32, urgent: u32) -> [Vec<Sms>; 5] {
    Setup::COMPARED
        .map(|setup| experiment::run(setup, Traffic { backlog, urgent }, |_, _| Ok(())).unwrap())
}

fn places(backlog: u32, urgent: u32) -> [Vec<u32>; 5] {
    runs(backlog, urgent).map(|sent| urgent_places(&sent))
}

fn parse(flags: &str) -> Result<Flags, clap::Error> {
    Flags::try_parse_from(["sms_demo"].into_iter().chain(flags.split_whitespace()))
}

fn output(flags: &str) -> String {
    let mut out = Vec::new();
    crate::demo(&parse(flags).unwrap(), &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn every_run_gives_the_places_seen_on_real_brokers() {
    for _ in 0..20 {
        assert_eq!(places(50, 1), [[51], [51], [13], [4], [4]]);
    }
}

#[test]
fn a_longer_backlog_delays_only_those_who_buffer_it() {
    assert_eq!(
        places(600, 2),
        [[601, 602], [601, 602], [13, 14], [4, 5], [4, 5]]
    );
}

#[test]
fn the_shortest_backlog_leaves_nothing_to_overtake() {
    assert_eq!(places(3, 1), [[4]; 5]);
}

#[test]
fn every_ordinary_sms_goes_out_once_and_in_order() {
    for mut sent in runs(50, 1) {
        sent.retain(|&sms| sms != Sms::Urgent(1));
        assert_eq!(sent, (1..=50).map(Sms::Ordinary).collect::<Vec<_>>());
    }
}

#[test]
fn the_chart_shows_strip_place_and_wait() {
    let output = output("");
    let chart = "\
queue    limit  order of sending: · ordinary, █ urgent              place   wait
FIFO      1000  ··················································█    51   24 s
broker    1000  ··················································█    51   24 s
broker      10  ············█······································    13    5 s
broker       1  ···█···············································     4  0.5 s
overtake  1000  ···█···············································     4  0.5 s
";
    assert!(output.contains(chart), "{output}");
}

#[test]
fn small_customers_take_turns_with_a_campaign_only_as_tenants() {
    let output = output("--tenants");
    let picture = "\
Without tenants
  ··················································AABBCC
  A: places 51 and 52, a wait of up to 24.5 s
  B: places 53 and 54, a wait of up to 25.5 s
  C: places 55 and 56, a wait of up to 26.5 s

With tenants
  ····ABC·ABC·············································
  A: places 5 and 9, a wait of up to 3 s
  B: places 6 and 10, a wait of up to 3.5 s
  C: places 7 and 11, a wait of up to 4 s
";
    assert!(output.ends_with(picture), "{output}");
}

#[test]
fn a_longer_campaign_delays_no_tenant() {
    let output = output("--tenants --backlog 600");
    assert!(output.contains("C: places 605 and 606"), "{output}");
    assert!(output.contains("C: places 7 and 11"), "{output}");
}

#[test]
fn a_chosen_setup_logs_every_call() {
    let output = output("--backlog 600 --dispatch eager --flow-limit 10 --time-per-sms 0s");
    let calls: Vec<_> = output
        .lines()
        .filter(|line| line.contains(" s  call "))
        .collect();
    assert_eq!(calls.len(), 601);
    assert!(calls[12].ends_with("URGENT 1"), "{output}");
}

#[test]
fn a_bad_value_is_an_error_that_names_its_flag() {
    for (flag, value) in [
        ("--backlog", "2"),
        ("--backlog", "-1"),
        ("--urgent", "0"),
        ("--flow-limit", "0"),
        ("--dispatch", "lazy"),
        ("--time-per-sms", "5"),
        ("--time-per-sms", "1000years"),
    ] {
        let error = parse(&format!("{flag} {value}")).unwrap_err().to_string();
        assert!(
            error.contains(&format!("invalid value '{value}' for '{flag}")),
            "{error}"
        );
    }
}
