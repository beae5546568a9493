//! The queues that we compare with. None tracks acks, so each does less work than ours.

pub mod fifo;
pub mod lanes;
pub mod locked;
pub mod masked;
pub mod priority_channel;
pub mod semaphore;
