//! Markdown tables that also line up in a terminal.

/// A column of names, then columns of figures.
pub struct Table {
    header: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(corner: &str, columns: impl IntoIterator<Item = impl ToString>) -> Self {
        Self {
            header: line(corner, columns),
            rows: Vec::new(),
        }
    }

    pub fn row(&mut self, name: &str, cells: impl IntoIterator<Item = String>) {
        self.rows.push(line(name, cells));
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Prints nothing if the filters left no row.
    pub fn print(&self, title: &str) {
        if self.is_empty() {
            return;
        }
        let widths = Vec::from_iter((0..self.header.len()).map(|column| {
            let lines = self.rows.iter().chain([&self.header]);
            lines.fold(3, |width, line| line[column].chars().count().max(width))
        }));
        let dashes = |width: &usize| format!("{:->width$}", ":");
        let rule = line(&"-".repeat(widths[0]), widths[1..].iter().map(dashes));

        println!("\n### {title}\n");
        for line in [&self.header, &rule].into_iter().chain(&self.rows) {
            print!("| {:<1$} |", line[0], widths[0]);
            for (cell, width) in line.iter().zip(&widths).skip(1) {
                print!(" {cell:>width$} |");
            }
            println!();
        }
    }
}

fn line(first: &str, rest: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    let rest = rest.into_iter().map(|cell| cell.to_string());
    std::iter::once(first.to_owned()).chain(rest).collect()
}

/// About three significant digits: the machine's noise is larger than the fourth.
pub fn figure(value: f64) -> String {
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$}")
}
