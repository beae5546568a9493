//! The order of `drain`, `browse` and leftovers: the highest lane first, and within a lane by id.
//! Under [`Order::Fifo`](crate::Order::Fifo), by id alone.

use std::cmp::Reverse;
use std::iter;

use crate::types::id::Stamp;
use crate::types::priority::LANES;
use crate::{MessageId, Priority};

pub(super) enum Listed<P, O> {
    Plain(Stamp, P),
    Other(O),
}

/// Merges each lane's plain messages, which are in order, with the `others`, which need not be.
pub(super) fn merge<P, O>(
    fifo: bool,
    plain: [impl Iterator<Item = (Stamp, P)>; LANES],
    mut others: Vec<(Priority, MessageId, O)>,
) -> impl Iterator<Item = Listed<P, O>> {
    let key = move |lane: Priority, id: MessageId| (Reverse((!fifo).then_some(lane)), id);
    others.sort_unstable_by_key(|(lane, id, _)| key(*lane, *id));
    let mut others = others.into_iter().peekable();
    let mut plain: Vec<_> = plain.into_iter().map(Iterator::peekable).collect();
    iter::from_fn(move || {
        plain.retain_mut(|lane| lane.peek().is_some());
        let firsts = plain.iter_mut().enumerate().filter_map(|(index, lane)| {
            let (stamp, _) = lane.peek()?;
            Some((key(stamp.priority(), stamp.id()), index))
        });
        let first_plain = firsts.min();
        let comes_first = |(lane, id, _): &(_, _, O)| {
            first_plain.is_none_or(|(plain, _)| key(*lane, *id) < plain)
        };
        if let Some((_, _, other)) = others.next_if(comes_first) {
            return Some(Listed::Other(other));
        }
        let (stamp, payload) = plain[first_plain?.1].next()?;
        Some(Listed::Plain(stamp, payload))
    })
}
