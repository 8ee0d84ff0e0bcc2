"""Prefect tasks: retries, caching and resources round one library call each."""

import tcdf.telemetry  # noqa: F401
