"""Starting sandboxes and running jobs in them."""
