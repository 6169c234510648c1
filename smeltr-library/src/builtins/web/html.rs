//! Strips markup from HTML. A search that fails is never repeated, so the time is linear.

use jackfield_runtime_abi::{Context, Fault, Writer};
use memchr::{memchr, memchr2, memmem};

use super::entities;

/// Each start or end tag of these becomes a line break.
#[rustfmt::skip]
const BLOCKS: [&str; 39] = [
    "address", "article", "aside", "blockquote", "br", "dd", "div", "dl", "dt", "fieldset", "figcaption",
    "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hgroup", "hr", "li", "nav",
    "noscript", "ol", "output", "p", "pre", "section", "table", "tbody", "td", "tfoot", "th", "thead", "tr",
    "ul",
];
/// How the markup that is not a tag opens and closes, and whether its content is kept.
const SECTIONS: [(&str, &str, bool); 4] =
    [("<!--", "-->", false), ("<![CDATA[", "]]>", true), ("<!", ">", false), ("<?", ">", false)];

pub fn html_strip<'m>(cx: &mut Context<'m>, text: &'m str) -> Result<&'m str, Fault> {
    cx.charge(text.len());
    if !text.contains('<') || !text.contains('>') {
        return Ok(text);
    }
    let mut stripper = Stripper { is_never_closed: [false; SECTIONS.len()], tags_resume: usize::MAX };
    Ok(cx.arena().write(|out| {
        let mut rest = text;
        while let Some(start) = memchr2(b'<', b'&', rest.as_bytes()) {
            out.push_str(&rest[..start]);
            rest = &rest[start..];
            let after = match rest.strip_prefix('&') {
                Some(reference) => character(out, reference),
                None => stripper.section(out, rest).or_else(|| stripper.tag(out, rest)),
            };
            rest = after.unwrap_or_else(|| {
                out.push_str(&rest[..1]);
                &rest[1..]
            });
        }
        out.push_str(rest);
    })?)
}

/// Each method takes text that starts with `<`, writes what its markup leaves, and gives the text after it.
struct Stripper {
    is_never_closed: [bool; SECTIONS.len()],
    /// How much text remained where the last attempt at a tag failed. No tag starts before there.
    tags_resume: usize,
}

impl Stripper {
    fn section<'t>(&mut self, out: &mut Writer<'_>, text: &'t str) -> Option<&'t str> {
        SECTIONS.iter().zip(&mut self.is_never_closed).find_map(
            |(&(opening, closing, is_kept), is_never_closed)| {
                let inside = text.strip_prefix(opening).filter(|_| !*is_never_closed)?;
                let split = inside.split_once(closing);
                *is_never_closed = split.is_none();
                let (content, after) = split?;
                out.push_str(if is_kept { content } else { "" });
                Some(after)
            },
        )
    }

    fn tag<'t>(&mut self, out: &mut Writer<'_>, text: &'t str) -> Option<&'t str> {
        let named = text.strip_prefix("</").unwrap_or(&text[1..]);
        if text.len() > self.tags_resume || !named.starts_with(|first: char| first.is_ascii_alphabetic()) {
            return None;
        }
        let name = tag_name(named);
        let end = tag_end(named.as_bytes()).map_err(|at| self.tags_resume = named.len() - at).ok()?;
        let is = |known: &str| known.eq_ignore_ascii_case(name);
        if BLOCKS.into_iter().any(is) {
            out.push('\n');
        }
        let has_content = !text.starts_with("</") && !named[..end].ends_with('/');
        let after = &named[end + 1..];
        Some(if has_content && (is("script") || is("style")) { after_end_tag(after, name) } else { after })
    }
}

fn tag_name(text: &str) -> &str {
    text.split(|each: char| each.is_ascii_whitespace() || "/<>".contains(each)).next().unwrap_or_default()
}

/// The place of the `>` that closes a tag, or else the place where it proves not to be one.
fn tag_end(bytes: &[u8]) -> Result<usize, usize> {
    let (mut at, mut is_at_value) = (0, false);
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'>' => return Ok(at),
            b'<' => return Err(at),
            b'"' | b'\'' if is_at_value => at += memchr(byte, &bytes[at + 1..]).ok_or(at)? + 1,
            _ => {}
        }
        is_at_value = byte == b'=' || (is_at_value && byte.is_ascii_whitespace());
        at += 1;
    }
    Err(at)
}

/// What follows the end tag of `name`. As in a browser, an element without one takes all the text.
fn after_end_tag<'t>(text: &'t str, name: &str) -> &'t str {
    let mut end_tags = memmem::find_iter(text.as_bytes(), "</").map(|at| &text[at + 2..]);
    let end_tag = end_tags.find(|named| tag_name(named).eq_ignore_ascii_case(name));
    end_tag.and_then(|named| named.split_once('>')).map_or("", |(_, after)| after)
}

/// Writes the character that `text` names after an `&`, and gives the text after its `;`.
fn character<'t>(out: &mut Writer<'_>, text: &'t str) -> Option<&'t str> {
    let (name, rest) = text.split_at(text.find(|each: char| !each.is_ascii_alphanumeric() && each != '#')?);
    let after = rest.strip_prefix(';')?;
    let numbered = |digits, radix| {
        u32::from_str_radix(digits, radix).ok().filter(|&code| code > 0).and_then(char::from_u32)
    };
    out.push(match name.as_bytes() {
        [b'#', b'x' | b'X', ..] => numbered(&name[2..], 16),
        [b'#', ..] => numbered(&name[1..], 10),
        _ => entities::named(name),
    }?);
    Some(after)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::with_context;

    #[test]
    fn removes_markup_and_keeps_everything_else() {
        with_context(|cx| {
            for (html, text) in [
                ("<H1 title = 'a>b'>x</h1><BR/>y", "\nx\n\ny"),
                ("a<script>if (1<2) '</b>'</SCRIPT >b<style/>c<style>d", "abc"),
                ("<!DOCTYPE html><?xml?>a<!-- <p> -->b<![CDATA[<p>&amp;]]>", "ab<p>&amp;"),
                ("1 < 2 > 0 <3 <a <b>x</ b> <é>", "1 < 2 > 0 <3 <a x</ b> <é>"),
                (
                    "<i>&AElig;&zwnj;&#x1F600;&#65;&apos;&#xD800;&#;&amp &",
                    "Æ\u{200c}😀A&apos;&#xD800;&#;&amp &",
                ),
                ("&amp; >", "&amp; >"),
            ] {
                assert_eq!(html_strip(cx, html), Ok(text));
            }
        });
    }

    #[test]
    fn markup_that_never_closes_is_kept() {
        for piece in ["<!--", "<![CDATA[", "<?", "<a ", "<a x=\"<a \" ", "&a"] {
            with_context(|cx| {
                let html = cx.arena().join_str(">", &piece.repeat(50_000)).unwrap();
                assert!(html_strip(cx, html) == Ok(html), "{piece}");
            });
        }
    }
}
