//! Tables whose keys are the fields of a struct. A key that is left out keeps its default.

use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};

use super::value::{Invalid, Judge, Value};

pub(super) trait Table: Default + 'static {
    const FIELDS: &[Field<Self>];

    fn from_entries(entries: &[(Value, Value)]) -> Result<Self, Invalid> {
        let mut reader = Reader::default();
        for (key, value) in entries {
            let field = reader.claim(key)?;
            reader.set(field, value)?;
        }
        Ok(reader.table)
    }

    /// As `from_entries`, straight from the file, so that an error has its key's line.
    fn from_file<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Reader::default())
    }
}

pub(super) struct Field<T> {
    pub(super) name: &'static str,
    pub(super) set: fn(&mut T, &Value) -> Result<(), Invalid>,
}

/// Implements [`Table`] for a struct whose fields are all settings.
macro_rules! table {
    ($type:ident { $($field:ident),+ $(,)? }) => {
        impl Table for $type {
            const FIELDS: &[Field<Self>] = &[$(Field {
                name: stringify!($field),
                set: |table, value| Setting::read(value).map(|setting| table.$field = setting),
            }),+];
        }
        // Stops compiling when the struct gains a field that no file could set.
        const _: fn($type) = |$type { $($field: _),+ }| ();
    };
}
pub(super) use table;

#[derive(Default)]
struct Reader<T> {
    table: T,
    seen: Vec<&'static str>,
}

impl<T: Table> Reader<T> {
    fn claim(&mut self, key: &Value) -> Result<&'static Field<T>, Invalid> {
        let Some(field) = T::FIELDS.iter().find(|field| key.is(field.name)) else {
            let names: Vec<_> = T::FIELDS.iter().map(|field| field.name).collect();
            let names = names.join(", ");
            return Err(Invalid::new(format_args!(
                "unknown key {key}, expected one of {names}"
            )));
        };
        if self.seen.contains(&field.name) {
            return Err(Invalid::new(format_args!(
                "`{}` is given twice",
                field.name
            )));
        }
        self.seen.push(field.name);
        Ok(field)
    }

    fn set(&mut self, field: &Field<T>, value: &Value) -> Result<(), Invalid> {
        (field.set)(&mut self.table, value).map_err(|invalid| invalid.under(field.name))
    }
}

impl<'de, T: Table> Visitor<'de> for Reader<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table of settings")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<T, A::Error> {
        while let Some(field) = map.next_key_seed(Judge(|key: &Value| self.claim(key)))? {
            map.next_value_seed(Judge(|value: &Value| self.set(field, value)))?;
        }
        Ok(self.table)
    }
}
