"""Telling people what changed, and keeping what they decide."""
