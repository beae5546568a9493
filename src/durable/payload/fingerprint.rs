//! A hash of all that serde shows of a value, to compare two values of a type that has no `Eq`.
//!
//! It sees what MessagePack forgets: each `Some`, the widths of numbers and the names of types. It
//! leaves out the order of lists and maps, since two equal hash tables seldom share one.

use std::any::type_name;
use std::fmt::Display;

use serde::ser::{self, Serialize, Serializer};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{MAX_DEPTH, Refusal};

type Hashed = Result<u64, Refusal>;

/// Struct fields with a name in `ignored` do not count.
pub(super) fn fingerprint(value: &impl Serialize, ignored: &[String]) -> Hashed {
    value.serialize(Level { depth: 0, ignored })
}

impl ser::Error for Refusal {
    fn custom<T: Display>(cause: T) -> Self {
        Self::DoesNotEncode(cause.to_string())
    }
}

/// Sets apart values of different kinds that have the same contents.
#[derive(Clone, Copy)]
enum Kind {
    Bool = 1,
    Signed,
    Unsigned,
    Float,
    Char,
    Text,
    Bytes,
    None,
    Some,
    Unit,
    Newtype,
    List,
    Tuple,
    Map,
    Struct,
}

impl Kind {
    #[inline]
    fn of(self, contents: impl AsRef<[u8]>) -> u64 {
        xxh3_64_with_seed(contents.as_ref(), self as u64)
    }
}

#[inline]
fn pair(first: u64, second: u64) -> u64 {
    xxh3_64_with_seed(&second.to_le_bytes(), first)
}

/// Hashes a value at one level of nesting.
#[derive(Clone, Copy)]
struct Level<'a> {
    depth: usize,
    ignored: &'a [String],
}

impl<'a> Level<'a> {
    #[inline]
    fn open(mut self, kind: Kind, name: &str, variant: u32) -> Result<Compound<'a>, Refusal> {
        if self.depth == MAX_DEPTH {
            return Err(Refusal::TooDeep);
        }
        self.depth += 1;
        Ok(Compound {
            inside: self,
            hash: pair(kind.of(name), variant.into()),
            key: 0,
        })
    }
}

macro_rules! integers {
    ($kind:ident: $($method:ident $type:ty),*) => {$(
        #[inline]
        fn $method(self, number: $type) -> Hashed {
            Ok(Kind::$kind.of(number.to_le_bytes()))
        }
    )*};
}

impl<'a> Serializer for Level<'a> {
    type Ok = u64;
    type Error = Refusal;
    type SerializeSeq = Compound<'a>;
    type SerializeTuple = Compound<'a>;
    type SerializeTupleStruct = Compound<'a>;
    type SerializeTupleVariant = Compound<'a>;
    type SerializeMap = Compound<'a>;
    type SerializeStruct = Compound<'a>;
    type SerializeStructVariant = Compound<'a>;

    integers!(Signed: serialize_i8 i8, serialize_i16 i16, serialize_i32 i32, serialize_i64 i64);
    integers!(Unsigned: serialize_u8 u8, serialize_u16 u16, serialize_u32 u32, serialize_u64 u64);
    integers!(Signed: serialize_i128 i128);
    integers!(Unsigned: serialize_u128 u128);

    fn serialize_f32(self, number: f32) -> Hashed {
        let number = if number.is_nan() { f32::NAN } else { number };
        Ok(Kind::Float.of(number.to_le_bytes()))
    }

    fn serialize_f64(self, number: f64) -> Hashed {
        let number = if number.is_nan() { f64::NAN } else { number };
        Ok(Kind::Float.of(number.to_le_bytes()))
    }

    fn serialize_bool(self, value: bool) -> Hashed {
        Ok(Kind::Bool.of([value.into()]))
    }

    fn serialize_char(self, value: char) -> Hashed {
        Ok(Kind::Char.of(u32::from(value).to_le_bytes()))
    }

