//! Finds a CSV table's header row and separator from the columns that a lookup names.
//!
//! Where a file could be read in two ways, neither is chosen.

use jackfield_limits::TABLE_HEADER_ROWS;

use super::sheet::{Layout, Rows, line_at};

const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];

/// A row near the top of the file, under one separator.
struct Candidate {
    separator: char,
    start: usize,
    names: Vec<String>,
    /// For each wanted column, the cells that spell it best.
    places: Vec<Vec<usize>>,
}

pub enum NoHeader {
    /// The likeliest header lacks the wanted column of this index.
    Lacks {
        wanted: usize,
        line: usize,
        names: Vec<String>,
    },
    Other(String),
}

/// The table's layout, and the position of each `wanted` column in its rows.
pub fn find(text: &str, wanted: &[&str]) -> Result<(Layout, Vec<usize>), NoHeader> {
    let (stated, top) = stated_separator(text).unzip();
    let separators = stated.map_or(SEPARATORS.to_vec(), |separator| vec![separator]);
    let near_top = |separator| candidates(text, top.unwrap_or(0), separator, wanted);
    let mut all: Vec<_> = separators.into_iter().flat_map(near_top).collect();
    all.sort_by_key(|row| row.start);

    let mut complete = all.iter().filter(|row| row.found() == wanted.len());
    let Some(header) = complete.next() else {
        // The most columns found, and failing that the earliest of the rows with several cells.
        let likeliest = all.into_iter().rev().max_by_key(|row| (row.found(), row.names.len() > 1));
        let row = likeliest.ok_or_else(|| NoHeader::Other("it has no rows".to_owned()))?;
        let wanted = row.places.iter().position(Vec::is_empty).unwrap_or(0);
        return Err(NoHeader::Lacks { wanted, line: line_at(text, row.start), names: row.names });
    };
    let line = line_at(text, header.start);
    if let Some((name, _)) = wanted.iter().zip(&header.places).find(|(_, places)| places.len() > 1) {
        return Err(NoHeader::Other(format!("the header on line {line} has `{name}` twice; rename one")));
    }
    // A later row with a cell that spells the only wanted column is just data, unless this one looks like its title.
    let has_several = header.places.iter().any(|places| *places != header.places[0]);
    let is_rival = |row: &&Candidate| match row.start == header.start {
        true => row.names != header.names,
        false if header.names.len() == 1 => row.names.len() > 1,
        false => has_several && (row.separator, &row.places) != (header.separator, &header.places),
    };
    if let Some(rival) = complete.find(is_rival) {
        return Err(NoHeader::Other(if rival.start == header.start {
            let (first, second) = (header.separator, rival.separator);
            format!(
                "line {line} could be separated by {first:?} or {second:?}; start the file with `sep=` and one"
            )
        } else {
            format!("line {line} or line {} could be the header; remove one", line_at(text, rival.start))
        }));
    }
    let mut layout = Layout { start: header.start, separator: header.separator, is_padded: false };
    // Cells keep their spaces, unless the header shows that the file is laid out with them.
    let mut unpadded = Vec::new();
    layout.is_padded = Rows::new(text, layout).read(&mut unpadded).is_err()
        || !unpadded.iter().map(|cell| cell.text).eq(padded_cells(text, layout));
    Ok((layout, header.places.iter().map(|places| places[0]).collect()))
}

fn padded_cells(text: &str, layout: Layout) -> impl Iterator<Item = &str> {
    let mut cells = Vec::new();
    _ = Rows::new(text, Layout { is_padded: true, ..layout }).read(&mut cells);
    cells.into_iter().map(|cell| cell.text)
}

/// The separator of a spreadsheet's `sep=;` line, and where the next line starts.
fn stated_separator(text: &str) -> Option<(char, usize)> {
    let (line, rest) = text.trim_start().split_once('\n')?;
    let (key, value) = line.trim_start_matches('"').split_once('=')?;
    let separator = value.chars().next()?;
    let is_alone = value.trim_matches([separator, '"', ' ']).is_empty();
    (key.eq_ignore_ascii_case("sep") && is_alone).then_some((separator, text.len() - rest.len()))
}

fn candidates(text: &str, start: usize, separator: char, wanted: &[&str]) -> Vec<Candidate> {
    let mut rows = Rows::new(text, Layout { start, separator, is_padded: true });
    let (mut found, mut cells) = (Vec::new(), Vec::new());
    for _ in 0..TABLE_HEADER_ROWS {
        // A title need not be well-formed CSV.
        let Some(Ok(start)) = rows.read(&mut cells).transpose() else { continue };
        let names: Vec<_> = cells.iter().map(|&cell| rows.text_of(cell).trim().to_owned()).collect();
        let places = wanted.iter().map(|name| best_spellings(&names, name.trim())).collect();
        found.push(Candidate { separator, start, names, places });
    }
    found
}

/// The positions of `wanted` among `names`: as written if it is there, and otherwise in any case.
fn best_spellings(names: &[String], wanted: &str) -> Vec<usize> {
    let positions = |is_same: &dyn Fn(&str) -> bool| -> Vec<_> {
        (0..names.len()).filter(|&index| is_same(&names[index])).collect()
    };
    let folded = wanted.to_lowercase();
    match positions(&|name| name == wanted) {
        exact if exact.is_empty() => positions(&|name| name.to_lowercase() == folded),
        exact => exact,
    }
}

impl Candidate {
    fn found(&self) -> usize {
        self.places.iter().filter(|places| !places.is_empty()).count()
    }
}
