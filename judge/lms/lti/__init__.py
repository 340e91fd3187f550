"""The tool side of LTI 1.3 Advantage: messages and services, with no storage."""
