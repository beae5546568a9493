//! Eager dispatch replays what real brokers did. See `tests/data/README.md`.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Deserialize;

use crate::support::*;

#[derive(Deserialize)]
struct Trace {
    name: String,
    order: String,
    steps: Vec<Step>,
    remaining: Vec<u32>,
    dead: Vec<u32>,
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "lowercase")]
enum Step {
    Send {
        id: u32,
        priority: u8,
    },
    Subscribe {
        consumer: String,
        prefetch: usize,
        ack: String,
    },
    Recv {
        consumer: String,
        id: Option<u32>,
    },
    Ack {
        consumer: String,
        id: u32,
    },
    Nack {
        consumer: String,
        id: u32,
    },
    Reject {
        consumer: String,
        id: u32,
    },
    Close {
        consumer: String,
    },
}

struct Client {
    consumer: Consumer<u32>,
    mode: AckMode,
    held: BTreeMap<u32, Delivery<u32>>,
}

impl Client {
    fn close(self) {
        if self.mode == AckMode::Cumulative {
            drop((self.held, self.consumer));
        } else {
            drop((self.consumer, self.held));
        }
    }
}

struct Replay {
    queue: PriorityQueue<u32>,
    clients: HashMap<String, Client>,
    received: HashSet<u32>,
}

impl Replay {
    fn new(order: &str) -> Self {
        let order = match order {
            "priority" => Order::Priority,
            "fifo" => Order::Fifo,
            other => panic!("unknown order {other:?}"),
        };
        let (queue, _, _) = setup_for(|b| b.order(order).max_redeliveries(u32::MAX));
        Self {
            queue,
            clients: HashMap::new(),
            received: HashSet::new(),
        }
    }

    fn client(&mut self, name: &str) -> &mut Client {
        self.clients.get_mut(name).expect("a subscribed consumer")
    }

    fn held(&mut self, name: &str, id: u32) -> Delivery<u32> {
        self.client(name).held.remove(&id).expect("a held delivery")
    }

    fn play(&mut self, step: Step, place: &str) {
        match step {
            Step::Send { id, priority } => {
                self.queue
                    .send(id, Priority::new(priority).unwrap())
                    .unwrap();
            }
            Step::Subscribe {
                consumer: name,
                prefetch,
                ack,
            } => {
                let mode = match ack.as_str() {
                    "individual" => AckMode::Individual,
                    "cumulative" => AckMode::Cumulative,
                    other => panic!("{place}: unknown ack mode {other:?}"),
                };
                let consumer = attach(&self.queue, |c| {
                    c.dispatch(Dispatch::Eager)
                        .prefetch(prefetch)
                        .ack_mode(mode)
                });
                let held = BTreeMap::new();
                self.clients.insert(
                    name,
                    Client {
                        consumer,
                        mode,
                        held,
                    },
                );
            }
            Step::Recv { consumer, id } => {
                let delivery = self.client(&consumer).consumer.try_recv().ok();
                assert_eq!(delivery.as_deref(), id.as_ref(), "{place}");
                if let Some(delivery) = delivery {
                    let seen_before = !self.received.insert(*delivery);
                    assert_eq!(delivery.is_redelivered(), seen_before, "{place}");
                    self.client(&consumer).held.insert(*delivery, delivery);
                }
            }
            Step::Ack { consumer, id } => {
                assert_eq!(self.held(&consumer, id).ack(), Ok(id), "{place}")
            }
            Step::Nack { consumer, id } => self.held(&consumer, id).nack().expect(place),
            Step::Reject { consumer, id } => {
                self.held(&consumer, id).reject("rejected").expect(place)
            }
            Step::Close { consumer } => self.clients.remove(&consumer).expect(place).close(),
        }
    }
}

#[test]
fn every_recorded_trace_replays_exactly() {
    let lines = include_str!("../data/broker_traces.jsonl").lines();
    assert_eq!(lines.clone().count(), 124);
    for line in lines {
        let trace: Trace = serde_json::from_str(line).unwrap();
        let name = trace.name;
        let mut replay = Replay::new(&trace.order);
        for (index, step) in trace.steps.into_iter().enumerate() {
            replay.play(step, &format!("{name}, step {index}"));
        }
        let q = replay.queue;
        assert_eq!(work_off(&mut q.consumer()), trace.remaining, "{name}");
        let mut dead = Vec::from_iter(q.take_dead_letters().iter().map(|d| d.payload));
        dead.sort_unstable();
        assert_eq!(dead, trace.dead, "{name}");
        assert_eq!(counts(&q).in_flight, 0, "{name}");
    }
}
