//! The tables of one suite.

use crate::{
    results::Results,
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

const FIELDS: [Field; 4] = [
    Field {
        name: "all peers",
        includes: |it, _| matches!(it.role, Role::Peer | Role::SkippingPeer),
    },
    Field {
        name: "peers without is_empty",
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
            Role::Peer | Role::SkippingPeer => name.to_owned(),
        };
        (name, line.times.clone())
    }));
    let ratios = ratios(results);
    print_by_case(results, "ns a message", &times);
    print_by_case(results, "Fastest rival's time divided by ours", &ratios);
    print_headlines(results, &ratios);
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

fn print_headlines(results: &Results, ratios: &[Row]) {
    let mut table = Table::new("", ["geometric mean", "worst", "worst shape"]);
    for (name, ratios) in ratios {
        let by_case = ratios.iter().zip(&results.cases);
        let (&worst, (mix, shape)) = by_case.min_by(|a, b| a.0.total_cmp(b.0)).expect("a case");
        let case = format!("{shape}, {}", cli::spelling(mix));
        table.row(name, [figure(geometric_mean(ratios)), figure(worst), case]);
    }
    table.print("Ratios over all shapes (above 1, overtake is faster)");
}
