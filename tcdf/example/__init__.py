"""Simulated metrics with known causes, for the demo and the docs."""

from tcdf.example.lake import write_lake
from tcdf.example.pods import pod_metrics
from tcdf.example.shop import shop_metrics

__all__ = ["pod_metrics", "shop_metrics", "write_lake"]
