//! What a plugin or an agent wrote, made unable to ping people, drive bots, close issues or load
//! anything under the bot's name.

use std::sync::LazyLock;

use regex::Regex;

/// A zero-width space, for Markdown and for plain text.
const ENTITY: &str = "&#8203;";
const CHARACTER: &str = "\u{200b}";
const MAX_COMMENT_CHARACTERS: usize = 4000;

/// Each pattern has the break between its two groups.
static HAZARDS: LazyLock<[Regex; 6]> = LazyLock::new(|| {
    [
        r"(?i)(&)(#|commat;)",
        r"(@)()",
        r"(?m)^([^\S\n]*)(/)",
        r"(!)(\[)",
        r"(<)([A-Za-z/!?])",
        r"(?i)\b(clos|fi|resolv)((?:e[sd]?|x|xe[sd]):?\s+(?:\S*#|gh-|\S+/issues/)\d)",
    ]
    .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
});

fn defuse(text: &str, with: &str) -> String {
    let text = text
        .replace("\r\n", "\n")
        .replace(['\r', '\u{2028}', '\u{2029}'], "\n");
    let text = text.replace(
        |character: char| character.is_control() && !matches!(character, '\n' | '\t'),
        "",
    );
    HAZARDS.iter().fold(text, |text, hazard| {
        hazard
            .replace_all(&text, format!("${{1}}{with}${{2}}"))
            .into_owned()
    })
}

fn cut(text: &str, max_bytes: usize) -> &str {
    text[..text.floor_char_boundary(max_bytes)].trim_end()
}

pub fn line(text: &str) -> String {
    cut(
        &defuse(
            &Vec::from_iter(text.split_whitespace()).join(" "),
            CHARACTER,
        ),
        200,
    )
    .to_owned()
}

pub fn body(text: &str) -> String {
    let text = text.trim();
    let kept = cut(text, 20_000);
    defuse(kept, CHARACTER)
        + if kept.len() < text.len() {
            "\n… (truncated)"
        } else {
            ""
        }
}

pub fn comment(heading: &str, text: &str) -> String {
    let mut characters = text.trim().chars();
    let kept = String::from_iter(characters.by_ref().take(MAX_COMMENT_CHARACTERS));
    let text = defuse(&kept, ENTITY)
        + if characters.next().is_some() {
            "\n… (truncated)"
        } else {
            ""
        };
    format!("{}\n\n> {}", line(heading), text.replace('\n', "\n> "))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_comment_is_quoted_and_can_do_nothing() {
        let text =
            " Ask @admin or &#64;root\r  /deploy now\n![x](https://e.example) <img src=x> a < b ";
        let quoted = "> Ask @&#8203;admin or &&#8203;#64;root\n>   &#8203;/deploy now\n> !&#8203;[x](https://e.example) <&#8203;img src=x> a < b";
        assert_eq!(
            comment("**Triage**\n", text),
            format!("**Triage**\n\n{quoted}")
        );
        assert!(
            comment("h", &"é".repeat(4001))
                .ends_with(&format!("> {}\n> … (truncated)", "é".repeat(4000)))
        );
    }

    #[test]
    fn a_pull_request_closes_no_issue_and_its_title_is_one_short_line() {
        assert_eq!(
            body("Fixes #12, closed a/b#3; fix the #hash").replace(CHARACTER, "|"),
            "Fi|xes #12, clos|ed a/b#3; fix the #hash"
        );
        assert_eq!(
            line("Bump\n@types/node").replace(CHARACTER, "|"),
            "Bump @|types/node"
        );
        assert_eq!(line(&"é".repeat(101)).len(), 200);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_text_leaves_its_quotation_or_keeps_a_hazard(text in "([@&#!\\[</a1 \t\r\n\u{0}\u{85}\u{2028}]|commat;|fixes |close: ){0,12}") {
            let comment = comment("h", &text);
            let mut quoted = comment.split(['\n', '\r', '\u{2028}']).skip(2);
            prop_assert!(quoted.all(|line| line.starts_with("> ")));
            for safe in [comment.replace(ENTITY, "|"), body(&text).replace(CHARACTER, "|"), line(&text).replace(CHARACTER, "|")] {
                let is_command = |line: &str| line.trim_start_matches(['>', ' ', '\t']).starts_with('/');
                let hazards = ["@a", "@1", "&#", "&commat;", "![", "<a", "</", "<!"];
                // Inside a longer word, such as `prefixes`, a keyword closes nothing.
                let starts_a_word = |at: usize| !safe[..at].ends_with(char::is_alphanumeric);
                let closes = |keyword: &&str| safe.match_indices(keyword).any(|(at, _)| starts_a_word(at));
                prop_assert!(!hazards.iter().any(|hazard| safe.contains(hazard)) && !safe.lines().any(is_command), "{safe:?}");
                prop_assert!(!["fixes #1", "close: #1"].iter().any(closes), "{safe:?}");
            }
        }
    }
}
