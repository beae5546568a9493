//! Feature `serde`: settings from a file, and the stored form of leftovers. The manual for both
//! is docs/configuration.md.

mod deserialize;
mod scalar;
mod settings;
pub(crate) mod stored;
mod table;
mod value;

pub use deserialize::deserialize_duration;
