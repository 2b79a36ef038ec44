"""Measures a release build of Airlock. `docs/performance.md` explains the method."""
