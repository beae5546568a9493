//! All that can be seen of the queue between two steps, held against the model.

use std::fmt::Debug;
use std::time::Duration;

use overtake::Stats;

use super::operator::recent_id;
use super::{Harness, Worker, answer, request};
use crate::model::{Id, Scope};
use crate::scenario::{NAMES, Pick};

impl Harness {
    pub(super) fn compare(&mut self) {
        let called_back: Vec<_> = self.called_back.try_iter().collect();
        let expected = std::mem::take(&mut self.model.called_back);
        assert_eq!(called_back, expected, "the callback");
        if self.model.has_left_its_folder() {
            return self.check_that_the_folder_is_left_alone();
        }
        self.compare_listings();
        self.compare_figures();
        self.compare_lookups();
    }

    fn compare_listings(&self) {
        let (waiting, in_flight, dead) = self.queue.browse(|view| {
            let dead = answer::dead_letters(view.dead_letters());
            (answer::waiting(&view), answer::in_flight(&view), dead)
        });
        assert_same(&waiting, &self.model.waiting(), "the waiting messages");
        assert_same(
            &in_flight,
            &self.model.in_flight(),
            "the messages in flight",
        );
        assert_same(&dead, &self.model.dead_letters(), "the dead letters");
    }

    fn compare_figures(&self) {
        let Self { queue, model, .. } = self;
        let stats = queue.stats();
        assert_eq!(stats, self.expected_stats());
        assert_eq!(stats.sent, accounted_for(&stats), "the totals of {stats:?}");

        assert_eq!(queue.len(), stats.waiting, "len");
        assert_eq!(queue.is_empty(), stats.waiting == 0, "is_empty");
        assert_eq!(queue.is_closed(), model.is_closed(), "is_closed");
        assert_eq!(
            queue.is_paused(),
            model.is_paused(Scope::Queue),
            "is_paused"
        );
        let is_idle = stats.waiting + stats.in_flight == 0;
        assert_eq!(queue.wait_idle_timeout(Duration::ZERO), is_idle, "idle");
    }

    fn compare_lookups(&self) {
        let Self { queue, model, .. } = self;
        for name in NAMES {
            let holder = queue.id_of(String::from(name)).map(Id::from);
            assert_eq!(holder, model.id_of(name), "the holder of key {name}");
            let stats = queue.tenant(String::from(name)).stats();
            let stats = (stats.waiting, stats.in_flight);
            assert_eq!(
                stats,
                model.tenant_stats(name),
                "the stats of tenant {name}"
            );
        }
        let recent = (0..5).map(|back| recent_id(model.last_id(), Pick(back)).1);
        for id in recent.chain(model.ids_present()) {
            let status = queue.status(request::message_id(id));
            assert_eq!(status, model.status(id), "the status of {id}");
        }
    }

    /// After a durable shutdown the messages are still counted, but they are the next queue's.
    fn check_that_the_folder_is_left_alone(&self) {
        let queue = &self.queue;
        for id in self.model.ids_present().map(request::message_id) {
            assert_eq!(queue.cancel(id), None, "cancel after a shutdown");
        }
        assert_eq!(queue.drain(), [], "drain after a shutdown");
        assert_eq!(queue.redrive(|_| true), 0, "redrive after a shutdown");
        assert_eq!(queue.take_dead_letters(), [], "letters after a shutdown");
        let listed = queue.browse(|view| view.waiting().count() + view.dead_letters().count());
        assert_eq!(listed, 0, "browse after a shutdown");

        let ageless = |mut stats: Stats| {
            (stats.oldest_ready, stats.longest_in_flight) = Default::default();
            stats
        };
        assert_eq!(ageless(queue.stats()), ageless(self.expected_stats()));
    }

    fn expected_stats(&self) -> Stats {
        let is_waiting = |worker: &&Worker| worker.receiving.is_some();
        self.model
            .stats(self.workers.iter().filter(is_waiting).count())
    }
}

/// Shows only the first difference, since the lists can be long.
fn assert_same<T: PartialEq + Debug>(listed: &[T], expected: &[T], what: &str) {
    for index in 0..listed.len().max(expected.len()) {
        assert_eq!(listed.get(index), expected.get(index), "{what}, at {index}");
    }
}

fn accounted_for(stats: &Stats) -> u64 {
    let present = stats.waiting + stats.in_flight + stats.dead_letters;
    let ended = stats.acked + stats.withdrawn + stats.replaced;
    present as u64 + ended + stats.dead_letters_taken + stats.dead_letters_dropped
}
