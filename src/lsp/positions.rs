//! Between offsets in a text and the protocol's positions, whose columns count UTF-16 units.

use std::path::{Path, PathBuf};

use lsp_types::{Position, Range, Uri};
use url::Url;

pub struct Lines<'t> {
    text: &'t str,
    starts: Vec<usize>,
}

impl<'t> Lines<'t> {
    pub fn new(text: &'t str) -> Self {
        let ends = text.match_indices(['\r', '\n']).filter(|&(at, _)| !text[at..].starts_with("\r\n"));
        Self { text, starts: [0].into_iter().chain(ends.map(|(at, _)| at + 1)).collect() }
    }

    pub fn position(&self, offset: usize) -> Position {
        let offset = self.text.floor_char_boundary(offset);
        let line = self.starts.partition_point(|&start| start <= offset) - 1;
        Position::new(line as u32, self.text[self.starts[line]..offset].encode_utf16().count() as u32)
    }

    pub fn range(&self, range: std::ops::Range<usize>) -> Range {
        Range::new(self.position(range.start), self.position(range.end))
    }

    /// A position past the end of its line, or of the text, means that end.
    pub fn offset(&self, position: Position) -> usize {
        let Some(&start) = self.starts.get(position.line as usize) else { return self.text.len() };
        let mut units = 0;
        let is_reached = |character: char| {
            units += character.len_utf16();
            units > position.character as usize || matches!(character, '\r' | '\n')
        };
        self.text[start..].find(is_reached).map_or(self.text.len(), |length| start + length)
    }
}

pub fn path_of(uri: &Uri) -> Option<PathBuf> {
    Url::parse(uri.as_str()).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
}

pub fn uri_of(path: &Path) -> Option<Uri> {
    // `Url` leaves these as they are, and `Uri` refuses them.
    let escapes = [("[", "%5B"), ("]", "%5D"), ("|", "%7C"), ("^", "%5E")];
    let url = String::from(Url::from_file_path(path).ok()?);
    escapes.into_iter().fold(url, |url, (plain, escaped)| url.replace(plain, escaped)).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_count_utf16_units_and_know_all_three_line_ends() {
        let lines = Lines::new("a\r\né😀b\rc\n");
        for (offset, line, column) in [(0, 0, 0), (3, 1, 0), (5, 1, 1), (9, 1, 3), (11, 2, 0), (13, 3, 0)] {
            assert_eq!(lines.position(offset), Position::new(line, column));
            assert_eq!(lines.offset(Position::new(line, column)), offset);
        }
        assert_eq!(
            [(0, 9), (1, 2), (9, 0)].map(|(line, column)| lines.offset(Position::new(line, column))),
            [1, 5, 13]
        );
    }

    #[test]
    fn any_path_has_a_uri() {
        let path = Path::new("/a b/[é]#%^|.edn");
        assert_eq!(path_of(&uri_of(path).unwrap()).unwrap(), path);
    }
}
