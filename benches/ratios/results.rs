//! The measured times of one suite, and the ratios between them.

use std::{
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use crate::{
    suite::Plan,
    support::{
        cli::Common,
        contenders::{Contender, Role},
        job::{Job, Shape},
        rounds,
        traffic::{Mix, Traffic},
    },
};

pub struct Results {
    pub cases: Vec<(Mix, Shape)>,
    pub lines: Vec<Line>,
}

pub struct Line {
    pub contender: Contender,
    /// The median ns a message in each case.
    pub times: Vec<f64>,
}

impl Results {
    pub fn measure(plan: &Plan, mixes: &[Mix], contenders: &[Contender], common: &Common) -> Self {
        let mut cases = Vec::new();
        let mut lines = Vec::from_iter(contenders.iter().map(|&contender| Line {
            contender,
            times: Vec::new(),
        }));
        for &mix in mixes {
            let traffic = Traffic::new(plan.messages, mix, common.seed);
            for &shape in &plan.shapes {
                let job = Job {
                    traffic: traffic.clone(),
                    shape,
                    capacity: plan.capacity,
                };
                let measure = |contender: &Contender| job.ns_a_message(time(contender, &job));
                let medians = rounds::medians(common.rounds, contenders, measure);
                for (line, median) in lines.iter_mut().zip(medians) {
                    line.times.push(median);
                }
                cases.push((mix, shape));
            }
        }
        Self { cases, lines }
    }

    /// For each case, the time of the fastest rival divided by that of `ours`. `None` if no rival
    /// was measured.
    pub fn ratios(&self, ours: &Line, is_rival: impl Fn(&Contender) -> bool) -> Option<Vec<f64>> {
        let ratio = |(case, time): (usize, &f64)| {
            let rivals = self.lines.iter().filter(|line| is_rival(&line.contender));
            let fastest = rivals.map(|line| line.times[case]).min_by(f64::total_cmp)?;
            Some(fastest / time)
        };
        ours.times.iter().enumerate().map(ratio).collect()
    }
}

/// Times a run on a thread of its own, because `async-priority-channel` now and then hangs with
/// all its threads asleep. Such a run is left behind and repeated; one of ours ends the program.
fn time(contender: &Contender, job: &Job) -> Duration {
    let ours = matches!(contender.role, Role::Ours(_));
    let at_worst = Duration::from_micros(2 * (job.traffic.len() * job.consumers()) as u64);
    let patience = at_worst + Duration::from_secs(if ours { 60 } else { 2 });
    let stalled = format!("{} stalled at {}", contender.name, job.shape);
    loop {
        let (report, outcome) = mpsc::channel();
        let (run, job) = (contender.time, job.clone());
        thread::spawn(move || report.send(run(&job)));
        match outcome.recv_timeout(patience) {
            Ok(time) => return time,
            Err(RecvTimeoutError::Disconnected) => panic!("{} failed", contender.name),
            Err(_) if ours => panic!("{stalled}"),
            Err(_) => eprintln!("{stalled}; trying again"),
        }
    }
}
