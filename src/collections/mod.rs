//! Containers that never pause. Each grows and shrinks a few kilobytes at a time, so no operation
//! takes time in proportion to the backlog, and memory goes back after a burst.

mod few;
mod hash_index;
mod heap;
mod interned;
mod numbered;
mod ordered;
mod slab;

pub(crate) use few::Few;
use hash_index::HashIndex;
pub(crate) use heap::Heap;
pub(crate) use interned::Interned;
pub(crate) use numbered::Numbered;
pub(crate) use ordered::Ordered;
pub(crate) use slab::{Handle, Slab};
