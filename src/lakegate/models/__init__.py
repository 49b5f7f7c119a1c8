"""Tables built from other tables: models, and the folds behind merge and history tables."""
