//! A value as a file has it, before it is known to make sense.
//!
//! Most settings have several forms. Reading the value first and judging it afterwards lets an
//! error name the key, the value and the forms allowed, the same way in every file format.

use std::fmt;
use std::str::FromStr;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

pub(super) enum Value {
    Null,
    Bool(bool),
    Integer(i128),
    Float(f64),
    Text(String),
    List(Vec<Value>),
    /// Not a map, which would hide a key that is given twice.
    Table(Vec<(Value, Value)>),
}

impl Value {
    /// Whether this is `name`, in any letter case and however its words are joined.
    pub(super) fn is(&self, name: &str) -> bool {
        fn letters(text: &str) -> impl Iterator<Item = char> {
            let joins_words = |c: &char| matches!(c, '_' | '-') || c.is_whitespace();
            text.chars()
                .filter(move |c| !joins_words(c))
                .map(|c| c.to_ascii_lowercase())
        }
        matches!(self, Self::Text(text) if letters(text).eq(letters(name)))
    }

    /// Text without its quotes, and anything else as it prints.
    pub(super) fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            other => other.to_string(),
        }
    }

    /// For a type that knows its own names, and has an error that lists them.
    pub(super) fn parse<T: FromStr<Err: fmt::Display>>(&self) -> Result<T, Invalid> {
        self.text().parse().map_err(Invalid::new)
    }

    /// The error for a value that has none of the `expected` forms.
    pub(super) fn is_not(&self, expected: impl fmt::Display) -> Invalid {
        Invalid::new(format_args!("expected {expected}, found {self}"))
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Integer(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Text(value) => write!(f, "{value:?}"),
            Self::List(items) => write!(f, "a list of {}", items.len()),
            Self::Table(_) => f.write_str("a table"),
        }
    }
}

/// What is wrong with a value, and under which key.
pub(super) struct Invalid {
    /// The outermost first.
    keys: Vec<String>,
    problem: String,
}

impl Invalid {
    pub(super) fn new(problem: impl fmt::Display) -> Self {
        Self {
            keys: Vec::new(),
            problem: problem.to_string(),
        }
    }

    /// Names further forms that would have done.
    pub(super) fn or(mut self, allowed: &str) -> Self {
        self.problem = format!("{}; also allowed: {allowed}", self.problem);
        self
    }

    pub(super) fn under(mut self, key: impl fmt::Display) -> Self {
        self.keys.insert(0, key.to_string());
        self
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.keys.is_empty() {
            write!(f, "in `{}`: ", self.keys.join("."))?;
        }
        f.write_str(&self.problem)
    }
}

/// Judges a value while the file's parser still stands at it, so the error has the right line.
pub(super) struct Judge<F>(pub(super) F);

impl<'de, T, F: FnOnce(&Value) -> Result<T, Invalid>> DeserializeSeed<'de> for Judge<F> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        (self.0)(&Value::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number, text, a list or a table")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(Value::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(Value::Integer(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(Value::Integer(value.into()))
    }

    fn visit_i128<E>(self, value: i128) -> Result<Value, E> {
        Ok(Value::Integer(value))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(Value::Float(value))
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(Value::Text(value.trim().to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        let items = std::iter::from_fn(|| seq.next_element().transpose());
        items.collect::<Result<_, _>>().map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let entries = std::iter::from_fn(|| map.next_entry().transpose());
        entries.collect::<Result<_, _>>().map(Value::Table)
    }
}
