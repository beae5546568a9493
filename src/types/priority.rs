use std::fmt;
use std::str::FromStr;

/// How urgent a message is: 0 to 9 as in JMS, and 9 goes first.
///
/// ```
/// use overtake::Priority;
///
/// assert_eq!(Priority::new(7)?, Priority::HIGH);
/// assert_eq!("high".parse(), Ok(Priority::HIGH));
/// assert!(Priority::new(10).is_err());
/// # Ok::<(), overtake::InvalidPriority>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(transparent))]
pub struct Priority(u8);

/// How many priorities there are, and so how many lanes.
pub(crate) const LANES: usize = 10;

impl Priority {
    /// Priority 0.
    pub const LOWEST: Self = Self(0);
    /// Priority 2.
    pub const LOW: Self = Self(2);
    /// Priority 4, the default.
    pub const NORMAL: Self = Self(4);
    /// Priority 7.
    pub const HIGH: Self = Self(7);
    /// Priority 9.
    pub const HIGHEST: Self = Self(9);

    /// All ten, lowest first.
    pub const ALL: [Self; LANES] = {
        let mut all = [Self::LOWEST; LANES];
        let mut level = 0;
        while level < LANES {
            all[level] = Self(level as u8);
            level += 1;
        }
        all
    };

    /// The priority with this number.
    ///
    /// # Errors
    ///
    /// If `level` is above 9. It is never clamped.
    #[inline]
    pub fn new(level: u8) -> Result<Self, InvalidPriority> {
        if level <= Self::HIGHEST.0 {
            Ok(Self(level))
        } else {
            Err(InvalidPriority(level.to_string()))
        }
    }

    /// The number, 0 to 9.
    #[inline]
    pub const fn get(self) -> u8 {
        self.0
    }

    #[inline]
    pub(crate) const fn lane(self) -> usize {
        self.0 as usize
    }

    /// The inverse of [`lane`](Self::lane).
    #[inline]
    pub(crate) const fn of_lane(lane: usize) -> Self {
        debug_assert!(lane < LANES);
        Self(lane as u8)
    }
}

impl Default for Priority {
    fn default() -> Self {
        Self::NORMAL
    }
}

impl fmt::Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Reads a number, or the name of a constant in any letter case.
impl FromStr for Priority {
    type Err = InvalidPriority;

    fn from_str(text: &str) -> Result<Self, InvalidPriority> {
        match text.trim().to_ascii_lowercase().as_str() {
            "lowest" => Ok(Self::LOWEST),
            "low" => Ok(Self::LOW),
            "normal" => Ok(Self::NORMAL),
            "high" => Ok(Self::HIGH),
            "highest" => Ok(Self::HIGHEST),
            number => match number.parse() {
                Ok(level) => Self::new(level),
                Err(_) => Err(InvalidPriority(format!("{text:?}"))),
            },
        }
    }
}

impl TryFrom<u8> for Priority {
    type Error = InvalidPriority;

    fn try_from(level: u8) -> Result<Self, InvalidPriority> {
        Self::new(level)
    }
}

impl From<Priority> for u8 {
    fn from(priority: Priority) -> Self {
        priority.0
    }
}

/// A number or name that is not a [`Priority`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid priority {0}: expected 0 to 9, or lowest, low, normal, high or highest")]
pub struct InvalidPriority(String);
