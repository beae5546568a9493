use std::any::Any;
use std::fmt::{self, Display, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use crate::nesting::contain;

/// Why handling a message failed, and whether to try it again.
///
/// Anything that can be displayed converts into a failure that is retried after the queue's
/// [`Backoff`](crate::Backoff), so `?` works in a handler. That conversion is the reason why
/// `Failure` itself is not `Display`.
///
/// ```
/// use overtake::{Delivery, Failure};
///
/// fn handle(sms: &Delivery<String>) -> Result<(), Failure> {
///     // No retry will mend a bad number.
///     let number: u64 = sms.parse().map_err(Failure::permanent)?;
///     // The network may well be back in a moment.
///     call_provider(number)?;
///     Ok(())
/// }
/// # fn call_provider(_: u64) -> std::io::Result<()> { Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Failure {
    pub(crate) text: Option<Box<str>>,
    pub(crate) retry: Retry,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Retry {
    AfterBackoff,
    After(Duration),
    Never,
    /// Not a failure at all: the message only waits.
    Postponed(Duration),
}

impl Failure {
    /// The most error text that is kept, in bytes. Longer text is cut, and ends in `…`.
    pub const MAX_TEXT_LEN: usize = 4096;

    /// A failure that is retried after `wait` instead of the backoff, if attempts are left.
    pub fn retry_after(error: impl Display, wait: Duration) -> Self {
        Self::new(&error, Retry::After(wait))
    }

    /// A failure that makes the message a dead letter now, as
    /// [`Rejected`](crate::DeadReason::Rejected).
    pub fn permanent(error: impl Display) -> Self {
        Self::new(&error, Retry::Never)
    }

    /// Puts the message back after `wait` and spends no attempt, for when the fault is not the
    /// message's: "429, try again in 30 s". It is a handler's form of
    /// [`release_after`](crate::Delivery::release_after).
    pub const fn postpone(wait: Duration) -> Self {
        Self::unexplained(Retry::Postponed(wait))
    }

    pub(crate) const fn unexplained(retry: Retry) -> Self {
        Self { text: None, retry }
    }

    /// Runs a handler's code, and turns a panic into a failure with its text.
    #[inline(always)]
    pub(crate) fn catch<R>(code: impl FnOnce() -> R) -> Result<R, Self> {
        catch_unwind(AssertUnwindSafe(code)).map_err(|panic| {
            let failure = Self::from_panic(&*panic);
            contain(|| drop(panic));
            failure
        })
    }

    fn from_panic(panic: &(dyn Any + Send)) -> Self {
        let literal = panic.downcast_ref::<&str>().copied();
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        literal
            .or(formatted)
            .unwrap_or("the handler panicked")
            .into()
    }

    fn new(error: &dyn Display, retry: Retry) -> Self {
        let mut text = Capped(String::new());
        if write!(text, "{error}").is_err() {
            let end = Self::MAX_TEXT_LEN - '…'.len_utf8();
            text.0.truncate(text.0.floor_char_boundary(end));
            text.0.push('…');
        }
        Self {
            text: Some(text.0.into()),
            retry,
        }
    }
}

impl<E: Display> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::new(&error, Retry::AfterBackoff)
    }
}

/// Stops formatting at the limit, so that a huge error is never built only to be cut.
struct Capped(String);

impl Write for Capped {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let room = Failure::MAX_TEXT_LEN - self.0.len();
        self.0.push_str(&text[..text.floor_char_boundary(room)]);
        if text.len() <= room {
            Ok(())
        } else {
            Err(fmt::Error)
        }
    }
}
