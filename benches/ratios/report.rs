//! The tables of each suite, and the ratios over all its shapes.

use crate::{
    results::Results,
    suite::Suite,
    support::{
        cli,
        contenders::{Contender, KANAL, KANAL_DRAINING, Role},
        ours::Interface,
        rounds::geometric_mean,
        table::{Table, figure},
    },
};

/// A set of rivals. In each case, the fastest of them counts.
struct Field {
    name: &'static str,
    includes: fn(&Contender, Interface) -> bool,
}

const FIELDS: [Field; 3] = [
    Field {
        name: "the peers",
        includes: |it, _| it.role == Role::Peer,
    },
    Field {
        name: KANAL,
        includes: |it, ours| ours == Interface::Batch && it.name == KANAL,
    },
    Field {
        name: KANAL_DRAINING,
        includes: |it, _| it.name == KANAL_DRAINING,
    },
];

/// A name, and a figure for each case.
type Row = (String, Vec<f64>);

pub fn print(results: &Results) {
    let times = Vec::from_iter(results.lines.iter().map(|line| {
        let Contender { name, role, .. } = line.contender;
        let name = match role {
            Role::Ours(_) => format!("**{name}**"),
            Role::Reference => format!("{name} (reference)"),
            Role::Peer => name.to_owned(),
        };
        (name, line.times.clone())
    }));
    let ratios = ratios(results);
    print_by_case(results, "ns a message", &times);
    print_by_case(results, "Fastest rival's time divided by ours", &ratios);
}

fn ratios(results: &Results) -> Vec<Row> {
    let mut rows = Vec::new();
    for field in FIELDS {
        for line in &results.lines {
            let Role::Ours(ours) = line.contender.role else {
                continue;
            };
            let is_rival = |it: &Contender| it.beside.contains(&ours) && (field.includes)(it, ours);
            if let Some(ratios) = results.ratios(line, is_rival) {
                let name = format!("{} against {}", cli::spelling(&ours), field.name);
                rows.push((name, ratios));
            }
        }
    }
    rows
}

/// A table for each mix, with a column for each shape.
fn print_by_case(results: &Results, title: &str, rows: &[Row]) {
    let mut first = 0;
    for cases in results.cases.chunk_by(|a, b| a.0 == b.0) {
        let mut table = Table::new("", cases.iter().map(|(_, shape)| shape));
        for (name, figures) in rows {
            let figures = &figures[first..][..cases.len()];
            table.row(name, figures.iter().copied().map(figure));
        }
        let mix = cli::spelling(&cases[0].0);
        table.print(&format!("{title}, {mix} priorities"));
        first += cases.len();
    }
}

/// Each ratio is a geometric mean, over all shapes and over those that have one thread.
pub fn print_summary(suites: &[(Suite, Results)]) {
    let mut table = Table::new("", ["all shapes", "one thread", "worst", "worst shape"]);
    for (suite, results) in suites {
        for (name, ratios) in ratios(results) {
            let by_case = ratios.iter().copied().zip(&results.cases);
            let alone = by_case.clone().filter(|(_, case)| case.1.on_one_thread());
            let alone = match Vec::from_iter(alone.map(|(ratio, _)| ratio)).as_slice() {
                [] => "n/a".to_owned(),
                ratios => figure(geometric_mean(ratios)),
            };
            let (worst, (mix, shape)) = by_case.min_by(|a, b| a.0.total_cmp(&b.0)).expect("a case");
            let case = format!("{shape}, {}", cli::spelling(mix));
            let cells = [figure(geometric_mean(&ratios)), alone, figure(worst), case];
            table.row(&format!("{}: {name}", cli::spelling(suite)), cells);
        }
    }
    table.print("Ratios (above 1, overtake is faster)");
}
