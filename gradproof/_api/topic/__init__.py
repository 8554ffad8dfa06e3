"""Topics: chapters that a script states, and that are checked when they are shown."""
