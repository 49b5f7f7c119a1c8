"""Compiling a dbt project into models and checks, with dbt itself."""
