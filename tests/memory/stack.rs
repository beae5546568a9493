//! In a debug build every move of a payload takes its size of the stack. An overflow ends the
//! process, so each test has one of its own.

use std::thread;
use std::time::Duration;

use futures::executor::block_on;
use overtake::{
    AckMode, Backoff, Consumer, ConsumerConfig, Dispatch, ManualClock, Overflow, PriorityQueue,
    QueueBuilder, SendOptions,
};

use crate::{HOUR, NORMAL, alone};

const SIZE: usize = 32 * 1024;
const DEFAULT_STACK: usize = 2 << 20;
/// What a send and a receive take with crossbeam-channel.
const CHANNELS_STACK: usize = 17 * SIZE;

type Large = [u8; SIZE];
type Queue = PriorityQueue<Large>;
type Scene = fn(&Queue, &mut Consumer<Large>);

/// Plays each scene on a thread with so much stack, and on a queue that holds two messages.
fn play(stack: usize, settings: fn(QueueBuilder<Large>) -> QueueBuilder<Large>, scenes: &[Scene]) {
    for options in [
        NORMAL.into(),
        SendOptions::new(NORMAL).tenant("a").ttl(HOUR),
    ] {
        for &scene in scenes {
            let queue = settings(Queue::builder().backoff(Backoff::none()))
                .build()
                .unwrap();
            queue
                .send_batch(vec![([7; SIZE], options.clone()); 2])
                .unwrap();
            let mut consumer = queue.consumer();
            let thread = thread::Builder::new().stack_size(stack);
            let playing = thread.spawn(move || scene(&queue, &mut consumer));
            playing.unwrap().join().unwrap();
        }
    }
}

#[test]
fn send_recv_and_ack_take_at_most_twice_the_stack_of_a_channel() {
    let scene: Scene = |queue, consumer| {
        queue.send([7; SIZE], NORMAL).unwrap();
        assert_eq!(consumer.recv().unwrap().ack().unwrap()[0], 7);
    };
    alone(|| play(2 * CHANNELS_STACK, |it| it, &[scene]));
}

const SENDING: &[Scene] = &[
    |queue, _| assert!(queue.try_send([7; SIZE], NORMAL).is_ok()),
    |queue, _| assert!(queue.send_timeout([7; SIZE], NORMAL, HOUR).is_ok()),
    |queue, _| assert!(queue.send_batch([([7; SIZE], NORMAL)]).is_ok()),
    |queue, _| assert!(block_on(queue.send_async([7; SIZE], NORMAL)).is_ok()),
    |queue, _| assert!(block_on(queue.send_batch_async([([7; SIZE], NORMAL)])).is_ok()),
    |queue, _| {
        let options = SendOptions::new(NORMAL).coalesce_key("k").group("g");
        assert!(queue.send([7; SIZE], options.clone()).is_ok());
        assert!(queue.send_batch([([7; SIZE], options)]).is_ok());
    },
    |queue, _| {
        queue.close();
        assert!(queue.send([7; SIZE], NORMAL).is_err());
    },
];

const RECEIVING: &[Scene] = &[
    |_, consumer| assert!(consumer.try_recv().unwrap().ack().is_ok()),
    |_, consumer| consumer.recv_timeout(HOUR).unwrap().nack().unwrap(),
    |_, consumer| consumer.iter().next().unwrap().release().unwrap(),
    |_, consumer| consumer.recv().unwrap().reject("bad").unwrap(),
    |_, consumer| assert!(block_on(consumer.recv_async()).is_ok()),
    |_, consumer| assert!(consumer.recv_batch(2).unwrap().ack().is_ok()),
    |_, consumer| assert_eq!(consumer.try_recv_batch(2).unwrap().into_iter().count(), 2),
    |_, consumer| {
        block_on(consumer.recv_batch_async(2))
            .unwrap()
            .nack()
            .unwrap()
    },
    |queue, consumer| {
        queue.close();
        consumer.run(|_| Ok(())).unwrap();
    },
    |queue, consumer| {
        queue.close();
        consumer.run(|_| Err("no".into())).unwrap();
    },
    |queue, consumer| {
        queue.close();
        block_on(consumer.run_async(async |_| Ok(()))).unwrap();
    },
    |queue, _| {
        let config = ConsumerConfig::new().dispatch(Dispatch::Eager);
        let mut consumer = queue.consumer_with(config.ack_mode(AckMode::Auto)).unwrap();
        assert!(consumer.recv().is_ok());
    },
    #[cfg(feature = "futures")]
    |_, consumer| assert!(block_on(futures::StreamExt::next(consumer)).is_some()),
];

const OPERATING: &[Scene] = &[
    |queue, _| assert_eq!(queue.drain().len(), 2),
    |queue, _| {
        let id = queue.browse(|view| view.waiting().next().unwrap().id);
        assert!(queue.reprioritize(id, overtake::Priority::HIGH) && queue.rerank(id, 1));
        assert!(queue.cancel(id).is_some());
    },
    |queue, consumer| {
        consumer
            .recv_batch(2)
            .unwrap()
            .fail(overtake::Failure::permanent("bad"))
            .unwrap();
        let revived = queue.redrive(|letter| u64::from(letter.id) == 1);
        assert!(revived + queue.take_dead_letters().len() <= 2);
    },
    |queue, consumer| {
        consumer.recv().unwrap().reject("bad").unwrap();
        let restored = Queue::builder().restore(queue.shutdown(Duration::ZERO));
        assert_eq!(restored.build().unwrap().len(), 1);
    },
];

#[test]
fn a_large_payload_passes_every_interface_on_a_default_thread() {
    alone(|| {
        let scenes = [SENDING, RECEIVING, OPERATING].concat();
        play(DEFAULT_STACK, |it| it, &scenes);
        let with_the_rest = |it: QueueBuilder<Large>| {
            let evicting = it.capacity(2).overflow(Overflow::EvictLowest);
            evicting.on_dead_letter(drop).ack_timeout(HOUR).observe()
        };
        play(DEFAULT_STACK, with_the_rest, &scenes);
    });
}

#[test]
fn so_it_does_through_timers() {
    let scene: Scene = |_, _| {
        let clock = ManualClock::new();
        let builder = Queue::builder().clock(clock.clone()).ack_timeout(HOUR);
        let queue = builder.on_dead_letter(drop).build().unwrap();
        assert!(
            queue
                .send([7; SIZE], SendOptions::new(NORMAL).ttl(2 * HOUR))
                .is_ok()
        );
        let _hung = queue.consumer().recv_batch(1);
        clock.advance(2 * HOUR);
        assert_eq!(queue.stats().expired, 1);
    };
    alone(|| play(DEFAULT_STACK, |it| it, &[scene]));
}
