"""The default method. `docs/method.md` describes its steps."""
