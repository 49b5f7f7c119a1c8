"""Checks that need no configuration: a delivery's profile against published history."""
