//! Numbers with a unit, as flags, the configuration file and rule files write them.

/// `K` is 1000, and `KB`, `Ki` and `KiB` are 1024; likewise `M`, `G`, `T`, `P` and `E`.
pub fn parse_number(text: &str) -> Option<i64> {
    let (digits, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit.to_lowercase();
    let scale = match unit.split_at_checked(1) {
        None if unit.is_empty() => 1,
        Some((letter, "")) => 1000_i64.pow("kmgtpe".find(letter)? as u32 + 1),
        Some((letter, "b" | "i" | "ib")) => 1024_i64.pow("kmgtpe".find(letter)? as u32 + 1),
        _ => return None,
    };
    digits.parse::<i64>().ok()?.checked_mul(scale)
}