    fn serialize_str(self, text: &str) -> Hashed {
        Ok(Kind::Text.of(text))
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Hashed {
        Ok(Kind::Bytes.of(bytes))
    }

    fn serialize_none(self) -> Hashed {
        Ok(Kind::None.of(""))
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Hashed {
        self.open(Kind::Some, "", 0)?.around(value)
    }

    fn serialize_unit(self) -> Hashed {
        Ok(Kind::Unit.of(""))
    }

    fn serialize_unit_struct(self, name: &str) -> Hashed {
        Ok(Kind::Unit.of(name))
    }

    fn serialize_unit_variant(self, name: &str, index: u32, _: &str) -> Hashed {
        Ok(pair(Kind::Unit.of(name), index.into()))
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &str, value: &T) -> Hashed {
        self.open(Kind::Newtype, name, 0)?.around(value)
    }

    fn serialize_newtype_variant<T>(self, name: &str, index: u32, _: &str, value: &T) -> Hashed
    where
        T: Serialize + ?Sized,
    {
        self.open(Kind::Newtype, name, index)?.around(value)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Compound<'a>, Refusal> {
        self.open(Kind::List, "", 0)
    }

    /// The collection's type counts, so that a list cannot come back as a set, in another order.
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Hashed {
        let mut list = self.open(Kind::List, type_name::<I>(), 0)?;
        for item in items {
            list.add_in_any_order(0, &item)?;
        }
        Ok(list.hash)
    }

    fn serialize_tuple(self, _: usize) -> Result<Compound<'a>, Refusal> {
        self.open(Kind::Tuple, "", 0)
    }

    fn serialize_tuple_struct(self, name: &str, _: usize) -> Result<Compound<'a>, Refusal> {
        self.open(Kind::Tuple, name, 0)
    }

    fn serialize_tuple_variant(
        self,
        name: &str,
        index: u32,
        _: &str,
        _: usize,
    ) -> Result<Compound<'a>, Refusal> {
        self.open(Kind::Tuple, name, index)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Compound<'a>, Refusal> {
        self.open(Kind::Map, "", 0)
    }

    fn serialize_struct(self, name: &str, _: usize) -> Result<Compound<'a>, Refusal> {
        self.open(Kind::Struct, name, 0)
    }

    fn serialize_struct_variant(
        self,
        name: &str,
        index: u32,
        _: &str,
        _: usize,
    ) -> Result<Compound<'a>, Refusal> {
        self.open(Kind::Struct, name, index)
    }
}

/// The hash of a value with parts, as far as they have been added.
struct Compound<'a> {
    inside: Level<'a>,
    hash: u64,
    /// The hash of the key whose value comes next in a map.
    key: u64,
}

impl Compound<'_> {
    fn around<T: Serialize + ?Sized>(mut self, part: &T) -> Hashed {
        self.add_in_order(part)?;
        Ok(self.hash)
    }

    fn add_in_order<T: Serialize + ?Sized>(&mut self, part: &T) -> Result<(), Refusal> {
        self.hash = pair(self.hash, part.serialize(self.inside)?);
        Ok(())
    }

    #[inline]
    fn add_in_any_order<T>(&mut self, key: u64, part: &T) -> Result<(), Refusal>
    where
        T: Serialize + ?Sized,
    {
        let entry = pair(key, part.serialize(self.inside)?);
        self.hash = self.hash.wrapping_add(entry);
        Ok(())
    }

    fn add_field<T: Serialize + ?Sized>(&mut self, name: &str, part: &T) -> Result<(), Refusal> {
        if self.inside.ignored.iter().any(|ignored| ignored == name) {
            return Ok(());
        }
        self.add_in_any_order(Kind::Text.of(name), part)
    }
}

/// Implements those of serde's traits for values with parts that have one method to add a part.
macro_rules! compounds {
    ($($trait:ident::$method:ident($($name:ident)?) => $add:ident($($key:tt)?);)*) => {$(
        impl ser::$trait for Compound<'_> {
            type Ok = u64;
            type Error = Refusal;

            fn $method<T>(&mut self, $($name: &'static str,)? part: &T) -> Result<(), Refusal>
            where
                T: Serialize + ?Sized,
            {
                self.$add($($key,)? part)
            }

            fn end(self) -> Hashed {
                Ok(self.hash)
            }
        }
    )*};
}

compounds! {
    SerializeSeq::serialize_element() => add_in_any_order(0);
    SerializeTuple::serialize_element() => add_in_order();
    SerializeTupleStruct::serialize_field() => add_in_order();
    SerializeTupleVariant::serialize_field() => add_in_order();
    SerializeStruct::serialize_field(name) => add_field(name);
    SerializeStructVariant::serialize_field(name) => add_field(name);
}

impl ser::SerializeMap for Compound<'_> {
    type Ok = u64;
    type Error = Refusal;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Refusal> {
        self.key = key.serialize(self.inside)?;
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Refusal> {
        self.add_in_any_order(self.key, value)
    }

    fn end(self) -> Hashed {
        Ok(self.hash)
    }
}
