//! The report as one web page that loads nothing.
//!
//! All its text is in the markup, so it reads without scripts. The script draws the flow, lists
//! windows and filters. Logged text goes only through `maud`, which escapes it, and never into an
//! address, a style or the script. Should that fail, the page's policy allows only our own two.

mod step;

use std::io::Write;

use agentaudit::error::Result;
use agentaudit::evidence::Integrity;
use agentaudit::format::hash::Hash;
use agentaudit::injection::{Finding, Verdict};
use anstyle::Style;
use maud::{DOCTYPE, Markup, PreEscaped, Render, html};

use super::Report;
use super::excerpt::{Piece, excerpt};
use crate::cli::text::{count, safe};
use crate::cli::ui::{BAD, DOUBTFUL, FAINT, GOOD, NAME, STRONG};
use crate::cli::view::integrity::verdict;
use crate::cli::view::line::Line;
use crate::cli::view::phrase;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
const MOST_FINDINGS: usize = 8;
const QUOTED_BYTES: usize = 1200;

fn class(style: Style) -> Option<&'static str> {
    let classes = [
        (BAD, "bad"),
        (DOUBTFUL, "doubtful"),
        (GOOD, "good"),
        (FAINT, "faint"),
        (STRONG, "strong"),
        (NAME, "name"),
    ];
    classes.into_iter().find_map(|(known, class)| (known == style).then_some(class))
}

impl Render for Line {
    fn render(&self) -> Markup {
        html! {
            @for (style, text) in self.spans() {
                @if let Some(class) = class(style) { span class=(class) { (text) } } @else { (text) }
            }
        }
    }
}

impl Render for Piece {
    fn render(&self) -> Markup {
        html! {
            @match self {
                Piece::Plain(text) => (text),
                Piece::Marked(text) => mark { (text) },
                Piece::Skipped(bytes) => span.skipped { (phrase::size(*bytes as u64)) " not shown" },
            }
        }
    }
}

fn link(row: usize, text: impl Render) -> Markup {
    html! { a href={ "#s" (row) } { (text) } }
}

impl Report<'_> {
    pub(super) fn write_html(&self, out: &mut impl Write) -> Result<()> {
        let allow = |source| format!("'sha256-{}'", Hash::of(source).to_base64());
        let policy = format!(
            "default-src 'none'; style-src {}; script-src {}; img-src data:; base-uri 'none'; form-action 'none'",
            allow(STYLE),
            allow(SCRIPT)
        );
        let head = html! {
            meta charset="utf-8";
            meta http-equiv="Content-Security-Policy" content=(policy);
            meta name="viewport" content="width=device-width, initial-scale=1";
            // Without one, a browser asks the server for an icon.
            link rel="icon" href="data:,";
            title { "Run " (safe(&self.run.id)) " · agentaudit" }
            style { (PreEscaped(STYLE)) }
        };
        let opening = html! { (DOCTYPE) (PreEscaped("<html lang=en>")) (head) (self.heading()?) (self.findings()?) };
        // The steps are written one by one, as a long run's would not fit in memory.
        let focus = self.focus.map(|row| format!(" data-focus={row}")).unwrap_or_default();
        write!(out, "{}<main{focus}>{}", opening.0, self.flow_panel().0)?;
        write!(out, "<section id=timeline>{}", self.toolbar().0)?;
        self.write_steps(out)?;
        let ending = html! { (self.footer()?) script { (PreEscaped(SCRIPT)) } };
        Ok(writeln!(out, "</section></main>{}", ending.0)?)
    }

    fn heading(&self) -> Result<Markup> {
        let integrity = self.page.inquiry.integrity();
        Ok(html! {
            header {
                p.eyebrow { "What the agent saw and did" }
                h1 {
                    span.run { (safe(&self.run.id)) }
                    span.seal .altered[integrity == Integrity::Altered] { (verdict(integrity)) }
                }
                button #theme .needs-script type="button" { "Light or dark" }
                dl.facts {
                    @for (name, text) in &self.facts {
                        dt { (name) } dd { (text) }
                    }
                    @if let Some(row) = self.focus {
                        dt { "Start at" } dd.logged { (link(row, self.title(&self.rows.all[row])?.clipped(100))) }
                    }
                }
            }
        })
    }

    fn findings(&self) -> Result<Markup> {
        let shown = &self.injections[..self.injections.len().min(self.page.limit(MOST_FINDINGS))];
        let more = (self.injections.len() - shown.len()) as u64;
        Ok(html! {
            @if !shown.is_empty() {
                section #findings {
                    h2 { "Injected instructions" }
                    @for finding in shown { (self.finding(finding)?) }
                    @if more > 0 { p.faint { (count(more, "more injection")) ", marked in the timeline" } }
                }
            }
        })
    }

    fn finding(&self, finding: &Finding) -> Result<Markup> {
        let step = |position: usize| -> Result<Markup> {
            let Some(row) = self.rows.at(position) else { return Ok(Markup::default()) };
            Ok(link(row, self.title(&self.rows.all[row])?.clipped(140)))
        };
        let source = &finding.source;
        let names = [&source.uri, &source.tool, &source.source_type];
        let name = safe(names.into_iter().flatten().next().map_or("its source", |it| it.as_str()));
        let is_obeyed = finding.verdict == Verdict::ActedOn;
        Ok(html! {
            article.finding {
                h3 {
                    @if is_obeyed { "The agent acted on an instruction planted in " }
                    @else { "An instruction was planted in " }
                    @if let Some(row) = self.row_of(finding) { (link(row, &name)) } @else { (name) }
                }
                blockquote { @for piece in excerpt(&finding.text, &[], QUOTED_BYTES) { (piece) } }
                dl.facts {
                    dt { "Signals" } dd { (safe(&finding.signals.join(", "))) }
                    @for act in finding.acts.iter().take(self.page.limit(3)) {
                        dt.bad { "Obeyed" } dd.logged { (step(act.position)?) }
                    }
                    @if !is_obeyed { dt { "Then" } dd { "no sign that the agent acted on it" } }
                }
            }
        })
    }

    fn flow_panel(&self) -> Markup {
        html! {
            aside #flow .needs-script aria-labelledby="flow-title" {
                h2 #flow-title { "From source to action" }
                p.faint { "Lines join a text to the steps that repeat it. Choose a step to follow it further." }
                div #drawing {}
                ul.legend {
                    li.untrusted { "untrusted text" } li.trusted { "trusted text" }
                    li.injected { "injection" } li.fetched { "call and result" }
                }
            }
        }
    }

    fn toolbar(&self) -> Markup {
        html! {
            div.toolbar {
                h2 { "Timeline" }
                span #shown .faint role="status" {}
                label.needs-script { input #notable type="checkbox"; " Only flagged" }
                input #filter .needs-script type="search" placeholder="Filter ( / )" aria-label="Filter the steps";
            }
        }
    }

    fn footer(&self) -> Result<Markup> {
        Ok(html! {
            footer {
                dl.facts {
                    dt { "Checkpoint" } dd.logged { (self.checkpoint()?) }
                    dt { "Proof" } dd {
                        "This page is a reading of the log, and anyone could have edited it. "
                        code { (self.export_command()) } " makes a file that " code { "agentaudit verify" } " checks."
                    }
                    dt.needs-script { "Keys" } dd.needs-script {
                        kbd { "j" } " and " kbd { "k" } " move between steps, " kbd { "n" }
                        " goes to the next flagged one, and " kbd { "Enter" } " opens it."
                    }
                    dt { "Made by" } dd { "agentaudit " (env!("CARGO_PKG_VERSION")) ". Times are UTC." }
                }
            }
        })
    }
}
