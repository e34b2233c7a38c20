//! The page. Whatever comes from the program or the database passes through [`escape`].

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use super::{Opportunity, Site, TRIPS, rank, saving, score};
use crate::machine::PREFIX;
use crate::rules::{Standing, Summary};

/// So many opportunities are unfolded when the page opens.
const UNFOLDED: usize = 3;
/// The most rows of sites for one opportunity.
const MOST_ROWS: usize = 2000;

/// A report, which displays as HTML.
#[derive(Clone, Debug)]
pub struct Page {
    /// What it is about.
    pub title: String,
    /// The number of functions that were looked at.
    pub functions: usize,
    /// The best opportunities, in order.
    pub opportunities: Vec<Opportunity>,
    /// The number of others.
    pub left_out: usize,
}

/// `text` as it must be written in an element or in an attribute in double quotes.
pub(super) fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

impl Page {
    /// The totals, in words.
    pub fn summary(&self) -> String {
        let found = counted(self.opportunities.len(), "opportunity", "opportunities");
        let places = counted(self.opportunities.iter().map(|found| found.sites.len()).sum(), "place", "places");
        let rest = if self.left_out > 0 { format!("; {} more left out", self.left_out) } else { String::new() };
        format!("{found} at {places} in {}{rest}", counted(self.functions, "function", "functions"))
    }
}

impl Display for Page {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let (title, style, script) = (escape(&self.title), include_str!("page.css"), include_str!("page.js"));
        let sites = || self.opportunities.iter().flat_map(|opportunity| &opportunity.sites);
        let summary = self.summary();
        let weights = match sites().any(|site| site.count.is_some()) {
            true => "the count in the profile".to_owned(),
            false => format!("{TRIPS} for each loop around the place"),
        };
        write!(
            f,
            r#"<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>peepsmith: {title}</title><style>{style}</style></head><body>
<header><h1>Missed peepholes in {title}</h1>
<p>{summary}. Every rewrite is proved.
The gain is the fall in machine instructions, micro-operations and cycles, times {weights}.
The saving is the fall in the cost of the IR, and the score is the saving times the same weight.</p></header>
<nav><input id="filter" type="search" aria-label="Filter" placeholder="Filter by operation, function, file or source text">
<label>Sort by <select id="order"><option value="gain">gain</option><option value="score">score</option><option value="saving">saving</option>
<option value="depth">loop depth</option><option value="places">places</option></select></label>
<label><input id="missed" type="checkbox"> Only what LLVM misses</label><output id="shown"></output></nav>
"#
        )?;
        by_function(f, sites())?;
        writeln!(f, "<main>")?;
        for (rank, opportunity) in self.opportunities.iter().enumerate() {
            card(f, rank, opportunity)?;
        }
        writeln!(f, "</main><p id=\"none\" hidden>Nothing to show.</p><script>{script}</script></body></html>")
    }
}

