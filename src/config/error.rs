use std::any::Any;
use std::fmt;
use std::sync::{Arc, Mutex};

use crate::Leftovers;

/// A setting that makes no sense. The message names it, its value and what is allowed.
///
/// ```
/// let error = overtake::PriorityQueue::<()>::builder().capacity(0).build().unwrap_err();
/// assert_eq!(error.to_string(), "invalid capacity 0: expected at least 1");
/// ```
#[derive(Clone, thiserror::Error)]
#[error("invalid {setting} {value}: expected {allowed}")]
pub struct ConfigError {
    setting: &'static str,
    value: String,
    allowed: &'static str,
    leftovers: Unrestored,
}

impl ConfigError {
    pub(crate) fn new(
        setting: &'static str,
        value: impl fmt::Debug,
        allowed: &'static str,
    ) -> Self {
        Self {
            setting,
            value: format!("{value:?}"),
            allowed,
            leftovers: Unrestored(None),
        }
    }

    /// Refuses a count of zero.
    pub(crate) fn unless_positive(setting: &'static str, count: Option<usize>) -> Result<(), Self> {
        match count {
            Some(0) => Err(Self::new(setting, 0, "at least 1")),
            _ => Ok(()),
        }
    }

    /// Says whose limit it is.
    pub(crate) fn of_tenant(mut self, name: Option<&str>) -> Self {
        self.value = match name {
            Some(name) => format!("{} for tenant {name:?}", self.value),
            None => format!("{} in tenant_limits", self.value),
        };
        self
    }

    pub(crate) fn returning(mut self, leftovers: Unrestored) -> Self {
        self.leftovers = leftovers;
        self
    }

    /// The name of the setting, as in the builder.
    pub fn setting(&self) -> &str {
        self.setting
    }

    /// Gives back, once, what the failed builder was to [`restore`](crate::QueueBuilder::restore),
    /// so that a bad setting loses no message. `T` is the queue's payload type.
    pub fn take_leftovers<T: Send + 'static>(&self) -> Option<Leftovers<T>> {
        self.leftovers.take()
    }
}

impl fmt::Debug for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ConfigError({self})")
    }
}

impl PartialEq for ConfigError {
    fn eq(&self, other: &Self) -> bool {
        (self.setting, &self.value, self.allowed) == (other.setting, &other.value, other.allowed)
    }
}

impl Eq for ConfigError {}

/// Leftovers of any type, kept in an error for whoever asks first.
#[derive(Clone, Debug)]
pub(crate) struct Unrestored(Option<Arc<dyn Any + Send + Sync>>);

impl Unrestored {
    pub(crate) fn new<T: Send + 'static>(leftovers: Option<Leftovers<T>>) -> Self {
        Self(Some(Arc::new(Mutex::new(leftovers))))
    }

    pub(crate) fn take<T: Send + 'static>(&self) -> Option<Leftovers<T>> {
        let kept: &Mutex<Option<Leftovers<T>>> = self.0.as_ref()?.downcast_ref()?;
        kept.lock().ok()?.take()
    }
}
