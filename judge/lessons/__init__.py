"""Lessons, quiz questions, worked examples and plots, for the terminal and the web app."""
