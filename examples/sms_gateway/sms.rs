//! What the queue carries, and the checks on it.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sms {
    pub to: PhoneNumber,
    pub text: String,
}

/// What a request may give as a text or a name: not blank, and of at most `MAX` characters.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Text<const MAX: usize>(pub String);

impl<const MAX: usize> TryFrom<String> for Text<MAX> {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.chars().count() {
            _ if text.trim().is_empty() => Err("it is empty".to_owned()),
            count if count > MAX => {
                Err(format!("it has {count} characters, and {MAX} are allowed"))
            }
            _ => Ok(Self(text)),
        }
    }
}

/// A number in international form: `+` and up to 15 digits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct PhoneNumber(String);

impl TryFrom<String> for PhoneNumber {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let digits = text.strip_prefix('+').unwrap_or_default();
        if (1..=15).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit()) {
            Ok(Self(text))
        } else {
            Err(format!(
                "`{text:.32}` is not a phone number: expected `+` and up to 15 digits"
            ))
        }
    }
}
