//! Events for feature `tracing`. They never carry a payload, and error text is a quoted field.

use crate::state::Event;

#[cfg(not(feature = "tracing"))]
pub(super) fn emit(_: &Event) {}

#[cfg(feature = "tracing")]
pub(super) fn emit(event: &Event) {
    use tracing::field::debug;

    macro_rules! emit {
        ($level:ident, $stamp:ident, $($rest:tt)*) => {
            tracing::$level!(
                target: "overtake",
                id = $stamp.id().0,
                priority = $stamp.priority().get(),
                $($rest)*
            )
        };
    }

    match event {
        Event::Retry {
            stamp,
            failures,
            wait,
            error,
        } => {
            let error = error.as_ref().map(debug);
            emit!(
                info,
                stamp,
                redelivery_count = failures,
                ?wait,
                error,
                "retry"
            );
        }
        Event::AckTimeout(stamp) => emit!(warn, stamp, "ack timeout"),
        Event::Death {
            stamp,
            reason,
            error,
        } => {
            let error = error.as_ref().map(debug);
            emit!(warn, stamp, ?reason, error, "dead letter");
        }
    }
}
