"""The public object, and the values it returns."""
