"""The checks. Each takes a `Subject`, and returns if all is well."""
