"""The search for the smallest edits that make a wrong program pass. It decides no score."""
