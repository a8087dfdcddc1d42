"""What can be seen of a turn while it runs: previews and statuses. Any of it may be dropped."""
