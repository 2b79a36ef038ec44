//! The forms that names take, and how untrusted text is shortened.

pub const MAX_NAME_LENGTH: usize = 64;

/// Lower-case words of letters and digits, joined by single underscores, starting with a letter.
pub fn is_snake(name: &str) -> bool {
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'));
    name.len() <= MAX_NAME_LENGTH
        && name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.split('_').all(is_word)
}

pub fn check_snake(what: &str, name: &str) -> Result<(), String> {
    if is_snake(name) {
        return Ok(());
    }
    Err(format!(
        "{what} {:?} must be snake case, like `open_findings`, and at most {MAX_NAME_LENGTH} characters",
        shorten(name, MAX_NAME_LENGTH)
    ))
}

/// `owner/name`, as GitHub allows it.
pub fn is_repository(name: &str) -> bool {
    let is_part = |part: &str| {
        !matches!(part, "" | "." | "..")
            && part.len() <= 100
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
    };
    name.split_once('/').is_some_and(|(owner, repository)| is_part(owner) && is_part(repository))
}

/// At most `max_bytes` of `text`, with a mark where it was cut.
pub fn shorten(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(max_bytes)])
}
