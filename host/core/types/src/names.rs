//! The forms that names take, and how untrusted text is shortened.

pub const MAX_NAME_LENGTH: usize = 64;

/// Lower-case words of letters and digits, joined by single underscores, starting with a letter.
pub fn is_snake(name: &str) -> bool {
    let is_word = |word: &str| {
        !word.is_empty()
            && word
                .bytes()
                .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'))
    };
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
            && part
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
    };
    name.split_once('/')
        .is_some_and(|(owner, repository)| is_part(owner) && is_part(repository))
}

/// Narrower than git's own rule, so that a name means nothing else in a URL or a command.
pub fn check_branch(name: &str) -> Result<(), String> {
    let is_part = |part: &str| {
        (1..=250).contains(&part.len())
            && part
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
            && !(part.starts_with('.')
                || part.ends_with('.')
                || part.ends_with(".lock")
                || part.contains(".."))
    };
    if name.len() <= 400
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.split('/').all(is_part)
    {
        return Ok(());
    }
    Err(format!(
        "{:?} is not a branch's name; use letters, digits and `._-/`, as git allows them",
        shorten(name, 200)
    ))
}

/// At most `max_bytes` from the end of `text`.
pub fn last_bytes(text: &str, max_bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(max_bytes))..]
}

/// At most `max_bytes` of `text`, with a mark where it was cut.
pub fn shorten(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(max_bytes)])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn snake_names_are_exactly_the_documented_form(name in "[a-z][a-z0-9]{0,5}(_[a-z0-9]{1,5}){0,3}", flaw in "[A-Z é./-]|__", at in any::<prop::sample::Index>()) {
            prop_assert!(is_snake(&name));
            let (head, tail) = name.split_at(at.index(name.len() + 1));
            let flawed = [[head, &flaw, tail].concat(), name.clone() + "_", "_".to_owned() + &name, "9".to_owned() + &name];
            prop_assert!(!flawed.iter().any(|name| is_snake(name)));
        }

        #[test]
        fn a_repository_name_cannot_leave_its_place_in_a_url(name in "[a./_?#@%: -]{0,8}") {
            if is_repository(&name) {
                prop_assert!(name.matches('/').count() == 1 && !name.contains(['?', '#', '@', '%', ':', ' ']));
                prop_assert!(name.split('/').all(|part| !["", ".", ".."].contains(&part)));
            }
        }

        #[test]
        fn shortening_keeps_whole_characters(text in ".{0,20}", limit in 0..30_usize) {
            let short = shorten(&text, limit);
            prop_assert!(short == text || (short.len() <= limit + "…".len() && text.starts_with(short.strip_suffix('…').unwrap())));
        }

        #[test]
        fn git_takes_every_branch_name_that_passes(name in r"([a-c./\-_ ~^:?*\[@{\\\n]|\.lock|é){0,8}|(a|/|\.|-|\.lock|@){1,5}") {
            let asks_git = || std::process::Command::new("git").args(["check-ref-format", "--branch", &name]).output().unwrap();
            prop_assert!(check_branch(&name).is_err() || asks_git().status.success());
        }
    }
}