fn by_function<'a>(f: &mut Formatter, sites: impl Iterator<Item = &'a Site>) -> fmt::Result {
    let mut functions: BTreeMap<&str, Vec<Site>> = BTreeMap::new();
    sites.for_each(|site| functions.entry(&site.function).or_default().push(site.clone()));
    let mut functions: Vec<_> = functions.into_iter().collect();
    rank(&mut functions);
    write!(f, r#"<details id="functions"><summary>By function</summary><div class="sites"><table>"#)?;
    writeln!(
        f,
        "<thead><tr><th>Function</th><th>File</th><th>Places</th><th>Saving</th><th>Score</th></tr></thead><tbody>"
    )?;
    for (function, sites) in &functions {
        let (function, file) = (escape(function), escape(file_name(&sites[0])));
        let (places, saving, score) = (sites.len(), saving(sites), score(sites));
        write!(f, r#"<tr><td><button type="button">{function}</button></td><td>{file}</td>"#)?;
        writeln!(f, "<td>{places}</td><td>{saving}</td><td>{score}</td></tr>")?;
    }
    writeln!(f, "</tbody></table></div></details>")
}

fn file_name(site: &Site) -> &str {
    site.file.rsplit('/').next().unwrap_or_default()
}

fn card(f: &mut Formatter, rank: usize, opportunity: &Opportunity) -> fmt::Result {
    let Opportunity { id, saving, score, sites, pictures: [before, after], .. } = opportunity;
    let [rule, instance, reproducer] =
        [&opportunity.rule, &opportunity.instance, &opportunity.reproducer].map(|text| escape(text));
    let depth = sites.iter().map(|site| site.loop_depth).max().unwrap_or(0);
    let badge = match &opportunity.machine {
        Some(Summary { llvm, target, .. }) => {
            let (class, target) = (if *llvm == Standing::Missed { "missed" } else { "done" }, escape(target.name()));
            let title = format!("With -O2 for {target}, given the same facts in a function of their own");
            format!(r#"<b class="{class}" title="{title}">LLVM {}</b>"#, llvm.in_words())
        }
        None if opportunity.rule.starts_with(PREFIX) => "<b>x86</b>".to_owned(),
        None => String::new(),
    };
    let (gain, machine) = (opportunity.machine_score, machine_code(opportunity).unwrap_or_default());
    let (open, count, places) =
        (if rank < UNFOLDED { " open" } else { "" }, sites.len(), counted(sites.len(), "place", "places"));
    let bare = if sites.iter().all(|site| site.source.is_none()) { " bare" } else { "" };
    let (rank, first) = (rank + 1, escape(&sites[0].function));
    write!(
        f,
        r#"<details class="card"{open} data-gain="{gain}" data-score="{score}" data-saving="{saving}" data-depth="{depth}" data-places="{count}">
<summary><span class="rank">{rank}</span><code class="text">{instance}</code>{badge}
<span class="figures">gain {gain} · score {score} · saving {saving} · {places} · {first}</span></summary>
<p class="text">Rule <code>{id}</code>: <code>{rule}</code></p>
<div class="pictures"><figure><figcaption>Before</figcaption>{before}</figure><figure><figcaption>After</figcaption>{after}</figure></div>
{machine}<div class="sites{bare}"><table><thead><tr><th>Place</th><th>Function</th><th>Loops</th><th>Weight</th><th>Saving</th><th>Source</th></tr></thead><tbody>
"#
    )?;
    let rows: Vec<&[Site]> = sites.chunk_by(|a, b| a == b).collect();
    rows.iter().take(MOST_ROWS).try_for_each(|alike| row(f, &alike[0], alike.len()))?;
    if let Some(rest) = rows.get(MOST_ROWS..).filter(|rest| !rest.is_empty()) {
        let rest: usize = rest.iter().map(|alike| alike.len()).sum();
        writeln!(f, r#"<tr><td colspan="6">and {rest} more, which --json lists</td></tr>"#)?;
    }
    writeln!(
        f,
        r#"</tbody></table></div>
<details class="reproducer"><summary>Reproducer</summary><button type="button">Copy</button><pre>{reproducer}</pre></details></details>"#
    )
}

/// The two pieces of assembly, side by side under their prices.
fn machine_code(opportunity: &Opportunity) -> Option<String> {
    let (Summary { target, change, .. }, [before, after]) =
        (opportunity.machine.as_ref()?, opportunity.assembly.as_ref()?);
    let figure = |caption: String, lines: &[String]| {
        format!(
            "<figure><figcaption>{}</figcaption><pre>{}</pre></figure>",
            escape(&caption),
            escape(&lines.join("\n"))
        )
    };
    let today = figure(format!("LLVM today, for {target}: {}", change.before), before);
    Some(format!(
        "<div class=\"pictures\">{today}{}</div>\n",
        figure(format!("With the rule: {}", change.after), after)
    ))
}

fn row(f: &mut Formatter, site: &Site, times: usize) -> fmt::Result {
    let within = site.line.map(|line| format!(":{line}")).or(site.address.map(|address| format!(" at {address:#x}")));
    let place = file_name(site).to_owned() + &within.unwrap_or_default();
    let [path, place, function, source] =
        [&site.file, &place, &site.function, site.source.as_deref().unwrap_or("")].map(escape);
    let (depth, weight, saving) = (site.loop_depth, site.weight(), site.saving);
    let times = if times > 1 { format!("{times} × ") } else { String::new() };
    write!(f, r#"<tr><td title="{path}">{place}</td> <td>{function}</td> "#)?;
    writeln!(f, "<td>{depth}</td> <td>{weight}</td> <td>{times}{saving}</td> <td><code>{source}</code></td></tr>")
}
