//! The promises under real threads.

mod exactly_once;
mod history;
mod urgent_first;
