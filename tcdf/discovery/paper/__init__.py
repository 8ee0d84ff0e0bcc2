"""TCDF as published."""
