"""The search for the smallest edits that make a wrong program pass. It runs in one child."""
