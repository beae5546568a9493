//! Most settings have several forms. One visitor finds out which a value has, so that an error
//! names the key, the value and the forms allowed, the same way in every file format.

use std::fmt::{self, Display};
use std::iter;
use std::marker::PhantomData;

use serde::de::value::MapDeserializer;
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

use super::keys::{self, spells};

/// What a value in a settings file can stand for. A form that is not implemented is refused.
pub(super) trait Setting: Sized {
    /// The forms that are allowed, to follow the word "expected".
    const EXPECTED: &str;
    /// Whether text is taken exactly as it stands, even if it looks like a number.
    const IS_VERBATIM: bool = false;

    /// Null is how YAML shows a table with no entries.
    fn from_null() -> Option<Self> {
        let empty = MapDeserializer::<_, de::value::Error>::new(iter::empty::<((), ())>());
        Self::from_table(empty).ok()
    }

    /// Numbers and flags come here too, since templates and environment variables quote them.
    fn from_text(_: &str) -> Result<Self, Unfit> {
        Err(Unfit::WrongForm)
    }

    fn from_table<'de, A: MapAccess<'de>>(_: A) -> Result<Self, A::Error> {
        Err(wrong_form::<Self, _>("a table"))
    }

    fn from_list<'de, A: SeqAccess<'de>>(_: A) -> Result<Self, A::Error> {
        Err(wrong_form::<Self, _>("a list"))
    }
}

/// Why a text is not a setting.
pub(super) enum Unfit {
    WrongForm,
    Because(String),
}

impl Unfit {
    pub(super) fn because(problem: impl Display) -> Self {
        Self::Because(problem.to_string())
    }
}

pub(super) fn wrong_form<T: Setting, E: de::Error>(found: impl Display) -> E {
    keys::error(format_args!("expected {}, found {found}", T::EXPECTED))
}

pub(super) fn read<'de, T: Setting, D: Deserializer<'de>>(from: D) -> Result<T, D::Error> {
    if T::IS_VERBATIM {
        from.deserialize_string(AnyForm(PhantomData))
    } else {
        from.deserialize_any(AnyForm(PhantomData))
    }
}

/// A setting where serde expects a type of its own, such as in a list.
pub(super) struct Read<T>(pub(super) T);

impl<'de, T: Setting> Deserialize<'de> for Read<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        read(from).map(Self)
    }
}

/// A setting as a field of a derived struct. It is `None` if its key is left out.
#[derive(serde::Deserialize)]
#[serde(from = "Read<T>", bound = "T: Setting")]
pub(super) struct Given<T>(pub(super) Option<T>);

impl<T> Given<T> {
    pub(super) fn or(self, default: T) -> T {
        self.0.unwrap_or(default)
    }
}

impl<T> Default for Given<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> From<Read<T>> for Given<T> {
    fn from(Read(setting): Read<T>) -> Self {
        Self(Some(setting))
    }
}

/// A setting that `"none"` or null switches off.
impl<T: Setting> Setting for Option<T> {
    const EXPECTED: &str = T::EXPECTED;

    fn from_null() -> Option<Self> {
        Some(None)
    }

    fn from_text(text: &str) -> Result<Self, Unfit> {
        (!spells(text, "none"))
            .then(|| T::from_text(text))
            .transpose()
    }

    fn from_table<'de, A: MapAccess<'de>>(table: A) -> Result<Self, A::Error> {
        T::from_table(table).map(Some)
    }

    fn from_list<'de, A: SeqAccess<'de>>(list: A) -> Result<Self, A::Error> {
        T::from_list(list).map(Some)
    }
}

struct AnyForm<T>(PhantomData<T>);

impl<T: Setting> AnyForm<T> {
    fn scalar<E: de::Error>(value: impl Display + fmt::Debug) -> Result<T, E> {
        T::from_text(&value.to_string()).map_err(|unfit| match unfit {
            Unfit::WrongForm => wrong_form::<T, E>(format_args!("{value:?}")),
            Unfit::Because(problem) => keys::error(problem),
        })
    }
}

impl<'de, T: Setting> Visitor<'de> for AnyForm<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(T::EXPECTED)?;
        keys::path().map_or(Ok(()), |path| write!(f, " in `{path}`"))
    }

    fn visit_unit<E: de::Error>(self) -> Result<T, E> {
        T::from_null().ok_or_else(|| wrong_form::<T, E>("null"))
    }

    fn visit_none<E: de::Error>(self) -> Result<T, E> {
        self.visit_unit()
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<T, E> {
        Self::scalar(flag)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
        Self::scalar(number)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<T, E> {
        Self::scalar(number)
    }

    fn visit_i128<E: de::Error>(self, number: i128) -> Result<T, E> {
        Self::scalar(number)
    }

    /// Some tools write 5 as `5.0`, which prints as `5`.
    fn visit_f64<E: de::Error>(self, number: f64) -> Result<T, E> {
        Self::scalar(number)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        Self::scalar(if T::IS_VERBATIM { text } else { text.trim() })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<T, A::Error> {
        T::from_list(list)
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<T, A::Error> {
        T::from_table(table)
    }
}
