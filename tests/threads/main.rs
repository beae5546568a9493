//! The promises under real threads.

mod exactly_once;
mod history;
mod limits;
mod urgent_first;
