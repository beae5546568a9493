use std::any::Any;
use std::fmt::{self, Display, Write};
use std::sync::Arc;
use std::time::Duration;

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
#[must_use = "return it from the handler, or give it to `fail`"]
pub struct Failure {
    pub(crate) text: Option<Arc<String>>,
    pub(crate) retry: Retry,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Retry {
    AfterBackoff,
    After(Duration),
    Never,
    /// After this wait, with no attempt spent.
    Uncounted(Duration),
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

    /// No failure of the message's own, such as a provider's "try again in 30 s". It returns after
    /// `wait` with no attempt spent, as from [`release_after`](crate::Delivery::release_after).
    pub fn postpone(wait: Duration) -> Self {
        Self::unexplained(Retry::Uncounted(wait))
    }

    pub(crate) const NACK: Self = Self::unexplained(Retry::AfterBackoff);
    pub(crate) const RELEASE: Self = Self::unexplained(Retry::Uncounted(Duration::ZERO));

    pub(crate) const fn unexplained(retry: Retry) -> Self {
        Self { text: None, retry }
    }

    pub(crate) fn from_panic(panic: &(dyn Any + Send)) -> Self {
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
            text.0.truncate(prefix(&text.0, end).len());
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
        self.0.push_str(prefix(text, room));
        if text.len() <= room {
            Ok(())
        } else {
            Err(fmt::Error)
        }
    }
}

/// The whole characters of `text` that fit in `len` bytes.
fn prefix(text: &str, len: usize) -> &str {
    let ends = (0..=len.min(text.len())).rev();
    ends.filter_map(|end| text.get(..end)).next().unwrap_or("")
}
