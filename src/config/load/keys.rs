//! Keys: an adapter that lets derived code take them in any spelling, and their path for errors.

use std::cell::RefCell;
use std::fmt::Display;

use serde::de::value::StrDeserializer;
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, Visitor};

use super::setting::read;
use super::values::Word;

/// Whether `text` is `name`, in any letter case and however its words are joined.
pub(super) fn spells(text: &str, name: &str) -> bool {
    fn letters(text: &str) -> impl Iterator<Item = char> {
        let is_letter = |c: &char| !(matches!(c, '_' | '-') || c.is_whitespace());
        (text.chars().filter(is_letter)).map(|c| c.to_ascii_lowercase())
    }
    letters(text).eq(letters(name))
}

/// Reads a table into a struct that derives `Deserialize`. Unknown and repeated keys are errors.
pub(super) fn read_struct<'de, T: Deserialize<'de>, A: MapAccess<'de>>(
    table: A,
) -> Result<T, A::Error> {
    T::deserialize(Folding {
        table,
        keys: Keys::default(),
    })
}

thread_local! {
    /// The keys above the value that is being read. Derived code passes nothing down to a field,
    /// and an error that is rewrapped on its way up loses its line.
    static PATH: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

/// Runs `read`, whose errors then name `key`.
pub(super) fn under<T>(key: impl Display, read: impl FnOnce() -> T) -> T {
    struct Leave;

    impl Drop for Leave {
        fn drop(&mut self) {
            PATH.with_borrow_mut(Vec::pop);
        }
    }

    PATH.with_borrow_mut(|path| path.push(key.to_string()));
    let _leave = Leave;
    read()
}

/// The keys above the value that is being read, such as `backoff.first`.
pub(super) fn path() -> Option<String> {
    PATH.with_borrow(|path| (!path.is_empty()).then(|| path.join(".")))
}

/// An error that says under which key it arose.
pub(super) fn error<E: de::Error>(problem: impl Display) -> E {
    match path() {
        Some(path) => E::custom(format_args!("in `{path}`: {problem}")),
        None => E::custom(problem),
    }
}

/// A table whose keys read as the fields that they spell.
struct Folding<A> {
    table: A,
    keys: Keys,
}

#[derive(Default)]
struct Keys {
    known: &'static [&'static str],
    seen: Vec<&'static str>,
}

impl<'de, A: MapAccess<'de>> Deserializer<'de> for Folding<A> {
    type Error = A::Error;

    fn deserialize_struct<V: Visitor<'de>>(
        mut self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, A::Error> {
        self.keys.known = fields;
        visitor.visit_map(self)
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, A::Error> {
        visitor.visit_map(self.table)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Folding<A> {
    type Error = A::Error;

    fn next_key_seed<K>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error>
    where
        K: DeserializeSeed<'de>,
    {
        let field = self.table.next_key_seed(&mut self.keys)?;
        (field.map(|field| seed.deserialize(StrDeserializer::new(field)))).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        let field = self.keys.seen.last().copied().unwrap_or_default();
        under(field, || self.table.next_value_seed(seed))
    }
}

/// Judges a key while the parser still stands at it, so that an error has the key's line.
impl<'de> DeserializeSeed<'de> for &mut Keys {
    type Value = &'static str;

    fn deserialize<D: Deserializer<'de>>(self, key: D) -> Result<&'static str, D::Error> {
        let Word(key) = read(key)?;
        let Some(&field) = self.known.iter().find(|field| spells(&key, field)) else {
            let known = self.known.join(", ");
            return Err(error(format!(
                "unknown key {key:?}, expected one of {known}"
            )));
        };
        if self.seen.contains(&field) {
            return Err(error(format!("`{field}` is given twice")));
        }
        self.seen.push(field);
        Ok(field)
    }
}
