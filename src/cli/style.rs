//! Colour, which goes only to a terminal and never under `NO_COLOR`.

use std::env;
use std::fmt::{self, Display};
use std::io::{self, IsTerminal};

use clap::builder::styling::{AnsiColor, Style};

#[derive(Clone, Copy)]
pub struct Palette {
    pub is_on: bool,
}

impl Palette {
    pub fn of_stdout() -> Self {
        Self::of(&io::stdout())
    }

    pub fn of_stderr() -> Self {
        Self::of(&io::stderr())
    }

    fn of(stream: &impl IsTerminal) -> Self {
        let is_refused = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
            || env::var_os("TERM").is_some_and(|name| name == "dumb");
        Self { is_on: stream.is_terminal() && !is_refused }
    }

    fn paint(self, style: Style, text: impl Display) -> impl Display {
        let style = if self.is_on { style } else { Style::new() };
        fmt::from_fn(move |f| write!(f, "{style}{text}{style:#}"))
    }

    pub fn good(self, text: impl Display) -> impl Display {
        self.paint(AnsiColor::Green.on_default(), text)
    }

    pub fn bad(self, text: impl Display) -> impl Display {
        self.paint(AnsiColor::Red.on_default(), text)
    }

    pub fn faint(self, text: impl Display) -> impl Display {
        self.paint(Style::new().dimmed(), text)
    }

    /// Picks out the word that opens each line of a diagnostic.
    pub fn notice(self, text: &str) -> String {
        let openings =
            [("error:", AnsiColor::Red), ("warning:", AnsiColor::Yellow), ("help:", AnsiColor::Cyan)];
        let paint_line = |line: &str| {
            let painted = openings.iter().find_map(|(word, colour)| {
                let rest = line.strip_prefix(word)?;
                Some(format!("{}{rest}", self.paint(colour.on_default().bold(), word)))
            });
            painted.unwrap_or_else(|| line.to_owned())
        };
        text.split_inclusive('\n').map(paint_line).collect()
    }
}
