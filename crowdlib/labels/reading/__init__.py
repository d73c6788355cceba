"""From exports to `Labels`: one shared path, and a small description of each platform."""
