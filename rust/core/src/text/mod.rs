//! Rows of numbers as text, and timestamps that never pass through a float.

pub mod fields;
pub mod rows;
pub mod stamp;
pub mod write;

/// What is wrong with a row or a timestamp.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error("{0:?} is not a number")]
    NotANumber(String),
    #[error("{0:?} has a comma in it, and commas also separate the numbers")]
    CommaInNumber(String),
    #[error("has {found} numbers where {expected} are expected")]
    Ragged { found: usize, expected: usize },
    #[error("{0:?} is not a timestamp")]
    NotAStamp(String),
    #[error("the timestamp {0} was rounded, as a spreadsheet does, and its last digits are lost")]
    RoundedStamp(String),
    #[error("the timestamp {0} is too large for its unit")]
    HugeStamp(String),
}

impl Fault {
    pub fn code(&self) -> &'static str {
        match self {
            Self::NotANumber(_) => "not-a-number",
            Self::CommaInNumber(_) => "comma-in-number",
            Self::Ragged { .. } => "ragged-row",
            Self::NotAStamp(_) => "bad-timestamp",
            Self::RoundedStamp(_) => "rounded-timestamp",
            Self::HugeStamp(_) => "huge-timestamp",
        }
    }
}

/// Enough of a field to recognise it by in a message.
fn excerpt(field: &[u8]) -> String {
    String::from_utf8_lossy(&field[..field.len().min(40)]).into_owned()
}

vectorised! {
    /// Whether it is all printable ASCII and line feeds, with no blank, quote or remark to strip.
    pub fn is_bare(text: &[u8]) -> bool {
        text.iter().fold(true, |all, &byte| all & ((byte as i8 > b'#' as i8) | (byte == b'!') | (byte == b'\n')))
    }
}
