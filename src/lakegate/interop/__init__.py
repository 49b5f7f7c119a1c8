"""Ways in and out for the tools that people already use."""
