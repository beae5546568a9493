//! Events for feature `tracing`. They never carry a payload, and users' text is a quoted field.

use crate::engine::Event;

#[cfg(not(feature = "tracing"))]
pub(super) fn emit(_: &Event, _: Option<&str>) {}

#[cfg(feature = "tracing")]
pub(super) fn emit(event: &Event, name: Option<&str>) {
    use tracing::field::debug;

    macro_rules! emit {
        ($level:ident, $stamp:ident, $($rest:tt)*) => {
            tracing::$level!(
                target: "overtake",
                queue = name.map(debug),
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
