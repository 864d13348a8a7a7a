"""From what users bring to a table of level codes."""
