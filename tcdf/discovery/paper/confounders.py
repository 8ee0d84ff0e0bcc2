"""Pairs that seem to share a hidden cause (TCDF paper, Section 4.3.2)."""

import pandas as pd


def mark_confounded(evidence: pd.DataFrame) -> None:
    """Two series cannot each cause the other within one step, so something unseen moves both."""
    same_step = evidence[(evidence["stage"] == "edge") & (evidence["lag"] == 0)]
    pairs = set(zip(same_step["cause"], same_step["effect"], strict=True))
    mutual = [
        (effect, cause) in pairs
        for cause, effect in zip(same_step["cause"], same_step["effect"], strict=True)
    ]
    evidence.loc[same_step.index[mutual], "stage"] = "confounded"
