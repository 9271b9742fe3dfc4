//! Draws a tree with guide lines.

use std::sync::Arc;

use agentaudit::error::Result;
use agentaudit::investigate::excerpt::Excerpt;

use crate::cli::ui::FAINT;
use crate::cli::view::hits::in_place;
use crate::cli::view::line::{Line, styled};
use crate::cli::view::page::Page;

/// However deep a node is, it keeps this many columns.
const LEAST_ROOM: usize = 30;

#[derive(Default)]
pub struct Node {
    pub title: Line,
    pub excerpt: Option<Arc<Excerpt>>,
    pub children: Vec<Node>,
}

impl Node {
    pub fn new(title: Line, children: Vec<Node>) -> Self {
        Self { title, excerpt: None, children }
    }

    pub fn note(text: impl AsRef<str>) -> Self {
        Self::new(styled(FAINT, text), Vec::new())
    }
}

impl Page<'_> {
    pub(super) fn tree(&mut self, root: Node) -> Result<()> {
        self.put(Line::default())?;
        self.branch(root, Line::default(), Line::default())
    }

    /// `lead` stands before the node's first line, and `guides` before all else of it.
    fn branch(&mut self, node: Node, mut lead: Line, guides: Line) -> Result<()> {
        let guides = guides.tail(self.width.saturating_sub(LEAST_ROOM));
        let after = |text: &str| guides.clone() + styled(FAINT, text);
        let (room, inside) =
            (self.room(guides.width()), if node.children.is_empty() { "  " } else { "│ " });
        for line in node.title.wrapped(room, room - 2, self.limit(3)) {
            self.put(std::mem::replace(&mut lead, after(inside)) + line)?;
        }
        if let Some(excerpt) = node.excerpt {
            let (room, lines) = (room - 4, if self.full { 6 } else { 2 });
            for line in in_place(&excerpt, room + room / 2).wrapped(room, room, lines) {
                self.put(after(inside) + styled(FAINT, "> ") + line)?;
            }
        }
        let count = node.children.len();
        for (index, child) in node.children.into_iter().enumerate() {
            let (own, rest) =
                if index + 1 == count { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            self.branch(child, after(own), after(rest))?;
        }
        Ok(())
    }
}
