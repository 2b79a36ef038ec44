//! What a plugin or an agent wrote, made unable to ping people, drive bots, close issues or load
//! anything under the bot's name.

use std::sync::LazyLock;

use regex::Regex;

/// A zero-width space, as Markdown spells it.
const BREAK_ENTITY: &str = "&#8203;";
/// A zero-width space, for text that may not be read as Markdown.
const BREAK_CHARACTER: &str = "\u{200b}";
const TRUNCATED: &str = "\n… (truncated)";

const MAX_LINE_BYTES: usize = 200;
const MAX_BODY_BYTES: usize = 20_000;
const MAX_COMMENT_CHARACTERS: usize = 4000;

/// What GitHub or a bot would act on. A break goes between the two groups of each pattern.
const HAZARD_PATTERNS: &[&str] = &[
    // An entity, which could spell any of the others.
    r"(?i)(&)(#|commat;)",
    // A mention.
    r"(@)()",
    // A slash command.
    r"(?m)^([^\S\n]*)(/)",
    // An image.
    r"(!)(\[)",
    // HTML.
    r"(<)([A-Za-z/!?])",
    // A keyword that closes an issue.
    r"(?i)\b(clos|fi|resolv)((?:e[sd]?|x|xe[sd]):?\s+(?:\S*#|gh-|\S+/issues/)\d)",
];

static HAZARDS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    HAZARD_PATTERNS
        .iter()
        .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
        .collect()
});

/// Makes one short, harmless line, such as a title.
pub fn line(text: &str) -> String {
    let words: Vec<&str> = text.split_whitespace().collect();
    let harmless = defuse(&words.join(" "), BREAK_CHARACTER);
    cut(&harmless, MAX_LINE_BYTES).to_owned()
}

/// Makes a harmless description of a pull request, or message of a commit.
pub fn body(text: &str) -> String {
    let text = text.trim();
    let kept = cut(text, MAX_BODY_BYTES);
    let mut body = defuse(kept, BREAK_CHARACTER);
    if kept.len() < text.len() {
        body.push_str(TRUNCATED);
    }
    body
}

/// Makes a harmless comment, with its text quoted below its heading.
pub fn comment(heading: &str, text: &str) -> String {
    let text = text.trim();
    let kept: String = text.chars().take(MAX_COMMENT_CHARACTERS).collect();
    let mut harmless = defuse(&kept, BREAK_ENTITY);
    if kept.len() < text.len() {
        harmless.push_str(TRUNCATED);
    }
    format!("{}\n\n> {}", line(heading), harmless.replace('\n', "\n> "))
}

/// Leaves one kind of line end, drops control characters, and breaks each hazard.
fn defuse(text: &str, invisible_break: &str) -> String {
    let is_unwanted = |character: char| character.is_control() && !matches!(character, '\n' | '\t');
    let mut text = text
        .replace("\r\n", "\n")
        .replace(['\r', '\u{2028}', '\u{2029}'], "\n")
        .replace(is_unwanted, "");
    let replacement = format!("${{1}}{invisible_break}${{2}}");
    for hazard in HAZARDS.iter() {
        text = hazard.replace_all(&text, &replacement).into_owned();
    }
    text
}

fn cut(text: &str, max_bytes: usize) -> &str {
    text[..text.floor_char_boundary(max_bytes)].trim_end()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const HAZARDOUS_TEXT: &str =
        "([@&#!\\[</a1 \t\r\n\u{0}\u{85}\u{2028}]|commat;|fixes |close: ){0,12}";

    fn show_breaks(text: &str) -> String {
        text.replace(BREAK_CHARACTER, "|")
            .replace(BREAK_ENTITY, "|")
    }

    fn has_hazard(text: &str) -> bool {
        let markup = ["@a", "@1", "&#", "&commat;", "![", "<a", "</", "<!"];
        let is_command = |line: &str| line.trim_start_matches(['>', ' ', '\t']).starts_with('/');
        // Inside a longer word, such as `prefixes`, a keyword closes nothing.
        let starts_a_word = |at: usize| !text[..at].ends_with(char::is_alphanumeric);
        let closes = |keyword: &str| text.match_indices(keyword).any(|(at, _)| starts_a_word(at));
        markup.iter().any(|hazard| text.contains(hazard))
            || text.lines().any(is_command)
            || closes("fixes #1")
            || closes("close: #1")
    }

    #[test]
    fn a_comment_is_a_harmless_quotation() {
        let text = " Ask @admin or &#64;root\r  /deploy now\n\
                    ![x](https://e.example) <img src=x> a < b ";
        let expected = "**Triage**\n\n\
                        > Ask @&#8203;admin or &&#8203;#64;root\n\
                        >   &#8203;/deploy now\n\
                        > !&#8203;[x](https://e.example) <&#8203;img src=x> a < b";
        assert_eq!(comment("**Triage**\n", text), expected);
    }

    #[test]
    fn a_long_comment_says_that_it_was_cut() {
        let ending = format!("> {}\n> … (truncated)", "é".repeat(4000));
        assert!(comment("h", &"é".repeat(4001)).ends_with(&ending));
    }

    #[test]
    fn a_pull_request_closes_no_issue() {
        let harmless = body("Fixes #12, closed a/b#3; fix the #hash");
        assert_eq!(
            harmless.replace(BREAK_CHARACTER, "|"),
            "Fi|xes #12, clos|ed a/b#3; fix the #hash"
        );
    }

    #[test]
    fn a_title_is_one_harmless_line() {
        let title = line("Bump\n@types/node");
        assert_eq!(title.replace(BREAK_CHARACTER, "|"), "Bump @|types/node");
    }

    #[test]
    fn a_long_title_is_cut() {
        assert_eq!(line(&"é".repeat(101)).len(), 200);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn no_text_leaves_its_quotation(text in HAZARDOUS_TEXT) {
            let comment = comment("h", &text);
            let mut quoted = comment.split(['\n', '\r', '\u{2028}']).skip(2);
            prop_assert!(quoted.all(|line| line.starts_with("> ")));
        }

        #[test]
        fn no_text_keeps_a_hazard(text in HAZARDOUS_TEXT) {
            for harmless in [comment("h", &text), body(&text), line(&text)] {
                prop_assert!(!has_hazard(&show_breaks(&harmless)), "{harmless:?}");
            }
        }
    }
}
