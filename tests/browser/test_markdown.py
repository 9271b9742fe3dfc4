"""The Markdown report, as a CommonMark parser reads it."""

import hostile
from markdown_it import MarkdownIt
from sandbox import Sandbox

CODE = {"code_inline", "fence"}


class Markdown(Sandbox):
    def test_hostile_text_stands_only_in_code(self) -> None:
        self.record(hostile.events())
        text = self.agentaudit("reconstruct", "last", "--format", "markdown").decode()
        blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)
        tokens = [token for block in blocks for token in block.children or [block]]
        self.assertGreater(sum("planted" in it.content for it in tokens if it.type in CODE), 20)
        for token in (token for token in tokens if token.type not in CODE):
            self.assertNotRegex(token.type, "html|link|image|table")
            self.assertNotRegex(token.content, "planted|alert|heading|bold|`")
