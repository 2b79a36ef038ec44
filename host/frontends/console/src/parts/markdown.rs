use pulldown_cmark::{Alignment, CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use super::value::is_web_address;

/// A model may have written it. Markup in it stays text, and an image becomes a link, so nothing is loaded.
pub fn markdown(text: &str) -> String {
    // The page has the first two levels.
    let lower = |level: HeadingLevel| {
        HeadingLevel::try_from(level as usize + 2).unwrap_or(HeadingLevel::H6)
    };
    let mut open_links = Vec::new();
    let events = Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH)
        .filter_map(|event| {
            Some(match event {
                Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
                Event::Start(Tag::HtmlBlock) => {
                    Event::Start(Tag::CodeBlock(CodeBlockKind::Indented))
                }
                Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::CodeBlock),
                Event::Start(
                    Tag::Link {
                        link_type,
                        dest_url,
                        title,
                        id,
                    }
                    | Tag::Image {
                        link_type,
                        dest_url,
                        title,
                        id,
                    },
                ) => {
                    let is_kept = is_web_address(&dest_url) && !open_links.contains(&true);
                    open_links.push(is_kept);
                    is_kept.then_some(Event::Start(Tag::Link {
                        link_type,
                        dest_url,
                        title,
                        id,
                    }))?
                }
                Event::End(TagEnd::Link | TagEnd::Image) => {
                    open_links.pop()?.then_some(Event::End(TagEnd::Link))?
                }
                Event::Start(Tag::Heading {
                    level,
                    id,
                    classes,
                    attrs,
                }) => Event::Start(Tag::Heading {
                    level: lower(level),
                    id,
                    classes,
                    attrs,
                }),
                Event::End(TagEnd::Heading(level)) => Event::End(TagEnd::Heading(lower(level))),
                // Alignment would be an inline style, which the content security policy refuses.
                Event::Start(Tag::Table(columns)) => {
                    Event::Start(Tag::Table(vec![Alignment::None; columns.len()]))
                }
                other => other,
            })
        });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    html
}

#[cfg(test)]
mod tests {
    use super::markdown;

    #[test]
    fn markup_stays_text_and_nothing_is_loaded() {
        assert_eq!(
            markdown(
                "a <img src=x> ![chart](https://a.example/c.png) [go](JavaScript:alert(1)) <data:text/html,x>"
            ),
            "<p>a &lt;img src=x&gt; <a href=\"https://a.example/c.png\">chart</a> go data:text/html,x</p>\n"
        );
        assert_eq!(
            markdown("<script>x</script>"),
            "<pre><code>&lt;script&gt;x&lt;/script&gt;</code></pre>\n"
        );
    }
}
