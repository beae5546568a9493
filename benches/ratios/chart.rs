//! An SVG bar chart of one suite. It brings its own background, so it reads the same on light
//! and dark pages.

use crate::{
    results::Results,
    suite::Plan,
    support::{contenders::Role, rounds::geometric_mean, table::figure},
};

const WIDTH: usize = 760;
const MARGIN: usize = 24;
const ROW: usize = 24;
const BARS_START: usize = 240;
const LONGEST_BAR: f64 = 450.0;

const INK: &str = "#1f2328";
const FAINT_INK: &str = "#59636e";
const OURS: &str = "#0969da";
const PEER: &str = "#6e7781";
const REFERENCE: &str = "#c8d1da";

pub fn draw(plan: &Plan, results: &Results) -> String {
    let mut bars = Vec::from_iter(results.lines.iter().map(|line| {
        let millions_a_second = 1e3 / geometric_mean(&line.times);
        (line.contender, millions_a_second)
    }));
    bars.sort_by(|a, b| b.1.total_cmp(&a.1));
    let fastest = bars[0].1;

    let mut page = Page::default();
    page.heading("Million messages a second (longer is faster)", 17);
    let cases = results.cases.len();
    page.note(&format!(
        "{plan}. Geometric mean of {cases} cases. Only overtake tracks acks."
    ));
    for (title, under_tokio) in [("Threads", false), ("Under tokio", true)] {
        let panel = Vec::from_iter(bars.iter().filter(|bar| bar.0.under_tokio() == under_tokio));
        if !panel.is_empty() {
            page.heading(title, 14);
        }
        for &(contender, rate) in panel {
            let colour = match contender.role {
                Role::Ours(_) => OURS,
                Role::Peer => PEER,
                Role::Reference => REFERENCE,
            };
            page.bar(contender.name, rate, rate / fastest, colour);
        }
    }
    page.legend(&[("overtake", OURS), ("peer", PEER), ("reference", REFERENCE)]);
    page.finish()
}

/// Grows downwards; `y` is the baseline of the last line.
#[derive(Default)]
struct Page {
    elements: Vec<String>,
    y: usize,
}

impl Page {
    fn heading(&mut self, text: &str, size: usize) {
        self.y += ROW + 10;
        let style = format!(r#"font-size="{size}" font-weight="600""#);
        self.text(MARGIN, text, &style);
    }

    fn note(&mut self, text: &str) {
        self.y += ROW;
        self.text(MARGIN, text, &format!(r#"fill="{FAINT_INK}""#));
    }

    fn bar(&mut self, name: &str, value: f64, share: f64, colour: &str) {
        self.y += ROW;
        let length = (share * LONGEST_BAR).ceil() as usize;
        self.text(BARS_START - 10, name, r#"text-anchor="end""#);
        self.block(BARS_START, length, colour);
        self.text(BARS_START + length + 6, &figure(value), "");
    }

    fn legend(&mut self, entries: &[(&str, &str)]) {
        self.y += ROW + 10;
        for ((name, colour), x) in entries.iter().zip((BARS_START..).step_by(100)) {
            self.block(x, 16, colour);
            self.text(x + 22, name, "");
        }
    }

    fn text(&mut self, x: usize, text: &str, style: &str) {
        let element = format!(r#"<text x="{x}" y="{}" {style}>{text}</text>"#, self.y);
        self.elements.push(element);
    }

    fn block(&mut self, x: usize, width: usize, colour: &str) {
        let y = self.y - 13;
        self.elements.push(format!(
            r#"<rect x="{x}" y="{y}" width="{width}" height="16" rx="2" fill="{colour}"/>"#
        ));
    }

    fn finish(self) -> String {
        let height = self.y + MARGIN;
        let elements = self.elements.join("\n");
        format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}">
<title>Throughput of overtake and its peers</title>
<rect width="{WIDTH}" height="{height}" rx="8" fill="#f6f8fa"/>
<g font-family="Helvetica, Arial, sans-serif" font-size="13" fill="{INK}">
{elements}
</g>
</svg>
"##
        )
    }
}
